"""NumPy views of Fortran's memory, which stay valid whatever Fortran deallocates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from fortlane.runtime.data.spans import overlaps
from fortlane.runtime.frames import Slot
from fortlane.runtime.library.loaded import Library

Array = NDArray[Any]
_lent: WeakValueDictionary[int, Exposure] = WeakValueDictionary()


class Block:
    """Pins the allocation around an address, and keeps `parent` alive. `destroy` makes Python its owner."""

    __slots__ = ("address", "destroy", "expired", "glue", "parent")

    def __init__(
        self, library: Library, address: int, parent: object = None, destroy: Callable[[int], object] | None = None
    ) -> None:
        self.glue, self.address, self.parent, self.destroy = library.glue, address, parent, destroy
        self.expired = False  # set when the callback that was lent it returns
        self.glue.fortlane_pin(address)

    @classmethod
    def allocate(cls, library: Library, size: int, destroy: Callable[[int], object] | None = None) -> Block:
        """Zeroed memory that Fortran may deallocate."""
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


class Exposure:
    """The base of every view: what NumPy needs to know of the memory, and what keeps it alive."""

    __slots__ = ("__array_interface__", "__weakref__", "block", "slot", "variable")

    def __init__(self, slot: Slot, block: Block | None, writeable: bool) -> None:
        self.slot, self.block = slot, block
        self.variable: tuple[Library, str] | None = None  # the module array that it shows, as footprints name it
        self.__array_interface__ = {
            "version": 3,
            "data": (slot.address, not writeable),
            "typestr": f"|V{slot.length}",
            "shape": slot.shape,
            "strides": slot.strides,
        }


def view(slot: Slot, dtype: np.dtype[Any], block: Block | None, writeable: bool = True) -> Array:
    """`block` is None for static memory."""
    if slot.length == 0:  # NumPy has no elements of no size
        return np.zeros(slot.shape, dtype)
    if slot.length != dtype.itemsize:
        raise TypeError(f"the compiler's elements take {slot.length} bytes, where {dtype} was expected.")
    return np.asarray(Exposure(slot, block, writeable)).view(dtype)


def exposure_of(array: Array) -> Exposure | None:
    """None unless the array is a view of Fortran's memory."""
    base = root_of(array).base
    return base if isinstance(base, Exposure) else None


def root_of(array: Array) -> Array:
    """The array that this one is a view of, or itself."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def extent_of(array: Array) -> tuple[int, int]:
    """Its lowest address, and the bytes from there to its end."""
    start, end = byte_bounds(array)
    return start, end - start


def lend(array: Array) -> Array:
    """Note that the user gets this new view. The note lasts as long as any array that is made from it."""
    if exposure := exposure_of(array):
        _lent[id(exposure)] = exposure
    return array


def is_lent(start: int, size: int) -> bool:
    """Whether the user has a view into this part of Fortran's memory."""
    exposures = (reference() for reference in _lent.valuerefs())
    return overlaps(start, size, (extent_of(np.asarray(each)) for each in exposures if each))


def lower_bounds(array: Array) -> tuple[int, ...]:
    """The Fortran bounds of a view of a whole array, else none."""
    exposure = exposure_of(array)
    return exposure.slot.lower if exposure and exposure.slot.shape == array.shape else ()


def contiguous(address: int, length: int, shape: tuple[int, ...]) -> Slot:
    strides, step = [], length
    for extent in shape:
        strides.append(step)
        step *= extent
    return Slot(address, length, shape, (), tuple(strides))


def is_contiguous(array: Array, length: int) -> bool:
    """Whether its elements are `length` bytes apart, in Fortran order."""
    expected = contiguous(0, length, array.shape).strides
    return array.size == 0 or all(
        n == 1 or a == b for n, a, b in zip(array.shape, array.strides, expected, strict=True)
    )


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
