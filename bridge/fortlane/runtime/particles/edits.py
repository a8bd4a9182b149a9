"""Changes to which particles a container holds, and in what order. Each is checked first, and then made whole.

All expect the container's lock to be held.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.memory import Array
from fortlane.runtime.particles import allocation
from fortlane.runtime.particles.copier import Place
from fortlane.runtime.particles.rows import convert
from fortlane.runtime.particles.scratch import scratch
from fortlane.runtime.particles.sorting import first_outside, one_each, stable_order

if TYPE_CHECKING:
    from fortlane.runtime.particles.container import Particles

MAX_CELLS = 1 << 32
SMALL_BYTES = 1 << 20  # a smaller store is not worth giving back


def whole_number(value: Any, what: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, not {type(value).__name__}.") from None
    if number < 0:
        raise ValueError(f"{what} cannot be {number}.")
    return number


class Edit:
    """Keeps the first `head` particles, then those at `others`, and adds some after them.

    Making it gets all the memory that it needs, and changes nothing.
    """

    def __init__(self, p: Particles, head: int, others: Array | None = None, added: int = 0) -> None:
        self._p, self._head, self._others, self._added = p, head, others, added
        self._kept = head + (0 if others is None else len(others))
        _take_for_change(p)
        self._store = _store_for(p, self._kept + added)

    @classmethod
    def without(cls, p: Particles, gone: Array, added: int = 0) -> Edit:
        if not gone.any():
            return cls(p, len(p), None, added)
        return cls(p, head := int(gone.argmax()), np.flatnonzero(~gone)[head:], added)

    def make(self, source: Place | None = None) -> None:
        """The new particles come from `source`, or are zero."""
        uninterrupted(lambda: self._make(source))

    def _make(self, source: Place | None) -> None:
        kind, residence, store = self._p.kind, self._p.residence, self._store
        copy, old, count = kind.copier, residence.store, self._kept + self._added
        stays = kind.library.address(store) == kind.library.address(old)
        if not stays:
            copy(Place(old), Place(store), self._head)
        if self._others is not None:
            copy(Place(old, picks=self._others), Place(store, self._head), len(self._others))
        if source is not None:
            copy(source, Place(store, self._kept), self._added)
        if stays:  # the old store may hold anything past its particles, and what it has grown by is zero
            start = self._kept if source is None else count
            copy(copy.zeros, Place(store, start), min(count + -count % kind.lanes, len(old) * kind.lanes) - start)
        residence.rearranged(store, count, moved=self._kept < len(self._p))


def _take_for_change(p: Particles) -> Array:
    """Return the container's memory, unless a callback or a signal handler asks while that is being worked on."""
    if p.residence.guard.is_in_use:
        raise ValueError(
            f"a call is working on these `{p.kind.name}` particles, so the container cannot change until it returns."
        )
    return p.residence.home()


def _store_for(p: Particles, count: int) -> Array:
    """Return the store to hold this many particles. It has the old one's address as long as a raw view is alive."""
    store, lanes, is_lent = p.residence.store, p.kind.lanes, p.residence.is_lent
    needed = -(-count // lanes)
    if needed <= len(store):
        is_wasteful = 4 * needed < len(store) and store.nbytes > SMALL_BYTES
        return p.kind.store(count) if is_wasteful and not is_lent else store
    if (longer := allocation.extended(store, count, lanes)) is not None:
        return longer
    other = p.kind.store(count)  # raises MemoryError if that is the cause
    if is_lent:
        raise BufferError(
            f"these `{p.kind.name}` particles cannot grow to {count} where they lie, and a raw view keeps them from "
            "moving. Delete the arrays that came from `blocks` or from a single particle, and take them again later."
        )
    return other


def resize(p: Particles, count: object) -> None:
    wanted = whole_number(count, "the number of particles")
    Edit(p, min(wanted, len(p)), added=max(wanted - len(p), 0)).make()


def append(p: Particles, new: Particles) -> None:
    source = Place(new.residence.home(writes=False))
    Edit(p, len(p), added=len(new)).make(source)


def remove(p: Particles, mask: object) -> None:
    gone = one_each(mask, len(p), "b", "the mask of remove()")
    if gone.any():
        Edit.without(p, gone).make()


def _reorder(p: Particles, order: Array) -> None:
    """Through an array of structures, where a particle costs one or two cache misses, not one for each member."""
    memory = _take_for_change(p)
    with scratch(len(p), p.kind.dtype) as rows:
        convert(p.kind, memory, rows, to_rows=True)

        def gather() -> None:
            p.kind.copier(Place(rows, picks=order), Place(memory), len(p))
            p.residence.rearranged(p.residence.store, len(p), moved=True)

        uninterrupted(gather)


def permute(p: Particles, order: object) -> None:
    given = one_each(order, len(p), "iu", "the order of permute()")
    start = f"the order of permute() must be a permutation of range({len(p)}), but"
    if (wrong := first_outside(given, len(p))) is not None:
        raise ValueError(f"{start} order[{wrong}] is {given[wrong]}.")
    index, seen = given.astype(np.int64), np.zeros(len(p), bool)  # a copy, since it may be a view of the particles
    seen[index] = True
    if not seen.all():
        raise ValueError(f"{start} it lacks {seen.argmin()}, and has another index twice.")
    _reorder(p, index)


def sort(p: Particles, keys: object) -> Array:
    order = stable_order(p.kind.library, one_each(keys, len(p), "biuf", "the keys of sort()"))
    _reorder(p, order)
    return order


def bin_by(p: Particles, keys: object, cells: object) -> Array:
    given = one_each(keys, len(p), "biuf", "the keys of bin()")
    limit = MAX_CELLS if cells is None else whole_number(cells, "the number of cells")
    if limit > MAX_CELLS:
        raise ValueError(f"bin() takes at most {MAX_CELLS} cells, not {limit}.")
    if len(p) and not limit:
        raise ValueError(f"bin() has {len(p)} particles, so it needs at least one cell.")
    if (wrong := first_outside(given, limit)) is not None:
        raise ValueError(f"the keys of bin() are cells, from 0 to {limit - 1}, but keys[{wrong}] is {given[wrong]}.")
    numbers = given.astype(np.int64, copy=False)
    counts = np.bincount(numbers, minlength=0 if cells is None else limit)
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    _reorder(p, stable_order(p.kind.library, numbers))
    return offsets
