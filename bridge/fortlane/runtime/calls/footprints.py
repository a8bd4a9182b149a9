"""What one call may read and write: the variables that its routine names, and the memory of its arguments."""

from __future__ import annotations

from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fortlane.runtime.calls.caller import Caller
from fortlane.runtime.calls.dispatch import dispatchers
from fortlane.runtime.data.records import Objects
from fortlane.runtime.library.options import Options
from fortlane.runtime.memory import root_of
from fortlane.runtime.particles.container import ParticleRange, Particles
from fortlane.runtime.tasks.access_sets import EVERYTHING, AccessSet, MemorySet


class Needs(NamedTuple):
    accesses: AccessSet
    lock: bool  # it uses what the library keeps for one call at a time


def needs_of(caller: Caller, given: dict[int, Any], options: Options) -> Needs:
    """Return what a call of `caller` with the values `given` touches, and whether it needs the library's lock."""
    library, footprint = caller.library, caller.routine.footprint
    if footprint is None or (footprint.has_hooks and caller.load.hooks.replaced):
        return Needs(EVERYTHING, True)
    accesses, on_gpu = AccessSet(), options.backend == "cuda"
    is_resident = any(other.gpu.depth for other in list(dispatchers.values()))
    for data, names in ((accesses.reads, footprint.reads), (accesses.writes, footprint.writes)):
        data.names.update((library, name) for name in names)
        data.is_unplaced = bool(names)
    accesses.writes.names.update(["output"] * footprint.prints)
    lock = on_gpu or footprint.prints or caller.load.profiler.profile is not None
    for slot, value in given.items():
        datum = caller.routine.slots[slot]
        data = accesses.writes if datum.written else accesses.reads
        if isinstance(value, Particles | ParticleRange):
            # A container changes even if only read, when it moves to a device or layout, or a range of it is passed.
            moves = on_gpu or datum.base != "particles" or isinstance(value, ParticleRange)
            value._storage._add_to(accesses.writes if moves else data)
            lock |= moves
        elif isinstance(value, Objects):
            value._add_to(data)
            lock |= is_resident
        elif isinstance(value, np.ndarray):
            data.add_array(root_of(value) if is_resident else value)  # residence locks the whole base
        elif not _is_value(value):
            return Needs(EVERYTHING, True)
        if datum.kept:
            return Needs(EVERYTHING, True)
    # Only the GPU's session knows which of Fortran's variables are on the device.
    return Needs(accesses, lock or (is_resident and any(map(_is_fortrans, (accesses.reads, accesses.writes)))))


def _is_fortrans(data: MemorySet) -> bool:
    return data.is_view or data.is_unplaced


def _is_value(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_value, value))
    return value is None or isinstance(value, Number | str | bytes | np.bool_)


def as_of_now(value: Any) -> Any:
    """Return `value` with a copy of each list in it, since a list may change before its task runs."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(as_of_now, value))
    return value
