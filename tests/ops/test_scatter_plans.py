"""The coloured scatter, and the strategy that is chosen when none is asked for."""

import numba
import numpy as np
import pytest

import fortlane
from helpers import PARALLEL, plan

SOURCE = """
module m
  implicit none
  type ion_type
    real(8) :: w
    integer :: cell
  end type
  real(8) :: last = 0
contains
  subroutine spread_out(n, cell, w, rho, hits, total)
    integer :: n, cell(n), hits(:), j
    real(8) :: w(n), rho(*), total
    do j = n, 1, -1
      rho(cell(j)) = rho(cell(j)) + w(j)
      rho(cell(j) + 1) = rho(cell(j) + 1) - 2*w(j)
      hits(cell(j)) = hits(cell(j)) + 1
      total = total + w(j)
    end do
  end subroutine
  subroutine weigh(ion, rho)
    type(ion_type), intent(in) :: ion
    real(8) :: rho(:)
    rho(ion%cell) = rho(ion%cell) + ion%w
  end subroutine
  subroutine remember(n, cell, w, rho)
    integer :: n, cell(n), j
    real(8) :: w(n), rho(:)
    do j = 1, n
      if (w(j) > 0) then
        last = w(j)
        rho(cell(j)) = rho(cell(j)) + last
      end if
    end do
  end subroutine
  subroutine laboured(n, steps, cell, w, rho, hits)
    integer :: n, steps, cell(n), hits(:), j, i
    real(8) :: w(n), rho(:), t
    do j = 1, n
      t = w(j)
      do i = 1, steps
        t = t/3 + 1/(1 + t*t)
      end do
      rho(cell(j)) = rho(cell(j)) + t
      hits(cell(j)) = hits(cell(j)) + 1
    end do
  end subroutine
end module
"""
MANIFEST = """
SOURCES("m.f90")
PARTICLES(ion, ion_type)
LOOP_OP(spread_out, spread_out, over=j)
PARTICLE_OP(weigh, weigh)
LOOP_OP(remember, remember, over=j)
LOOP_OP(laboured, laboured, over=j)
"""
N = 3000
PHASES = [[range(2000, 2500), (0, 700)], [], [(2500, N), range(700, 2000), (9, 9)]]
BACKENDS = [*PARALLEL, {"backend": "auto", "threads": 3}, {"backend": "original"}]


@pytest.fixture(scope="module")
def manifest(project):
    return project(MANIFEST, {"m.f90": SOURCE})


@pytest.fixture(scope="module")
def k(manifest):
    return fortlane.load(manifest)


