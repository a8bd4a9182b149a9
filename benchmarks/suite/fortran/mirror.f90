! Sub-cycles in a mirror field. A particle that reaches an end stops there.
module mirror_module
  use draws
  implicit none
  integer, parameter :: nx = 32
  real(8), parameter :: dt = 0.05d0
  integer :: n, nsub = 20
  real(8), allocatable :: x(:), z(:), vz(:), w(:)
contains

  subroutine mirror()
    real(8) :: s, field
    integer :: j, k
    !$omp parallel do private(s, field)
    do j = 1, n
      do k = 1, nsub
        s = (z(j) - nx/2)/nx
        if (abs(s) > 0.48d0) exit
        field = sqrt(1 + 9*s**2 + 20*s**4)
        vz(j) = vz(j) - 10*dt*w(j)*(9*s + 40*s**3)/field
        z(j) = z(j) + 10*dt*vz(j)
        x(j) = x(j) + dt*(vz(j)**2 + w(j)*field)/(field*(2 + s))
      end do
    end do
  end subroutine mirror

  subroutine setup(count)
    integer, intent(in) :: count
    call restart()
    n = count
    call draw(x, n, 0d0, nx - 1d-3); call draw(z, n, 0d0, nx - 1d-3)
    call draw(vz, n, -1d0, 1d0)
    call draw(w, n, 0d0, 1d0)
  end subroutine setup
end module mirror_module
