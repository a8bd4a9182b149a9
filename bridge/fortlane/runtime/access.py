"""The one function through which Python waits for tasks and devices before it touches memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sized
from functools import partial
from typing import Any, Protocol

import numpy as np

from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Array
from fortlane.runtime.tasks import scheduler
from fortlane.runtime.tasks.access_sets import AccessSet, MemorySet


class Tracked:
    """Memory that is more than a NumPy array: a container's storage, objects of a derived type, or a variable."""

    __slots__ = ()

    def _add_to(self, memory: MemorySet) -> None:
        """Add to `memory` all that a use of this may touch."""
        raise NotImplementedError

    def _bytes(self) -> Array | None:
        """Return its memory, if a device may hold a copy of that as it would of an array."""
        return None


class ResidentDevice(Protocol):
    """A device that keeps host memory between the calls of `library`."""

    library: Library

    def release_array(self, array: Array, writes: bool) -> None: ...

    def release_fortran_memory(self) -> None: ...


resident_devices: list[ResidentDevice] = []
pending_tasks: Sized = scheduler.pending  # while it is empty, a use of a container need not call `make_current`


def make_current(
    value: object, writes: bool = False, work: Callable[[], object] | None = None, but: object = None
) -> Any:
    """Wait for the tasks that conflict with a use of `value`, take it back from devices, and return `work()`.

    `value` is anything that a user may pass, also within lists, or a Library for all of its Fortran's memory, in
    which case the caller holds that library's lock. `writes` says whether the use may write. No task starts while
    `work` runs. The device `but` keeps what it has, since it is about to use the value itself.
    """
    if scheduler.pending and not scheduler.has_turn() and (memory := _memory_of(value)) != MemorySet():
        return scheduler.in_turn(AccessSet.on(memory, writes), partial(make_current, value, writes, work, but))
    for device in resident_devices[:] if resident_devices else ():
        if value is device.library:
            device.release_fortran_memory()
        elif device is not but:
            for array in arrays_in(value):
                device.release_array(array, writes)
    return work() if work else None


def arrays_in(value: object) -> Iterator[Array]:
    """Yield the host's memory behind `value`, or behind the items of a list, a tuple or a dictionary."""
    for item in _items(value):
        if isinstance(item, memoryview | np.void | np.ndarray):
            yield np.asanyarray(item)
        elif isinstance(item, Tracked) and (array := item._bytes()) is not None:
            yield array


def _items(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, int | float):
                yield from _items(item)
    elif not isinstance(value, np.number | np.bool_):
        yield value


def _memory_of(value: object) -> MemorySet:
    memory = MemorySet()
    for item in _items(value):
        # A container and each part of it stand for its storage. An array-like object may be a pandas column.
        is_array_like = hasattr(type(item), "__array__") or isinstance(item, memoryview)
        if isinstance(tracked := getattr(item, "_storage", item), Tracked):
            tracked._add_to(memory)
        elif (is_array_like or hasattr(item, "__array_interface__")) and not hasattr(item, "__cuda_array_interface__"):
            memory.add_array(np.asarray(item))
    return memory
