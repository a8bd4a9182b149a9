! The order in which a batch of iterations is visited: by their keys, which say where each gathers from a large table.
module fortlane_visits
  use fortlane_views, only: i4, i8
  implicit none
  private
  public :: sort_by_keys, are_scattered

  integer, parameter :: key_bits = 16  ! the same in compiler/lanes/visiting_order.py
  integer(i8), parameter :: near_bytes = 2**18  ! a stretch of the tables that stays in the second cache

contains

  ! A stable counting sort.
  pure subroutine sort_by_keys(keys, order)
    integer(i4), intent(inout), contiguous :: keys(:)
    integer(i4), intent(out), contiguous :: order(:)
    integer(i4), allocatable :: starts(:)
    integer :: i, last, bits, total, count

    last = size(keys)
    bits = max(1, min(key_bits, bit_size(last) - leadz(last) - 3))
    allocate (starts(0:2**bits - 1), source=0)
    do i = 1, last
      keys(i) = shiftr(min(keys(i), 2**key_bits - 1), key_bits - bits)
      starts(keys(i)) = starts(keys(i)) + 1
    end do
    total = 0
    do i = 0, 2**bits - 1
      count = starts(i)
      starts(i) = total
      total = total + count
    end do
    do i = 1, last
      starts(keys(i)) = starts(keys(i)) + 1
      order(starts(keys(i))) = i
    end do
  end subroutine sort_by_keys

  ! Whether many of these neighbours gather far apart, in tables of this many bytes.
  pure logical function are_scattered(keys, bytes)
    integer(i4), intent(in) :: keys(:)
    integer(i8), intent(in) :: bytes
    integer(i4), allocatable :: live(:)
    integer(i8) :: near

    live = pack(keys, keys > 0)
    near = max(2_i8**key_bits*near_bytes/bytes, 2_i8**key_bits/64)
    are_scattered = 4*count(abs(live(2:) - live(:size(live) - 1)) > near) > size(keys)
  end function are_scattered
end module fortlane_visits
