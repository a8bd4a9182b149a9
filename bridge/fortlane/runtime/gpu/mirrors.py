"""The pieces of host memory that have a copy on the device, and which side is current."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import ref

import numpy as np

from fortlane.errors import BackendError
from fortlane.runtime.frames import Slot
from fortlane.runtime.gpu.devices import Allocation, Device
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Array, Exposure
from fortlane.runtime.profile.recording import spent

# Signalling NaNs in single and double precision, so that arithmetic on them changes their bits too.
SINGLE_POISON, DOUBLE_POISON = 0x7FA5A5A5, 0x7FF5A5A5


def host_bytes(address: int, size: int) -> Array:
    return np.asarray(Exposure(Slot(address, 1, (size,), (), (1,)), None, True)).view(np.uint8)


class Link:
    """The transfers between a library and its device, as its profile counts them."""

    def __init__(self, library: Library, device: Device) -> None:
        self.library, self.device = library, device

    def upload(self, to: int, host: int, size: int) -> None:
        with spent(self.library, "transfer"):
            self.device.upload(to, host, size)

    def download(self, host: int, source: int, size: int) -> None:
        with spent(self.library, "transfer"):
            self.device.download(host, source, size)

    def send(self, host: int, size: int) -> Allocation:
        copy = self.device.allocate(size)
        self.upload(copy.ptr, host, size)
        return copy

    def receive(self, source: int, size: int) -> Array:
        copy = np.empty(size, np.uint8)
        self.download(copy.ctypes.data, source, size)
        return copy


@dataclass(eq=False, slots=True)
class Region:
    """`variables` names the variables of Fortran's that it may be. `keep` holds its memories alive, but for NumPy's."""

    name: str
    start: int
    size: int
    address: int  # on the device
    keep: object
    variables: set[str] = field(default_factory=set)
    ahead: bool = False  # the device has written it since the host last had it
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

    def spoil(self) -> None:
        """No checksum shows zero written over zero. Over poison, every write shows."""
        self.is_poisoned = True
        if self.checksum == self.host_checksum():
            memory, whole = host_bytes(self.start, self.size), self.size // 4 * 4
            memory[:whole].view(np.uint32)[...] = self.poison
            memory[whole:] = self.poison & 0xFF
            self.checksum = self.host_checksum()


class Regions(list[Region]):
    """They never overlap."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.version = 0  # it changes with the lasting ones

    def pin(self) -> list[Array]:
        """Drops those whose array is gone. The others' arrays stay for as long as the result does."""
        owners = {each: each.owner() for each in self if each.owner}
        self[:] = [each for each in self if owners.get(each, each) is not None]
        return [each for each in owners.values() if each is not None]

    def spoil_stale(self) -> None:
        _pinned = self.pin()
        for region in self:
            if region.ahead and region.poison and not region.is_poisoned:
                region.spoil()

    def find(self, start: int, size: int) -> Region | None:
        for region in self:
            if region.start <= start and start + size <= region.start + region.size:
                return region
        return None

    def fetch(self, start: int, size: int) -> None:
        """The host is about to read this memory."""
        for region in self:
            if region.ahead and region.overlaps(start, size):
                if region.checksum is None:
                    self.link.download(region.start, region.address, region.size)
                    region.ahead = False
                else:
                    self.evict(lambda each: each.overlaps(start, size))
                    return

    def evict(self, is_chosen: Callable[[Region], bool]) -> None:
        """The host takes these back. It must not have changed them meanwhile, since the device never saw that."""
        _pinned = self.pin()
        chosen = list(filter(is_chosen, self))
        if not chosen:
            return
        self.version += any(each.lasting for each in chosen)
        self[:] = [each for each in self if each not in chosen]
        changed = [each for each in chosen if each.checksum is not None and each.checksum != each.host_checksum()]
        for region in chosen:
            if region.ahead and (region.is_poisoned or region not in changed):
                self.link.download(region.start, region.address, region.size)
        if changed:
            cause = f"`{changed[0].name}` was changed through a view on the host while it was resident on the device."
            raise BackendError(cause, remedy="Call `release(array)` on the object that k.resident() gives, first.")

    def evict_range(self, start: int, size: int) -> None:
        self.evict(lambda each: each.overlaps(start, size))
