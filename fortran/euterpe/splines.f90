! Quadratic B-splines on the cylinder: the cell of a point, and the three weights in each direction.
module euterpe_splines
  use euterpe_types, only: dp, pi, ix, iy, marker_type, grid_type
  implicit none
  private
  public :: weights, slopes, ring_point, polar_cell, axial_cell, own_plane

contains

  ! At the fraction t of a cell.
  pure function weights(t) result(s)
    real(dp), intent(in) :: t
    real(dp) :: s(0:2)

    s(0) = 0.5_dp*(1 - t)**2
    s(1) = 0.75_dp - (t - 0.5_dp)**2
    s(2) = 0.5_dp*t**2
  end function weights

  pure function slopes(t) result(s)
    real(dp), intent(in) :: t
    real(dp) :: s(0:2)

    s(0) = t - 1
    s(1) = 1 - 2*t
    s(2) = t
  end function slopes

  ! A point of the marker's gyro-ring. Its radius is never quite zero, so that it can be divided by.
  pure subroutine ring_point(p, grid, point, x, y, r)
    type(marker_type), intent(in) :: p
    type(grid_type), intent(in) :: grid
    integer, intent(in) :: point
    real(dp), intent(out) :: x, y, r

    x = p%ph(ix) + p%vperp*grid%ring(1, point)
    y = p%ph(iy) + p%vperp*grid%ring(2, point)
    r = sqrt(x**2 + y**2 + epsilon(r)**2)
  end subroutine ring_point

  ! The angle of (x, y) from 0 to 2 pi, for r > 0. Unlike atan2, it has the same bits on a GPU, and runs in SIMD.
  ! It is the series of the arctangent, for a quarter of the angle to the nearest diagonal.
  pure real(dp) function polar_angle(x, y, r) result(theta)
    real(dp), intent(in) :: x, y, r
    real(dp), parameter :: series(0:9) = 1.0_dp/[1, -3, 5, -7, 9, -11, 13, -15, 17, -19]
    real(dp) :: along, across, t, total
    integer :: n

    along = abs(x) + abs(y) + sqrt(2.0_dp)*r
    across = abs(y) - abs(x)
    t = across/(along + sqrt(along**2 + across**2))
    total = series(9)
    do n = 8, 0, -1
      total = series(n) + total*t**2
    end do
    theta = pi/4 + 4*t*total
    theta = pi/2 - sign(pi/2 - theta, x)
    theta = pi - sign(pi - theta, y)
  end function polar_angle

  ! The cell (i, j) of a point at the radius r, which is at most the wall's, and the fractions of that cell.
  pure subroutine polar_cell(grid, x, y, r, i, j, tr, ttheta)
    type(grid_type), intent(in) :: grid
    real(dp), intent(in) :: x, y, r
    integer, intent(out) :: i, j
    real(dp), intent(out) :: tr, ttheta

    tr = r*(grid%nr/grid%radius)
    ttheta = polar_angle(x, y, r)*(grid%ntheta/(2*pi))
    i = min(int(tr), grid%nr - 1)
    j = min(int(ttheta), grid%ntheta - 1)
    tr = tr - i
    ttheta = ttheta - j
  end subroutine polar_cell

  ! The cell k of the whole cylinder, and the fraction of it.
  pure subroutine axial_cell(grid, z, k, tz)
    type(grid_type), intent(in) :: grid
    real(dp), intent(in) :: z
    integer, intent(out) :: k
    real(dp), intent(out) :: tz

    tz = z*(1/grid%length)
    tz = (tz - floor(tz))*grid%nz
    k = min(int(tz), grid%nz - 1)
    tz = tz - k
  end subroutine axial_cell

  ! The same, counted from the start of this domain.
  subroutine own_plane(grid, z, k, tz)
    type(grid_type), intent(in) :: grid
    real(dp), intent(in) :: z
    integer, intent(out) :: k
    real(dp), intent(out) :: tz

    call axial_cell(grid, z, k, tz)
    k = k - grid%first
    if (k < 0 .or. k >= grid%planes) error stop "a marker is outside its domain: it was not shifted, or z is not finite"
  end subroutine own_plane
end module euterpe_splines
