"""A write on the host to a resident array would be lost, so it and its base are read-only between calls."""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakValueDictionary

import numpy as np

from fortlane.runtime.gpu.mirrors import Mirrors
from fortlane.runtime.memory import Array, extent_of, root_of


class ReadOnlyArrays:
    """The arrays whose `writeable` flag a session has cleared."""

    def __init__(self) -> None:
        self._arrays: WeakValueDictionary[int, Array] = WeakValueDictionary()

    def inherit(self, view: Array) -> None:
        """Take charge of `view` if it is read-only because it was made of one of these arrays."""
        if not view.flags.writeable and id(root_of(view)) in self._arrays:
            self._arrays[id(view)] = view

    def open(self) -> None:
        """Make them writeable, bases first, since NumPy lets a view be writeable only once its base is."""
        for array in sorted(self._arrays.values(), key=_depth) if self._arrays else ():
            array.flags.writeable = True

    def close(self, values: Iterable[object], mirrors: Mirrors) -> None:
        """Make read-only those of `values` and of the earlier arrays that `mirrors` keep, and forget the rest."""
        arrays = dict(self._arrays)
        for value in values:
            if isinstance(value, np.ndarray) and (root := root_of(value)).flags.owndata and root.flags.writeable:
                arrays |= {id(array): array for array in (value, root) if array.flags.writeable}
        self._arrays.clear()
        for key, array in arrays.items():
            start, size = extent_of(array)
            if any(mirror.lasting and mirror.overlaps(start, size) for mirror in mirrors):
                self._arrays[key] = array
                array.flags.writeable = False


def _depth(array: Array) -> int:
    return 1 + _depth(array.base) if isinstance(array.base, np.ndarray) else 0
