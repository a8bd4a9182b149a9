! A loop that may take a side exit runs in waves. Each wave is saved first, and undone if one of its iterations exits.
module fortlane_waves
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_funloc, c_loc, c_ptr
  use, intrinsic :: iso_fortran_env, only: real64
  use omp_lib, only: omp_get_num_threads, omp_get_thread_num
  use fortlane_abi, only: fl_attempt, fl_interrupted, backend_auto
  use fortlane_jobs, only: fl_job, fl_loop, team_plan, first_exit, fl_bound, no_exit, failed
  use fortlane_scratch_memory, only: take_spare, keep_spare
  use fortlane_teams, only: run_team
  use fortlane_undo, only: undo_log, describe, transfer_part
  use fortlane_views, only: i8, fl_use, settings
  implicit none
  private
  public :: run_waves, plan_resumption, patience

  ! A wave's own elements stay in a thread's cache, unless it needs more work to repay its start or its fixed bytes.
  integer(i8), parameter :: cached_bytes = 2_i8**16, fewest_trips = 256
  integer(i8), parameter :: team_bytes = 2_i8**21  ! for each thread, whose waits cost more than its cache saves
  ! In the cycles of the compiler's cost model: to start a wave on a team, and to repay one byte and one exit.
  integer(i8), parameter :: team_work = 50000000, byte_work = 25, exit_work = 200000
  ! The bytes that `auto` lets each thread save for one trip. The cost model cannot know that inner loops are short.
  integer(i8), parameter :: most_trip_bytes = 4096

  type :: saving
    type(undo_log), pointer :: log => null()
    integer :: part, parts
  end type saving

