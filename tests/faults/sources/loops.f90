! Bounds, temporaries, appends, and values after the loop.

!> temporary_of_each_iteration
subroutine temporary_of_each_iteration(n, x, y, id)
  include 'head'
  real(8) :: w(12)
  integer :: filled, k
  filled = 1
  do j = 1, n
    w = [(x(j)*k, k=1, 12)]
    filled = id(j) + 3
    w(1:filled) = w(filled:1:-1)
    y(j) = w(1) + sum(ramp(filled))
  end do
contains
  function ramp(count) result(values)
    integer :: count
    real(8) :: values(count)
    values = x(j)
  end function
end
!> bounds_are_frozen
subroutine bounds_are_frozen(n, x, y, id)
  include 'head'
  real(8), allocatable :: made(:)
  integer :: k
  do j = 1, n
    k = 3
    call shrink(k)
    k = id(j) + 4
    allocate (made(0:k))
    block
      real(8) :: local(k), other(size(local) + 1)
      k = 1
      other = y(j)
      made = 1
      y(j) = sum(other) + size(local) + ubound(made, 1) + sum(made)
    end block
    deallocate (made)
  end do
contains
  subroutine shrink(count)
    integer :: count
    real(8) :: work(count)
    count = count - 1
    work = x(j)
    x(j) = sum(work) + size(work)
  end subroutine
end
!> extent_from_the_target
subroutine extent_from_the_target(n, x, y, id)
  include 'head'
  integer :: m(3, 2)
  do j = 1, n
    m = modulo(id(j), 3) + 1
    m(1:m(1, 1), :) = 0
    id(j) = sum(m)
  end do
end
!> bounds_of_empty_arrays
subroutine bounds_of_empty_arrays(n, x, y, id)
  include 'head'
  real(8) :: outer(0:-n)
  do j = 1, n
    call measure(id(j))
    y(j) = lbound(outer, 1) + 10*ubound(outer, 1)
  end do
contains
  subroutine measure(last)
    real(8) :: a(3:last), b(last)
    x(j) = lbound(a, 1) + 10*ubound(a, 1) + 100*ubound(b, 1)
  end subroutine
end
!> array_in_a_branch_never_taken
subroutine array_in_a_branch_never_taken(n, x, y, id)
  include 'head'
  integer(8) :: room
  room = 2_8**44 + n
  do j = 1, n
    if (x(j) < 0) call spill(room)
  end do
contains
  subroutine spill(room)
    integer(8) :: room
    real(8) :: work(room)
    work = y(j)
    x(j) = work(id(j) + 4)
  end subroutine
end
!> far_bounds
subroutine far_bounds(n, x, y, id)
  include 'head'
  integer(2) :: level
  integer :: k, low, high
  do j = 1, n
    do level = int(-20000 + id(j), 2), 20000_2, 4000_2
      x(j) = sqrt(x(j)**2) + 1
    end do
    low = merge(huge(1) - 9, id(j), y(j) > 0)
    high = merge(-huge(1), 4, y(j) > 0)
    do k = low, high
      y(j) = y(j)*1.5d0
    end do
  end do
end
!> appended_values
subroutine appended_values(n, x, y, id)
  include 'head'
  character(3) :: word, words(n)
  real(8) :: saved(n)
  integer :: count, ratios(n)
  count = 0
  saved = 0
  ratios = 0
  words = ''
  do j = 1, n
    word = achar(70 + id(j))//'b'
    if (y(j) > 0) then
      count = count + 1
      words(count) = word
      if (count <= n/4) saved(count) = x(j)
      if (count > 2 .and. id(j) /= 0) ratios(count) = 100/id(j)
      x(j) = 0
    end if
  end do
  y = saved + ichar(words(:)(1:1))
  id = ratios
end
!> append_reads_changed_rows refused: `count`
subroutine append_reads_changed_rows(n, x, y, id)
  include 'head'
  real(8) :: rows(id(1), n), buffer(id(1), n)
  integer :: count
  count = 0
  do j = 1, n
    if (x(j) > 0) count = count + 1
    if (count <= 9) buffer(:, count) = rows(:, j)
    rows(:, j) = 0
  end do
end
!> read_only_by_declarations
subroutine read_only_by_declarations(n, x, y, id)
  include 'head'
  integer :: width, length, last
  real(8) :: r
  width = 1; length = 1; last = 1
  do j = 1, n
    width = id(j) + 20
    length = id(j) + 30
    last = id(j) + 40
    x(j) = width + length + last
  end do
  call report()
  do r = 1, last
    y(3) = r
  end do
contains
  subroutine report()
    real(8) :: work(width)
    character(length) :: text
    y(1) = size(work)
    y(2) = len(text)
  end subroutine
end
!> pointer_asked_afterwards refused: `p` is pointed or allocated in the loop
subroutine pointer_asked_afterwards(n, x, y, id)
  include 'head'
  target :: x
  real(8), pointer :: p
  nullify (p)
  do j = 1, n
    p => x(j)
    p = 1
  end do
  if (associated(p)) y(1) = 0
end
!> middle_index_afterwards over=(k, j, i)
subroutine middle_index_afterwards(n, x, y, id)
  include 'head'
  real(8) :: g(64, 40, 40)
  integer :: i, k
  g = x(1)
  do k = 1, 40
    do j = 1, k
      do i = 1, 64
        g(i, j, k) = sqrt(g(i, j, k) + i)/j
      end do
    end do
  end do
  id(1:2) = [j, i]
  y(1) = sum(g)
end
!> pointer_that_dangles
subroutine pointer_that_dangles(n, x, y, id)
  include 'head'
  real(8), pointer :: trace(:)
  real(8), allocatable, target :: buffer(:)
  allocate (buffer(5000000))
  trace => buffer
  deallocate (buffer)
  do j = 1, n
    x(j) = sqrt(x(j))/3
    if (id(j) > 99) trace(j) = trace(j)*x(j)
  end do
end
!> read_as_a_dimension
subroutine read_as_a_dimension(n, x, y, id)
  include 'head'
  real(8) :: w(2, 3, 4)
  integer :: m
  m = 1
  do j = 1, n
    m = mod(j, 2) + 2
    y(j) = m
  end do
  id(1) = size(w, m)
end
!> read_by_a_finaliser
module finalised
  type witness
    real(8) :: value = 0
  contains
    final :: testify
  end type
  real(8) :: seen
contains
  subroutine testify(it)
    type(witness) :: it
    seen = it%value
  end subroutine
end module
subroutine read_by_a_finaliser(n, x, y, id)
  use finalised
  include 'head'
  block
    type(witness) :: last
    do j = 1, n
      last%value = 2*x(j)
      y(j) = last%value
    end do
  end block
  y(1) = seen
end
!> counter_with_a_negative_factor serial
subroutine counter_with_a_negative_factor(n, x, y, id)
  include 'head'
  real(8) :: list(2*n)
  integer :: count, before
  list = 0
  count = n + 1
  do j = 1, n
    before = count
    if (j == 1) count = count + 1
    list(4*before - 3*count) = x(j)
    y(j) = list(j)
  end do
end
!> size_of_an_empty_array
subroutine size_of_an_empty_array(n, x, y, id)
  include 'head'
  real(8) :: none(-5:-n)
  do j = 1, n
    id(j) = size(none) + size(none(:)) + count(none == 0)
  end do
end
