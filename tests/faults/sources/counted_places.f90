! Subscripts that follow from the index by a counter, a quotient or a stride.

!> second_counter
subroutine second_counter(n, x, y, id)
  include 'head'
  integer :: at
  at = n
  do j = 1, n
    y(at) = y(at) + x(j)
    at = at - 1
  end do
  id(1) = at
end

!> two_counters_with_strides
subroutine two_counters_with_strides(n, x, y, id)
  include 'head'
  integer :: ix, iy, inc
  inc = 1 + mod(n, 2)
  ix = 0
  iy = 1
  do j = 4, 3*(n/2), 3
    ix = ix + inc
    if (id(ix) < 0) y(iy) = 0
    x(ix) = y(iy + 1)
    iy = iy + 2
  end do
  id(1) = ix + iy
end

!> counter_through_a_nest
subroutine counter_through_a_nest(n, x, y, id)
  include 'head'
  integer :: at, k, m
  m = 18 + mod(n, 3)
  at = 0
  do j = n/m, 1, -1
    do k = 1, m
      at = at + 1
      y(at) = x(j) + k
    end do
  end do
  id(1) = at
end

!> counter_through_a_named_nest over=(j, k)
subroutine counter_through_a_named_nest(n, x, y, id)
  include 'head'
  integer :: at, k, m
  m = 18 + mod(n, 3)
  at = 0
  do j = 1, n/m
    do k = 1, m
      at = at + 1
      y(at) = x(j) + k
    end do
  end do
  id(1) = at
end

!> counter_into_a_table_of_places
subroutine counter_into_a_table_of_places(n, x, y, id)
  include 'head'
  integer :: at
  at = 0
  do j = 1, n
    at = at + 1
    y(abs(id(at)) + 1) = x(j)
  end do
end

!> counter_through_another
subroutine counter_through_another(n, x, y, id)
  include 'head'
  integer :: low, high
  high = 0
  do j = 1, n/3
    low = high + 1
    high = low + 2
    y(low:high) = y(low:high)/2 + x(j)
  end do
  id(1) = high
end

!> step_that_is_a_copy
subroutine step_that_is_a_copy(n, x, y, id)
  include 'head'
  integer :: width, stride
  width = 2 + mod(n, 3)
  stride = width
  do j = 1, n, stride
    y((j - 1)/width + 1) = x(j)
  end do
end

!> step_that_is_no_copy serial
subroutine step_that_is_no_copy(n, x, y, id)
  include 'head'
  integer :: width, stride
  width = 2 + mod(n, 3)
  stride = width - 1
  do j = 1, n, stride
    y((j - 1)/width + 1) = x(j)
  end do
end

!> counter_under_a_test refused: `at`
subroutine counter_under_a_test(n, x, y, id)
  include 'head'
  integer :: at
  at = 1
  do j = 1, n
    y(j) = x(at)
    if (id(j) > 0) at = at + 1
  end do
end

!> chunks_with_a_counter
subroutine chunks_with_a_counter(n, x, y, id)
  include 'head'
  integer :: at, k, count
  do j = 1, n, 32
    if (j + 32 > n) then
      count = n - j + 1
    else
      count = 32
    end if
    at = j
    do k = 1, count
      y(at) = y(at)*x(at) + k
      at = at + 1
    end do
  end do
end

!> strips
subroutine strips(n, x, y, id)
  include 'head'
  integer :: width, last
  width = 7 + mod(n, 3)
  do j = 1, n, width
    last = min(j + width - 1, n)
    y(j:last) = y(j:last)*x(j) + 1
  end do
end

!> strips_that_overlap refused: `y`
subroutine strips_that_overlap(n, x, y, id)
  include 'head'
  integer :: last
  do j = 1, n, 8
    last = min(j + 8, n)
    y(j:last) = y(j:last)*x(j) + 1
  end do
end

!> number_of_the_block
subroutine number_of_the_block(n, x, y, id)
  include 'head'
  integer :: width
  width = 2 + mod(n, 3)
  do j = 1, n - width, width
    y((j - 1)/width + 1) = x(j)
    id(j/width + 1) = j
  end do
end

!> number_of_a_block_across_zero serial
subroutine number_of_a_block_across_zero(n, x, y, id)
  include 'head'
  do j = -6, n, 4
    y(j/4 + 2) = j
  end do
end

!> number_of_a_wider_block refused: `y`
subroutine number_of_a_wider_block(n, x, y, id)
  include 'head'
  do j = 1, n, 4
    y((j - 1)/8 + 1) = x(j)
  end do
end

