"""Rows, deposits and masked accesses touch nothing beyond their arrays, which here lie next to unmapped pages."""

import numpy as np
import pytest

import fortlane
from helpers import assert_same_as_original, fenced

# Each iteration has its own part of p, q, s, t and b. All share the table, of which k(j) is a subscript.
BODIES = {
    "gathering": "i = min(k(j), m - 2); s(j) = table(i) + table(i + 1)*table(i + 2)",
    "masked_rows": "i = k(j); if (i > 1 .and. i < m - 1) s(j) = sum(table(i - 1:i + 2))",
    "wild_lanes": "i = k(j)*100000; if (i > 100000) cycle; s(j) = table(i - 99999) + table(i - 99998)",
    "depositing": "i = min(k(j), m - 2); table(i:i + 2) = table(i:i + 2) + q(:, j)",
    "masked_deposits": "i = k(j); if (i > 1 .and. i < m - 1) table(i - 1:i + 2) = table(i - 1:i + 2) + p(3:, j)",
    "shifted": "if (j > 1) s(j) = t(j - 1); if (j < n) s(j) = s(j) + t(j + 1)",
    "reversed": "s(n + 1 - j) = t(j); if (k(j) > 4) q(1, j) = t(n + 1 - j)",
    "phase_space": "p(1:3, j) = p(1:3, j) + p(4:6, j); if (k(j) > 4) p(6, j) = -p(6, j)",
    "triples": "q(:, j) = q(:, j)*s(j); if (k(j) > 4) q(:, j) = -q(3:1:-1, j)",
    "with_gaps": "q(1, j) = q(3, j); if (k(j) > 4) s(j) = q(2, j)",
    "structures": "b(j)%x = b(j)%x + b(j)%w; if (k(j) > 4) b(j)%id = b(j)%id + k(j)",
    "searching": "do i = k(j), m; if (table(i) > t(j)) exit; s(j) = s(j) + table(i); end do",
}
ROUTINE = """subroutine {name}(n, m, k, table, p, q, s, t, b)
  use balls
  integer :: n, m, k(n), i, j
  real(8) :: table(m), p(6, n), q(3, n), t(n)
  real :: s(n)
  type(ball) :: b(n)
  do j = 1, n
    {body}
  end do
end subroutine
"""
MODULE = "module balls\ntype, bind(c) :: ball\nreal(8) :: x(2)\nreal :: w\ninteger :: id\nend type\nend module\n"
BALL = np.dtype([("x", "f8", 2), ("w", "f4"), ("id", "i4")])


@pytest.fixture(scope="module", params=["4 outer", "16 outer"])
def k(project, request):
    source = MODULE + "".join(ROUTINE.format(name=name, body=body) for name, body in BODIES.items())
    manifest = "\n".join(['SOURCES("a.f90")', *(f"LOOP_OP({name}, {name}, over=j)" for name in BODIES)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORTLANE_PASSES", request.param)
        return fortlane.load(project(manifest, {"a.f90": source}))


@pytest.mark.parametrize("at_start", [False, True], ids=["end", "start"])
@pytest.mark.parametrize("name", BODIES)
def test_nothing_beyond_an_array_is_touched(k, name, at_start):
    def run(driver, n, m=9):
        rng = np.random.default_rng(n)
        # Whole numbers give the same sums in any order.
        reals = [rng.integers(-9, 9, shape).astype(float) for shape in (m, (6, n), (3, n), n, n)]
        reals[3], balls = reals[3].astype("f4"), np.zeros(n, BALL)
        balls["w"] = reals[4]
        arrays = [fenced(array, at_start) for array in (rng.integers(1, m + 1, n, "i4"), *reals, balls)]
        driver(n, m, *arrays)
        return arrays

    def directly(driver, n):
        return run(driver, n), run(driver.using(scatter="replicated"), n)

    assert_same_as_original(k, name, directly, sizes=(1, 3, 16, 67, 259))
