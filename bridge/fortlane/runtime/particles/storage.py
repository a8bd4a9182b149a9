"""A container's memory, and where its current data is: there, or in a replica that can bring it back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Protocol, TypeVar
from weakref import WeakSet

import numpy as np

from fortlane.abi.layouts import FastCallArgs
from fortlane.runtime.access import Tracked, make_current
from fortlane.runtime.data.raw_views import Export
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.memory import Array, extent_of
from fortlane.runtime.particles import allocation, locks
from fortlane.runtime.particles.layout import ParticleLayout, leaf
from fortlane.runtime.tasks.access_sets import MemorySet

Result = TypeVar("Result")


class Replica(Protocol):
    """A copy of the particles in another layout, or on a device."""

    def fetch(self, memory: Array) -> None:
        """Write the particles into the container's own memory."""

    def release(self) -> None:
        """Give up the data, since the container is about to change. Raise ValueError if a call still uses it."""


class Rows:
    """The Replica that legacy routines work on: an array of structures. Its memory serves later conversions too."""

    def __init__(self, layout: ParticleLayout, count: int) -> None:
        self.layout, self.array = layout, np.zeros(count, layout.dtype)
        self.calls = 0  # that are working on it now

    def fetch(self, memory: Array) -> None:
        self.layout.convert(memory, self.array, to_rows=False)

    def release(self) -> None:
        if self.calls:
            raise ValueError(
                f"these `{self.layout.name}` particles are with a Fortran routine, as an array of structures, "
                "so the container cannot be changed until it returns. Use the array that Fortran passes on."
            )


