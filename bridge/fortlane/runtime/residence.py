"""Where a container's current data is: in its own memory, or with a holder that can bring it back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol
from weakref import WeakSet

import numpy as np

from fortlane.runtime.memory import Array


class Holder(Protocol):
    """A copy of the particles in another layout, or on a device."""

    def fetch(self, memory: Array) -> None:
        """Write the particles into the container's own memory."""

    def release(self) -> None:
        """The container is about to change, so this copy will be out of date."""


class _Lease:
    """The base of a raw view. It lives as long as any array made from that view."""

    def __init__(self, view: Array) -> None:
        self.view = view
        self.__array_interface__ = {
            "version": 3,
            "data": view.__array_interface__["data"],
            "typestr": f"|V{view.itemsize}",
            "shape": view.shape,
            "strides": view.strides,
        }


class Residence:
    """Every access to a container's memory goes through `home` or `lend`.

    `holder` always has the current data, unless it is None. `passport` is what the C entry needs, while it may call.
    """

    def __init__(self, memory: Array, passport: tuple[object, ...]) -> None:
        self.buffer = memory  # for its address and shape only, since its content may be out of date
        self.holder: Holder | None = None
        self.passport: tuple[object, ...] | None = passport
        self._passport, self._behind = passport, False
        self._leases: WeakSet[_Lease] = WeakSet()

    def home(self, writes: bool = True) -> Array:
        """The container's own memory, made current. Only a reader leaves the holder its copy."""
        if holder := self.holder:
            if self._behind:
                holder.fetch(self.buffer)
                self._behind = False
            if writes:
                holder.release()
                self.holder, self.passport = None, self._passport
        return self.buffer

    def lend(self, view: Array) -> Array:
        """A part of the memory, as a raw view that the user may keep. Calls keep it current while it lives."""
        self.home()
        self._leases.add(lease := _Lease(view))
        return np.asarray(lease).view(view.dtype)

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
