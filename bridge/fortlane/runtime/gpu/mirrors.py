"""The pieces of host memory that have a copy on the device, and which side is current."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import ref

import numpy as np

from fortlane.errors import BackendError
from fortlane.runtime.frames import Slot
from fortlane.runtime.gpu.devices import Allocation, Gpu
from fortlane.runtime.memory import Array, ViewBase
from fortlane.runtime.profile.recording import Profiler

# Signalling NaNs in single and double precision, so that arithmetic on them changes their bits too.
SINGLE_POISON, DOUBLE_POISON = 0x7FA5A5A5, 0x7FF5A5A5
POISON_CHUNK = 1 << 17  # words, whose comparison stays in the cache


def host_bytes(address: int, size: int) -> Array:
    return np.asarray(ViewBase(Slot(address, 1, (size,), (), (1,)), None, True)).view(np.uint8)


class Transfers:
    """The transfers between a library and its device, as its profile counts them."""

    def __init__(self, profiler: Profiler, device: Gpu) -> None:
        self.profiler, self.device = profiler, device

    def upload(self, to: int, host: int, size: int) -> None:
        with self.profiler.spent("transfer"):
            self.device.upload(to, host, size)

    def download(self, host: int, source: int, size: int) -> None:
        with self.profiler.spent("transfer"):
            self.device.download(host, source, size)

    def send(self, host: int, size: int) -> Allocation:
        copy = self.device.allocate(size)
        self.upload(copy.ptr, host, size)
        return copy

    def receive(self, source: int, size: int) -> Array:
        copy = np.empty(size, np.uint8)
        self.download(copy.ctypes.data, source, size)
        return copy


class DeviceCopy:
    """The Replica of a container's particles on the device. They stay there until the host touches them."""

    def __init__(self, link: Transfers, memory: Array) -> None:
        self.link, self.allocation = link, link.send(memory.ctypes.data, memory.nbytes)

    def fetch(self, memory: Array) -> None:
        self.link.download(memory.ctypes.data, self.allocation.ptr, memory.nbytes)

    def release(self) -> None:
        """Do nothing, since its memory goes with the last reference to it."""


@dataclass(eq=False, slots=True)
class Mirror:
    """A piece of host memory with a copy on the device. It may be any of `variables`. `keep` holds both alive."""

    name: str
    start: int
    size: int
    address: int  # on the device
    keep: object
    variables: set[str] = field(default_factory=set)
    is_newer: bool = False  # the device has written it since the host last had it
    lasting: bool = False  # it may outlive the call
    is_foreign: bool = False  # the device's memory is the caller's, and the host's a stand-in
    checksum: int | None = None  # of the host's memory between calls, where the user could write to it unseen
    element: int = 0  # bytes
    owner: ref[Array] | None = None  # the NumPy array whose memory it is; it ends with that
    users: list[ref[object]] = field(default_factory=list)  # Python's objects that it may belong to
    poison: int = 0  # the word that stands in the host's memory while that is out of date, if one may
    is_poisoned: bool = False
    was_changed: bool = False  # by the host, before it was due to be poisoned

    def overlaps(self, start: int, size: int) -> bool:
        return self.start < start + size and start < self.start + self.size

    def _host_checksum(self) -> int:
        return zlib.crc32(host_bytes(self.start, self.size).data)

    def _host_words(self) -> tuple[Array, Array]:
        """Return the host's memory as 32-bit words, and the bytes that are left."""
        memory, whole = host_bytes(self.start, self.size), self.size // 4 * 4
        return memory[:whole].view(np.uint32), memory[whole:]

    def watch(self) -> None:
        """Make sure that a later write on the host shows. A stale copy is filled with NaNs, and needs no checksum."""
        if self.is_newer and self.poison and not self.is_poisoned:
            self.was_changed, self.is_poisoned = self.has_changed(), True
            if not self.was_changed:
                words, rest = self._host_words()
                words[...], rest[...] = self.poison, self.poison & 0xFF
        elif self.checksum is None and not self.is_poisoned:
            self.checksum = self._host_checksum()

    def has_changed(self) -> bool:
        """Return whether the host has written its copy since `watch`."""
        if not self.is_poisoned:
            return self.checksum is not None and self.checksum != self._host_checksum()
        words, rest = self._host_words()
        chunks = (words[first : first + POISON_CHUNK] for first in range(0, len(words), POISON_CHUNK))
        is_intact = all((chunk == self.poison).all() for chunk in chunks) and (rest == self.poison & 0xFF).all()
        return self.was_changed or not is_intact


class Mirrors(list[Mirror]):
    """The mirrors of one session, which never overlap."""

    def __init__(self, link: Transfers) -> None:
        self.link = link
        # `version` changes with the lasting ones. `passing` changes with the others, and is 0 as a call starts.
        self.version = self.passing = self._changes = 0

    def note_change(self, mirror: Mirror) -> None:
        """Outdate the plans that rely on what `mirror` was."""
        self._changes += 1
        self.version, self.passing = (self._changes, self.passing) if mirror.lasting else (self.version, self._changes)

    def pin(self) -> list[Array]:
        """Drop those whose array is gone, and return the arrays of the others, which the caller keeps alive."""
        owners = {mirror: mirror.owner() for mirror in self if mirror.owner}
        for mirror in (mirror for mirror, array in owners.items() if array is None):
            self.remove(mirror)
            self.note_change(mirror)
        return [array for array in owners.values() if array is not None]

    def watch(self) -> None:
        """Prepare to find the host's writes before the user runs again. The device works meanwhile."""
        _pinned = self.pin()
        for mirror in self:
            if mirror.lasting:
                mirror.watch()

    def find(self, start: int, size: int) -> Mirror | None:
        for mirror in self:
            if mirror.start <= start and start + size <= mirror.start + mirror.size:
                return mirror
        return None

    def fetch(self, start: int, size: int) -> None:
        """Make `size` bytes from `start` current on the host, which is about to read them."""
        for mirror in self:
            if mirror.is_newer and mirror.overlaps(start, size):
                if not mirror.lasting:
                    self.link.download(mirror.start, mirror.address, mirror.size)
                    mirror.is_newer = False
                    self.note_change(mirror)
                else:
                    self.evict_range(start, size)
                    return

    def evict(self, is_chosen: Callable[[Mirror], bool]) -> None:
        """Give the host those that `is_chosen` picks. Raise BackendError if it has changed one meanwhile."""
        _pinned = self.pin()
        chosen = list(filter(is_chosen, self))
        if not chosen:
            return
        self[:] = [mirror for mirror in self if mirror not in chosen]
        changed = list(filter(Mirror.has_changed, chosen))
        for mirror in chosen:
            self.note_change(mirror)
            if mirror.is_newer and (mirror.is_poisoned or mirror not in changed):
                self.link.download(mirror.start, mirror.address, mirror.size)
        if changed:
            cause = f"`{changed[0].name}` was changed through a view on the host while it was resident on the device."
            raise BackendError(cause, remedy="Call `release(array)` on the object that k.resident() gives, first.")

    def evict_range(self, start: int, size: int) -> None:
        self.evict(lambda mirror: mirror.overlaps(start, size))
