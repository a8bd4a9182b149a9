"""Which lines run in SIMD and which per lane, as `fortlane check` tells it."""

import pytest

from helpers import plan

SOURCE = """subroutine kernel(n, x, cell, table, start, rho)
  integer :: n, cell(n), start(10), j, k
  real(8) :: x(n), table(0:99), rho(0:99), t
  do j = 1, n
    if (cell(j) < 0) cycle
    t = x(j)*table(cell(j)) + nint(x(j))
    t = sin(t)
    do k = start(cell(j)), 99
      if (table(k) > t) exit
    end do
    rho(k) = rho(k) + t
    {}
  end do
end
"""


def report(extra=""):
    (op,) = plan("LOOP_OP(op, kernel, over=j)", SOURCE.format(extra))
    return [" ".join(line.split()) for line in op.report().splitlines()]


@pytest.mark.parametrize(
    "line",
    [
        "uniform cell, x, table, start",
        "private t, k",
        "accumulated rho (sum)",
        "SIMD a.f90:4-9",
        "per lane a.f90:11: updates `rho`, which iterations share",
    ],
)
def test_each_variable_and_line_is_accounted_for(line):
    assert line in report()


def test_a_loop_that_stays_scalar_says_why():
    lines = report("block; real(8) :: w(k); w = t; x(j) = sum(w); end block")
    assert "not in SIMD the loop at a.f90:4: the size of its temporary array `w` may differ" in " ".join(lines)
    assert lines[1].endswith("`auto` uses threads")


def test_what_llvm_code_cannot_hold_is_named():
    assert "per lane a.f90:12: extended precision" in report("x(j) = t/3.0_16")


def test_so_is_a_library_function_that_has_no_exact_vector_form():
    assert "per lane a.f90:12: `erf` of the maths library" in report("x(j) = erf(t)")


def test_a_check_at_the_call_is_shown():
    assert any(line.startswith("at the call serial unless, for x:") for line in report("x(j + n/2) = t"))


def test_the_generators_own_temporaries_are_not_listed():
    source = "subroutine f(n, x, dt)\nreal(8) :: x(3, n), dt\ndo j = 1, n\nx(:, j) = x(3:1:-1, j)*dt\nend do\nend\n"
    (op,) = plan("LOOP_OP(f, f, over=j)", source)
    assert "private" not in op.report()


@pytest.mark.parametrize("line", ["x(j) = dprod(real(t), 0.1)", "call mvbits(j, 1, 3, cell(j), k/8)"])
def test_an_intrinsic_that_the_front_end_rewrites_runs_in_vectors(line):
    assert "SIMD a.f90:4-9, 12" in report(line)


@pytest.mark.parametrize(
    ("statement", "is_per_lane"),
    [
        ("do k = 1, cell(j); total = total + t; end do", False),
        ("hits = hits + 1", False),
        ("total = total + t", True),  # it keeps the serial order
        ("counts(cell(j)) = counts(cell(j)) + 1", True),
        ("do k = 1, cell(j); counts(j/2) = counts(j/2) + 1; end do", True),
    ],
)
def test_a_sum_of_which_each_lane_keeps_a_part_counts_as_simd(statement, is_per_lane):
    source = SOURCE.replace("j, k\n", "j, k, hits, counts(9); real(8) :: total; common total, hits, counts\n")
    (op,) = plan("LOOP_OP(op, kernel, over=j)", source.format(statement))
    assert ("per lane      a.f90:12" in op.report()) == is_per_lane
