! What generated shims share. A shim takes one array of slots, a slot for each argument.
module fortlane_shims
  use, intrinsic :: iso_c_binding, only: c_int64_t, c_ptr
  use fortlane_abi, only: fl_slot, fl_require_shape, fl_require_length, fl_callback, fl_interrupted, fl_rethrow, &
                          fl_end_program
  implicit none
  private
  public :: fl_slot, fl_describe, fl_stride, fl_require_shape, fl_require_length, fl_callback, fl_release
  public :: fl_interrupted, fl_rethrow, fl_end_program, fl_require_room, fl_chosen

  interface
    subroutine fl_release(address) bind(C, name="free")
      import :: c_ptr
      implicit none
      type(c_ptr), value :: address
    end subroutine fl_release

    ! The number of the thunk through which this thread has just entered a trampoline.
    integer(c_int64_t) function fl_chosen() bind(C, name="fortlane_chosen")
      import :: c_int64_t
      implicit none
    end function fl_chosen
  end interface

contains

  ! Say where a variable is, as if it were contiguous. `bounds` holds the lower bounds, then the upper ones.
  subroutine fl_describe(slot, address, bits, bounds)
    type(fl_slot), intent(inout) :: slot
    integer(c_int64_t), intent(in) :: address, bits
    integer(c_int64_t), intent(in), optional :: bounds(:)
    integer(c_int64_t) :: step
    integer :: i

    slot%address = transfer(address, slot%address)
    slot%length = bits/8
    slot%rank = 0
    if (present(bounds)) slot%rank = size(bounds)/2
    step = slot%length
    do i = 1, int(slot%rank)
      slot%lower(i) = bounds(i)
      slot%extent(i) = max(bounds(slot%rank + i) - bounds(i) + 1, 0_c_int64_t)
      slot%stride(i) = step
      step = step*slot%extent(i)
    end do
  end subroutine fl_describe

  ! Correct one stride, given the address of the second element along that dimension.
  subroutine fl_stride(slot, dimension, second)
    type(fl_slot), intent(inout) :: slot
    integer(c_int64_t), intent(in) :: dimension, second

    if (slot%extent(dimension) > 1) slot%stride(dimension) = second - transfer(slot%address, second)
    ! Only an undefined pointer has elements and a stride of zero, which `verify` must see even with one element.
    if (second == transfer(slot%address, second) .and. all(slot%extent(:slot%rank) > 0)) slot%stride(dimension) = 0
  end subroutine fl_stride

  ! Stop if an array with these extents has more elements than any address space has bytes.
  subroutine fl_require_room(extents)
    integer(c_int64_t), intent(in) :: extents(:)

    if (any(extents <= 0)) return
    if (sum(log(real(extents))) > 47*log(2.0)) error stop "the result of the function is more than any memory holds"
  end subroutine fl_require_room

end module fortlane_shims
