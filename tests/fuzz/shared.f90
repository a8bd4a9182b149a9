! What every random kernel may use.
module shared
  implicit none
  integer, parameter :: m = 6, outputs = 12, side = 8000
  type cell_type
    real(8) :: e(2)
    integer :: next
  end type
  type particle
    real(8) :: x, y, v(3), out(outputs)
    real(4) :: s
    integer :: id, cell
  end type
  type linear
    real(8) :: slope = 2
  contains
    procedure :: at => linear_at
  end type
  type, extends(linear) :: shifted
    real(8) :: shift = 1
  contains
    procedure :: at => shifted_at
  end type
  abstract interface
    real(8) function of_real(t)
      real(8), intent(in) :: t
    end function
  end interface

  ! Only side exits change these.
  real(8) :: gain, offset, tab(0:m + 1)
  real(8), allocatable :: grid(:, :), large(:, :)
  type(cell_type) :: cells(m)
  integer :: period = 7, steps = 20, room, limit, stride, journal = 0
  logical :: option, is_first, is_tracing
  character(4) :: label = 'ab'
  real(8), allocatable :: no_scalar, a_scalar, no_array(:), an_array(:)
  character(:), allocatable :: no_string, a_string
  real(8), target :: aimed(0:3)
  procedure(of_real), pointer :: scheme => null()
  class(linear), allocatable :: law
  real(8), pointer :: to_nothing => null(), to_scalar => null(), to_no_array(:) => null(), to_array(:) => null()

  ! These are their results.
  real(8) :: rho(0:m + 1), total, top, last, held, work(3), after, peaks(m)
  logical :: hit(m)
  integer :: counts(m), found
  integer :: slot, survivors, best_at(m), bits, digest
  real(8) :: best(m), factor
  real(8), allocatable :: spaced(:)
  integer, allocatable :: list(:)
  real(8), allocatable :: values(:), pairs(:, :)
  character(4), allocatable :: names(:)

contains

  ! Returns a value between -3 and 3, also for a NaN. A zero keeps its sign.
  elemental real(8) function tame(t)
    real(8), intent(in) :: t
    tame = merge(t, 0.375d0, abs(t) < 3)
  end function

  real(8) function linear_at(own, t)
    class(linear), intent(in) :: own
    real(8), intent(in) :: t
    linear_at = own%slope*t
  end function

  real(8) function shifted_at(own, t)
    class(shifted), intent(in) :: own
    real(8), intent(in) :: t
    shifted_at = own%linear%at(t) + own%shift
  end function

  real(8) function halved(t)
    real(8), intent(in) :: t
    halved = t/2
  end function

  real(8) function scaled(t)
    real(8), intent(in) :: t
    scaled = t*gain
  end function

  recursive real(8) function recursed(t, depth) result(r)
    real(8), intent(in) :: t
    integer, intent(in) :: depth
    r = t + 0.25d0
    if (depth > 0) r = recursed(r, depth - 1)
  end function

  real(8) function through_text(t) result(r)
    real(8), intent(in) :: t
    character(12) :: text
    write (text, '(f12.3)') t
    read (text, *) r
  end function

  ! Changes what a loop takes to be fixed, where no compiled code could.
  subroutine disturb(what, t)
    integer, intent(in) :: what
    real(8), value :: t
    real(8), allocatable :: moved(:, :)
    t = recursed(t, 1)
    select case (what)
    case (1); gain = 0.5d0 + abs(t)/8
    case (2); option = .not. option
    case (3); is_tracing = .not. is_tracing; is_first = t > 1
    case (4); limit = limit/2; stride = 3 - stride
    case (5); cells%e(1) = t; aimed(1) = t; room = room/2
    case (6)
      scheme => halved
      if (t > 0) scheme => scaled
      deallocate (law)
      if (t > 1) allocate (law, source=linear(t))
      if (t <= 1) allocate (law, source=shifted(t, 3))
    case default
      allocate (moved(0:m + 1, m), source=tame(grid + t))
      call move_alloc(moved, grid)
    end select
  end subroutine

  ! Returns a hash of the lines that have been written since `start`.
  integer function journal_hash() result(hash)
    character(80) :: line
    integer :: status, i
    hash = 0
    rewind (journal)
    do
      read (journal, '(a)', iostat=status) line
      if (status /= 0) exit
      do i = 1, len_trim(line)
        hash = mod(31*hash + iachar(line(i:i)), 1000003)
      end do
    end do
    rewind (journal)
    endfile (journal)
    rewind (journal)
  end function

  subroutine start(n, capacity)
    integer, intent(in) :: n, capacity
    integer :: i, k
    if (.not. allocated(grid)) then
      allocate (grid(0:m + 1, m), large(steps, 0:side + 2), an_array(0:3))
      do k = 0, side + 2
        large(:, k) = [(mod(37*i + 11*k, 101)/64d0, i = 1, steps)]
      end do
      tab = [-0d0, -1.2d0, 0.3d0, 0d0, 1.1d0, -0.4d0, 1.9d0, 0.7d0]
      aimed = [0.6d0, -0.7d0, 0.8d0, 0.9d0]
      an_array(:) = 2*aimed
      a_scalar = 1.25d0
      a_string = 'abc'
      to_scalar => aimed(1)
      to_array => aimed
      open (newunit=journal, status='scratch')
    end if
    grid(:, :) = large(1:m + 2, 1:m) - 0.8d0
    cells = [(cell_type([0.3d0*i, 1d0/i], 1 + mod(5*i, m)), i = 1, m)]
    gain = 0.75d0; offset = 0; aimed(1) = -0.7d0; limit = n; stride = 2
    if (allocated(law)) deallocate (law)
    allocate (shifted :: law)
    scheme => scaled
    option = .true.; is_first = .true.; is_tracing = .false.
    if (allocated(list)) deallocate (list, values, pairs, names, spaced)
    allocate (list(capacity), source=0)
    allocate (values(capacity), pairs(2, capacity), source=0d0)
    spaced = [(i/8d0, i = 1, capacity)]
    allocate (names(capacity), source='none')
    rho = 1; total = 0.5d0; top = 0.25d0; last = 7; held = 0.4d0; work = [0.1d0, -0.2d0, 0.3d0]; after = 0
    peaks = -9; hit = .false.; counts = 0; found = 0; room = n/5
    slot = 1; survivors = 0; best = 0.5d0; best_at = 0; factor = 1; bits = 5; digest = 0
  end subroutine

  subroutine finish(capacity, sums, scratch, tallies, integer_lists, real_lists)
    integer, intent(in) :: capacity
    real(8), intent(inout) :: sums(m + 3), scratch(8 + 3*m), real_lists(capacity, 4)
    integer, intent(inout) :: tallies(2*m + 6), integer_lists(capacity, 2)
    sums = [rho, total]
    scratch = [top, last, held, work, after, peaks, merge(1d0, 0d0, hit), best, factor]
    tallies = [counts, found, journal_hash(), slot, survivors, best_at, bits, digest]
    integer_lists(:, 1) = list
    integer_lists(:, 2) = transfer(names, list)
    real_lists(:, 1) = values
    real_lists(:, 2:3) = transpose(pairs)
    real_lists(:, 4) = spaced
  end subroutine
end module
