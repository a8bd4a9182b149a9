! Variables that are hard to describe to a generated loop: COMMON blocks, polymorphic arrays and large bounds.

!> bound_common_is_read
subroutine scale_by_common(v)
  real(8) v,s
  common /factor/ s
  bind(c,name='fortlane_test_factor') :: /factor/
  v=v*s
end
subroutine bound_common_is_read(n, x, y, id)
  include 'head'
  real(8) s
  common /factor/ s
  bind(c,name='fortlane_test_factor') :: /factor/
  s=3
  do j=1,n
    call scale_by_common(x(j))
  end do
end subroutine bound_common_is_read
!> bound_common_is_summed
subroutine add_to_common(v)
  real(8) v,s
  common /tally/ s
  bind(c) :: /tally/
  s=s+v
end
subroutine bound_common_is_summed(n, x, y, id)
  include 'head'
  real(8) s
  common /tally/ s
  bind(c) :: /tally/
  s=0
  do j=1,n
    call add_to_common(x(j))
  end do
  y(1)=s
end subroutine bound_common_is_summed
!> neighbour_of_a_pointer_in_common refused: layout of the COMMON block
subroutine scale_after_pointer(v)
  real(8) v
  real s
  real,pointer :: p
  common /linked/ p,s
  v=v*s
end
subroutine neighbour_of_a_pointer_in_common(n, x, y, id)
  include 'head'
  real s
  real,pointer :: p
  common /linked/ p,s
  p=>null()
  s=3
  do j=1,n
    call scale_after_pointer(x(j))
  end do
end subroutine neighbour_of_a_pointer_in_common
!> class_array_in_module serial
module m_class_array_in_module
  type b
    real(8) :: a=1
  end type
  type,extends(b) :: e
    real(8) :: c=2
  end type
  class(b),allocatable :: p(:)
end module
subroutine class_array_in_module(n, x, y, id)
  use m_class_array_in_module
  include 'head'
  if (allocated(p)) deallocate(p)
  allocate(e::p(n))
  do j=1,n
    y(j)=x(j)+p(j)%a
  end do
end subroutine class_array_in_module
!> class_array_member refused: polymorphic array component
module m_class_array_member
  type b
    real(8) :: a=1
  end type
  type,extends(b) :: e
    real(8) :: c=2
  end type
  type h
    class(b),allocatable :: p(:)
  end type
end module
subroutine class_array_member(n, x, y, id)
  use m_class_array_member
  include 'head'
  type(h) o
  allocate(e::o%p(n))
  do j=1,n
    y(j)=x(j)+o%p(j)%a
  end do
end subroutine class_array_member
!> class_array_of_its_own_type_or_empty
module m_class_array_of_its_own_type_or_empty
  type b
    real(8) :: a=1
  end type
end module
subroutine class_array_of_its_own_type_or_empty(n, x, y, id)
  use m_class_array_of_its_own_type_or_empty
  include 'head'
  class(b),allocatable :: p(:), none(:)
  allocate(p(0:n), none(0))
  p(1:)%a=y
  do j=1,n
    y(j)=x(j)+p(j)%a
    if (id(j)>99) y(j)=none(j)%a
  end do
end subroutine
!> table_with_large_last_bounds
subroutine table_with_large_last_bounds(n,x,y,id)
  include 'head'
  real(8) a(1000,3000000:3000002)
  a=1
  a(2,:)=[4,5,6]
  do j=1,n
    k=3000000+mod(j,3)
    y(j)=a(mod(j/3,3)+1,k)
  end do
end subroutine
!> table_with_large_constant_in_subscript
subroutine table_with_large_constant_in_subscript(n,x,y,id)
  include 'head'
  real(8) a(1000,3000000:3000002)
  a=1
  do j=1,n
    y(j)=a(1+mod(j,2),3000000+mod(j,3))
  end do
end subroutine
!> scratch_with_bounds_beyond_32_bits
subroutine scratch_with_bounds_beyond_32_bits(n,x,y,id)
  include 'head'
  real(8) a(3000000000_8:3000000002_8)
  do j=1,n
    a=x(j)
    a(3000000000_8+mod(j,3))=2
    y(j)=a(3000000001_8)
  end do
end subroutine
!> status_and_value_of_allocatable_component
module status_and_value_of_allocatable_component_m
  type t
    real(8),allocatable :: p
  end type
  type(t) v(2)
end module
subroutine status_and_value_of_allocatable_component(n,x,y,id)
  use status_and_value_of_allocatable_component_m
  include 'head'
  v(2)%p=3
  do j=1,n
    k=mod(j,2)+1
    if(allocated(v(k)%p)) y(j)=v(k)%p
  end do
end subroutine
!> local_allocatable_named_present
subroutine local_allocatable_named_present(n,x,y,id)
  include 'head'
  logical,allocatable :: present(:)
  allocate(present(n))
  present=x>.5
  do j=1,n
    if(present(j)) y(j)=1
  end do
end subroutine
!> pointer_named_associated refused: the name `associated`
subroutine pointer_named_associated(n,x,y,id)
  include 'head'
  real(8),pointer :: associated
  allocate(associated)
  associated=3
    do j=1,n
      y(j)=associated*x(j)
    end do
    deallocate(associated)
  end subroutine
!> table_with_large_bounds_at_run_time
subroutine table_with_large_bounds_at_run_time(n,x,y,id)
  include 'head'
  real(8),allocatable :: a(:,:)
  m=3000000+n
  allocate(a(1000,m:m+2))
  a(1,:)=[1,2,3]
  a(2,:)=[4,5,6]
  do j=1,n
    k=m+mod(j,3)
    y(j)=a(1+mod(j,2),k)
  end do
end subroutine
