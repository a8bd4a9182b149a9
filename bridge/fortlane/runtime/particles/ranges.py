"""Ranges such as `p[100:200]` as the arguments of a call, which gets a container in the place of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import permutations
from typing import Any, TypeVar

import numpy as np

from fortlane.runtime.memory import Array
from fortlane.runtime.particles.container import ParticleRange, Particles
from fortlane.runtime.particles.layout import Place
from fortlane.runtime.particles.storage import Storage

Key = TypeVar("Key")


class _RangeInUse:
    """A Replica without data, which forbids changes to a container while a call has a range of it."""

    is_open = True

    def fetch(self, memory: Array) -> None:
        """Do nothing, since the call writes its range back itself."""

    def release(self) -> None:
        if self.is_open:
            raise ValueError("a call is working on a range of these particles, so they cannot change until it returns.")


@contextmanager
def ranges_as_containers(given: Mapping[Key, Any], is_written: Callable[[Key], bool]) -> Iterator[dict[Key, Any]]:
    """Yield the arguments `given` with a container for each range. Writes reach the ranges even after a failure."""
    ranges = {key: value for key, value in given.items() if isinstance(value, ParticleRange)}
    for one, other in permutations(given, 2):
        if one in ranges and (is_written(one) or is_written(other)) and _overlap(ranges[one], given[other]):
            raise ValueError(f"{ranges[one]._title} overlaps another argument, and one may be written. Pass a copy().")
    with ExitStack() as call:
        containers = {key: _stand_in(part, is_written(key), call) for key, part in ranges.items()}
        for storage in {part._storage for key, part in ranges.items() if is_written(key) and len(part)}:
            _lock_for_call(storage, call)
        yield {**given, **containers}


def _lock_for_call(storage: Storage, call: ExitStack) -> None:
    call.callback(storage.host_memory)
    call.enter_context(storage.used_as(in_use := _RangeInUse(), written=False))
    call.callback(setattr, in_use, "is_open", False)


def _stand_in(part: ParticleRange, written: bool, call: ExitStack) -> Particles:
    """Return a container for a range: the same memory if the range starts a structure, and else a copy."""
    layout, rows, memory = part._storage.layout, part.rows, part._storage.host_memory(written)
    if rows.step == 1 and rows.start % layout.lanes == 0:
        container = Particles(Storage(layout, len(rows), memory[rows.start // layout.lanes :]))
    else:
        container = part.copy()
        if written:
            call.callback(_write_back, container._storage, memory, rows)
    call.callback(container._storage.host_memory)
    return container


def _write_back(part: Storage, memory: Array, rows: range) -> None:
    copy, source = part.layout.copy, Place(part.buffer)
    if rows.step == 1 or len(rows) < 2:
        copy(source, Place(memory, rows.start), len(rows))
        return
    first, last = sorted((rows[0], rows[-1]))
    span = np.empty(last + 1 - first, part.layout.dtype)  # an array can have a stride, and a container cannot
    copy(Place(memory, first), Place(span), len(span))
    copy(source, Place(span[:: rows.step]), len(rows))
    copy(Place(span), Place(memory, first), len(span))


def _overlap(part: ParticleRange, other: object) -> bool:
    rows, lanes = part.rows, part._storage.layout.lanes
    if not rows:
        return False
    if isinstance(other, np.ndarray):
        first, last = sorted((rows[0], rows[-1]))
        return np.may_share_memory(part._storage.buffer[first // lanes : last // lanes + 1], other)
    if isinstance(other, ParticleRange) and other.whole is part.whole:
        taken = np.zeros(len(part.whole), bool)
        taken[_as_slice(rows)] = True
        return bool(other.rows) and bool(taken[_as_slice(other.rows)].any())
    return other is part.whole


def _as_slice(rows: range) -> slice:
    return slice(rows.start, rows.stop if rows.stop >= 0 else None, rows.step)
