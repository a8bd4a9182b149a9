! The choice of back end, threads and scatter for one loop. No timing decides the order of a real sum.
module fortlane_plans
  use, intrinsic :: iso_fortran_env, only: real64
  use fortlane_abi, only: fl_team, fl_trial, backend_auto, backend_lanes, max_variants, &
                          free => scatter_auto, replicated => scatter_replicated, atomic => scatter_atomic, &
                          ordered => scatter_ordered, coloured => scatter_coloured
  use fortlane_jobs, only: fl_job, team_plan, fl_lanes, take_runner
  use fortlane_phases, only: has_phases, take_phases
  use fortlane_races, only: fl_race, enter_race, lap_work, undecided
  use fortlane_teams, only: keys_from, needs_order
  use fortlane_trials, only: on_trial, set_trial_team, set_trial_scatters, set_trial_chunks
  use fortlane_views, only: i4, i8, fl_view, fl_use, fl_copied, fl_stamps, settings, is_array
  use fortlane_visits, only: fill_groups
  implicit none
  private
  public :: fl_traits, make_plan

  ! Work is counted in the cycles of the compiler's cost model.
  ! A thread must have this much work to pay for waking it, and Ctrl-C waits for a chunk.
  integer(i8), parameter :: thread_work = 200000, barrier_work = 20000, chunk_work = 2000000, logged_chunk_work = 200000
  integer(i8), parameter :: lanes_work = 12000
  integer(i8), parameter :: byte_work = 4  ! to map, clear and merge one byte of a copy
  integer(i8), parameter :: log_weight = 8  ! a log misses the cache and is sorted, which its statements do not show
  integer(i8), parameter :: chunks_per_thread = 32, fewest_lanes = 8
  integer(i8), parameter :: lane_cap = 2_i8**26  ! bytes of one thread's scratch arrays
  integer(i8), parameter :: copy_cap = 2_i8**28  ! bytes of all the copies of targets, unless the caller asks for them

  ! In nanoseconds: a row from the third cache and from memory, the key and sort of an iteration, and one of its lines.
  integer(i8), parameter :: near_miss = 3, far_miss = 8, order_time = 25, line_time = 6
  integer(i8), parameter :: cached_tables = 2_i8**20, far_tables = 2_i8**24, batch = 2_i8**18  ! bytes, and iterations

  ! One more value of `scatter`: arrays get their terms in order, while scalars are copied.
  integer(i4), parameter :: uncopied = -1

  type :: fl_traits
    integer(i8) :: grain, particles  ! trips in one vector, and iterations in one trip
    integer(i8) :: saving  ! the percentage of the work that lanes spare, if `auto` should use them
    integer(i8) :: original_work  ! less than this, with neither lanes nor threads, is left to the original
    integer(i8) :: section_words  ! that describe what a wave may write
    integer(i8) :: variants  ! its forms on lanes, of which the fixed rule takes the last
    logical :: is_grouped  ! whether that one gains from iterations that are sorted by cell
    logical :: can_race  ! whether all forms give the same bits
    logical :: appends, prints  ! both from a log
  end type fl_traits

  type :: choice
    integer(i4) :: backend, threads, scatter
  end type choice

  ! The work of a whole loop, and what logs or atomics would add to it.
  type :: effort
    real(real64) :: work, logging
  end type effort

