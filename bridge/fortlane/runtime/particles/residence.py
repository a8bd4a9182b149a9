"""Where a container's current data is: in its own memory, or with a holder that can bring it back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar
from weakref import WeakSet

import numpy as np

from fortlane.abi.description import Container
from fortlane.abi.layouts import FastCallArgs
from fortlane.runtime.access import make_current
from fortlane.runtime.data.raw_views import Lease
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.memory import Array, extent_of
from fortlane.runtime.particles import allocation, locks
from fortlane.runtime.tasks import scheduler
from fortlane.runtime.tasks.claims import Claim, Data

if TYPE_CHECKING:
    from fortlane.runtime.particles.rows import Rows

Result = TypeVar("Result")


class Holder(Protocol):
    """A copy of the particles in another layout, or on a device."""

    def fetch(self, memory: Array) -> None:
        """Write the particles into the container's own memory."""

    def release(self) -> None:
        """The container is about to change, so this copy will be out of date."""


class Residence:
    """Every access to a container's memory goes through `home` or `lend`, inside `use` or inside a call.

    `holder` always has the current data, unless it is None. `fast_call_args` is for the C entry.
    `store` is the allocation, and `buffer` the structures of it that are in use. Their content may be out of date.
    """

    def __init__(self, container: Container, store: Array, count: int) -> None:
        self.holder: Holder | None = None
        self.rows: Rows | None = None  # the last holder for legacy calls, whose memory serves the next one
        self.moves = 0  # how often particles have changed places
        self._container, self._behind = container, False
        self._leases: WeakSet[Lease] = WeakSet()
        self.guard = locks.Guard()
        self._adopt(store, count)

    def _adopt(self, store: Array, count: int) -> None:
        self.store, self.count, self.buffer = store, count, store[: -(-count // self._container.lanes)]
        guard = self.guard
        self._fast_call_args = FastCallArgs(
            self._container, store.ctypes.data, self.buffer.nbytes, len(self.buffer), count,
            guard.lock.acquire, guard.lock.release, guard.shares,
        )  # fmt: skip
        self.fast_call_args: FastCallArgs | None = self._fast_call_args

    def rearranged(self, store: Array, count: int, moved: bool) -> None:
        """Note that the particles, which were at home, are now in `store`."""
        self.moves += moved
        if count != self.count:
            for lease in [lease for lease in self._leases if lease.is_single]:
                lease.end()
            self.rows = None
        if store is not self.store or count != self.count:
            self._adopt(store, count)

    @property
    def is_lent(self) -> bool:
        return bool(self._leases)

    def add_to(self, data: Data) -> Data:
        data.names.add(id(self))
        data.spans.append(extent_of(self.store))
        return data

    def use(self, work: Callable[[], Result], writes: bool, *values: object) -> Result:
        """Return `work()`, run in this container's turn among tasks and threads. `values` are what else it reads."""
        if values:
            make_current(values)
        self.wait(writes)
        wanted = {other.guard: False for value in values if (other := getattr(value, "_residence", None))}
        return locks.holding(wanted | {self.guard: writes}, work) if wanted else self.guard.run(work, writes)

    def share(self, writes: bool) -> locks.Share:
        """Bring the particles home, and keep them there while the result lives."""
        self.home(writes)
        return self.guard.share(writes)

    def wait(self, writes: bool) -> None:
        """For the submitted calls that conflict with this use."""
        if scheduler.pending:
            scheduler.wait(Claim.on(self.add_to(Data()), writes))

    def home(self, writes: bool = True) -> Array:
        """The container's own memory, made current. Only a reader leaves the holder its copy."""
        self.wait(writes)
        if holder := self.holder:
            if self._behind:
                holder.fetch(self.buffer)
                self._behind = False
            if writes:
                holder.release()
                self.holder, self.fast_call_args = None, self._fast_call_args
        return self.buffer

    def lend(self, part: Callable[[Array], Array], is_single: bool = False) -> Array:
        """Return a part of the structures as a raw view that the user may keep. Calls keep it current while it lives.

        The memory cannot move from then on, so it first goes to pages that can grow in place.
        """
        self.home()
        may_move = not allocation.pages_of(self.store) and not self.is_lent and not self.guard.is_in_use
        if may_move and (store := allocation.paged(len(self.store), self.store.dtype)) is not None:
            store[: len(self.buffer)].view(np.uint8)[...] = self.buffer.view(np.uint8)
            uninterrupted(partial(self._adopt, store, self.count))
        self._leases.add(lease := Lease(part(self.buffer), is_single))
        return lease.raw_view()

    @contextmanager
    def shown(self, holder: Holder, written: bool) -> Iterator[None]:
        """While the holder is at work. Raw views are made current, and a write through one asks the holder's leave."""
        self.settle(holder, written, lag=True)
        before = self.home(writes=False).tobytes() if self._leases else None
        yield
        if before is not None and before != self.buffer.tobytes():
            self._behind = True
            holder.release()

    def settle(self, holder: Holder, written: bool, lag: bool = False) -> None:
        """Call it once `holder` has the current data, and after each use of that. With `lag`, raw views may wait."""
        if self.holder not in (None, holder):
            self.home()
        self.fast_call_args, self.holder = None, holder
        self._behind |= written
        if self._leases and not lag:
            self.home()
