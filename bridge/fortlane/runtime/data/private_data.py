"""Read the views that code inside the user's own units fills in. The bindings generate that code."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

from fortlane.abi.description import Datum
from fortlane.runtime.calls.frames import MAX_RANK, Slot
from fortlane.runtime.data.memory import contiguous

_NOWHERE = 64  # stands for the address of an empty array, since 0 means "absent"


class View(ctypes.Structure):
    """`fl_view` in fortran/runtime/views.f90."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("address", "count", "bytes")),
        *((name, ctypes.c_int64 * MAX_RANK) for name in ("lower", "upper")),
        ("how", ctypes.c_int32),
        *((name, ctypes.c_bool) for name in ("exists", "contiguous")),
    )


def first_views(ranks: Sequence[int]) -> list[int]:
    """Where each variable's views start, then how many there are. View 0 is left to the caller.

    An array has one for its bounds, one for its first element, and one for the second along each dimension.
    """
    starts = [1]
    for rank in ranks:
        starts.append(starts[-1] + (rank + 2 if rank else 1))
    return starts


def sighted(address: int, data: Sequence[Datum]) -> list[Slot]:
    starts = first_views([datum.rank for datum in data])
    views = (View * starts[-1]).from_address(address)
    return [_slot(views[start:end], datum.rank) for datum, start, end in zip(data, starts, starts[1:], strict=False)]


def _slot(views: list[View], rank: int) -> Slot:
    whole = views[0]
    if not whole.exists or not rank:
        return Slot(whole.address, whole.bytes) if whole.exists else Slot()
    lower = tuple(whole.lower[:rank])
    shape = tuple(max(last - first + 1, 0) for first, last in zip(lower, whole.upper, strict=False))
    slot = contiguous(views[1].address if whole.count else _NOWHERE, whole.bytes, shape)
    steps = zip(views[2:], slot.strides, strict=True)
    return slot._replace(lower=lower, strides=tuple(v.address - slot.address if v.exists else n for v, n in steps))
