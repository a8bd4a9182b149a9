! An implicit step, whose number of iterations differs between particles.
module newton_module
  use draws
  implicit none
  integer :: n
  real(8), allocatable :: vx(:), w(:)
contains

  subroutine newton()
    real(8) :: u, change
    integer :: j
    !$omp parallel do private(u, change)
    do j = 1, n
      u = 0
      change = 1
      do while (abs(change) > 1d-12)
        change = (u + 40*w(j)*u**3 - 3*vx(j))/(1 + 120*w(j)*u**2)
        u = u - change
      end do
      vx(j) = u
    end do
  end subroutine newton

  subroutine setup(count)
    integer, intent(in) :: count
    call restart()
    n = count
    call draw(vx, n, -1d0, 1d0)
    call draw(w, n, 0d0, 1d0)
  end subroutine setup
end module newton_module
