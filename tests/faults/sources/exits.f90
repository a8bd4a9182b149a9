! Cold paths that cannot be compiled. `cold` is recursive, so no loop can inline it.

!> exit_changes_what_follows
module cold_paths
  implicit none
  real(8) :: gain = 1, total = 0
  real(8), allocatable :: table(:), kept(:)
  logical :: first = .true., tracing = .false.
  integer :: warnings = 0, filled = 0
  type :: grain
    real(8) :: place(2)
    integer :: age
  end type
contains
  recursive real(8) function cold(a, depth) result(b)
    real(8), intent(in) :: a
    integer, intent(in) :: depth
    b = a + 0.25d0
    if (depth > 0) b = cold(b, depth - 1)
  end function
  subroutine set_up()
    integer :: k
    if (.not. first) return
    if (allocated(table)) deallocate (table)
    allocate (table(-3:8))
    table = [(1d0/(k + 4), k = -3, 8)]
    first = .false.
  end subroutine
  subroutine grow()
    kept = [kept, kept]
  end subroutine
end module
subroutine exit_changes_what_follows(n, x, y, id)
  use cold_paths
  include 'head'
  real(8) :: bins(-3:8)
  gain = 1
  bins = 0
  do j = 1, n
    y(j) = y(j) + gain*x(j)
    bins(id(j)) = bins(id(j)) + y(j)
    if (x(j) > 7.99d0) gain = cold(bins(2), 1)
    x(j) = x(j)*gain
  end do
  y(1) = sum(bins)
end subroutine
!> exit_in_most_iterations
subroutine exit_in_most_iterations(n, x, y, id)
  use cold_paths
  include 'head'
  do j = n, 1, -2
    y(j) = y(j) + 1
    if (j < n - 5 .and. x(j) > 1) y(j) = cold(y(j + 1), 2)
  end do
end subroutine
!> exit_reads_scratch_of_the_iteration_before
subroutine exit_reads_scratch_of_the_iteration_before(n, x, y, id)
  use cold_paths
  include 'head'
  real(8) :: before, pair(2), t
  before = 0
  pair = 0
  t = 0
  do j = 1, n
    if (x(j) > 7.9d0) then
      y(j) = cold(before + pair(2), 1)
    else
      t = x(j)**2
    end if
    x(j) = t
    before = y(j)
    pair = [x(j), y(j)]
  end do
end subroutine
!> exit_jumps_past_an_assignment
subroutine exit_jumps_past_an_assignment(n, x, y, id)
  use cold_paths
  include 'head'
  real(8) :: t
  t = 0
  do j = 1, n
    if (x(j) > 7.9d0) then
      x(j) = cold(x(j), 1)
      goto 10
    end if
    t = x(j) + 1
10  y(j) = t
  end do
end subroutine
!> set_up_on_the_first_call
subroutine set_up_on_the_first_call(n, x, y, id)
  use cold_paths
  include 'head'
  first = .true.
  if (allocated(table)) deallocate (table)
  do j = 1, n
    call set_up()
    y(j) = table(id(j))*x(j)
  end do
end subroutine
!> set_up_that_could_be_compiled
subroutine set_up_that_could_be_compiled(n, x, y, id)
  use cold_paths
  include 'head'
  first = .true.
  do j = 1, n
    if (first) then
      gain = x(j)
      first = .false.
    end if
    y(j) = gain*x(j)
  end do
end subroutine
!> dependence_under_a_switch_that_is_off
subroutine dependence_under_a_switch_that_is_off(n, x, y, id)
  use cold_paths
  include 'head'
  total = 0
  do j = 1, n
    if (n > 0) total = total + id(j)
    if (tracing) x(j) = total
    y(j) = sqrt(x(j))
  end do
  x(1) = total
end subroutine
!> first_few_warnings
subroutine first_few_warnings(n, x, y, id)
  use cold_paths
  include 'head'
  warnings = 0
  do j = 1, n
    y(j) = x(j)/3
    if (x(j) > 7.9d0) then
      warnings = warnings + 1
      if (warnings < 3) y(j) = cold(1d0*warnings, 1)
    end if
  end do
  id(1) = warnings
