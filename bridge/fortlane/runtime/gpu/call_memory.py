"""One call from Python while a device is in use: which of its memory may stay there, and for how long."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any
from weakref import ref

import numpy as np

from fortlane.abi.gpu_description import ANYWHERE, GpuEntry, Operand, Touches
from fortlane.runtime.calls.arguments import CallArgument
from fortlane.runtime.gpu.mirrors import Mirror
from fortlane.runtime.library.options import Options
from fortlane.runtime.memory import Array, Span, contiguous, is_contiguous, overlaps
from fortlane.runtime.particles.storage import Storage

DEFAULT_STREAMS = (None, 1)


@dataclass(slots=True)
class ArgumentMemory:
    """The memory that Fortran got for one argument."""

    start: int
    size: int
    is_touched: bool  # by host code
    is_direct: bool  # it is the caller's own, not a converted copy, and the host's use of it can be watched
    is_fortrans: bool  # Fortran may reach it by a name too
    array: ref[Array] | None  # the caller's, if it is direct and NumPy owns its memory


@dataclass(slots=True)
class GpuCall:
    """A call in progress. `entry` is None for a method, and `container` is the one that the GPU is to have, if any."""

    entry: GpuEntry | None
    touches: Touches
    options: Options
    values: list[object]
    keeps_data: bool  # it is within `k.resident()`, and not within another call
    kept: Collection[Span]  # the arguments that Fortran has ever kept a pointer to
    container: Storage | None = None
    arguments: Mapping[int, CallArgument] = field(default_factory=dict)
    spans: list[ArgumentMemory] = field(default_factory=list)
    foreign: list[DeviceArgument] = field(default_factory=list)

    def span_at(self, address: int) -> ArgumentMemory | None:
        """Return the argument around `address` that reaches furthest, since those that are only read may overlap."""
        around = (span for span in self.spans if span.start <= address < span.start + span.size)
        return max(around, key=lambda span: span.start + span.size, default=None)

    def reaches(self, mirror: Mirror) -> bool:
        """Return whether host code may read or write the memory of `mirror` during this call."""
        return self.touches.everything or self._reaches(mirror.start, mirror.size, mirror.variables)

    def _reaches(self, start: int, size: int, variables: set[str]) -> bool:
        touched = ((span.start, span.size) for span in self.spans if span.is_touched)
        return overlaps(start, size, touched) or not variables.isdisjoint(self.touches.variables)

    def variables_of(self, operand: Operand, start: int, size: int, is_own_loop: bool) -> set[str] | None:
        """Return the variables that `operand` may be, or None unless it can stay on the device after its loop.

        It lies in `size` bytes from `start`. Host code reads scalars freely, so they cannot stay.
        """
        if not is_own_loop or not operand.variable or not operand.rank or self.touches.everything:
            return None
        span = self.span_at(start)
        if operand.in_argument and not span:  # a copy of the shim's
            return None
        variables = set() if operand.variable == ANYWHERE and span and not span.is_fortrans else {operand.variable}
        return None if self._reaches(start, size, variables) else variables


class DeviceArgument:
    """An argument that is on the device already, such as a CuPy array. Fortran gets a stand-in that it never reads.

    The stand-in costs no memory until host code needs the values, which are then copied into it.
    """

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
        self.mirror = Mirror(label, start, size, self.address, self.stand_in, is_newer=True, is_foreign=True)

    def check_disjoint(self, other: DeviceArgument) -> None:
        meet = overlaps(self.address, self.mirror.size, [(other.address, other.mirror.size)])
        if meet and self.mirror.size and other.mirror.size and (self.written or other.written):
            raise ValueError(f"{self.label} and {other.label} overlap, and one may be written. Pass a copy of one.")
