! A kernel that shares its name with a generic.
module generic_kernel
  implicit none
  interface named_as_generic
    module procedure halve, named_as_generic
  end interface
contains
  subroutine halve(value)
    real(8), intent(inout) :: value
    value = value/2
  end subroutine

  subroutine named_as_generic(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      y(j) = x(j) + id(j)
      call halve(y(j))
    end do
  end subroutine
end module
