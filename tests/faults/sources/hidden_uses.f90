! Reads and writes that a statement does not show, and names that a host shares without declaring them.

!> statement_function_of_an_internal
subroutine statement_function_of_an_internal(n, x, y, id)
  include 'head'
  real(8) :: t
  t = 0
  do j = 1, n
    t = 2*x(j)
    y(j) = t
  end do
  call s()
contains
  subroutine s()
    real(8) :: f, r
    f(r) = r*t
    x(1) = f(2d0)
  end subroutine
end subroutine
!> opaque_statement_function_reads
subroutine opaque_statement_function_reads(n, x, y, id)
  include 'head'
  integer :: m, f, k
  f(k) = k + iall([m])
  m = 1
  do j = 1, n
    m = mod(j,3) + 2
    y(j) = m
  end do
  id(1) = f(1)
end subroutine
!> opaque_statement_function_writes
subroutine opaque_statement_function_writes(n, x, y, id)
  include 'head'
  call sws(x(1), 1)
  do j = 1, n
    call sws(x(j), 0)
  end do
  call sws(x(1), 2)
end subroutine
subroutine sws(r, mode)
  real(8) :: r
  integer :: k = 1, swb, f
  f(i) = swb(k, i) + iall([i])
  if (mode > 0) then
    i = f(mode)
  else
    r = r*k
  end if
end
integer function swb(k, i)
  k = 4 - i
  swb = 0
end
!> select_type_branches_afterwards
subroutine select_type_branches_afterwards(n, x, y, id)
  include 'head'
  class(*), allocatable :: a
  integer :: m, k
  allocate (a, source=1.0)
  m = 1
  do j = 1, n
    m = mod(j,3) + 2
    y(j) = m
  end do
  do k = 1, 2
    select type (a)
    type is (integer)
      m = 0
    type is (real)
      id(1) = m
    end select
  end do
end subroutine
!> saved_index_of_a_write_to_a_string
subroutine saved_index_of_a_write_to_a_string(n, x, y, id)
  include 'head'
  call sws2(x(1), 1)
  do j = 1, n
    call sws2(x(j), 0)
  end do
end subroutine
subroutine sws2(r, mode)
  real(8) :: r
  integer :: k = 1
  character(9) :: s
  if (mode > 0) then
    write (s, '(3i2)') (k, k=1,3)
  else
    r = r*k
  end if
end
!> saved_index_of_an_output
subroutine saved_index_of_an_output(n, x, y, id)
  include 'head'
  call sws3(x(1), 1)
  do j = 1, n
    call sws3(x(j), 0)
  end do
end subroutine
subroutine sws3(r, mode)
  real(8) :: r
  integer :: k = 1
  if (mode > 0) then
    write (*, '(3a)', advance='no') ('', k=1,3)
  else
    r = r*k
  end if
end
!> elemental_in_where_reads_target refused: may overwrite
subroutine elemental_in_where_reads_target(n, x, y, id)
  include 'head'
  real(8) :: v(3)
  integer :: k(3)
  do j = 1, n
    k = [3, 1, 2]
    v = [x(j), y(j), 1d0]
    where (k > 0) v = e(k)
    y(j) = sum(v*[1, 2, 3])
  end do
contains
  elemental real(8) function e(k)
    integer, intent(in) :: k
    e = v(k)
  end function
end subroutine
!> elemental_in_where_reads_module refused: may overwrite
module m_elemental_in_where_reads_module
  real(8) :: v(3)
contains
  elemental real(8) function e(k)
    integer, intent(in) :: k
    e = v(k)
  end function
end module
subroutine elemental_in_where_reads_module(n, x, y, id)
  use m_elemental_in_where_reads_module
  include 'head'
  integer :: k(3)
  do j = 1, n
    k = [3, 1, 2]
    v = [x(j), y(j), 1d0]
    where (k > 0) v = e(k)
    y(j) = sum(v*[1, 2, 3])
  end do
end subroutine
!> array_function_reads_module_target refused: may overwrite
module m_array_function_reads_module_target
  real(8) :: v(3)
contains
  function f()
    real(8) :: f(3)
    f(1) = v(3)
    f(2) = v(1)
    f(3) = v(2)
  end function
end module
subroutine array_function_reads_module_target(n, x, y, id)
  use m_array_function_reads_module_target
  include 'head'
  integer :: k(3)
  do j = 1, n
    k = [3, 1, 2]
    v = [x(j), y(j), 1d0]
    v = f()
    y(j) = sum(v*[1, 2, 3])
  end do
