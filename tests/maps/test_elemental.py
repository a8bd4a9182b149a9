"""An elemental ROUTINE takes arrays, as in Fortran."""

import numpy as np
import pytest

import fortlane
from helpers import assert_same_bytes, needs_quad_dtype


def test_scalars_give_python_numbers_as_before(k):
    for x in (3.0, 3, np.float32(3), np.array(3.0)):
        assert (type(k.clip(x, 2)), k.clip(x, limit=2), k.clip(x)) == (float, 2, 3)
    assert (type(k.twice(1, 1)), type(k.twice(1.0, 1.0)), k.tagged(2)) == (int, float, "xx")


def test_arrays_broadcast(k):
    x = np.linspace(-1, 3, 12).reshape(3, 4)
    assert_same_bytes(k.clip(x), np.maximum(x, 0))
    assert_same_bytes(k.clip(x.T, limit=[0.5, 1, 2]), np.clip(x.T, 0, [0.5, 1, 2]))
    assert k.clip(-1, out=x) is x
    assert not x.any()
    with pytest.raises(ValueError, match="do not broadcast"):
        k.clip(x, x.T)


@pytest.mark.parametrize("order", "CF")
def test_an_impure_one_takes_the_elements_in_array_element_order(k, order):
    x, points = np.array([[1.0, 2, 3], [4, 5, 6]], order=order), k.modules.points
    points.calls = 0
    assert k.noted(x).tolist() == [[1, 3, 5], [2, 4, 6]]
    assert points.trail[:6].tolist() == [1, 4, 2, 5, 3, 6]
    assert k.noted(np.broadcast_to(1.0, 2)).tolist() == [7, 8]


def test_a_generic_prefers_the_procedure_that_takes_the_array_itself(k):
    assert k.twice(np.ones((2, 2, 2)), 0.5) == 16.5
    assert_same_bytes(k.twice(np.ones((2, 2)), 0.5), np.full((2, 2), 2.5))
    assert_same_bytes(k.twice(np.ones(2, np.float32), plus=0.5), np.full(2, 2.5, np.float32))
    assert_same_bytes(k.twice([1, 2], 1), np.array([3, 5], np.int32))
    with pytest.raises(TypeError, match="no specific procedure"):
        k.twice(np.array([1, 2], np.int32), 0.5)


def test_strings(k):
    got = k.labelled([1, -1], ["abcd", "ef"])
    assert (got.sign_of.tolist(), got.word.tolist()) == ([b"up", b"dn"], [b"ubcd", b"df"])
    assert k.labelled([1, -1], "xy").word.tolist() == [b"uy", b"dy"]
    assert k.tagged([[0, 2], [4, 5]]).tolist() == [[b"", b"xx"], [b"xxxx", b"xxxx"]]


def test_one_that_cannot_take_arrays_still_takes_scalars(k):
    assert k.is_whole(1)
    with pytest.raises(fortlane.UnsupportedError, match=r"is_whole\(\) with arrays is not available.*any type or rank"):
        k.is_whole(np.ones(3))


def test_objects(k):
    places = k.types.place.array(3)
    k.advance(places, [1, 2, 3])
    k.advance(places[::-1], 10)
    assert places["x"].tolist() == [11, 12, 13]
    with pytest.raises(ValueError, match=r"needs shape \(2,\), not \(\)"):
        k.advance(places[0], [1, 2])
    assert k.area(k.types.circle.array(2), [1, 2]).tolist() == [3, 6]
    assert k.area(k.types.shape_type(side=2), [1, 2]).tolist() == [4, 8]


def test_objects_with_allocatable_members(k):
    laws = k.types.gas.array(4)
    k.lengthen(laws, 1)
    with pytest.raises(fortlane.FortranError, match="negative"):
        k.lengthen(laws[::-1], [200, 300, -1, 5])
    assert [len(law.corrections) for law in laws] == [1, 1, 300, 200]
    assert [len(law.corrections) for law in k.hotter(laws[::2])] == [2, 301]
    k.hotter(laws[::2], out=laws[1::2])
    assert [(law.gamma, len(law.corrections)) for law in laws] == [(1.4, 1), (2.4, 2), (1.4, 300), (2.4, 301)]
    with pytest.raises(ValueError, match=r"`out` and `law` of hotter\(\) overlap"):
        k.hotter(laws, out=laws[::-1])


@needs_quad_dtype
def test_quadruple_precision(k):
    got = k.third(np.array([1.0, 4, 7, 10])[::-2], [[0], [1]])
    assert got.tolist() == [[k.third(x, n) for x in (10, 4)] for n in (0, 1)]
