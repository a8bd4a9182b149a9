"""What depends on the order of iterations: sums, lists, last values, and the checks made at the call."""

import numpy as np
import pytest

import fortlane
from helpers import PARALLEL, assert_same_as_original, assert_same_bytes, driven_loops, particles

SOURCE = """
module m
  implicit none
  real(8), target :: store(4000)
  real(8), allocatable :: table(:,:), copy(:)
contains
  subroutine deposit(n, x, y, rho, total)
    integer :: n, j, i
    real(8) :: x(n), y(n), rho(0:*), total
    do j = 1, n
      i = int(x(j))
      rho(i) = rho(i) + y(j)*(1 - x(j) + i)
      rho(i + 1) = rho(i + 1) + y(j)*(x(j) - i)
      total = total + y(j) - x(j)
    end do
  end subroutine
  subroutine split_deposit(n, x, y, rho, total)
    integer :: n, j, i, next
    real(8) :: x(n), y(n), rho(0:8), total, a, b
    do j = 1, n
      a = x(j)
      i = int(a)
      next = i + 1
      b = rho(next) + y(j)*(a - i)
      a = rho(i) + y(j)
      rho(next) = b
      rho(i) = a
      b = total - y(j)
      total = b
    end do
  end subroutine
  subroutine leavers(n, x, room, holes, found, overflow)
    integer :: n, room, holes(2, room), found, overflow, j
    real(8) :: x(n)
    do j = 1, n
      if (x(j) > 6) then
        found = found + 1
        if (found <= room) then
          holes(:, found) = [j, int(x(j))]
        else
          overflow = 1
        end if
        x(j) = x(j) - 6
      end if
    end do
  end subroutine
  subroutine ionise(count, x, y)
    integer :: count, j
    real(8) :: x(:), y(:)
    do j = 1, count
      x(j) = x(j) + y(j)
      if (y(j) > 0.5d0) then
        count = count + 1
        if (count > size(x)) stop 'no room for a new particle'
        x(count) = x(j)
        y(count) = -y(j)
      end if
    end do
  end subroutine
  subroutine compact(n, x, kept)
    integer :: n, kept, j
    real(8) :: x(n)
    kept = 0
    do j = 1, n
      if (x(j) < 3) cycle
      kept = kept + 1
      x(kept) = x(j)
    end do
  end subroutine
  subroutine shift(n, by, x)
    integer :: n, by, j
    real(8) :: x(*)
    do j = 1, n
      x(j + by) = x(j) + 1
    end do
  end subroutine
  subroutine through_pointers(n, gap, stride)
    integer :: n, gap, stride, j
    real(8), pointer :: a(:), b(:)
    a => store(1::stride)
    b => store(1 + gap:)
    do j = 1, n
      b(j) = a(j) + 1
    end do
  end subroutine
  subroutine make_table()
    allocate (table(0:1, 9))
  end subroutine
  subroutine look_up(n, x, y, weights)
    integer :: n, j
    real(8) :: x(n), y(n)
    real(8), optional :: weights(:)
    do j = 1, n
      y(j) = sum(table(:, 1 + int(x(j))))
      if (present(weights)) y(j) = y(j)*weights(j)
    end do
  end subroutine
  subroutine caller(n, x, y, rho, total)
    integer :: n
    real(8) :: x(n), y(n), rho(9), total
    call deposit(n, x, y, rho, total)
  end subroutine
  subroutine copy_on(n, from, to)
    integer :: n, j
    real(8) :: from(*), to(1)
    do j = 1, n
      to(j) = from(j) + 1
    end do
  end subroutine
  subroutine within_store(n, gap)
    integer :: n, gap
    call copy_on(n, store(1), store(1 + gap))
  end subroutine
  subroutine twice(n, x)
    integer :: n, j
    real(8) :: x(n), t
    !$omp parallel do private(t) &
    !$omp schedule(static)
    do j = 1, n
      t = 2*x(j)
      x(j) = t
    end do
    !$omp end parallel do
    do j = 2, n
      x(j) = x(j) + x(j - 1)
    end do
  end subroutine
end module
"""
LINE = SOURCE.splitlines().index("    !$omp schedule(static)") + 2
OPS = ("deposit", "split_deposit", "leavers", "ionise", "compact", "shift", "through_pointers", "look_up", "copy_on")
MANIFEST = "\n".join(
    [
        'SOURCES("m.f90") FFLAGS("-fopenmp")',
        "ROUTINE(make_table, make_table) ROUTINE(caller, caller) ROUTINE(within_store, within_store)",
        f"LOOP_OP(twice, twice, over=j, line=({LINE}))",
        *(f"LOOP_OP({name}, {name}, over=j)" for name in OPS),
    ]
)


