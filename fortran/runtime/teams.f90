! The one driver of every parallel loop: chunks of iterations on a team of threads, and the copies that they need.
module fortlane_teams
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_funloc, c_funptr, c_int, c_int8_t, c_loc, c_null_ptr, c_ptr
  use omp_lib, only: omp_get_num_threads, omp_get_thread_num
  use fortlane_poison, only: zoning, saved_words, poison_scratch, poison_stack, restore_unwritten
  use fortlane_trials, only: fl_trial
  use fortlane_views, only: i4, i8, fl_view, fl_use, fl_copied, fl_summed, fl_stamps, settings, direct
  use fortlane_visits, only: sort_by_keys, are_scattered
  implicit none
  private
  public :: fl_job, fl_work, fl_order, team_plan, run_team, needs_order
  public :: fl_resolve, fl_check, fl_threads, fl_lanes, fl_clear, fl_merge, fl_keys

  ! The tasks of a loop's generated routine.
  integer, parameter :: fl_resolve = 1, fl_check = 2, fl_threads = 3, fl_lanes = 4, fl_clear = 5, fl_merge = 6
  integer, parameter :: fl_keys = 7

  integer(i8), parameter :: sampled = 256  ! iterations whose keys tell whether they are in a good order already

  type :: fl_job
    procedure(fl_work), pointer, nopass :: work
    type(fl_view), pointer, contiguous :: views(:), others(:)
    integer(i8) :: first, last, step
    integer(i8) :: cost = 1, logging = 0  ! of one iteration, and of the other strategies of its sums
    integer(i8) :: width = huge(1_i8)  ! trips of the loop that has the lanes
    ! One iteration gathers `rows` from large tables of `tables` bytes, and its own elements lie in `lines`.
    integer(i8) :: rows = 0, tables = 0
    integer(i4) :: lines = 0
    integer(i4) :: found = 0, visits = 0  ! how many keys have been found, and how much of `order` is to run
    integer(i4), pointer, contiguous :: keys(:) => null(), order(:) => null()
    integer(i4) :: task = 0, chunk = 0, phase = 0, part = 0, parts = 1
    logical :: safe = .true.
    integer(i8), pointer :: reaches(:) => null()  ! how many elements of an array of unknown size the loop may touch
  end type fl_job

  type :: team_plan
    integer(i8) :: trips, chunk_trips
    integer(i8) :: batch_trips = 0, particles = 1  ! trips that are sorted together, if any, and iterations in each
    integer(i4) :: threads
    logical :: ordered, repeatable
    ! Of a coloured scatter: the last range of each phase, and the start and stop of each range, counted from 0.
    integer(i8), pointer, contiguous :: ends(:) => null(), ranges(:, :) => null()
    logical, allocatable :: poisoned(:)  ! only in a checked run: which views are scratch
  end type team_plan

  type :: buffer
    integer(c_int8_t), allocatable :: bytes(:)
  end type buffer

  abstract interface
    subroutine fl_work(job)
      import :: fl_job
      implicit none
      type(fl_job), intent(inout) :: job
    end subroutine fl_work
  end interface

  interface
    integer(c_int) function protect(work, argument) bind(c, name="fortlane_protect")
      import :: c_funptr, c_int, c_ptr
      implicit none
      type(c_funptr), value :: work
      type(c_ptr), value :: argument
    end function protect

    integer(c_int) function interrupted() bind(c, name="fortlane_interrupted")
      import :: c_int
      implicit none
    end function interrupted

    subroutine get_environment(environment) bind(c, name="fortlane_get_environment")
      import :: i8
      implicit none
      integer(i8), intent(out) :: environment(8)
    end subroutine get_environment

    subroutine join_team(callers, own) bind(c, name="fortlane_join_team")
      import :: i8
      implicit none
      integer(i8), intent(in) :: callers(8)
      integer(i8), intent(out) :: own(8)
    end subroutine join_team

    integer(c_int) function leave_team(own) bind(c, name="fortlane_leave_team")
      import :: c_int, i8
      implicit none
      integer(i8), intent(in) :: own(8)
    end function leave_team

    subroutine raise_flags(flags) bind(c, name="fortlane_raise_flags")
      import :: c_int
      implicit none
      integer(c_int), value :: flags
    end subroutine raise_flags
  end interface

