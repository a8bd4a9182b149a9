! Allocatables that live within one iteration: locals of callees and blocks, results, dummies and components.

!> allocated_in_a_callee
module ac_tools
contains
  subroutine ac_step(m, a, b, k)
    real(8) :: a, b
    integer :: status
    real(8), allocatable :: half(:), table(:, :), other(:), one
    if (m > 0) allocate (half(0:m))
    half(:) = a
    allocate (table(m, 2), source=b, stat=status)
    if (status /= 0) stop 'no memory'
    allocate (other, mold=half)
    other = 2
    other(0) = half(m)*table(m, 2)
    if (k > 2) then
      allocate (one)
      one = exp(a/8)
    end if
    a = sum(other) + lbound(other, 1)
    if (allocated(one)) b = one*a
    if (allocated(half)) deallocate (half)
    deallocate (table, stat=status)
    allocate (half, source=other(1:))
    b = b + half(1) + ubound(half, 1) + status + merge(1, 0, allocated(table))
  end subroutine
end module
subroutine allocated_in_a_callee(n, x, y, id)
  use ac_tools
  include 'head'
  do j = 1, n
    call ac_step(3, x(j), y(j), id(j))
    call ac_step(mod(n, 5), x(j), y(j), id(j) - 3)
  end do
end subroutine
!> allocated_by_assignment
module aa_tools
contains
  function aa_slope(v) result(d)
    real(8) :: v(:)
    real(8), allocatable :: d(:)
    allocate (d(2:size(v) + 1))
    d(:) = -v/3
    if (v(1) > 4) return
    d = d*v(1)
  end function
  function aa_either(a, k) result(r)
    real(8) :: a
    real(8), allocatable :: r(:)
    if (k < 0) then
      r = [a]
      return
    end if
    r = [a, 2*a]
    if (k > 4) r = [r, sin(a)]
  end function
  subroutine aa_fill(w, a, m)
    real(8), allocatable, intent(out) :: w(:)
    real(8) :: a
    allocate (w(-1:m))
    w = a
  end subroutine
  real(8) function aa_first(w)
    real(8), optional :: w(:)
    aa_first = 0
    if (present(w)) aa_first = w(1)
  end function
end module
subroutine allocated_by_assignment(n, x, y, id)
  use aa_tools
  include 'head'
  do j = 1, n
    block
      real(8), allocatable :: v(:), slope(:), w(:), kept(:), never(:)
      character(:), allocatable :: word
      call aa_fill(w, y(j), mod(n, 4))
      v = w
      v(0) = x(j)
      do k = 1, 20 + id(j)
        slope = aa_slope(v)
        v = v + slope/64
      end do
      w = aa_either(x(j), id(j))
      word = 'ab'
      call move_alloc(to=kept, from=v)
      x(j) = kept(-1) + sum(kept) + aa_first(never) + aa_first(w) + len(word)
      y(j) = sum(w) + size(w) + lbound(w, 1) + merge(1, 0, allocated(v))
    end block
  end do
end subroutine
!> allocated_in_the_loops_routine
subroutine allocated_in_the_loops_routine(n, x, y, id)
  include 'head'
  real(8), allocatable :: pair(:), work(:)
  do j = 1, n
    pair = [x(j), y(j)]
    if (allocated(work)) deallocate (work)
    m = 1 + modulo(id(j), 5) + count(pair > 0)
    allocate (work(m))
    work = [(k*pair(1), k=1, m)]
    x(j) = sum(work)
    y(j) = work(m) + pair(2)
  end do
end subroutine
!> allocated_in_some_trips
subroutine allocated_in_some_trips(n, x, y, id)
  include 'head'
  do j = 1, n
    block
      real(8), allocatable :: best(:), total(:)
      k = 0
      do while (k < id(j) + 2)
        k = k + 1
        if (.not. allocated(total)) allocate (total(2), source=0d0)
        total = total + x(j)*k
        if (mod(k + j, 3) == 0) best = [log(x(j) + k), y(j)*k]
      end do
      if (allocated(best)) y(j) = best(1) - best(2)
      if (allocated(total)) x(j) = total(2)
    end block
  end do
