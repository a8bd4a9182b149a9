"""A bare `external` that gets an array in one call, and an element or a scalar in another."""

import numpy as np
import pytest

import fortlane


@pytest.mark.parametrize("part", [lambda x, n: x[:n], lambda x, n: x.array(n)])
def test_an_element_of_the_workspace_starts_an_array(k, part):
    def negate(neq, y, ydot):
        part(ydot, neq[0])[:] = -y

    k.solve(negate, np.array([2], "i4"), np.array([1.0, 2.0]), work := np.zeros(6), 6)
    assert work.tolist() == [0, -1, -2, -1, -2, 0]


def test_an_argument_that_matches_every_known_size_gives_the_others(k):
    assert k.counted(lambda n, x: x.fill(n), 3, work := np.zeros(5)).result == 10
    assert work.tolist() == [0, 3, 3, 3, 0]


def test_an_array_of_unknown_size_takes_only_bounded_subscripts(k):
    def fill(n, x):
        x[:n] = 1
        x[0] += 1

    assert k.local_work(fill) == 34
    with pytest.raises(IndexError, match="Give the end"):
        k.local_work(lambda n, x: x[:])


def test_calls_are_followed_through_procedure_arguments_and_may_pass_a_callback_on(k):
    assert k.newton(lambda x: x + 1, lambda f, x: 10 * f(x), 1.0) == 30


def test_other_differences_are_refused_with_their_places(k):
    with pytest.raises(fortlane.UnsupportedError, match="`miscounted` and `other` differ in the number"):
        k.miscounted(print)