end subroutine
!> array_function_reads_associated_target refused: may overwrite
subroutine array_function_reads_associated_target(n, x, y, id)
  include 'head'
  real(8) :: v(3)
  integer :: c
  v = 0
  do j = 1, n
    v = [x(j), y(j), 1d0]
    associate (a => v)
      a = f()
    end associate
    y(j) = sum(v*[1,2,3])
  end do
contains
  function f()
    real(8) :: f(3)
    f(1) = v(3)
    f(2) = v(1)
    f(3) = v(2)
  end function
end subroutine
!> implicit_index_of_data refused: undeclared `k`
subroutine implicit_index_of_data(n, x, y, id)
  include 'head'
  integer :: v(3)
  data (v(k), k=1,3) /1,2,3/
  do j = 1, n
    x(j) = x(j) + f()
  end do
contains
  real(8) function f()
    k = 3
    call g()
    f = k
  end function
  subroutine g()
    k = 9
  end subroutine
end subroutine
!> implicit_index_of_concurrent refused: undeclared `k`
subroutine implicit_index_of_concurrent(n, x, y, id)
  include 'head'
  do concurrent (k=1:n)
    y(k) = 0
  end do
  do j = 1, n
    x(j) = x(j) + f()
  end do
contains
  real(8) function f()
    k = 3
    call g()
    f = k
  end function
  subroutine g()
    k = 9
  end subroutine
end subroutine
!> implicit_index_of_constructor refused: undeclared `k`
subroutine implicit_index_of_constructor(n, x, y, id)
  include 'head'
  y = [(k, k=1,n)]
  do j = 1, n
    x(j) = x(j) + f()
  end do
contains
  real(8) function f()
    k = 3
    call g()
    f = k
  end function
  subroutine g()
    k = 9
  end subroutine
end subroutine
!> implicit_variable_of_a_block refused: undeclared `k`
subroutine implicit_variable_of_a_block(n, x, y, id)
  include 'head'
  block
    k = 1
    y(1) = k
  end block
  do j = 1, n
    x(j) = x(j) + f()
  end do
contains
  real(8) function f()
    k = 3
    call g()
    f = k
  end function
  subroutine g()
    k = 9
  end subroutine
end subroutine
!> keyword_taken_for_a_variable
subroutine keyword_taken_for_a_variable(n, x, y, id)
  include 'head'
  y(1) = iany(spread(int(f0(k=2)), 1, 1))
  do j = 1, n
    x(j) = x(j) + f()
  end do
contains
  real(8) function f()
    k = 3
    call g()
    f = k
  end function
  subroutine g()
    k = 9
  end subroutine
  integer function f0(k)
    f0 = k
  end function
end subroutine
!> results_that_do_not_overlap
module m_results_that_do_not_overlap
  real(8) :: v(3), w(3,2)
contains
  function f(a) result(r)
    real(8), intent(in) :: a(3)
    real(8) :: r(3)
    r(1)=a(3)
    r(2)=a(1)
    r(3)=a(2)
  end function
  elemental real(8) function e(a)
    real(8), intent(in) :: a
    e = a*a+1
  end function
end module
subroutine results_that_do_not_overlap(n,x,y,id)
  use m_results_that_do_not_overlap
  include 'head'
  real(8) :: u(3), m(3,2)
  do j=1,n
    v=[x(j),y(j),1d0]
    v=f(v)
    v=f(2*v)
    v = f(v+1)*2
    u=v
    where (e(u)>2) u=e(u)
    m(:,1)=u
    m(:,2)=f(m(:,1))
    where (m>1) m=e(m)
    where (u>3) m(:,1)=e(m(:,2))
    where (e(u(1:2))>3) u(1:2)=e(u(1:2)+m(1,1))
    y(j)=sum(v*[1,2,3])+sum(m)+u(1)
  end do
end
!> implicit_variable_that_the_host_uses
subroutine implicit_variable_that_the_host_uses(n,x,y,id)
  include 'head'
  real(8) :: v(3)
  do k=1,2
  end do
  y=[(k,k=1,n)]
  block
    k=2
  end block
  do j=1,n
    v=[x(j),y(j),1d0]
    v=f()
    y(j)=v(1)-v(2)*v(3)
  end do
contains
  function f()
    real(8) :: f(3)
    do k=1,3
      f(k)=v(4-k)
    enddo
  end function
