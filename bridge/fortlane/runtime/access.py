"""Make a value current before Python reads it: submitted calls may be writing it, or a device may hold it."""

from __future__ import annotations

from collections.abc import Iterator
from mmap import mmap

import numpy as np

from fortlane.runtime.library.registry import arrays_in, bring_home
from fortlane.runtime.memory import Array, extent_of, root_of
from fortlane.runtime.tasks import scheduler
from fortlane.runtime.tasks.claims import Claim, Data


def make_current(value: object, writes: bool = False) -> None:
    """Wait for the tasks that write any array in this value, or with `writes` use it, and fetch it from devices."""
    if scheduler.pending:
        data = Data()
        for item in _items(value):
            if residence := getattr(item, "_residence", None):  # a container, or a part of one
                residence.wait(writes)
            else:
                for array in list(arrays_in(item)) or _wrapped(item):
                    add_array(data, array)
        if data.spans:
            scheduler.wait(Claim.on(data, writes))
    bring_home(value)


def _items(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, int | float):
                yield from _items(item)
    elif not isinstance(value, np.number | np.bool_):
        yield value


def _wrapped(value: object) -> list[Array]:
    """Return the array behind an object such as a pandas column. That of a device is not the host's to read."""
    is_array_like = hasattr(type(value), "__array__") or hasattr(value, "__array_interface__")
    return [np.asarray(value)] if is_array_like and not hasattr(value, "__cuda_array_interface__") else []


def add_array(data: Data, array: Array) -> None:
    """Add an array to one side of a claim. Memory of any unknown owner may be a view of Fortran's."""
    owner: object = root_of(array).base
    data.spans.append(extent_of(array))
    data.is_view |= not isinstance(
        owner.obj if isinstance(owner, memoryview) else owner, mmap | bytes | bytearray | None
    )
