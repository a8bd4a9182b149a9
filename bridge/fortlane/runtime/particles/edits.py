"""Changes to which particles a container holds, and in what order. Each is checked first, and then made whole.

All expect the container's lock to be held.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.memory import Array
from fortlane.runtime.particles import allocation
from fortlane.runtime.particles.layout import Place
from fortlane.runtime.particles.sorting import first_outside, one_each, stable_order
from fortlane.runtime.particles.storage import Storage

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
    """A change that keeps the first `head` particles, then those at `others`, and has `added` new ones after them.

    Creating it gets all the memory that it needs, and changes nothing.
    """

    def __init__(self, storage: Storage, head: int, others: Array | None = None, added: int = 0) -> None:
        self._storage, self._head, self._others, self._added = storage, head, others, added
        self._kept = head + (0 if others is None else len(others))
        _take_for_change(storage)
        self._store = _store_for(storage, self._kept + added)

    @classmethod
    def without(cls, storage: Storage, gone: Array, added: int = 0) -> Edit:
        if not len(gone) or not gone[head := int(gone.argmax())]:
            return cls(storage, storage.count, None, added)
        return cls(storage, head, (~gone).nonzero()[0][head:], added)

    def make(self, source: Place | None = None) -> None:
        """Make the change. The new particles come from `source`, or are zero."""
        uninterrupted(lambda: self._make(source))

    def _make(self, source: Place | None) -> None:
        layout, storage, store = self._storage.layout, self._storage, self._store
        copy, old, count = layout.copy, storage.store, self._kept + self._added
        stays = layout.library.address(store) == layout.library.address(old)
        if not stays:
            copy(Place(old), Place(store), self._head)
        if self._others is not None:
            copy(Place(old, picks=self._others), Place(store, self._head), len(self._others))
        if source is not None:
            copy(source, Place(store, self._kept), self._added)
        if stays:  # the old store may hold anything past its particles, and what it has grown by is zero
            start = self._kept if source is None else count
            copy(layout.zeros, Place(store, start), min(count + -count % layout.lanes, len(old) * layout.lanes) - start)
        storage.rearranged(store, count, moved=self._kept < self._storage.count)


def _take_for_change(storage: Storage) -> Array:
    """Return the container's memory, unless a callback or a signal handler asks while that is being worked on."""
    if storage.lock.is_in_use:
        raise ValueError(
            f"a call is working on these `{storage.layout.name}` particles, so the container cannot change "
            "until it returns."
        )
    return storage.host_memory()


def _store_for(storage: Storage, count: int) -> Array:
    """Return the store to hold this many particles. It has the old one's address as long as a raw view is alive."""
    store, lanes, is_exported = storage.store, storage.layout.lanes, storage.is_exported
    needed = -(-count // lanes)
    if needed <= len(store):
        is_wasteful = 4 * needed < len(store) and store.nbytes > SMALL_BYTES
        return storage.layout.store(count) if is_wasteful and not is_exported else store
    if (longer := allocation.extended(store, count, lanes)) is not None:
        return longer
    other = storage.layout.store(count)  # raises MemoryError if that is the cause
    if is_exported:
        raise BufferError(
            f"these `{storage.layout.name}` particles cannot grow to {count} where they lie, and a raw view keeps them "
            "from moving. Delete the arrays that came from `blocks` or from a single particle, and take them again "
            "later."
        )
    return other


def resize(storage: Storage, count: object) -> None:
    wanted = whole_number(count, "the number of particles")
    Edit(storage, min(wanted, storage.count), added=max(wanted - storage.count, 0)).make()


def append(storage: Storage, new: Storage) -> None:
    source = Place(new.host_memory(writes=False))
    Edit(storage, storage.count, added=new.count).make(source)


def remove(storage: Storage, mask: object) -> None:
    gone = one_each(mask, storage.count, "b", "the mask of remove()")
    if gone.any():
        Edit.without(storage, gone).make()


def _reorder(storage: Storage, order: Array) -> None:
    """Permute through an array of structures, where a particle costs two cache misses, not one for each member."""
    memory = _take_for_change(storage)
    with allocation.scratch(storage.count, storage.layout.dtype) as rows:
        storage.layout.convert(memory, rows, to_rows=True)

        def gather() -> None:
            storage.layout.copy(Place(rows, picks=order), Place(memory), storage.count)
            storage.rearranged(storage.store, storage.count, moved=True)

        uninterrupted(gather)


def permute(storage: Storage, order: object) -> None:
    given = one_each(order, storage.count, "iu", "the order of permute()")
    start = f"the order of permute() must be a permutation of range({storage.count}), but"
    if (wrong := first_outside(given, storage.count)) is not None:
        raise ValueError(f"{start} order[{wrong}] is {given[wrong]}.")
    index = given.astype(np.int64)  # a copy, since it may be a view of the particles
    seen = np.zeros(storage.count, bool)
    seen[index] = True
    if not seen.all():
        raise ValueError(f"{start} it lacks {seen.argmin()}, and has another index twice.")
    _reorder(storage, index)


def sort(storage: Storage, keys: object) -> Array:
    order = stable_order(storage.layout.library, one_each(keys, storage.count, "biuf", "the keys of sort()"))
    _reorder(storage, order)
    return order


def bin_by(storage: Storage, keys: object, cells: object) -> Array:
    given = one_each(keys, storage.count, "biuf", "the keys of bin()")
    limit = MAX_CELLS if cells is None else whole_number(cells, "the number of cells")
    if limit > MAX_CELLS:
        raise ValueError(f"bin() takes at most {MAX_CELLS} cells, not {limit}.")
    if storage.count and not limit:
        raise ValueError(f"bin() has {storage.count} particles, so it needs at least one cell.")
    if (wrong := first_outside(given, limit)) is not None:
        raise ValueError(f"the keys of bin() are cells, from 0 to {limit - 1}, but keys[{wrong}] is {given[wrong]}.")
    numbers = given.astype(np.int64, copy=False)
    counts = np.bincount(numbers, minlength=0 if cells is None else limit)
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    _reorder(storage, stable_order(storage.layout.library, numbers))
    return offsets