!> collapsed_nest
subroutine collapsed_nest(n, x, y, id)
  include 'head'
  real(8) :: plane(7, n/7 + 1)
  integer :: row, column
  plane = 3
  do j = 1, n
    column = (j - 1)/7 + 1
    row = mod(j - 1, 7) + 1
    plane(row, column) = plane(row, column)*x(j) + 1
  end do
  y = reshape(plane, [n])
end

!> rows_of_a_flat_array
subroutine rows_of_a_flat_array(n, x, y, id)
  include 'head'
  integer :: k, rows
  rows = n/22
  do j = 1, rows
    do k = 1, 20
      if (k < n/rows) y(j + rows*k) = y(j + rows*(k - 1))/2 + x(j)
    end do
  end do
end

!> row_passed_to_a_callee
subroutine row_passed_to_a_callee(n, x, y, id)
  include 'head'
  real(8) :: th(n, 20)
  th = 0.1d0
  do j = 1, n
    call relax_row(th(j, 1), n, 17 + mod(n, 3), x(j))
  end do
  y = sum(th, 2)
end
subroutine relax_row(row, stride, m, w)
  integer :: stride, m, k
  real(8) :: row(stride, *), w
  do k = 1, m
    row(1, k) = row(1, k) + w
    row(1, k + 1) = row(1, k + 1) - w*k
  end do
end

!> row_passed_with_an_increment
subroutine row_passed_with_an_increment(n, x, y, id)
  include 'head'
  real(8) :: th(5003, 20)
  th = 0.1d0
  do j = 1, n
    call scale_row(th(j, 1), 5003, 17 + mod(n, 3), x(j))
  end do
  y = sum(th(:n, :), 2)
end
subroutine scale_row(row, inc, m, w)
  integer :: inc, m, k, at
  real(8) :: row(*), w
  at = 1
  do k = 1, m
    row(at) = row(at)*w + k
    at = at + inc
  end do
end

!> compaction_by_losses
subroutine compaction_by_losses(n, x, y, id)
  include 'head'
  integer :: gone
  gone = 0
  do j = 1, n
    x(j) = x(j) + y(j)
    x(j - gone) = x(j)
    id(j - gone) = id(j)
    if (x(j) > 6) gone = gone + 1
  end do
  y(1) = gone
end

!> compaction_that_tests_what_it_stores
subroutine compaction_that_tests_what_it_stores(n, x, y, id)
  include 'head'
  integer :: gone, to
  real(8) :: p(2, n), top
  gone = 0
  top = 0
  p(1, :) = x
  p(2, :) = y
  do j = 1, n
    to = j - gone
    p(1, to) = p(1, j) + p(2, j)
    if (top < p(1, to)) top = p(1, to)
    p(2, to) = p(2, j)
    if (p(1, to) + p(2, to) > 6) gone = gone + 1
  end do
  x = p(1, :)
  y = p(2, :)
  id(1:2) = [gone, int(1d6*top)]
end

!> compaction_by_survivors
subroutine compaction_by_survivors(n, x, y, id)
  include 'head'
  integer :: kept
  kept = 0
  do j = 1, n
    if (id(j) < 0) cycle
    kept = kept + 1
    x(kept) = x(j) + y(j)
    y(kept) = y(j)
  end do
  id(1) = kept
end

!> compaction_with_a_side_exit
subroutine compaction_with_a_side_exit(n, x, y, id)
  include 'head'
  integer :: kept
  kept = 0
  do j = 1, n
    if (mod(j, 1700) == 0) write (*, '(a)', advance='no') ''
    if (id(j) < 0) cycle
    kept = kept + 1
    x(kept) = x(j) + y(j)
    y(kept) = y(j)
  end do
  id(1) = kept
end

!> counter_with_a_side_exit
subroutine counter_with_a_side_exit(n, x, y, id)
  include 'head'
  integer :: at
  at = 0
  do j = 1, n
    at = at + 1
    if (mod(j, 1700) == 0) then
      write (*, '(a)', advance='no') ''
      at = at - 2
    end if
    y(at) = y(at)/2 + x(j)
  end do
  id(1) = at
end

!> compaction_that_starts_ahead serial
subroutine compaction_that_starts_ahead(n, x, y, id)
  include 'head'
  integer :: kept
  kept = 1
  do j = 1, n - 1
    if (id(j) < 0) cycle
    kept = kept + 1
    x(kept) = x(j) + y(j)
  end do
end

!> compaction_that_reads_its_store refused: `gone`
subroutine compaction_that_reads_its_store(n, x, y, id)
  include 'head'
  integer :: gone
  gone = 0
  do j = 1, n
    x(j - gone) = 2*x(j)
    if (x(j) > 6) gone = gone + 1
  end do
end
