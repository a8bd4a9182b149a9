! 2D3V electromagnetic PIC: relativistic Boris push, quadratic shapes on a Yee grid, Esirkepov current deposit.
module pic2d
  implicit none
  integer, parameter :: num = kind(1.0d0), ng = 4
  real(num), parameter :: pi = 3.141592653589793_num
  type particle
    real(num) :: pos(2), p(3), weight
  end type particle
  type species
    real(num) :: charge, mass
    integer :: count
    type(particle), allocatable :: part(:)
  end type species
  type(species) :: elec
  integer :: nx, ny
  real(num) :: dx, dy, dt, ekin
  real(num), allocatable, dimension(:,:) :: ex, ey, ez, bx, by, bz, jx, jy, jz
contains
  subroutine pic_init(n)
    integer, intent(in) :: n
    integer :: i, j, ip, cell
    integer(8) :: seed
    real(num) :: r(5), a, b
    if (allocated(ex)) deallocate(ex, ey, ez, bx, by, bz, jx, jy, jz, elec%part)
    nx = 128; ny = 96; dx = 0.2_num; dy = 0.25_num; dt = 0.12_num
    allocate(ex(-ng:nx+ng,-ng:ny+ng), elec%part(n))
    allocate(ey, ez, bx, by, bz, jx, jy, jz, mold=ex)
    do j = -ng, ny + ng
      do i = -ng, nx + ng
        a = 2*pi*i/nx; b = 2*pi*j/ny
        ex(i,j) = 0.05_num*sin(3*a); ey(i,j) = 0.4_num*cos(4*a)*sin(b); ez(i,j) = 0.1_num*sin(a + b)
        bx(i,j) = 0.1_num*cos(b); by(i,j) = 0.05_num*sin(2*a); bz(i,j) = 0.2_num + ey(i,j)
      end do
    end do
    elec%charge = -1; elec%mass = 1; elec%count = n
    seed = 7842
    do ip = 1, n
      do i = 1, 5
        seed = mod(16807*seed, 2147483647_8)
        r(i) = seed/2147483647.0_num
      end do
      cell = int((ip - 1_8)*nx*ny/n)
      elec%part(ip)%pos = [(mod(cell, nx) + r(1))*dx, (cell/nx + r(2))*dy]
      elec%part(ip)%p = r(3:5) - [0.3_num, 0.5_num, 0.5_num]
      elec%part(ip)%weight = real(nx*ny, num)/n
    end do
  end subroutine pic_init

  pure subroutine shape2(x, cell, g)
    real(num), intent(in) :: x
    integer, intent(out) :: cell
    real(num), intent(out) :: g(-1:1)
    real(num) :: f
    cell = floor(x + 0.5_num)
    f = cell - x
    g(-1) = 0.5_num*(0.5_num + f)**2
    g(0) = 0.75_num - f**2
    g(1) = 0.5_num*(0.5_num - f)**2
  end subroutine shape2

  subroutine push_particles()
    integer :: ip, ix, iy, cx1, cy1, cx2, cy2, dcx, dcy
    real(num) :: gx(-2:2), gy(-2:2), hx(-2:2), hy(-2:2), jyh(-2:2)
    real(num) :: e(3), b(3), um(3), up(3), t(3), x, y, gam, cm, fq, jxh, wz
    cm = 0.5_num*dt*elec%charge/elec%mass
    jx = 0; jy = 0; jz = 0; ekin = 0
    do ip = 1, elec%count
      x = elec%part(ip)%pos(1); y = elec%part(ip)%pos(2)
      gx = 0; gy = 0
      call shape2(x/dx, cx1, gx(-1:1))
      call shape2(y/dy, cy1, gy(-1:1))
      call shape2(x/dx - 0.5_num, cx2, hx(-1:1))
      call shape2(y/dy - 0.5_num, cy2, hy(-1:1))
      e = 0; b = 0
      do iy = -1, 1
        do ix = -1, 1
          e(1) = e(1) + hx(ix)*gy(iy)*ex(cx2+ix,cy1+iy)
          e(2) = e(2) + gx(ix)*hy(iy)*ey(cx1+ix,cy2+iy)
          e(3) = e(3) + gx(ix)*gy(iy)*ez(cx1+ix,cy1+iy)
          b(1) = b(1) + gx(ix)*hy(iy)*bx(cx1+ix,cy2+iy)
          b(2) = b(2) + hx(ix)*gy(iy)*by(cx2+ix,cy1+iy)
          b(3) = b(3) + hx(ix)*hy(iy)*bz(cx2+ix,cy2+iy)
        end do
      end do
      um = elec%part(ip)%p + cm*e
      t = cm*b/sqrt(1 + sum(um**2))
      up = um + cross(um, t)
      up = um + 2*cross(up, t)/(1 + dot_product(t, t)) + cm*e
      gam = sqrt(1 + sum(up**2))
      x = x + dt*up(1)/gam; y = y + dt*up(2)/gam
      elec%part(ip)%p = up
      elec%part(ip)%pos = [modulo(x, nx*dx), modulo(y, ny*dy)]
      ekin = ekin + elec%part(ip)%weight*(gam - 1)

      ! the change in shape gives a current that conserves charge
      dcx = floor(x/dx + 0.5_num) - cx1
      dcy = floor(y/dy + 0.5_num) - cy1
      hx = 0; hy = 0
      call shape2(x/dx, cx2, hx(dcx-1:dcx+1))
      call shape2(y/dy, cy2, hy(dcy-1:dcy+1))
      hx = hx - gx; hy = hy - gy
      fq = elec%charge*elec%part(ip)%weight
      jyh = 0
      do iy = -1 + min(dcy, 0), 1 + max(dcy, 0)
        jxh = 0
        do ix = -1 + min(dcx, 0), 1 + max(dcx, 0)
          jxh = jxh - fq*dx/dt*hx(ix)*(gy(iy) + 0.5_num*hy(iy))
          jyh(ix) = jyh(ix) - fq*dy/dt*hy(iy)*(gx(ix) + 0.5_num*hx(ix))
          wz = gx(ix)*(gy(iy) + 0.5_num*hy(iy)) + hx(ix)*(0.5_num*gy(iy) + hy(iy)/3)
          jx(cx1+ix,cy1+iy) = jx(cx1+ix,cy1+iy) + jxh
          jy(cx1+ix,cy1+iy) = jy(cx1+ix,cy1+iy) + jyh(ix)
          jz(cx1+ix,cy1+iy) = jz(cx1+ix,cy1+iy) + fq*up(3)/gam*wz
        end do
      end do
    end do
  end subroutine push_particles

  pure function cross(a, b) result(c)
    real(num), intent(in) :: a(3), b(3)
    real(num) :: c(3)
    c = [a(2)*b(3) - a(3)*b(2), a(3)*b(1) - a(1)*b(3), a(1)*b(2) - a(2)*b(1)]
  end function cross

  real(num) function pic_checksum()
    pic_checksum = ekin + sum(jx**2) + 2*sum(jy**2) + 3*sum(jz**2)
  end function pic_checksum
end module pic2d
