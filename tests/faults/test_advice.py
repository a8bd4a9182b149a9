"""A refusal proposes a promise only if the analysis has not disproved it."""

import re

import pytest

import fortlane
from helpers import plan

ROUTINE = """
module m
  type patch
    real(8), pointer :: rho(:)
  end type
  type(patch) :: patches(9)
  real(8) :: held, work(8)
contains
  subroutine loop(n, x, y, id)
    integer :: n, id(n), j, k
    real(8) :: x(n), y(n), t
    do j = 1, n
{}
    end do
  end subroutine
  real(8) function cached(r)
    real(8) :: r
    real(8), save :: last = -1, found
    if (r /= last) found = exp(r)
    last = r
    cached = found
  end function
  real(8) function factorial(k)
    integer, save :: top = 1
    real(8), save :: known(40)
    known(1) = 1
    do while (top < k)
      top = top + 1
      known(top) = top*known(top - 1)
    end do
    factorial = known(k)
  end function
  real(8) function uniform()
    integer(8), save :: state = 1
    state = mod(16807*state, 2147483647_8)
    uniform = state/2147483647d0
  end function
  subroutine fill(count, a, b)
    integer :: count, i
    real(8) :: a(count), b(count)
    a = 1
    do i = 1, count
      b(i) = a(count + 2 - i)
    end do
  end subroutine
end module
"""
ADVICE = [
    ("x(j) = x(j - 1) + 1", None),
    ("y(j) = t\nt = x(j)", None),
    ("y(id(j)) = y(id(j - 1))", None),
    ("y(int(x(j))) = x(j)", None),
    ("y(id(j)/2) = x(j)", None),
    ("y(id(j)) = y(id(j)) + 1\nx(j) = y(id(j))", None),
    ("t = y(id(j)) + 1\ny(id(j)) = t\nx(j) = t", None),
    ("patches(id(j))%rho(1) = patches(id(j))%rho(1) + x(j)", None),
    ("y(j) = cached(x(j))", "cache=(cached)"),
    ("y(j) = factorial(id(j))", "cache=(factorial)"),
    ("if (x(j) < 0) k = 1\nif (k == 1) cycle\nx(j) = 1", None),
    ("work(mod(j, 8) + 1) = x(j)\nx(j) = sum(work)", None),
    ("y(j) = rand()", None),
    ("call mpi_barrier(0, k)", None),
    ("y(id(j)) = x(j)", "independent=(y)"),
    ("do k = id(j), id(j + 1) - 1\ny(k) = x(j)\nend do", "independent=(y)"),
    ("call fill(id(j), work(1), work(5))", "private=(work)"),
    ("if (id(j) > 0) held = x(j)\nif (id(j) > 1) y(j) = held", "private=(held)"),
    ("k = id(j)\ny(k) = 0\nif (x(j) > 0) y(k) = y(k) + x(j)\nx(j) = y(k)", "independent=(y)"),
    ("if (id(j) > 0) held = x(j)\nheld = max(held, 1d-4)\ny(j) = held", "private=(held)"),
    ("y(j) = uniform()", "random=(uniform)"),
]


@pytest.mark.parametrize(("body", "promise"), ADVICE, ids=[body for body, _ in ADVICE])
def test_advice(body, promise):
    with pytest.raises(fortlane.UnsafeKernelError) as refusal:
        plan("LOOP_OP(op, loop, over=j)", ROUTINE.format(body))
    assert re.findall(r"\w+=\(\w+\)", refusal.value.remedy) == ([promise] if promise else [])
