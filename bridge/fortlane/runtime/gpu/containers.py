"""A container's particles on the device. They stay there until the host touches them."""

from __future__ import annotations

from fortlane.runtime.gpu.mirrors import Link
from fortlane.runtime.memory import Array
from fortlane.runtime.particles.residence import Residence


class DeviceCopy:
    """A holder, in the sense of runtime/particles/residence.py."""

    def __init__(self, link: Link, memory: Array) -> None:
        self.link, self.allocation = link, link.send(memory.ctypes.data, memory.nbytes)

    @classmethod
    def of(cls, link: Link, residence: Residence) -> DeviceCopy:
        holder = residence.holder
        return holder if isinstance(holder, cls) else cls(link, residence.home(writes=False))

    def fetch(self, memory: Array) -> None:
        self.link.download(memory.ctypes.data, self.allocation.ptr, memory.nbytes)

    def release(self) -> None:
        """Its memory goes with the last reference to it."""
