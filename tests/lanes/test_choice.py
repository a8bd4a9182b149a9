"""When `auto` may race a loop's forms, and where its fixed rule keeps away from lanes."""

import numpy as np
import pytest

import fortlane
from helpers import plan

LOOP = """subroutine f(n, x, next, total)
  integer :: n, next(n), stack(99), j, k, top
  real(8) :: x(n), total
  do j = 1, n
    {}
  end do
end"""
WALK = """top = 1; stack(1) = j
    do while (top > 0)
      k = stack(top); top = top - 1
      total = total + sqrt(x(k))/(1 + x(j))
      if (next(k) > 0) then
        top = top + 1; stack(top) = next(k)
      end if
    end do"""


def traits(body, promises=""):
    return plan(f"LOOP_OP(f, f, over=j{promises})", LOOP.format(body))[0].loops[0][1]


@pytest.mark.parametrize(
    ("body", "can_race"),
    [
        ("x(j) = 2*x(j)", True),
        ("total = total + x(j)**2", True),
        ("do k = 1, next(j); total = total + x(k); end do", False),
    ],
)
def test_only_forms_with_the_same_bits_race(body, can_race):
    assert traits(body).can_race == can_race


def test_a_walk_with_a_stack_gets_no_lanes_by_rule():
    assert traits(WALK, ", private=(stack)").saving == 0


def test_a_loop_from_the_least_integer_is_right(project):
    source = "subroutine f(m, x)\nreal(8) :: x(m:m + 99)\ndo j = m, m + 99\nx(j) = j\nend do\nend\n"
    k = fortlane.load(project('SOURCES("a.f90") LOOP_OP(f, f, over=j)', {"a.f90": source}), backend="lanes")
    k.f(-(2**31), x := np.zeros(100))
    assert x.tolist() == list(range(-(2**31), 100 - 2**31))


@pytest.mark.parametrize(("step", "names"), [(64, ["inner"]), (2, ["outer"])])
def test_a_loop_over_chunks_leaves_the_lanes_to_its_inner_loops(step, names):
    source = f"""
    subroutine drift(n, x)
      real(8) :: x(2, n)
      do j = 1, n, {step}
        do i = j, min(j + {step - 1}, n)
          x(1, i) = x(1, i) + x(2, i)/sqrt(1 + x(2, i)**2)
        end do
      end do
    end
    """
    ((loop, _),) = plan("LOOP_OP(drift, drift, over=j)", source)[0].loops
    assert [variant.name for variant in loop.variants] == names
