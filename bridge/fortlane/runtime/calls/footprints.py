"""The claim of one call: the variables that its routine names, and the memory of its arguments."""

from __future__ import annotations

from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fortlane.runtime.access import add_array
from fortlane.runtime.data.records import Record, Records
from fortlane.runtime.library.options import Options
from fortlane.runtime.library.registry import libraries
from fortlane.runtime.memory import root_of
from fortlane.runtime.particles.container import Particles
from fortlane.runtime.particles.ranges import Range, whole_of
from fortlane.runtime.tasks.claims import EVERYTHING, Claim, Data

if TYPE_CHECKING:
    from fortlane.runtime.calls.caller import Caller


class Needs(NamedTuple):
    claim: Claim
    lock: bool  # it uses what the library keeps for one call at a time


def needs_of(caller: Caller, given: dict[int, Any], options: Options) -> Needs:
    library, footprint = caller.library, caller.routine.footprint
    if footprint is None or library.recorder or (footprint.has_hooks and library.hooks):
        return Needs(EVERYTHING, True)
    claim, on_gpu, is_resident = Claim(), options.backend == "cuda", any(each.resident for each in libraries())
    for data, names in ((claim.reads, footprint.reads), (claim.writes, footprint.writes)):
        data.names.update((library, name) for name in names)
        data.is_unplaced = bool(names)
    claim.writes.names.update(["output"] * footprint.prints)
    lock = on_gpu or footprint.prints or library.profile is not None
    for slot, value in given.items():
        datum = caller.routine.slots[slot]
        data = claim.writes if datum.written else claim.reads
        if isinstance(value, Particles | Range):
            # A container that moves to a device or to another layout, or lends a range, changes even if only read.
            moves = on_gpu or datum.base != "particles" or isinstance(value, Range)
            whole_of(value).residence.add_to(claim.writes if moves else data)
            lock |= moves
        elif isinstance(value, Record | Records):
            value._add_to(data)
            lock |= is_resident
        elif isinstance(value, np.ndarray):
            add_array(data, root_of(value) if is_resident else value)  # residence locks the whole base
        elif not _is_value(value):
            return Needs(EVERYTHING, True)
        if datum.kept:
            return Needs(EVERYTHING, True)
    # Only the GPU's session knows which of Fortran's variables are on the device.
    return Needs(claim, lock or (is_resident and any(map(_is_fortrans, (claim.reads, claim.writes)))))


def _is_fortrans(data: Data) -> bool:
    return data.is_view or data.is_unplaced


def _is_value(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_value, value))
    return value is None or isinstance(value, Number | str | bytes | np.bool_)


def as_of_now(value: Any) -> Any:
    """A list may change before its task runs, also one inside a tuple."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(as_of_now, value))
    return value
