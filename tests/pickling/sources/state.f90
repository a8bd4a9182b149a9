module shapes
  implicit none
  type :: point
    real(8) :: x(2) = 0
    integer(2) :: id = 7
  end type
  type, abstract :: shape
    integer(1) :: tag = 1
  contains
    procedure(area_of), deferred :: area
  end type
  abstract interface
    real(8) function area_of(s)
      import
      class(shape), intent(in) :: s
    end function
    real(8) function law(x)
      real(8), intent(in) :: x
    end function
  end interface
  type, extends(shape) :: polygon
    character(:), allocatable :: name
    real(8), allocatable, private :: sides(:)
    integer(1) :: last = 3
  contains
    procedure :: area => polygon_area, shape_it, scaled
  end type
  type :: link
    real(8) :: value = 0
    real(8), allocatable :: load(:)
    type(link), pointer :: next => null(), previous => null()
  end type
  type :: empty
  end type
  type :: bag
    type(empty) :: nothing
    class(empty), allocatable :: strategy
    logical(1) :: flag = .false.
    real(8), allocatable :: v(:, :)
    real(8), pointer :: row(:) => null()
    class(shape), allocatable :: held
    type(polygon) :: fixed(2)
    type(polygon), allocatable :: many(:)
    class(*), allocatable :: any
    procedure(law), pointer, nopass :: f => null()
    type(link), pointer :: ring => null()
  end type
  real(8) :: unit_area = 1
  real(8), target :: table(3) = [1, 2, 3]
contains
  real(8) function polygon_area(s)
    class(polygon), intent(in) :: s
    polygon_area = product(s%sides) + len(s%name) + s%last
  end function
  real(8) function scaled(s)
    class(polygon), intent(in) :: s
    scaled = s%area()*unit_area
  end function
  subroutine shape_it(s, a)
    class(polygon), intent(inout) :: s
    real(8), intent(in) :: a
    s%sides = [a, a + 1]
    s%name = repeat('x', int(a))
  end subroutine
  real(8) function cube(x)
    real(8), intent(in) :: x
    cube = x**3
  end function
  subroutine pack_bag(b, n)
    type(bag), intent(inout), target :: b
    integer, intent(in) :: n
    type(link), pointer :: node
    integer :: i
    allocate (b%v(0:2, -1:2), b%many(2), b%ring, b%strategy)
    b%v = reshape([(i, i=1, 12)], [3, 4])
    b%row => b%v(1, 2:-1:-1)
    do i = 1, 2
      call b%fixed(i)%shape_it(2d0*i)
      call b%many(i)%shape_it(3d0*i)
    end do
    allocate (b%held, source=b%many(2))
    allocate (b%any, source='some text')
    b%f => cube
    b%ring%next => b%ring
    b%ring%previous => b%ring
    b%ring%load = [0d0]
    do i = 1, n
      allocate (node)
      node = link(real(i, 8), [1d0, real(i, 8)], b%ring%next, b%ring)
      node%next%previous => node
      b%ring%next => node
    end do
  end subroutine
  ! It writes through the pointer, so a copy in which that no longer meets `v` gives another number.
  real(8) function weigh(b)
    type(bag), intent(inout), target :: b
    type(link), pointer :: node
    b%row(1) = b%row(1) + 100
    weigh = b%v(1, 2) + lbound(b%v, 2) + b%held%area() + b%fixed(2)%area() + b%many(1)%area() + b%f(2d0)
    select type (text => b%any)
    type is (character(*))
      weigh = weigh + index(text, 'text')
    end select
    node => b%ring%previous
    do while (.not. associated(node, b%ring))
      weigh = weigh + node%value*sum(node%load)
      node => node%previous
    end do
  end function
  subroutine point_at_table(b)
    type(bag), intent(inout) :: b
    b%row => table
  end subroutine
end module

module model
  use shapes, only: bag, law, pack_bag, weigh, cube, table
  use, intrinsic :: iso_c_binding
  implicit none
  real(8) :: gain = 2, bulk(200000)
  real(8), private :: offset = 0
  real(8), allocatable, private :: weights(:)
  character(:), allocatable, protected :: label
  real(8), pointer :: tail(:) => null()
  real(8), bind(c, name="Bound_Value") :: bound = 0
  integer :: words(2) = 0, second
  equivalence (words(2), second)
  integer :: calls = 0, listed = 0

  namelist /group/ listed
  type(bag), target :: kit
  procedure(law), pointer :: chosen => null(), kept => null()
  type(c_ptr) :: handle = c_null_ptr
