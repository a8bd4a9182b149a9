"""Where a container's current data is: in its own memory, or with a holder that can bring it back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Protocol
from weakref import WeakSet

from fortlane.runtime import tasks
from fortlane.runtime.claims import Claim, Data
from fortlane.runtime.description import Container
from fortlane.runtime.leases import Lease
from fortlane.runtime.memory import Array, extent_of

if TYPE_CHECKING:
    from fortlane.runtime.layouts import Rows


class Holder(Protocol):
    """A copy of the particles in another layout, or on a device."""

    def fetch(self, memory: Array) -> None:
        """Write the particles into the container's own memory."""

    def release(self) -> None:
        """The container is about to change, so this copy will be out of date."""


class Residence:
    """Every access to a container's memory goes through `home` or `lend`.

    `holder` always has the current data, unless it is None. `passport` is what the C entry needs, while it may call.
    `store` is the allocation, and `buffer` the structures of it that are in use. Their content may be out of date.
    """

    def __init__(self, container: Container, store: Array, count: int) -> None:
        self.holder: Holder | None = None
        self.rows: Rows | None = None  # the last holder for legacy calls, whose memory serves the next one
        self.moves = 0  # how often particles have changed places
        self._container, self._behind = container, False
        self._leases: WeakSet[Lease] = WeakSet()
        self._adopt(store, count)

    def _adopt(self, store: Array, count: int) -> None:
        self.store, self.count, self.buffer = store, count, store[: -(-count // self._container.lanes)]
        self._passport = self._container, store.ctypes.data, self.buffer.nbytes, len(self.buffer), count
        self.passport: tuple[object, ...] | None = self._passport

    def rearranged(self, store: Array, count: int, moved: bool) -> None:
        """The particles were at home, and are now in `store`. Raw views of another store keep that one alive."""
        self.moves += moved
        if store is not self.store or count != self.count:
            for lease in [each for each in self._leases if each.is_single or store is not self.store]:
                lease.end()
            if store is not self.store:
                self._leases.clear()
            self.rows = None
            self._adopt(store, count)

    @property
    def is_lent(self) -> bool:
        return bool(self._leases)

    def add_to(self, data: Data) -> Data:
        data.names.add(id(self))
        data.spans.append(extent_of(self.store))
        return data

    def turn(self) -> AbstractContextManager[None]:
        """To change the particles, beside the submitted calls that leave them alone."""
        return tasks.turn(Claim(writes=self.add_to(Data()))) if tasks.pending else nullcontext()

    def wait(self, writes: bool) -> None:
        """For the submitted calls that conflict with this use."""
        if tasks.pending:
            tasks.wait(Claim.on(self.add_to(Data()), writes))

    def home(self, writes: bool = True) -> Array:
        """The container's own memory, made current. Only a reader leaves the holder its copy."""
        self.wait(writes)
        if holder := self.holder:
            if self._behind:
                holder.fetch(self.buffer)
                self._behind = False
            if writes:
                holder.release()
                self.holder, self.passport = None, self._passport
        return self.buffer

    def lend(self, view: Array, is_single: bool = False) -> Array:
        """A part of the memory, as a raw view that the user may keep. Calls keep it current while it lives.

        It becomes read-only when the container moves. That of a single particle does so when the length changes.
        """
        self.home()
        self._leases.add(lease := Lease(view, is_single))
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
        self.holder, self.passport = holder, None
        self._behind |= written
        if self._leases and not lag:
            self.home()
