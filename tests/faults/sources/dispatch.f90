! Calls whose target is known only at run time.

!> pointer_changes_between_loops
module steppers
  implicit none
  private :: finest
  abstract interface
    subroutine stepper(x, y)
      real(8) :: x, y
    end subroutine
    function rate(m, x) result(r)
      integer, intent(in) :: m
      real(8), intent(in) :: x
      real(8) :: r(m)
    end function
  end interface
  interface fine
    module procedure fine
  end interface
  procedure(stepper), pointer :: step => coarse, raw => null(), extra => null()
  procedure(rate), pointer :: slope => null()
  integer :: mode = 1
contains
  subroutine coarse(x, y)
    real(8) :: x, y
    y = y + x/3
  end subroutine
  subroutine fine(x, y)
    real(8) :: x, y
    x = x*0.7d0 + y
  end subroutine
  subroutine finest(x, y)
    real(8) :: x, y
    y = sqrt(abs(x)) - y
  end subroutine
  recursive subroutine halving(x, y)
    real(8) :: x, y
    x = x/2
    if (abs(x) > 1) call halving(x, y)
  end subroutine
  subroutine bounded(x, y)
    real(8) :: x, y
    if (.not. associated(raw)) error stop "no stepper"
    call raw(x, y)
    y = min(y, 3d0)
  end subroutine
  subroutine twice(f, x, y, g)
    procedure(stepper) :: f
    procedure(stepper), optional :: g
    real(8) :: x, y
    call f(x, y)
    if (present(g)) call g(x, y)
    call f(y, x)
  end subroutine
  function powers(m, x) result(r)
    integer, intent(in) :: m
    real(8), intent(in) :: x
    real(8) :: r(m)
    integer :: k
    r = [(x/k, k = 1, m)]
  end function
  function constant(m, x) result(r)
    integer, intent(in) :: m
    real(8), intent(in) :: x
    real(8) :: r(m)
    r = x
  end function
  subroutine choose(order, chosen)
    integer, intent(in) :: order
    procedure(stepper), pointer, intent(out) :: chosen
    procedure(stepper) :: outer_step
    chosen => coarse
    if (order == 2) chosen => fine
    if (order == 3) chosen => finest
    if (order == 4) chosen => outer_step
    if (order == 5) chosen => halving
  end subroutine
  subroutine start()
    select case (mode)
    case (1)
      raw => coarse
    case default
      raw => fine
    end select
    if (mode > 2) then
      step => bounded
    else
      step => raw
    end if
  end subroutine
end module
subroutine outer_step(x, y)
  real(8) :: x, y
  y = y*x
end subroutine
subroutine pointer_changes_between_loops(n, x, y, id)
  use steppers, only: advance => step, choose
  include 'head'
  integer :: order
  do order = 1, 5
    call choose(order, advance)
    do j = 1, n
      call advance(x(j), y(j))
    end do
  end do
end subroutine
!> target_that_no_statement_names
subroutine unnamed_step(x, y)
  real(8) :: x, y
  y = y - x
end subroutine
subroutine target_that_no_statement_names(n, x, y, id)
  use steppers
  use iso_c_binding
  include 'head'
  procedure(stepper) :: unnamed_step
  procedure(stepper), pointer :: own
  integer :: round
  own => fine
  do round = 1, 2
    do j = 1, n
      call own(x(j), y(j))
    end do
    call c_f_procpointer(c_funloc(unnamed_step), own)
  end do
end subroutine
!> pointer_that_may_be_null
subroutine pointer_that_may_be_null(n, x, y, id)
  use steppers
  include 'head'
  integer :: round
  step => fine
  nullify (extra)
  do round = 1, 3
    do j = 1, n
      if (associated(extra)) call extra(x(j), y(j))
      if (associated(extra, coarse)) id(j) = id(j) + 1
      if (associated(extra, step)) id(j) = id(j) + 10
      call twice(coarse, x(j), y(j), extra)
    end do
    extra => coarse
    if (round == 2) extra => fine
  end do
end subroutine
!> pointer_changes_within_the_loop
subroutine pointer_changes_within_the_loop(n, x, y, id)
  use steppers
  include 'head'
  step => coarse
  do j = 1, n
    call step(x(j), y(j))
    if (j == n/3) step => fine
    if (j == n/2) call choose(3, step)
    call step(y(j), x(j))
  end do
  call step(x(1), y(1))
end subroutine
!> each_iteration_sets_the_same_target
subroutine each_iteration_sets_the_same_target(n, x, y, id)
  use steppers
  include 'head'
  do mode = 1, 3
    do j = 1, n
      call start()
      call twice(step, x(j), y(j))
    end do
  end do
