! A first-order deposit in two dimensions.
module deposit_module
  use draws
  implicit none
  integer, parameter :: nx = 32
  integer :: n
  real(8), allocatable :: x(:), y(:), w(:), rho(:,:)
contains

  subroutine deposit()
    real(8) :: fx, fy
    integer :: j, i, k
    !$omp parallel do private(fx, fy, i, k) reduction(+:rho)
    do j = 1, n
      i = int(x(j)); k = int(y(j))
      fx = x(j) - i; fy = y(j) - k
      rho(i, k) = rho(i, k) + w(j)*(1 - fx)*(1 - fy)
      rho(i + 1, k) = rho(i + 1, k) + w(j)*fx*(1 - fy)
      rho(i, k + 1) = rho(i, k + 1) + w(j)*(1 - fx)*fy
      rho(i + 1, k + 1) = rho(i + 1, k + 1) + w(j)*fx*fy
    end do
  end subroutine deposit

  subroutine setup(count)
    integer, intent(in) :: count
    call restart()
    n = count
    call draw(x, n, 0d0, nx - 1d-3); call draw(y, n, 0d0, nx - 1d-3)
    call draw(w, n, 0d0, 1d0)
    if (allocated(rho)) deallocate (rho)
    allocate (rho(0:nx, 0:nx))
    rho = 0
  end subroutine setup
end module deposit_module
