"""Move values between Python and places in Fortran's memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np

from fortlane.abi.description import Datum
from fortlane.runtime.access import make_current
from fortlane.runtime.data.codecs import codec, text_length
from fortlane.runtime.data.mpi_handles import unwrapped
from fortlane.runtime.frames import Slot
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Array, Pin, note_user_view, view

Source = TypeVar("Source")


class Accessor(Protocol[Source]):
    """Reads and writes one variable or dummy. A `slot` says where it is, and `what` names it in messages."""

    def read(self, slot: Slot, block: Pin | None, writeable: bool = True) -> object:
        """Return an intrinsic scalar as a Python value, and anything else as a live view that keeps `block` alive."""

    def accept(self, value: object, what: str) -> Source:
        """Return the user's `value` as a source for the methods below, or raise TypeError or ValueError."""

    def allocation(self, source: Source, value: object) -> Slot:
        """Return what must be allocated to hold `source`, which was accepted from `value`."""

    def detached(self, source: Source, what: str) -> Source:
        """Return `source` in a form that is known to fit, and that survives the deallocation of its target."""

    def write(self, slot: Slot, source: Source, what: str) -> None:
        """Store `source`. A scalar fills an array, and any other shape must be the target's."""

    def clear(self, slot: Slot) -> None:
        """Give a fresh allocation zeros, blanks or its type's default values."""


class ProcedurePointers(Protocol):
    """What turns procedure pointers into callables, and callables into addresses."""

    def pointer(self, datum: Datum, address: int, owner: object = None) -> object: ...

    def address(self, datum: Datum, value: Any, what: str) -> int: ...


class Catalogue(Protocol):
    """The derived types of a library, as the modules that they are built from see them."""

    library: Library
    keys_by_tag: dict[int, str]
    pointers: ProcedurePointers

    def accessor(self, datum: Datum) -> Accessor[Any]: ...

    def assign_other(self, datum: Datum, read: Callable[[], object], value: object) -> object: ...


class IntrinsicAccessor:
    """The Accessor of numbers, logicals and strings."""

    def __init__(self, library: Library, datum: Datum) -> None:
        self.library, self.datum, self.coder = library, datum, codec(datum.base, datum.kind)

    def read(self, slot: Slot, block: Pin | None, writeable: bool = True) -> object:
        make_current(stored := view(slot, self.coder.storage(slot.length), block, writeable))
        return self.coder.expose(note_user_view(stored)) if self.datum.rank else self.coder.scalar(stored)

    def accept(self, value: object, what: str) -> Array:
        make_current(value)
        return self.coder.accept(unwrapped(self.library, self.datum, value, what, {}), what)

    def allocation(self, source: Array, value: object) -> Slot:
        is_string = self.datum.base == "character" and not source.ndim
        return Slot(length=text_length(value) if is_string else source.itemsize, shape=source.shape)

    def detached(self, source: Array, what: str) -> Array:
        return self.coder.encode(source, self.datum.length, what) if self.datum.length else source

    def write(self, slot: Slot, source: Array, what: str) -> None:
        require_shape(self.datum, slot, source.shape, what)
        make_current(target := view(slot, self.coder.storage(slot.length), None))
        target[...] = self.coder.encode(source, slot.length, what)

    def clear(self, slot: Slot) -> None:
        self.write(slot, np.zeros((), self.coder.dtype), self.datum.name)


def require_rank(datum: Datum, shape: tuple[int, ...], what: str) -> None:
    """Raise an error about `what` unless `shape` has the rank of `datum`."""
    if len(shape) != datum.rank:
        start = f"{what} must be {f'an array of rank {datum.rank}' if datum.rank else 'a scalar'}, not"
        if datum.rank and shape:
            raise ValueError(f'{start} one of shape {shape}. Reshape it with order="F".')
        raise TypeError(f"{start} {f'an array of shape {shape}' if shape else 'a scalar'}.")


def require_shape(datum: Datum, slot: Slot, shape: tuple[int, ...], what: str) -> None:
    """Raise an error about `what` unless a value of `shape` can be assigned to `datum`, which lies at `slot`."""
    if shape not in ((), slot.shape):
        require_rank(datum, shape, what)
        raise ValueError(f"{what} has shape {slot.shape}, and cannot take a value of shape {shape}.")
