"""A write on the host to a resident array would be lost, so it and its base are read-only between calls."""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakValueDictionary

import numpy as np

from fortlane.runtime.gpu.mirrors import Regions
from fortlane.runtime.memory import Array, extent_of, root_of


class Locks:
    def __init__(self) -> None:
        self._arrays: WeakValueDictionary[int, Array] = WeakValueDictionary()

    def inherit(self, view: Array) -> None:
        """A view that was made of a locked array is read-only too. From now on it opens with that array."""
        if not view.flags.writeable and id(root_of(view)) in self._arrays:
            self._arrays[id(view)] = view

    def open(self) -> None:
        """NumPy lets a view be writeable only once its base is."""
        for array in sorted(self._arrays.values(), key=_depth) if self._arrays else ():
            array.flags.writeable = True

    def close(self, values: Iterable[object], regions: Regions) -> None:
        """Locks those that are resident, among these and the earlier ones, and forgets the rest."""
        arrays = dict(self._arrays)
        for value in values:
            if isinstance(value, np.ndarray) and (root := root_of(value)).flags.owndata and root.flags.writeable:
                arrays |= {id(each): each for each in (value, root) if each.flags.writeable}
        self._arrays.clear()
        for key, array in arrays.items():
            start, size = extent_of(array)
            if any(each.lasting and each.overlaps(start, size) for each in regions):
                self._arrays[key] = array
                array.flags.writeable = False


def _depth(array: Array) -> int:
    return 1 + _depth(array.base) if isinstance(array.base, np.ndarray) else 0
