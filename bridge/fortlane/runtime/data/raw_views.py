"""Raw views of a container's memory, which does not move while any of them lives."""

from __future__ import annotations

from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from fortlane.runtime.memory import Array


class Export:
    """The base of a raw view. It lives as long as any array made from that view."""

    def __init__(self, view: Array, is_single: bool) -> None:
        self.view, self.is_single, self.is_over = view, is_single, False
        self.arrays: WeakValueDictionary[int, Array] = WeakValueDictionary()
        self.__array_interface__ = {
            "version": 3,
            "data": (view.ctypes.data, not view.flags.writeable),
            "typestr": f"|V{view.itemsize}",
            "shape": view.shape,
            "strides": view.strides,
        }

    def raw_view(self) -> Array:
        """Return the view. That of a single particle can be made read-only, since the particle may be dropped."""
        array = np.asarray(self).view(self.view.dtype)
        return array.view(RawView)._under(self) if self.is_single else array

    def end(self) -> None:
        self.is_over = True
        for array in self.arrays.values():
            array.flags.writeable = False


class RawView(np.ndarray[Any, Any]):
    """An array that tells its export of each view that is made of it, which NumPy does for no plain array."""

    _export: Export | None = None

    def _under(self, export: Export) -> RawView:
        self._export, export.arrays[id(self)] = export, self
        return self

    def __array_finalize__(self, parent: Any) -> None:
        if isinstance(parent, RawView) and parent._export and np.may_share_memory(self, parent):
            self._under(parent._export)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Return the result of a ufunc as a plain array."""
        return array[()] if return_scalar else array if array is self else np.asarray(array)

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._export and self._export.is_over:
            raise ValueError("this view is read-only, since its container has changed its length. Take it again.")
        super().__setitem__(key, value)

    def __repr__(self) -> str:
        return repr(np.asarray(self))
