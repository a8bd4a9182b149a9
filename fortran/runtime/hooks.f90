! What the head of a HOOK uses to hand its arguments to a replacement.
module fortlane_hooks
  use, intrinsic :: iso_c_binding, only: c_bool
  use fortlane_views, only: i8, fl_view
  implicit none
  private
  public :: fl_replaced, fl_hook, fl_forget

  integer, parameter :: max_hooks = 1024  ! the same in compiler/bindings/hooks.py

  logical(c_bool), bind(c, name="fortlane_replaced") :: fl_replaced(max_hooks) = .false.

  ! Declared pure so that a pure routine may be a hook. C takes a plain address.
  ! allow(assumed-size, assumed-size-character-intent)
  interface
    pure subroutine fl_hook(number, views) bind(c, name="fortlane_hook")
      import :: i8, fl_view
      implicit none
      integer(i8), value :: number
      type(fl_view), intent(inout) :: views(*)
    end subroutine fl_hook
  end interface

contains

  pure subroutine fl_forget(views)
    type(fl_view), intent(inout) :: views(:)

    views%exists = .false.
    views%count = 0
  end subroutine fl_forget
end module fortlane_hooks
