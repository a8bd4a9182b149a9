! Scratch that each iteration fills before it reads it, in ways that take some proof.

!> tally_of_run_time_size
subroutine tally_of_run_time_size(n, x, y, id)
  include 'head'
  real(8) :: w(n/30 + 2)
  integer :: k
  do j = 1, n
    do k = 1, n/30 + 2
      w(k) = x(j)
    end do
    w(modulo(id(j), 2) + 1) = w(modulo(id(j), 2) + 1) + 1
    y(j) = w(1)
  end do
end

!> tally_that_is_allocated_outside
subroutine tally_that_is_allocated_outside(n, x, y, id)
  include 'head'
  real(8), allocatable :: w(:, :)
  integer :: k, m
  m = 3 + mod(n, 2)
  allocate (w(2, m))
  do j = 1, n
    do k = 1, m
      w(:, k) = x(j)
    end do
    k = abs(id(j))/4 + 1
    w(2, k) = w(2, k) + 1
    y(j) = w(2, 1)
  end do
  x(1) = sum(w)
end

!> tally_that_is_not_filled_to_its_end serial
subroutine tally_that_is_not_filled_to_its_end(n, x, y, id)
  include 'head'
  real(8), allocatable :: w(:)
  integer :: k, m
  m = 2
  allocate (w(3 + mod(n, 2)))
  w = 0
  do j = 1, n
    w(1:m) = x(j)
    k = abs(id(j))/4 + 1
    w(k) = w(k) + 1
    y(j) = w(k)
  end do
end

!> tally_one_short refused: `w`
subroutine tally_one_short(n, x, y, id)
  include 'head'
  real(8) :: w(n + 1)
  integer :: k
  do j = 1, n
    w(1:n) = x(j)
    k = abs(id(j)) + 1
    w(k) = w(k) + 1
    y(j) = w(k)
  end do
end

!> rows_of_flat_scratch
subroutine rows_of_flat_scratch(n, x, y, id)
  include 'head'
  real(8) :: w(100)
  integer :: k, l, m
  m = 3 + mod(n, 2)
  do j = 1, n
    do l = 1, m + 1
      do k = 1, m
        w(k + m*(l - 1)) = x(j)*k + l
      end do
    end do
    do k = 1, m
      do l = 1, m + 1
        y(j) = y(j)/2 + w(k + m*(l - 1))
      end do
    end do
  end do
end

!> table_with_a_fixed_rim
subroutine table_with_a_fixed_rim(n, x, y, id)
  include 'head'
  real(8) :: w(0:20)
  integer :: k, m
  w = -1
  m = 6 + mod(n, 3)
  do j = 1, n
    do k = 1, m
      w(k) = x(j)*k
    end do
    y(j) = w(id(j) + 3)
  end do
  x(1) = sum(w)
end

!> tridiagonal_solve
subroutine tridiagonal_solve(n, x, y, id)
  include 'head'
  real(8) :: c(40), d(40)
  integer :: k, m
  m = 20 + mod(n, 3)
  do j = 1, n
    c(1) = x(j)
    do k = 2, m
      c(k) = 1/(4 + c(k - 1))
    end do
    d(m) = y(j)
    do k = m - 1, 1, -1
      d(k) = c(k) - d(k + 1)/2
    end do
    y(j) = d(1) + d(m)
  end do
end

!> solve_of_varying_length
subroutine solve_of_varying_length(n, x, y, id)
  include 'head'
  real(8) :: d(n + 20)
  integer :: k, m
  do j = 1, n
    m = id(j) + 5
    d(m) = y(j)
    do k = m - 1, 1, -1
      d(k) = x(j) - d(k + 1)/2
    end do
    y(j) = sum(d(1:id(j) + 5))
  end do
end

!> solve_that_reads_ahead refused: `d`
subroutine solve_that_reads_ahead(n, x, y, id)
  include 'head'
  real(8) :: d(40)
  integer :: k, m
  m = 20 + mod(n, 3)
  d = 0
  do j = 1, n
    d(1) = y(j)
    do k = 2, m
      d(k) = x(j) - d(k + 1)/2
    end do
    y(j) = d(2)
  end do
end

!> walk_with_a_stack
subroutine walk_with_a_stack(n, x, y, id)
  include 'head'
  integer :: stack(64), top, node
  do j = 1, n
    top = 1
    stack(top) = 1
    do while (top > 0)
      node = stack(top)
      top = top - 1
      y(j) = y(j)/2 + node
      if (node > 3*x(j)) cycle
      top = top + 1
      stack(top) = 2*node
      if (id(j) > 0) then
        top = top + 1
        stack(top) = 2*node + 1
      end if
    end do
  end do
end

!> stack_with_a_gap refused: `stack`
subroutine stack_with_a_gap(n, x, y, id)
  include 'head'
  integer :: stack(64), top, node
  do j = 1, n
    top = 1
    stack(top) = 1
    do while (top > 0)
      node = stack(top)
      top = top - 1
      y(j) = y(j)/2 + node
      if (node > 3*x(j)) cycle
      top = top + 3
      stack(top) = 2*node
    end do
  end do
