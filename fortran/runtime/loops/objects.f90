! An object with type-bound procedures cannot be passed as `type(*)`, so callers pass these two as `class(*)`.
! gfortran passes that as the address of the data, followed by that of the table of the object's type.
! allow(procedure-not-in-module)
subroutine fl_place_objects(view, first, last)
  use, intrinsic :: iso_c_binding, only: c_intptr_t
  use fortlane_views, only: fl_view, place, type_slot
  implicit none
  type(fl_view), intent(inout) :: view
  integer(c_intptr_t), intent(in) :: first(2), last(2)

  call place(view, first(1), last(1))
  if (view%rank == 0) view%upper(type_slot) = first(2)
end subroutine fl_place_objects
