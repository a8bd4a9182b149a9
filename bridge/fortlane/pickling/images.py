"""Fortran's memory as an image that another process can put in place: bytes, and the links between them."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fortlane.abi.state_description import DESCRIPTOR_WORDS, DIMENSION_WORDS, WORD, Reference, Storage
from fortlane.pickling.symbols import Key, Symbols
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Array, Pin

OBJECTS: Key = ("", "")  # the key of the objects that are pickled, in place of a static variable's
_libc = ctypes.CDLL(None)


class Uncopyable(Exception):
    """Some memory cannot be carried to another process. The message says why."""


class Link(NamedTuple):
    """The word at `offset` of the part `source` refers to `target_offset` of `target`.

    A part is a root or a symbol by its key, or an allocation by its number.
    """

    source: Key | int
    offset: int
    target: Key | int | None  # None for a null address
    target_offset: int = 0


@dataclass
class Image:
    """The bytes of some `roots`, and of the `blocks` that they lead to. Zeros are given by their count alone.

    `targets` has the blocks that only pointers refer to. With `has_pointers`, the roots may share memory.
    """

    roots: dict[Key, bytes | int] = field(default_factory=dict)
    blocks: list[bytes | int] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    has_pointers: bool = False

    def joined(self, other: Image) -> Image:
        """Return it with the roots of `other` that it lacks. Neither has pointers, so each block has one owner."""
        roots, blocks, links = dict(self.roots), list(self.blocks), list(self.links)
        kept: dict[Key | int, Key | int] = {key: key for key in other.roots if key not in roots}
        roots = other.roots | roots
        for link in other.links:  # the link to a block comes before those from it
            if link.source in kept:
                if isinstance(link.target, int):
                    kept[link.target] = len(blocks)
                    blocks.append(other.blocks[link.target])
                target = kept[link.target] if isinstance(link.target, int) else link.target
                links.append(link._replace(source=kept[link.source], target=target))
        return Image(roots, blocks, links)


def bytes_at(address: int, size: int) -> Array:
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)


def word_at(address: int) -> int:
    return ctypes.c_int64.from_address(address).value


def packed(address: int, size: int) -> bytes | int:
    content = bytes_at(address, size)
    return content.tobytes() if content.any() else size


def size_of(content: bytes | int) -> int:
    return content if isinstance(content, int) else len(content)


def put(library: Library, symbols: Symbols, image: Image, places: dict[Key, int]) -> list[Pin]:
    """Write the roots of an image at their `places`, with new allocations. Return a pin on each of its `targets`.

    An address within a static variable is that of the variable itself, wherever its value is written.
    """
    blocks = [library.glue.fortlane_allocate(size_of(content)) for content in image.blocks]
    if not all(blocks):
        for address in blocks:
            library.glue.fortlane_release(address)
        raise MemoryError(f"cannot allocate {sum(map(size_of, image.blocks))} bytes")
    parts = [*zip(blocks, image.blocks, strict=True), *((places[key], part) for key, part in image.roots.items())]
    for address, content in parts:
        if not isinstance(content, int):
            ctypes.memmove(address, content, len(content))
    for source, offset, target, target_offset in image.links:
        if target is None or isinstance(target, int):
            start = 0 if target is None else blocks[target]
        else:
            start = places[target] if target == OBJECTS else symbols.places[target][0]
        holder = blocks[source] if isinstance(source, int) else places[source]
        ctypes.c_int64.from_address(holder + offset).value = start + target_offset
    return [Pin(library, blocks[number]) for number in image.targets]


def references_in(symbols: Symbols, storage: Storage, address: int) -> Iterator[tuple[Reference, int]]:
    """Yield each allocatable, pointer and address in a variable or an object, with the address of its own word."""
    for reference in storage.references:
        start = address + reference.offset
        if reference.kind == "part":
            inner = symbols.state.types[reference.type]
            for element in range(start, start + reference.count * inner.bytes, inner.bytes):
                yield from references_in(symbols, inner, element)
        else:
            yield from ((reference, start + WORD * number) for number in range(reference.count))


class Target:
    """The memory that the allocatable or pointer `reference` at `place` refers to, which may be undefined."""

    def __init__(self, symbols: Symbols, reference: Reference, place: int) -> None:
        self.reference, self.place, self.address = reference, place, word_at(place)
        rank = reference.rank
        words = (ctypes.c_int64 * (DESCRIPTOR_WORDS + DIMENSION_WORDS * rank if rank else 1)).from_address(place)
        self.table_place = place + ctypes.sizeof(words) if reference.polymorphic else 0
        self.storage = symbols.state.types[reference.type] if reference.type else None
        self.element = self.storage.bytes if self.storage else reference.bytes
        self.is_defined, self._is_sized = True, bool(self.element)
        if self.address and reference.polymorphic:
            self._take_dynamic_type(symbols, word_at(self.table_place))
        if rank and not self.element:
            self.element = words[2]
        step = words[4] if rank and reference.kind == "pointer" else self.element
        dimensions = [words[DESCRIPTOR_WORDS + DIMENSION_WORDS * axis :][:DIMENSION_WORDS] for axis in range(rank)]
        self._axes = [(max(upper - lower + 1, 0), stride * step) for stride, lower, upper in dimensions]
        is_measured = rank and self.address and reference.kind == "allocatable" and not reference.polymorphic
        if is_measured and self.storage and self.element != words[2]:
            self.storage, self._is_sized = Storage(), False

    def _take_dynamic_type(self, symbols: Symbols, table: int) -> None:
        """gfortran names a type's table for the type, and keeps the size of an object in its second word."""
        found = symbols.around(table)
        if not found or "__vtab_" not in (name := found[0][1]):
            self.is_defined = False
            return
        module, _, rest = name.removeprefix("__").partition("_MOD_")
        size, spelt = word_at(table + WORD), rest.removeprefix("__vtab_")
        if spelt.partition("_")[0] in ("INTEGER", "REAL", "COMPLEX", "LOGICAL", "CHARACTER"):
            self._is_sized = not spelt.startswith("CHARACTER")
            self.storage, self.element = None, size * self._is_sized
            return
        known = symbols.state.types.get(f"{module}::{spelt.removeprefix(f'{module}_').lower()}")
        self.storage, self.element = known if known and known.bytes == size else Storage(), size
        self._is_sized = True

    def span(self) -> tuple[int, int]:
        """Return the first address and the end."""
        if self.reference.kind == "allocatable" and not self._is_sized:  # such as a string of deferred length
            return self.address, self.address + _libc.malloc_usable_size(ctypes.c_void_p(self.address))
        if not self.element and not self._is_sized:
            raise Uncopyable(f"the size of the target of the pointer `{self.reference.name}` is not known.")
        if not all(extent for extent, _ in self._axes):
            return self.address, self.address
        reaches = [(extent - 1) * step for extent, step in self._axes]
        low, high = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
        return self.address + low, self.address + high + self.element

    def elements(self) -> list[int]:
        """Return the address of each element, if it may hold addresses itself."""
        addresses = [self.address] if self.storage and self.storage.references else []
        for extent, step in self._axes:
            addresses = [address + number * step for address in addresses for number in range(extent)]
        return addresses


_libc.malloc_usable_size.restype = ctypes.c_size_t
