module store
  use, intrinsic :: iso_c_binding, only: c_funptr
  implicit none
  type :: point
    integer(2) :: id = 7
    real(8) :: x(2) = [1, 2]
    logical :: seen = .false.
    character(len=3) :: tag = 'new'
    integer, private :: secret = 5
  end type
  type :: bag
    real(8), allocatable :: items(:)
    character(:), allocatable :: label
    type(point), allocatable :: origin
    type(bag), pointer :: next => null()
    type(c_funptr) :: handle
  contains
    final :: forget
  end type
  type, private :: inner
    integer :: n = 4
    real(8), allocatable :: v(:)
  end type
  type(inner) :: shy
  integer :: forgotten = 0
  integer, protected :: guarded = 3
  real(8), parameter :: table(0:1, 2) = reshape([1, 2, 3, 4], [2, 2])
  character(*), parameter :: title = 'store'
  type(point), parameter :: corner = point(1, [8, 9], .true., 'top', 0)
  real(8), allocatable :: rho(:, :), spare(:, :), line(:)
  integer, allocatable :: single
  logical, allocatable :: mask(:)
  character(:), allocatable :: text
  real(8), target :: fixed(6) = [1, 2, 3, 4, 5, 6]
  real(8), pointer :: window(:) => null()
  type(point), allocatable :: points(:)
  type(bag), allocatable :: bags(:)
  real(4) :: whole(4), half(2)
  equivalence (whole(3), half(1))
  integer(16) :: huge_count = 0
contains
  subroutine forget(b)
    type(bag), intent(inout) :: b
    forgotten = forgotten + 1
  end subroutine
  function lower()
    integer :: lower(2)
    lower = lbound(rho)
  end function
  subroutine drop(how)
    integer, intent(in) :: how
    select case (how)
    case (1); deallocate(rho)
    case (2); allocate(spare(1, 1)); call move_alloc(spare, rho)
    case (3); rho = reshape([1d0], [1, 1])
    case (4); call wipe(rho)
    case (5); deallocate(bags)
    case (6); deallocate(points)
    case (7); window => fixed(6:1:-2)
    case (8); allocate(mask(64)); mask = transfer(spread(-256, 1, 64), mask)
    end select
  end subroutine
  subroutine wipe(a)
    real(8), allocatable, intent(out) :: a(:, :)
  end subroutine
  function trues()
    integer :: trues
    trues = count(mask)
  end function
  subroutine shift(n, p)
    integer, intent(in) :: n
    type(point), intent(inout) :: p(n)
    p%x(1) = p%x(1) + p%secret
  end subroutine
  function weight(b)
    type(bag), intent(in) :: b
    real(8) :: weight
    weight = sum(b%items)
  end function
  function heaviest(b)
    type(bag), intent(in) :: b(:)
    integer :: heaviest, i
    heaviest = maxloc([(weight(b(i)), i=1, size(b))], 1)
  end function
  function filled(n) result(b)
    integer, intent(in) :: n
    type(bag) :: b
    allocate(b%items(n), source=2d0)
  end function
  function diagonal(n) result(p)
    integer, intent(in) :: n
    type(point) :: p(n)
    p%id = n
  end function
  subroutine link(a, b)
    type(bag), intent(inout) :: a
    type(bag), intent(in), target :: b
    a%next => b
  end subroutine
  subroutine attach(x)
    real(8), intent(in), target :: x(:)
    if (size(x) > 0) window => x
  end subroutine
  subroutine advance(b)
    type(bag), pointer :: b
    b => b%next
  end subroutine
  function size_of(s, extra)
    type(inner), intent(in) :: s
    real(8), intent(in) :: extra(s%n)
    integer :: size_of
    size_of = s%n + size(s%v)
  end function
end module

module figures
  implicit none
  private
  public :: figure, square, cube, total, make, favourite, make_secret
  type, abstract :: figure
    real(8) :: side = 1
  contains
    procedure(measure), deferred :: area
    procedure, private :: by_real, by_integer
    generic :: grow => by_real, by_integer
    procedure, nopass :: dimensions
    procedure, pass(self) :: scaled
  end type
  abstract interface
    function measure(self)
      import
      class(figure), intent(in) :: self
      real(8) :: measure
    end function
  end interface
  type, extends(figure) :: square
  contains
    procedure :: area => square_area
  end type
  type, extends(square) :: cube
  contains
    procedure :: area => cube_area
  end type
  type, extends(square) :: secret
  end type
  class(figure), allocatable :: favourite
contains
  real(8) function square_area(self)
    class(square), intent(in) :: self
    square_area = self%side**2
  end function
  real(8) function cube_area(self)
    class(cube), intent(in) :: self
    cube_area = 6*self%side**2
  end function
  subroutine by_real(self, by)
    class(figure), intent(inout) :: self
    real(8), intent(in) :: by
    self%side = self%side*by
  end subroutine
  subroutine by_integer(self, by)
    class(figure), intent(inout) :: self
    integer, intent(in) :: by
    self%side = self%side + by
  end subroutine
  integer function dimensions()
    dimensions = 2
  end function
  real(8) function scaled(by, self)
    real(8), intent(in) :: by
    class(figure), intent(in) :: self
    scaled = by*self%area()
  end function
  real(8) function total(one, many)
    class(figure), intent(in), optional :: one, many(:)
    integer :: i
    total = 0
    if (present(one)) total = one%area()
    if (present(many)) total = total + sum([(many(i)%area(), i=1, size(many))])
  end function
  function make() result(made)
    class(figure), allocatable :: made
    allocate(made, source=cube(side=2d0))
  end function
  subroutine make_secret()
    if (allocated(favourite)) deallocate(favourite)
    allocate(favourite, source=secret(side=5d0))
  end subroutine
end module

subroutine first()
  common /cut/ a(2), n
end
subroutine second()
  common /cut/ b, c
  c = 3
end
