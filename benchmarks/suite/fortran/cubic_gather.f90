! A third-order gather, through scratch in a module.
module cubic_gather_module
  use draws
  implicit none
  integer, parameter :: nx = 32
  real(8), parameter :: dt = 0.05d0
  integer :: n
  real(8), allocatable :: x(:), y(:), z(:), w(:), phi(:,:,:)
  real(8) :: weights(0:3, 3)  ! scratch of one particle
  integer :: corner(3)
  !$omp threadprivate(weights, corner)
contains

  subroutine find_weights(position, axis)
    real(8), intent(in) :: position
    integer, intent(in) :: axis
    real(8) :: s
    corner(axis) = int(position) - 1
    s = position - int(position)
    weights(:, axis) = [(1 - s)**3, 4 - 6*s*s + 3*s**3, 1 + 3*s + 3*s*s - 3*s**3, s**3]/6
  end subroutine find_weights

  subroutine cubic_gather()
    real(8) :: total
    integer :: j, a, k, m
    !$omp parallel do private(total)
    do j = 1, n
      call find_weights(x(j), 1)
      call find_weights(y(j), 2)
      call find_weights(z(j), 3)
      total = 0
      do m = 0, 3
        do k = 0, 3
          do a = 0, 3
            total = total + phi(corner(1) + a, corner(2) + k, corner(3) + m)*weights(a, 1)*weights(k, 2)*weights(m, 3)
          end do
        end do
      end do
      w(j) = w(j) + dt*total
    end do
  end subroutine cubic_gather

  subroutine setup(count)
    integer, intent(in) :: count
    call restart()
    n = count
    call draw(x, n, 0d0, nx - 1d-3); call draw(y, n, 0d0, nx - 1d-3); call draw(z, n, 0d0, nx - 1d-3)
    call draw(w, n, 0d0, 1d0)
    if (allocated(phi)) deallocate (phi)
    allocate (phi(-1:nx + 2, -1:nx + 2, -1:nx + 2))
    call fill(phi, size(phi), -1d0, 1d0)
  end subroutine setup
end module cubic_gather_module
