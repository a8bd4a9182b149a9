! The checked run of `verify`: scratch starts out as poison, so that a read before a write shows in the results.
module fortlane_poison
  use, intrinsic :: iso_c_binding, only: c_bool, c_f_pointer
  use, intrinsic :: iso_fortran_env, only: real64
  use fortlane_abi, only: poison
  use fortlane_views, only: i4, i8, fl_view
  implicit none
  private
  public :: fl_nan, zoning, saved_words, poison_scratch, poison_stack, restore_unwritten

  real(real64), protected :: fl_nan = transfer([poison, poison], 1.0_real64)

  ! While it is set, what this thread allocates is poisoned and lies between guard zones.
  logical(c_bool), bind(c, name="fortlane_zoning") :: zoning = .false.
  !$omp threadprivate(zoning)

  type :: saved_words
    integer(i4), allocatable :: words(:)
  end type saved_words

contains

  subroutine poison_scratch(view, saved)
    type(fl_view), intent(in) :: view
    type(saved_words), intent(out) :: saved
    integer(i4), pointer, contiguous :: words(:)

    call c_f_pointer(view%address, words, [view%count*view%bytes/4])
    saved%words = words
    words = poison
  end subroutine poison_scratch

  ! Fills the 256 KiB in which the next routine that the caller calls will keep its arrays.
  subroutine poison_stack()
    integer(i8), volatile :: words(2**15)

    words = transfer([poison, poison], 0_i8)
  end subroutine poison_stack

  ! An element that no iteration of a chunk has written keeps its earlier value.
  subroutine restore_unwritten(view, saved)
    type(fl_view), intent(in) :: view
    type(saved_words), intent(in) :: saved
    integer(i4), pointer, contiguous :: words(:)

    call c_f_pointer(view%address, words, [view%count*view%bytes/4])
    where (words == poison) words = saved%words
  end subroutine restore_unwritten
end module fortlane_poison
