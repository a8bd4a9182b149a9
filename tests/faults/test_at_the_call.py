"""Kernels whose faults show only under a particular call or build."""

import numpy as np
import pytest

import fortlane
from helpers import assert_same_bytes, driven_loops, fenced, particles

SOURCE = """
module m
  real(8), allocatable :: unallocated(:)
contains
  subroutine mark(n, x, table)
    real(8) :: x(n)
    real(8), allocatable, optional :: table(:)
    do j = 1, n
      if (present(table)) x(j) = -x(j)
    end do
  end subroutine
  subroutine mark_with_no_memory(n, x)
    real(8) :: x(n)
    call mark(n, x, unallocated)
  end subroutine
  subroutine kick(n, stride, v, e)
    integer :: n, stride
    real(8) :: v(1 + (n - 1)*stride), e(n)
    do j = 1, n
      v(1 + (j - 1)*stride) = v(1 + (j - 1)*stride) + sin(e(j)) - cos(3*e(j))
    end do
  end subroutine
  subroutine locate(n, x, nodes, table, place)
    integer :: n, nodes, place(n), k
    real(8) :: x(n), table(nodes)
    do j = 1, n
      k = 1
      do while (k <= nodes .and. table(k) < x(j))
        k = k + 1
      end do
      place(j) = k
    end do
  end subroutine
  subroutine known_base(n, x)
    real(8) :: x(n), base
    base = 0.9061798459386640d0
    do j = 1, n
      x(j) = x(j)*base**5 + (base + 1)**(-7)
    end do
  end subroutine
end module
"""
OPS = ("mark", "kick", "locate", "known_base")


@pytest.fixture(scope="module")
def manifest(project):
    entries = [f"LOOP_OP({name}, {name}, over=j)" for name in OPS]
    entries.append("ROUTINE(mark_with_no_memory, mark_with_no_memory)")
    return project("\n".join(['SOURCES("m.f90")', *entries]), {"m.f90": SOURCE})


@pytest.fixture(scope="module")
def k(manifest):
    return fortlane.load(manifest, backend="lanes", threads=3)


def test_an_unallocated_actual_of_an_allocatable_dummy_is_present(k):
    k.mark_with_no_memory(500, x := np.ones(500))
    assert_same_bytes(x, -np.ones(500))


@pytest.mark.parametrize("stride", [1, 2, 0])
def test_a_strided_update_has_the_serial_bits_under_any_scatter(k, stride):
    e, start, _ = particles(20_000)
    got, wanted = (np.resize(start, 1 + (len(e) - 1) * stride) for _ in range(2))
    k.kick.using(backend="original")(len(e), stride, wanted, e)
    before = driven_loops(k)
    k.kick(len(e), stride, got, e)
    assert_same_bytes(got, wanted)
    assert (driven_loops(k) > before) == bool(stride)


def test_a_power_of_a_variable_that_the_optimiser_knows_is_multiplied_on_both_sides(k):
    x, base = particles(300)[0], np.float64(0.9061798459386640)
    square, shifted = base * base, base + 1
    wanted = x * (square * (square * base)) + 1 / (
        shifted * shifted * (shifted * shifted) * (shifted * shifted * shifted)
    )
    for backend in ("original", "threads", "lanes"):
        k.known_base.using(backend=backend)(len(x), got := x.copy())
        assert_same_bytes(got, wanted, backend)


@pytest.mark.parametrize("nodes", [0, 20])
def test_a_search_reads_nothing_outside_its_table(manifest, nodes):
    k = fortlane.load(manifest, backend="lanes")
    x, table, place = particles(300)[0], np.linspace(1, 7, nodes), np.zeros(300, np.int32)
    k.locate(len(x), x, nodes, fenced(table), place)
    assert_same_bytes(place, np.searchsorted(table, x).astype(np.int32) + 1)