end
!> name_that_starts_like_a_keyword
subroutine name_that_starts_like_a_keyword(n,x,y,id)
  include 'head'
  integer :: reading
  reading=0
  do j=1,n
    reading=id(j)
    x(j)=reading
  end do
  if (reading+iall([0])/=0) y(1)=77
end
!> elemental_in_mask_reads_target refused: may overwrite
subroutine elemental_in_mask_reads_target(n,x,y,id)
  include 'head'
  real(8) :: v(3)
  integer :: k(3)
  do j = 1, n
    k = [3, 1, 2]
    v = [x(j), y(j), 1d0]
    where (e(k) > 0) v = -1
    y(j) = sum(v*[1, 2, 3])
  end do
contains
  elemental real(8) function e(k)
    integer, intent(in) :: k
    e = v(k)
  end function
end
!> jump_by_err_skips_assignment
subroutine jump_by_err_skips_assignment(n, x, y, id)
  include 'head'
  real(8)::t
  integer::k,q
  character(3)::s
  s='x'
  do j = 1, n
    t=x(j)
    y(j)=t*2
  end do
  do k=1,1
    read(s,*,err=20) q
    t=0
    20 x(1)=t
  end do
end
!> alternate_return_skips_assignment
subroutine alternate_return_skips_assignment(n, x, y, id)
  include 'head'
  real(8)::t
  integer::k
  do j = 1, n
    t=x(j)
    y(j)=t*2
  end do
  do k=1,1
    call take_other_exit(*20)
    t=0
    20 x(1)=t
  end do
contains
  subroutine take_other_exit(*)
    return 1
  end subroutine
end
!> binding_in_allocate_writes_saved
module binding_in_allocate_writes_saved_m
  type binding_in_allocate_writes_saved_t
  contains
    procedure::set=>binding_in_allocate_writes_saved_set
  end type
contains
  integer function binding_in_allocate_writes_saved_set(o,k)
    class(binding_in_allocate_writes_saved_t)::o
    integer::k
    k=7
    binding_in_allocate_writes_saved_set=1
  end function
  subroutine binding_in_allocate_writes_saved_value(mode,r)
    integer::mode,r
    integer::kept=1
    type(binding_in_allocate_writes_saved_t)::o
    integer,allocatable::a(:)
    if(mode==1) allocate(a(o%set(kept)),stat=r)
    r=kept
  end subroutine
end module
subroutine binding_in_allocate_writes_saved(n, x, y, id)
  use binding_in_allocate_writes_saved_m
  include 'head'
  call binding_in_allocate_writes_saved_value(1,id(1))
  do j = 1, n
    call binding_in_allocate_writes_saved_value(0,id(j))
  end do
end
!> where_scalar_side_reads_target refused: finished the `where`
subroutine where_scalar_side_reads_target(n, x, y, id)
  include 'head'
  real(8)::w(2)
  do j = 1, n
    w=[x(j),y(j)]
    where(w>-9)w=-w(1)
    y(j)=w(2)
  end do
end subroutine
!> where_mask_through_associate_name refused: may overlap
subroutine where_mask_through_associate_name(n, x, y, id)
  include 'head'
  real(8)::w(3)
  do j = 1, n
    w=[x(j),1d0,2d0]
    associate(left=>w(1:2),right=>w(2:3))
      where(left>0)right=-2
    end associate
    y(j)=w(3)
  end do
end subroutine
!> where_guards_scalar_division
subroutine where_guards_scalar_division(n, x, y, id)
  include 'head'
  integer::k(3)
  do j = 1, n
    k=id(j)
    where(k/=0)k=100/id(j)
    id(j)=k(2)
  end do
end subroutine
!> where_guards_scalar_operand
subroutine where_guards_scalar_operand(n, x, y, id)
  include 'head'
  integer::k(3)
  do j = 1, n
    k=id(j)
    where(k/=0)k=k+100/id(j)
    id(j)=k(2)
  end do
end subroutine
!> elemental_assignment_from_own_element
module elemental_assignment_from_own_element_m
  type doubled
    real(8)::a
  end type
  interface assignment(=)
    module procedure assign_doubled
  end interface
contains
  elemental subroutine assign_doubled(to,from)
    type(doubled),intent(out)::to
    type(doubled),intent(in) ::from
    to%a=from%a*2
  end subroutine
end module
subroutine elemental_assignment_from_own_element(n, x, y, id)
  use elemental_assignment_from_own_element_m
  include 'head'
  type(doubled)::v(2)
  do j = 1, n
    v%a=[x(j),y(j)]
    v=v(1)
    y(j)=v(2)%a
  end do
end subroutine
