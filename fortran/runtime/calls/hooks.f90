! What the head of a HOOK uses to hand its arguments to a replacement.
module fortlane_hooks
  use, intrinsic :: iso_c_binding, only: c_bool
  use fortlane_abi, only: fl_hook, fl_view, max_hooks
  implicit none
  private
  public :: fl_replaced, fl_hook, fl_forget

  logical(c_bool), bind(c, name="fortlane_replaced") :: fl_replaced(max_hooks) = .false.

contains

  pure subroutine fl_forget(views)
    type(fl_view), intent(inout) :: views(:)

    views%exists = .false.
    views%count = 0
  end subroutine fl_forget
end module fortlane_hooks
