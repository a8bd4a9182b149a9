"""What side exits look like from outside: output, profiles, reports, containers and memory."""

import contextlib
import io
import resource

import numpy as np
import pytest

import fortlane
from helpers import PARALLEL, assert_same_bytes, driven_loops, plan

SOURCE = """
module m
  implicit none
  type grain
    real(8) :: x, v
  end type
  real(8) :: total = 0, gain = 1
  logical :: tracing = .false.
  real(8), allocatable :: table(:), spare(:)
contains
  subroutine give_up(j)
    integer :: j
    if (allocated(table)) deallocate (table)
    if (allocated(spare)) deallocate (spare)
    print '(a, i8)', 'failed', j
    stop 'cleaned up'
  end subroutine
  subroutine guard(n, x)
    integer :: n, j
    real(8) :: x(n)
    do j = 1, n
      if (x(j) < 0) then
        x(j) = -7
        call give_up(j)
      end if
      x(j) = x(j) + table(2)
    end do
  end subroutine
  subroutine warn(n, x)
    integer :: n, j
    real(8) :: x(n)
    do j = 1, n
      x(j) = x(j) - 1
      if (x(j) < 0) print '(a, i8, f6.1)', 'negative', j, x(j)
    end do
  end subroutine
  subroutine report(n, x)
    integer :: n, j
    real(8) :: x(n)
    total = 0
    do j = 1, n
      total = total + 1
      if (x(j) < 1) print '(f9.0)', total
      if (x(j) < 0) stop 'negative'
      x(j) = x(j) + 1
    end do
  end subroutine
  subroutine trace(n, x)
    integer :: n, j
    real(8) :: x(n)
    do j = 1, n
      x(j) = x(j) + 1
      if (tracing) print *, j
    end do
  end subroutine
  subroutine fill(n, m, at, rows)
    integer :: n, m, at(n), j, i
    real(8) :: rows(m)
    do j = 1, n
      if (at(j) < 0) call give_up(j)
      do i = 1, 1000
        if (i > at(j)) exit
        rows(j + n*(at(i) - 1)) = exp(sin(real(i + j, 8)))**gain
      end do
    end do
  end subroutine
  subroutine push(p)
    type(grain) :: p
    character(30) :: text
    p%x = p%x + gain*p%v
    if (p%x < 0) then
      write (text, *) gain + 1
      read (text, *) gain
    end if
  end subroutine
end module
"""
OPS = "LOOP_OP(warn, warn, over=j) LOOP_OP(report, report, over=j) LOOP_OP(trace, trace, over=j)"
OPS += " LOOP_OP(guard, guard, over=j)"
N, RARE = 50_000, [0, 7, 8, 30_001, 49_999]


@pytest.fixture(scope="module")
def k(project):
    entries = f"{OPS} LOOP_OP(fill, fill, over=j, independent=(rows)) PARTICLES(grains, grain) PARTICLE_OP(push, push)"
    return fortlane.load(project(f'SOURCES("m.f90") {entries}', {"m.f90": SOURCE}))


def printed(driver, *arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        driver(*arguments)
    return out.getvalue().splitlines()


def marked(value):
    x = np.full(N, 2.0)
    x[RARE] = value
    return x


@pytest.mark.parametrize("settings", PARALLEL, ids=str)
def test_output_comes_in_the_serial_order(k, settings):
    before = driven_loops(k)
    assert printed(k.warn.using(**settings), N, marked(0.5)) == [f"negative{j + 1:8}  -0.5" for j in RARE]
    assert driven_loops(k) == before + 1
    assert printed(k.report.using(**settings), N, marked(0.5)) == [f"{j + 1:8}." for j in RARE]


@pytest.mark.parametrize("settings", PARALLEL, ids=str)
def test_a_stop_leaves_the_serial_state(k, settings):
    x = np.full(N, 2.0)
    x[[20_000, 40_000]] = -1
    with pytest.raises(fortlane.FortranError, match="negative"):
        printed(k.report.using(**settings), N, x)
    assert (x[:20_000] == 3).all() and (x[20_001:40_000] == 2).all() and k.modules.m.total == 20_001


@pytest.mark.parametrize("settings", PARALLEL, ids=str)
def test_a_handler_that_frees_arrays_and_stops_runs_as_in_the_original(k, settings):
    x, k.modules.m.table, before = np.full(N, 2.0), np.ones(2), driven_loops(k)
    x[[20_000, 40_000]] = -1
    expected = x.copy()
    expected[:20_000], expected[20_000] = 3, -7
    with pytest.raises(fortlane.FortranError, match="cleaned up"):
        printed(k.guard.using(**settings), N, x)
    assert_same_bytes([x], [expected])
    assert k.modules.m.table is None and driven_loops(k) == before + 1


@pytest.mark.parametrize("settings", PARALLEL, ids=str)
def test_a_particle_op_resumes(k, settings):
    p, k.modules.m.gain = k.grains(N), 1
    p["x"], p["v"] = marked(-99), 1
    k.push.using(**settings)(p)
    assert_same_bytes([np.asarray(p["x"])], [marked(-99) + 1 + np.searchsorted(RARE, np.arange(N))])


def test_a_profile_counts_the_exits_by_line(k):
    x = np.full(N * 10, 2.0)
    x[[1000, 300_000]] = 0.5
    with k.profile() as profile:
        printed(k.report.using(backend="lanes"), len(x), x)
    assert [(row.reason, row.calls) for row in profile["report"].loops if row.reason] == [("side exit at m.f90:43", 2)]


def test_a_switch_is_tested_at_each_call(k):
    x = np.zeros(3000)
    for k.modules.m.tracing in (True, False):
        lines = printed(k.trace.using(backend="lanes"), 3000, x)
        assert list(map(int, lines)) == list(range(1, 3001)) * k.modules.m.tracing
    assert (x == 2).all()


def test_the_check_names_each_exit_and_its_switch():
    warn, report, trace, guard = (op.report() for op in plan(OPS, SOURCE))
    assert "in order      a.f90:34" in warn and "side exit" not in warn
    assert "side exit     a.f90:43: this `print`" in report
    assert "side exit     a.f90:53, only if tracing:" in trace
    assert guard.count("side exit") == 1 and "a.f90:23: this branch leads to a `stop`" in guard


def test_the_copy_does_not_grow_with_the_loop(k):
    x = np.full(30_000_000, 2.0)
    k.report(1000, x)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    k.report.using(backend="lanes", threads=1)(len(x), x)
    assert (resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before) * resource.getpagesize() < 2**20


def test_a_copy_of_a_whole_array_reuses_its_memory(k):
    at, rows, fill = np.ones(N, np.int32), np.ones(5_000_000), k.fill.using(backend="threads", threads=1)
    fill(N, len(rows), at, rows)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    fill(N, len(rows), at, rows)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 10


@pytest.mark.parametrize(("row", "is_driven"), [(10, True), (600, False)])
def test_auto_takes_the_original_if_it_would_copy_much_for_each_iteration(k, row, is_driven):
    n, before = 5000, driven_loops(k)
    k.fill.using(backend="auto", threads=1)(n, n * row, np.ones(n, np.int32), np.zeros(n * row))
    assert driven_loops(k) - before == is_driven