end subroutine
!> pointer_to_an_array_function
subroutine pointer_to_an_array_function(n, x, y, id)
  use steppers
  include 'head'
  integer :: round
  slope => powers
  do round = 2, 3
    do j = 1, n
      y(j) = y(j) + sum(slope(round, x(j)))
    end do
    slope => constant
  end do
end subroutine
!> pointers_without_an_interface
module laws
  implicit none
  procedure(real(8)), pointer :: first_law
  real(8), external, pointer :: second_law
  type :: book
    procedure(real(8)), pointer, nopass :: law
  end type
contains
  real(8) function third(x)
    real(8) :: x
    third = x/3
  end function
  real(8) function raised(x)
    real(8) :: x
    x = x + 1
    raised = x*x
  end function
  function picked(order) result(law)
    integer :: order
    procedure(third), pointer :: law
    law => third
    if (order > 1) law => raised
  end function
end module
subroutine pointers_without_an_interface(n, x, y, id)
  use laws
  include 'head'
  type(book) :: books(2)
  integer :: order
  do order = 1, 2
    first_law => picked(order)
    second_law => picked(3 - order)
    books(1)%law => first_law
    books(2)%law => second_law
    do j = 1, n
      y(j) = first_law(x(j))
      y(j) = y(j) + second_law(x(j))
      x(j) = books(2)%law(y(j))
    end do
  end do
end subroutine
!> pointer_of_a_callee
subroutine step_by_sign(x, y)
  use steppers
  real(8) :: x, y
  procedure(stepper), pointer :: own => null()
  own => coarse
  if (y < 0) own => fine
  call twice(own, x, y)
end subroutine
subroutine pointer_of_a_callee(n, x, y, id)
  include 'head'
  do j = 1, n
    call step_by_sign(x(j), y(j))
  end do
end subroutine
!> pointer_to_internal_procedures
subroutine pointer_to_internal_procedures(n, x, y, id)
  include 'head'
  procedure(scaled), pointer :: f
  real(8) :: gain, t
  integer :: round
  gain = 0.3d0
  f => scaled
  do round = 1, 2
    do j = 1, n
      t = x(j) + 1
      y(j) = f(y(j))
    end do
    f => shifted
  end do
contains
  real(8) function scaled(a)
    real(8), intent(in) :: a
    scaled = gain*a
  end function
  real(8) function shifted(a)
    real(8), intent(in) :: a
    shifted = a + t + j
  end function
end subroutine
!> pointer_components
module species
  use steppers, only: stepper, coarse, fine
  implicit none
  type :: kind_of_particle
    real(8) :: mass = 3
    procedure(stepper), pointer, nopass :: move => coarse
    procedure(weight), pointer, pass(self) :: weigh => null()
  end type
contains
  real(8) function weight(x, self)
    real(8), intent(in) :: x
    class(kind_of_particle), intent(in) :: self
    weight = x*self%mass
  end function
  real(8) function lightness(x, self)
    real(8), intent(in) :: x
    class(kind_of_particle), intent(in) :: self
    lightness = x/self%mass
  end function
end module
subroutine pointer_components(n, x, y, id)
  use species
  include 'head'
  type(kind_of_particle) :: kinds(3)
  integer :: s
  kinds(1)%weigh => weight
  kinds(2) = kind_of_particle(7d0, fine, lightness)
  do s = 1, 3
    do j = 1, n
      call kinds(s)%move(x(j), y(j))
      if (associated(kinds(s)%weigh)) y(j) = kinds(s)%weigh(y(j))
      if (j == 40) call kinds(mod(j + s, 3) + 1)%move(y(j), x(j))
    end do
  end do
end subroutine
!> pointer_of_each_iteration refused: the target of `kinds%move` depends on a subscript
subroutine pointer_of_each_iteration(n, x, y, id)
  type :: kind_of_particle
    procedure(), pointer, nopass :: move
  end type
  include 'head'
  type(kind_of_particle) :: kinds(n)
  external :: outer_step
  kinds(1)%move => outer_step
  do j = 1, n
    call kinds(j)%move(x(j))
  end do
end subroutine
subroutine outer_step(x)
  real(8) :: x
  x = 2*x
end subroutine
!> pointer_without_targets refused: `step`, for which the sources show no target
subroutine pointer_without_targets(n, x, y, id)
  include 'head'
  procedure(), pointer, save :: step
  do j = 1, n
    call step(x(j))
  end do
