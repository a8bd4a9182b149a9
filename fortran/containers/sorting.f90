! The stable order of 64-bit keys: a radix sort from the highest digit in which the keys of a bucket differ.
module fortlane_sorting
  use, intrinsic :: iso_fortran_env, only: int64
  use fortlane_abi, only: fl_team
  implicit none
  private
  public :: stable_order

  integer, parameter :: digit_bits = 11
  integer, parameter :: far_bits = 7                  ! of a digit whose buckets fill more than the caches
  integer(int64), parameter :: far_keys = 2**19
  integer(int64), parameter :: few = 24               ! keys, which are sorted by insertion
  integer(int64), parameter :: thread_keys = 2**15    ! the least that pays for waking a thread
  integer(int64), parameter :: infinity = shiftl(2047_int64, 52)

  ! A key goes to the bucket `shifta(key, shift) - lowest`, which is between 0 and `last`.
  type :: digit
    integer(int64) :: shift, lowest, last
  end type digit

contains

  ! Finds the order, counted from 0, of integers or of the bits of reals in double precision. `keys` is overwritten.
  subroutine stable_order(keys, order, scratch, n, is_real, threads) bind(c, name="fortlane_stable_order")
    integer(int64), value :: n, is_real, threads
    integer(int64), intent(inout) :: keys(n)
    integer(int64), intent(out) :: order(n), scratch(n, 2)
    integer(int64) :: i

    !$omp parallel do num_threads(fl_team(team(n, threads)))
    do i = 1, n
      if (is_real /= 0) keys(i) = rank_of_real(keys(i))
      scratch(i, 1) = i - 1
    end do
    call sort_on_team(n, keys, scratch(:, 1), scratch(:, 2), order, .true., threads)
  end subroutine stable_order

  ! Both zeros are equal, and so are all NaNs, which come last.
  pure integer(int64) function rank_of_real(bits)
    integer(int64), intent(in) :: bits

    rank_of_real = min(ibclr(bits, 63), infinity + 1)
    rank_of_real = rank_of_real*merge(1 + 2*shifta(bits, 63), 1_int64, rank_of_real <= infinity)
  end function rank_of_real

  pure integer(int64) function team(n, threads)
    integer(int64), intent(in) :: n, threads

    team = max(min(threads, n/thread_keys), 1_int64)
  end function team

  ! The sorted items end in `new_items` if `across`, and else in `items`. The other three arrays are scratch.
  recursive subroutine sort_on_team(n, keys, items, new_keys, new_items, across, threads)
    integer(int64), value :: n, threads
    integer(int64), intent(inout) :: keys(n), items(n), new_keys(n), new_items(n)
    logical, value :: across
    integer(int64), allocatable :: next(:, :), starts(:)
    integer(int64) :: parts, part, low, high, i, b, m
    type(digit) :: by

    parts = team(n, threads)
    if (parts == 1) then
      call sort(n, keys, items, new_keys, new_items, across)
      return
    end if
    low = keys(1)
    high = low
    !$omp parallel do num_threads(fl_team(parts)) reduction(min: low) reduction(max: high)
    do i = 1, n
      low = min(low, keys(i))
      high = max(high, keys(i))
    end do
    by = highest_digit(low, high, n)
    allocate (next(0:by%last + 8, parts), starts(0:by%last + 1))  ! padded, so that no two threads share a cache line
    !$omp parallel do num_threads(fl_team(parts)) private(i)
    do part = 1, parts
      i = (part - 1)*n/parts
      call count_digits(by, part*n/parts - i, keys(i + 1:), next(:, part))
    end do
    i = 0
    do b = 0, by%last
      starts(b) = i
      do part = 1, parts
        i = i + next(b, part)
        next(b, part) = i - next(b, part)
      end do
    end do
    starts(by%last + 1) = n
    !$omp parallel do num_threads(fl_team(parts)) private(i)
    do part = 1, parts
      i = (part - 1)*n/parts
      call distribute(by, part*n/parts - i, keys(i + 1:), items(i + 1:), next(:, part), new_keys, new_items)
    end do
    if (by%shift == 0) then
      if (.not. across) items = new_items
      return
    end if
    ! A bucket that would keep the other threads waiting gets the whole team.
    do b = 0, by%last
      i = starts(b) + 1
      m = starts(b + 1) - starts(b)
      if (is_large(m)) call sort_on_team(m, new_keys(i:), new_items(i:), keys(i:), items(i:), .not. across, threads)
    end do
    !$omp parallel do num_threads(fl_team(parts)) private(i, m) schedule(dynamic)
    do b = 0, by%last
      i = starts(b) + 1
      m = starts(b + 1) - starts(b)
      if (.not. is_large(m)) call sort(m, new_keys(i:), new_items(i:), keys(i:), items(i:), .not. across)
    end do
  contains
    pure logical function is_large(bucket)
      integer(int64), intent(in) :: bucket

      is_large = bucket > max(n/(4*parts), 2*thread_keys)
    end function is_large
  end subroutine sort_on_team

  recursive subroutine sort(n, keys, items, new_keys, new_items, across)
    integer(int64), value :: n
    integer(int64), intent(inout) :: keys(n), items(n), new_keys(n), new_items(n)
    logical, value :: across
    integer(int64) :: next(0:2**digit_bits), low, high, b, i, m, done
    type(digit) :: by

    if (n <= few) then
      call insert(n, keys, items, new_items, across)
      return
    end if
    low = keys(1)
    high = low
    do i = 2, n
      low = min(low, keys(i))
      high = max(high, keys(i))
    end do
    if (low == high) then
      if (across) new_items = items
      return
    end if
    by = highest_digit(low, high, n)
    call count_digits(by, n, keys, next)
    i = 0
    do b = 0, by%last
      i = i + next(b)
      next(b) = i - next(b)
    end do
    call distribute(by, n, keys, items, next, new_keys, new_items)
    if (by%shift == 0) then
      if (.not. across) items = new_items
      return
    end if
    ! Small buckets that follow each other take one pass of insertion together.
    i = 1
    done = 1
    do b = 0, by%last
      m = next(b) + 1 - i
      if (m > few) then
        call insert(i - done, new_keys(done:), new_items(done:), items(done:), .not. across)
        call sort(m, new_keys(i:), new_items(i:), keys(i:), items(i:), .not. across)
        done = i + m
      end if
      i = i + m
    end do
    call insert(i - done, new_keys(done:), new_items(done:), items(done:), .not. across)
  end subroutine sort

  ! Returns the highest digit in which keys differ, with about as many buckets as keys, or fewer.
  pure type(digit) function highest_digit(low, high, n) result(by)
    integer(int64), intent(in) :: low, high, n
    integer :: span_bits

    span_bits = 65 - leadz(shifta(high, 1) - shifta(low, 1))  ! of halves, since the span itself may overflow
    by%shift = max(span_bits - min(digit_bits, 64 - leadz(n)), 0)
    if (by%shift > 0 .and. n > far_keys) by%shift = span_bits - far_bits
    by%lowest = shifta(low, by%shift)
    by%last = shifta(high, by%shift) - by%lowest
  end function highest_digit

  pure subroutine count_digits(by, n, keys, counts)
    type(digit), value :: by
    integer(int64), value :: n
    integer(int64), intent(in) :: keys(n)
    integer(int64), intent(out) :: counts(0:by%last)
    integer(int64) :: i, b

    counts = 0
    do i = 1, n
      b = shifta(keys(i), iand(by%shift, 63_int64)) - by%lowest
      counts(b) = counts(b) + 1
    end do
  end subroutine count_digits

  ! `next` holds how many places come before each bucket's next one. After the last digit, no key is needed again.
  pure subroutine distribute(by, n, keys, items, next, new_keys, new_items)
    type(digit), value :: by
    integer(int64), value :: n
    integer(int64), intent(in) :: keys(n), items(n)
    integer(int64), intent(inout) :: next(0:by%last)
    ! allow(assumed-size)
    integer(int64), intent(inout) :: new_keys(*), new_items(*)
    integer(int64) :: i, b, to

    do i = 1, n
      b = shifta(keys(i), iand(by%shift, 63_int64)) - by%lowest
      to = next(b) + 1
      next(b) = to
      new_items(to) = items(i)
      if (by%shift > 0) new_keys(to) = keys(i)
    end do
  end subroutine distribute

  pure subroutine insert(n, keys, items, new_items, across)
    integer(int64), value :: n
    integer(int64), intent(inout) :: keys(n), items(n), new_items(n)
    logical, value :: across
    integer(int64) :: i, j, key, item

    do i = 2, n
      key = keys(i)
      if (key >= keys(i - 1)) cycle
      item = items(i)
      do j = i, 2, -1
        if (keys(j - 1) <= key) exit
        keys(j) = keys(j - 1)
        items(j) = items(j - 1)
      end do
      keys(j) = key
      items(j) = item
    end do
    if (across) new_items = items
  end subroutine insert
end module fortlane_sorting
