! Scratch arrays that are too large for the stack, or whose size is known only at the call. A thread keeps its memory.
module fortlane_scratch_memory
  use, intrinsic :: iso_c_binding, only: c_int8_t, c_intptr_t, c_loc, c_ptr
  use fortlane_poison, only: zoning
  use fortlane_views, only: i4, i8
  implicit none
  private
  public :: scratch, free_scratch, take_spare, keep_spare

  integer(i8), parameter :: line = 64  ! bytes of a cache line
  integer(i8), parameter :: largest_spare = 2_i8**26  ! bytes

  type :: buffer
    integer(c_int8_t), allocatable :: bytes(:)
  end type buffer

  type(buffer), allocatable, target :: kept(:)
  integer(c_int8_t), allocatable :: spare(:)
  !$omp threadprivate(kept, spare)

  interface
    subroutine release_at_thread_exit() bind(c, name="fortlane_release_at_thread_exit")
      implicit none
    end subroutine release_at_thread_exit
  end interface

contains

  ! Returns aligned memory for the array of this number. Under `verify` it is new each time, and so holds poison.
  type(c_ptr) function scratch(number, bytes) bind(c, name="fortlane_scratch")
    integer(i4), value :: number
    integer(i8), value :: bytes
    integer(c_intptr_t) :: start

    if (.not. allocated(kept)) then
      allocate (kept(0))
      call release_at_thread_exit()
    end if
    if (number > size(kept)) call grow(number)
    associate (own => kept(number))
      if (allocated(own%bytes)) then
        if (zoning .or. size(own%bytes, kind=i8) < bytes + line) deallocate (own%bytes)
      end if
      if (.not. allocated(own%bytes)) allocate (own%bytes(bytes + line))
      start = transfer(c_loc(own%bytes), start)
    end associate
    scratch = transfer(start + modulo(-start, line), scratch)
  end function scratch

  subroutine free_scratch() bind(c, name="fortlane_free_scratch")
    if (allocated(kept)) deallocate (kept)
    if (allocated(spare)) deallocate (spare)
  end subroutine free_scratch

  ! Hands over the memory that this thread last gave to `keep_spare`, if any. New memory costs a fault for each page.
  subroutine take_spare(bytes)
    integer(c_int8_t), allocatable, intent(out) :: bytes(:)

    call move_alloc(spare, bytes)
  end subroutine take_spare

  subroutine keep_spare(bytes)
    integer(c_int8_t), allocatable, intent(inout) :: bytes(:)

    if (.not. allocated(bytes)) return
    if (size(bytes, kind=i8) > largest_spare) return
    call release_at_thread_exit()
    call move_alloc(bytes, spare)
  end subroutine keep_spare

  ! The arrays that are in use stay where they are.
  subroutine grow(count)
    integer(i4), intent(in) :: count
    type(buffer), allocatable :: longer(:)
    integer :: i

    allocate (longer(2*count))
    do i = 1, size(kept)
      call move_alloc(kept(i)%bytes, longer(i)%bytes)
    end do
    call move_alloc(longer, kept)
  end subroutine grow
end module fortlane_scratch_memory
