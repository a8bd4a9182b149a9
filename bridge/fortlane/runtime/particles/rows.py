"""Find, read and write some rows of a member, which is `stored` as (structure, lane, component...)."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from itertools import starmap
from operator import setitem
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fortlane.runtime.memory import Array

Rows = range | Array
MANY = 512  # rows, from which it pays to prepare a faster index
FEW = 8  # components, up to which each is best moved by itself


def indices(rows: Rows) -> Array:
    return np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows


def picked(rows: Rows, key: Array) -> Array:
    """Return the `rows` at a mask or an index array, as NumPy would, in a time that a few indices keep short."""
    count = len(rows)
    if key.dtype == bool and len(key) == count:
        places = key.nonzero()[0]
    elif key.dtype.kind in "iu" and key.size and -count <= (lowest := int(key.min())) and int(key.max()) < count:
        places = key.astype(np.int64) if lowest >= 0 else key.astype(np.int64) % count
    else:  # it is empty, or NumPy raises
        return indices(rows)[key if key.size or key.dtype == bool else []]
    if not isinstance(rows, range):
        return rows[places]
    return places if rows == range(count) else places * rows.step + rows.start


def runs(rows: range, lanes: int, most: int) -> Iterator[tuple[tuple[slice, slice], slice, tuple[int, int]]]:
    """Cut consecutive rows into whole structures, of `most` rows together, and parts of one.

    Yield the index of each piece in the member, its slice of the rows, and the two leading extents of that index.
    """
    row, stop = rows.start, rows.stop
    while row < stop:
        structure, lane = divmod(row, lanes)
        whole = 0 if lane else min(stop - row, max(most, lanes)) // lanes
        count, live = (whole, lanes) if whole else (1, min(lanes - lane, stop - row))
        done, row = row - rows.start, row + count * live
        yield (
            (slice(structure, structure + count), slice(lane, lane + live)),
            slice(done, row - rows.start),
            (count, live),
        )


def _pieces(stored: Array, rows: Rows, values: Array) -> list[tuple[Array, Any, Array]]:
    """Return triples, in each of which the first, at the index that is the second, matches a view of `values`."""
    lanes, components = stored.shape[1], stored.shape[2:]
    if isinstance(rows, range) and rows.step == 1:
        cuts = runs(rows, lanes, len(rows))
        return [(stored, index, values[part].reshape(leading + components)) for index, part, leading in cuts]
    places = indices(rows)
    structures = places // lanes
    if len(places) < MANY or stored.strides[0] % stored.strides[1] or not stored.size:
        return [(stored, (structures, places - structures * lanes), values)]
    # NumPy is several times faster with one index array, and no further axis.
    pitch = stored.strides[0] // stored.strides[1]
    flat = as_strided(stored, ((len(stored) - 1) * pitch + lanes, *components), stored.strides[1:])
    structures *= pitch - lanes
    structures += places
    if math.prod(components) > FEW:
        return [(flat, structures, values)]
    return [(flat[:, *at], structures, values[:, *at]) for at in np.ndindex(components)]


def read(stored: Array, rows: Rows) -> Array:
    values = np.empty((len(rows), *stored.shape[2:]), stored.dtype)
    for source, index, part in _pieces(stored, rows, values):
        part[...] = source[index]
    return values


def write(stored: Array, rows: Rows, values: Array) -> None:
    """Store `values`, which have the shape that `read` gives."""
    store(_pieces(stored, rows, values))


def store(pieces: list[tuple[Array, Any, Array]]) -> None:
    """Assign each piece to its array at its index. No signal handler can run between them."""
    deque(starmap(setitem, pieces), 0)