contains

  ! False if the copies do not fit in memory, in which case nothing has run.
  logical function run_team(whole, uses, plan)
    type(fl_job), intent(in) :: whole
    type(fl_use), intent(in) :: uses(:)
    type(team_plan), intent(in) :: plan
    type(fl_view), allocatable, target :: views(:, :)
    type(buffer), allocatable, target :: copies(:, :)
    integer(i8) :: callers(8), own(8)  ! floating-point environments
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
    if (plan%threads == 1) then
      call run_thread(whole, uses, plan, views)
    else
      flags = 0
      call get_environment(callers)
      !$omp parallel num_threads(plan%threads) copyin(settings) private(own) reduction(ior: flags)
      if (omp_get_thread_num() > 0) call join_team(callers, own)
      call run_thread(whole, uses, plan, views)
      if (omp_get_thread_num() > 0) then
        flags = leave_team(own)
        settings%outcome = c_null_ptr  ! it ends with this call
      end if
      !$omp end parallel
      call raise_flags(flags)
    end if
  end function run_team

  ! The first thread works on the variables themselves.
  pure logical function has_copy(usage, view, thread)
    type(fl_use), intent(in) :: usage
    type(fl_view), intent(in) :: view
    integer, intent(in) :: thread

    has_copy = usage%role == fl_stamps
    if (thread > 0 .and. view%how == direct) has_copy = usage%role >= fl_copied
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
    else if (fl_trial%turns /= 0) then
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

  ! The keys of the trips after `start`, up to `finish`. None, if that fails.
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
    if (protect(c_funloc(protected_work), c_loc(job)) /= 0) job%found = 0
    job%task = whole%task
  end subroutine find_keys

  logical function needs_order(whole, plan)
    type(fl_job), intent(in) :: whole
    type(team_plan), intent(in) :: plan
    type(fl_job), target :: job
    integer(i4), allocatable, target :: keys(:)

    job = whole
    call find_keys(job, whole, plan, plan%trips/2, min(plan%trips/2 + sampled/plan%particles + 1, plan%trips), keys)
    needs_order = are_scattered(keys(:job%found), whole%tables)
  end function needs_order

  ! A negative key marks an iteration that lanes cannot take from a list.
  subroutine run_batch(job, whole, plan, number, start, finish)
    type(fl_job), intent(inout), target :: job
    type(fl_job), intent(in) :: whole
    type(team_plan), intent(in) :: plan
    integer(i8), intent(in) :: number, start, finish
    integer(i4), allocatable, target :: keys(:), order(:)
    integer(i8) :: done

    if (interrupted() /= 0) return
    call find_keys(job, whole, plan, start, finish, keys)
    if (job%found == 0 .or. any(keys(:job%found) < 0)) then
      call run_range(job, whole, plan, number, start, finish)
      return
    end if
    allocate (order(job%found))
    call sort_by_keys(keys(:job%found), order)
    job%chunk = int(number, i4)
    job%last = job%first
    do done = 0, job%found - 1, plan%chunk_trips*plan%particles
      if (interrupted() /= 0) exit
      job%visits = int(min(plan%chunk_trips*plan%particles, job%found - done), i4)
      job%order => order(done + 1:)
      call run_work(job, plan)
    end do
    job%visits = 0
  end subroutine run_batch

  subroutine run_range(job, whole, plan, number, start, finish)
    type(fl_job), intent(inout), target :: job
    type(fl_job), intent(in) :: whole
    type(team_plan), intent(in) :: plan
    integer(i8), intent(in) :: number, start, finish
    integer(i8) :: done

    job%chunk = int(number, i4)
    do done = start, finish - 1, plan%chunk_trips
      if (interrupted() /= 0) return
      job%first = whole%first + done*whole%step
      job%last = whole%first + (min(done + plan%chunk_trips, finish) - 1)*whole%step
      call run_work(job, plan)
    end do
  end subroutine run_range

  subroutine run_work(job, plan)
    type(fl_job), intent(inout), target :: job
    type(team_plan), intent(in) :: plan

    if (allocated(plan%poisoned)) then
      call run_checked(job, plan%poisoned)
    else
      job%safe = protect(c_funloc(protected_work), c_loc(job)) == 0
    end if
  end subroutine run_work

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
    job%safe = protect(c_funloc(protected_work), c_loc(job)) == 0
    zoning = .false.
    do i = 1, size(poisoned)
      if (poisoned(i)) call restore_unwritten(job%views(i), saved(i))
    end do
  end subroutine run_checked

  subroutine protected_work(address) bind(c, name="")
    type(c_ptr), value :: address
    type(fl_job), pointer :: job

    call c_f_pointer(address, job)
    call job%work(job)
  end subroutine protected_work

  ! The stable order of a log's records by their iterations.
  pure subroutine fl_order(iterations, order)
    integer(i8), intent(in) :: iterations(:)
    integer(i8), allocatable, intent(out) :: order(:)
    integer(i8), allocatable :: starts(:)
    integer(i8) :: i, count, total

    allocate (order(size(iterations, kind=i8)))
    allocate (starts(0:max(maxval(iterations), 0_i8)), source=0_i8)
    do i = 1, size(iterations, kind=i8)
      starts(iterations(i)) = starts(iterations(i)) + 1
    end do
    total = 0
    do i = 0, ubound(starts, 1, i8)
      count = starts(i)
      starts(i) = total
      total = total + count
    end do
    do i = 1, size(iterations, kind=i8)
      starts(iterations(i)) = starts(iterations(i)) + 1
      order(starts(iterations(i))) = i
    end do
  end subroutine fl_order
end module fortlane_teams
