! What the host may ask of parallel loops while it verifies them, and what they tell it while it profiles them.
module fortlane_trials
  use, intrinsic :: iso_c_binding, only: c_double, c_int64_t
  implicit none
  private
  public :: fl_trial, tally, on_trial, count_small, fix_generator

  ! runtime/profile/trials.py declares the same layouts.
  type, bind(c) :: trial_type
    integer(c_int64_t) :: turns     ! the threads take chunks of this size, and run one by one from the last
    integer(c_int64_t) :: in_order  ! 1: every sum gets its terms in the serial order
    real(c_double) :: slack         ! each such addition also adds this many times the most that it can round by
    integer(c_int64_t) :: claims    ! 1: one thread runs the phases, and notes which range updates each element
    integer(c_int64_t) :: checks    ! 1: scratch is poisoned, and guard zones surround what a loop allocates
  end type trial_type

  ! How often loops ran in each way, and the largest team. Then the heaviest loop's work, and the bytes of its copy.
  type, bind(c) :: tally_type
    integer(c_int64_t) :: threads, lanes, small, unsafe, team, cuda, work, bytes
    integer(c_int64_t) :: sorted  ! loops that were visited in the order of their gathers
  end type tally_type

  type(trial_type), bind(c, name="fortlane_trial") :: fl_trial = trial_type(0, 0, 0, 0, 0)
  type(tally_type), bind(c, name="fortlane_tally") :: tally = tally_type(0, 0, 0, 0, 0, 0, 0, 0, 0)

contains

  pure logical function on_trial()
    on_trial = fl_trial%turns /= 0 .or. fl_trial%in_order /= 0 .or. fl_trial%claims /= 0
  end function on_trial

  subroutine count_small() bind(c, name="fortlane_count_small")
    tally%small = tally%small + 1
  end subroutine count_small

  ! `random_number` seeds itself on first use, which copies of this process would each do differently.
  subroutine fix_generator() bind(c, name="fortlane_fix_generator")
    integer, allocatable :: seed(:)
    integer :: length

    call random_seed(size=length)
    allocate (seed(length))
    call random_seed(get=seed)
  end subroutine fix_generator
end module fortlane_trials
