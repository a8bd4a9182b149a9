! What generated code uses of the run time, and the checks before a loop runs in parallel.
module fortlane_loops
  use, intrinsic :: iso_c_binding, only: c_associated, c_loc, c_null_ptr
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use omp_lib, only: omp_get_active_level, omp_get_max_active_levels, omp_set_max_active_levels
  use fortlane_abi, only: fl_add_to_record, fl_adopt_default_settings, fl_counters, fl_nanoseconds, fl_needs_original, &
                          fl_rethrow, fl_random_state, fl_trial, backend_auto, backend_cuda, backend_original, &
                          no_entry, scatter_ordered, scatter_replicated, ways, way_asked, way_unwanted, way_nested, &
                          way_empty, way_small, way_environment, way_layout, way_guard, way_overlap, way_memory, &
                          way_undo, way_exit, fl_abandon, max_saved_locals, &
                          way_threads
  use fortlane_jobs, only: fl_job, fl_loop, fl_work, team_plan, fl_resolve, fl_check, fl_threads, fl_lanes, fl_clear, &
                           fl_merge, fl_keys, fl_bound, take_runner, first_exit, no_exit, fl_note_exit, fl_is_undone
  use fortlane_phases, only: fl_claim, has_phases, require_cover
  use fortlane_plans, only: fl_traits, make_plan
  use fortlane_poison, only: fl_nan
  use fortlane_races, only: fl_race, undecided
  use fortlane_streams, only: fl_call_number, fl_uniform4, fl_uniform8, fl_random_number, fl_streaming, &
                              fl_random_normal, fl_open_streams, fl_enter_stream, fl_close_streams
  use fortlane_teams, only: run_team
  use fortlane_trials, only: on_trial, fl_in_copy, fl_end_trial
  use fortlane_views, only: i4, i8, fl_view, fl_use, fl_scalar, fl_shape, fl_place, fl_place_objects, &
                            fl_scattered, fl_hold, fl_hold_target, fl_type_in, settings, any_overlap, &
                            fl_unused, fl_read, fl_written, fl_copied, fl_summed, fl_stamps
  use fortlane_visits, only: fl_order
  use fortlane_waves, only: run_waves, plan_resumption, patience
  implicit none
  private
  public :: fl_loop, fl_traits, fl_launcher, fl_sharer, fl_has_copies, fl_begin, fl_drive, fl_entry, fl_hidden, fl_runs
  public :: fl_is_ordered, fl_is_safe, fl_trial, fl_infinity, fl_nan, fl_claim, fl_trips, fl_zero, fl_one
  public :: fl_open_streams, fl_enter_stream, fl_close_streams, fl_count, fl_end, fl_random_normal
  public :: fl_uniform4, fl_uniform8, fl_random_number, fl_streaming, fl_call_number, fl_random_state, fl_race
  public :: fl_bound, fl_note_exit, fl_is_undone, fl_abandon, fl_resume, fl_saved, fl_blank
  public :: fl_job, fl_order, fl_resolve, fl_check, fl_threads, fl_lanes, fl_clear, fl_merge, fl_keys
  public :: fl_lead, fl_in_copy, fl_end_trial
  public :: fl_view, fl_use, fl_scalar, fl_shape, fl_place, fl_place_objects, fl_scattered
  public :: fl_hold, fl_hold_target, fl_type_in
  public :: fl_unused, fl_read, fl_written, fl_copied, fl_summed, fl_stamps

  integer, parameter :: no_reason = -1  ! to leave a loop to the original
  real(real64), protected :: fl_infinity = transfer(9218868437227405312_i8, 1.0_real64)
  ! The compiler must not know these values, or it would fold what the original does not.
  integer(i4), protected :: fl_zero = 0
  real(real32), protected :: fl_one = 1

  ! Where the saved locals of callees are, once each callee has run.
  type(fl_view) :: fl_saved(max_saved_locals) = fl_view(c_null_ptr, 0, 0, 0, 0, 0, .false., .false., 0)
  type(fl_view), parameter :: fl_blank = fl_view(address=c_null_ptr, count=0, bytes=0, lower=1, upper=0, rank=0, &
                                                 how=scatter_replicated, exists=.false., contiguous=.true.)

  ! 1 while this thread runs a loop for all of a region of the code's own, and the nesting that was allowed before.
  integer :: leading_level = 0, outer_levels = 1
  !$omp threadprivate(leading_level, outer_levels)
  ! How many loops have run in a driver, rather than as the original.
  integer(i8), bind(c, name="fortlane_driven_loops") :: fl_runs = 0

  ! Declared pure so that a pure routine may hold a migrated loop: it does what the loop would have done.
  abstract interface
    pure subroutine fl_launcher(loop, views) bind(c)
      import :: fl_loop, fl_view
      implicit none
      type(fl_loop), intent(inout) :: loop
      ! allow(assumed-size, assumed-size-character-intent)
      type(fl_view), intent(inout) :: views(*)
    end subroutine fl_launcher

    subroutine fl_sharer(views) bind(c)
      import :: fl_view
      implicit none
      ! allow(assumed-size, assumed-size-character-intent)
      type(fl_view), intent(inout) :: views(*)
    end subroutine fl_sharer
  end interface

  interface
    pure integer(i4) function level() bind(c, name="omp_get_level")
      import :: i4
      implicit none
    end function level
  end interface

  ! The compiler must not know these values, or it would fold what the original does not.
  interface fl_hidden
    module procedure hidden_integer, hidden_long, hidden_single, hidden_double
  end interface fl_hidden