end subroutine
!> allocated_with_any_size
subroutine allocated_with_any_size(n, x, y, id)
  include 'head'
  do j = 1, n
    block
      real(8), allocatable :: w(:)
      if (id(j) > 0) then
        allocate (w(id(j):2*id(j)), source=x(j))
      else if (id(j) < -1) then
        w = spread(y(j), 1, -id(j))
      end if
      if (allocated(w)) y(j) = sum(w) + lbound(w, 1)
    end block
  end do
end subroutine
!> allocatable_components
module al_vectors
  type :: al_vector
    real(8), allocatable :: v(:)
    integer, allocatable :: unused(:)
    type(al_vector), pointer :: next => null()
    real(8) :: weight = 1
  end type
  interface operator(+)
    module procedure al_plus
  end interface
  type(al_vector) :: al_drift
contains
  type(al_vector) function al_plus(a, b)
    type(al_vector), intent(in) :: a, b
    al_plus%v = a%v + b%weight*b%v
  end function
  subroutine al_set(a, first, second)
    type(al_vector), intent(out) :: a
    real(8) :: first, second
    allocate (a%v(2))
    a%v(1) = first
    a%v(2) = second
  end subroutine
  subroutine al_push(first, second, trips)
    real(8) :: first, second
    integer :: trips
    type(al_vector) :: state, kick, copy
    call al_set(state, first, second)
    kick%v = [second, 1d0]
    kick%weight = 0.5d0
    copy = al_drift
    do k = 1, trips
      state = state + kick
    end do
    state = state + copy
    first = state%v(1)
    second = state%v(2) + merge(1, 0, allocated(copy%unused))
  end subroutine
end module
subroutine allocatable_components(n, x, y, id)
  use al_vectors
  include 'head'
  al_drift%v = [1, 2]
  do j = 1, n
    call al_push(x(j), y(j), id(j))
  end do
end subroutine
!> assigned_under_another_name
subroutine assigned_under_another_name(n, x, y, id)
  include 'head'
  do j = 1, n
    block
      real(8), allocatable :: a(:), b(:)
      allocate (a(0:mod(n, 5)), b(mod(n, 5) + 1))
      a = 1
      b = x(j)
      associate (same => a)
        a = b
        y(j) = same(0)
      end associate
      b = a*2
      b = a
      x(j) = b(1) + lbound(b, 1) + lbound(a, 1)
    end block
  end do
end subroutine
!> grown_in_an_inner_loop refused: `list` is used here, and the next trip
subroutine grown_in_an_inner_loop(n, x, y, id)
  include 'head'
  do j = 1, n
    block
      real(8), allocatable :: list(:)
      list = [x(j)]
      do k = 1, id(j)
        list = [list, y(j)]
      end do
      x(j) = sum(list)
    end block
  end do
end subroutine
!> allocated_in_the_loop_and_used_after_it refused: `work` is pointed or allocated in the loop
subroutine allocated_in_the_loop_and_used_after_it(n, x, y, id)
  include 'head'
  real(8), allocatable :: work(:)
  do j = 1, n
    allocate (work(2), source=x(j))
    if (j < n) deallocate (work)
  end do
  y(1) = work(1)
end subroutine
!> allocated_by_packing
subroutine allocated_by_packing(n, x, y, id)
  include 'head'
  real(8), allocatable :: large(:), work(:)
  real(8), pointer :: spare(:)
  real(8) :: v(4)
  do j = 1, n
    v = [x(j), y(j), 1d0, x(j)/8]
    large = pack(v, v > 0.5d0)
    allocate (real(8) :: work(4), stat=k)
    if (k /= 0) stop 'no memory'
    allocate (spare(4), stat=k)
    work = eoshift(v, id(j) - 2)
    spare = eoshift(v, -1, y(j))
    x(j) = sum(large) + large(size(large)) + sum(work*spare)
    id(j) = findloc(work, 1d0, 1) + 10*sum(findloc(v > 4, .false., mask=v /= 1))
    deallocate (work, spare, stat=k)
  end do
end subroutine
