! Which entity a name means.

!> passed_procedure_keeps_its_host
subroutine passed_procedure_keeps_its_host(n, x, y, id)
  include 'head'
  real(8) :: speed
  real(8), external :: travelled
  speed = 100
  do j = 1, n
    x(j) = travelled(x(j), modulo(id(j), 3) + 1) + speed
  end do
end
real(8) function travelled(v, steps)
  real(8) :: v, speed
  real(8), external :: at_one
  integer :: steps, width
  speed = sqrt(v)
  width = steps + 1
  travelled = at_one(rate)
contains
  real(8) function rate(t)
    real(8) :: t, weights(width)
    weights = t
    rate = speed*sum(weights) + steps
  end function
end
real(8) function at_one(f)
  real(8), external :: f
  at_one = f(1d0)
end
!> block_hides_what_a_callee_uses refused: the `shift` of a.f90:\d+, but here that name means something else
subroutine block_hides_what_a_callee_uses(n, x, y, id)
  include 'head'
  real(8) :: shift
  shift = 1
  block
    real(8) :: shift
    shift = 2
    do j = 1, n
      x(j) = moved(x(j))*shift
    end do
  end block
contains
  real(8) function moved(r)
    real(8) :: r
    moved = r + shift
  end function
end
!> types_of_blocks
subroutine types_of_blocks(n, x, y, id)
  include 'head'
  type item
    real(8) :: size = 1
  end type
  type(item) :: outer
  do j = 1, n
    block
      type item
        integer :: size = 2
      end type
      type(item) :: inner
      x(j) = x(j)*outer%size/2 + inner%size/4 + kind(outer%size)
    end block
  end do
end
!> loop_in_select_type
module shapes
  type shape
    real(8) :: side = 2
  end type
  type, extends(shape) :: prism
    real(8) :: height = 3
  end type
end module
subroutine loop_in_select_type(n, x, y, id)
  use shapes
  include 'head'
  class(shape), allocatable :: any_shape
  type(shape) :: body
  allocate (prism :: any_shape)
  body%side = 5
  select type (body => any_shape)
  type is (prism)
    do j = 1, n
      x(j) = x(j)*body%side + body%height
    end do
  end select
end
!> index_of_an_implied_loop
subroutine index_of_an_implied_loop(n, x, y, id)
  include 'head'
  integer, parameter :: table(2) = [(m, m=1, 2)]
  integer :: k
  k = 7
  do j = 1, n
    x(j) = sum([(x(j)*k, k=1, 3)]) + k + table(2) + own_index()
  end do
contains
  real(8) function own_index()
    m = 3
    call set_another()
    own_index = m
  end function
  subroutine set_another()
    m = 9
  end subroutine
end
!> size_depends_on_implied_index refused: size that depends on `k`
subroutine size_depends_on_implied_index(n, x, y, id)
  include 'head'
  integer :: k
  k = 1
  do j = 1, n
    x(j) = maxval([(y(1:k), k=1, id(j))])
  end do
end
!> declared_by_public_alone
module bare
  public :: level
end module
subroutine declared_by_public_alone(n, x, y, id)
  use bare
  include 'head'
  level = 4
  do j = 1, n
    call add_level(id(j))
  end do
end
subroutine add_level(k)
  use bare
  k = k + level
end
!> unlisted_standard_constant refused: `file_storage_size`, of the intrinsic module
subroutine unlisted_standard_constant(n, x, y, id)
  use iso_fortran_env
  include 'head'
  do j = 1, n
    id(j) = file_storage_size
  end do
end
!> own_flush
module pipes
contains
  subroutine flush(r)
    real(8) :: r
    r = 0
  end subroutine
end module
subroutine own_flush(n, x, y, id)
  use pipes
  include 'head'
  do j = 1, n
    if (id(j) > 2) call flush(x(j))
  end do
end
!> generic_of_the_host
module integer_roots
  interface sqrt
    module procedure of_integer
  end interface
contains
  real(8) function of_integer(k)
    of_integer = k + 0.5d0
  end function
end module
module negated_roots
  interface sqrt
    module procedure of_real
  end interface
contains
  real(8) function of_real(r)
    real(8) :: r
    of_real = -r
  end function
end module
subroutine generic_of_the_host(n, x, y, id)
  use negated_roots
  include 'head'
  do j = 1, n
    call both()
  end do