contains

  ! Lets an op start a team within the code's own region, whose other threads wait meanwhile, or ends that.
  subroutine fl_lead(starts)
    logical(i4), intent(in) :: starts

    leading_level = merge(1, 0, starts)
    if (starts) outer_levels = omp_get_max_active_levels()
    call omp_set_max_active_levels(max(outer_levels, merge(omp_get_active_level() + 1, 0, starts)))
  end subroutine fl_lead

  pure integer(i8) function fl_entry()
    fl_entry = abs(settings%entry)
  end function fl_entry

  pure logical function fl_is_ordered()
    fl_is_ordered = settings%scatter == scatter_ordered .or. fl_trial%in_order /= 0
  end function fl_is_ordered

  pure integer(i8) function fl_trips(loop)
    type(fl_loop), intent(in) :: loop

    fl_trips = (loop%last - loop%first + loop%step)/loop%step
  end function fl_trips

  ! Decides whether the call site should fill in its views, and clears them if so. Phases are checked on every back end.
  ! Under "auto", fewer than `fewest` trips would not pay for the views.
  pure subroutine fl_begin(loop, views, fewest, number)
    type(fl_loop), intent(inout) :: loop
    type(fl_view), intent(inout) :: views(:)
    integer(i8), intent(in) :: fewest, number
    integer :: way

    if (settings%entry == no_entry) call fl_adopt_default_settings()
    loop%serial = .true.
    loop%resume = loop%first - loop%step
    loop%started = 0
    if (c_associated(fl_counters%records)) then
      loop%number = number
      loop%started = fl_nanoseconds()
    end if
    way = reason_for_original(loop, fewest)
    loop%wanted = way == no_reason
    if (.not. loop%wanted) then
      call fl_count(loop, way, 1, .false.)
      return
    end if
    views = fl_blank
  end subroutine fl_begin

  pure integer function reason_for_original(loop, fewest) result(way)
    type(fl_loop), intent(in) :: loop
    integer(i8), intent(in) :: fewest

    if (settings%backend == backend_original .and. .not. c_associated(settings%phases)) then
      way = way_asked
    else if (.not. loop%wanted .or. loop%step == 0) then
      way = way_unwanted
    else if (fl_streaming() .or. level() > leading_level) then
      way = way_nested
    else if (fl_trips(loop) <= 0) then
      way = way_empty
    else if (settings%backend /= backend_auto .or. fl_trips(loop) >= fewest .or. c_associated(settings%phases)) then
      way = no_reason
    else
      way = merge(no_reason, way_small, on_trial())
    end if
  end function reason_for_original

  ! Counts a run of the loop, if a profile is open.
  pure subroutine fl_count(loop, way, team, has_raced)
    type(fl_loop), intent(inout) :: loop
    integer(i4), intent(in) :: way, team
    logical, intent(in) :: has_raced

    if (loop%started == 0) return
    loop%record = loop%number*ways + way
    call fl_add_to_record(loop%record, 1_i8, merge(1_i8, 0_i8, has_raced), int(team, i8), 0_i8)
  end subroutine fl_count

  ! Adds the time of a run that has been counted.
  pure subroutine fl_end(loop)
    type(fl_loop), intent(inout) :: loop

    if (loop%started /= 0) call fl_add_to_record(loop%record, 0_i8, 0_i8, 0_i8, loop%started)
    loop%started = 0
  end subroutine fl_end

  ! Completes the views, and makes the run-time checks.
  logical function fl_is_safe(loop, views, uses, work, job)
    type(fl_loop), intent(inout) :: loop
    type(fl_view), intent(inout), target, contiguous :: views(:)
    type(fl_use), intent(in) :: uses(:)
    procedure(fl_work) :: work
    type(fl_job), intent(out) :: job
    integer(i8), target :: reaches(size(views))
    integer :: task, way

    way = way_environment
    reaches = 0
    job = fl_job(work, views, null(), loop%first, loop%last, loop%step, reaches=reaches)
    job%safe = fl_needs_original(merge(1, 0, settings%backend == backend_cuda)) == 0
    do task = fl_resolve, fl_check
      if (.not. job%safe) exit
      way = way_layout
      job%safe = all(views%contiguous)
      if (.not. job%safe) exit
      call blank_missing(views)
      job%task = task
      if (task == fl_check) way = way_guard
      call work(job)
    end do
    if (job%safe .and. job%may_exit .and. has_phases(views, uses)) then
      job%safe = .false.
      way = way_undo
    end if
    if (job%settled_exit >= 0) then
      job%safe = .false.
      way = way_exit + job%settled_exit
      loop%patience = patience(job%cost, 0_i8)
      if (.not. c_associated(settings%phases)) call plan_resumption(loop, 0_i8, fl_trips(loop))
    end if
    if (has_phases(views, uses)) call require_cover(fl_trips(loop))
    if (settings%backend == backend_original) then
      way = way_asked
    else if (job%safe) then
      way = merge(way_overlap, no_reason, any_overlap(views, uses, max(views%count, reaches)))
    end if
    fl_is_safe = way == no_reason
    if (.not. fl_is_safe) call fl_count(loop, way, 1, .false.)
    nullify (job%reaches)
  end function fl_is_safe

  ! Runs the loop, unless a run-time check fails or the plan leaves it to the original.
  subroutine fl_drive(loop, views, uses, traits, work, race)
    type(fl_loop), intent(inout) :: loop
    type(fl_view), intent(inout), target, contiguous :: views(:)
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits
    procedure(fl_work) :: work
    type(fl_race), intent(inout), target :: race
    type(fl_job) :: job
    type(team_plan) :: plan
    type(first_exit), target :: met
    type(first_exit) :: taken
    integer(i8) :: done
    logical :: is_racing

    if (.not. fl_is_safe(loop, views, uses, work, job)) return

    plan%trips = fl_trips(loop)
    job%earliest => met
    if (.not. make_plan(job, uses, traits, race, plan)) then
      call fl_count(loop, way_small, 1, .false.)
      return
    end if
    is_racing = associated(plan%race) .and. race%winner == undecided
    if (job%may_exit) then
      done = run_waves(job, uses, plan, traits%section_words, loop, taken)
    else
      done = merge(plan%trips, 0_i8, run_team(job, uses, plan))
    end if
    if (associated(plan%race) .and. race%winner /= undecided) call take_runner(job, race%winner)
    if (done > 0) then
      call fl_count(loop, way_threads + job%variant, plan%threads, is_racing)
      call restart_clock(loop)
      if (plan%batch_trips > 0) fl_counters%sorted = fl_counters%sorted + 1
      fl_runs = fl_runs + 1
    end if
    loop%serial = done < plan%trips
    loop%first = loop%first + done*loop%step
    if (.not. loop%serial) then
      loop%started = 0
    else if (taken%trip == no_exit) then
      call fl_count(loop, merge(way_small, way_memory, job%may_exit .and. done == 0), 1, .false.)
    else
      call fl_count(loop, way_exit + max(taken%line, 0), 1, .false.)
      call plan_resumption(loop, done, plan%trips - done)
    end if
    call fl_rethrow()
  end subroutine fl_drive

  pure subroutine restart_clock(loop)
    type(fl_loop), intent(inout) :: loop

    if (loop%started == 0) return
    call fl_end(loop)
    loop%started = fl_nanoseconds()
  end subroutine restart_clock

  ! Prepares the call site to hand the rest of the loop to the op, once the original has run past a side exit.
  pure subroutine fl_resume(loop)
    type(fl_loop), intent(inout) :: loop

    call fl_end(loop)
    loop%first = loop%resume
  end subroutine fl_resume

  pure logical function fl_has_copies(job, view)
    type(fl_job), intent(in) :: job
    integer, intent(in) :: view

    fl_has_copies = job%views(view)%how == scatter_replicated
  end function fl_has_copies

  ! The compiler may load from an argument early, so none may be a null address.
  subroutine blank_missing(views)
    type(fl_view), intent(inout) :: views(:)
    integer(i8), target, save :: blank(8192) = 0
    integer :: i

    do i = 1, size(views)
      if (.not. c_associated(views(i)%address)) views(i)%address = c_loc(blank)
    end do
  end subroutine blank_missing

  elemental integer(i4) function hidden_integer(value)
    integer(i4), intent(in) :: value

    hidden_integer = value
  end function hidden_integer

  elemental integer(i8) function hidden_long(value)
    integer(i8), intent(in) :: value

    hidden_long = value
  end function hidden_long

  elemental real(real32) function hidden_single(value)
    real(real32), intent(in) :: value

    hidden_single = value
  end function hidden_single

  elemental real(real64) function hidden_double(value)
    real(real64), intent(in) :: value

    hidden_double = value
  end function hidden_double
end module fortlane_loops
