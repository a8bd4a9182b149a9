! A relativistic Boris push, on an array of structures with dead particles.
module boris_module
  use draws
  implicit none
  integer, parameter :: nx = 32
  real(8), parameter :: dt = 0.05d0
  type marker
    real(8) :: x(3), v(3), weight
    integer :: alive
  end type marker
  integer :: n
  type(marker), allocatable :: markers(:)
  real(8), allocatable :: e(:,:,:,:), b(:,:,:,:)
contains

  function interpolated(f, at) result(value)
    real(8), intent(in) :: f(3, 0:nx, 0:nx, 0:nx), at(3)
    real(8) :: value(3), s(3)
    integer :: c(3), a, k
    c = int(at)
    s = at - c
    value = 0
    do k = 0, 1
      do a = 0, 1
        value = value + ((1 - s(1))*f(:, c(1), c(2) + a, c(3) + k) + s(1)*f(:, c(1) + 1, c(2) + a, c(3) + k)) &
                        *merge(s(2), 1 - s(2), a == 1)*merge(s(3), 1 - s(3), k == 1)
      end do
    end do
  end function interpolated

  pure function cross(p, q)
    real(8), intent(in) :: p(3), q(3)
    real(8) :: cross(3)
    cross = [p(2)*q(3) - p(3)*q(2), p(3)*q(1) - p(1)*q(3), p(1)*q(2) - p(2)*q(1)]
  end function cross

  subroutine boris()
    real(8) :: kick(3), t(3), u(3)
    integer :: j
    !$omp parallel do private(kick, t, u)
    do j = 1, n
      if (markers(j)%alive == 0) cycle
      kick = 0.5d0*dt*interpolated(e, markers(j)%x)
      u = markers(j)%v + kick
      t = 0.5d0*dt*interpolated(b, markers(j)%x)/sqrt(1 + sum(u**2))
      u = u + cross(u + cross(u, t), t)*(2/(1 + sum(t**2))) + kick
      markers(j)%v = u
      markers(j)%x = markers(j)%x + u*(dt/sqrt(1 + sum(u**2)))
    end do
  end subroutine boris

  subroutine setup(count)
    integer, intent(in) :: count
    integer :: j
    call restart()
    n = count
    if (allocated(markers)) deallocate (markers, e, b)
    allocate (markers(n), e(3, 0:nx, 0:nx, 0:nx), b(3, 0:nx, 0:nx, 0:nx))
    call fill(e, size(e), -1d0, 1d0); call fill(b, size(b), -1d0, 1d0)
    do j = 1, n
      call fill(markers(j)%x, 3, 0d0, nx - 1d-3); call fill(markers(j)%v, 3, -1d0, 1d0)
      markers(j)%weight = uniform(0d0, 1d0)
      markers(j)%alive = merge(1, 0, markers(j)%weight > 0.05d0)
    end do
  end subroutine setup
end module boris_module
