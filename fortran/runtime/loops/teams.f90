! The one driver of every parallel loop: chunks of iterations on a team of threads, and the copies that they need.
module fortlane_teams
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_int8_t, c_loc, c_null_ptr
  use, intrinsic :: iso_fortran_env, only: real64
  use omp_lib, only: omp_get_level, omp_get_num_threads, omp_get_thread_num, omp_get_wtime
  use fortlane_abi, only: fl_get_environment, fl_interrupted, fl_join_team, fl_leave_team, fl_raise_flags, &
                          environment_words, scatter_replicated
  use fortlane_jobs, only: fl_job, team_plan, completes, is_past_exit, take_runner, fl_clear, fl_merge, fl_keys
  use fortlane_poison, only: zoning
  use fortlane_races, only: finish_lap, next_lap, next_runner, undecided
  use fortlane_trials, only: run_checked
  use fortlane_views, only: i4, i8, fl_view, fl_use, fl_copied, fl_summed, fl_stamps, settings
  use fortlane_visits, only: sort_by_keys, are_scattered
  implicit none
  private
  public :: run_team, needs_order, keys_from

  integer(i8), parameter :: sampled = 256  ! iterations whose keys tell whether they are in a good order already

  type :: buffer
    integer(c_int8_t), allocatable :: bytes(:)
  end type buffer

