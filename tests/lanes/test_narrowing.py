"""Rounding to a whole number of a narrower kind converts first, as gfortran does."""

import numpy as np

import fortlane
from helpers import assert_same_as_original

SOURCE = """subroutine narrowing(n, x, y)
  integer :: n, j
  real(8) :: x(n), y(n)
  do j = 1, n
    y(j) = anint(x(j), 4) + 10*anint(0.49999999999d0, 4)
    x(j) = aint(2*x(j), 4)
  end do
end subroutine
"""


def test_a_value_just_below_a_half_rounds_as_in_the_original(project):
    k = fortlane.load(project('SOURCES("a.f90") LOOP_OP(narrowing, narrowing, over=j)', {"a.f90": SOURCE}))

    def run(driver, n):
        driver(n, x := np.arange(n) + 0.49999999999, y := np.zeros(n))
        return x, y

    assert_same_as_original(k, "narrowing", run)