end

!> list_of_neighbours
subroutine list_of_neighbours(n, x, y, id)
  include 'head'
  integer :: near(50), found, k
  real(8) :: gap(2, 50)
  do j = 1, n
    found = 0
    do k = 1, min(n, 50)
      if (abs(x(k) - x(j)) > 1) cycle
      found = found + 1
      near(found) = k
      gap(:, found) = [x(k) - x(j), x(k)]
    end do
    do k = 1, found
      y(j) = y(j)/2 + gap(1, k)*gap(2, k)*id(near(k))
    end do
  end do
end

!> rate_under_a_switch
subroutine rate_under_a_switch(n, x, y, id)
  include 'head'
  real(8) :: rate, shift(2)
  integer :: mode
  logical :: shifts
  mode = mod(n, 5) - 1
  rate = 3
  shift = 7
  do j = 1, n
    shifts = mode > 1
    select case (mode)
    case (1)
      rate = x(j)
    case (2)
      rate = -x(j)
    end select
    if (shifts) shift(1) = id(j)
    y(j) = y(j)*rate + shift(1) + shift(2)
  end do
  x(1) = rate + shift(1)
end

!> rate_under_switches_that_agree
subroutine rate_under_switches_that_agree(n, x, y, id)
  include 'head'
  real(8) :: rate
  integer :: mode
  mode = mod(n, 5)
  rate = 3
  do j = 1, n
    if (mode > 0) rate = x(j)
    if (mode == 2 .and. id(j) > 0) y(j) = rate
    if (id(j) == 1) rate = 5
  end do
  x(1) = rate
end

!> rate_in_a_loop_that_may_not_run
subroutine rate_in_a_loop_that_may_not_run(n, x, y, id)
  include 'head'
  real(8) :: rate
  integer :: k, m
  m = mod(n, 5) - 2
  rate = 3
  do j = 1, n
    do k = 1, m
      rate = x(j) + k
    end do
    y(j) = rate
  end do
end

!> chain_with_no_else
subroutine chain_with_no_else(n, x, y, id)
  include 'head'
  real(8) :: rate
  integer :: mode
  mode = 1 + mod(n, 5)/3
  rate = 3
  do j = 1, n
    if (mode == 1) then
      rate = x(j)
    else if (mode == 2) then
      rate = -x(j)
    end if
    rate = rate/2 + 1
    y(j) = rate
  end do
end

!> chain_that_sets_nothing serial
subroutine chain_that_sets_nothing(n, x, y, id)
  include 'head'
  real(8) :: rate
  integer :: mode
  mode = n
  rate = 3
  do j = 1, n
    if (mode == 1) then
      rate = x(j)
    else if (mode == 2) then
      rate = -x(j)
    end if
    rate = rate/2 + 1
    y(j) = rate
  end do
end

!> rate_under_a_switch_that_changes refused: `rate`
subroutine rate_under_a_switch_that_changes(n, x, y, id)
  include 'head'
  real(8) :: rate
  logical :: adapts
  rate = 3
  do j = 1, n
    adapts = id(j) > 0
    if (adapts) rate = x(j)
    y(j) = y(j)*rate
  end do
end

!> place_under_a_switch
subroutine place_under_a_switch(n, x, y, id)
  include 'head'
  integer :: k
  do j = 1, n
    k = j
    if (n > 100) k = n + 1 - j
    y(k) = y(k)*x(j) + 1
  end do
end

!> work_array_of_unknown_size
subroutine work_array_of_unknown_size(n, x, work, id)
  integer :: n, id(n), j, k
  real(8) :: x(n), work(2, *)
  do j = n, 2, -4
    do k = 1, n/300 + 3
      work(:, k) = [x(j)*k, x(j) - k]
    end do
    if (id(j) > 0) work(2, 1:n/300 + 3) = 0
    x(j) = sum(work(:, 1:n/300 + 3))
  end do
end

!> scratch_that_the_next_run_of_the_loop_reads
subroutine scratch_that_the_next_run_of_the_loop_reads(n, x, y, id)
  include 'head'
  real(8) :: rate, w(8)
  integer :: pass
  rate = 3
  w = 0
  do pass = 1, 2
    do j = 1, n
      if (pass == 1) rate = x(j)
      w(1:8/pass) = x(j)
      y(j) = y(j)*rate + w(max(id(j), 1))
    end do
  end do
end

!> scratch_that_the_next_run_of_an_inner_loop_reads
subroutine scratch_that_the_next_run_of_an_inner_loop_reads(n, x, y, id)
  include 'head'
  do j = 1, n/33
    call rated_passes(2 + mod(n, 2), 33, x(33*j - 32), y(33*j - 32))
  end do
end
subroutine rated_passes(passes, m, x, y)
  integer :: passes, m, pass, k
  real(8) :: x(m), y(m), rate
  do pass = 1, passes
    do k = 1, m
      if (pass == 1) rate = x(k)
      y(k) = y(k)*rate + 1
    end do
  end do
end
