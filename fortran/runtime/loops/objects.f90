! An object with type-bound procedures cannot be passed as `type(*)`, and only `loc` gives a polymorphic one's address.
! `loc` counts as impure though it has no effect, so this stands outside the module that declares it pure.
! allow(procedure-not-in-module)
subroutine fl_place_objects(view, first, last)
  use fortlane_views, only: fl_view, place
  implicit none
  type(fl_view), intent(inout) :: view
  class(*), intent(in), target :: first, last

  call place(view, loc(first), loc(last))
end subroutine fl_place_objects