end subroutine
!> jump_out_of_the_loop
subroutine jump_out_of_the_loop(n, x, y, id)
  include 'head'
  real(8) :: t
  do j = 1, n
    t = x(j) + y(j)
    y(j) = t
    if (j > n/2 .and. t > 8) exit
    if (j > n - 3) return
    x(j) = -t
  end do
  id(1) = j
  x(1) = t
end subroutine
!> rubbish_after_the_last_entry
subroutine rubbish_after_the_last_entry(n, x, y, id)
  include 'head'
  real(8) :: bins(-3:8)
  integer :: m
  bins = 0
  m = n/2
  id(m + 1:) = 2000000000
  id(m + 1::3) = 9
  x(m + 1:) = 1d300
  id(m) = -99
  do j = 1, n
    if (id(j) == -99) exit
    do while (x(j) > 1)
      x(j) = x(j) - 1
    end do
    bins(id(j)) = bins(id(j)) + 1
  end do
  y(:12) = bins
end subroutine
!> exit_mends_later_subscripts
subroutine exit_mends_later_subscripts(n, x, y, id)
  use cold_paths
  include 'head'
  id(:n/2) = 1
  id(n/2 + 1:) = 2000000000
  do j = 1, n
    y(j) = x(id(j)) + 1
    if (id(j) < 0) stop 'not reached'
    if (j == n/2) id(j + 1:) = int(cold(2d0, 1))
  end do
end subroutine
!> exit_changes_the_bound
subroutine exit_changes_the_bound(n, x, y, id)
  use cold_paths
  include 'head'
  integer :: m
  m = n - 1
  do j = 1, m
    y(j) = y(j) + y(m + 1)
    if (j == 20) m = int(cold(40d0, 1))
  end do
end subroutine
!> list_that_grows
subroutine list_that_grows(n, x, y, id)
  use cold_paths
  include 'head'
  kept = [0d0, 0d0]
  filled = 0
  do j = 1, n
    x(j) = x(j) + 1
    if (x(j) > 8) then
      filled = filled + 1
      if (filled > size(kept)) call grow()
      kept(filled) = x(j)
    end if
  end do
  y(:filled) = kept(:filled)
end subroutine
!> exit_among_structures_and_columns over=(j,k)
subroutine exit_among_structures_and_columns(n, x, y, id)
  use cold_paths
  include 'head'
  type(grain), allocatable :: g(:, :)
  real(8), allocatable :: wide(:, :, :)
  integer :: k
  allocate (g(5, 0:n), wide(0:n, 5, 2))
  g = grain(0, 0)
  wide = 1
  do j = 1, n
    do k = 1, 5
      g(k, j)%place(2) = g(k, j)%place(2) + k*x(j)
      wide(j, k, 2) = wide(j, k, 2) + y(j)
      if (k*x(j) > 39.9d0) g(k, j)%age = int(cold(sum(wide), 1))
    end do
  end do
  x = sum(g(:, 1:)%place(2), 1) + sum(wide(1:, :, 2), 2)
  id = sum(g(:, 1:)%age, 1)
end subroutine
!> both_branches_are_cold refused: recursive
subroutine both_branches_are_cold(n, x, y, id)
  include 'head'
  do j = 1, n
    if (x(j) > 1) then
      y(j) = again(1)
    else
      y(j) = again(2)
    end if
  end do
contains
  recursive integer function again(depth) result(m)
    integer :: depth
    m = 1
    if (x(j) > 5) m = 2
    m = m + again(depth - 1)
  end function
end subroutine
!> recurrence_beside_a_warning refused: `last` is read before
subroutine recurrence_beside_a_warning(n, x, y, id)
  include 'head'
  real(8) :: last
  last = 0
  do j = 1, n
    if (x(j) > 9) print *, j
    if (id(j) > 0) last = x(j)
    y(j) = last
  end do
end subroutine
!> saved_table_of_the_first_call
subroutine saved_table_of_the_first_call(n, x, y, id)
  include 'head'
  do j = 1, n
    call weigh(id(j), x(j), y(j))
  end do
end subroutine
subroutine weigh(k, x, y)
  integer :: k, m
  real(8) :: x, y, weights(-3:8)
  logical :: first
  save
  data first /.true./
  if (first) then
    do m = -3, 8
      weights(m) = sqrt(m + 4d0)
    end do
    first = .false.
  end if
  y = weights(k)*x