contains
  subroutine both()
    use integer_roots
    x(j) = sqrt(x(j)) + sqrt(id(j))
  end subroutine
end
!> generic_by_function_result refused: generic `apply` between
module rules
  interface apply
    module procedure single, double
  end interface
contains
  real(8) function single(f)
    real(4), external :: f
    single = -f()
  end function
  real(8) function double(f)
    real(8), external :: f
    double = f()
  end function
end module
subroutine generic_by_function_result(n, x, y, id)
  use rules
  include 'head'
  real(8), external :: one
  do j = 1, n
    x(j) = apply(one)
  end do
end
!> associate_name_of_a_member refused: `q` is another name
subroutine associate_name_of_a_member(n, x, y, id)
  include 'head'
  type patch
    real(8), allocatable :: q(:)
  end type
  type(patch) :: g(2)
  associate (q => g(1)%q)
    do j = 1, n
      q(j + 1) = g(id(j))%q(j)
    end do
  end associate
end
!> member_by_two_subscripts refused: `g%q`
subroutine member_by_two_subscripts(n, x, y, id)
  include 'head'
  type patch
    real(8), allocatable :: q(:)
  end type
  type(patch) :: g(2)
  do j = 1, n
    g(1)%q(j + 1) = g(id(j))%q(j)
  end do
end
!> public_assignment
module hidden_units
  private
  public :: length, assignment(=), operator(.eq.)
  type length
    real(8) :: metres
  end type
  interface assignment(=)
    module procedure halved
  end interface
  interface operator(==)
    module procedure near
  end interface
contains
  subroutine halved(to, from)
    type(length), intent(out) :: to
    type(length), intent(in) :: from
    to%metres = from%metres/2
  end subroutine
  logical function near(a, b)
    type(length), intent(in) :: a, b
    near = abs(a%metres - b%metres) < 1
  end function
end module
subroutine public_assignment(n, x, y, id)
  use hidden_units
  include 'head'
  type(length) :: a, b
  do j = 1, n
    a%metres = x(j)
    b = a
    y(j) = merge(b%metres, 0d0, a == b)
  end do
end
!> implicit_variable_that_is_only_read_in
subroutine implicit_variable_that_is_only_read_in(n, x, y, id)
  include 'head'
  character(3) :: text
  text = '2.5'
  read (text, *) d
  do j = 1, n
    x(j) = stretched(x(j))
  end do
contains
  real(8) function stretched(r)
    real(8) :: r
    stretched = r*d
  end function
end
!> another_name_for_the_index serial
subroutine another_name_for_the_index(n, x, y, id)
  include 'head'
  associate (place => j)
    do j = 1, n
      y(j) = x(j) + place
    end do
  end associate
end
!> statement_function_hides_the_hosts
module with_a_scale
  real(8) :: scale = 3
contains
  real(8) function scaled(r)
    real(8) :: r
    scale(r) = r/3
    scaled = scale(r)
  end function
end module
subroutine statement_function_hides_the_hosts(n, x, y, id)
  use with_a_scale
  include 'head'
  do j = 1, n
    x(j) = scaled(x(j))
  end do
end
!> renamed_intrinsic refused: another name for `sin`
module exports_a_sine
  intrinsic :: sin
end module
subroutine renamed_intrinsic(n, x, y, id)
  use exports_a_sine, only: cos => sin
  include 'head'
  do j = 1, n
    x(j) = cos(x(j))
  end do
end
!> overlap_through_associate_name refused: `b` may overlap `a`
subroutine overlap_through_associate_name(n, x, y, id)
  include 'head'
  real(8) :: p(6)
  do j = 1, n
    p = x(j)*[1, 2, 3, 4, 5, 6]
    associate (a => p(1:3), b => p(2:4))
      b = a
    end associate
    y(j) = sum(p)
  end do
end
!> halves_by_associate_names
subroutine halves_by_associate_names(n, x, y, id)
  include 'head'
  real(8) :: p(6), q(6, n)
  q = 1
  do j = 1, n
    p = x(j)*[1, 2, 3, 4, 5, 6]
    associate (a => p(1:3), b => p(4:6), c => q(1:3, j), d => q(4:6, j), e => p)
      a = a + b
      c = c + d*a
      e = e(6:1:-1)
      b = b(3:1:-1)
    end associate
    y(j) = sum(p*[1, 2, 3, 4, 5, 6]) + q(2, j)
  end do
