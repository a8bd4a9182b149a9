"""An array element that Fortran passes to a bare `external`. Only the callee knows if it starts a vector."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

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


class OpenVector(Element):
    """The start of a vector of unknown size. It takes indices and slices that do not count from the end."""

    def _reaching(self, key: Any) -> Array:
        is_slice = isinstance(key, slice)
        first, end = (key.start or 0, key.stop) if is_slice else (operator.index(key), key + 1)
        if end is None or min(first, end) < 0 or (is_slice and (key.step or 1) < 0):
            raise IndexError("Fortran does not tell the size of this array. Give the end, as in `x[:n]`.")
        return self.array(end)

    def __getitem__(self, key: Any) -> Any:  # type: ignore[override]
        return self._reaching(key)[key]

    def __setitem__(self, key: Any, value: object) -> None:  # type: ignore[override]
        self._reaching(key)[key] = value


class Vector(np.ndarray[Any, Any]):
    """An array for which other calls pass an element. So it has an Element's `array` too."""

    _view: ViewMaker
    array = Element.array

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return result[()] if return_scalar else result


_CLASSES = {
    (base, plain): type(plain.__name__, (base, plain), {"_plain": plain})
    for base in (Element, OpenVector)
    for plain in (int, float, complex)
}


def element(value: Any, view: ViewMaker, base: type[Element] = Element) -> Any:
    """Return a number as an Element, whose `array` calls `view`. Values of other types stay as they are."""
    if (base, type(value)) not in _CLASSES:
        return value
    made = _CLASSES[base, type(value)](value)
    made._view = view
    return made


def vector(value: Any, view: ViewMaker) -> Any:
    """Return what is an array in some calls and an element in others. It is a number if its size is not known."""
    if type(value) is not np.ndarray:
        return element(value, view, OpenVector)
    made = value.view(Vector)
    made._view = view
    return made
