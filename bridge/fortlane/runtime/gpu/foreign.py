"""Arguments that are on the device already, such as CuPy arrays. Fortran gets a stand-in that it never reads."""

from __future__ import annotations

from typing import Any

import numpy as np

from fortlane.runtime.gpu.mirrors import Mirror
from fortlane.runtime.memory import Array, contiguous, is_contiguous, overlaps

DEFAULT_STREAMS = (None, 1)


class DeviceArgument:
    """The stand-in costs no memory until host code needs the values, which are then copied into it."""

    def __init__(self, value: Any, interface: dict[str, Any], label: str, written: bool) -> None:
        self.label, self.written = label, written
        self.address, is_read_only = interface["data"]
        self.has_own_stream = interface.get("stream") not in DEFAULT_STREAMS
        dtype = value.dtype if isinstance(getattr(value, "dtype", None), np.dtype) else np.dtype(interface["typestr"])
        shape = tuple(interface["shape"])
        self.stand_in: Array = np.empty(shape, dtype, order="F")
        strides = interface.get("strides") or contiguous(0, dtype.itemsize, shape[::-1]).strides[::-1]
        if not is_contiguous(shape, strides, dtype.itemsize):
            raise ValueError(f"{label} is on the device, so it must be contiguous and in Fortran order.")
        if written and is_read_only:
            raise ValueError(f"{label} is changed in place, so it must be writeable, and this one is read-only.")
        start, size = self.stand_in.ctypes.data, self.stand_in.nbytes
        self.mirror = Mirror(label, start, size, self.address, (value, self.stand_in), is_newer=True, is_foreign=True)

    def check_disjoint(self, other: DeviceArgument) -> None:
        meet = overlaps(self.address, self.mirror.size, [(other.address, other.mirror.size)])
        if meet and self.mirror.size and other.mirror.size and (self.written or other.written):
            raise ValueError(f"{self.label} and {other.label} overlap, and one may be written. Pass a copy of one.")
