"""Loops as production codes write them: behind switches, among linked blocks, and with much module scratch."""

import re

import numpy as np
import pytest

import fortlane
from helpers import assert_same_as_original, particles, plan

SOURCE = """
module m
  implicit none
  type link
    type(domain), pointer :: to => null()
  end type
  type domain
    integer :: width
    type(link) :: neighbours(2)
    type(domain), pointer :: next
  end type
  type(link) :: here
  integer :: trace = 0, calls = 0
  logical :: skewed = .false.
  character(8) :: solver = 'Roe'
  real(8) :: profile(8), level
contains
  subroutine traced(n, x, y)
    integer :: n, j
    real(8) :: x(n), y(n)
    do j = 1, n
      if (trace > 0 .and. j < 0) print *, j
      call kick(x(j), y(j), skewed)
    end do
  end subroutine
  subroutine kick(x, y, is_skewed)
    real(8) :: x, y
    logical :: is_skewed
    if (is_skewed) then
      calls = mod(3*calls + 1, 7)
      y = y + calls
    end if
    y = y + x
  end subroutine
  subroutine solved(n, x, y)
    integer :: n, j
    real(8) :: x(n), y(n)
    do j = 1, n
      select case (solver)
      case ('Roe')
        y(j) = y(j) + x(j)*len(solver)
      case default
        call kick(x(j), y(j), .true.)
      end select
      if ('roe' == trim(solver)) call kick(x(j), y(j), .true.)
      if (solver(8:8) == ' ' .and. len_trim(solver) == 3) y(j) = 2*y(j)
    end do
  end subroutine
  subroutine staged(stage, n, x, y)
    integer :: stage, n, j, pass
    real(8) :: x(n), y(n), a(2), b(2), c(2), d(2)
    b = 0; c = 0; d = 0
    if (stage == 1) then
      do j = 1, n
        a(:) = x(j); b(:) = a + 1; c(:) = b*2
        y(j) = sum(c)
      end do
    else
      y(1) = b(1)
    end if
    a(:) = 1; c(2:) = 1
    y(1) = y(1) + sum(a) + sum(c)
    do pass = 1, 2
      if (pass == 1) then
        do j = 1, n
          d(:) = x(j)
          y(j) = y(j) + sum(d)
        end do
      else
        y(n) = y(n) + d(1)
      end if
    end do
  end subroutine
  subroutine latched(n, x)
    integer :: n, j
    real(8) :: x(n)
    do j = 1, n
      if (trace == 0) x(j) = 1
      trace = max(trace, int(x(j)))
    end do
  end subroutine
  subroutine aliased(n, id, x)
    integer :: n, j
    integer, target :: id(n)
    integer, pointer :: mode
    real(8) :: x(n)
    mode => id(1)
    mode = 0
    do j = 1, n
      if (mode == 0) x(j) = 1
      id(j) = 1
    end do
  end subroutine
  subroutine linked(n, x)
    integer :: n, j
    real(8) :: x(n)
    if (.not. associated(here%to)) allocate (here%to)
    here%to%width = 3
    do j = 1, n
      x(j) = x(j)*here%to%width
    end do
  end subroutine
  subroutine chained(n)
    integer :: n, j
    type(domain), pointer :: this
    this => here%to
    do j = 1, n
      this%width = j
      if (j > 2) this => this%next
      this%width = 0
    end do
  end subroutine
  subroutine nearest(n, x, id, nodes, axis, found)
    integer :: n, id(n), nodes, found(3, n), j
    real(8) :: x(n), axis(nodes)
    do j = 1, n
      found(1, j) = minloc(abs(axis - x(j)), dim=1)
      found(2:2, j) = maxloc(axis, mask=.not. axis >= x(j))
      found(3, j) = maxloc(id(max(1, j - 4):j), 1, id(j) > 0)
    end do
  end subroutine
  subroutine columns(n, x, id)
    integer :: n, id(n), j
    real(8) :: x(n)
    do j = 1, n
      if (id(j) > 0) profile(id(j)) = x(j)
      if (id(j) > 0) level = x(j)
      if (id(j) > 1) x(j) = profile(id(j)) + level
    end do
  end subroutine
end module
"""
ENTRIES = """
SOURCES("a.f90")
LOOP_OP(traced, traced, over=j, when=(trace=0, skewed = .false.))
LOOP_OP(solved, solved, over=j, when=(SOLVER = "Roe"))
LOOP_OP(staged, staged, over=j)
LOOP_OP(aliased, aliased, over=j, when=(mode=0))
LOOP_OP(linked, linked, over=j)
LOOP_OP(nearest, nearest, over=j)
"""


@pytest.fixture(scope="module")
def k(project):
    return fortlane.load(project(ENTRIES, {"a.f90": SOURCE}))


@pytest.mark.parametrize(("trace", "skewed", "driven"), [(0, False, True), (1, False, False), (0, True, False)])
def test_a_loop_is_parallel_only_while_its_switches_hold(k, trace, skewed, driven):
    def run(driver, n):
        m, (x, y, _) = k.modules.m, particles(n)
        m.trace, m.skewed, m.calls = trace, skewed, 0
        driver(n, x, y)
        return y, m.calls

    assert_same_as_original(k, "traced", run, driven=driven)


