! COMMON blocks and polymorphic arrays whose memory is not where their plain declarations would put it.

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
