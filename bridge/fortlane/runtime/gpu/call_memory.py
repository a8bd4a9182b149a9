"""One call from Python while a device is in use: which of its memory may stay there, and for how long."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from fortlane.abi.gpu_description import ANYWHERE, GpuEntry, Operand, Touches
from fortlane.runtime.calls.arguments import Argument
from fortlane.runtime.gpu.mirrors import Region
from fortlane.runtime.library.options import Options
from fortlane.runtime.memory import Array
from fortlane.runtime.particles.residence import Residence


@dataclass(slots=True)
class Span:
    """The memory that Fortran got for one argument."""

    start: int
    size: int
    is_touched: bool  # by host code
    is_direct: bool  # it is the caller's own, not a converted copy, and the host's use of it can be watched
    is_fortrans: bool  # Fortran may reach it by a name too
    array: Array | None  # the caller's, if it is direct and NumPy owns its memory


@dataclass(slots=True)
class Call:
    """`entry` is None for a method. `container` is the one that a particle op runs on, if the device is to have it."""

    entry: GpuEntry | None
    touches: Touches
    options: Options
    values: list[object]
    lags: bool  # it is within `k.resident()`, and not within another call
    container: Residence | None = None
    arguments: Mapping[int, Argument] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)

    def span_at(self, address: int) -> Span | None:
        """Arguments that are only read may overlap, so it is the one that reaches furthest."""
        found = None
        for span in self.spans:
            end = span.start + span.size
            if span.start <= address < end and (found is None or end > found.start + found.size):
                found = span
        return found

    def reaches(self, region: Region) -> bool:
        """Whether host code may read or write it."""
        return self.touches.everything or self._reaches(region.start, region.size, region.variables)

    def _reaches(self, start: int, size: int, variables: set[str]) -> bool:
        for span in self.spans:
            if span.is_touched and span.start < start + size and start < span.start + span.size:
                return True
        return not variables.isdisjoint(self.touches.variables)

    def variables_of(self, operand: Operand, start: int, size: int, is_own_loop: bool) -> set[str] | None:
        """None unless it can stay on the device after its loop. Host code reads scalars freely, so they cannot."""
        if not is_own_loop or not operand.variable or not operand.rank or self.touches.everything:
            return None
        span = self.span_at(start)
        if operand.in_argument and not span:  # a copy of the shim's
            return None
        variables = set() if operand.variable == ANYWHERE and span and not span.is_fortrans else {operand.variable}
        return None if self._reaches(start, size, variables) else variables
