! A view tells a parallel loop where one variable is. The user's routine fills one in for each that the loop touches.
module fortlane_views
  use, intrinsic :: iso_c_binding, only: c_funloc, c_int16_t, c_int32_t, c_int64_t, c_intptr_t, c_loc, c_null_ptr, c_ptr
  use fortlane_abi, only: fl_settings, fl_view, max_rank
  implicit none
  private
  public :: i4, i8, fl_view, fl_use, fl_scalar, fl_shape, fl_place, fl_place_objects, fl_scattered
  public :: fl_hold, fl_hold_target, fl_type_in, type_slot
  public :: settings, place, any_overlap, is_array
  public :: fl_unused, fl_read, fl_written, fl_copied, fl_summed, fl_stamps

  integer, parameter :: i4 = c_int32_t, i8 = c_int64_t

  ! What a loop does with a variable. Each further thread gets a copy of an fl_copied or fl_summed one.
  ! An fl_stamps array holds, for each element of a copy, the number of the last chunk that wrote it.
  integer, parameter :: fl_unused = 0, fl_read = 1, fl_written = 2, fl_copied = 3, fl_summed = 4, fl_stamps = 5

  ! A scalar has no use for its bounds, so these two hold its value, if it has no memory, and its dynamic type.
  integer, parameter :: value_slot = max_rank - 1, type_slot = max_rank

  type :: fl_use
    integer(i4) :: role
    integer(i4) :: pinned = 0
    logical :: accumulated = .false., can_be_atomic = .false., rounds = .false.
    logical :: scratch = .false.  ! each iteration writes an element before it reads it
  end type fl_use

  type(fl_settings), bind(c, name="fortlane_current_settings"), target :: settings
  !$omp threadprivate(settings)

  ! Only a call without an interface takes any procedure, since `c_funloc` does not under -std=f2008.
  ! gfortran would compare the arguments of such calls, unless they go through a pointer.
  procedure(), pointer, protected :: fl_hold_target => hold_target

  interface
    pure subroutine fl_place_objects(view, first, last)
      import :: fl_view
      implicit none
      type(fl_view), intent(inout) :: view
      class(*), intent(in), target :: first, last
    end subroutine fl_place_objects
  end interface

contains

  pure subroutine fl_scalar(view, bits, variable)
    type(fl_view), intent(inout) :: view
    integer(i8), value :: bits
    !GCC$ attributes no_arg_check :: variable
    type(*), intent(in), target :: variable

    view%exists = .true.
    view%bytes = bits/8
    view%count = 1
    view%address = c_loc(variable)
  end subroutine fl_scalar

  ! Makes a view of an integer that the view itself holds.
  pure subroutine fl_hold(view, number)
    type(fl_view), intent(inout), target :: view
    integer(i8), value :: number

    view%lower(value_slot) = number
    call fl_scalar(view, storage_size(number, i8), view%lower(value_slot))
  end subroutine fl_hold

  subroutine hold_target(view, code)
    type(fl_view), intent(inout) :: view
    procedure() :: code

    call fl_hold(view, transfer(c_funloc(code), 0_i8))
  end subroutine hold_target

  ! Returns the address of the table of an object's type, or zero if the object does not exist.
  pure integer(i8) function fl_type_in(view)
    type(fl_view), intent(in) :: view

    fl_type_in = view%upper(type_slot)
  end function fl_type_in

  pure subroutine fl_shape(view, bits, rank, lower, upper)
    type(fl_view), intent(inout) :: view
    integer(i8), value :: bits, rank
    integer(i8), intent(in) :: lower(rank), upper(rank)

    view%exists = .true.
    view%bytes = bits/8
    view%rank = int(rank, c_int16_t)
    view%lower(:rank) = lower
    view%upper(:rank) = upper
    view%count = product(max(upper - lower + 1, 0_i8))
  end subroutine fl_shape

  pure subroutine fl_place(view, first, last)
    type(fl_view), intent(inout) :: view
    !GCC$ attributes no_arg_check :: first, last
    type(*), intent(in), target :: first, last

    call place(view, number_of(c_loc(first)), number_of(c_loc(last)))
  end subroutine fl_place

  ! A pointer to one component of each element claims to be contiguous, so the distance is checked too.
  pure subroutine place(view, first, last)
    type(fl_view), intent(inout) :: view
    integer(c_intptr_t), intent(in) :: first, last

    view%address = transfer(first, view%address)
    if (last - first /= (view%count - 1)*view%bytes) call fl_scattered(view)
  end subroutine place

  pure subroutine fl_scattered(view)
    type(fl_view), intent(inout) :: view

    view%contiguous = .false.
    view%address = c_null_ptr
  end subroutine fl_scattered

  elemental logical function is_array(view)
    type(fl_view), intent(in) :: view

    is_array = view%count /= 1 .or. view%upper(1) >= view%lower(1)
  end function is_array

  pure integer(c_intptr_t) function number_of(address)
    type(c_ptr), intent(in) :: address

    number_of = transfer(address, number_of)
  end function number_of

  ! Returns whether a variable that the loop writes shares memory with any other that it touches.
  pure logical function any_overlap(views, uses, counts)
    type(fl_view), intent(in) :: views(:)
    type(fl_use), intent(in) :: uses(:)
    integer(i8), intent(in) :: counts(:)
    integer(i8) :: start(size(views)), finish(size(views))
    integer :: i, j

    do i = 1, size(views)
      start(i) = number_of(views(i)%address)
      finish(i) = start(i) + merge(0_i8, counts(i)*views(i)%bytes, any(uses(i)%role == [fl_unused, fl_stamps]))
    end do
    any_overlap = .false.
    do i = 1, size(views)
      if (uses(i)%role < fl_written) cycle
      do j = 1, size(views)
        if (j /= i .and. max(start(i), start(j)) < min(finish(i), finish(j))) any_overlap = .true.
      end do
    end do
  end function any_overlap
end module fortlane_views
