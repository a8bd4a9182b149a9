"""Dummies of assumed rank."""

import numpy as np
import pytest

import fortlane
from helpers import plan


def test_every_rank_arrives_in_fortrans_order(k):
    values = [2, np.array(3.0), [1, 4], np.arange(6.0).reshape(2, 3), np.zeros((1,) * 15)]
    assert list(map(k.peak, values)) == [2, 3, 4, 3, -15]
    assert [k.extents(np.zeros(shape, "i4")).tolist() for shape in ((), (0,), (2, 3, 4))] == [[], [0], [2, 3, 4]]
    assert (k.letters("abc"), k.letters([["ab"], ["c"]]), k.packed([[1, 2]])) == (3, 4, 2)
    assert (k.pick([1.0]), k.pick(["abcd"]), k.pick(2.0)) == (1, 4, 2)


def test_a_number_comes_back_and_an_array_is_changed_in_place(k):
    x, cell = np.ones((4, 2), order="F"), np.array(2.0)
    assert (k.scale(1.5, 2), k.scale(x[::2], 3), k.scale(cell, 2)) == (3, None, None)
    assert "-> None, and x if given as a number" in k.scale.__doc__
    assert (x[:, 1].tolist(), cell) == ([3, 1, 3, 1], 4)
    span, spans = k.types.span_type(), k.types.span_type.array((2, 2))
    k.spans_of(span)
    k.spans_of(spans)
    assert (span.hi, spans["hi"].tolist()) == (5, [[1, 1], [6, 1]])


def test_several_and_optional_ones(k):
    named = k.types.named_span.array((1, 1))
    assert (k.dot(b=True), k.dot([1.0], [[True]]), k.dot(None, [True], named), k.dot(1.0, True, named[0, 0])) == (
        0, 220, 13, 101,
    )  # fmt: skip


def test_a_bound_may_ask_for_the_size(k):
    k.flatten([[1, 2], [3, 4]], y := np.zeros(4, "f4"), z := np.zeros(2, "i4"))
    assert (y.tolist(), z.tolist()) == ([1, 3, 2, 4], [2, 2])
    with pytest.raises(ValueError, match=r"is \(3\) in this call"):
        k.flatten(np.zeros((2, 1, 2)), y, z)
    with pytest.raises(ValueError, match=r"is \(6\) in this call"):
        k.flatten(np.zeros((2, 3)), y)


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (np.ones(2, "f4"), TypeError),
        ([1.0], TypeError),
        ("1", TypeError),
        (np.ones((2, 2)), ValueError),
        (np.ones((1,) * 16), ValueError),
    ],
)
def test_misuse_raises_before_any_write(k, value, error):
    before = np.array(value)
    with pytest.raises(error, match="`x` of scale"):
        k.scale(value, 2.0)
    assert np.array_equal(before, value)


def test_a_callback_gets_each_rank(k):
    def add_rank(x):
        x[...] = 2 + x.ndim

    assert k.each_rank(add_rank) == 200 + 8 + 2


@pytest.mark.parametrize("use", ["size(x)", "rank(x)", "size(z)", "inner(y)"])
def test_no_loop_takes_it_for_an_array_of_rank_one(use):
    source = f"""
        module m
        contains
          subroutine s(x, y, z)
            real :: x(..), y(:), z(size(x))
            do i = 1, size(y)
              y(i) = {use}
            end do
          end subroutine
          pure integer function inner(x)
            real, intent(in) :: x(..)
            inner = 1
          end function
        end module
    """
    with pytest.raises(fortlane.Error, match="assumed rank"):
        plan("LOOP_OP(s, s, over=i)", source)
