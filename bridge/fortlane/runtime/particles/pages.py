"""Memory that can grow without moving, for containers that have raw views.

Each mapping is placed in an unused part of the address space, far from the next, and `mremap` extends it in place.
The gap after it is not reserved, so it counts against neither `ulimit -v` nor the system's commit limit.
"""

from __future__ import annotations

import ctypes
import heapq
import mmap
import weakref
from typing import Any

import numpy as np

from fortlane.runtime.memory import Array

# Linux on x86-64 and ARM puts programs above this part, and libraries and other mappings above or far below it.
START, SPAN = 3 << 44, 1 << 45
SLOT_BITS = 14  # a quarter of the mappings that Linux allows a process by default
HUGE_BYTES = 1 << 22  # from here on, NumPy too asks for huge pages
_FAILED = ctypes.c_void_p(-1).value

_libc, _size, _int = ctypes.CDLL(None), ctypes.c_size_t, ctypes.c_int
_libc.mmap.argtypes = ctypes.c_void_p, _size, _int, _int, _int, ctypes.c_int64
_libc.mremap.argtypes = ctypes.c_void_p, _size, _size, _int
_libc.madvise.argtypes = ctypes.c_void_p, _size, _int
_libc.munmap.argtypes = ctypes.c_void_p, _size
_libc.mmap.restype = _libc.mremap.restype = ctypes.c_void_p
_free_slots: list[int] = []  # a heap
_new_slots = iter(range(1 << SLOT_BITS))


class Pages:
    """A zeroed private mapping, which lasts as long as any array over it."""

    def __init__(self, slot: int, address: int, size: int) -> None:
        self._extent = [address, size]
        weakref.finalize(self, _unmap, slot, self._extent).atexit = False  # type: ignore[misc, unused-ignore]
        self._advise()

    @classmethod
    def map(cls, size: int) -> Pages | None:
        """Return a new mapping, or None if there are too many or the system refuses."""
        try:
            slot: int | None = heapq.heappop(_free_slots)
        except IndexError:
            slot = next(_new_slots, None)
        if slot is None:
            return None
        # With its bits reversed, each slot halves one of the largest gaps.
        hint = START + int(f"{slot:0{SLOT_BITS}b}"[::-1], 2) * (SPAN >> SLOT_BITS)
        address = _libc.mmap(hint, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANON, -1, 0)
        if address == _FAILED:
            heapq.heappush(_free_slots, slot)
            return None
        return cls(slot, address, size)

    def grow(self, size: int) -> bool:
        """Extend it to at least this size with zeros, and tell whether that was possible."""
        address, old = self._extent
        if size > old:
            if _libc.mremap(address, old, size, 0) == _FAILED:
                return False
            self._extent[1] = size
            self._advise()
        return True

    def _advise(self) -> None:
        if self._extent[1] >= HUGE_BYTES:
            _libc.madvise(*self._extent, mmap.MADV_HUGEPAGE)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        address, size = self._extent
        return {"version": 3, "data": (address, False), "typestr": "|u1", "shape": (size,)}

    def as_array(self, dtype: np.dtype[Any]) -> Array:
        """Return all of it, at its present size."""
        return np.asarray(self).view(dtype)


def _unmap(slot: int, extent: list[int]) -> None:
    _libc.munmap(*extent)
    heapq.heappush(_free_slots, slot)
