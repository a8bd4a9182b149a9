"""A write on the host to a resident array would be lost, so such arguments are read-only between calls."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from fortlane.runtime.cuda.regions import Regions
from fortlane.runtime.memory import Array


class Locks:
    def __init__(self) -> None:
        self._arrays: dict[int, Array] = {}

    def open(self) -> None:
        """NumPy lets a view be writeable only once its base is."""
        for array in sorted(self._arrays.values(), key=_depth) if self._arrays else ():
            array.flags.writeable = True

    def close(self, values: Iterable[object], regions: Regions) -> None:
        """Locks those that are resident, among these and the earlier ones, and forgets the rest."""
        arrays = self._arrays | {
            id(each): each for each in values if isinstance(each, np.ndarray) and _can_reopen(each)
        }
        self._arrays = {}
        for key, array in arrays.items():
            start = array.ctypes.data
            if array.flags.f_contiguous and any(
                each.lasting and each.overlaps(start, array.nbytes) for each in regions
            ):
                self._arrays[key] = array
                array.flags.writeable = False


def _depth(array: Array) -> int:
    return 1 + _depth(array.base) if isinstance(array.base, np.ndarray) else 0


def _can_reopen(array: Array) -> bool:
    base = array.base
    return array.flags.writeable and (array.flags.owndata or (isinstance(base, np.ndarray) and base.flags.writeable))