class Storage(Tracked):
    """The memory of `count` particles of `layout`, which is new unless a `store` is given.

    `store` is the allocation, and `buffer` its structures in use. They may be stale while there is a `replica`, so
    reach them through `host_memory` or `export`, inside `use` or a call. `fast_call_args` is then None.
    """

    def __init__(self, layout: ParticleLayout, count: int, store: Array | None = None) -> None:
        self.layout, self.lock = layout, locks.ContainerLock()
        self.replica: Replica | None = None
        self.moves = 0  # how often particles have changed places
        self._rows: Rows | None = None
        self._is_stale = False
        self._all_exports: WeakSet[Export] = WeakSet()
        self.spare_views: dict[str, Array] = {}  # raw views of members by name, from which those of rows are cut
        self._adopt(layout.store(count) if store is None else store, count)

    def _adopt(self, store: Array, count: int) -> None:
        self.store, self.count, self.buffer = store, count, store[: -(-count // self.layout.lanes)]
        self.spare_views.clear()
        self.views: dict[str, Array] = {}  # of members in this store, by name, for those who need them often
        self._fast_call_args = FastCallArgs(
            self.layout.container, self.layout.library.address(store), self.buffer.nbytes, len(self.buffer), count,
            self.lock.mutex.acquire, self.lock.mutex.release, self.lock.shares,
        )  # fmt: skip
        self.fast_call_args: FastCallArgs | None = self._fast_call_args

    def rearranged(self, store: Array, count: int, moved: bool) -> None:
        """Note that `count` particles are now in `store`, and whether any has `moved` to another index."""
        self.moves += moved
        if count != self.count:
            for export in [export for export in self._exports if export.is_single]:
                export.end()
            self._rows = None
        if store is not self.store or count != self.count:
            self._adopt(store, count)

    @property
    def _exports(self) -> WeakSet[Export]:
        """The exports of which the user holds a view."""
        self.spare_views.clear()
        return self._all_exports

    @property
    def is_exported(self) -> bool:
        return bool(self._exports)

    def _add_to(self, memory: MemorySet) -> None:
        memory.names.add(id(self))
        memory.spans.append(extent_of(self.store))

    def use(self, work: Callable[[], Result], writes: bool, *values: object) -> Result:
        """Return `work()`, run in this container's turn among tasks and threads. `values` are what else it reads."""
        make_current(values)
        make_current(self, writes)
        others = [other.lock for value in values if (other := getattr(value, "_storage", self)) not in (self, None)]
        if not others:
            return self.lock.run(work, writes)
        return locks.run_locked(dict.fromkeys(others, False) | {self.lock: writes}, work)

    def share(self, writes: bool) -> locks.SharedUse:
        """Make the container's own memory current, and keep it so while the result lives."""
        self.host_memory(writes)
        return self.lock.share(writes)

    def host_memory(self, writes: bool = True) -> Array:
        """Return the container's own memory, made current. If the caller `writes`, the replica is dropped."""
        make_current(self, writes)
        if replica := self.replica:
            if self._is_stale:
                replica.fetch(self.buffer)
                self._is_stale = False
            if writes:
                replica.release()
                self.replica, self.fast_call_args = None, self._fast_call_args
        return self.buffer

    def export(self, part: Callable[[Array], Array], is_single: bool = False) -> Array:
        """Return a part of the structures as a raw view that the user may keep. Calls keep it current while it lives.

        The memory cannot move from then on, so it first goes to pages that can grow in place.
        """
        self.host_memory()
        may_move = not allocation.pages_of(self.store) and not self.is_exported and not self.lock.is_in_use
        if may_move and (store := allocation.paged(len(self.store), self.store.dtype)) is not None:
            store[: len(self.buffer)].view(np.uint8)[...] = self.buffer.view(np.uint8)
            uninterrupted(partial(self._adopt, store, self.count))
        self._all_exports.add(export := Export(part(self.buffer), is_single))
        return export.raw_view()

    def rows(self) -> Rows:
        """Return the particles as an array of structures, for a call inside `in_rows`. Convert them if need be."""
        self._rows = self._rows or Rows(self.layout, self.count)
        if self.replica is not self._rows:
            self.layout.convert(self.host_memory(), self._rows.array, to_rows=True)
        return self._rows

    @contextmanager
    def in_rows(self, written: bool) -> Iterator[None]:
        """Keep the particles in the array that `rows` gave, while a call uses it, and until they are needed here."""
        rows = self._rows
        assert rows
        with self.used_as(rows, written):
            rows.calls += 1
            try:
                yield
            finally:
                rows.calls -= 1
                self.set_replica(rows, written, lazily=rows.calls > 0)

    @contextmanager
    def used_as(self, replica: Replica, written: bool) -> Iterator[None]:
        """Let a call work on `replica`, which may be `written`, while its callbacks can still see the particles."""
        self.set_replica(replica, written, lazily=True)
        self.layout.around_callbacks.append(shown := partial(self._shown, replica, written))
        try:
            yield
        finally:
            self.layout.around_callbacks.remove(shown)

    @contextmanager
    def _shown(self, replica: Replica, written: bool) -> Iterator[None]:
        """Make the raw views current for a callback. A write through one is an error, since it would be lost."""
        self.set_replica(replica, written, lazily=True)
        before = self.host_memory(writes=False).tobytes() if self._exports else None
        yield
        if before is not None and before != self.buffer.tobytes():
            self._is_stale = True
            replica.release()

    def to_numpy(self) -> Array:
        particles = np.zeros(self.count, self.layout.dtype)
        if isinstance(self.replica, Rows):
            particles.view(np.uint8)[...] = self.replica.array.view(np.uint8)
        else:
            self.layout.convert(self.host_memory(writes=False), particles, to_rows=True)
        return particles

    def fill(self, particles: Array) -> None:
        if getattr(particles, "dtype", None) != self.layout.dtype or particles.shape != (self.count,):
            raise ValueError(f"fill() takes {self.count} particles with the dtype that to_numpy() gives.")
        self.layout.convert(self.host_memory(), np.ascontiguousarray(particles), to_rows=False)
        for path, coder in self.layout.leaves.items():
            own = leaf(self.buffer, path)
            if coder.base in ("character", "logical"):  # NumPy pads with zeros, and its true is any other number
                own[...] = own != 0 if coder.base == "logical" else coder.encode(own, None, "")

    def set_replica(self, replica: Replica, written: bool, lazily: bool = False) -> None:
        """Note that `replica` has the current data, and may have been `written`. Unless `lazily`, update raw views."""
        if self.replica not in (None, replica):
            self.host_memory()
        self.fast_call_args, self.replica = None, replica
        self._is_stale |= written
        if not lazily and self._exports:
            self.host_memory()
