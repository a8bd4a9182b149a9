"""The slots through which Python and a shim exchange arguments. glue.h declares the same layout."""

from __future__ import annotations

import ctypes
import enum
import struct
import zlib
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MAX_RANK = 15
EXTENT, _LOWER, _STRIDE, WORDS = 4, 4 + MAX_RANK, 4 + 2 * MAX_RANK, 4 + 3 * MAX_RANK
# Lower bounds are 1 unless given, and so are the further extents of a flat array.
_EMPTY = array("q", [1] * WORDS)
_HEADS = [struct.Struct(f"{EXTENT + rank}q") for rank in range(MAX_RANK + 1)]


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
        words = _EMPTY * len(slots)
        for index, (address, length, shape, lower, _, tag) in enumerate(slots):
            _HEADS[len(shape)].pack_into(words, 8 * WORDS * index, address, length, len(shape), tag, *shape)
            for axis, bound in enumerate(lower):
                words[WORDS * index + _LOWER + axis] = bound
        return cls(words)

    @classmethod
    def at(cls, address: int) -> Frame:
        """For a routine whose one argument is something else than slots."""
        frame = cls(array("q"))
        frame.address = address
        return frame

    @classmethod
    def read(cls, address: int, count: int) -> Frame:
        """A copy of the slots that Fortran has filled."""
        return cls(array("q", ctypes.string_at(address, 8 * WORDS * count)))

    def __getitem__(self, index: int) -> Slot:
        words = self._words[index * WORDS : (index + 1) * WORDS]
        if not words[2]:
            return Slot(words[0], words[1], (), (), (), words[3])
        shape, lower, strides = (tuple(words[start : start + words[2]]) for start in (EXTENT, _LOWER, _STRIDE))
        return Slot(words[0], words[1], shape, lower, strides, words[3])

    def __iter__(self) -> Iterator[Slot]:
        return (self[index] for index in range(len(self._words) // WORDS))

    def set_tag(self, index: int, tag: int) -> None:
        self._words[index * WORDS + 3] = tag