def arguments(n=N):
    """The loop runs backwards, and its iteration i updates the cells i // 10 and the next."""
    cell = (np.arange(n, dtype=np.int32) // 10 + 1)[::-1].copy()
    w = np.random.default_rng(n).integers(-9, 9, n).astype(float)
    return n, cell, w, np.ones(n // 10 + 2), np.zeros(n // 10 + 1, np.int32), 0.5


def ions(k, n=N):
    p = k.ion(n)
    p["cell"], p["w"] = np.arange(n) // 10 + 1, np.arange(n) % 7
    return p


def test_phases_give_the_sums_on_every_back_end(manifest, binding):
    k = fortlane.load(manifest, binding=binding)
    for settings in BACKENDS:
        _, cell, w, rho, hits, _ = given = arguments()
        total = k.spread_out.using(scatter="coloured", phases=PHASES, **settings)(*given)
        wanted = 1 + np.bincount(cell - 1, w, len(rho)) - 2 * np.bincount(cell, w, len(rho))
        np.testing.assert_equal((rho, hits, total), (wanted, np.bincount(cell - 1, None, len(hits)), w.sum() + 0.5))


def test_phases_run_in_their_own_order(k):
    w, cell = np.array([1e16, 1, -1e16]), np.ones(3, np.int32)
    driver = k.spread_out.using(backend="threads", scatter="coloured", phases=[[(0, 1)], [(2, 3)], [(1, 2)]])
    driver(3, cell, w, rho := np.zeros(2), np.zeros(1, np.int32), 0.0)
    assert rho.tolist() == [1, -2]


@pytest.mark.parametrize("settings", BACKENDS)
def test_a_container_counts_particles(k, settings):
    p, driver = ions(k), k.weigh.using(scatter="coloured", phases=PHASES, **settings)
    rho = np.zeros(N // 10)
    assert fortlane.verify(driver, p, rho)
    driver(p, rho)
    np.testing.assert_equal(rho, np.bincount(np.arange(N) // 10, np.arange(N) % 7))
    with pytest.raises(ValueError, match="cover 3,000 iterations, but the loop has 2,999"):
        driver(ions(k, N - 1), rho)


@pytest.mark.parametrize("settings", BACKENDS)
@pytest.mark.parametrize("n", [N - 1, N + 1])
def test_phases_of_another_length_are_refused_before_any_write(k, settings, n):
    with pytest.raises(ValueError, match=f"cover 3,000 iterations, but the loop has {n:,}"):
        k.spread_out.using(scatter="coloured", phases=PHASES, **settings)(*(given := arguments(n)))
    np.testing.assert_equal(given, arguments(n))


@pytest.mark.parametrize(
    ("phases", "error", "message"),
    [
        ([[(0, 4)], [(5, 9)]], ValueError, "iteration 4 is in no range"),
        ([[(1, 9)]], ValueError, "iteration 0 is in no range"),
        ([[(0, 5), (4, 9)]], ValueError, "iteration 4 is in two ranges"),
        ([[(-1, 9)]], ValueError, "iteration -1 is negative"),
        ([[(9, 0)]], ValueError, "ends before it starts"),
        ([[range(0, 9, 2)]], ValueError, "step 1"),
        ([(0, 4), (4, 9)], TypeError, "a list of phases"),
        ([[(0.0, 9.0)]], TypeError, "a list of phases"),
        (None, ValueError, "go together"),
    ],
)
def test_malformed_phases_are_refused(k, phases, error, message):
    with pytest.raises(error, match=message):
        k.spread_out.using(scatter="coloured", phases=phases)


def test_phases_stay_until_the_strategy_changes(k):
    driver = k.spread_out.using(scatter="coloured", phases=[[(0, 5)]])
    with pytest.raises(ValueError, match="cover 5"):
        driver.using(threads=2)(*arguments())
    assert driver.using(scatter="ordered")(*arguments()) == k.spread_out(*arguments())


def test_verify_accepts_a_true_colouring_of_inexact_terms(k):
    n, cell, w, *targets = arguments()
    driver = k.spread_out.using(backend="lanes", threads=2, scatter="coloured", phases=PHASES)
    report = fortlane.verify(driver, n, cell, w / 7, *targets)
    assert report and "lanes on 2 threads" in str(report)


def test_verify_finds_a_false_colouring_that_did_no_harm(k):
    n, cell, w, *targets = arguments()
    driver = k.spread_out.using(threads=1, scatter="coloured", phases=[[(0, 10)], [(10, 700), (700, N)]])
    report = fortlane.verify(driver, n, cell, 0 * w, *targets)
    assert not report and "ranges (10, 700) and (700, 3000) of phase 1 update the same element" in str(report)


def test_verify_finds_a_false_colouring_of_a_container(k):
    driver = k.weigh.using(scatter="coloured", phases=[[(0, 128), (128, N)]])
    assert "ranges (0, 128) and (128, 3000) of phase 0" in str(fortlane.verify(driver, ions(k), np.zeros(N // 10)))


def test_a_scratch_variable_keeps_its_serial_value(k):
    cell, w = np.arange(N, dtype=np.int32) + 1, np.arange(N) + 1.0
    driver = k.remember.using(backend="threads", threads=2, scatter="coloured", phases=[[(5, N)], [(0, 5)]])
    driver(N, cell, w, rho := np.zeros(N))
    np.testing.assert_equal((rho, k.modules.m.last), (w, N))


def test_numba_keeps_the_phases_alive(k):
    def compiled(driver):
        def run(p, rho):
            driver(p, rho)

        return numba.njit(run)

    compiled(k.weigh.using(backend="lanes", scatter="coloured", phases=PHASES))(ions(k), rho := np.zeros(N // 10))
    assert rho.sum() == (np.arange(N) % 7).sum()


def test_auto_takes_lanes_for_a_linear_deposit():
    source = """
    subroutine linear(n, x, w, rho)
      real(8) :: x(n), w(n), rho(0:9), f
      do j = 1, n
        i = int(x(j))
        f = x(j) - i
        rho(i) = rho(i) + w(j)*(1 - f)*(1 - f)
        rho(i + 1) = rho(i + 1) + w(j)*f*(2 - f)
      end do
    end
    """
    (op,) = plan("LOOP_OP(linear, linear, over=j)", source)
    assert op.loops[0][1].saving


def test_a_bare_scatter_asks_for_its_strategy_before_its_scalar_loop():
    source = """subroutine bare(n, k, rho)
      integer :: k(n)
      real :: rho(9)
      do j = 1, n
        rho(k(j)) = rho(k(j)) + 1
      end do
    end"""
    (op,) = plan("LOOP_OP(bare, bare, over=j)", source)
    scalar = "".join(op.files.values()).partition("subroutine fl_do_threads")[2]
    plain = scalar[scalar.index("do j") : scalar.index("end do")]
    assert "rho(" in plain
    assert "rho_how" not in plain


def team(k, driver, *given):
    with k.profile() as times:
        driver(*given)
    return max(1, *(row.team for row in times.values()))


@pytest.mark.parametrize(
    ("n", "steps", "cells", "scatter", "threads"),
    [
        (100_000, 0, 100, None, 2),
        (100_000, 0, 100, "ordered", 1),
        (100_000, 0, 2_000_000, None, 1),
        (2_000, 300, 2_000_000, None, 2),
        (2_000, 300, 100, "ordered", 2),
    ],
)
def test_auto_takes_threads_only_where_they_pay(k, n, steps, cells, scatter, threads):
    cell, w = np.arange(n, dtype=np.int32) % 100 + 1, np.linspace(0, 1, n)
    driver = k.laboured.using(threads=2, scatter=scatter)
    assert team(k, driver, n, steps, cell, w, np.zeros(cells), np.zeros(cells, np.int32)) == threads


def test_copies_past_the_cap_give_way_to_the_serial_order(manifest, python):
    script = """
        import resource, sys, numpy as np, fortlane
        k, n, cells = fortlane.load(sys.argv[1], backend="lanes", threads=64), 2_000_000, 1_000_000
        cell, w, found = np.arange(n, dtype=np.int32) % 100 + 1, np.linspace(0, 1, n), []
        for driver in (k.laboured.using(threads=1), k.laboured):
            before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            found.append((np.zeros(cells), np.zeros(cells, np.int32)))
            driver(n, 2, cell, w, *found[-1])
        np.testing.assert_equal(*found)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(python(script, manifest)) < 200_000  # KiB, where 63 copies would fill 740,000