end
!> statement_function_in_another refused: whose `c` means something else
subroutine statement_function_in_another(n, x, y, id)
  include 'head'
  real(8) :: f, g, r, c
  f(r) = r*c
  g(c) = f(c + 1)
  c = 2
  do j = 1, n
    x(j) = g(y(j))
  end do
end
!> data_twice refused: initial value
subroutine data_twice_in(v)
  real(8) :: v
  integer :: w(2), i
  data (w(i), i=1,2) /3, 4/
  data (w(i), i=1,2) /5, 6/
  v = v + w(1)
end subroutine
subroutine data_twice(n, x, y, id)
  include 'head'
  do j = 1, n
    call data_twice_in(x(j))
  end do
end subroutine
!> separate_binding
module separate_binding_m
  implicit none
  type box
    real(8) :: v
  contains
    procedure, private, pass(b) :: scaled
    generic :: operator(*) => scaled
  end type
  interface
    module function scaled(a, b) result(r)
      real(8), intent(in) :: a
      class(box), intent(in) :: b
      real(8) :: r
    end function
  end interface
contains
  module procedure scaled
    r = a*b%v
  end procedure
end module
subroutine separate_binding(n, x, y, id)
  include 'head'
  do j = 1, n
    x(j) = 2*y(j)
  end do
end subroutine
!> array_named_like_an_external
subroutine weights(v)
  real(8) :: v
  v = 0
end subroutine
subroutine array_named_like_an_external_in(v)
  real(8) :: v
  integer :: weights(3) = [4, 5, 6]
  integer, allocatable :: w(:)
  allocate (w(size(weights)))
  w = weights
  v = v + w(1)
end subroutine
subroutine array_named_like_an_external(n, x, y, id)
  include 'head'
  do j = 1, n
    call array_named_like_an_external_in(x(j))
  end do
end subroutine
!> separate_procedure_in_a_loop
module m_separate_procedure_in_a_loop
  interface
    module subroutine halve(a)
      real(8) :: a
    end subroutine
  end interface
contains
  module procedure halve
    a = a/2
  end procedure
end module
subroutine halve(a)
  real(8) :: a
  a = 0
end subroutine
subroutine separate_procedure_in_a_loop(n, x, y, id)
  use m_separate_procedure_in_a_loop
  include 'head'
  do j = 1, n
    call halve(x(j))
  end do
end subroutine
!> assignment_of_twin_sequence_type refused: declared in two places
module assignment_of_twin_sequence_type_m
  private
  public assignment(=)
  type twin
    sequence
    real(8)::v
  end type
  interface assignment(=)
    module procedure assign_doubled
  end interface
contains
  subroutine assign_doubled(a,b)
    type(twin),intent(out)::a
    type(twin),intent(in)::b
    a%v=2*b%v
  end subroutine
end module
subroutine assignment_of_twin_sequence_type(n, x, y, id)
  use assignment_of_twin_sequence_type_m
  include 'head'
  type twin
    sequence
    real(8)::v
  end type
  type(twin)::a,b
  do j = 1, n
    a%v=x(j)
    b=a
    y(j)=b%v
  end do
end
!> renamed_parent_meets_component
module renamed_parent_meets_component_m
contains
  real(8) function looked_up(k)
    integer::k
    real(8),parameter::base(2)=[1,2]
    looked_up=base(1+mod(k,2))
  end function
end module
subroutine renamed_parent_meets_component(n, x, y, id)
  use renamed_parent_meets_component_m
  include 'head'
  type base
    real(8)::p
  end type
  type,extends(base)::child
    real(8)::base_2
  end type
  type(child)::v(2)
  v%p=1
  v%base_2=2
  do j = 1, n
    y(j)=v(1+mod(j,2))%p+looked_up(j)
  end do
end
!> own_mvbits
subroutine own_mvbits(n, x, y, id)
  include 'head'
  do j = 1, n
    call mvbits(j, 1, 3, id(j), 4)
  end do
contains
  subroutine mvbits(from, frompos, len, to, topos)
    integer :: from, frompos, len, to, topos
    to = from + frompos + len + topos
  end subroutine
end
