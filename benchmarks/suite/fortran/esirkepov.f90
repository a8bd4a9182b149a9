! A laser-plasma step in two dimensions: a second-order gather on a Yee grid, a Boris push, and Esirkepov's current.
module esirkepov_module
  use draws
  implicit none
  integer, parameter :: num = kind(1d0), ng = 4
  type particle
    real(num) :: part_p(3), part_pos(2), weight
  end type particle
  integer :: n, nx = 96, ny = 64
  real(num) :: dx = 0.5_num, dy = 0.5_num, dt = 0.3_num, charge = -1.0_num, mass = 1.0_num
  type(particle), allocatable :: list(:)
  real(num), allocatable, dimension(:,:) :: ex, ey, ez, bx, by, bz, jx, jy, jz
contains

  subroutine triangle(cell_r, cell, g)
    real(num), intent(in) :: cell_r
    integer, intent(out) :: cell
    real(num), intent(out) :: g(-1:1)
    real(num) :: frac, cf2
    cell = floor(cell_r + 0.5_num)
    frac = real(cell, num) - cell_r
    cf2 = frac**2
    g(-1) = 0.5_num*(0.25_num + cf2 + frac)
    g(0) = 0.75_num - cf2
    g(1) = 0.5_num*(0.25_num + cf2 - frac)
  end subroutine triangle

  real(num) function at_particle(f, i, j, wx, wy)
    real(num), intent(in) :: f(-ng:, -ng:), wx(-1:1), wy(-1:1)
    integer, intent(in) :: i, j
    at_particle = wy(-1)*(wx(-1)*f(i - 1, j - 1) + wx(0)*f(i, j - 1) + wx(1)*f(i + 1, j - 1)) &
                + wy(0)*(wx(-1)*f(i - 1, j) + wx(0)*f(i, j) + wx(1)*f(i + 1, j)) &
                + wy(1)*(wx(-1)*f(i - 1, j + 1) + wx(0)*f(i, j + 1) + wx(1)*f(i + 1, j + 1))
  end function at_particle

  subroutine esirkepov()
    real(num), parameter :: third = 1.0_num/3.0_num
    real(num) :: gx(-2:2), gy(-2:2), hx(-2:2), hy(-2:2), jyh(-2:2), e(3), tau(3), um(3), up(3)
    real(num) :: idx, idy, cmratio, part_x, part_y, root, fjx, fjy, fjz, jxh, yfac1, yfac2
    integer :: ipart, ix, iy, cell_x1, cell_y1, cell_x2, cell_y2, dcellx, dcelly
    idx = 1.0_num/dx
    idy = 1.0_num/dy
    cmratio = 0.5_num*dt*charge/mass
    !$omp parallel do default(private) firstprivate(idx, idy, cmratio) reduction(+:jx, jy, jz) &
    !$omp shared(n, list, ex, ey, ez, bx, by, bz, dx, dy, dt, charge)
    do ipart = 1, n
      part_x = list(ipart)%part_pos(1)
      part_y = list(ipart)%part_pos(2)
      gx = 0.0_num
      gy = 0.0_num
      call triangle(part_x*idx, cell_x1, gx(-1:1))
      call triangle(part_y*idy, cell_y1, gy(-1:1))
      call triangle(part_x*idx - 0.5_num, cell_x2, hx(-1:1))
      call triangle(part_y*idy - 0.5_num, cell_y2, hy(-1:1))
      e(1) = at_particle(ex, cell_x2, cell_y1, hx(-1:1), gy(-1:1))
      e(2) = at_particle(ey, cell_x1, cell_y2, gx(-1:1), hy(-1:1))
      e(3) = at_particle(ez, cell_x1, cell_y1, gx(-1:1), gy(-1:1))
      tau(1) = at_particle(bx, cell_x1, cell_y2, gx(-1:1), hy(-1:1))
      tau(2) = at_particle(by, cell_x2, cell_y1, hx(-1:1), gy(-1:1))
      tau(3) = at_particle(bz, cell_x2, cell_y2, hx(-1:1), hy(-1:1))

      um = list(ipart)%part_p + cmratio*e
      tau = tau*(cmratio/sqrt(um(1)**2 + um(2)**2 + um(3)**2 + 1.0_num))
      up(1) = um(1) + um(2)*tau(3) - um(3)*tau(2)
      up(2) = um(2) + um(3)*tau(1) - um(1)*tau(3)
      up(3) = um(3) + um(1)*tau(2) - um(2)*tau(1)
      tau = tau*(2.0_num/(1.0_num + tau(1)**2 + tau(2)**2 + tau(3)**2))
      um(1) = um(1) + up(2)*tau(3) - up(3)*tau(2) + cmratio*e(1)
      um(2) = um(2) + up(3)*tau(1) - up(1)*tau(3) + cmratio*e(2)
      um(3) = um(3) + up(1)*tau(2) - up(2)*tau(1) + cmratio*e(3)
      root = 1.0_num/sqrt(um(1)**2 + um(2)**2 + um(3)**2 + 1.0_num)
      part_x = part_x + um(1)*root*dt
      part_y = part_y + um(2)*root*dt
      list(ipart)%part_p = um
      list(ipart)%part_pos = [part_x, part_y]

      ! The change of the shape, on the cells of the old one and the new one.
      call triangle(part_x*idx, cell_x2, e)
      call triangle(part_y*idy, cell_y2, up)
      dcellx = cell_x2 - cell_x1
      dcelly = cell_y2 - cell_y1
      hx = 0.0_num
      hy = 0.0_num
      hx(dcellx - 1:dcellx + 1) = e
      hy(dcelly - 1:dcelly + 1) = up
      hx = hx - gx
      hy = hy - gy
      fjx = charge*list(ipart)%weight*idy/dt
      fjy = charge*list(ipart)%weight*idx/dt
      fjz = charge*list(ipart)%weight*idx*idy*um(3)*root
      jyh = 0.0_num
      do iy = -1 + min(dcelly, 0), 1 + max(dcelly, 0)
        yfac1 = gy(iy) + 0.5_num*hy(iy)
        yfac2 = third*hy(iy) + 0.5_num*gy(iy)
        jxh = 0.0_num
        do ix = -1 + min(dcellx, 0), 1 + max(dcellx, 0)
          jxh = jxh - fjx*hx(ix)*yfac1
          jyh(ix) = jyh(ix) - fjy*hy(iy)*(gx(ix) + 0.5_num*hx(ix))
          jx(cell_x1 + ix, cell_y1 + iy) = jx(cell_x1 + ix, cell_y1 + iy) + jxh
          jy(cell_x1 + ix, cell_y1 + iy) = jy(cell_x1 + ix, cell_y1 + iy) + jyh(ix)
          jz(cell_x1 + ix, cell_y1 + iy) = jz(cell_x1 + ix, cell_y1 + iy) + fjz*(gx(ix)*yfac1 + hx(ix)*yfac2)
        end do
      end do
    end do
  end subroutine esirkepov

  subroutine new_field(f, amplitude)
    real(num), allocatable, intent(out) :: f(:,:)
    real(num), intent(in) :: amplitude
    allocate (f(-ng:nx + ng, -ng:ny + ng))
    call fill(f, size(f), -amplitude, amplitude)
  end subroutine new_field

  subroutine setup(count)
    integer, intent(in) :: count
    integer :: i
    call restart()
    n = count
    call new_field(ex, 1d0); call new_field(ey, 1d0); call new_field(ez, 1d0)
    call new_field(bx, 1d0); call new_field(by, 1d0); call new_field(bz, 1d0)
    call new_field(jx, 0d0); call new_field(jy, 0d0); call new_field(jz, 0d0)
    if (allocated(list)) deallocate (list)
    allocate (list(n))
    do i = 1, n
      call fill(list(i)%part_p, 3, -0.4d0, 0.4d0)
      list(i)%part_pos(1) = uniform(0d0, nx*dx)
      list(i)%part_pos(2) = uniform(0d0, ny*dy)
      list(i)%weight = uniform(0.5d0, 1.5d0)
    end do
  end subroutine setup
end module esirkepov_module
