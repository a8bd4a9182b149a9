module ranks
  use anything, only: span_type
  implicit none
  interface pick
    module procedure peak, letters
  end interface
contains
  real(8) function peak(x)
    real(8), intent(in) :: x(..)
    select rank (x)
    rank (0); peak = x
    rank (1); peak = x(size(x))
    rank (2); peak = x(2, 1)
    rank default; peak = -rank(x)
    end select
  end function
  function extents(x)
    integer, intent(in) :: x(..)
    integer, allocatable :: extents(:)
    extents = shape(x)
  end function
  subroutine scale(x, by)
    real(8), intent(inout) :: x(..)
    real(8), intent(in) :: by
    select rank (x)
    rank (0); x = x*by
    rank (1); x = x*by
    rank (2); x = x*by
    end select
  end subroutine
  integer function dot(a, b, c)
    real(8), intent(in), optional :: a(..)
    logical, intent(in) :: b(..)
    class(span_type), intent(in), optional :: c(..)
    dot = 10*rank(b)
    if (present(a)) dot = dot + 100*(rank(a) + 1)
    if (present(c)) dot = dot + rank(c) + 1
  end function
  subroutine flatten(x, y, z)
    use, intrinsic :: iso_c_binding, only: c_f_pointer, c_loc
    real(4), intent(in), contiguous, target :: x(..)
    real(4), intent(out) :: y(size(x))
    integer, intent(out), optional :: z(rank(x))
    real(4), pointer :: flat(:)
    call c_f_pointer(c_loc(x), flat, [size(x)])
    y = flat
    if (present(z)) z = shape(x)
  end subroutine
  subroutine spans_of(x)
    type(span_type), intent(inout) :: x(..)
    select rank (x)
    rank (0); x%hi = 5
    rank (2); x(2, 1)%hi = 6
    end select
  end subroutine
  integer function letters(x)
    character(*), intent(in) :: x(..)
    letters = len(x)*size(x)
  end function
  subroutine each_rank(f, total)
    interface
      subroutine f(x)
        real(8), intent(inout) :: x(..)
      end subroutine
    end interface
    real(8), intent(out) :: total
    real(8) :: one, many(4, 2)
    one = 1
    many = 1
    call f(one)
    call f(many(::2, :))
    total = 100*one + sum(many(3, :)) + sum(many(2, :))
  end subroutine
end module

integer function packed(x) bind(c)
  use, intrinsic :: iso_c_binding, only: c_int
  integer(c_int), intent(in) :: x(..)
  packed = size(x)
end function