contains

  ! Sets the job's task and the views' strategies. Returns false if the original would be faster.
  logical function make_plan(job, uses, traits, race, plan)
    type(fl_job), intent(inout) :: job
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits
    type(fl_race), intent(inout), target :: race
    type(team_plan), intent(inout) :: plan
    type(effort) :: load, whole
    type(choice) :: chosen
    logical :: by_rule, can_run(max_variants)

    load = effort(real(plan%trips, real64)*job%cost, real(plan%trips, real64)*job%logging*log_weight)
    whole = load
    chosen = choice(settings%backend, settings%threads, settings%scatter)
    by_rule = chosen%backend == backend_auto
    make_plan = .not. by_rule .or. 2*job%deferring <= job%cost .or. on_trial()
    if (.not. make_plan) return
    call take_runner(job, ruled_runner(chosen%backend, job, traits, load))
    if (job%task == fl_lanes) load%work = load%work*(100 - traits%saving)/100
    chosen%threads = int(min(int(chosen%threads, i8), (plan%trips - 1)/traits%grain + 1))
    if (chosen%scatter == coloured .and. .not. may_reorder(job%views, uses, traits)) chosen%scatter = free
    if (chosen%scatter == coloured) then
      call take_phases(plan)
      chosen%threads = phased_team(plan, load, by_rule)
    else
      chosen = cheapest(chosen, job%views, uses, load)
    end if
    ! One thread adds in the serial order anyway, where lanes would need a log.
    if (chosen%threads == 1 .and. load%logging > load%work/4 .and. (by_rule .or. .not. on_trial())) then
      if (any(strategy(job%views, uses, chosen%scatter, 1) == ordered)) call take_runner(job, 0)
    end if
    call plan_race(job, uses, traits, chosen, whole, race, plan)
    make_plan = settings%backend /= backend_auto .or. chosen%threads > 1 .or. job%task == fl_lanes .or. &
                load%work >= traits%original_work .or. fl_trial%colouring /= 0 .or. associated(plan%race)
    if (.not. make_plan) return

    plan%threads = chosen%threads
    call set_trial_team(plan)
    plan%threads = int(fl_team(int(plan%threads, i8)))
    if (plan%threads > 1 .or. job%task == fl_lanes .or. associated(plan%race) .or. on_trial()) then
      job%views%how = strategy(job%views, uses, chosen%scatter, plan%threads)
    end if
    call set_trial_scatters(job, uses)
    plan%ordered = traits%appends .or. any(job%views%how == ordered)
    plan%repeatable = any(uses%rounds .and. job%views%how /= coloured)
    plan%chunk_trips = chunk_trips(plan, job%cost, traits%grain)
    call set_trial_chunks(job, uses, traits%grain, plan)
    plan%particles = traits%particles
    can_run = usable_variants(job, traits)  ! the keys of a sorted visit are those of the preferred form
    if (job%task == fl_lanes .and. .not. (plan%ordered .or. associated(plan%ranges) .or. on_trial()) .and. &
        all(can_run(:traits%variants))) then
      if (traits%is_grouped) then
        call plan_groups(job, by_rule, plan)
      else if (order_pays(job, plan)) then
        plan%batch_trips = batch_trips(job, plan)
      end if
    end if
    if (plan%batch_trips > 0) nullify (plan%race)
    if (associated(plan%race) .and. race%winner /= undecided) call take_runner(job, race%winner)
  end function make_plan

  ! Returns how many trips to sort together, or 0 if there are too many for the stamps, which have 32 bits.
  pure integer(i8) function batch_trips(job, plan) result(trips)
    type(fl_job), intent(in) :: job
    type(team_plan), intent(in) :: plan
    integer(i8) :: batches

    trips = merge(4, 1, job%tables > 4*far_tables)*batch/plan%particles
    batches = ((plan%trips - 1)/(trips*plan%threads) + 1)*plan%threads
    trips = merge(0_i8, (plan%trips - 1)/batches + 1, plan%trips*plan%particles > 2**30)
  end function batch_trips

  ! Returns whether to visit the iterations in the order of their gathers.
  logical function order_pays(job, plan)
    type(fl_job), intent(in) :: job
    type(team_plan), intent(in) :: plan
    real(real64) :: saved

    saved = real(job%rows, real64)*merge(far_miss, near_miss, job%tables > far_tables)
    order_pays = job%tables >= cached_tables .and. saved >= 1.5_real64*(order_time + line_time*job%lines)
    ! Each line of the tables must be needed a few times, and by different vectors.
    if (real(batch_trips(job, plan)*plan%particles, real64)*min(job%rows, 64_i8) < job%tables/32) order_pays = .false.
    if (order_pays) order_pays = needs_order(job, plan)
  end function order_pays

  ! Keeps the groups if the first batch fills them, and sorts unless neighbours are in one cell already.
  subroutine plan_groups(job, by_rule, plan)
    type(fl_job), intent(inout) :: job
    logical, intent(in) :: by_rule
    type(team_plan), intent(inout) :: plan
    integer(i4), allocatable :: keys(:)

    keys = keys_from(job, plan, 0_i8, batch_trips(job, plan))
    if (.not. fill_groups(keys)) then
      call take_runner(job, merge(0, 1, by_rule))
    else if (8*count(keys(2:) /= keys(:size(keys) - 1), kind=i8) > size(keys)) then
      plan%batch_trips = batch_trips(job, plan)
    end if
  end subroutine plan_groups

  ! Returns which of the forms on lanes can run this call.
  pure function usable_variants(job, traits) result(can_run)
    type(fl_job), intent(in) :: job
    type(fl_traits), intent(in) :: traits
    logical :: can_run(max_variants)

    ! Lanes count from the value before the first, which the kind of the index must hold.
    can_run = job%lane_bytes <= lane_cap .and. &
              (abs(job%first - job%step) <= huge(1_i4) .or. abs(job%first) > huge(1_i4) + 1_i8)
    can_run(traits%variants + 1:) = .false.
  end function usable_variants

  ! The fixed rule, for the loops that cannot be raced. If the preferred variant has short rows, the next one runs.
  pure integer(i4) function ruled_runner(backend, job, traits, load) result(runner)
    integer(i4), intent(in) :: backend
    type(fl_job), intent(in) :: job
    type(fl_traits), intent(in) :: traits
    type(effort), intent(in) :: load
    logical :: is_short, is_wanted, can_run(max_variants)

    can_run = usable_variants(job, traits)
    runner = findloc(can_run, .true., 1, back=.true.)
    is_short = job%width < fewest_lanes .and. runner == traits%variants
    if (is_short .and. count(can_run) > 1 .and. .not. traits%is_grouped) then
      runner = findloc(can_run(:runner - 1), .true., 1, back=.true.)
      is_short = .false.
    end if
    is_wanted = backend == backend_lanes
    if (backend == backend_auto) is_wanted = load%work*traits%saving/100 > lanes_work .and. .not. is_short
    if (.not. is_wanted) runner = 0
  end function ruled_runner

  ! Lets the scalar routine and the variants race, where they all give the same bits.
  subroutine plan_race(job, uses, traits, chosen, load, race, plan)
    type(fl_job), intent(in) :: job
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits
    type(choice), intent(in) :: chosen
    type(effort), intent(in) :: load
    type(fl_race), intent(inout), target :: race
    type(team_plan), intent(inout) :: plan
    logical :: runs(0:max_variants)

    runs = [chosen%backend == backend_auto, usable_variants(job, traits)]
    if (chosen%backend /= backend_auto .and. chosen%backend /= backend_lanes) return
    if (count(runs) < 2 .or. .not. traits%can_race .or. on_trial()) return
    if (any(uses%rounds .and. strategy(job%views, uses, chosen%scatter, chosen%threads) == ordered)) return
    if (load%work < lanes_work) return
    call enter_race(race, runs, plan%trips, load%work)
    plan%race => race
    plan%lap_trips = max(lap_work/max(job%cost, 1_i8)/traits%grain, merge(2_i8, 1_i8, traits%grain > 1))*traits%grain
  end subroutine plan_race

  ! Lists, logs and the last values of scratch variables need the iterations in their own order.
  pure logical function may_reorder(views, uses, traits)
    type(fl_view), intent(in) :: views(:)
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits

    may_reorder = has_phases(views, uses) .and. .not. traits%appends .and. fl_trial%in_order == 0
    if (any(uses%role == fl_stamps .or. strategy(views, uses, coloured, 2) == ordered)) may_reorder = .false.
  end function may_reorder

  pure integer function phased_team(plan, load, by_rule) result(threads)
    type(team_plan), intent(in) :: plan
    type(effort), intent(in) :: load
    logical, intent(in) :: by_rule
    integer :: phases

    phases = ubound(plan%ends, 1)
    threads = int(min(int(settings%threads, i8), maxval(plan%ends(1:) - plan%ends(:phases - 1))))
    if (by_rule) threads = affordable(threads, load, thread_work + phases*barrier_work)
  end function phased_team

  pure integer function affordable(threads, load, overhead)
    integer, intent(in) :: threads
    type(effort), intent(in) :: load
    integer(i8), intent(in) :: overhead

    affordable = int(max(1.0_real64, min(real(threads, real64), load%work/overhead)))
  end function affordable

  ! Settles what the caller has left open. Under "auto", a team must clearly beat one thread.
  pure type(choice) function cheapest(wanted, views, uses, load)
    type(choice), intent(in) :: wanted
    type(fl_view), intent(in) :: views(:)
    type(fl_use), intent(in) :: uses(:)
    type(effort), intent(in) :: load
    type(choice) :: option
    integer(i4) :: how(size(views))
    integer(i8) :: bytes, spared
    real(real64) :: best, time
    integer :: turn

    cheapest = choice(wanted%backend, 1, wanted%scatter)
    if (wanted%threads == 1) return
    best = merge(0.85_real64*load%work, huge(best), wanted%backend == backend_auto)
    do turn = 1, merge(2, 1, wanted%scatter == free)
      option = wanted
      if (turn == 2) option%scatter = uncopied
      how = strategy(views, uses, option%scatter, 2)
      bytes = sum(views%count*views%bytes, uses%role >= fl_copied .and. how == replicated)
      spared = sum(views%count*views%bytes, how == replicated .and. strategy(views, uses, uncopied, 2) == ordered)
      if (wanted%backend == backend_auto) then
        option%threads = affordable(option%threads, load, thread_work + byte_work*bytes)
      end if
      if (option%scatter == free .and. (option%threads - 1)*spared > copy_cap) then
        if (wanted%backend /= backend_auto) cycle
        option%threads = int(1 + copy_cap/spared)
      end if
      if (option%threads == 1) cycle
      time = load%work/option%threads + byte_work*bytes
      if (any(how /= replicated)) time = time + load%logging/option%threads
      if (any(how == ordered)) time = time + load%logging/2  ! the additions are serial
      if (time >= best) cycle
      best = time
      cheapest = option
    end do
  end function cheapest

  ! A target that cannot be copied, such as an assumed-size array, gets its terms in order.
  elemental integer(i4) function strategy(view, usage, scatter, threads)
    type(fl_view), intent(in) :: view
    type(fl_use), intent(in) :: usage
    integer(i4), intent(in) :: scatter, threads
    integer(i4) :: wanted

    strategy = replicated
    if (.not. usage%accumulated) return
    wanted = merge(usage%pinned, scatter, usage%pinned /= 0)
    if (threads > 1 .and. (usage%role < fl_copied .or. (wanted == uncopied .and. is_array(view)))) then
      strategy = ordered
    end if
    if (threads > 1 .and. wanted == atomic .and. usage%can_be_atomic) strategy = atomic
    if (wanted == ordered .and. usage%rounds) strategy = ordered
    if (wanted == coloured .and. is_array(view)) strategy = coloured
  end function strategy

  pure integer(i8) function chunk_trips(plan, cost, grain)
    type(team_plan), intent(in) :: plan
    integer(i8), intent(in) :: cost, grain

    chunk_trips = merge(logged_chunk_work, chunk_work, plan%ordered)/max(cost, 1_i8) + 1
    if (plan%threads > 1 .and. .not. associated(plan%ranges)) then
      chunk_trips = min(chunk_trips, (plan%trips - 1)/(plan%threads*chunks_per_thread) + 1)
    end if
    chunk_trips = ((min(chunk_trips, plan%trips) - 1)/grain + 1)*grain
  end function chunk_trips
end module fortlane_plans
