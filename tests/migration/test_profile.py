import re
import time

import numpy as np
import pytest

import fortlane

LOOPS = """subroutine two(n, m, shift, a, b)
  real(8) :: a(*), b(m); integer :: shift
  do i = 1, n
    a(i + shift) = sqrt(a(i)) + 1
  end do
  do i = 1, m
    b(i) = sqrt(b(i)) + 1
  end do
end
subroutine nest(n, a)
  real(8) :: a(n, 3)
  do 10 j = 1, 3
  do 10 i = 1, n
10 a(i, j) = j
end
subroutine alias(n, a)
  real(8) :: a(n + 1)
  call copy(n, a(2), a)
end
subroutine copy(n, a, b)
  real(8) :: a(n), b(n)
  do i = 1, n
    a(i) = b(i)
  end do
end
subroutine around(n, a, f)
  real(8) :: a(n, 3)
  external :: f
  call copy(n, a, a(1, 2))
  call f()
  call copy(n, a, a(1, 2))
end
"""
OPS = "LOOP_OP(two, two, over=i) LOOP_OP(nest, nest, over=i) LOOP_OP(copy, copy, over=i)"


@pytest.fixture(scope="module")
def loops(project):
    manifest = project(f'SOURCES("a.f90") {OPS} ROUTINE(alias, alias) ROUTINE(around, around)', {"a.f90": LOOPS})
    return fortlane.load(manifest, backend="threads", threads=2)


def lines(row):
    return [(loop.place, loop.calls, loop.backend, loop.variant, loop.team) for loop in row.loops]


def test_it_says_what_really_ran(k, ions):
    p, a, push = k.ion.from_numpy(ions(1000)), np.ones(2001), k.push.using(backend="lanes", threads=2)
    with k.profile() as times:
        push(p, 0.1)
        push(p, 0.1)
        k.weigh.using(backend="original")(p)
        k.relax.using(backend="threads")(1000, 1000, a)
        k.relax.using(backend="threads")(1000, 1, a)
        k.push_all(1000, p, 0.1)
        assert p["w"][0] != 0
    push(p, 0.1)
    assert (times["push"].calls, times["push"].backend) == (2, "lanes on 2 threads")
    assert times["weigh"].backend == times["push_all"].backend == "original"
    assert times["relax"].ran == {"threads on 3 threads": 1, "original": 1}
    assert "relax: a run-time check sent a loop to the serial original" in str(times)
    assert times["push_all"].conversions == times["(Python)"].conversions == 1
    assert times["push_all"].conversion_seconds > 0


def test_rows_are_ordered_by_their_own_time(k, ions):
    k.visit.replace(lambda: time.sleep(0.2))
    with k.profile() as times:
        k.ticks()
        k.visit_all(ions(2))
        with pytest.raises(RuntimeError, match="already"), k.profile():
            pass
    assert next(iter(times)) == times.migrate_next == "visit (replacement)"
    assert times["visit_all"].seconds < 0.2 <= times["visit (replacement)"].seconds <= times.elapsed


def test_each_loop_has_a_line_for_each_way_in_which_it_ran(loops):
    a, b, two = np.ones(2_000_000), np.ones(500), loops.two.using(backend="lanes")
    two(500, 500, 0, a, b)
    with loops.profile() as times:
        two(500, 500, 0, a, b)
        two(len(a) - 1, 500, 1, a, b)
    two(500, 500, 0, a, b)
    serial, first, second = times["two"].loops
    assert lines(times["two"]) == [
        ("a.f90:3", 1, "original", "", 1),
        ("a.f90:3", 1, "lanes", "outer", 2),
        ("a.f90:6", 2, "lanes", "outer", 2),
    ]
    assert "a test at the call failed" in serial.reason and not first.reason
    assert 1e-3 < serial.seconds < serial.seconds + first.seconds + second.seconds <= times["two"].seconds
    assert re.search(r"^two +a.f90:6 +2 .*s +lanes \(outer\) +2$", str(times), re.MULTILINE)


@pytest.mark.parametrize(
    ("backend", "n", "reason"),
    [("original", 9, '"original"'), ("auto", 9, "fixed rule"), ("lanes", 0, "no iterations")],
)
def test_a_loop_says_why_the_original_ran(loops, backend, n, reason):
    with loops.profile() as times:
        loops.copy.using(backend=backend)(n, np.ones(9), np.ones(9))
        loops.alias(900, np.ones(901))
    assert [reason in loop.reason and loop.seconds > 0 for loop in times["copy"].loops] == [True]
    assert ["share memory" in loop.reason for loop in times["alias"].loops] == [True]
    assert "faster" not in str(times)


def test_a_loop_that_was_not_timed_has_no_time(loops):
    with loops.profile() as times:
        loops.nest.using(backend="original")(500, np.ones((500, 3), order="F"))
        loops.nest(500, np.ones((500, 3), order="F"))
    assert [(loop.calls, loop.seconds is None) for loop in times["nest"].loops] == [(3, True), (3, False)]


def test_the_loops_of_a_nested_call_count_for_its_own_driver(loops):
    with loops.profile() as times:
        loops.around(500, np.ones((500, 3), order="F"), lambda: loops.copy(500, np.ones(500), np.ones(500)))
    assert lines(times["around"]) == [("a.f90:22", 2, "threads", "", 2)]
    assert lines(times["copy"]) == [("a.f90:22", 1, "threads", "", 2)]


def test_only_the_runs_of_an_open_race_count_as_races(loops):
    a = np.ones(1_000_000)
    with loops.profile() as times:
        for _ in range(3):
            loops.two.using(backend="auto", threads=1)(0, len(a), 0, a[:1].copy(), a)
    rows = [loop for loop in times["two"].loops if loop.place == "a.f90:6"]
    assert (sum(loop.calls for loop in rows), sum(loop.races for loop in rows)) == (3, 1)
