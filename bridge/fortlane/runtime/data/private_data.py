"""Read the views that code inside the user's own units fills in. The bindings generate that code."""

from __future__ import annotations

from collections.abc import Sequence

from fortlane.abi.description import Datum
from fortlane.abi.layouts import View
from fortlane.abi.names import first_views
from fortlane.runtime.frames import Slot
from fortlane.runtime.memory import contiguous

_NOWHERE = 64  # stands for the address of an empty array, since 0 means "absent"


def read_views(address: int, data: Sequence[Datum]) -> list[Slot]:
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
