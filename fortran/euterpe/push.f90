! The push: the gyro-averaged potential at a marker, and one stage of its Runge-Kutta step.
module euterpe_push
  use euterpe_splines, only: weights, slopes, ring_point, polar_cell, own_plane
  use euterpe_types, only: dp, pi, ix, iy, iz, iu, iw, marker_type, grid_type, plasma_type, fall
  implicit none
  private
  public :: push_marker, gather_marker

  ! Classical RK4: each stage's part in the step, and how far the next stage lies.
  real(dp), parameter :: part(4) = [1, 2, 2, 1]/6.0_dp, ahead(4) = [0.5_dp, 0.5_dp, 1.0_dp, 0.0_dp]

contains

  ! G, the mean of the potential over the gyro-ring, and its gradient in x, y and z.
  subroutine gyro_average(p, grid, c, g, grad)
    type(marker_type), intent(in) :: p
    type(grid_type), intent(in) :: grid
    real(dp), intent(in) :: c(0:grid%nr + 1, 0:grid%ntheta + 1, 0:grid%planes + 1)
    real(dp), intent(out) :: g, grad(3)
    real(dp) :: x, y, r, tr, ttheta, tz, sr(0:2), stheta(0:2), sz(0:2), dsr(0:2), dstheta(0:2), dsz(0:2)
    real(dp) :: row(0:2), row_r(0:2), plane(0:2), plane_r(0:2), plane_theta(0:2), radial, poloidal
    integer :: point, i, j, k, dj, dk

    call own_plane(grid, p%ph(iz), k, tz)
    sz = weights(tz)
    dsz = slopes(tz)
    g = 0
    grad = 0
    do point = 1, grid%points
      call ring_point(p, grid, point, x, y, r)
      if (r < grid%radius) then
        call polar_cell(grid, x, y, r, i, j, tr, ttheta)
        sr = weights(tr)
        dsr = slopes(tr)
        stheta = weights(ttheta)
        dstheta = slopes(ttheta)
        do dk = 0, 2
          do dj = 0, 2
            row(dj) = dot(sr, c(i:i + 2, j + dj, k + dk))
            row_r(dj) = dot(dsr, c(i:i + 2, j + dj, k + dk))
          end do
          plane(dk) = dot(stheta, row)
          plane_r(dk) = dot(stheta, row_r)
          plane_theta(dk) = dot(dstheta, row)
        end do
        ! The derivatives by r and by theta, over r and over r**2.
        radial = dot(sz, plane_r)*(grid%nr/grid%radius)*(1/r)
        poloidal = dot(sz, plane_theta)*(grid%ntheta/(2*pi))*(1/r)**2
        g = g + dot(sz, plane)
        grad(1) = grad(1) + (x*radial - y*poloidal)
        grad(2) = grad(2) + (y*radial + x*poloidal)
        grad(3) = grad(3) + dot(dsz, plane)*(grid%nz/grid%length)
      end if
    end do
    g = g/grid%points
    grad = grad/grid%points
  end subroutine gyro_average

  pure real(dp) function dot(a, b)
    real(dp), intent(in) :: a(3), b(3)

    dot = a(1)*b(1) + a(2)*b(2) + a(3)*b(3)
  end function dot

  subroutine gather_marker(p, grid, c)
    type(marker_type), intent(inout) :: p
    type(grid_type), intent(in) :: grid
    real(dp), intent(in) :: c(0:grid%nr + 1, 0:grid%ntheta + 1, 0:grid%planes + 1)
    real(dp) :: g, grad(3)

    call gyro_average(p, grid, c, g, grad)
    p%phi = g
  end subroutine gather_marker

  ! Stages 1 to 4 make a step, with a new potential c for each.
  subroutine push_marker(p, grid, plasma, c, dt, stage)
    type(marker_type), intent(inout) :: p
    type(grid_type), intent(in) :: grid
    type(plasma_type), intent(in) :: plasma
    real(dp), intent(in) :: c(0:grid%nr + 1, 0:grid%ntheta + 1, 0:grid%planes + 1)
    real(dp), intent(in) :: dt
    integer, intent(in) :: stage
    real(dp) :: g, grad(3), energy, ti, kappa, rate(5)

    call gyro_average(p, grid, c, g, grad)
    energy = (p%ph(iu)**2 + p%vperp**2)/2
    ti = plasma%ti/fall(p, plasma, plasma%kappa_t)
    ! The Maxwellian's logarithmic derivative by r, over -r.
    kappa = plasma%kappa_n/fall(p, plasma, plasma%kappa_n) + (energy - 1.5_dp*ti)*(plasma%kappa_t/plasma%ti)
    rate = 0
    rate(iz) = p%ph(iu)
    rate(iw) = -kappa*(p%ph(ix)*grad(2) - p%ph(iy)*grad(1)) - p%ph(iu)/ti*grad(3)
    if (.not. plasma%linear) then
      rate(ix) = -grad(2)
      rate(iy) = grad(1)
      rate(iu) = -grad(3)
      rate(iw) = (1 - p%ph(iw))*rate(iw)
    end if

    if (stage == 1) then
      p%start = p%ph
      p%slope = 0
    end if
    p%slope = p%slope + part(stage)*rate
    if (stage < 4) then
      p%ph = p%start + ahead(stage)*dt*rate
    else
      p%ph = p%start + dt*p%slope
    end if
  end subroutine push_marker
end module euterpe_push
