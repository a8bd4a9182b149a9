module state
  implicit none
  type :: dot
    real(8) :: x
  end type
  type :: box
    real(8), allocatable :: held(:)
  end type
  real(8) :: a(4) = 0, b(4) = 0, factor = 2
  real(8), allocatable :: grown(:)
  real(8), pointer :: alias(:) => null()
  integer :: extent = 4, marks
  common /ledger/ marks
  type(box) :: shelf
  interface operator(.plus.)
    module procedure plus_a
  end interface
contains
  ! Raises flags(mine), and waits for flags(theirs). Each caller has its own mapping of the flags.
  logical function meet(flags, mine, theirs)
    integer, volatile :: flags(8)
    integer, intent(in) :: mine, theirs
    integer(8) :: start, now, rate
    call system_clock(start, rate)
    flags(mine) = 1
    now = start
    do while (flags(theirs) == 0 .and. now - start < 20*rate)
      call system_clock(now)
    end do
    meet = flags(theirs) /= 0
  end function

  subroutine late(flags, x, fails)
    integer :: flags(8)
    real(8) :: x(4)
    logical, intent(in) :: fails
    if (meet(flags, 1, 2)) x = x + 1
    if (fails) error stop 'too late'
  end subroutine

  subroutine late_data(flags, dots, n, crate)
    integer :: flags(8)
    integer, intent(in) :: n
    type(dot) :: dots(n)
    type(box) :: crate
    integer :: tank
    common /tanks/ tank
    if (.not. meet(flags, 1, 2)) return
    a = a + factor
    tank = 7
    marks = 3
    dots%x = 5
    crate%held = [1d0, 2d0]
  end subroutine

  ! The loop comes after the meeting, so that it shows whose settings it got.
  subroutine add_up(flags, mine, theirs, n, x, total, met)
    integer :: flags(8), i
    integer, intent(in) :: mine, theirs, n
    real(8) :: x(n), total
    logical, intent(out) :: met
    met = meet(flags, mine, theirs)
    do i = 1, n
      if (x(i) > 100) stop 'too large'
      total = total + x(i)
    end do
    if (met) met = meet(flags, mine + 2, theirs + 2)
  end subroutine

  subroutine move(p)
    type(dot) :: p
    p%x = 2*p%x + 1
  end subroutine

  subroutine weigh(p, total)
    type(dot), intent(in) :: p
    real(8) :: total
    total = total + p%x
  end subroutine

  subroutine mix(x, y)
    real(8), intent(in) :: x(4)
    real(8) :: y(4)
    y = modulo(3*y + x + 1, 1009d0)
  end subroutine

  subroutine mix_square(x, y)
    real(8), intent(in) :: x(2, 2)
    real(8) :: y(4)
    call mix(x, y)
  end subroutine

  subroutine store(x)
    real(8) :: x(4)
    call mix(x, a)
  end subroutine

  subroutine fetch(x)
    real(8) :: x(4)
    x = x .plus. 1d0
  end subroutine

  function plus_a(x, y)
    real(8), intent(in) :: x(4), y
    real(8) :: plus_a(4)
    plus_a = x + y + a
  end function

  subroutine store_b(x)
    real(8) :: x(4)
    b = b + factor*x
  end subroutine

  subroutine sized(x)
    real(8) :: x(extent)
    x = 1
  end subroutine

  subroutine resize()
    extent = 4
    if (allocated(grown)) deallocate (grown)
    allocate (grown(extent))
  end subroutine

  subroutine counted(x)
    real(8) :: x(4)
    integer :: calls = 0
    calls = calls + 1
    x = x + calls
  end subroutine

  subroutine tabled(x)
    real(8) :: x(4), table(4)
    data table/1, 2, 3, 4/
    x = table
  end subroutine

  subroutine roomy(x)
    real(8) :: x(4), work(100000)
    work = x(1)
    x = sum(work)
  end subroutine

  subroutine pointed(x)
    real(8) :: x(4)
    x = alias
  end subroutine

  subroutine unpack_box(crate, x)
    type(box), intent(in) :: crate
    real(8) :: x(4)
    x = crate%held(1)
  end subroutine

  subroutine say(x)
    real(8) :: x(4)
    print '(f4.1)', x(1)
  end subroutine

  subroutine flushed()
    flush (6)
  end subroutine

  ! A recursive routine has its locals on the stack.
  recursive subroutine deep(total)
    real(8) :: total
    real(8), volatile :: work(500000)
    work = total
    total = sum(work)
  end subroutine

  subroutine filed(x)
    real(8) :: x(4)
    rewind (17)
  end subroutine

  subroutine apply(f, x)
    real(8) :: x(4)
    interface
      subroutine f()
      end subroutine
    end interface
    call f()
  end subroutine

  subroutine hooked(x)
    real(8) :: x(4)
    x = 3
  end subroutine

  subroutine seed()
    integer :: n
    call random_seed(size=n)
    call random_seed(put=spread(12345, 1, n))
  end subroutine

  subroutine draw(x)
    real(8) :: x(4)
    call random_number(x)
  end subroutine

  real(8) function uniform()
    uniform = 0.5d0
  end function

  subroutine jitter(x)
    real(8) :: x(4)
    integer :: i
    do i = 1, 4
      x(i) = uniform()
    end do
  end subroutine
end module

subroutine fill_tank(x)
  real(8) :: x(4)
  common /tanks/ level
  level = x(1)
end

subroutine read_tank(x)
  real(8) :: x(4)
  common /tanks/ other
  x = other
end
