! Lagrangian floats in an ocean model, single precision: RK4 through two snapshots on stretched levels.
module drifters
  implicit none
  integer, parameter :: im = 120, jm = 90, km = 20
  real, parameter :: rearth = 6.371e6, rad = 3.14159265/180.
  real, parameter :: lon0 = 10., lat0 = 20., dlon = 0.25, dlat = 0.25
  integer :: nfloat, nbeach
  real :: dt, time, tsnap, zlev(km), depth(im,jm)
  real, allocatable, dimension(:,:,:,:) :: u, v, w
  real, allocatable, dimension(:) :: flon, flat, fdep, age
  logical, allocatable :: active(:)
contains
  subroutine drift_init(np)
    integer, intent(in) :: np
    integer :: i, j, k, l, n
    integer(8) :: seed
    double precision :: a, b, c, r(3)
    if (allocated(u)) deallocate(u, v, w, flon, flat, fdep, age, active)
    allocate(u(im,jm,km,2), v(im,jm,km,2), w(im,jm,km,2), flon(np), flat(np), fdep(np), age(np), active(np))
    nfloat = np; nbeach = 0; dt = 1800.; time = 0.; tsnap = 86400.
    do k = 1, km
      zlev(k) = 5*(k - 1)**2 + 4*(k - 1)
    end do
    do l = 1, 2
      do k = 1, km
        do j = 1, jm
          do i = 1, im
            a = 0.21d0*i + 0.3d0*l; b = 0.17d0*j; c = exp(-zlev(k)/700d0)
            u(i,j,k,l) = c*(0.1d0 + 0.6d0*sin(a)*cos(b))
            v(i,j,k,l) = -0.7d0*c*cos(a)*sin(b)
            w(i,j,k,l) = 1d-3*c*(1 - c)*sin(a + b)
            depth(i,j) = min(1850d0, 2000 + 2200*sin(0.05d0*i)*cos(0.06d0*j))
          end do
        end do
      end do
    end do
    seed = 1999
    do n = 1, np
      do l = 1, 3
        seed = mod(48271*seed, 2147483647_8)
        r(l) = seed/2147483647d0
      end do
      flon(n) = 11 + 27*r(1); flat(n) = 21 + 20*r(2); fdep(n) = 1 + 900*r(3)**2
    end do
    age = 0.; active = .true.
  end subroutine drift_init

  real function trilin(f, i, j, k, p, q, r)
    real, intent(in) :: f(im,jm,km), p, q, r
    integer, intent(in) :: i, j, k
    real :: top, bot
    top = (1. - q)*((1. - p)*f(i,j,k) + p*f(i+1,j,k)) + q*((1. - p)*f(i,j+1,k) + p*f(i+1,j+1,k))
    bot = (1. - q)*((1. - p)*f(i,j,k+1) + p*f(i+1,j,k+1)) + q*((1. - p)*f(i,j+1,k+1) + p*f(i+1,j+1,k+1))
    trilin = top + r*(bot - top)
  end function trilin

  subroutine velocity(x, t, dxdt)
    real, intent(in) :: x(3), t
    real, intent(out) :: dxdt(3)
    real :: p, q, r, s
    integer :: i, j, k
    p = (x(1) - lon0)/dlon + 1.
    q = (x(2) - lat0)/dlat + 1.
    i = max(1, min(im - 1, int(p)))
    j = max(1, min(jm - 1, int(q)))
    do k = 1, km - 2
      if (x(3) < zlev(k+1)) exit
    end do
    p = p - i; q = q - j
    r = (x(3) - zlev(k))/(zlev(k+1) - zlev(k))
    s = t/tsnap
    dxdt(1) = (1. - s)*trilin(u(:,:,:,1), i, j, k, p, q, r) + s*trilin(u(:,:,:,2), i, j, k, p, q, r)
    dxdt(2) = (1. - s)*trilin(v(:,:,:,1), i, j, k, p, q, r) + s*trilin(v(:,:,:,2), i, j, k, p, q, r)
    dxdt(3) = (1. - s)*trilin(w(:,:,:,1), i, j, k, p, q, r) + s*trilin(w(:,:,:,2), i, j, k, p, q, r)
    dxdt(1) = dxdt(1)/(rearth*rad*cos(rad*x(2)))
    dxdt(2) = dxdt(2)/(rearth*rad)
  end subroutine velocity

  subroutine advect_floats()
    real, dimension(3) :: x, k1, k2, k3, k4
    integer :: n, i, j
    do n = 1, nfloat
      if (.not. active(n)) cycle
      x = (/ flon(n), flat(n), fdep(n) /)
      i = nint((x(1) - lon0)/dlon) + 1
      j = nint((x(2) - lat0)/dlat) + 1
      if (i < 2 .or. i >= im .or. j < 2 .or. j >= jm) then
        active(n) = .false.
        cycle
      else if (x(3) > depth(i,j)) then
        active(n) = .false.
        nbeach = nbeach + 1
        cycle
      end if
      call velocity(x, time, k1)
      call velocity(x + 0.5*dt*k1, time + 0.5*dt, k2)
      call velocity(x + 0.5*dt*k2, time + 0.5*dt, k3)
      call velocity(x + dt*k3, time + dt, k4)
      x = x + dt/6.*(k1 + 2.*k2 + 2.*k3 + k4)
      flon(n) = x(1); flat(n) = x(2); fdep(n) = abs(x(3))
      age(n) = age(n) + dt
    end do
    time = time + dt
  end subroutine advect_floats

  double precision function drift_checksum()
    drift_checksum = sum(dble(flon)) + 2*sum(dble(flat)) + 0.1d0*sum(dble(fdep)) + 1d-4*sum(dble(age)) + nbeach
  end function drift_checksum
end module drifters
