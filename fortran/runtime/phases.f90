! The caller's phases of a coloured scatter: whether they fit a loop, and for `verify`, whether they are true.
module fortlane_phases
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_int, c_loc
  use fortlane_teams, only: fl_job, team_plan
  use fortlane_views, only: i4, i8, fl_view, fl_use, settings, is_array
  implicit none
  private
  public :: has_phases, require_cover, take_phases, fl_claim

  integer(c_int), parameter :: uncovered = 6, clash = 7  ! as in `fortlane_status`
  integer, parameter :: head = 3  ! runtime/calls/phases.py writes the table: trips, phases, ranges, then the arrays

  ! The last range to update the element at an address.
  type :: claim
    integer(i8) :: address = 0
    integer(i4) :: phase = 0, owner = 0
  end type claim
  type(claim), allocatable :: claims(:)
  integer(i8) :: claimed = 0

  interface
    subroutine refuse(status, first, second) bind(c, name="fortlane_refuse")
      import :: c_int, i8
      implicit none
      integer(c_int), value :: status
      integer(i8), value :: first, second
    end subroutine refuse
  end interface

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
    integer(i8), pointer :: covered

    call c_f_pointer(settings%phases, covered)
    if (covered /= trips) call refuse(uncovered, covered, trips)
  end subroutine require_cover

  subroutine take_phases(plan)
    type(team_plan), intent(inout) :: plan
    integer(i8), pointer, contiguous :: sizes(:), table(:)

    call c_f_pointer(settings%phases, sizes, [head])
    call c_f_pointer(settings%phases, table, [head + sizes(2) + 1 + 2*sizes(3)])
    plan%ends(0:) => table(head + 1:head + sizes(2) + 1)
    plan%ranges(1:2, 1:sizes(3)) => table(head + sizes(2) + 2:)
    if (allocated(claims)) deallocate (claims)
    claimed = 0
  end subroutine take_phases

  ! Ends the call if another range of this phase has updated the element. One thread runs all the ranges.
  subroutine fl_claim(job, element)
    type(fl_job), intent(in) :: job
    !GCC$ attributes no_arg_check :: element
    type(*), intent(in), target :: element
    integer(i8) :: address, place

    if (.not. allocated(claims)) allocate (claims(1021))
    if (2*claimed > size(claims, kind=i8)) call grow()
    address = transfer(c_loc(element), address)
    place = place_of(address)
    if (claims(place)%address == 0) claimed = claimed + 1
    if (claims(place)%phase == job%phase .and. claims(place)%owner /= job%chunk) then
      call refuse(clash, claims(place)%owner - 1_i8, job%chunk - 1_i8)
    end if
    claims(place) = claim(address, job%phase, job%chunk)
  end subroutine fl_claim

  ! The multiplier keeps neighbouring elements apart, which would otherwise fill long runs of places.
  pure integer(i8) function place_of(address) result(place)
    integer(i8), intent(in) :: address

    place = modulo(modulo(address, 2147483647_i8)*1583458089_i8, size(claims, kind=i8)) + 1
    do while (claims(place)%address /= 0 .and. claims(place)%address /= address)
      place = modulo(place, size(claims, kind=i8)) + 1
    end do
  end function place_of

  subroutine grow()
    type(claim), allocatable :: old(:)
    integer(i8) :: i

    call move_alloc(claims, old)
    allocate (claims(2*size(old, kind=i8) + 1))
    do i = 1, size(old, kind=i8)
      if (old(i)%address /= 0) claims(place_of(old(i)%address)) = old(i)
    end do
  end subroutine grow
end module fortlane_phases