end subroutine
!> saved_count_of_calls
subroutine saved_count_of_calls(n, x, y, id)
  include 'head'
  do j = 1, n
    if (x(j) > 4) call count_calls(y(j), .false.)
  end do
  call count_calls(y(1), .true.)
end subroutine
subroutine count_calls(y, reports)
  real(8) :: y
  logical :: reports
  integer :: calls = 0
  calls = calls + 1
  y = 2*y
  if (reports) y = calls
  if (reports) calls = 0
end subroutine
!> saved_generator_in_a_branch refused: random=\(next_number\)
subroutine saved_generator_in_a_branch(n, x, y, id)
  include 'head'
  real(8) :: next_number
  do j = 1, n
    if (x(j) > 4) y(j) = next_number()
  end do
end subroutine
real(8) function next_number()
  integer :: state = 1
  state = mod(state*75, 65537)
  next_number = state/65537d0
end function
!> saved_state_for_another_entry_point
subroutine saved_state_for_another_entry_point(n, x, y, id)
  include 'head'
  call recall(y(1))
  do j = 1, n
    call note_down(x(j))
  end do
  call recall(y(1))
end subroutine
subroutine recall(a)
  real(8) :: a, noted = 1
  a = noted
  return
entry note_down(a)
  noted = a
end subroutine
!> saved_scratch_that_an_exit_reads
subroutine saved_scratch_that_an_exit_reads(n, x, y, id)
  include 'head'
  do j = 1, n
    call follow(j, x(j), y(j))
  end do
end subroutine
subroutine follow(j, x, y)
  use cold_paths
  integer :: j
  real(8) :: x, y
  real(8), save :: last = 0
  if (j > 1 .and. x > 7.9d0) y = cold(last, 1)
  last = x
  y = y + last
end subroutine
!> status_of_scratch
subroutine status_of_scratch(n, x, y, id)
  include 'head'
  real(8), allocatable :: last, t
  allocate (last, t)
  do j = 1, n
    if (allocated(last)) last = x(j)
    if (allocated(t)) then
      t = x(j)**2
      y(j) = t
    end if
  end do
  y(1) = last
end subroutine
!> rubbish_subscripts_of_scratch
subroutine rubbish_subscripts_of_scratch(n, x, y, id)
  include 'head'
  real(8) :: w(-3:8)
  id(n/2:) = [(9 + mod(j, 300), j = n/2, n)]
  id(n/2) = -99
  do j = 1, n
    if (id(j) == -99) exit
    w = 1
    w(id(j)) = x(j)
    y(j) = sum(w) + w(mod(abs(id(j)), 5))
  end do
end subroutine
!> exit_changes_a_subscript_of_scratch
subroutine exit_changes_a_subscript_of_scratch(n, x, y, id)
  use cold_paths
  include 'head'
  real(8) :: w(-3:8), t
  integer :: k
  logical :: is_set
  w = 0
  t = 0
  do j = 1, n
    k = id(j)
    w(k) = x(j)
    is_set = y(j) > 0
    if (is_set) t = y(j)
    if (x(j) > 7.9d0) then
      k = int(cold(1d0, 1))
      is_set = .true.
    end if
    if (is_set) x(j) = t
    y(j) = w(k)
  end do
end subroutine
!> exit_leaves_other_bounds refused: recursive
subroutine exit_leaves_other_bounds(n, x, y, id)
  include 'head'
  real(8), allocatable :: w(:)
  do j = 1, n
    w = [x(j), y(j)]
    if (x(j) > 7.9d0) call shift(w, 2)
    y(j) = lbound(w, 1) + sum(w)
  end do
contains
  recursive subroutine shift(v, depth)
    real(8), allocatable :: v(:)
    integer :: depth
    if (depth > 0) call shift(v, depth - 1)
    deallocate (v)
    allocate (v(5:6), source=1d0)
  end subroutine
end subroutine
!> chain_of_switches_with_no_else
subroutine chain_of_switches_with_no_else(n, x, y, id)
  include 'head'
  real(8) :: field
  integer :: model
  field = 0
  do model = 1, 3
    do j = 1, n
      if (model == 1) then
        field = sin(x(j))
      else if (model == 2) then
        if (n < 0) print *, 'empty'
        field = x(j)**3
      else if (model == 4) then
        if (x(j) > 1) field = 1
      end if
      y(j) = y(j) + field
    end do
  end do
