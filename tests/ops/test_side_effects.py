"""Calls and jumps with effects: each happens as often as in the original, and in its order, or the loop is refused."""

import random

import numpy as np
import pytest

import fortlane
from helpers import assert_same_as_original, particles, plan

GENERATOR = """
real(8) function u(seed)
  integer :: seed
  seed = mod(seed*171 + 11, 30269)
  u = (seed + 1)/30270d0
end function
subroutine bump(k)
  k = k + 1
end subroutine
"""
HEAD = """
subroutine kernel(n, x, seed)
  integer, parameter :: none = 0
  real(8), parameter :: minus = -1
  integer :: n, j, seed(n)
  real(8) :: x(n), v(2)
  real(8), external :: u
  do j = 1, n
"""
ENTRY = "LOOP_OP(kernel, kernel, over=j)"
SHAPES = ["{}+{}", "{}-{}", "{}*{}", "{}/(2+abs({}))", "(-{})", "(-{}+{})", "(-{}-{})", "({})", "2*{}", "minus*{}"]
SHAPES += ["({})**2", "sin({})", "cos({})", "max({},0.3d0)", "atan2({},{})", "log(1+abs({}))", "(1-{})", "({})*x(j)"]


def source(*lines):
    return GENERATOR + HEAD + "\n".join(lines).replace("@", "u(seed(j))") + "\nend do\nend subroutine\n"


def expression(rng, depth):
    shape = rng.choice(SHAPES[: rng.choice([7, 99])]) if depth else "@"
    return shape.format(*(expression(rng, rng.randrange(depth)) for _ in range(shape.count("{}"))))


def is_accepted(line):
    try:
        return bool(plan(ENTRY, source(line)))
    except fortlane.UnsafeKernelError:
        return False


def run(driver, n):
    x, _, seed = particles(n)
    seed += 1000
    driver(n, x, seed)
    return x, seed


def check(project, lines, flags=""):
    manifest = f'SOURCES("a.f90") FFLAGS("-std=legacy -ffree-line-length-none {flags}") {ENTRY}'
    assert_same_as_original(fortlane.load(project(manifest, {"a.f90": source(*lines)})), "kernel", run, sizes=(67,))


def test_accepted_expressions_make_their_calls_in_the_order_of_the_original(project):
    rng = random.Random(1)
    lines = [f"x(j) = sin(x(j) + ({expression(rng, 4)}))" for _ in range(40)]
    accepted = [line for line in lines if line.count("@") > 1 and is_accepted(line)]
    assert len(accepted) > 10
    usual = ["sqrt(-2*log(@))*cos(6.28d0*@)", "@**2 + @**2", "-log(@) - log(@)", "@ + @ + @ - 1.5d0"]
    check(project, [*accepted, *(f"x(j) = x(j) + ({each})" for each in usual)])


@pytest.mark.parametrize(
    "line",
    [
        "x(j) = atan2(@, @)",
        "x(j) = @*@**2",
        "x(j) = -@ + @",
        "x(j) = minus*@ + @",
        "x(j) = @ + max(@, 0.3d0)",
        "x(j) = modulo(@, 0.3d0)",
        "x(j) = seed(j) + @",
        "v = 0; v(1 + int(2*@)) = @",
        "v = x(j); where (v > 1) v = @",
    ],
)
def test_an_order_that_the_compiler_chooses_is_refused(line):
    with pytest.raises(fortlane.UnsafeKernelError, match="assignment of its own"):
        plan(ENTRY, source(line))


def test_a_branch_calls_once_and_an_expression_is_passed_as_a_copy(project):
    lines = ["1 x(j) = x(j) + 1", "if (int(3*@) - 1) 1, 2, 3", "2 x(j) = 2*x(j)", "3 goto (4, 5) int(3*@)"]
    lines += ["4 x(j) = x(j) - 0.5d0", "5 call bump(seed(j) + none)", "call bump(int(seed(j)))"]
    check(project, lines)


def test_a_function_may_pick_the_element_of_a_sum(project):
    text = source(
        "seed(cell(x(j))) = seed(cell(x(j))) + 1", "v = x(j)", "seed(1 + count(v > 4)) = seed(1 + count(v > 4)) + j"
    )
    text = text.replace("  do j", "  integer, external :: cell\n  do j")
    text += "integer function cell(x)\nreal(8) x\ncell = 1\nif (x > 1) cell = x\nend\n"
    assert_same_as_original(fortlane.load(project(f'SOURCES("a.f90") {ENTRY}', {"a.f90": text})), "kernel", run, (67,))


def test_an_assignment_that_gfortran_undoes_is_refused():
    text = source("v = x(j)", "v(1) = first(v(2:1:-1))") + "function first(w)\nreal(8) w(2)\nfirst = w(1)\nend\n"
    with pytest.raises(fortlane.UnsafeKernelError, match=r"(?s)undoes it.*intent\(in\)"):
        plan(ENTRY, text)
    assert plan(ENTRY, text.replace("real(8) w(2)", "real(8), intent(in) :: w(2)"))


def test_a_jump_to_an_error_exit_stops_with_its_line(project):
    text = source("if (x(j) < 0) goto 900", "x(j) = @").removesuffix("end subroutine\n")
    text += "return\n900 print *, 'particle', j\nstop 'lost'\nend subroutine\n"
    k = fortlane.load(project(f'SOURCES("a.f90") {ENTRY}', {"a.f90": text}))
    assert_same_as_original(k, "kernel", run, sizes=(67,))
    with pytest.raises(fortlane.FortranError, match=r"STOP lost\n.*\| stop 'lost'"):
        k.kernel.using(backend="lanes")(9, -np.ones(9), np.ones(9, np.int32))


def test_the_bounds_in_a_later_block_see_the_last_value(project):
    text = source("m = seed(j)", "x(j) = m").removesuffix("end subroutine\n")
    text += "block\nreal :: w(m)\nx(1) = size(w)\nend block\nend subroutine\n"
    k = fortlane.load(project(f'SOURCES("a.f90") {ENTRY}', {"a.f90": text}))
    assert_same_as_original(k, "kernel", run, sizes=(67,))
