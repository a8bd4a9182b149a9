! On the back end "cuda", a loop that has passed its checks is handed to the host, which launches it.
module fortlane_offload
  use, intrinsic :: iso_c_binding, only: c_loc, c_null_ptr, c_ptr
  use fortlane_abi, only: fl_ask_host, fl_nanoseconds, fl_launch_request, fl_random_state, backend_auto, backend_cuda, &
                          launch_step_start, launch_step_serial, launch_step_finish, request_launch, &
                          way_cuda, fl_trial, in_place_process, way_asked
  use fortlane_jobs, only: fl_job, fl_work
  use fortlane_loops, only: fl_loop, fl_race, fl_traits, fl_count, fl_drive, fl_is_safe, fl_runs, fl_trips
  use fortlane_trials, only: fl_in_copy, visit
  use fortlane_views, only: i8, fl_view, fl_use, settings
  implicit none
  private
  public :: fl_dispatch

contains

  ! Runs a loop on the CPU or on the GPU, as the settings say. `number` tells the host which loop this is.
  subroutine fl_dispatch(number, loop, views, uses, traits, work, race)
    integer(i8), intent(in) :: number
    type(fl_loop), intent(inout) :: loop
    type(fl_view), intent(inout), target, contiguous :: views(:)
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits
    procedure(fl_work) :: work
    type(fl_race), intent(inout) :: race
    type(fl_job) :: job
    type(fl_launch_request), target :: request
    logical :: safe

    if (fl_trial%in_place == in_place_process) then
      if (.not. fl_is_safe(loop, views, uses, work, job)) return
      call visit(loop, job)
      if (.not. fl_in_copy) then
        call fl_count(loop, way_asked, 1, .false.)
        return
      end if
    end if
    if (settings%backend /= backend_cuda) then
      call fl_drive(loop, views, uses, traits, work, race)
      return
    end if
    safe = fl_is_safe(loop, views, uses, work, job)
    request = fl_launch_request(stage=merge(launch_step_start, launch_step_serial, safe), loop=number, &
                                views=c_loc(views), first=loop%first, last=loop%last, step=loop%step, &
                                trips=fl_trips(loop), cost=job%cost, seed=fl_random_state%seed, &
                                call=fl_random_state%counter - 1, &
                                may_exit=merge(1, 0, job%may_exit .or. traits%prints), left=0, way=way_cuda)
    call fl_ask_host(request_launch, number, c_loc(request))
    if (.not. safe) return
    if (request%way /= way_cuda) then
      call fl_count(loop, int(request%way), 1, .false.)
      return
    end if
    if (request%left > 0) then
      call run_share(loop, views, uses, traits, work, race, request%left)
      request%stage = launch_step_finish
      call fl_ask_host(request_launch, number, c_loc(request))
    end if
    call fl_count(loop, way_cuda, 0, .false.)
    loop%started = 0  ! the GPU may still be at work, so this run has no time
    fl_runs = fl_runs + 1
    loop%serial = .false.
    loop%first = loop%first + request%trips*loop%step
  end subroutine fl_dispatch

  ! Runs the first `trips` of a loop on the CPU, while the GPU runs the rest.
  subroutine run_share(loop, views, uses, traits, work, race, trips)
    type(fl_loop), intent(in) :: loop
    type(fl_view), intent(inout), target, contiguous :: views(:)
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits
    procedure(fl_work) :: work
    type(fl_race), intent(inout) :: race
    integer(i8), intent(in) :: trips
    type(fl_loop) :: part
    type(fl_traits) :: driven
    type(c_ptr) :: phases

    part = loop
    if (part%started /= 0) part%started = fl_nanoseconds()
    part%last = loop%first + (trips - 1)*loop%step
    driven = traits
    driven%original_work = 0
    phases = settings%phases
    settings%phases = c_null_ptr  ! they describe the whole loop
    settings%backend = backend_auto
    call fl_drive(part, views, uses, driven, work, race)
    settings%backend = backend_cuda
    settings%phases = phases
    if (part%serial) error stop "there is no memory for the copies of the threads that share this loop with the GPU"
  end subroutine run_share
end module fortlane_offload
