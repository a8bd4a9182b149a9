! Callees that are ENTRY points or lie in submodules, and the parent components of extended types.

!> entry_points_as_callees
subroutine entry_points_as_callees(n, x, y, id)
  include 'head'
  real(8) :: ep_sine, ep_cosine
  do j = 1, n
    call ep_first(x(j), y(j))
    call ep_second(y(j), id(j))
    x(j) = ep_sine(x(j)) + ep_cosine(y(j))
  end do
end subroutine
subroutine ep_first(a, b)
  real(8) :: a, b, table(m, *)
  a = a + 1
  k = 2
  go to 10
entry ep_second(b, i)
  k = i
10 b = b*k
entry ep_third(b)
  b = b + 0.5d0
  return
entry ep_unused(m, table)
  read (*, *) table(1, 1)
end subroutine
real(8) function ep_sine(a)
  real(8) :: a, ep_cosine, t
  t = a
  go to 10
entry ep_cosine(a)
  t = a + 1.5d0
10 ep_cosine = t - t**3/6
end function
!> state_that_an_entry_point_sets refused: `gain` keeps its value
subroutine state_that_an_entry_point_sets(n, x, y, id)
  include 'head'
  do j = 1, n
    call es_scale(x(j))
    call es_set(y(j))
  end do
end subroutine
subroutine es_scale(a)
  real(8) :: a, gain = 1
  a = a*gain
  return
entry es_set(a)
  gain = a
end subroutine
!> table_that_an_entry_point_sets
subroutine table_that_an_entry_point_sets(n, x, y, id)
  include 'head'
  call et_set(x(1))
  do j = 1, n
    call et_scale(x(j))
  end do
end subroutine
subroutine et_set(a)
  real(8) :: a, gain
  save gain
  gain = a
  return
entry et_scale(a)
  a = a*gain**1.5d0
end subroutine
!> separate_module_procedures
module sp_parent
  implicit none
  real(8), private :: offset = 0.25d0
  type :: sp_shape
    real(8) :: width = 2
  contains
    procedure :: area => sp_area
  end type
  interface sp_clip
    elemental module function sp_clip(a) result(b)
      real(8), intent(in) :: a
      real(8) :: b
    end function
  end interface
  interface
    module real(8) function sp_area(self, v)
      class(sp_shape), intent(in) :: self
      real(8), intent(in) :: v(0:1)
    end function
    module subroutine sp_set(a)
      real(8), intent(in) :: a
    end subroutine
  end interface
end module
submodule (sp_parent) sp_child
  real(8) :: limit = 1
contains
  module procedure sp_set
    limit = a
  end procedure
  elemental module function sp_clip(a) result(b)
    real(8), intent(in) :: a
    real(8) :: b
    k = 3
    b = min(a, limit) + offset*k/2
  end function
  real(8) function sp_helper(a)
    real(8) :: a
    sp_helper = a*limit
  end function
end submodule
submodule (sp_parent:sp_child) sp_grandchild
contains
  module procedure sp_area
    sp_area = sum(sp_clip(v))*self%width + sp_helper(v(0))
  end procedure
end submodule
subroutine separate_module_procedures(n, x, y, id)
  use sp_parent
  include 'head'
  type(sp_shape) :: box
  call sp_set(3d0)
  do j = 1, n
    y(j) = box%area([x(j), y(j)]) + sp_clip(x(j))
  end do
end subroutine
!> parent_components
module pc_types
  type :: pc_point
    real(8) :: r(2)
    integer :: tag = 7
  contains
    procedure :: size => pc_size
  end type
  type, extends(pc_point) :: pc_mass
    real(8) :: m = 2
  end type
  type, extends(pc_mass) :: pc_ion
    integer :: q
  contains
    procedure :: size => pc_ion_size
  end type
contains
  real(8) function pc_size(p)
    class(pc_point), intent(in) :: p
    pc_size = sum(p%r) + p%tag
  end function
  real(8) function pc_ion_size(p)
    class(pc_ion), intent(in) :: p
    pc_ion_size = p%q*p%pc_mass%size()
  end function
  type(pc_point) function pc_made(a)
    real(8) :: a
    pc_made = pc_point([a, -2*a])
  end function
  subroutine pc_move(p)
    type(pc_point) :: p
    p%r = p%r + 1
  end subroutine
end module
subroutine parent_components(n, x, y, id)
  use pc_types
  include 'head'
  type(pc_mass) :: a
  type(pc_ion) :: b, c
  do j = 1, n
    a = pc_mass(pc_point=pc_made(x(j)))
    b = pc_ion(q=id(j), pc_mass=a)
    c = pc_ion(pc_mass(pc_point([x(j), y(j)], 3), y(j)), 5)
    call pc_move(b%pc_point)
    c%pc_mass%pc_point = b%pc_point
    x(j) = b%size() + c%pc_mass%m
    y(j) = c%size() + c%pc_point%r(2)
  end do
end subroutine
!> alternate_returns
subroutine alternate_returns(n, x, y, id)
  include 'head'
  do j = 1, n
    call ar_sort(x(j), *10, id(j), *20)
    y(j) = 1
20  call ar_inner(*10)
    y(j) = y(j) + 2
10  continue
  end do
contains
  subroutine ar_inner(*)
    if (y(j) < 0) return 1
  end subroutine
end subroutine
subroutine ar_sort(a, *, k, *)
  real(8) :: a
  a = a - 1
  if (a > 6) return 1
  if (a > 3) return k
end subroutine
