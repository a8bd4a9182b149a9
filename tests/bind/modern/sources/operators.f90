module algebra
  implicit none
  type :: vec
    real(8) :: x(3) = 0
  contains
    procedure, private :: dotted, length, agrees
    generic :: operator(.dot.) => dotted
    generic :: operator(.norm.) => length
    generic :: operator(.eqv.) => agrees
  end type
  type, extends(vec) :: taxi
  contains
    procedure, private :: length => taxi_length
  end type
  type :: tally
    integer :: value = 0, copies = 0
  end type
  type :: text
    character(:), allocatable :: s
    integer :: copies = 0
  contains
    procedure, private :: from_text, from_string
    generic :: assignment(=) => from_text, from_string
  end type
  type :: stamp
    integer :: age = 0
  contains
    procedure, private :: older
    generic :: assignment(=) => older
  end type
  type :: letter
    type(stamp) :: mark
  end type
  interface operator(.cross.)
    module procedure crossed, crossed_arrays
  end interface
  interface operator(==)
    module procedure equal
  end interface
  interface assignment(=)
    module procedure from_tally, from_integer, to_integer
  end interface
  type(tally) :: one, several(3)
  type(tally), allocatable :: later
  type(text) :: title
  type(letter) :: post
  integer :: count_of = 0
contains
  real(8) function dotted(a, b)
    class(vec), intent(in) :: a, b
    dotted = sum(a%x*b%x)
  end function
  real(8) function length(a)
    class(vec), intent(in) :: a
    length = norm2(a%x)
  end function
  real(8) function taxi_length(a)
    class(taxi), intent(in) :: a
    taxi_length = sum(abs(a%x))
  end function
  logical function agrees(a, b)
    class(vec), intent(in) :: a, b
    agrees = all(a%x > 0 .eqv. b%x > 0)
  end function
  function crossed_arrays(a, b) result(c)
    real(8), intent(in) :: a(3), b(3)
    real(8) :: c(3)
    c = cshift(a, 1)*cshift(b, 2) - cshift(a, 2)*cshift(b, 1)
  end function
  type(vec) function crossed(a, b)
    type(vec), intent(in) :: a, b
    crossed%x = a%x .cross. b%x
  end function
  logical function equal(a, b)
    type(vec), intent(in) :: a, b
    equal = all(a%x == b%x)
  end function
  subroutine from_tally(a, b)
    type(tally), intent(out) :: a
    type(tally), intent(in) :: b
    a%value = b%value
    a%copies = b%copies + 1
  end subroutine
  elemental subroutine from_integer(a, n)
    type(tally), intent(inout) :: a
    integer, intent(in) :: n
    a%value = n
  end subroutine
  subroutine to_integer(n, a)
    integer, intent(out) :: n
    type(tally), intent(in) :: a
    n = a%value
  end subroutine
  subroutine from_text(a, b)
    class(text), intent(inout) :: a
    type(text), intent(in) :: b
    if (allocated(b%s)) a%s = b%s
    a%copies = b%copies + 1
  end subroutine
  subroutine from_string(a, s)
    class(text), intent(inout) :: a
    character(*), intent(in) :: s
    a%s = s
  end subroutine
  subroutine older(a, b)
    class(stamp), intent(out) :: a
    type(stamp), intent(in) :: b
    a%age = b%age + 1
  end subroutine
end module
