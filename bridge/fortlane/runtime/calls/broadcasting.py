"""The points of a map, and how arrays of any shape and strides reach its loop as flat ones, without a copy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fortlane.runtime.memory import Array

Shape = tuple[int, ...]


class Flat(NamedTuple):
    """The `memory` that an array spans, the place there of its `first` element, and its `steps`, all in elements."""

    memory: Array
    first: int
    steps: Shape


class Points:
    """The points of a `shape`, in the order of the loop. `axes` runs from the slowest to the fastest."""

    def __init__(self, shape: Shape, axes: Sequence[int]) -> None:
        self.shape, self.axes, self.count = shape, tuple(axes), math.prod(shape)

    @classmethod
    def like(cls, shape: Shape, arrays: Sequence[Array]) -> Points:
        """Return the points in the memory order of the first array that has them all, or else in C order."""
        for array in arrays if len(shape) > 1 else ():
            if array.shape == shape and all(step or size == 1 for step, size in zip(array.strides, shape, strict=True)):
                return cls(shape, sorted(range(len(shape)), key=lambda axis: -abs(array.strides[axis])))
        return cls(shape, range(len(shape)))

    def shaped(self, flat: Array) -> Array:
        """Return an array whose last axis is that of the points as a view with their shape, and then its other axes."""
        if len(self.shape) == flat.ndim == 1:
            return flat
        rank, spread = len(self.shape), flat.T.reshape([*(self.shape[axis] for axis in self.axes), *flat.shape[-2::-1]])
        return spread.transpose([*map(self.axes.index, range(rank)), *range(spread.ndim - 1, rank - 1, -1)])

    def in_order(self, array: Array) -> Array | None:
        """Return the flat view of an array of this shape, or None unless its memory has the points in their order."""
        turned = array if array.ndim == 1 else array.transpose(self.axes)
        if not (turned.flags.c_contiguous and turned.flags.aligned):
            return None
        return turned if turned.ndim == 1 else turned.reshape(-1)

    def layout(self, operands: Sequence[Flat]) -> Array | None:
        """Return the table by which the loop finds the elements of these, or None if their sizes tell it enough."""
        table = _layout(self.shape, self.axes, tuple((first, steps) for _, first, steps in operands))
        return table if table[0, 1:].any() else None

    def counting(self, operands: int) -> Array:
        """Return a layout that gives only the number of points."""
        return np.array([[self.count, *[0] * operands]], np.int64)


def without_repeats(array: Array) -> Array:
    """Return the view of an array in which each axis that was only broadcast has one element."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None) if step else slice(1) for step in array.strides)]


def has_plain_strides(array: Array) -> bool:
    """Return whether the elements of an array lie whole elements apart."""
    return array.flags.aligned and not any(step % array.itemsize for step in array.strides)


def flatten(array: Array) -> Flat:
    """Return the memory of an array that has plain strides and at least one element."""
    steps = tuple(step // array.itemsize * (size > 1) for step, size in zip(array.strides, array.shape, strict=True))
    if array.flags.forc:
        return Flat(array if array.ndim == 1 else array.ravel("K"), 0, steps)
    reaches = [step * (size - 1) for step, size in zip(steps, array.shape, strict=True)]
    rising = array[tuple(slice(None, None, -1 if step < 0 else 1) for step in steps)]
    memory = as_strided(rising, (1 + sum(map(abs, reaches)),), (array.itemsize,), writeable=False)
    return Flat(memory, -sum(reach for reach in reaches if reach < 0), steps)


@lru_cache(256)
def _layout(shape: Shape, axes: Shape, operands: tuple[tuple[int, Shape], ...]) -> Array:
    """Return a table with a column for the points, and one for each operand.

    Its first row has the number of points, and the index of each operand's first element. That is 0 for an operand that
    has one element, or one for each point in their order. Each further row has a period and weights: the element of
    point `i`, from 0, lies `sum(weight * (i // period))` past the first.
    """
    rising = [axis for axis in reversed(axes) if shape[axis] > 1]
    table = np.zeros((1 + len(rising), 1 + len(operands)), np.int64)
    table[:, 0] = math.prod(shape), *(math.prod(shape[axis] for axis in rising[:n]) for n in range(len(rising)))
    for column, (first, own) in enumerate(operands, 1):
        steps = (0,) * (len(shape) - len(own)) + own
        spans = [0, *(steps[axis] * shape[axis] for axis in rising)]
        weights = [steps[axis] - span for axis, span in zip(rising, spans, strict=False)]
        if any(weights[1:]) or weights[:1] not in ([], [0], [1]):
            table[:, column] = first + 1, *weights
    return np.asfortranarray(table[np.append(True, table[1:, 1:].any(axis=1))])
