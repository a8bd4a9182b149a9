"""The slots through which Python and a shim exchange arguments."""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fortlane.abi import layouts

SLOT_BYTES = ctypes.sizeof(layouts.Slot)
# Frames are arrays of 64-bit words, which is several times faster than going through ctypes.
WORDS = SLOT_BYTES // 8
ADDRESS, LENGTH, RANK, TAG, EXTENT, LOWER, STRIDE = (
    getattr(layouts.Slot, name).offset // 8
    for name in ("address", "length", "rank", "tag", "extent", "lower", "stride")
)
# Lower bounds are 1 unless given, and so are the further extents of a flat array.
_EMPTY = array("q", [1] * WORDS)


class Slot(NamedTuple):
    """Where a value is: its address, the bytes of an element, its shape, lower bounds and strides, and its tag."""

    address: int = 0
    length: int = 0
    shape: tuple[int, ...] = ()
    lower: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    tag: int = 0


class Frame:
    """An array of slots in the form that a shim takes, at `address`."""

    def __init__(self, words: array[int]) -> None:
        self._words = words
        self.address = words.buffer_info()[0]

    @classmethod
    def of(cls, slots: Sequence[Slot]) -> Frame:
        words = _EMPTY * len(slots)
        for index, (address, length, shape, lower, _, tag) in enumerate(slots):
            at = WORDS * index
            words[at + ADDRESS], words[at + LENGTH], words[at + RANK], words[at + TAG] = (
                address,
                length,
                len(shape),
                tag,
            )
            for axis, extent in enumerate(shape):
                words[at + EXTENT + axis] = extent
                words[at + LOWER + axis] = lower[axis] if lower else 1
        return cls(words)

    @classmethod
    def read(cls, address: int, count: int) -> Frame:
        """Return a copy of the `count` slots that Fortran has filled at `address`."""
        return cls(array("q", ctypes.string_at(address, SLOT_BYTES * count)))

    def __getitem__(self, index: int) -> Slot:
        words = self._words[index * WORDS : (index + 1) * WORDS]
        if not (rank := words[RANK]):
            return Slot(words[ADDRESS], words[LENGTH], (), (), (), words[TAG])
        shape, lower, strides = (
            words[EXTENT : EXTENT + rank],
            words[LOWER : LOWER + rank],
            words[STRIDE : STRIDE + rank],
        )
        return Slot(words[ADDRESS], words[LENGTH], tuple(shape), tuple(lower), tuple(strides), words[TAG])

    def __iter__(self) -> Iterator[Slot]:
        return (self[index] for index in range(len(self._words) // WORDS))

    def set_tag(self, index: int, tag: int) -> None:
        self._words[index * WORDS + TAG] = tag
