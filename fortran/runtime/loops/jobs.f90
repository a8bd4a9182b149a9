! A job is what a loop's generated routine is asked to do, and a plan says how a team of threads shares the loop.
module fortlane_jobs
  use, intrinsic :: iso_c_binding, only: c_bool, c_f_pointer, c_funloc, c_loc, c_ptr
  use fortlane_abi, only: fl_attempt, fl_protect, max_variants
  use fortlane_races, only: fl_race
  use fortlane_views, only: i4, i8, fl_view
  implicit none
  private
  public :: fl_job, fl_loop, fl_work, team_plan, completes, take_runner
  public :: first_exit, no_exit, failed, fl_note_exit, fl_is_undone, is_past_exit
  public :: fl_resolve, fl_check, fl_threads, fl_lanes, fl_clear, fl_merge, fl_keys, fl_bound

  ! The tasks of a loop's generated routine.
  integer, parameter :: fl_resolve = 1, fl_check = 2, fl_threads = 3, fl_lanes = 4, fl_clear = 5, fl_merge = 6
  integer, parameter :: fl_keys = 7, fl_bound = 8
  integer(i8), parameter :: no_exit = huge(1_i8)
  integer(i4), parameter :: failed = -1  ! in place of a line: some iteration of the chunk has stopped or faulted


  ! A loop as its call site sees it. After a parallel run, `first` is past the end, so the original makes no trip.
  type, bind(c) :: fl_loop
    integer(i8) :: first, last, step, stream
    ! Under a profile: its number, the record of this run, and when that began. `started` is 0 if it is not being timed.
    integer(i8) :: number, record, started
    ! After a side exit, the original runs `stretch` trips, up to the index `resume`. `patience` trips repay an exit.
    integer(i8) :: resume, stretch, patience
    logical(c_bool) :: wanted, serial, streams
  end type fl_loop

  ! The earliest side exit that the threads have met, as the trips since the index `origin`, and the number of its line.
  type :: first_exit
    integer(i8) :: origin = 0, trip = no_exit
    integer(i4) :: line = 0
  end type first_exit

  type :: fl_job
    procedure(fl_work), pointer, nopass :: work
    type(fl_view), pointer, contiguous :: views(:), others(:)
    integer(i8) :: first, last, step
    integer(i8) :: cost = 1, logging = 0  ! of one iteration, and of the other strategies of its sums
    integer(i8) :: deferring = 0  ! the cost of the log for one iteration, which no thread or lane can share
    integer(i8) :: width = huge(1_i8)  ! trips of the loop that has the lanes
    integer(i8) :: lane_bytes(max_variants) = 0  ! of one thread's scratch arrays, in each form on lanes
    ! One iteration gathers `rows` from large tables of `tables` bytes, and its own elements lie in `lines`.
    integer(i8) :: rows = 0, tables = 0
    integer(i4) :: lines = 0
    integer(i4) :: found = 0, visits = 0  ! how many keys have been found, and how much of `order` is to run
    integer(i4), pointer, contiguous :: keys(:) => null(), order(:) => null()
    integer(i4) :: task = 0, variant = 0, chunk = 0, phase = 0, part = 0, parts = 1
    logical :: safe = .true.
    logical :: may_exit = .false., has_left = .false.  ! whether this call can take a side exit, and this task has
    integer(i4) :: settled_exit = -1  ! the line of one that the iterations take whatever their data
    type(first_exit), pointer :: earliest => null()
    integer(i8), pointer, contiguous :: sections(:) => null()
    integer(i8), pointer :: reaches(:) => null()  ! how many elements of an array of unknown size the loop may touch
  end type fl_job

  type :: team_plan
    integer(i8) :: trips, chunk_trips
    integer(i8) :: batch_trips = 0, particles = 1  ! trips that are sorted together, if any, and iterations in each
    integer(i4) :: threads
    logical :: ordered, repeatable
    ! Of a coloured scatter: the last range of each phase, and the start and stop of each range, counted from 0.
    integer(i8), pointer, contiguous :: ends(:) => null(), ranges(:, :) => null()
    ! The race that chooses between scalar code and lanes, if any, and the trips in one of its laps.
    type(fl_race), pointer :: race => null()
    integer(i8) :: lap_trips = 0
    ! Only in the trials of `verify`: whether the threads run one by one, and which views are poisoned scratch.
    logical :: in_turns = .false.
    logical, allocatable :: poisoned(:)
  end type team_plan

  abstract interface
    subroutine fl_work(job)
      import :: fl_job
      implicit none
      type(fl_job), intent(inout) :: job
    end subroutine fl_work
  end interface

contains

  ! Runs the job's task. Returns false if that ends in a `stop` or an error.
  logical function completes(job)
    type(fl_job), intent(inout), target :: job

    if (.not. job%may_exit) then
      completes = fl_protect(c_funloc(protected_work), c_loc(job)) == 0
      return
    end if
    ! The original will show whether the failure is real.
    job%has_left = .false.
    completes = fl_attempt(c_funloc(protected_work), c_loc(job)) == 0
    if (.not. (completes .or. job%has_left .or. job%task == fl_keys)) call fl_note_exit(job, job%first, failed)
  end function completes

  subroutine fl_note_exit(job, index, line)
    type(fl_job), intent(inout) :: job
    integer(i8), value :: index
    integer(i4), value :: line

    job%has_left = .true.
    !$omp critical (fortlane_exit)
    if ((index - job%earliest%origin)/job%step < job%earliest%trip) then
      job%earliest%trip = (index - job%earliest%origin)/job%step
      job%earliest%line = line
    end if
    !$omp end critical (fortlane_exit)
  end subroutine fl_note_exit

  ! Returns whether the job's iterations come after a side exit, and so need not run.
  logical function is_past_exit(job)
    type(fl_job), intent(in) :: job

    is_past_exit = .false.
    if (.not. job%may_exit) return
    !$omp critical (fortlane_exit)
    is_past_exit = (job%first - job%earliest%origin)/job%step > job%earliest%trip
    !$omp end critical (fortlane_exit)
  end function is_past_exit

  ! Returns whether a chunk must drop its log, once the earlier chunks have ended.
  logical function fl_is_undone(job)
    type(fl_job), intent(in) :: job

    fl_is_undone = job%has_left .or. is_past_exit(job)
  end function fl_is_undone

  pure subroutine take_runner(job, runner)
    type(fl_job), intent(inout) :: job
    integer(i4), intent(in) :: runner

    job%variant = runner
    job%task = merge(fl_threads, fl_lanes, runner == 0)
  end subroutine take_runner

  subroutine protected_work(address) bind(c, name="")
    type(c_ptr), value :: address
    type(fl_job), pointer :: job

    call c_f_pointer(address, job)
    call job%work(job)
  end subroutine protected_work
end module fortlane_jobs