@pytest.mark.parametrize("last", ["else", "else if (n > 1) then"])
def test_no_promise_is_proposed_for_an_array_that_only_a_switch_fills(last):
    source = f"""subroutine sweep(n, x, place, coarse, gravity)
      real(8) :: x(n), a(4), b(4), c(4), pull(4)
      integer :: place(n)
      logical :: coarse, gravity
      common /scratch/ a, b, c, pull
      do j = 1, n
        c(place(j)) = 1; x(j) = c(1)
        if (coarse) then
          a(place(j)) = 1; y = a(2)
        {last}
          b(place(j)) = x(j); y = b(1)*exp(x(j))
        {"else; stop" * (last != "else")}
        end if
        if (gravity) pull(place(j)) = x(j)
        x(j) = y + pull(1)
      end do
    end"""
    with pytest.raises(fortlane.UnsafeKernelError) as refusal:
        plan("LOOP_OP(sweep, sweep, over=j)", source)
    assert [obstacle.variable for obstacle in refusal.value.obstacles] == ["c", "b"]
    assert "only if gravity" in plan("LOOP_OP(sweep, sweep, over=j, private=(b,c))", source)[0].report()


def test_only_scratch_that_may_be_read_later_keeps_its_last_value(k):
    def run(driver, n):
        x, y, _ = particles(n)
        driver(1, n, x, y)
        return y

    assert_same_as_original(k, "staged", run)
    (op,) = plan("LOOP_OP(staged, staged, over=j)", SOURCE)
    assert re.findall(r"(\w+) \(last value kept\)", op.report()) == ["c", "d"]


@pytest.mark.parametrize("solver", ["Roe", "roe", "Roe2"])
def test_a_string_is_a_switch_with_its_letter_case_and_its_own_length(k, solver):
    def run(driver, n):
        m, (x, y, _) = k.modules.m, particles(n)
        m.solver, m.calls = solver, 0
        driver(n, x, y)
        return y, m.calls

    assert_same_as_original(k, "solved", run, driven=solver == "Roe")


@pytest.mark.parametrize(
    ("entry", "error", "message"),
    [
        ("latched, over=j, when=(trace=0)", fortlane.UnsafeKernelError, "`trace` is named in `when=`"),
        ("traced, over=j, when=(trace=.false.)", fortlane.ManifestError, "`trace`, of type integer"),
        ("traced, over=j, when=(trace='0')", fortlane.ManifestError, "`trace`, of type integer"),
        ("traced, over=j, when=(trace=0.5)", fortlane.ManifestError, "not valid"),
        ("linked, over=j, when=(trace=0)", fortlane.ManifestError, "names nothing"),
    ],
)
def test_a_switch_that_does_not_fit_is_refused(entry, error, message):
    with pytest.raises(error, match=message):
        plan(f"LOOP_OP(op, {entry})", SOURCE)


def test_a_switch_that_the_loop_writes_under_another_name_makes_it_serial(k):
    def run(driver, n):
        x, _, ids = particles(n)
        driver(n, ids, x)
        return x

    assert_same_as_original(k, "aliased", run, driven=False)


def test_types_may_point_to_each_other(k):
    def run(driver, n):
        driver(n, x := particles(n)[0])
        return x

    assert_same_as_original(k, "linked", run)


def test_a_walk_along_a_linked_list_is_refused_as_one():
    with pytest.raises(fortlane.UnsafeKernelError, match="`this` may point into a linked list"):
        plan("LOOP_OP(op, chained, over=j)", SOURCE)


@pytest.mark.parametrize("axis", [[], [np.nan] * 2, [np.nan, 5, 1, 5, np.nan, 1, np.inf, -np.inf], range(100)])
def test_extremes_are_located_in_arrays_of_any_size(k, axis):
    def run(driver, n):
        x, _, ids = particles(n)
        driver(n, x, ids, len(axis), np.array(axis, float), found := np.zeros((3, n), np.int32, order="F"))
        return found

    assert_same_as_original(k, "nearest", run)


def test_a_loop_that_masks_would_swell_stays_scalar(monkeypatch):
    monkeypatch.setattr("fortlane.compiler.lanes.passes.MAX_WIDENED", 100)
    branches = "".join(f"if (x(j) > {limit}) then\nif (y(id(j)) > {limit}) cycle\nend if\n" for limit in range(20))
    source = f"subroutine f(n, x, y, id)\nreal x(n), y(n)\ninteger id(n)\ndo j = 1, n\n{branches}x(j) = 0\nend do\nend"
    assert "has over 100 statements" in plan("LOOP_OP(f, f, over=j)", source)[0].report()


def test_one_refusal_names_all_the_scratch():
    with pytest.raises(fortlane.UnsafeKernelError) as refusal:
        plan("LOOP_OP(op, columns, over=j)", SOURCE)
    assert [error.promise for error in refusal.value.obstacles] == [("private", ("profile",)), ("private", ("level",))]


def test_an_array_may_be_reached_both_by_subscripts_and_by_offset():
    source = """
    subroutine scale(n, m, a)
      integer :: n, m, j
      real(8) :: a(m, 2, n), t
      do j = 1, n
        t = a(1, 1, j)
        call set(2*m, a(1, 1, j), t)
      end do
    end subroutine
    subroutine set(count, flat, t)
      integer :: count, i
      real(8) :: flat(count), t
      do i = 1, count
        flat(i) = t
      end do
    end subroutine
    """
    assert plan("LOOP_OP(op, scale, over=j)", source)
