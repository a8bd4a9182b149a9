! On the back end "cuda", a loop that has passed its checks is handed to the host, which launches it.
module fortlane_offload
  use, intrinsic :: iso_c_binding, only: c_loc, c_null_ptr, c_ptr
  use fortlane_loops, only: fl_loop, fl_traits, fl_drive, fl_is_safe, fl_runs, fl_trips
  use fortlane_streams, only: random_state
  use fortlane_teams, only: fl_job, fl_work
  use fortlane_trials, only: tally
  use fortlane_views, only: i8, fl_view, fl_use, settings, auto, cuda
  implicit none
  private
  public :: fl_dispatch

  integer(i8), parameter :: launcher = -1, start = 0, serial = 1, finish = 2

  ! runtime/gpu/requests.py declares the same layout. The host leaves the first `left` trips to the CPU.
  type, bind(c) :: request_type
    integer(i8) :: phase, loop
    type(c_ptr) :: views
    integer(i8) :: first, last, step, trips, cost, seed, call_number, left
  end type request_type

  interface
    subroutine ask(number, request) bind(c, name="fortlane_callback")
      import :: i8, request_type
      implicit none
      integer(i8), value :: number
      type(request_type), intent(inout) :: request
    end subroutine ask
  end interface

contains

  ! `number` tells the host which loop this is.
  subroutine fl_dispatch(number, loop, views, uses, traits, work)
    integer(i8), intent(in) :: number
    type(fl_loop), intent(inout) :: loop
    type(fl_view), intent(inout), target, contiguous :: views(:)
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits
    procedure(fl_work) :: work
    type(fl_job) :: job
    type(request_type) :: request
    logical :: safe

    if (settings%backend /= cuda) then
      call fl_drive(loop, views, uses, traits, work)
      return
    end if
    safe = fl_is_safe(loop, views, uses, work, job)
    request = request_type(merge(start, serial, safe), number, c_loc(views), loop%first, loop%last, loop%step, &
                           fl_trips(loop), job%cost, &
                           random_state%seed, random_state%counter - 1, 0)
    call ask(launcher, request)
    if (.not. safe) return
    if (request%left > 0) then
      call run_share(loop, views, uses, traits, work, request%left)
      request%phase = finish
      call ask(launcher, request)
    end if
    tally%cuda = tally%cuda + 1
    fl_runs = fl_runs + 1
    loop%serial = .false.
    loop%first = loop%first + request%trips*loop%step
  end subroutine fl_dispatch

  subroutine run_share(loop, views, uses, traits, work, trips)
    type(fl_loop), intent(in) :: loop
    type(fl_view), intent(inout), target, contiguous :: views(:)
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits
    procedure(fl_work) :: work
    integer(i8), intent(in) :: trips
    type(fl_loop) :: part
    type(fl_traits) :: driven
    type(c_ptr) :: phases

    part = loop
    part%last = loop%first + (trips - 1)*loop%step
    driven = traits
    driven%original_work = 0
    phases = settings%phases
    settings%phases = c_null_ptr  ! they describe the whole loop
    settings%backend = auto
    call fl_drive(part, views, uses, driven, work)
    settings%backend = cuda
    settings%phases = phases
    if (part%serial) error stop "there is no memory for the copies of the threads that share this loop with the GPU"
  end subroutine run_share
end module fortlane_offload
