! The choice of back end, threads and scatter for one loop. It depends on sizes and settings alone, so sums repeat.
module fortlane_plans
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer
  use, intrinsic :: iso_fortran_env, only: real64
  use fortlane_phases, only: has_phases, take_phases
  use fortlane_poison, only: checked_chunk_trips
  use fortlane_teams, only: fl_job, team_plan, fl_threads, fl_lanes, needs_order
  use fortlane_trials, only: fl_trial, tally, on_trial
  use fortlane_views, only: i4, i8, fl_view, fl_use, fl_copied, fl_stamps, settings, is_array, &
                            direct, atomic, logged, coloured, lanes, auto
  implicit none
  private
  public :: fl_traits, make_plan

  ! In the cycles of compiler/analysis/cost.py.
  ! A thread must have this much work to pay for waking it, and Ctrl-C waits for a chunk.
  integer(i8), parameter :: thread_work = 200000, barrier_work = 20000, chunk_work = 2000000, logged_chunk_work = 200000
  integer(i8), parameter :: lanes_work = 20000
  integer(i8), parameter :: byte_work = 4  ! to map, clear and merge one byte of a copy
  integer(i8), parameter :: log_weight = 8  ! a log misses the cache and is sorted, which its statements do not show
  integer(i8), parameter :: chunks_per_thread = 32, fewest_lanes = 32, shortest_row = 8
  integer(i8), parameter :: copy_cap = 2_i8**28  ! bytes of all the copies of targets, unless the caller asks for them
  integer(i8), parameter :: tuned_range = 4  ! a tuned choice holds for sizes within this factor

  ! In nanoseconds: a row from the third cache and from memory, the key and sort of an iteration, and one of its lines.
  integer(i8), parameter :: near_miss = 3, far_miss = 8, order_time = 25, line_time = 6
  integer(i8), parameter :: cached_tables = 2_i8**20, far_tables = 2_i8**24, batch = 2_i8**18  ! bytes, and iterations

  ! Two more values of `scatter`: none was asked for, and arrays get their terms in order while scalars are copied.
  integer(i4), parameter :: free = 0, uncopied = -1

  type :: fl_traits
    integer(i8) :: grain, particles  ! trips in one vector, and iterations in one trip
    integer(i8) :: saving  ! the percentage of the work that lanes spare, if `auto` should use them
    integer(i8) :: original_work  ! less than this, with neither lanes nor threads, is left to the original
    logical :: has_lanes, appends
  end type fl_traits

  type :: choice
    integer(i4) :: backend, threads, scatter
  end type choice

  ! Of the whole loop: its own work, and what logs or atomics would add.
  type :: effort
    real(real64) :: work, logging
  end type effort

