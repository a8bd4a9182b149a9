module forms
  implicit none
  private
  public :: nx, flags, words
  integer :: nx = 3
  integer :: hidden_n = 2
  logical :: flags(3) = .false.
  character(len=5) :: words(2) = ['one  ', 'three']
  integer, parameter :: widths(2) = [2, 4]
contains
  !> Adds a times x to y.
  subroutine axpy(n, a, x, y)
    integer, intent(in) :: n
    real(8), intent(in) :: a, x(n)
    real(8), intent(inout) :: y(n)
    y = y + a*x
  end subroutine
  function split(x, whole, calls) result(rest)
    real, intent(in) :: x
    integer(8), intent(out) :: whole
    integer, intent(inout) :: calls
    real :: rest
    whole = int(x); rest = x - whole; calls = calls + 1
  end function
  function narrow(a, b, c)
    integer(1), intent(in) :: a
    integer(2), intent(in) :: b
    logical(1), intent(in) :: c
    integer(2) :: narrow
    narrow = merge(a + b, a - b, c)
  end function
  pure integer function twice(n)
    integer, intent(in) :: n
    twice = 2*n
  end function
  subroutine shapes(which, dims, by_module, by_private, by_element, by_function, by_table, by_size)
    integer, intent(in) :: which, dims(0:1)
    real(8), intent(out) :: by_module(nx), by_private(hidden_n), by_element(dims(0), dims(1))
    real(8), intent(out) :: by_function(twice(which)), by_table(widths(which)), by_size(size(by_module) + 1)
    by_module = 1; by_private = 2; by_element = 3; by_function = 4; by_table = 5; by_size = 6
  end subroutine
  function corner(lda, a, j)
    integer, intent(in) :: lda, j
    real(8), intent(in) :: a(lda, *)
    real(8) :: corner
    corner = a(lda, j)
  end function
  subroutine number(a)
    integer, intent(out) :: a(-1:, 0:, :)
    integer :: i, j, k
    forall (i=-1:ubound(a, 1), j=0:ubound(a, 2), k=1:size(a, 3)) a(i, j, k) = 100*i + 10*j + k
  end subroutine
  function present_ones(a, b, c, d, e) result(code)
    integer, value, optional :: a
    real(8), intent(in), optional :: b(2)
    integer, intent(in) :: c
    real(8), allocatable, intent(in), optional :: d(:)
    integer, intent(inout), optional :: e
    integer :: code
    code = c
    if (present(a)) code = code + a
    if (present(b)) code = code + int(sum(b))
    if (present(d)) code = code + int(sum(d))
    if (present(e)) e = e + 1
  end function
  subroutine invert(mask)
    logical, intent(inout) :: mask(:, :)
    mask = .not. mask
  end subroutine
  function positive(x)
    real(8), intent(in) :: x(:)
    logical :: positive(size(x))
    positive = x > 0
  end function
  function count_true(mask)
    logical, intent(in) :: mask(:)
    integer :: count_true
    count_true = count(mask)
  end function
  subroutine shout(n, text, echo)
    integer, intent(in) :: n
    character(len=n), intent(inout) :: text
    character(len=*), intent(out) :: echo
    echo = text//'|'
    text(n:n) = '!'
  end subroutine
  function repeated(text, n)
    character(*), intent(in) :: text
    integer, intent(in) :: n
    character(:), allocatable :: repeated
    repeated = repeat(text, n)
  end function
  function initials(names)
    character(len=6), intent(in) :: names(:)
    character(len=2) :: initials(size(names))
    initials = names(:)(1:2)
  end function
  function length(text)
    character(*), intent(in) :: text
    integer :: length
    length = len(text)
  end function
  subroutine greet(text)
    character(:), allocatable, intent(inout) :: text
    text = 'hello '//text
  end subroutine
  subroutine ramp(n, x)
    integer, intent(in) :: n
    real(8), allocatable, intent(out) :: x(:)
    integer :: i
    if (n < 0) return
    allocate(x(0:n - 1))
    x = [(i, i=0, n - 1)]
  end subroutine
  subroutine extend(x, more)
    integer, allocatable, intent(inout) :: x(:)
    logical, intent(in) :: more
    if (.not. allocated(x)) allocate(x(0))
    x = -x
    if (more) x = [x, 7]
  end subroutine
  subroutine bump(p)
    real(8), pointer, intent(in) :: p(:)
    if (associated(p)) p = p + 1
  end subroutine
  subroutine renew(p)
    real(8), pointer :: p(:)
    real(8) :: total
    total = sum(p)
    deallocate(p)
    allocate(p(2))
    p = total
  end subroutine
  function quad(x, y)
    real(16), intent(in) :: x
    complex(16), intent(inout) :: y(:)
    real(16) :: quad
    quad = (x + 1e-25_16 - x)*1e25_16 + x
    y = y*(0, 1)
  end function
  function extended(x)
    real(10), intent(in) :: x
    real(10) :: extended
    extended = x/3
  end function
  subroutine conjugate(z)
    complex, intent(inout) :: z(:)
    z = conjg(z)
  end subroutine
  elemental function cube(x)
    real(8), intent(in) :: x
    real(8) :: cube
    cube = x**3
  end function
  subroutine anything(x)
    integer(16), intent(in) :: x
  end subroutine
end module

function outside(a, n, scale) result(b)
  use forms, only: nx
  integer, intent(in) :: n
  real(8), intent(in) :: a(0:n)
  real(8), intent(in), optional :: scale
  real(8) :: b(size(a), nx)
  b = spread(a, 2, nx)
  if (present(scale)) b = b*scale
end function

subroutine labelled(x) bind(c, name="Labelled_Routine")
  integer :: x
  x = x + 1
end subroutine

subroutine from_common(x)
  common /sizes/ pad, m
  dimension x(m)
  x = 9
end