contains

  ! Runs a loop as planned. Returns false if the copies do not fit in memory, in which case nothing has run.
  logical function run_team(whole, uses, plan)
    type(fl_job), intent(in) :: whole
    type(fl_use), intent(in) :: uses(:)
    type(team_plan), intent(in) :: plan
    type(fl_view), allocatable, target :: views(:, :)
    type(buffer), allocatable, target :: copies(:, :)
    integer(i8) :: callers(environment_words), own(environment_words)  ! floating-point environments
    integer :: i, thread, status, flags

    run_team = .false.
    allocate (views(size(uses), 0:plan%threads - 1), copies(size(uses), 0:plan%threads - 1))
    do thread = 0, plan%threads - 1
      views(:, thread) = whole%views
      do i = 1, size(uses)
        if (.not. has_copy(uses(i), views(i, thread), thread)) cycle
        zoning = allocated(plan%poisoned)
        allocate (copies(i, thread)%bytes(max(views(i, 0)%count*views(i, 0)%bytes, 1_i8)), stat=status)
        zoning = .false.
        if (status /= 0) return
        views(i, thread)%address = c_loc(copies(i, thread)%bytes)
      end do
    end do
    run_team = .true.
    if (plan%threads == 1 .and. omp_get_level() == 0) then  ! or its barriers would bind to the code's own region
      call run_thread(whole, uses, plan, views)
    else
      flags = 0
      call fl_get_environment(callers)
      !$omp parallel num_threads(plan%threads) copyin(settings) private(own) reduction(ior: flags)
      if (omp_get_thread_num() > 0) call fl_join_team(callers, own)
      call run_thread(whole, uses, plan, views)
      if (omp_get_thread_num() > 0) then
        flags = fl_leave_team(own)
        settings%outcome = c_null_ptr  ! it ends with this call
      end if
      !$omp end parallel
      call fl_raise_flags(flags)
    end if
  end function run_team

  ! The first thread works on the variables themselves.
  pure logical function has_copy(usage, view, thread)
    type(fl_use), intent(in) :: usage
    type(fl_view), intent(in) :: view
    integer, intent(in) :: thread

    has_copy = usage%role == fl_stamps
    if (thread > 0 .and. view%how == scatter_replicated) has_copy = usage%role >= fl_copied
  end function has_copy

  subroutine run_thread(whole, uses, plan, views)
    type(fl_job), intent(in) :: whole
    type(fl_use), intent(in) :: uses(:)
    type(team_plan), intent(in) :: plan
    type(fl_view), intent(inout), target, contiguous :: views(:, 0:)
    type(fl_job), target :: job
    integer(i8) :: chunk, chunks
    integer :: thread

    job = whole
    job%part = omp_get_thread_num()
    job%parts = omp_get_num_threads()
    job%views => views(:, job%part)
    call start_copies(job, uses, views(:, 0))
    !$omp barrier
    job%task = whole%task
    chunks = (plan%trips - 1)/merge(plan%batch_trips, plan%chunk_trips, plan%batch_trips > 0) + 1
    if (associated(plan%ranges)) then
      call run_phases(job, whole, plan)
    else if (plan%ordered) then
      !$omp do ordered schedule(static, 1)
      do chunk = 1, chunks
        call run_chunk(job, whole, plan, chunk)
      end do
    else if (plan%in_turns) then
      do thread = 0, job%parts - 1
        if (thread == job%parts - 1 - job%part) then
          do chunk = job%part + 1, chunks, job%parts
            call run_chunk(job, whole, plan, chunk)
          end do
        end if
        !$omp barrier
      end do
    else if (plan%repeatable) then
      !$omp do schedule(static, 1)
      do chunk = 1, chunks
        call run_chunk(job, whole, plan, chunk)
      end do
    else
      !$omp do schedule(monotonic: dynamic)
      do chunk = 1, chunks
        call run_chunk(job, whole, plan, chunk)
      end do
    end if
    ! Each thread merges its own slice of every copy, in the order of the threads.
    job%task = fl_merge
    job%views => views(:, 0)
    do thread = 1, job%parts - 1
      job%others => views(:, thread)
      call job%work(job)
    end do
  end subroutine run_thread

  ! Each loop over the ranges ends in a barrier.
  subroutine run_phases(job, whole, plan)
    type(fl_job), intent(inout), target :: job
    type(fl_job), intent(in) :: whole
    type(team_plan), intent(in) :: plan
    integer(i8) :: number
    integer :: phase

    do phase = 1, ubound(plan%ends, 1)
      job%phase = phase
      if (plan%repeatable) then
        !$omp do schedule(static, 1)
        do number = plan%ends(phase - 1) + 1, plan%ends(phase)
          call run_range(job, whole, plan, number, plan%ranges(1, number), plan%ranges(2, number))
        end do
      else
        !$omp do schedule(dynamic)
        do number = plan%ends(phase - 1) + 1, plan%ends(phase)
          call run_range(job, whole, plan, number, plan%ranges(1, number), plan%ranges(2, number))
        end do
      end if
    end do
  end subroutine run_phases

  subroutine start_copies(job, uses, originals)
    type(fl_job), intent(inout) :: job
    type(fl_use), intent(in) :: uses(:)
    type(fl_view), intent(in) :: originals(:)
    integer(c_int8_t), pointer, contiguous :: copy(:), original(:)
    integer :: i

    do i = 1, size(uses)
      if (uses(i)%role == fl_summed .or. .not. has_copy(uses(i), job%views(i), job%part)) cycle
      call c_f_pointer(job%views(i)%address, copy, [originals(i)%count*originals(i)%bytes])
      if (uses(i)%role == fl_stamps) then
        copy = 0
      else
        call c_f_pointer(originals(i)%address, original, shape(copy, i8))
        call move(original, copy)
      end if
    end do
    job%task = fl_clear
    if (job%part > 0) call job%work(job)
  end subroutine start_copies

  ! Between pointers, an assignment would go through a temporary.
  pure subroutine move(source, destination)
    integer(c_int8_t), intent(in), contiguous :: source(:)
    integer(c_int8_t), intent(out), contiguous :: destination(:)

    destination = source
  end subroutine move

  subroutine run_chunk(job, whole, plan, chunk)
    type(fl_job), intent(inout), target :: job
    type(fl_job), intent(in) :: whole
    type(team_plan), intent(in) :: plan
    integer(i8), intent(in) :: chunk
    integer(i8) :: start

    if (plan%batch_trips > 0) then
      start = (chunk - 1)*plan%batch_trips
      ! The stamps of a batch count on from its number.
      call run_batch(job, whole, plan, start*plan%particles + chunk, start, min(start + plan%batch_trips, plan%trips))
    else
      call run_range(job, whole, plan, chunk, (chunk - 1)*plan%chunk_trips, min(chunk*plan%chunk_trips, plan%trips))
    end if
  end subroutine run_chunk

  ! Finds the keys of the trips after `start`, up to `finish`. It finds none if the generated routine fails.
  subroutine find_keys(job, whole, plan, start, finish, keys)
    type(fl_job), intent(inout), target :: job
    type(fl_job), intent(in) :: whole
    type(team_plan), intent(in) :: plan
    integer(i8), intent(in) :: start, finish
    integer(i4), allocatable, intent(out), target :: keys(:)

    allocate (keys((finish - start)*plan%particles))
    job%keys => keys
    job%found = 0
    job%first = whole%first + start*whole%step
    job%last = whole%first + (finish - 1)*whole%step
    job%task = fl_keys
    if (.not. completes(job)) job%found = 0
    job%task = whole%task
  end subroutine find_keys

  ! Returns whether a sample of the iterations gathers from places that are far apart.
  logical function needs_order(whole, plan)
    type(fl_job), intent(in) :: whole
    type(team_plan), intent(in) :: plan

    needs_order = are_scattered(keys_from(whole, plan, plan%trips/2, sampled/plan%particles + 1), whole%tables)
  end function needs_order

  ! Returns the keys of at most this many trips after `start`.
  function keys_from(whole, plan, start, trips) result(found)
    type(fl_job), intent(in) :: whole
    type(team_plan), intent(in) :: plan
    integer(i8), intent(in) :: start, trips
    integer(i4), allocatable :: found(:)
    type(fl_job), target :: job
    integer(i4), allocatable, target :: keys(:)

    job = whole
    call find_keys(job, whole, plan, start, min(start + trips, plan%trips), keys)
    found = keys(:job%found)
  end function keys_from

  ! Runs a batch in the order of its keys. A negative key marks an iteration that lanes cannot take from a list.
  subroutine run_batch(job, whole, plan, number, start, finish)
    type(fl_job), intent(inout), target :: job
    type(fl_job), intent(in) :: whole
    type(team_plan), intent(in) :: plan
    integer(i8), intent(in) :: number, start, finish
    integer(i4), allocatable, target :: keys(:), order(:)
    integer(i8) :: done

    if (fl_interrupted() /= 0) return
    call find_keys(job, whole, plan, start, finish, keys)
    if (job%found == 0 .or. any(keys(:job%found) < 0)) then
      call run_range(job, whole, plan, number, start, finish)
      return
    end if
    call sort_by_keys(keys(:job%found), order)
    job%chunk = int(number, i4)
    job%last = job%first
    do done = 0, job%found - 1, plan%chunk_trips*plan%particles
      if (fl_interrupted() /= 0) exit
      job%visits = int(min(plan%chunk_trips*plan%particles, job%found - done), i4)
      job%order => order(done + 1:)
      call run_work(job, plan)
      if (job%has_left) exit
    end do
    job%visits = 0
  end subroutine run_batch

  subroutine run_range(job, whole, plan, number, start, finish)
    type(fl_job), intent(inout), target :: job
    type(fl_job), intent(in) :: whole
    type(team_plan), intent(in) :: plan
    integer(i8), intent(in) :: number, start, finish
    integer(i8) :: done, trips
    real(real64) :: started
    logical :: is_lap

    job%chunk = int(number, i4)
    done = start
    do while (done < finish .and. fl_interrupted() == 0)
      trips = min(plan%chunk_trips, finish - done)
      is_lap = associated(plan%race)
      if (is_lap) then
        is_lap = plan%race%winner == undecided
        call take_runner(job, next_runner(plan%race))
      end if
      if (is_lap) then
        ! An ordered chunk replays its log once, so it is not cut.
        if (.not. plan%ordered) trips = min(trips, next_lap(plan%race, plan%lap_trips))
        started = omp_get_wtime()
      end if
      job%first = whole%first + done*whole%step
      job%last = whole%first + (done + trips - 1)*whole%step
      call run_work(job, plan)
      if (job%has_left .or. is_past_exit(job)) exit
      if (is_lap) call finish_lap(plan%race, job%variant, omp_get_wtime() - started, trips, plan%threads)
      done = done + trips
    end do
  end subroutine run_range

  subroutine run_work(job, plan)
    type(fl_job), intent(inout), target :: job
    type(team_plan), intent(in) :: plan

    if (is_past_exit(job)) return
    if (allocated(plan%poisoned)) then
      call run_checked(job, plan%poisoned)
    else
      job%safe = completes(job)
    end if
  end subroutine run_work
end module fortlane_teams
