! The caller's phases of a coloured scatter: whether they fit a loop, and for `verify`, whether they are true.
module fortlane_phases
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_loc
  use fortlane_abi, only: fl_phase_table, fl_refuse, status_clash, status_uncovered
  use fortlane_jobs, only: fl_job, team_plan
  use fortlane_views, only: i4, i8, fl_view, fl_use, settings, is_array
  implicit none
  private
  public :: has_phases, require_cover, take_phases, fl_claim

  ! An entry of a hash table: the last range to update the element at an address.
  type :: writer
    integer(i8) :: address = 0
    integer(i4) :: phase = 0, owner = 0
  end type writer
  type(writer), allocatable :: writers(:)
  integer(i8) :: filled = 0

contains

  ! Phases are for the loops that accumulate into an array.
  pure logical function has_phases(views, uses)
    type(fl_view), intent(in) :: views(:)
    type(fl_use), intent(in) :: uses(:)

    has_phases = c_associated(settings%phases)
    if (has_phases) has_phases = any(uses%accumulated .and. is_array(views))
  end function has_phases

  ! Ends the call, unless the phases hold this many iterations.
  subroutine require_cover(trips)
    integer(i8), intent(in) :: trips
    type(fl_phase_table), pointer :: table

    call c_f_pointer(settings%phases, table)
    if (table%trips /= trips) call fl_refuse(status_uncovered, table%trips, trips)
  end subroutine require_cover

  subroutine take_phases(plan)
    type(team_plan), intent(inout) :: plan
    type(fl_phase_table), pointer :: table
    integer(i8), pointer, contiguous :: ends(:)

    call c_f_pointer(settings%phases, table)
    call c_f_pointer(table%ends, ends, [table%phases + 1])
    plan%ends(0:) => ends
    call c_f_pointer(table%ranges, plan%ranges, [2_i8, plan%ends(table%phases)])
    if (allocated(writers)) deallocate (writers)
    filled = 0
  end subroutine take_phases

  ! Ends the call if another range of this phase has updated the element. One thread runs all the ranges.
  subroutine fl_claim(job, element)
    type(fl_job), intent(in) :: job
    !GCC$ attributes no_arg_check :: element
    type(*), intent(in), target :: element
    integer(i8) :: address, place

    if (.not. allocated(writers)) allocate (writers(1021))
    if (2*filled > size(writers, kind=i8)) call grow()
    address = transfer(c_loc(element), address)
    place = place_of(address)
    if (writers(place)%address == 0) filled = filled + 1
    if (writers(place)%phase == job%phase .and. writers(place)%owner /= job%chunk) then
      call fl_refuse(status_clash, writers(place)%owner - 1_i8, job%chunk - 1_i8)
    end if
    writers(place) = writer(address, job%phase, job%chunk)
  end subroutine fl_claim

  ! The multiplier keeps neighbouring elements apart, which would otherwise fill long runs of places.
  pure integer(i8) function place_of(address) result(place)
    integer(i8), intent(in) :: address

    place = modulo(modulo(address, 2147483647_i8)*1583458089_i8, size(writers, kind=i8)) + 1
    do while (writers(place)%address /= 0 .and. writers(place)%address /= address)
      place = modulo(place, size(writers, kind=i8)) + 1
    end do
  end function place_of

  subroutine grow()
    type(writer), allocatable :: old(:)
    integer(i8) :: i

    call move_alloc(writers, old)
    allocate (writers(2*size(old, kind=i8) + 1))
    do i = 1, size(old, kind=i8)
      if (old(i)%address /= 0) writers(place_of(old(i)%address)) = old(i)
    end do
  end subroutine grow
end module fortlane_phases