contains
  subroutine set_up(a)
    real(8), intent(in) :: a
    offset = a
    if (allocated(weights)) deallocate (weights)
    allocate (weights(-1:int(a)), source=a)
    label = repeat('ab', int(a))
    tail => table(2:)
    bound = 5*a
    words(2) = int(7*a)
    chosen => shifted
    listed = int(a)
    if (.not. allocated(kit%v)) call pack_bag(kit, 3)
  end subroutine
  real(8) function shifted(x)
    real(8), intent(in) :: x
    shifted = x + offset
  end function
  real(8) function response(x)
    real(8), intent(in) :: x
    response = gain*x + offset + weights(-1)*size(weights) + len(label) + bound + second
  end function
  real(8) function through_pointers(x)
    real(8), intent(in) :: x
    tail(1) = tail(1) + 1
    through_pointers = chosen(x) + table(2) + weigh(kit)
  end function
  character(120) function as_text()
    character(40) :: lines(3)
    write (lines, nml=group)
    as_text = lines(2)
  end function
  integer function count_call()
    calls = calls + 1
    count_call = calls
  end function
  integer function calls_so_far()
    calls_so_far = calls
  end function
  subroutine keep(f)
    procedure(law) :: f
    kept => f
  end subroutine
  real(8) function apply_kept(x)
    real(8), intent(in) :: x
    apply_kept = kept(x)
  end function
  real(8) function apply(f, x)
    procedure(law) :: f
    real(8), intent(in) :: x
    apply = gain*f(x)
  end function
  logical function grab(more)
    logical, intent(in) :: more
    real(8), pointer :: memory
    handle = c_null_ptr
    if (more) allocate (memory)
    if (more) handle = c_loc(memory)
    grab = c_associated(handle)
  end function
end module

real(8) function renamed(x)
  use model, only: factor => gain
  real(8), intent(in) :: x
  block
    real(8) :: pair(2)
    pair = [x, factor]
    associate (both => pair)
      renamed = both(1)*pair(2)
    end associate
  end block
end function

real(8) function cost(x)
  real(8), intent(in) :: x
  cost = (x - 2)**2
end function

real(8) function hooked(x)
  real(8), intent(in) :: x
  real(8), external :: cost
  hooked = cost(x) + 1
end function

real(8) function legacy(x)
  implicit real(8) (a-h, o-z)
  common /params/ a, n
  common b
  dimension seen(2)
  real(8), allocatable, save :: history(:)
  data (seen(i), i=1, 2) /2*0d0/
  if (.not. allocated(history)) allocate (history(0))
  history = [history, x]
  seen(2) = seen(2) + 1
  legacy = a*n + b + sum(history) + 1000*seen(2)
end function

subroutine scale_all(n, x)
  use model, only: gain
  integer, intent(in) :: n
  real(8), intent(inout) :: x(n)
  do i = 1, n
    x(i) = gain*x(i)
  end do
end subroutine

subroutine push(p, dt)
  use shapes, only: point
  use model, only: gain
  type(point), intent(inout) :: p
  real(8), intent(in) :: dt
  p%x = p%x + gain*dt
end subroutine

subroutine jiggle(p)
  use shapes, only: point
  type(point), intent(inout) :: p
  call random_number(p%x(1))
end subroutine

real(8) function draw()
  call random_number(draw)
end function

real(8) function draw_from(seed)
  integer, intent(in) :: seed
  call random_seed(size=n)
  call random_seed(put=[(seed + i, i=1, n)])
  call random_number(draw_from)
end function

subroutine open_input(name, opens)
  character(*), intent(in) :: name
  logical, intent(in) :: opens
  if (opens) open (21, file=name)
  if (.not. opens) close (21)
end subroutine

integer function next_number()
  read (21, *) next_number
end function

integer function from_c()
  interface
    integer function getuid() bind(c)
    end function
  end interface
  from_c = getuid()
end function

character(20) function first_argument()
  call get_command_argument(1, first_argument)
end function
