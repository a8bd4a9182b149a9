"""The slots through which Python and a shim exchange arguments. glue.h declares the same layout."""

from __future__ import annotations

import ctypes
import enum
import zlib
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MAX_RANK = 15
_EXTENT, _LOWER, _STRIDE, _WORDS = 4, 4 + MAX_RANK, 4 + 2 * MAX_RANK, 4 + 3 * MAX_RANK
_ONES = array("q", [1] * MAX_RANK)


class Operation(enum.IntEnum):
    """What a probe is asked to do. The last three concern a whole object of a derived type."""

    DESCRIBE = 0
    ALLOCATE = 1
    DEALLOCATE = 2
    NULLIFY = 3
    BLANK = 4
    DESTROY = 5
    ASSIGN = 6


def tag_of(name: str) -> int:
    """The number by which shims know a type or a callback. It does not move when others are added."""
    return zlib.crc32(name.encode()) << 24 | (zlib.adler32(name.encode()) & 0xFFFF) << 8


class Slot(NamedTuple):
    address: int = 0
    length: int = 0
    shape: tuple[int, ...] = ()
    lower: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    tag: int = 0


class Frame:
    def __init__(self, words: array[int]) -> None:
        self._words = words
        self.address = words.buffer_info()[0]

    @classmethod
    def of(cls, slots: Sequence[Slot]) -> Frame:
        words = array("q", bytes(8 * _WORDS * len(slots)))
        for start, slot in zip(range(0, len(words), _WORDS), slots, strict=True):
            words[start], words[start + 1], words[start + 3] = slot.address, slot.length, slot.tag
            words[start + 2] = len(slot.shape)
            words[start + _EXTENT : start + _LOWER] = _ONES  # a flat array has these in a dummy of higher rank
            for axis, extent in enumerate(slot.shape):
                words[start + _EXTENT + axis] = extent
                words[start + _LOWER + axis] = slot.lower[axis] if slot.lower else 1
        return cls(words)

    @classmethod
    def read(cls, address: int, count: int) -> Frame:
        """A copy of the slots that Fortran has filled."""
        return cls(array("q", ctypes.string_at(address, 8 * _WORDS * count)))

    def __getitem__(self, index: int) -> Slot:
        words = self._words[index * _WORDS : (index + 1) * _WORDS]
        shape, lower, strides = (tuple(words[start : start + words[2]]) for start in (_EXTENT, _LOWER, _STRIDE))
        return Slot(words[0], words[1], shape, lower, strides, words[3])

    def __iter__(self) -> Iterator[Slot]:
        return (self[index] for index in range(len(self._words) // _WORDS))

    def set_tag(self, index: int, tag: int) -> None:
        self._words[index * _WORDS + 3] = tag