contains

  ! Runs the loop up to its first side exit, and returns the trips that have run. If they are not all, `taken` says
  ! where the next one left. It has no trip if the rest is left to the original. `words` is the room for the sections.
  integer(i8) function run_waves(whole, uses, plan, words, loop, taken) result(done)
    type(fl_job), intent(in) :: whole
    type(fl_use), intent(in) :: uses(:)
    type(team_plan), intent(in) :: plan
    integer(i8), intent(in) :: words
    type(fl_loop), intent(inout) :: loop
    type(first_exit), intent(out) :: taken
    integer(i8), target :: sections(words)
    type(undo_log), target :: log
    type(fl_job) :: job
    type(team_plan) :: wave
    integer(i8) :: limit, longest, trips, fixed
    real(real64) :: affordable

    done = 0
    job = whole
    job%sections => sections
    wave = plan
    call bound(job, whole, 0_i8, 1_i8, log)
    fixed = log%bytes
    affordable = real(plan%trips, real64)*min(whole%cost, most_trip_bytes*plan%threads*plan%particles)
    if (settings%backend == backend_auto .and. fixed > affordable) return
    call take_spare(log%saved)
    call bound(job, whole, 0_i8, 2_i8, log)
    longest = wave_trips(plan, whole%cost, fixed, log%bytes - fixed)
    loop%patience = patience(whole%cost, fixed)
    ! After an exit, the next one may be near.
    trips = merge(longest, min(max(loop%patience/4, fewest_trips), longest), loop%stretch == 0)
    limit = plan%trips
    do while (done < limit)
      wave%trips = min(trips, limit - done)
      do
        call bound(job, whole, done, wave%trips, log)
        if (log%fits .or. wave%trips == 1) exit
        wave%trips = wave%trips/2
      end do
      if (.not. log%fits) then
        taken = first_exit(trip=done)
        limit = done
        exit
      end if
      job%earliest = first_exit(origin=whole%first)
      if (.not. is_saved(log, plan%threads)) exit
      if (.not. run_team(job, uses, wave)) exit
      if (job%earliest%trip /= no_exit) then
        call transfer_part(log, 0, 1, .true.)
        if (job%earliest%line == failed .and. wave%trips > 1) then
          trips = wave%trips/2
        else
          taken = job%earliest
          limit = min(max(taken%trip, done), done + wave%trips - 1)
        end if
      else
        done = done + wave%trips
        trips = min(2*trips, longest)
      end if
      if (fl_interrupted() /= 0) exit
    end do
    if (done < limit) taken = first_exit()
    call keep_spare(log%saved)
  end function run_waves

  ! Returns the trips that repay one exit, if a wave saves at least these bytes.
  pure integer(i8) function patience(cost, bytes)
    integer(i8), intent(in) :: cost, bytes

    patience = (exit_work + byte_work*bytes)/max(cost, 1_i8) + 1
  end function patience

  pure integer(i8) function wave_trips(plan, cost, fixed, each) result(trips)
    type(team_plan), intent(in) :: plan
    integer(i8), intent(in) :: cost, fixed, each
    integer(i8) :: work

    work = byte_work*max(fixed - each, 0_i8)
    trips = cached_bytes/max(each, 1_i8)
    if (plan%threads > 1) trips = max(trips, min(team_work/max(cost, 1_i8), team_bytes/max(each, 1_i8)))
    trips = max(trips, plan%batch_trips, 4_i8)*plan%threads
    trips = max(trips, work/max(cost, 1_i8), fewest_trips/plan%particles*merge(1, 0, each < cached_bytes/16))
    if (plan%batch_trips > 0) then
      trips = trips/(plan%batch_trips*plan%threads)*plan%batch_trips*plan%threads
    else if (trips > fewest_trips) then
      trips = trips/fewest_trips*fewest_trips
    end if
  end function wave_trips

  ! Gives the job the `trips` after `start`, and finds the sections that those may write.
  subroutine bound(job, whole, start, trips, log)
    type(fl_job), intent(inout) :: job
    type(fl_job), intent(in) :: whole
    integer(i8), intent(in) :: start, trips
    type(undo_log), intent(inout) :: log

    job%first = whole%first + start*whole%step
    job%last = job%first + (trips - 1)*whole%step
    job%task = fl_bound
    call job%work(job)
    job%task = whole%task
    call describe(log, job%sections, job%views)
  end subroutine bound

  ! Saves the sections. That fails without memory, or if an array that the loop never reaches does not exist.
  logical function is_saved(log, threads)
    type(undo_log), intent(inout), target :: log
    integer, intent(in) :: threads
    type(saving), target :: share
    integer :: status

    status = 0
    if (allocated(log%saved)) then
      if (size(log%saved, kind=i8) < log%bytes) deallocate (log%saved)
    end if
    if (.not. allocated(log%saved)) allocate (log%saved(max(log%bytes, 1_i8)), stat=status)
    if (status == 0 .and. threads == 1) then
      share = saving(log, 0, 1)
      status = fl_attempt(c_funloc(save_share), c_loc(share))
    else if (status == 0) then
      !$omp parallel num_threads(threads) private(share) reduction(+: status)
      share = saving(log, omp_get_thread_num(), omp_get_num_threads())
      status = fl_attempt(c_funloc(save_share), c_loc(share))
      !$omp end parallel
    end if
    is_saved = status == 0
  end function is_saved

  subroutine save_share(address) bind(c, name="")
    type(c_ptr), value :: address
    type(saving), pointer :: share

    call c_f_pointer(address, share)
    call transfer_part(share%log, share%part, share%parts, .false.)
  end subroutine save_share

  ! Decides how many trips the original runs, after `done` have run in the op. Where exits are frequent, they grow.
  pure subroutine plan_resumption(loop, done, left)
    type(fl_loop), intent(inout) :: loop
    integer(i8), intent(in) :: done, left

    if (loop%stretch == 0 .or. done >= loop%patience) then
      loop%stretch = 1
    else
      loop%stretch = min(max(4*loop%stretch, loop%patience), left)
    end if
    if (loop%stretch < left) loop%resume = loop%first + loop%stretch*loop%step
  end subroutine plan_resumption
end module fortlane_waves
