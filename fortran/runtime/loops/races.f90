! A race between the forms of one loop that give the same bits. They take turns on real work, and the fastest is kept.
module fortlane_races
  use, intrinsic :: iso_fortran_env, only: real64
  use fortlane_abi, only: most_variants => max_variants
  use fortlane_views, only: i4, i8
  implicit none
  private
  public :: fl_race, enter_race, next_runner, next_lap, finish_lap, undecided, lap_work

  integer(i4), parameter :: undecided = -1, rounds = 5
  ! In the cycles of the compiler's cost model: one lap, and the work for which the first and the later results hold.
  ! The first race meets cold caches and untouched pages, so it is soon repeated.
  integer(i8), parameter :: lap_work = 100000, first_work = 200*lap_work, lasting_work = 20000*lap_work
  real(real64), parameter :: interrupted = 8  ! a lap of this many times the median has lost the processor

  ! A lap of heavy iterations is cut down to this many seconds, but must still fill a vector.
  real(real64), parameter :: longest_lap = 1e-3_real64
  integer(i8), parameter :: shortest_lap = 16

  ! After scalar code, some processors run wide vectors at a third of their speed for a while. So in a call with this
  ! much work, each thread first runs on lanes for this many seconds, which are not timed.
  integer(i8), parameter :: long_work = 50*lap_work
  real(real64), parameter :: warming_time = 5e-4_real64

  ! Runner 0 is the scalar routine, and the others are the variants on lanes.
  type :: fl_race
    integer(i4) :: winner = undecided
    logical :: runs(0:most_variants) = .false.  ! which runners take part
    integer(i8) :: trips = 0
    real(real64) :: work = 0, lasts = first_work, warmed = 0
    integer(i4) :: laps(0:most_variants) = 0
    real(real64) :: times(rounds, 0:most_variants) = 0
  end type fl_race

contains

  ! Starts the race anew, unless it has been run lately, by the same runners, on a loop of about this length.
  pure subroutine enter_race(race, runs, trips, work)
    type(fl_race), intent(inout) :: race
    logical, intent(in) :: runs(0:most_variants)
    integer(i8), intent(in) :: trips
    real(real64), intent(in) :: work

    if (any(race%runs .neqv. runs) .or. max(trips, race%trips)/4 > min(trips, race%trips)) then
      race = fl_race(runs=runs, trips=trips)
    else if (race%work > race%lasts .and. race%winner /= undecided) then
      race = fl_race(runs=runs, trips=trips, lasts=max(16*race%work, real(lasting_work, real64)))
    end if
    race%work = race%work + work
    if (work < long_work) race%warmed = warming_time
  end subroutine enter_race

  ! Returns the winner, or else the runner with the fewest laps.
  integer(i4) function next_runner(race)
    type(fl_race), intent(in) :: race

    !$omp critical (fortlane_race)
    next_runner = race%winner
    if (next_runner == undecided) next_runner = minloc(race%laps, 1, race%runs, back=.true.) - 1
    !$omp end critical (fortlane_race)
  end function next_runner

  ! Returns the trips of the next lap, which are `planned` at most. Otherwise a race might take up a whole call.
  integer(i8) function next_lap(race, planned) result(trips)
    type(fl_race), intent(in) :: race
    integer(i8), intent(in) :: planned
    real(real64) :: quickest

    !$omp critical (fortlane_race)
    quickest = minval(race%times, race%times > 0)
    trips = planned
    if (any(race%times > 0) .and. quickest > longest_lap/planned) then
      trips = min(planned, (int(longest_lap/quickest, i8)/shortest_lap + 1)*shortest_lap)
    end if
    !$omp end critical (fortlane_race)
  end function next_lap

  ! Records the time of one trip. Until the vectors are warm no lap counts, so the last variant runs again.
  subroutine finish_lap(race, runner, seconds, trips, threads)
    type(fl_race), intent(inout) :: race
    integer(i4), intent(in) :: runner, threads
    real(real64), intent(in) :: seconds
    integer(i8), intent(in) :: trips
    real(real64) :: time
    integer :: i

    time = seconds/trips
    !$omp critical (fortlane_race)
    if (race%warmed < warming_time) then
      race%warmed = race%warmed + seconds/threads
    else if (race%laps(runner) < rounds) then
      race%laps(runner) = race%laps(runner) + 1
      race%times(race%laps(runner), runner) = time
      ! A runner drops out if its best lap has taken twice as long as another's worst.
      do i = 0, most_variants
        if (i == runner .or. race%laps(i) < 2 .or. race%laps(runner) < 2) cycle
        if (minval(race%times(:race%laps(runner), runner)) < 2*maxval(race%times(:race%laps(i), i))) cycle
        race%times(:, runner) = time
        race%laps(runner) = rounds
      end do
      if (all(race%laps == rounds .or. .not. race%runs)) then
        race%winner = minloc([(usual(race%times(:, i)), i=0, most_variants)], 1, race%runs) - 1
      end if
    end if
    !$omp end critical (fortlane_race)
  end subroutine finish_lap

  ! Returns the mean of the laps that were not interrupted. Laps differ in their work, and the costly ones matter most.
  pure real(real64) function usual(times)
    real(real64), intent(in) :: times(:)
    real(real64) :: median
    integer :: i

    median = minval(times, [(2*count(times <= times(i)) > size(times), i=1, size(times))])
    usual = sum(times, times <= interrupted*median)/count(times <= interrupted*median)
  end function usual
end module fortlane_races
