"""Arguments that are on the device already, such as CuPy arrays. Fortran gets a stand-in that it never reads."""

from __future__ import annotations

from typing import Any

import numpy as np

from fortlane.runtime.gpu.mirrors import Region
from fortlane.runtime.memory import Array, contiguous

DEFAULT_STREAMS = (None, 1)


class Foreign:
    """The stand-in costs no memory until host code needs the values, which are then copied into it."""

    def __init__(self, value: Any, interface: dict[str, Any], label: str, written: bool) -> None:
        self.label, self.written = label, written
        self.address, is_read_only = interface["data"]
        self.has_own_stream = interface.get("stream") not in DEFAULT_STREAMS
        dtype = value.dtype if isinstance(getattr(value, "dtype", None), np.dtype) else np.dtype(interface["typestr"])
        shape = tuple(interface["shape"])
        self.stand_in: Array = np.empty(shape, dtype, order="F")
        wanted = contiguous(0, dtype.itemsize, shape).strides
        strides = interface.get("strides") or contiguous(0, dtype.itemsize, shape[::-1]).strides[::-1]
        if self.stand_in.size and any(n > 1 and a != b for n, a, b in zip(shape, strides, wanted, strict=True)):
            raise ValueError(f"{label} is on the device, so it must be contiguous and in Fortran order.")
        if written and is_read_only:
            raise ValueError(f"{label} is changed in place, so it must be writeable, and this one is read-only.")
        start, size = self.stand_in.ctypes.data, self.stand_in.nbytes
        self.region = Region(label, start, size, self.address, (value, self.stand_in), ahead=True, is_foreign=True)

    def check_apart(self, other: Foreign) -> None:
        meet = self.address < other.address + other.region.size and other.address < self.address + self.region.size
        if meet and self.region.size and other.region.size and (self.written or other.written):
            raise ValueError(f"{self.label} and {other.label} overlap, and one may be written. Pass a copy of one.")
