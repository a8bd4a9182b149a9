! Electrostatic delta-f gyrokinetic ions in a field-aligned flux tube.
! Four-point gyro-average, trilinear gather and deposit.
module gyro
  implicit none
  integer, parameter :: wp = kind(1.d0), im = 64, jm = 32, km = 16
  real(wp), parameter :: pi = 3.141592653589793_wp
  real(wp), parameter :: lx = 64, ly = 48, r0 = 180, rmaj = 1000, q0 = 1.4_wp, shat = 0.78_wp
  real(wp), parameter :: lz = 2*pi*q0*rmaj, dx = lx/im, dy = ly/jm, dz = lz/km
  type species
    integer :: np
    real(wp) :: q, mass, temp, kapn, kapt
    real(wp), allocatable :: x(:), y(:), z(:), u(:), mu(:), w(:)
  end type
  type(species) :: ion
  real(wp), dimension(0:im,0:jm,0:km) :: ex, ey, ez, den, upar
  real(wp) :: dt, pflux, eflux
  integer(8) :: seed
contains
  real(wp) function ran()
    seed = mod(16807*seed, 2147483647_8)
    ran = seed/2147483647._wp
  end function

  subroutine load_markers(n)
    integer, intent(in) :: n
    integer :: m, i, j, k
    real(wp) :: ph, a
    seed = 4711; dt = 4
    if (allocated(ion%x)) deallocate(ion%x, ion%y, ion%z, ion%u, ion%mu, ion%w)
    allocate(ion%x(n), ion%y(n), ion%z(n), ion%u(n), ion%mu(n), ion%w(n))
    ion%np = n; ion%q = 1; ion%mass = 1; ion%temp = 1
    ion%kapn = 2.2_wp/rmaj; ion%kapt = 6.9_wp/rmaj
    do m = 1, n
      ion%x(m) = lx*ran(); ion%y(m) = ly*ran(); ion%z(m) = lz*ran()
      a = sqrt(-2*log(ran()))
      ion%u(m) = a*cos(2*pi*ran())
      ion%mu(m) = -log(ran())
      ion%w(m) = 1.e-2_wp*sin(2*pi*ion%y(m)/ly)
    end do
    do k = 0, km
      do j = 0, jm
        do i = 0, im
          ph = 2*pi*(2*i*dx/lx + 3*j*dy/ly + k*dz/lz)
          ex(i,j,k) = 0.01_wp*sin(ph)
          ey(i,j,k) = 0.02_wp*sin(ph)
          ez(i,j,k) = 4.e-5_wp*sin(ph)
        end do
      end do
    end do
  end subroutine

  subroutine locate(x, y, z, i, j, k, wx, wy, wz)
    real(wp), intent(in) :: x, y, z
    integer, intent(out) :: i, j, k
    real(wp), intent(out) :: wx(0:1), wy(0:1), wz(0:1)
    real(wp) :: xt, yt
    xt = modulo(x, lx)/dx; yt = modulo(y, ly)/dy
    i = min(int(xt), im-1); j = min(int(yt), jm-1); k = min(int(z/dz), km-1)
    wx(1) = xt - i;   wx(0) = 1 - wx(1)
    wy(1) = yt - j;   wy(0) = 1 - wy(1)
    wz(1) = z/dz - k; wz(0) = 1 - wz(1)
  end subroutine

  subroutine push_and_deposit()
    integer :: m, l, i, j, k, a, b, c
    real(wp) :: th, bf, rho, rx(4), ry(4), wx(0:1), wy(0:1), wz(0:1), wt
    real(wp) :: e1, e2, e3, vd, vdx, vdy, en, kap, udot, wdot
    den = 0; upar = 0; pflux = 0; eflux = 0
    do m = 1, ion%np
      th = ion%z(m)/(q0*rmaj) - pi
      bf = 1 - r0/rmaj*cos(th)
      rho = sqrt(2*ion%mass*ion%mu(m)/bf)/ion%q
      rx = [rho, -rho, 0._wp, 0._wp]
      ry = [rho*shat*th, -rho*shat*th, rho, -rho]
      e1 = 0; e2 = 0; e3 = 0
      do l = 1, 4
        call locate(ion%x(m) + rx(l), ion%y(m) + ry(l), ion%z(m), i, j, k, wx, wy, wz)
        do c = 0, 1
          do b = 0, 1
            do a = 0, 1
              wt = 0.25_wp*wx(a)*wy(b)*wz(c)
              e1 = e1 + wt*ex(i+a,j+b,k+c)
              e2 = e2 + wt*ey(i+a,j+b,k+c)
              e3 = e3 + wt*ez(i+a,j+b,k+c)
            end do
          end do
        end do
      end do
      ! curvature and grad-B drifts, mirror force, weight equation
      vd = (ion%mass*ion%u(m)**2 + ion%mu(m)*bf)/(ion%q*bf*rmaj)
      vdx = -vd*sin(th)
      vdy = -vd*(cos(th) + shat*th*sin(th))
      en = (0.5_wp*ion%mass*ion%u(m)**2 + ion%mu(m)*bf)/ion%temp
      kap = ion%kapn + (en - 1.5_wp)*ion%kapt
      udot = (ion%q*e3 - ion%mu(m)*r0*sin(th)/(q0*rmaj**2))/ion%mass
      wdot = kap*e2/bf + ion%q/ion%temp*(vdx*e1 + vdy*e2 + ion%u(m)*e3)
      ion%x(m) = modulo(ion%x(m) + dt*(e2/bf + vdx), lx)
      ion%y(m) = modulo(ion%y(m) + dt*(-e1/bf + vdy), ly)
      ion%z(m) = modulo(ion%z(m) + dt*ion%u(m), lz)
      ion%u(m) = ion%u(m) + dt*udot
      ion%w(m) = ion%w(m) + dt*(1 - ion%w(m))*wdot
      pflux = pflux + ion%w(m)*e2/bf
      eflux = eflux + ion%w(m)*en*e2/bf
      do l = 1, 4
        call locate(ion%x(m) + rx(l), ion%y(m) + ry(l), ion%z(m), i, j, k, wx, wy, wz)
        do c = 0, 1
          do b = 0, 1
            do a = 0, 1
              wt = 0.25_wp*ion%q*ion%w(m)*wx(a)*wy(b)*wz(c)
              den(i+a,j+b,k+c) = den(i+a,j+b,k+c) + wt
              upar(i+a,j+b,k+c) = upar(i+a,j+b,k+c) + wt*ion%u(m)
            end do
          end do
        end do
      end do
    end do
  end subroutine

  real(wp) function gyro_checksum()
    gyro_checksum = sum(den**2) + sum(upar**2) + sum(ion%w**2) + abs(pflux) + abs(eflux)
  end function
end module
