"""An array element that Fortran passes to a bare `external`. Only the callee knows if it starts a vector."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn

from fortlane.runtime.memory import Array

ViewMaker = Callable[[tuple[int, ...]], Array]


class Element:
    """A number, whose `array` gives the memory from there on."""

    _view: ViewMaker
    _plain: type
    __iter__ = None

    def array(self, *shape: int) -> Array:
        """Return a view with the extents `shape`, in Fortran order, whose first element is this one."""
        extents = tuple(map(operator.index, shape))
        if not extents or min(extents) < 0:
            raise ValueError(f"array() takes an extent for each dimension, not {shape}.")
        return self._view(extents)

    def __getitem__(self, *key: object) -> NoReturn:
        raise TypeError("Fortran passed one element of an array. `.array(n)` gives the n elements that start there.")

    __setitem__ = __getitem__

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[Any]]:
        return self._plain, (self._plain(self),)


_CLASSES = {plain: type(plain.__name__, (Element, plain), {"_plain": plain}) for plain in (int, float, complex)}


def element(value: Any, view: ViewMaker) -> Any:
    """Return a number as an Element, whose `array` calls `view`. Values of other types stay as they are."""
    if type(value) not in _CLASSES:
        return value
    made = _CLASSES[type(value)](value)
    made._view = view
    return made
