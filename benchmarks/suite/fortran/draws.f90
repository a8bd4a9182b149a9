! Repeatable input for the kernels.
module draws
  implicit none
  real(8), parameter :: twopi = 6.283185307179586d0
  integer(8) :: draws_state = 1
contains

  subroutine restart()
    draws_state = 20270102
  end subroutine restart

  real(8) function uniform(low, high)
    real(8), intent(in) :: low, high
    draws_state = mod(48271*draws_state, 2147483647_8)
    uniform = low + (high - low)*(draws_state/2147483647d0)
  end function uniform

  ! Allocates anew.
  subroutine draw(a, count, low, high)
    real(8), allocatable, intent(out) :: a(:)
    integer, intent(in) :: count
    real(8), intent(in) :: low, high
    allocate (a(count))
    call fill(a, count, low, high)
  end subroutine draw

  subroutine fill(a, count, low, high)
    integer, intent(in) :: count
    real(8), intent(out) :: a(count)
    real(8), intent(in) :: low, high
    integer :: i
    do i = 1, count
      a(i) = uniform(low, high)
    end do
  end subroutine fill
end module draws
