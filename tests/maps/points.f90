! Routines of scalars, with every kind of dummy that a map takes.
module points
  implicit none
  private
  public :: gas, place, shape_type, circle, scale, calls, trail, warnings
  public :: blend, roots, damped, classify, phase, looked_up, bin, pressure, moved, advance, labelled, weigh, area
  public :: checked, warned, twice, clip, noted, tagged, smooth, noisy, corners, star, by_value, apply

  type :: gas
    real(8) :: gamma = 1.4d0
    real(8), allocatable :: corrections(:)
  end type gas

  type :: place
    real(8) :: x = 0, y = 0
  end type place

  type :: shape_type
    real(8) :: side = 1
  end type shape_type

  type, extends(shape_type) :: circle
  end type circle

  real(8) :: scale = 1
  real(8), target :: trail(64) = 0
  real(8), pointer, public :: on_trail(:) => null()
  integer :: calls = 0, warnings = 0

  interface twice
    module procedure twice_single, twice_double, twice_whole, twice_all
  end interface twice

contains

  real(8) function blend(x, y, n)
    real(8), intent(in) :: x
    real, intent(in) :: y
    integer, intent(in) :: n

    if (x > y) then
      blend = scale*exp(-x) + n
    else
      blend = sqrt(abs(x*y)) - n/3
    end if
  end function blend

  ! Leaves `low` and `high` unset where there is no root.
  subroutine roots(b, c, low, high, found, tries)
    real(8), intent(in) :: b, c
    real(8), intent(out) :: low, high
    logical, intent(out) :: found
    integer, intent(inout) :: tries

    tries = tries + 1
    found = b*b >= c
    if (.not. found) return
    low = -b - sqrt(b*b - c)
    high = -b + sqrt(b*b - c)
  end subroutine roots

  real(8) function damped(x, rate, table, steps, slope)
    real(8), intent(in) :: x
    real(8), intent(in), optional :: rate, table(:)
    integer, intent(inout), optional :: steps
    real(8), intent(out), optional :: slope

    damped = x
    if (present(rate)) damped = x*rate
    if (present(table)) damped = damped + table(2)
    if (present(steps)) steps = steps + 1
    if (present(slope)) slope = -damped
  end function damped

  logical function classify(x, strict)
    real, intent(in) :: x
    logical, intent(in) :: strict

    classify = x > 0 .or. (x == 0 .and. .not. strict)
  end function classify

  complex(8) function phase(z, turns)
    complex(8), intent(in) :: z
    integer(2), intent(in) :: turns

    phase = z*cmplx(0, turns, 8) + conjg(z)
  end function phase

  real(8) function looked_up(x, n, table)
    integer, intent(in) :: n
    real(8), intent(in) :: x, table(0:n - 1)

    looked_up = table(min(int(x), n - 1))
  end function looked_up

  real(8) function from_trail(i)
    integer, intent(in) :: i

    from_trail = trail(i)
  end function from_trail

  elemental real(8) function of_trail(i)
    integer, intent(in) :: i

    of_trail = trail(i)
  end function of_trail

  subroutine point_at_trail()
    on_trail => trail
  end subroutine point_at_trail

  real(8) function correction(i, fluid)
    integer, intent(in) :: i
    type(gas), intent(in) :: fluid

    correction = fluid%corrections(i)
  end function correction

  real(8) function clear_trail(x)
    real(8), intent(in) :: x

    trail = 0
    clear_trail = x
  end function clear_trail

  elemental logical function negated(flag)
    logical, intent(in) :: flag

    negated = .not. flag
  end function negated

  integer function count_false(flags)
    logical(1), intent(in) :: flags(:)

    count_false = count(.not. flags)
  end function count_false

  subroutine bin(x, counts)
    real(8), intent(in) :: x
    integer, intent(inout) :: counts(:)

    counts(int(x) + 1) = counts(int(x) + 1) + 1
  end subroutine bin

  real(8) function pressure(law, energy, units)
    type(gas), intent(in) :: law
    real(8), intent(in) :: energy
    character(*), intent(in) :: units

    pressure = (law%gamma - 1)*energy + law%corrections(1)
    if (units == "hPa") pressure = pressure/100
  end function pressure

  type(place) function moved(from, step)
    type(place), intent(in) :: from
    real(8), intent(in) :: step

    moved = place(from%x + step, from%y - step)
  end function moved

  elemental subroutine advance(this, step)
    type(place), intent(inout) :: this
    real(8), intent(in) :: step

    this%x = this%x + step
  end subroutine advance

  elemental subroutine labelled(x, sign_of, word)
    real(8), intent(in) :: x
    character(3), intent(out) :: sign_of
    character(*), intent(inout) :: word

    sign_of = merge("up ", "dn ", x > 0)
    word(1:1) = sign_of(1:1)
  end subroutine labelled

  elemental real(8) function area(this, factor)
    class(shape_type), intent(in) :: this
    real(8), intent(in) :: factor

    area = factor*this%side**2
    select type (this)
    type is (circle)
      area = 3*area
    end select
  end function area

  ! Its dummies have the names of an intrinsic, of the keyword for results, and of this module.
  real(8) function weigh(size, out, points)
    real(8), intent(in) :: size, out, points

    weigh = size + 10*out + 100*points
  end function weigh

  real(8) function star(u_star)
    real(8), intent(in) :: u_star

    star = u_star + hidden(u_star)
  end function star

  elemental real(8) function hidden(x)
    real(8), intent(in) :: x

    hidden = -3*x
  end function hidden

  real(8) function by_value(x, shift)
    real(8), value :: x
    real(8), value, optional :: shift

    x = 2*x
    by_value = x
    if (present(shift)) by_value = x + shift
  end function by_value

  real(8) function apply(f, x)
    interface
      real(8) function f(x)
        real(8), intent(in) :: x
      end function f
    end interface
    real(8), intent(in) :: x

    apply = f(x) + 1
  end function apply

  real(8) function smooth(x)
    real(8), intent(in) :: x
    real(8), save :: last = 0

    last = (last + x)/2
    smooth = last
  end function smooth

  real(8) function checked(x)
    real(8), intent(in) :: x

    if (x < 0) error stop "negative"
    checked = sqrt(x)
  end function checked

  real(8) function warned(x)
    real(8), intent(in) :: x
    integer :: ticks

    if (x < 0) then
      call system_clock(ticks)
      warnings = warnings + 1
    end if
    warned = x + 1
  end function warned

  real(8) function noisy(x)
    real(8), intent(in) :: x

    call random_number(noisy)
    noisy = noisy + x
  end function noisy

  function corners(x)
    real(8), intent(in) :: x
    real(8) :: corners(2, 3)

    corners = reshape([1, 2, 3, 4, 5, 6]*x, [2, 3])
  end function corners

  elemental real(8) function clip(x, limit)
    real(8), intent(in) :: x
    real(8), intent(in), optional :: limit

    clip = max(x, 0d0)
    if (present(limit)) clip = min(clip, limit)
  end function clip

  impure elemental integer function noted(x)
    real(8), intent(in) :: x

    calls = calls + 1
    trail(calls) = x
    noted = calls
  end function noted

  impure elemental subroutine lengthen(law, count)
    type(gas), intent(inout) :: law
    integer, intent(in) :: count

    if (count < 0) error stop "negative"
    law%corrections = spread(1d0, 1, count)
  end subroutine lengthen

  elemental type(gas) function hotter(law)
    type(gas), intent(in) :: law

    hotter = gas(law%gamma + 1, [law%corrections, 0d0])
  end function hotter

  elemental real(16) function third(x, n)
    real(16), intent(in) :: x
    integer(8), intent(in) :: n

    third = x/3 - n
  end function third

  elemental integer function wide(text)
    character(*, kind=4), intent(in) :: text

    wide = len(text)
  end function wide

  elemental logical function is_whole(anything)
    class(*), intent(in) :: anything

    is_whole = .false.
    select type (anything)
    type is (integer)
      is_whole = .true.
    end select
  end function is_whole

  elemental character(4) function tagged(n)
    integer, intent(in) :: n

    tagged = repeat("x", n)
  end function tagged

  elemental real function twice_single(x, plus)
    real, intent(in) :: x, plus

    twice_single = 2*x + plus
  end function twice_single

  elemental real(8) function twice_double(x, plus)
    real(8), intent(in) :: x, plus

    twice_double = 2*x + plus
  end function twice_double

  elemental integer function twice_whole(x, plus)
    integer, intent(in) :: x, plus

    twice_whole = 2*x + plus
  end function twice_whole

  real(8) function twice_all(x, plus)
    real(8), intent(in) :: x(:, :, :), plus

    twice_all = 2*sum(x) + plus
  end function twice_all
end module points
