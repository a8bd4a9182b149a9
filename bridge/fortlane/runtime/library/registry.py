"""The loads of this process. Memory that one keeps on a device may be given to any other, or to a setter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fortlane.runtime.host.extension import opened, set_in_all

if TYPE_CHECKING:
    from fortlane.runtime.library.loaded import Library

holding: list[Library] = []  # those that have resident memory


def libraries() -> list[Library]:
    return opened  # type: ignore[return-value]


def announce_tasks(pending: bool) -> None:
    """While tasks are pending, the calls of all loads go through Python. Those under way in other threads end first."""
    set_in_all("has_tasks", pending)
    for each in libraries():
        if pending:
            each.glue.fortlane_lock()
            each.glue.fortlane_unlock()


def set_holding(library: Library, holds: bool) -> None:
    """While any load has resident memory, the calls of all go through Python."""
    (holding.append if holds else holding.remove)(library)
    set_in_all("any_resident", bool(holding))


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
