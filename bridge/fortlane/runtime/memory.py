"""NumPy views of Fortran's memory, which stay valid whatever Fortran deallocates."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from fortlane.runtime.frames import Slot
from fortlane.runtime.host.extension import Extension

Array = NDArray[Any]
Span = tuple[int, int]  # an address, and a size in bytes
_user_views: WeakValueDictionary[int, ViewBase] = WeakValueDictionary()
_spare_views: WeakValueDictionary[int, SpareViews] = WeakValueDictionary()


class Pin:
    """A hold on the allocation around `address`, and on `parent`. With `destroy`, Python owns the allocation."""

    __slots__ = ("address", "destroy", "expired", "glue", "parent")

    def __init__(
        self, library: Extension, address: int, parent: object = None, destroy: Callable[[int], object] | None = None
    ) -> None:
        self.glue, self.address, self.parent, self.destroy = library.glue, address, parent, destroy
        self.expired = False  # set when the callback that was given it returns
        self.glue.fortlane_pin(address)

    @classmethod
    def allocate(cls, library: Extension, size: int, destroy: Callable[[int], object] | None = None) -> Pin:
        """Return `size` zeroed bytes that Fortran may deallocate. Unless it does, `destroy` frees them in the end."""
        if not (address := library.glue.fortlane_allocate(size)):
            raise MemoryError(f"cannot allocate {size} bytes")
        return cls(library, address, destroy=destroy or library.glue.fortlane_release)

    @property
    def is_freed(self) -> bool:
        return self.expired or bool(self.glue.fortlane_is_freed(self.address))

    def __del__(self) -> None:
        try:
            if self.destroy and not self.is_freed:
                self.destroy(self.address)
        finally:
            self.glue.fortlane_unpin(self.address)


class ViewBase:
    """The base of every view: what NumPy needs to know of the memory, and what keeps it alive."""

    __slots__ = ("__array_interface__", "__weakref__", "block", "slot", "variable")

    def __init__(self, slot: Slot, block: Pin | None, writeable: bool) -> None:
        self.slot, self.block = slot, block
        self.variable: tuple[Extension, str] | None = None  # the module array that it shows, as footprints name it
        self.__array_interface__ = {
            "version": 3,
            "data": (slot.address, not writeable),
            "typestr": f"|V{slot.length}",
            "shape": slot.shape,
            "strides": slot.strides,
        }


def view(slot: Slot, dtype: np.dtype[Any], block: Pin | None, writeable: bool = True) -> Array:
    """Return the memory at `slot` as an array of `dtype` that keeps `block` alive. Static memory has no block."""
    if slot.length == 0:  # NumPy has no elements of no size
        return np.zeros(slot.shape, dtype)
    if slot.length != dtype.itemsize:
        raise TypeError(f"the compiler's elements take {slot.length} bytes, where {dtype} was expected.")
    return np.asarray(ViewBase(slot, block, writeable)).view(dtype)


def base_of(array: Array) -> ViewBase | None:
    """Return the base of `array` if that is a view of Fortran's memory, and else None."""
    base: object = root_of(array).base
    if type(base) is tuple:  # C has made it after a spare view
        base = root_of(base[0]).base
    return base if isinstance(base, ViewBase) else None


def root_of(array: Array) -> Array:
    """Return the array that `array` is a view of, or itself."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def extent_of(array: Array) -> Span:
    """Return the lowest address of `array`, and the bytes from there to its end."""
    start, end = byte_bounds(array)
    return start, end - start


def overlaps(start: int, size: int, others: Iterable[Span]) -> bool:
    """Return whether the `size` bytes from `start` meet any of `others`."""
    return any(first < start + size and start < first + count for first, count in others)


def note_user_view(array: Array) -> Array:
    """Note that the user gets this new view. The note lasts as long as any array that is made from it."""
    if base := base_of(array):
        _user_views[id(base)] = base
    return array


class SpareViews(dict[Any, object]):
    """Views from which C makes others. Each counts as the user's only while one of those lives."""

    def add(self, key: object, array: Array) -> None:
        _spare_views[id(self)] = self
        self[key] = note_user_view(array)


def has_user_view(start: int, size: int) -> bool:
    """Return whether the user has a view into the `size` bytes of Fortran's memory from `start`."""
    for table in filter(None, (reference() for reference in _spare_views.valuerefs())):
        table.clear()
    exposures = (reference() for reference in _user_views.valuerefs())
    return overlaps(start, size, (extent_of(np.asarray(base)) for base in exposures if base))


def lower_bounds(array: Array) -> tuple[int, ...]:
    """Return Fortran's lower bounds of `array` if it shows a whole Fortran array, and else none."""
    base = base_of(array)
    return base.slot.lower if base and base.slot.shape == array.shape else ()


def contiguous(address: int, length: int, shape: tuple[int, ...]) -> Slot:
    strides, step = [], length
    for extent in shape:
        strides.append(step)
        step *= extent
    return Slot(address, length, shape, (), tuple(strides))


def is_contiguous(shape: tuple[int, ...], strides: tuple[int, ...], length: int) -> bool:
    """Return whether `strides` put the elements of `shape` in Fortran order, `length` bytes apart."""
    expected = contiguous(0, length, shape).strides
    return 0 in shape or all(
        extent == 1 or found == wanted for extent, found, wanted in zip(shape, strides, expected, strict=True)
    )


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
