"""One call from Python while a device is in use: which of its memory may stay there, and for how long."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from fortlane.abi.gpu_description import ANYWHERE, GpuEntry, Operand, Touches
from fortlane.runtime.calls.arguments import CallArgument
from fortlane.runtime.gpu.mirrors import Mirror
from fortlane.runtime.library.options import Options
from fortlane.runtime.memory import Array, Span, overlaps
from fortlane.runtime.particles.storage import Storage


@dataclass(slots=True)
class ArgumentMemory:
    """The memory that Fortran got for one argument."""

    start: int
    size: int
    is_touched: bool  # by host code
    is_direct: bool  # it is the caller's own, not a converted copy, and the host's use of it can be watched
    is_fortrans: bool  # Fortran may reach it by a name too
    array: Array | None  # the caller's, if it is direct and NumPy owns its memory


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
