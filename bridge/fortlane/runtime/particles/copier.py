"""The compiled copy of particles, in fortran/containers/copies.f90, which every rearrangement is made of."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fortlane.abi.layouts import CopyColumn, CopyPlace
from fortlane.runtime.memory import Array

if TYPE_CHECKING:
    from fortlane.runtime.particles.container import ParticleType


class Place(NamedTuple):
    """Some particles of `memory`: those from `start` on, or those in `picks`, which only a source has.

    `memory` holds a container's structures, or else it is an array of the particle's type, with any stride.
    `picks` holds contiguous 64-bit integers.
    """

    memory: Array
    start: int = 0
    picks: Array | None = None


def leaf(array: Array, path: tuple[str, ...]) -> Array:
    for name in path:
        array = array[name]
    return array


def _columns(kind: ParticleType, dtype: np.dtype[Any], lanes: bool) -> list[tuple[int, int]]:
    """The width and the offset of each scalar of a particle."""
    sample, found = np.zeros(1, dtype), []
    for path in kind.leaves:
        field = leaf(sample, path)[0, ..., 0] if lanes else leaf(sample, path)[0, ...]
        start = field.ctypes.data - sample.ctypes.data
        found += [(field.itemsize, start + int(np.dot(at, field.strides))) for at in np.ndindex(field.shape)]
    return found


class Copier:
    """Nothing here checks a bound."""

    def __init__(self, kind: ParticleType) -> None:
        self._kind, self._address = kind, kind.library.address
        self._copy = kind.library.function("copy_particles")
        self._table = cache(self._make_table)
        self.zeros = Place(np.broadcast_to(np.zeros(1, kind.dtype), 2))  # with a stride of 0, as many as are needed

    def _make_table(self, from_lanes: bool, to_lanes: bool) -> ctypes.Array[CopyColumn]:
        kind = self._kind
        sides = (_columns(kind, kind.signature if lanes else kind.dtype, lanes) for lanes in (from_lanes, to_lanes))
        columns = sorted((width, one, other) for (width, one), (_, other) in zip(*sides, strict=True))
        return (CopyColumn * len(columns))(*(CopyColumn(width=w, source=s, target=t) for w, s, t in columns))

    def _has_lanes(self, place: Place) -> bool:
        return place.memory.dtype != self._kind.dtype

    def _words(self, place: Place) -> Any:
        memory, lanes = place.memory, self._kind.lanes if self._has_lanes(place) else 1
        index = 0 if place.picks is None else self._address(place.picks)
        return CopyPlace(
            address=self._address(memory),
            lanes=lanes,
            structure_bytes=memory.strides[0],
            start=place.start,
            index=index,
        )

    def __call__(self, source: Place, target: Place, count: int) -> None:
        if count > 0:
            table = self._table(self._has_lanes(source), self._has_lanes(target))
            places, team = (self._words(source), self._words(target)), self._kind.library.options.team
            self._copy(*map(ctypes.addressof, places), count, ctypes.addressof(table), len(table), team)
