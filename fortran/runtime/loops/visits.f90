! Orders of iterations: that in which a batch gathers from large tables, and that in which a log is replayed.
module fortlane_visits
  use, intrinsic :: iso_c_binding, only: c_bool
  use fortlane_abi, only: key_bits
  use fortlane_views, only: i4, i8
  implicit none
  private
  public :: fl_order, sort_by_keys, are_scattered, fill_groups

  integer(i8), parameter :: near_bytes = 2**18  ! a stretch of the tables that stays in the second cache
  integer, parameter :: smallest_group = 8

contains

  ! Finds the stable order of keys that are small and not negative, by a counting sort.
  pure subroutine fl_order(keys, order)
    integer(i8), intent(in) :: keys(:)
    integer(i8), allocatable, intent(out) :: order(:)
    integer(i8), allocatable :: starts(:)
    integer(i8) :: i

    allocate (order(size(keys, kind=i8)))
    allocate (starts(0:max(maxval(keys), 0_i8) + 1), source=0_i8)
    do i = 1, size(keys, kind=i8)
      starts(keys(i) + 1) = starts(keys(i) + 1) + 1
    end do
    do i = 1, ubound(starts, 1, i8)
      starts(i) = starts(i) + starts(i - 1)
    end do
    do i = 1, size(keys, kind=i8)
      starts(keys(i)) = starts(keys(i)) + 1
      order(starts(keys(i))) = i
    end do
  end subroutine fl_order

  ! Orders a batch by the highest bits of its keys, so few that about eight iterations share each value.
  pure subroutine sort_by_keys(keys, order)
    integer(i4), intent(in), contiguous :: keys(:)
    integer(i4), allocatable, intent(out) :: order(:)
    integer(i8), allocatable :: coarse(:), sorted(:)
    integer :: bits

    bits = max(1, min(key_bits, bit_size(bits) - leadz(size(keys)) - 3))
    coarse = shiftr(min(keys, 2**key_bits - 1), key_bits - bits)
    call fl_order(coarse, sorted)
    order = int(sorted, i4)
  end subroutine sort_by_keys

  ! Returns whether enough iterations share each key for groups to beat lanes that walk on their own.
  pure logical function fill_groups(keys)
    integer(i4), intent(in) :: keys(:)
    logical(c_bool) :: is_used(0:2**key_bits - 1)
    integer :: i

    is_used = .false.
    do i = 1, size(keys)
      is_used(max(0, min(keys(i), ubound(is_used, 1)))) = .true.
    end do
    fill_groups = size(keys) > 0 .and. size(keys) >= smallest_group*count(is_used)
  end function fill_groups

  ! Returns whether many of these neighbours gather far apart, in tables of this many bytes.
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