end subroutine
!> index_of_an_implied_loop_in_output
subroutine index_of_an_implied_loop_in_output(n, x, y, id)
  include 'head'
  integer :: k, unit
  open (newunit=unit, status='scratch')
  do j = 1, n - 2
    k = 7
    if (x(j) > 7.9d0) write (unit, *) (x(j + k), k = 0, 2)
    y(j) = k
  end do
  close (unit)
end subroutine
!> cold_jumps_within_an_iteration
subroutine cold_jumps_within_an_iteration(n, x, y, id)
  use cold_paths
  integer :: n, id(*), j
  real(8) :: x(*), y(*)
  do j = 1, n
    call mend(y(j))
    if (x(j) > 7.9d0) then
      x(j) = cold(x(j), 1)
      cycle
    end if
    x(j) = y(j)
  end do
contains
  subroutine mend(a)
    real(8) :: a
    if (a > 2) then
      a = cold(a, 1)
      return
    end if
    a = -a
  end subroutine
end subroutine
!> array_that_may_end_with_the_loop serial
subroutine array_that_may_end_with_the_loop(n, x, y, id)
  integer :: n, id(n), j
  real(8) :: x(n), y(*)
  do j = 1, n
    if (id(j) == 0) exit
    y(j) = x(j)
  end do
end subroutine
!> cold_jump_out_of_a_stream over=j, random=random_number refused: leaves the loop
subroutine cold_jump_out_of_a_stream(n, x, y, id)
  include 'head'
  character(20) :: text
  do j = 1, n
    call random_number(y(j))
    if (x(j) > 7.9d0) then
      read (text, *) x(j)
      exit
    end if
  end do
end subroutine
!> unused_model_before_a_set_up
subroutine unused_model_before_a_set_up(n, x, y, id)
  use cold_paths
  include 'head'
  do j = 1, n
    if (tracing) call smoothed_model(x(j))
    call weigh(id(j), x(j), y(j))
  end do
end subroutine
subroutine smoothed_model(x)
  real(8) :: x, before = 0
  x = log(exp(x) + before)**1.5d0
  before = x
end subroutine
!> cold_callee_turns_a_switch_on
subroutine cold_callee_turns_a_switch_on(n, x, y, id)
  use cold_paths
  include 'head'
  real(8) :: t
  t = 0
  tracing = .true.
  do j = 1, n
    if (j == n/2) call toggle(1)
    if (tracing) t = x(j)
    if (j == n/2) call toggle(1)
    if (tracing) y(j) = t
  end do
  tracing = .false.
end subroutine
recursive subroutine toggle(depth)
  use cold_paths
  integer :: depth
  if (depth == 0) tracing = .not. tracing
  if (depth == 0) return
  call toggle(depth - 1)
end subroutine
!> exit_with_columns_passed_by_element over=j, independent=(u)
subroutine exit_with_columns_passed_by_element(n, x, y, id)
  include 'head'
  real(8), save :: u(6000, 41)
  u = 1
  do j = 1, n
    call relax_column(u(j, 2), x(j))
    if (mod(j, 1201) == 40) call scale_ahead(u(j + 1, 3), 1)
  end do
  y = u(:n, 1) + 3*u(:n, 2) + 5*u(:n, 3) + 7*u(:n, 41)
end subroutine
subroutine relax_column(f, x)
  real(8) :: f(6000, *), x
  integer :: k
  do k = 1, 40
    f(1, k) = f(1, k)*x + k
  end do
end subroutine
recursive subroutine scale_ahead(f, depth)
  real(8) :: f
  integer :: depth
  f = f*1.5d0
  if (depth > 0) call scale_ahead(f, depth - 1)
end subroutine
!> exit_with_rows_that_the_index_overruns over=j, independent=(u)
subroutine exit_with_rows_that_the_index_overruns(n, x, y, id)
  include 'head'
  real(8), save :: u(0:8191)
  integer :: k
  u = 1
  do j = 1, n
    if (j < 700) cycle
    do k = 0, min(n, 0)
      u(j - 700 + 1024*k) = u(j - 700 + 1024*k)*x(j) + 1
    end do
    if (mod(j, 1201) == 40) call scale_ahead(u(j - 699), 1)
  end do
  y = u(:n - 1)
end subroutine
