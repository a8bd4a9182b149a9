"""Small tables and an iteration's own elements stay in registers, with the original's bits."""

import numpy as np
import pytest

import fortlane
from helpers import assert_same_bytes, fenced

SOURCE = """module tables
  real(8) :: pairs(2, 2) = reshape([1.5d0, 2.5d0, 3.5d0, 4.5d0], [2, 2])
  real(4) :: levels(0:20) = [(0.3*i, i = 0, 20)]
  real(8) :: columns(5, 3) = reshape([(1d0/i, i = 1, 15)], [5, 3])
contains
  subroutine pick(n, k, x)
    integer :: n, k(n), j
    real(8) :: x(6, 4, n)
    do j = 1, n
      if (k(j) < 0) cycle
      x(1, 1, j) = pairs(mod(k(j), 2) + 1, mod(k(j), 3)/2 + 1) + levels(k(j)) + x(mod(k(j), 6) + 1, 2, j)
      x(2, 1, j) = columns(mod(k(j), 10) + 1, 2)  ! runs on into the third column, as old codes do
    end do
  end subroutine

  subroutine relax(n, k, x)
    integer :: n, k(n), j, level
    real(8) :: x(6, 4, n)
    do j = 1, n
      do level = 2, 2 + modulo(k(j), 3)
        x(:, level, j) = x(:, level, j) + 0.5d0*x(:, level - 1, j)
        if (x(1, level, j) > 0.9d0) x(2:3, level, j) = x(2:3, level, j)/x(1, level, j)
      end do
      do level = 1, min(k(j), 4)
        x(4, level, j) = x(4, level, j)*x(5, level, j)
        if (x(4, level, j) > 0.5d0) exit
        x(5, level, j) = -x(4, level, j)
      end do
    end do
  end subroutine
end module"""
ENTRIES = 'SOURCES("a.f90") LOOP_OP(pick, pick, over=j) LOOP_OP(relax, relax, over=j)'


@pytest.mark.parametrize("width", [4, 8, 16])
def test_lanes_match_the_original(project, monkeypatch, width):
    monkeypatch.setenv("FORTLANE_PASSES", f"{width} outer")
    k, rng = fortlane.load(project(ENTRIES, {"a.f90": SOURCE})), np.random.default_rng(width)
    for driver in (k.pick, k.relax):
        for n in (1, 37, 600):
            keys, start = rng.integers(-3, 21, n).astype(np.int32), rng.random((6, 4, n))
            results = [fenced(start) for _ in range(2)]
            for backend, x in zip(("original", "lanes"), results, strict=True):
                driver.using(backend=backend, threads=1)(n, fenced(keys), x)
            assert_same_bytes(*results)
