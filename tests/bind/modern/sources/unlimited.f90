module anything
  implicit none
  type :: span_type
    real(8) :: lo = 0, hi = 1
  end type
  type, extends(span_type) :: named_span
    character(:), allocatable :: name
  end type
  type, bind(c) :: raw_type
    integer :: n = 0
  end type
  type :: box_type
    class(*), allocatable :: item, row(:)
    class(*), pointer :: link => null()
  end type
  class(*), allocatable :: held
  interface either
    module procedure describe, describe_all
  end interface
contains
  function describe(x) result(text)
    class(*), intent(in) :: x
    character(40) :: text
    select type (x)
    type is (integer(4)); write (text, '(a,i0)') "i4 ", x
    type is (integer(8)); write (text, '(a,i0)') "i8 ", x
    type is (real(4)); write (text, '(a,f0.1)') "r4 ", x
    type is (real(8)); write (text, '(a,f0.1)') "r8 ", x
    type is (real(16)); write (text, '(a,f0.1)') "r16 ", x
    type is (complex(8)); write (text, '(a,f0.1)') "c8 ", aimag(x)
    type is (logical); write (text, '(a,l1)') "l ", x
    type is (character(*)); write (text, '(i0,1x,a)') len(x), x
    type is (named_span); text = "named "//x%name
    class is (span_type); write (text, '(a,f0.1)') "span ", x%hi
    class default; text = "other"
    end select
  end function
  function describe_all(x) result(text)
    class(*), intent(in) :: x(:)
    character(40) :: text
    select type (x)
    type is (integer); write (text, '(*(i0,1x))') x
    type is (real(8)); write (text, '(*(f0.1,1x))') x
    type is (logical); write (text, '(*(l1))') x
    type is (character(*)); write (text, '(*(a,"|"))') x
    type is (span_type); write (text, '(*(f0.1,"~"))') x%hi
    class default; text = "other"
    end select
  end function
  function describe_any(x) result(text)
    class(*), intent(in) :: x(..)
    character(40) :: text
    select rank (x)
    rank (0); text = describe(x)
    rank (1); text = describe_all(x)
    rank default; write (text, '(*(i0,1x))') shape(x)
    end select
  end function
  subroutine double_it(x)
    class(*), intent(inout) :: x
    select type (x)
    type is (integer); x = 2*x
    type is (real(8)); x = 2*x
    type is (character(*)); x = "X"
    class is (span_type); x%hi = 2*x%hi
    end select
  end subroutine
  subroutine double_all(n, x)
    integer, intent(in) :: n
    class(*), intent(inout) :: x(2, n)
    select type (x)
    type is (real(4)); x = 2*x
    type is (logical); x = .not. x
    type is (span_type); x%hi = 2*x%hi
    end select
  end subroutine
  function make(n) result(x)
    integer, intent(in) :: n
    class(*), allocatable :: x
    if (n == 1) allocate (x, source=7)
    if (n == 2) allocate (x, source="seven")
    if (n == 3) allocate (x, source=named_span(0, 7, "made"))
    if (n == 4) allocate (x, source=raw_type(1))
  end function
  subroutine make_row(n, x)
    integer, intent(in) :: n
    class(*), allocatable, intent(out) :: x(:)
    if (n == 1) allocate (x, source=[1.5, 2.5])
    if (n == 2) allocate (x, source=["abc", "de "])
    if (n == 3) allocate (x, source=[span_type(0, 3), span_type(0, 4)])
    if (n == 4) allocate (integer :: x(0))
  end subroutine
  function shapes_of(n) result(x)
    integer, intent(in) :: n
    class(span_type), allocatable :: x(:)
    allocate (x(n), source=named_span(0, n, "one"))
  end function
  function row_of(n) result(x)
    integer, intent(in) :: n
    class(*), allocatable :: x(:)
    call make_row(n, x)
  end function
  subroutine grow_row(x, text)
    class(*), allocatable, intent(inout) :: x(:)
    character(40), intent(out) :: text
    text = describe_all(x)
    deallocate (x)
    allocate (x, source=[1.5d0, 2.5d0])
  end subroutine
  subroutine swap_type(x)
    class(*), allocatable, intent(inout) :: x
    character(40) :: text
    text = "none"
    if (allocated(x)) text = describe(x)
    if (allocated(x)) deallocate (x)
    allocate (x, source=text)
  end subroutine
  function keep_it(box) result(text)
    type(box_type), intent(in) :: box
    character(80) :: text
    text = trim(describe(box%item))//";"//describe_all(box%row)
  end function
  logical function maybe(x, y)
    class(*), intent(in), optional :: x, y(:)
    maybe = present(x) .or. present(y)
  end function
  subroutine visit(f, context)
    interface
      subroutine f(item, items, context)
        class(*), intent(in) :: item, items(:)
        class(*), intent(inout) :: context
      end subroutine
    end interface
    class(*), intent(inout) :: context
    call f("one", [1, 2], context)
    call f(2.5d0, [span_type(0, 3)], context)
    call f(.true., ["abc", "def"], context)
  end subroutine
  integer function bytes_of(x, y)
    use, intrinsic :: iso_c_binding, only: c_f_pointer, c_loc
    type(*), intent(in), target :: x(*), y
    integer(1), pointer :: a(:), b
    call c_f_pointer(c_loc(x), a, [4])
    call c_f_pointer(c_loc(y), b)
    bytes_of = sum(a) + b
  end function
end module
