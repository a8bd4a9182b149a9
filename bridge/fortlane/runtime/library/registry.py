"""The loads of this process. Memory that one keeps on a device may be given to any other, or to a setter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

if TYPE_CHECKING:
    from fortlane.runtime.library.loaded import Library

_loads: WeakValueDictionary[int, Library] = WeakValueDictionary()
holding: list[Library] = []  # those that have resident memory


def register(library: Library) -> None:
    _loads[id(library)] = library
    library.watchers.value += len(holding)
    library.has_tasks.value = any(each.has_tasks.value for each in libraries())


def libraries() -> list[Library]:
    return [each for reference in _loads.valuerefs() if (each := reference())]


def announce_tasks(pending: bool) -> None:
    """While tasks are pending, the calls of all loads go through Python. Those under way in other threads end first."""
    for each in libraries():
        each.has_tasks.value = pending
        if pending:
            each.glue.fortlane_lock()
            each.glue.fortlane_unlock()


def set_holding(library: Library, holds: bool) -> None:
    """While any load has resident memory, the calls of all go through Python."""
    (holding.append if holds else holding.remove)(library)
    for each in libraries():
        each.watchers.value += 1 if holds else -1


def bring_home(value: object, writes: bool = False, but: Library | None = None) -> None:
    """The host is about to use this value, so every load except `but` gives back the arrays in it."""
    for library in holding[:]:
        if library is not but and library.session:
            for array in arrays_in(value):
                library.session.give_back(array, writes)


def arrays_in(value: object) -> Iterator[np.ndarray[Any, Any]]:
    if isinstance(value, list | tuple):
        for item in value:
            if not isinstance(item, int | float):
                yield from arrays_in(item)
    elif isinstance(value, memoryview | np.void):
        yield np.asarray(value)
    elif isinstance(value, np.ndarray):
        yield value
    elif isinstance(raw := getattr(value, "__dict__", {}).get("raw"), np.ndarray):  # an array of objects
        yield raw
