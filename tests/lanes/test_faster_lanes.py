"""Each way of making lanes faster is really taken, and keeps the original's bits, signs of zeros included."""

from pathlib import Path

import numpy as np
import pytest

import fortlane
from fortlane.compiler.fortran_text.dump import dump
from fortlane.compiler.ir import Packed
from fortlane.compiler.ir.walk import find_all
from helpers import PARALLEL, assert_same_bytes, particles, plan

SOURCE = Path(__file__).with_name("kernels.f90").read_text()
LOOPS = ["rounding", "wrapping", "dividing", "rotating", "searching", "lingering", "reaching", "wandering"]
LOOPS += ["flagging"]
ENTRIES = {name: f"LOOP_OP({name}, {name}, over=j)" for name in LOOPS}
ENTRIES["wander"] = "PARTICLES(markers, marker) PARTICLE_OP(wander, wander, random=(random_number))"
EDGES = [0.0, 0.49999999999999994, 0.5, 0.75, 1.4999999999999998, 1.5, 2.5, 2.0**52 - 0.5, 2.0**52 + 1, 1e300, 5e-324]
EDGES = np.array([*EDGES, 0.49999997, 8388607.5, 8388609, np.inf])


@pytest.fixture(scope="module")
def k(project):
    manifest = "\n".join(['SOURCES("a.f90") ROUTINE(prepare, prepare)', *ENTRIES.values()])
    return fortlane.load(project(manifest, {"a.f90": SOURCE}))


def outcome(k, name, arrays, **settings):
    x, y, whole = (each.copy() for each in arrays)
    k.prepare()
    getattr(k, name).using(**settings)(len(x), x, y, whole)
    data = k.modules.faster
    return x, y, whole, data.charge.copy(), data.held, data.top, data.events


def assert_same(k, name, arrays):
    wanted, total = outcome(k, name, arrays, backend="original"), k.modules.faster.total
    for settings in PARALLEL:
        assert_same_bytes(outcome(k, name, arrays, **settings), wanted, str(settings))
        assert k.modules.faster.total == pytest.approx(total, rel=1e-12)
    outcome(k, name, arrays, backend="lanes", threads=2, scatter="ordered")
    assert k.modules.faster.total == total


@pytest.mark.parametrize("name", LOOPS)
@pytest.mark.parametrize("n", [1, 30, 1003])
def test_lanes_match_the_original(k, name, n):
    assert_same(k, name, particles(n))


@pytest.mark.parametrize("name", ["rounding", "wrapping", "rotating", "searching"])
def test_so_do_they_at_the_edges_of_arithmetic(k, name):
    x, y = (each.ravel() for each in np.meshgrid(*[np.concatenate([EDGES, -EDGES, [np.nan]])] * 2))
    assert_same(k, name, (x, y, np.arange(len(x), dtype=np.int32) % 7 - 3))


@pytest.mark.parametrize("divisor", [1, -1, 7, -49, 2**31 - 1])
def test_division_by_a_shared_integer_is_exact(k, divisor, monkeypatch):
    monkeypatch.setattr(k.modules.faster, "divisor", divisor)
    near = np.arange(-100, 100)
    whole = np.concatenate([near, 49 * near, 2**31 - 101 + near, 101 - 2**31 + near]).astype(np.int32)
    quotient, remainder, wrapped, *_ = outcome(k, "dividing", (0.0 * whole, 0.0 * whole, whole), backend="lanes")
    np.testing.assert_equal(remainder, np.fmod(whole, divisor))
    np.testing.assert_equal(quotient, (whole - np.fmod(whole, divisor)) // divisor)
    np.testing.assert_equal(wrapped, whole.astype(np.int64) % divisor)


def sorted_loops(k):
    return k._library.counters.sorted


def test_a_loop_over_large_tables_is_visited_in_their_order(k):
    before = sorted_loops(k)
    assert_same(k, "wandering", particles(60_001))
    assert sorted_loops(k) > before


def test_so_is_a_container_unless_it_is_in_that_order_already(k):
    start, rng = k.markers(20_011).to_numpy(), np.random.default_rng(1)
    start["x"], start["id"] = rng.uniform(0, 72, (len(start), 3)), rng.integers(-1, 9, len(start))

    def pushed(markers, **settings):
        k.prepare()
        k.random_state, before = (5, 0), sorted_loops(k)
        k.wander.using(**settings)(p := k.markers.from_numpy(markers))
        return p.to_numpy(), k.modules.faster.charge.copy(), sorted_loops(k) - before

    for markers, sorts in ((start, 1), (start[np.argsort(start["x"][:, 2])], 0)):
        *wanted, _ = pushed(markers, backend="original")
        for threads in (1, 2):
            assert_same_bytes(pushed(markers, backend="lanes", threads=threads, scatter="replicated"), (*wanted, sorts))


def lanes_of(entry, source=SOURCE):
    (op,) = plan(entry, source)
    return op.report(), op.loops[0][0].lanes[0].body


@pytest.mark.parametrize("name", ["rounding", "wrapping", "dividing", "rotating", "searching", "reaching", "flagging"])
def test_no_line_runs_per_lane(name):
    assert "per lane" not in lanes_of(ENTRIES[name])[0]


def test_a_long_loop_keeps_a_work_list():
    assert find_all(lanes_of(ENTRIES["lingering"])[1], Packed)


def test_costly_values_are_worked_out_once():
    source = """subroutine stages(n, x, y)
      integer :: n, j, i
      real(8) :: x(n), y(n)
      do j = 1, n
        do i = 1, n
          x(j) = x(j)*y(j)**1.7d0 + sin(2*x(j))*cos(2*x(j))
        end do
      end do
    end"""
    (op,) = plan("LOOP_OP(stages, stages, over=j)", source)
    text = dump(op.loops[0][0].lanes[0].body)
    assert text.index("**") < text.index("do i")
    assert op.maths == {("pow", 8), ("sincos", 8)}


def test_a_stencil_whose_rows_depend_on_the_plane_matches_numpy(project):
    source = """subroutine smooth(nx, ny, nz, a, b)
      integer :: nx, ny, nz, i, j, k
      real(8) :: a(nx, ny, nz), b(nx, ny, nz)
      do k = 2, nz - 1
        do j = 2, ny - k
          do i = 1, nx
            b(i, j, k) = b(i, j, k) + a(i, j - 1, k) + a(i, j, k - 1) + a(i, j, k + 1)
          end do
        end do
      end do
    end"""
    entry = "LOOP_OP(smooth, smooth, over=(k, j, i))"
    k = fortlane.load(project(f'SOURCES("a.f90") {entry}', {"a.f90": source}))
    for shape in ((9, 5, 4), (301, 103, 7), (40_000, 6, 7)):
        a, wanted = np.random.default_rng(0).normal(size=shape[::-1]).T, np.ones(shape, order="F")
        for plane in range(1, shape[2] - 1):
            rows = np.arange(1, shape[1] - plane - 1)
            wanted[:, rows, plane] = 1 + a[:, rows - 1, plane] + a[:, rows, plane - 1] + a[:, rows, plane + 1]
        for settings in PARALLEL:
            k.smooth.using(**settings)(*shape, a, b := np.ones(shape, order="F"))
            assert_same_bytes(b, wanted)
