"""Take an image of static variables or of objects, with all that their allocatables and pointers lead to."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from fortlane.abi.state_description import WORD, Storage
from fortlane.pickling.images import OBJECTS, Image, Link, Target, Uncopyable, bytes_at, packed, references_in, word_at
from fortlane.pickling.symbols import Key, Static, Symbols
from fortlane.runtime.host.mappings import readable_memory


def image_of_statics(symbols: Symbols, statics: Iterable[Static]) -> Image:
    capture = _Capture(symbols, takes_statics=True)
    for static in statics:
        capture.add_static(static)
    return capture.finish()


def image_of_objects(symbols: Symbols, address: int, count: int, size: int, storage: Storage, title: str) -> Image:
    """Return the image of `count` adjacent objects of `size` bytes each."""
    capture = _Capture(symbols, takes_statics=False)
    capture.add_root(OBJECTS, address, count * size)
    if storage.bytes != size:
        capture.require_no_address(address, address + count * size, title)
    elif storage.references:
        capture.walk(storage, range(address, address + count * size, size), title)
    return capture.finish()


def _within(name: str, title: str) -> str:
    return title if f"`{name}`" in title else f"`{name}` in {title}"


class _Capture:
    """One walk. Roots and allocatables own their memory, so they come first, and pointers are looked up in them."""

    def __init__(self, symbols: Symbols, takes_statics: bool) -> None:
        self._symbols, self._takes_statics, self._image = symbols, takes_statics, Image()
        self._starts: list[int] = []
        self._owned: dict[int, tuple[int, Key | int]] = {}  # the end and the part, by the start
        self._words: dict[int, int | None] = {}  # the places that hold addresses, each with its own or None for a null
        self._allocatables: deque[tuple[Target, str]] = deque()
        self._pointers: deque[tuple[Target, str]] = deque()
        self._loose: list[tuple[int, int]] = []  # the targets of pointers that nothing else owns
        self._walked: set[tuple[int, int]] = set()

    def add_static(self, static: Static) -> None:
        if static.key in self._image.roots:
            return
        if static.is_thread_local:
            raise Uncopyable(f"{static.title} is threadprivate, so each thread has a value of its own.")
        self.add_root(static.key, static.address, static.size)
        if static.storage and not static.storage.bytes:
            self.require_no_address(static.address, static.address + static.size, static.title)
        elif static.storage:
            self.walk(static.storage, [static.address], static.title)

    def add_root(self, key: Key, address: int, size: int) -> None:
        self._image.roots[key] = packed(address, size)
        self._own(address, address + size, key)

    def _own(self, start: int, end: int, part: Key | int) -> None:
        insort(self._starts, start)
        self._owned[start] = end, part

    def _add_block(self, start: int, end: int) -> None:
        self._own(start, end, len(self._image.blocks))
        self._image.blocks.append(packed(start, end - start))

    def _part_at(self, address: int) -> tuple[Key | int, int] | None:
        if index := bisect_right(self._starts, address):
            start = self._starts[index - 1]
            if address < self._owned[start][0] or address == start:
                return self._owned[start][1], address - start
        return None

    def walk(self, storage: Storage, addresses: Iterable[int], title: str) -> None:
        for address in addresses:
            if (address, id(storage)) in self._walked:
                continue
            self._walked.add((address, id(storage)))
            for reference, place in references_in(self._symbols, storage, address):
                if reference.kind in ("procedure", "c_ptr"):
                    self._link_to_code(place, reference.kind == "procedure", _within(reference.name, title))
                    continue
                target = Target(self._symbols, reference, place)
                if target.table_place and self._symbols.around(table := word_at(target.table_place)):
                    self._words[target.table_place] = table
                if target.address:
                    (self._pointers if reference.kind == "pointer" else self._allocatables).append((target, title))

    def _link_to_code(self, place: int, is_procedure: bool, what: str) -> None:
        if not (address := word_at(place)):
            return
        found = self._symbols.around(address)
        if found and is_procedure and self._symbols.is_fortran(found[0]):
            self._words[place] = address
        elif self._is_readable(address, address + 1):  # any other is undefined
            if is_procedure:
                raise Uncopyable(f"{what} points to a Python function, or to other code without Fortran source.")
            raise Uncopyable(f"{what} holds an address in this process, and what lies there is not known.")

    def finish(self) -> Image:
        while self._allocatables or self._pointers:
            self._follow(*(self._allocatables or self._pointers).popleft())
        if self._loose and not self._takes_statics:
            self._require_targets_outside_modules()
        self._own_loose_targets()
        for place, address in self._words.items():
            if source := self._part_at(place):
                target = None if address is None else self._part_at(address) or self._symbols.around(address)
                self._image.links.append(Link(*source, *(target or (None, 0))))
        return self._image

    def _follow(self, target: Target, title: str) -> None:
        is_pointer, name = target.reference.kind == "pointer", target.reference.name
        is_sure = not is_pointer and not self._image.has_pointers
        is_valid = target.is_defined and (is_sure or self._is_readable(target.address, target.address))
        start, end = target.span() if is_valid else (0, 0)
        if not is_valid or not (is_sure or self._is_readable(start, end)):
            if not is_pointer:  # it lies behind an undefined pointer
                self._words[target.place] = None
            return
        self._words[target.place] = target.address
        self._image.has_pointers |= is_pointer
        if self._part_at(target.address):
            return
        if found := self._symbols.around(target.address):
            if (static := self._symbols.statics.get(found[0])) and not self._takes_statics:
                raise Uncopyable(f"its pointer `{name}` points into {static.title}, which belongs to this process.")
            if static:
                self.add_static(static)
            elif found[0] in self._symbols.variables:
                raise Uncopyable(f"{_within(name, title)} points to `{found[0][1]}`, which is not Fortran's variable.")
            return
        if is_pointer:
            self._loose.append((start, end))
        else:
            self._add_block(start, end)
        if target.storage and not target.storage.bytes:
            self.require_no_address(start, end, _within(name, title))
        elif target.storage:
            self.walk(target.storage, target.elements(), title)

    def _require_targets_outside_modules(self) -> None:
        """Refuse objects that point into an allocatable of a static variable, since the copy would not share it."""
        starts = sorted(start for start, _ in self._loose)
        statics = (static for static in self._symbols.statics.values() if not static.is_thread_local)
        pending = [(static.storage, static.address, static.title) for static in statics]
        for storage, address, title in pending:
            for reference, place in references_in(self._symbols, storage, address) if storage else ():
                if reference.kind == "allocatable" and (target := Target(self._symbols, reference, place)).address:
                    start, end = target.span()
                    if bisect_left(starts, start) != bisect_left(starts, end):
                        raise Uncopyable(f"one of its pointers points into {title}, which belongs to this process.")
                    pending += [(target.storage, element, title) for element in target.elements()]

    def _own_loose_targets(self) -> None:
        """Make one block of the targets that overlap. One that meets an owner's memory lies in it, or is undefined."""
        merged: list[list[int]] = []
        for start, end in sorted(self._loose):
            if self._part_at(start) or bisect_right(self._starts, start) != bisect_right(
                self._starts, max(end - 1, start)
            ):
                continue
            if merged and (start < merged[-1][1] or start == merged[-1][0]):
                merged[-1][1] = max(merged[-1][1], end)
            else:
                merged.append([start, end])
        for start, end in merged:
            self._image.targets.append(len(self._image.blocks))
            self._add_block(start, end)

    def require_no_address(self, start: int, end: int, title: str) -> None:
        """Refuse memory of unknown layout if any of its words could be an address."""
        words = bytes_at(start, (end - start) // WORD * WORD).view(np.uint64)
        words = words[(words >= 1 << 16) & (words < 1 << 56)]
        if words.size and (np.searchsorted(np.array(self._mapped, np.uint64), words, "right") % 2).any():
            raise Uncopyable(f"{title} seems to hold an address, and fortlane does not know its layout.")

    def _is_readable(self, start: int, end: int) -> bool:
        index = bisect_right(self._mapped, start)
        return index % 2 == 1 and start <= end <= self._mapped[index]

    @cached_property
    def _mapped(self) -> list[int]:
        """The start and the end of each stretch of readable memory, in one sorted list."""
        return [edge for span in readable_memory() for edge in (span.start, span.stop)]
