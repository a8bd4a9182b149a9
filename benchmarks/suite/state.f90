! The data of the benchmark kernels, as a legacy code would hold it.
module state
  implicit none
  integer, parameter :: nx = 32, ntable = 24
  real(8), parameter :: dt = 0.05d0

  type marker
    real(8) :: x(3), v(3), weight
    integer :: alive
  end type marker

  integer :: n = 0, nsub = 20, nedge = ntable, ncube = 0
  type(marker), allocatable :: markers(:)
  real(8), allocatable :: part(:,:), x(:), y(:), z(:), vx(:), vy(:), vz(:), w(:)
  real(4), allocatable :: xs(:), ys(:), us(:), vs(:)
  real(8), allocatable :: fxy(:,:,:), e(:,:,:,:), b(:,:,:,:), phi(:,:,:), rho(:,:), old(:,:,:), new(:,:,:)
  real(4), allocatable :: fs(:,:,:)
  real(8) :: edges(ntable), sigma(ntable), energy
  integer(8) :: seed
contains

  real(8) function uniform()
    seed = mod(48271*seed, 2147483647_8)
    uniform = seed/2147483647d0
  end function uniform

  subroutine fill(a, count, low, high)
    integer, intent(in) :: count
    real(8), intent(out) :: a(count)
    real(8), intent(in) :: low, high
    integer :: i
    do i = 1, count
      a(i) = low + (high - low)*uniform()
    end do
  end subroutine fill

  subroutine setup(count)
    integer, intent(in) :: count
    integer :: i
    if (n /= count) then
      if (n > 0) deallocate (markers, part, x, y, z, vx, vy, vz, w, xs, ys, us, vs, fxy, e, b, phi, rho, old, new, fs)
      n = count
      ncube = nint(n**(1d0/3))
      allocate (markers(n), part(4, n), x(n), y(n), z(n), vx(n), vy(n), vz(n), w(n), xs(n), ys(n), us(n), vs(n))
      allocate (fxy(2, 0:nx, 0:nx), e(3, 0:nx, 0:nx, 0:nx), b(3, 0:nx, 0:nx, 0:nx), phi(-1:nx + 2, -1:nx + 2, -1:nx + 2))
      allocate (rho(0:nx, 0:nx), fs(-1:nx + 1, -1:nx + 1, 2))
      allocate (old(0:ncube + 1, 0:ncube + 1, 0:ncube + 1), new(ncube, ncube, ncube))
    end if
    seed = 1
    call fill(x, n, 0d0, nx - 1d-3); call fill(y, n, 0d0, nx - 1d-3); call fill(z, n, 0d0, nx - 1d-3)
    call fill(vx, n, -1d0, 1d0); call fill(vy, n, -1d0, 1d0); call fill(vz, n, -1d0, 1d0); call fill(w, n, 0d0, 1d0)
    call fill(fxy, size(fxy), -1d0, 1d0); call fill(e, size(e), -1d0, 1d0); call fill(b, size(b), -1d0, 1d0)
    call fill(phi, size(phi), -1d0, 1d0); call fill(old, size(old), 0d0, 1d0); call fill(sigma, ntable, 1d0, 2d0)
    edges = [(3d0*(i/dble(ntable))**2, i = 1, ntable)]
    fs = real(phi(-1:nx + 1, -1:nx + 1, 1:2))
    xs = real(x); ys = real(y); us = real(vx); vs = real(vy)
    do i = 1, n
      part(:, i) = [x(i), y(i), vx(i), vy(i)]
      markers(i) = marker([x(i), y(i), z(i)], [vx(i), vy(i), vz(i)], w(i), merge(1, 0, w(i) > 0.05d0))
    end do
    rho = 0
    new = 0
    energy = 0
  end subroutine setup

  ! Changes with any bit of any particle.
  integer(8) function checksum()
    integer :: i
    checksum = 0
    do i = 1, n
      call mix([part(:, i), x(i), y(i), z(i), vx(i), vy(i), vz(i), w(i), markers(i)%x, markers(i)%v, markers(i)%weight])
      call mix(dble([xs(i), ys(i), us(i), vs(i)]))
    end do
    call mix(pack(new, .true.))
  contains
    subroutine mix(values)
      real(8), intent(in) :: values(:)
      integer :: k
      do k = 1, size(values)
        checksum = ieor(ishftc(checksum, 7), transfer(values(k), checksum))
      end do
    end subroutine mix
  end function checksum
end module state