@pytest.fixture(scope="module")
def k(project):
    return fortlane.load(project(MANIFEST, {"m.f90": SOURCE}), backend="lanes", threads=2)


def deposit(driver, n):
    x, y, _ = particles(n)
    rho = np.ones(9)
    return driver(n, x, y, rho, 0.5), rho


@pytest.mark.parametrize("name", ["deposit", "split_deposit"])
def test_ordered_sums_have_the_serial_bits_on_any_thread_count(k, name):
    assert_same_as_original(k, name, deposit, sizes=(67, 200_003))


@pytest.mark.parametrize("settings", PARALLEL, ids=str)
def test_sums_repeat_exactly(k, settings):
    first = deposit(k.deposit.using(**settings), 100_003)
    for _ in range(3):
        assert_same_bytes(deposit(k.deposit.using(**settings), 100_003), first)
    np.testing.assert_allclose(first[1].sum(), 9 + particles(100_003)[1].sum(), rtol=1e-10)


def test_a_fortran_caller_runs_the_migrated_loop(k):
    before = driven_loops(k)
    total, _ = deposit(k.caller, 1003)
    x, y, _ = particles(1003)
    assert driven_loops(k) == before + 1
    assert total == pytest.approx(0.5 + (y - x).sum(), rel=1e-12)


@pytest.mark.parametrize("room", [3, 20_000])
@pytest.mark.parametrize("settings", PARALLEL, ids=str)
def test_a_list_is_filled_in_serial_order(k, settings, room):
    x, holes = particles(50_003)[0], np.zeros((2, room), np.int32, order="F")
    gone = np.flatnonzero(x > 6)
    wanted = np.array([gone + 1, x[gone]], np.int32)[:, :room]
    assert k.leavers.using(**settings)(len(x), x, room, holes, 0, 0) == (len(gone), len(gone) > room)
    assert_same_bytes(holes[:, : len(gone)], wanted)


def test_new_particles_follow_the_old_ones(k):
    def run(driver, n):
        x, y = (np.concatenate([each, np.zeros(n)]) for each in particles(n)[:2])
        return driver(n, x, y), x, y

    assert_same_as_original(k, "ionise", run)
    with pytest.raises(fortlane.FortranError, match="no room"):
        k.ionise(500, np.zeros(500), np.ones(500))


def test_compaction_in_place_keeps_the_order(k):
    def run(driver, n):
        x = particles(n)[0]
        return driver(n, x, 0), x

    assert_same_as_original(k, "compact", run)


@pytest.mark.parametrize(("by", "driven"), [(0, True), (1, False), (999, False), (1003, True)])
def test_an_offset_is_checked_at_the_call(k, by, driven):
    def run(driver, n):
        x = particles(n + by)[0]
        driver(n, by, x)
        return x

    assert_same_as_original(k, "shift", run, sizes=(1003,), driven=driven)


@pytest.mark.parametrize(("gap", "stride", "driven"), [(1, 1, False), (2500, 2, False)])
def test_pointers_that_overlap_or_skip_run_serially(k, gap, stride, driven):
    def run(driver, n):
        k.modules.m.store[:] = particles(4000)[0]
        driver(n, gap, stride)
        return k.modules.m.store.copy()

    assert_same_as_original(k, "through_pointers", run, sizes=(1003,), driven=driven)


@pytest.mark.parametrize(("gap", "driven"), [(1002, 0), (1003, 1)])
def test_overlap_is_found_in_arrays_of_unknown_size(k, gap, driven):
    before = driven_loops(k)
    k.within_store(1003, gap)
    assert driven_loops(k) == before + driven


def test_a_table_of_another_shape_than_fortran_allocates_is_still_read_rightly(k):
    x, y, _ = particles(203)
    k.make_table()
    for rows, weights in ((2, None), (2, y), (3, y)):
        k.modules.m.table = table = np.arange(9.0 * rows).reshape(rows, 9)
        k.look_up(203, x, got := np.zeros(203), weights)
        np.testing.assert_array_equal(got, table.sum(axis=0)[x.astype(int)] * (1 if weights is None else y))


def test_line_picks_one_loop_and_its_directive_gives_way(k):
    x, before = np.ones(500), driven_loops(k)
    k.twice(500, x)
    assert driven_loops(k) == before + 1
    np.testing.assert_array_equal(x, 2 * np.arange(1, 501))
