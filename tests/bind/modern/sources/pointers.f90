module steppers
  implicit none
  private :: hidden_rate
  abstract interface
    pure real(8) function rate_of(y)
      real(8), intent(in) :: y
    end function
    subroutine sweep_of(n, x, total, label)
      integer, intent(in) :: n
      real(8), intent(inout) :: x(n)
      real(8), intent(out) :: total
      character(*), intent(in), optional :: label
    end subroutine
    real(8) function many_of(a, b, c, i, j, k, l, m, n, o, s)
      real(8), value :: a, b, c
      integer, value :: i, j, k, l, m, n, o
      character(*), intent(in) :: s
    end function
    function text_of(n)
      integer, intent(in) :: n
      character(n) :: text_of
    end function
  end interface
  type :: field_type
    procedure(slopes), pointer :: slopes => null()
    procedure(text_of), pointer, nopass :: text => null()
    procedure(listed), pointer, nopass :: list => null()
  end type
  type :: stepper_type
    real(8) :: y = 8
    procedure(rate_of), pointer, nopass :: rate => null()
    procedure(decay), pointer, nopass :: usual => decay
    procedure(push_on), pointer :: push => null()
    procedure(weigh), pointer, pass(self) :: weight => weigh
  contains
    procedure :: step
  end type
  procedure(rate_of), pointer :: current => null()
  procedure(rate_of), pointer, protected :: guarded => null()
  procedure(sweep_of), pointer :: sweeper => null()
  procedure(many_of), pointer :: many => null()
  procedure(), pointer :: bare => null()
  interface
    integer function inline(i)
      integer, value :: i
    end function
  end interface
  pointer :: inline
contains
  pure real(8) function decay(y)
    real(8), intent(in) :: y
    decay = -y
  end function
  pure real(8) function hidden_rate(y)
    real(8), intent(in) :: y
    hidden_rate = 7*y
  end function
  pure real(4) function single(y)
    real(4), intent(in) :: y
    single = y
  end function
  elemental real(8) function wide(y)
    real(8), intent(in) :: y
    wide = 3*y
  end function
  subroutine push_on(self, by)
    class(stepper_type), intent(inout) :: self
    real(8), intent(in) :: by
    self%y = self%y + by
  end subroutine
  real(8) function weigh(by, self)
    real(8), intent(in) :: by
    class(stepper_type), intent(in) :: self
    weigh = by*self%y
  end function
  subroutine step(self)
    class(stepper_type), intent(inout) :: self
    if (associated(self%rate)) self%y = self%y + self%rate(self%y)/2
    if (associated(self%push)) call self%push(100d0)
  end subroutine
  subroutine sweep(n, x, total, label)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    real(8), intent(out) :: total
    character(*), intent(in), optional :: label
    x = 2*x
    total = sum(x)
    if (present(label)) total = len(label)
  end subroutine
  subroutine choose(n, f)
    integer, intent(in) :: n
    procedure(rate_of), pointer, intent(out) :: f
    f => null()
    if (n == 1) f => hidden_rate
  end subroutine
  function chosen() result(f)
    procedure(rate_of), pointer :: f
    f => decay
  end function
  real(8) function apply(f, y)
    procedure(rate_of), pointer, intent(in) :: f
    real(8), intent(in) :: y
    apply = y
    if (associated(f)) apply = f(y)
  end function
  logical function is_decay()
    is_decay = associated(current, decay)
  end function
  subroutine remember(s, f)
    type(stepper_type), intent(inout) :: s
    procedure(rate_of) :: f
    s%rate => f
  end subroutine
  function slopes(self, y)
    class(field_type), intent(in) :: self
    real(8), intent(in) :: y(:)
    real(8) :: slopes(size(y))
    slopes = -y
  end function
  function listed(n)
    integer, intent(in) :: n
    character(:), allocatable :: listed
    listed = repeat("a", n)
  end function
  real(8) function total_slope(field)
    type(field_type), intent(in) :: field
    total_slope = sum(field%slopes([1d0, 2d0]))
  end function
  subroutine bump(n)
    integer, intent(inout) :: n
    n = n + 1
  end subroutine
  integer function run_bare()
    run_bare = 1
    call bare(run_bare)
  end function
  real(8) function rates(s)
    type(stepper_type), intent(in) :: s(:)
    integer :: i
    rates = 0
    do i = 1, size(s)
      rates = rates + s(i)%rate(1d0)
    end do
  end function
  real(8) function mixed_up()
    mixed_up = many(0.5d0, 1.5d0, 2.5d0, 1, 2, 3, 4, 5, 6, 7, "text")
  end function
  subroutine rate_all(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    integer :: i
    do i = 1, n
      x(i) = current(x(i))
    end do
  end subroutine
end module

pure real(8) function grow(y)
  real(8), intent(in) :: y
  grow = y
end function
