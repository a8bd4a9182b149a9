! Updates of what the iterations share. Their sums are exact, so every scatter must give the same bytes.

!> maximum_per_bin_by_if
subroutine maximum_per_bin_by_if(n, x, y, id)
  include 'head'
  real(8) :: top(-3:8)
  top = 0
  do j=1,n
    if (x(j) > top(id(j))) top(id(j)) = x(j)
  end do
  y(1) = sum(top)
end subroutine maximum_per_bin_by_if
!> minimum_per_bin_by_merge
subroutine minimum_per_bin_by_merge(n, x, y, id)
  include 'head'
  integer :: lo(-3:8)
  lo = n+1
  do j=1,n
    lo(id(j)) = merge(j, lo(id(j)), j < lo(id(j)))
  end do
  y(1) = sum(lo)
end subroutine minimum_per_bin_by_merge
!> maximum_in_an_array_element
subroutine maximum_in_an_array_element(n, x, y, id)
  include 'head'
  real(8), allocatable :: top(:)
  allocate(top(n))
  top = 0
  do j=1,n
    if (x(j) > top(1)) top(1) = x(j)
  end do
  y(1) = top(1)
end subroutine maximum_in_an_array_element
!> maximum_of_a_member_by_if
subroutine maximum_of_a_member_by_if(n, x, y, id)
  include 'head'
  type t
    real(8) :: m
    integer :: c
  end type
  type(t) :: b(-3:8)
  b = t(0d0,0)
  do j=1,n
    if (x(j) > b(id(j))%m) b(id(j))%m = x(j)
    b(id(j))%c = b(id(j))%c + 1
  end do
  y(1) = sum(b%m)
  id(1) = b(1)%c
end subroutine maximum_of_a_member_by_if
!> flag_per_bin_by_and
subroutine flag_per_bin_by_and(n, x, y, id)
  include 'head'
  logical :: b(2)
  b = .true.
  do j=1,n
    b(1+iand(j,1)) = j /= 2 .and. b(1+iand(j,1))
  end do
  id(1) = count(b)
end subroutine flag_per_bin_by_and
!> flag_per_bin_by_or
subroutine flag_per_bin_by_or(n, x, y, id)
  include 'head'
  logical :: b(-3:8)
  b = .false.
  do j=1,n
    b(id(j)) = y(j) > 1 .or. b(id(j))
  end do
  id(1) = count(b)
end subroutine flag_per_bin_by_or
!> row_maximum_by_if over=(j, i)
subroutine row_maximum_by_if(n, x, y, id)
  include 'head'
  integer :: i
  real(8) :: top
  do j=1,n/33
    top = 0
    do i=1,33
      if (x(i+33*(j-1)) > top) top = x(i+33*(j-1))
    end do
    y(j) = top
  end do
end subroutine row_maximum_by_if
!> row_flag_by_and over=(j, i)
subroutine row_flag_by_and(n, x, y, id)
  include 'head'
  integer :: i
  logical :: ok
  do j=1,n/33
    ok = .true.
    do i=1,33
      ok = ok .and. y(id(i+j)+4+j) < 1.5d0
    end do
    x(j) = merge(1,0,ok)
  end do
end subroutine row_flag_by_and
!> terms_overflow
subroutine terms_overflow(n, x, y, id)
  include 'head'
  integer(8) :: e(-3:8)
  integer :: big
  e = 0
  big = 2000000000 - mod(n,2)
  do j=1,n
    e(id(j)) = e(id(j)) + big + big
  end do
  x(1) = sum(e)
end subroutine terms_overflow
!> terms_round_in_single
subroutine terms_round_in_single(n, x, y, id)
  include 'head'
  real(8) :: e(-3:8)
  real(4) :: a, b
  e = 0
  do j=1,n
    a = 16777216.0
    b = iand(j,1)
    e(id(j)) = e(id(j)) + a + b
  end do
  x(1) = sum(e)
end subroutine terms_round_in_single
!> byte_index_across_zero over=b
subroutine byte_index_across_zero(n, x, y, id)
  include 'head'
  integer(1) :: b
  real(8) :: w(-120:120)
  do b=-120,120
    w(b) = b*x(1)
  end do
  x(1) = sum(w*w)
end subroutine byte_index_across_zero
!> short_index_across_zero over=b
subroutine short_index_across_zero(n, x, y, id)
  include 'head'
  integer(2) :: b
  real(8), save :: w(-30000:30000)
  do b=-30000,30000
    w(b) = b*x(1)
  end do
  x(1) = sum(w*w)
end subroutine short_index_across_zero
!> byte_index_with_a_step over=b
subroutine byte_index_with_a_step(n, x, y, id)
  include 'head'
  integer(1) :: b
  real(8) :: w(-128:127)
  w = 0
  do b=120,-120,-4
    w(b) = b*x(1)
  end do
  x(1) = sum(w*w)
end subroutine byte_index_with_a_step
!> byte_index_of_an_inner_loop over=(j, b)
subroutine byte_index_of_an_inner_loop(n, x, y, id)
  include 'head'
  integer(1) :: b
  real(8) :: w(-100:100,n/100+1)
  do j=1,n/100+1
    do b=-100,100
      w(b,j) = b*x(j)
    end do
  end do
  x(1) = sum(w*w)
end subroutine byte_index_of_an_inner_loop
!> subscript_is_also_the_term
subroutine subscript_is_also_the_term(n, x, y, id)
  include 'head'
  integer :: h(-3:8)
  h = -9
  do j=1,n
    call up(id(j))
  end do
  id(1) = sum(h)
contains
  subroutine up(i)
    integer, value :: i
    integer :: k
    k = i
    if (k > h(k)) h(k) = k
  end subroutine
end subroutine subscript_is_also_the_term
!> split_sum_and_flat_store
subroutine split_sum_and_flat_store(n, x, y, id)
  include 'head'
  real(8) :: a(4,2), t
  integer :: k
  do j=1,n
    a = 0
    k = iand(id(j),3)+1
    t = a(k,1) + y(j)
    call put(a,k)
    a(k,1) = t
    y(j) = sum(a)
  end do
contains
  subroutine put(v,i)
    real(8) :: v(8)
    integer :: i
    v(i) = 100
  end subroutine
end subroutine split_sum_and_flat_store
!> component_assignment_reads_target
module component_assignment_reads_target_m
  type t
    real(8) :: a
  contains
    procedure :: st
    generic :: assignment(=) => st
  end type
  type u
    type(t) :: m
  end type
contains
  subroutine st(l,r)
    class(t), intent(inout) :: l
    type(t), intent(in) :: r
    l%a = l%a + r%a
  end subroutine
end module
subroutine component_assignment_reads_target(n, x, y, id)
  use component_assignment_reads_target_m
  include 'head'
  type(u) :: p, q
  integer :: k
  q%m%a = 1
  p%m%a = 0
  do j=1,n
    p%m%a = x(j)
    y(j) = p%m%a*2
  end do
  do k=1,2
    p = q
    x(1) = x(1) + p%m%a
  end do
end subroutine component_assignment_reads_target
