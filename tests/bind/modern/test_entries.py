"""ENTRY points of module procedures."""

import numpy as np


def test_each_entry_has_its_own_dummies_and_may_be_private(k):
    k.fill(10.0)
    assert (k.draw(4.0), k.level()) == (6, 6)
    k.drain(3, shares := np.zeros(3))
    assert (shares.tolist(), k.level()) == ([2, 2, 2], 0)


def test_an_entry_of_a_function_has_its_own_result(k):
    assert (k.twice(1.25), k.thrice(1.25), type(k.thrice(1.0))) == (2.5, 4, int)


def test_a_module_procedure_gives_the_number_of_its_alternate_return(k):
    assert list(map(k.branch, (0, 1, 2))) == [0, 1, 2]
