"""Move a value of any type between Python and a place in Fortran's memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fortlane.abi.description import Datum
from fortlane.abi.names import tag_of
from fortlane.runtime.data.codecs import codec, text_length
from fortlane.runtime.data.mpi_handles import unwrapped
from fortlane.runtime.frames import Slot
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.registry import bring_home, holding
from fortlane.runtime.memory import Array, Block, lend, view

if TYPE_CHECKING:
    from fortlane.runtime.data.records import Records, RecordType

    Source = Array | Records


def type_at(library: Library, datum: Datum, slot: Slot) -> RecordType:
    """The dynamic type of a derived value."""
    if datum.polymorphic and slot.tag not in library.type_keys:
        raise TypeError(f"the dynamic type of `{datum.name}` is not one that Python can see.")
    return library.types[library.type_keys[slot.tag] if datum.polymorphic else datum.type]


def read(library: Library, datum: Datum, slot: Slot, block: Block | None, writeable: bool = True) -> Any:
    """An intrinsic scalar as a Python value, and anything else as a live view."""
    if datum.base == "derived":
        return type_at(library, datum, slot).at(slot, block, writeable)
    coder = codec(datum.base, datum.kind)
    stored = view(slot, coder.storage(slot.length), block, writeable)
    if holding:
        bring_home(stored)
    return coder.expose(lend(stored)) if datum.rank else coder.scalar(stored)


def accept(library: Library, datum: Datum, value: object, what: str) -> Source:
    bring_home(value := unwrapped(library, datum, value, what))
    if datum.base == "derived":
        return library.types[datum.type].accept(value, what, datum.polymorphic)
    return codec(datum.base, datum.kind).accept(value, what)


def require_rank(datum: Datum, shape: tuple[int, ...], what: str) -> None:
    if len(shape) != datum.rank:
        expected = f"an array of rank {datum.rank}" if datum.rank else "a scalar"
        found = (
            f"one of shape {shape}" if datum.rank and shape else f"an array of shape {shape}" if shape else "a scalar"
        )
        if datum.rank and shape:
            raise ValueError(f'{what} must be {expected}, not {found}. Reshape it with order="F".')
        raise TypeError(f"{what} must be {expected}, not {found}.")


def allocation(datum: Datum, source: Source, value: object) -> Slot:
    """What must be allocated to hold an accepted value."""
    if not isinstance(source, np.ndarray):
        return Slot(shape=source.shape, tag=tag_of(source._type.key))
    is_string = datum.base == "character" and not source.ndim
    return Slot(length=text_length(value) if is_string else source.itemsize, shape=source.shape)


def detached(library: Library, datum: Datum, source: Source, what: str) -> Source:
    """A source that is known to fit, and that survives the deallocation of its target."""
    if isinstance(source, np.ndarray):
        return codec(datum.base, datum.kind).encode(source, datum.length, what) if datum.length else source
    return source.copy()


def write(library: Library, datum: Datum, slot: Slot, source: Source, what: str) -> None:
    """A scalar fills an array. Any other shape must be the target's."""
    if source.shape not in ((), slot.shape):
        require_rank(datum, source.shape, what)
        raise ValueError(f"{what} has shape {slot.shape}, and cannot take a value of shape {source.shape}.")
    if isinstance(source, np.ndarray):
        coder = codec(datum.base, datum.kind)
        bring_home(target := view(slot, coder.storage(slot.length), None))
        target[...] = coder.encode(source, slot.length, what)
    else:
        type_at(library, datum, slot).array_at(slot, None).assign(source, what)


def clear(library: Library, datum: Datum, slot: Slot) -> None:
    """Give a fresh allocation zeros, blanks or its type's default values."""
    if datum.base == "derived":
        type_at(library, datum, slot).initialise(slot)
    else:
        write(library, datum, slot, np.zeros((), codec(datum.base, datum.kind).dtype), datum.name)