end subroutine
!> overridden_bindings
module fields
  implicit none
  type, abstract :: field
    real(8) :: strength = 2
    integer :: calls = 0
  contains
    procedure(value_of), deferred :: at
    procedure :: kick
    procedure, pass(self) :: times
    generic :: operator(*) => times
  end type
  abstract interface
    real(8) function value_of(self, x)
      import :: field
      class(field), intent(in) :: self
      real(8), intent(in) :: x
    end function
  end interface
  type, extends(field) :: flat
  contains
    procedure :: at => flat_at
  end type
  type, extends(flat) :: sloped
    real(8) :: slope = 0.3d0
    real(8), allocatable :: table(:)
  contains
    procedure :: at => sloped_at
    procedure, pass(self) :: times => sloped_times
  end type
  type, extends(sloped) :: steep
    real(8) :: work = 0
  end type
  type, extends(field) :: wrapped
    class(field), allocatable :: inner
  contains
    procedure :: at => wrapped_at
  end type
  type :: holder
    class(field), allocatable :: held
  end type
  class(field), allocatable :: current
contains
  subroutine kick(self, x, y)
    class(field), intent(inout) :: self
    real(8) :: x, y
    y = y + self%at(x)
    self%calls = self%calls + 1
  end subroutine
  real(8) function times(x, self)
    real(8), intent(in) :: x
    class(field), intent(in) :: self
    times = x*self%strength
  end function
  real(8) function sloped_times(x, self)
    real(8), intent(in) :: x
    class(sloped), intent(in) :: self
    sloped_times = x*self%slope
  end function
  real(8) function flat_at(self, x)
    class(flat), intent(in) :: self
    real(8), intent(in) :: x
    flat_at = self%strength
  end function
  real(8) function sloped_at(self, x)
    class(sloped), intent(in) :: self
    real(8), intent(in) :: x
    sloped_at = self%flat%at(x) + self%slope*x + self%table(merge(1, 2, x > 4))
  end function
  real(8) function wrapped_at(self, x)
    class(wrapped), intent(in) :: self
    real(8), intent(in) :: x
    wrapped_at = -self%inner%at(x)
  end function
  real(8) function as_flat(plain, x)
    type(flat) :: plain
    real(8) :: x, y
    y = 0
    call plain%kick(x, y)
    as_flat = y
  end function
  subroutine make(made, which)
    class(field), allocatable, intent(out) :: made
    integer, intent(in) :: which
    type, extends(steep) :: unlisted
    end type
    select case (which)
    case (1)
      allocate (flat :: made)
    case (2)
      allocate (made, source=sloped(table=[0.1d0, 0.7d0]))
    case (3)
      allocate (made, source=steep(slope=9d0, table=[3d0, 5d0]))
    case (4)
      allocate (wrapped :: made)
    case default
      allocate (made, source=unlisted(table=[1d0, 2d0]))
    end select
    select type (made)
    type is (wrapped)
      allocate (made%inner, source=sloped(table=[4d0, 6d0]))
    end select
  end subroutine
end module
subroutine overridden_bindings(n, x, y, id)
  use fields
  include 'head'
  integer :: which
  do which = 1, 5
    call make(current, which)
    do j = 1, n
      call current%kick(x(j), y(j))
      x(j) = x(j)*current
    end do
    id(1) = id(1) + current%calls
  end do
end subroutine
!> select_type_of_a_component
subroutine select_type_of_a_component(n, x, y, id)
  use fields
  include 'head'
  type(holder) :: list(5)
  integer :: which
  do which = 1, 5
    call make(list(which)%held, which)
    do j = 1, n
      select type (f => list(which)%held)
      class default
        y(j) = y(j) - f%strength
      class is (flat)
        if (x(j) > 6) cycle
        y(j) = y(j) + as_flat(f, x(j)) + f%at(x(j))
      type is (steep)
        f%work = x(j)*f%slope
        y(j) = f%work + f%table(2)
      end select
      id(j) = id(j) + which
    end do
    select type (f => list(which)%held)
    class is (steep)
      x(1) = x(1) + f%work + f%calls
    end select
  end do
end subroutine
!> type_changes_within_the_loop
subroutine type_changes_within_the_loop(n, x, y, id)
  use fields
  include 'head'
  class(field), allocatable :: own
  call make(own, 1)
  do j = 1, n
    y(j) = own%at(x(j))
    if (j == n/2) call make(own, 3)
    x(j) = own%at(y(j))
  end do
end subroutine
!> type_of_each_iteration refused: the dynamic type of `list%held` depends on a subscript
module shapes
  type :: shape
  contains
    procedure, nopass :: area => none
  end type
  type, extends(shape) :: square
  contains
    procedure, nopass :: area => one
  end type
  type :: holder
    class(shape), allocatable :: held
  end type
  type(holder), allocatable :: list(:)
contains
  real function none()
    none = 0
  end function
  real function one()
    one = 1
  end function
end module
subroutine type_of_each_iteration(n, x, y, id)
  use shapes
  include 'head'
  do j = 1, n
    x(j) = list(j)%held%area()
  end do
end subroutine
