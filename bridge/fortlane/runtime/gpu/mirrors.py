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
    checksum: int | None = None  # of the host's memory, where the user could write to it unseen
    element: int = 0  # bytes
    owner: ref[Array] | None = None  # the NumPy array whose memory it is; it ends with that
    users: list[ref[object]] = field(default_factory=list)  # Python's objects that it may belong to
    poison: int = 0  # the word that stands in the host's memory while that is out of date, if one may
    is_poisoned: bool = False

    def overlaps(self, start: int, size: int) -> bool:
        return self.start < start + size and start < self.start + self.size

    def host_checksum(self) -> int:
        return zlib.crc32(host_bytes(self.start, self.size).data)

    def fill_with_poison(self) -> None:
        """Fill the stale host copy with NaNs, so that any later write changes its checksum."""
        self.is_poisoned = True
        if self.checksum == self.host_checksum():
            memory, whole = host_bytes(self.start, self.size), self.size // 4 * 4
            memory[:whole].view(np.uint32)[...] = self.poison
            memory[whole:] = self.poison & 0xFF
            self.checksum = self.host_checksum()


class Mirrors(list[Mirror]):
    """The mirrors of one session, which never overlap."""

    def __init__(self, link: Transfers) -> None:
        self.link = link
        self.version = 0  # it changes with the lasting ones

    def pin(self) -> list[Array]:
        """Drop those whose array is gone, and return the arrays of the others, which the caller keeps alive."""
        owners = {mirror: mirror.owner() for mirror in self if mirror.owner}
        self[:] = [mirror for mirror in self if owners.get(mirror, mirror) is not None]
        return [array for array in owners.values() if array is not None]

    def poison_stale(self) -> None:
        _pinned = self.pin()
        for mirror in self:
            if mirror.is_newer and mirror.poison and not mirror.is_poisoned:
                mirror.fill_with_poison()

    def find(self, start: int, size: int) -> Mirror | None:
        for mirror in self:
            if mirror.start <= start and start + size <= mirror.start + mirror.size:
                return mirror
        return None

    def fetch(self, start: int, size: int) -> None:
        """Make `size` bytes from `start` current on the host, which is about to read them."""
        for mirror in self:
            if mirror.is_newer and mirror.overlaps(start, size):
                if mirror.checksum is None:
                    self.link.download(mirror.start, mirror.address, mirror.size)
                    mirror.is_newer = False
                else:
                    self.evict_range(start, size)
                    return

    def evict(self, is_chosen: Callable[[Mirror], bool]) -> None:
        """Give the host those that `is_chosen` picks. Raise BackendError if it has changed one meanwhile."""
        _pinned = self.pin()
        chosen = list(filter(is_chosen, self))
        if not chosen:
            return
        self.version += any(mirror.lasting for mirror in chosen)
        self[:] = [mirror for mirror in self if mirror not in chosen]
        changed = [
            mirror for mirror in chosen if mirror.checksum is not None and mirror.checksum != mirror.host_checksum()
        ]
        for mirror in chosen:
            if mirror.is_newer and (mirror.is_poisoned or mirror not in changed):
                self.link.download(mirror.start, mirror.address, mirror.size)
        if changed:
            cause = f"`{changed[0].name}` was changed through a view on the host while it was resident on the device."
            raise BackendError(cause, remedy="Call `release(array)` on the object that k.resident() gives, first.")

    def evict_range(self, start: int, size: int) -> None:
        self.evict(lambda mirror: mirror.overlaps(start, size))