contains

  ! Sets the job's task and the views' strategies. False if the original would be faster.
  logical function make_plan(job, uses, traits, plan)
    type(fl_job), intent(inout) :: job
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits
    type(team_plan), intent(inout) :: plan
    type(effort) :: load
    type(choice) :: chosen
    logical :: by_rule

    load = effort(real(plan%trips, real64)*job%cost, real(plan%trips, real64)*job%logging*log_weight)
    chosen = asked(job%views, uses, load)
    by_rule = chosen%backend == auto
    job%task = merge(fl_lanes, fl_threads, uses_lanes(chosen%backend, job%views, uses, traits, job%width, load))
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
    if (by_rule .and. chosen%threads == 1 .and. load%logging > load%work/4) then
      if (any(strategy(job%views, uses, chosen%scatter, 1) == logged)) job%task = fl_threads
    end if
    make_plan = settings%backend /= auto .or. chosen%threads > 1 .or. job%task == fl_lanes .or. &
                load%work >= traits%original_work .or. fl_trial%claims /= 0
    if (.not. make_plan) return

    plan%threads = chosen%threads
    if (fl_trial%turns /= 0) plan%threads = int(min(int(settings%threads, i8), (plan%trips - 1)/fl_trial%turns + 1))
    if (fl_trial%claims /= 0) plan%threads = 1
    if (plan%threads > 1 .or. job%task == fl_lanes .or. on_trial()) then
      job%views%how = strategy(job%views, uses, chosen%scatter, plan%threads)
    end if
    where (fl_trial%in_order /= 0 .and. uses%rounds) job%views%how = logged
    where (fl_trial%claims /= 0 .and. job%views%how == coloured) job%views%how = logged
    plan%ordered = traits%appends .or. any(job%views%how == logged)
    plan%repeatable = any(uses%rounds .and. job%views%how /= coloured)
    plan%chunk_trips = chunk_trips(plan, job%cost, traits%grain)
    if (fl_trial%checks /= 0) call plan_checks(job, uses, traits%grain, plan)
    plan%particles = traits%particles
    if (job%task == fl_lanes .and. .not. (plan%ordered .or. associated(plan%ranges) .or. on_trial())) then
      plan%batch_trips = batch_trips(job, plan)
    end if
  end function make_plan

  ! Scratch is poisoned before each chunk, so the chunks become short.
  pure subroutine plan_checks(job, uses, grain, plan)
    type(fl_job), intent(in) :: job
    type(fl_use), intent(in) :: uses(:)
    integer(i8), intent(in) :: grain
    type(team_plan), intent(inout) :: plan
    integer(i8) :: trips, multiple

    plan%poisoned = uses%scratch .and. job%views%exists .and. mod(job%views%bytes, 4_i8) == 0
    trips = checked_chunk_trips(plan%trips, sum(job%views%count*job%views%bytes, plan%poisoned), &
                                plan%ordered .and. plan%threads > 1)
    multiple = merge(grain, 1_i8, job%task == fl_lanes)
    plan%chunk_trips = min(plan%chunk_trips, ((trips - 1)/multiple + 1)*multiple)
  end subroutine plan_checks

  ! How many trips to visit in the order of their gathers; 0 if that would not pay.
  integer(i8) function batch_trips(job, plan) result(trips)
    type(fl_job), intent(in) :: job
    type(team_plan), intent(in) :: plan
    integer(i8) :: batches
    real(real64) :: saved

    trips = merge(4, 1, job%tables > 4*far_tables)*batch/plan%particles
    batches = ((plan%trips - 1)/(trips*plan%threads) + 1)*plan%threads
    trips = (plan%trips - 1)/batches + 1
    saved = real(job%rows, real64)*merge(far_miss, near_miss, job%tables > far_tables)
    if (job%tables < cached_tables .or. saved < 1.5_real64*(order_time + line_time*job%lines)) trips = 0
    ! Each line of the tables must be needed a few times, and by different vectors.
    if (real(trips*plan%particles, real64)*min(job%rows, 64_i8) < job%tables/32) trips = 0
    if (plan%trips*plan%particles > 2**30) trips = 0  ! the stamps have 32 bits
    if (trips == 0) return
    if (.not. needs_order(job, plan)) trips = 0
  end function batch_trips

  ! The settings, or what `fortlane tune` found for a loop of about this size.
  type(choice) function asked(views, uses, load)
    type(fl_view), intent(in) :: views(:)
    type(fl_use), intent(in) :: uses(:)
    type(effort), intent(in) :: load
    integer(i8), pointer :: rows(:, :)  ! runtime/library/tuned.py: their number, then work, bytes and a choice in each
    integer(i8) :: sizes(2), row
    real(real64) :: distance, nearest

    asked = choice(settings%backend, settings%threads, settings%scatter)
    sizes = [int(min(load%work, 1e18_real64), i8), sum(views%count*views%bytes, uses%role >= fl_copied)]
    if (sizes(1) > tally%work) then
      tally%work = sizes(1)
      tally%bytes = sizes(2)
    end if
    if (.not. c_associated(settings%tuned) .or. settings%backend /= auto) return
    call c_f_pointer(settings%tuned, rows, [5, 1])
    call c_f_pointer(settings%tuned, rows, [5_i8, rows(1, 1) + 1])
    nearest = tuned_range
    do row = 2, size(rows, 2, i8)
      distance = maxval((max(sizes, rows(:2, row)) + 1.0_real64)/(min(sizes, rows(:2, row)) + 1))
      if (distance > nearest .or. (rows(5, row) == direct .and. (rows(4, row) - 1)*sizes(2) > copy_cap)) cycle
      nearest = distance
      asked = choice(int(rows(3, row), i4), int(rows(4, row), i4), int(rows(5, row), i4))
    end do
  end function asked

  pure logical function uses_lanes(backend, views, uses, traits, width, load)
    integer(i4), intent(in) :: backend
    type(fl_view), intent(in) :: views(:)
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits
    integer(i8), intent(in) :: width
    type(effort), intent(in) :: load
    integer(i8) :: fewest

    fewest = merge(shortest_row, fewest_lanes, traits%grain*traits%particles == 1)  ! the rows of a nest add up
    if (traits%particles > 1) fewest = min(fewest, traits%particles)
    uses_lanes = backend == lanes
    if (backend == auto) uses_lanes = load%work*traits%saving/100 > lanes_work .and. width >= fewest
    uses_lanes = uses_lanes .and. traits%has_lanes .and. .not. any(uses%gathered .and. is_far(views))
  end function uses_lanes

  ! Whether 32 bits may not hold an offset into this array. The 16 is MAX_STEP of compiler/lanes/gathers.py.
  elemental logical function is_far(view)
    type(fl_view), intent(in) :: view
    real(real64) :: origin, stride
    integer :: d

    origin = 0
    stride = 1
    do d = 1, view%rank
      origin = origin + (abs(real(view%lower(d), real64)) + 16)*stride
      stride = stride*real(view%upper(d) - view%lower(d) + 1, real64)
    end do
    is_far = view%count > 2**30 .or. origin > 2**29
  end function is_far

  ! Lists, logs and the last values of scratch variables need the iterations in their own order.
  pure logical function may_reorder(views, uses, traits)
    type(fl_view), intent(in) :: views(:)
    type(fl_use), intent(in) :: uses(:)
    type(fl_traits), intent(in) :: traits

    may_reorder = has_phases(views, uses) .and. .not. traits%appends .and. fl_trial%in_order == 0
    if (any(uses%role == fl_stamps .or. strategy(views, uses, coloured, 2) == logged)) may_reorder = .false.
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
    best = merge(0.85_real64*load%work, huge(best), wanted%backend == auto)
    do turn = 1, merge(2, 1, wanted%scatter == free)
      option = wanted
      if (turn == 2) option%scatter = uncopied
      how = strategy(views, uses, option%scatter, 2)
      bytes = sum(views%count*views%bytes, uses%role >= fl_copied .and. how == direct)
      spared = sum(views%count*views%bytes, how == direct .and. strategy(views, uses, uncopied, 2) == logged)
      if (wanted%backend == auto) option%threads = affordable(option%threads, load, thread_work + byte_work*bytes)
      if (option%scatter == free .and. (option%threads - 1)*spared > copy_cap) then
        if (wanted%backend /= auto) cycle
        option%threads = int(1 + copy_cap/spared)
      end if
      if (option%threads == 1) cycle
      time = load%work/option%threads + byte_work*bytes
      if (any(how /= direct)) time = time + load%logging/option%threads
      if (any(how == logged)) time = time + load%logging/2  ! the additions are serial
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

    strategy = direct
    if (.not. usage%accumulated) return
    wanted = merge(usage%pinned, scatter, usage%pinned /= 0)
    if (threads > 1 .and. (usage%role < fl_copied .or. (wanted == uncopied .and. is_array(view)))) strategy = logged
    if (threads > 1 .and. wanted == atomic .and. usage%can_be_atomic) strategy = atomic
    if (wanted == logged .and. usage%rounds) strategy = logged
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
    if (fl_trial%turns /= 0) chunk_trips = fl_trial%turns
  end function chunk_trips
end module fortlane_plans
