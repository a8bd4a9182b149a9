! The trials of `verify`: how its switches change the plan of a loop, and the run with poisoned scratch.
module fortlane_trials
  use, intrinsic :: iso_c_binding, only: c_loc
  use fortlane_abi, only: fl_ask_host, fl_end_visit, fl_loop_visit, fl_trial, in_place_copy, in_place_process, &
                          request_visit, scatter_coloured, scatter_ordered
  use fortlane_jobs, only: fl_job, fl_loop, team_plan, completes, fl_check, fl_lanes
  use fortlane_poison, only: zoning, saved_words, poison_scratch, poison_stack, restore_unwritten
  use fortlane_views, only: i8, fl_use, settings
  implicit none
  private
  public :: on_trial, set_trial_team, set_trial_scatters, set_trial_chunks, run_checked, fix_generator
  public :: fl_in_copy, visit, fl_end_trial

  ! Whether this is a forked copy of the process, whose only task is to run one loop.
  logical, protected :: fl_in_copy = .false.

  ! These bound what the poisoning of one loop costs. Threads that take turns in order wait for each other.
  integer(i8), parameter :: most_chunks = 2_i8**16, most_ordered_chunks = 2_i8**8, most_bytes = 2_i8**28

contains

  pure logical function on_trial()
    on_trial = fl_trial%turns /= 0 .or. fl_trial%in_order /= 0 .or. fl_trial%colouring /= 0 .or. &
               fl_trial%in_place == in_place_process
  end function on_trial

  ! Lets `verify` check a loop that has passed its run-time checks. This also returns in each copy that it forks.
  subroutine visit(loop, job)
    type(fl_loop), intent(in), target :: loop
    type(fl_job), intent(inout) :: job
    type(fl_loop_visit), target :: request
    integer(i8), target :: reaches(size(job%views))

    reaches = 0
    job%reaches => reaches
    job%task = fl_check
    call job%work(job)
    nullify (job%reaches)
    request = fl_loop_visit(number=loop%number, loop=c_loc(loop), views=c_loc(job%views), reaches=c_loc(reaches), &
                            settings=c_loc(settings))
    call fl_ask_host(request_visit, loop%number, c_loc(request))
    fl_in_copy = fl_trial%in_place == in_place_copy
  end subroutine visit

  pure subroutine fl_end_trial(loop)
    type(fl_loop), intent(inout), target :: loop

    call fl_end_visit(c_loc(loop))
  end subroutine fl_end_trial

  pure subroutine set_trial_team(plan)
    type(team_plan), intent(inout) :: plan

    plan%in_turns = fl_trial%turns /= 0
    if (plan%in_turns) plan%threads = int(min(int(settings%threads, i8), (plan%trips - 1)/fl_trial%turns + 1))
    if (fl_trial%colouring /= 0) plan%threads = 1
  end subroutine set_trial_team

  subroutine set_trial_scatters(job, uses)
    type(fl_job), intent(inout) :: job
    type(fl_use), intent(in) :: uses(:)

    where (fl_trial%in_order /= 0 .and. uses%rounds) job%views%how = scatter_ordered
    where (fl_trial%colouring /= 0 .and. job%views%how == scatter_coloured) job%views%how = scatter_ordered
  end subroutine set_trial_scatters

  ! Only the first iteration of a chunk meets fresh poison, so a checked run has chunks as short as the bounds allow.
  pure subroutine set_trial_chunks(job, uses, grain, plan)
    type(fl_job), intent(in) :: job
    type(fl_use), intent(in) :: uses(:)
    integer(i8), intent(in) :: grain
    type(team_plan), intent(inout) :: plan
    integer(i8) :: chunks, multiple

    if (plan%in_turns) plan%chunk_trips = fl_trial%turns
    if (fl_trial%checks == 0) return
    plan%poisoned = uses%scratch .and. job%views%exists .and. mod(job%views%bytes, 4_i8) == 0
    chunks = merge(most_ordered_chunks, most_chunks, plan%ordered .and. plan%threads > 1)
    chunks = min(chunks, most_bytes/max(sum(job%views%count*job%views%bytes, plan%poisoned), 1_i8) + 1)
    multiple = merge(grain, 1_i8, job%task == fl_lanes)
    plan%chunk_trips = min(plan%chunk_trips, ((plan%trips - 1)/chunks/multiple + 1)*multiple)
  end subroutine set_trial_chunks

  subroutine run_checked(job, poisoned)
    type(fl_job), intent(inout), target :: job
    logical, intent(in) :: poisoned(:)
    type(saved_words) :: saved(size(poisoned))
    integer :: i

    do i = 1, size(poisoned)
      if (poisoned(i)) call poison_scratch(job%views(i), saved(i))
    end do
    if (job%task == fl_lanes) call poison_stack()
    zoning = .true.
    job%safe = completes(job)
    zoning = .false.
    do i = 1, size(poisoned)
      if (poisoned(i)) call restore_unwritten(job%views(i), saved(i))
    end do
  end subroutine run_checked

  ! `random_number` seeds itself on first use, which copies of this process would each do differently.
  subroutine fix_generator() bind(c, name="fortlane_fix_generator")
    integer, allocatable :: seed(:)
    integer :: length

    call random_seed(size=length)
    allocate (seed(length))
    call random_seed(get=seed)
  end subroutine fix_generator
end module fortlane_trials
