"""Reading and writing the members of a module, a COMMON block or an object, through the owner's probe."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fortlane.abi.description import Datum, Owner
from fortlane.abi.layouts import Operation
from fortlane.abi.names import python_name, tag_of
from fortlane.errors import FortranError
from fortlane.runtime.data import values
from fortlane.runtime.frames import Frame, Slot
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Block, exposure_of
from fortlane.runtime.public import missing
from fortlane.runtime.tasks import scheduler
from fortlane.runtime.tasks.claims import EVERYTHING, Claim, Data


class Members:
    """What all objects of one owner share."""

    def __init__(self, library: Library, owner: Owner, title: str) -> None:
        if owner.problem:
            raise owner.problem.error(title)
        self.library, self.owner, self.title = library, owner, title
        self.numbers = {python_name(member.name): number for number, member in enumerate(owner.members)}
        self._probe = library.symbol(owner.symbol) if owner.symbol else 0
        self._offsets: dict[int, Slot] = {}

    def ask(self, operation: Operation, number: int = 0, address: int = 0, data: Slot = Slot()) -> Slot:  # noqa: B008
        frame = Frame.of([Slot(address, operation, tag=number), data])
        self.library.call(self._probe, frame.address)
        return frame[1]

    def place(self, number: int, address: int) -> Slot:
        """Where a member is that is neither allocatable nor a pointer."""
        if number not in self._offsets:
            found = self.ask(Operation.DESCRIBE, number, address)
            self._offsets[number] = found._replace(address=found.address - address)
        slot = self._offsets[number]
        return Slot(slot.address + address, *slot[1:])


class Namespace:
    """A module or COMMON block. Fortran names cannot clash with its own, which start with `_`."""

    __slots__ = ("__weakref__", "_address", "_block", "_members", "_writeable")
    _members: Members
    _address: int
    _block: Block | None
    _writeable: bool

    def __init__(self, members: Members, address: int = 0, block: Block | None = None, writeable: bool = True) -> None:
        for name, value in (("_members", members), ("_address", address), ("_block", block), ("_writeable", writeable)):
            object.__setattr__(self, name, value)

    @property
    def _title(self) -> str:
        return self._members.title

    def _home(self, name: str) -> tuple[Namespace, str]:
        """Where a name is declared, and what it is called there."""
        return self, name

    def _find(self, name: str) -> tuple[int, Datum]:
        if name not in self._members.numbers:
            raise missing(self._title, name, dir(self))
        number = self._members.numbers[name]
        datum = self._members.owner.members[number]
        if datum.problem:
            raise datum.problem.error(f"`{name}`")
        return number, datum

    def _data(self, datum: Datum) -> Data:
        """By the name that compiler/bindings/footprints.py gives it."""
        library, owner = self._members.library, self._members.owner
        block = owner.name if any(owner is each for each in library.description.commons) else datum.common
        return Data({(library, f"{owner.name}::{datum.name}" if block is None else f"/{block}/")}, is_unplaced=True)

    def _in_turn(self, name: str, work: Callable[[], Any], writes: bool, alone: bool = False) -> Any:
        """Return `work()`, run under the library's lock once the tasks that conflict with this use have ended."""

        def locked() -> Any:
            with self._members.library:
                return work()

        if not scheduler.pending:
            return locked()
        datum = self._find(name)[1]
        # Whoever reads an array or an object gets a view, and may write through that.
        is_live = bool(datum.rank or datum.type) and datum.access != "parameter"
        claim = EVERYTHING if alone or datum.dynamic == "pointer" else Claim.on(self._data(datum), writes or is_live)
        return scheduler.in_turn(claim, locked)

    def _is_stale(self) -> bool:
        """Whether Fortran has deallocated this object, so that what it pointed to is gone."""
        return not self._members.owner.plain and self._block is not None and self._block.is_freed

    def _require_live(self, what: str) -> None:
        if self._is_stale():
            raise ValueError(f"{what} belongs to an object that Fortran has deallocated. Fetch the object again.")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        home, name = self._home(name)
        value = home._in_turn(name, partial(home._read, name), writes=False)
        if isinstance(value, np.ndarray) and not home._address and (exposure := exposure_of(value)):
            exposure.variable = home._members.library, f"{home._members.owner.name}::{home._find(name)[1].name}"
        return value

    def _read(self, name: str) -> Any:
        number, datum = self._find(name)
        members, library = self._members, self._members.library
        writeable = not datum.access and (self._writeable or datum.dynamic == "pointer")
        if not datum.dynamic:
            return values.read(library, datum, members.place(number, self._address), self._block, writeable)
        slot = Slot() if self._is_stale() else self._current(number, datum)
        block = Block(library, slot.address, self._block) if slot.address else None
        return values.read(library, datum, slot, block, writeable) if block else None

    def _current(self, number: int, datum: Datum) -> Slot:
        slot = self._members.ask(Operation.DESCRIBE, number, self._address)
        is_checked = datum.dynamic == "pointer" and slot.address and all(slot.shape)
        if is_checked and not self._members.library.glue.fortlane_is_mapped(slot.address):
            cause = f"the pointer `{datum.name}` of {self._title} is undefined, or its target has been deallocated."
            raise FortranError(cause, remedy="Assign None to it, or nullify it in Fortran.")
        return slot

    def _assignable(self, name: str) -> tuple[int, Datum, str]:
        number, datum = self._find(name)
        what = f"`{name}` of {self._title}"
        if datum.access or not self._writeable:
            reason = {"parameter": "a parameter", "protected": "protected", "": "part of a read-only object"}
            raise AttributeError(f"{what} is {reason[datum.access]}, so it cannot be assigned.")
        self._require_live(what)
        if datum.rank or datum.type or datum.dynamic:
            self._members.library.reclaim()
        return number, datum, what

    def __setattr__(self, name: str, value: object) -> None:
        home, name = self._home(name)
        home._in_turn(name, partial(home._write, name, value), writes=True, alone=not isinstance(value, int | float))

    def _write(self, name: str, value: object) -> None:
        members, library = self._members, self._members.library
        number, datum, what = self._assignable(name)
        if datum.dynamic and value is None:
            uninterrupted(partial(self._free, number, datum))
            return
        source = values.accept(library, datum, value, what)
        if not datum.dynamic:
            values.write(library, datum, members.place(number, self._address), source, what)
            return
        slot = self._current(number, datum)
        wanted = values.allocation(datum, source, value)
        if not datum.rank or wanted.shape or not slot.address:
            values.require_rank(datum, wanted.shape, what)
            resized = wanted.shape != slot.shape or (datum.deferred_length and wanted.length != slot.length)
            if not slot.address or resized or (datum.polymorphic and wanted.tag != slot.tag):
                source = values.detached(library, datum, source, what)
                uninterrupted(lambda: values.write(library, datum, self._allocate(number, datum, wanted), source, what))
                return
        values.write(library, datum, slot, source, what)

    def _free(self, number: int, datum: Datum) -> None:
        # A pointer's target may be static, or shared with other pointers, unless Python allocated it.
        members = self._members
        address = members.ask(Operation.DESCRIBE, number, self._address).address
        own = members.library.own_targets.pop(address, None)
        if address and (datum.dynamic == "allocatable" or (own and not own.is_freed)):
            members.ask(Operation.DEALLOCATE, number, self._address)
        elif address:
            members.ask(Operation.NULLIFY, number, self._address)

    def _allocate(self, number: int, datum: Datum, wanted: Slot) -> Slot:
        self._free(number, datum)
        self._members.ask(Operation.ALLOCATE, number, self._address, wanted)
        slot = self._current(number, datum)
        if datum.dynamic == "pointer":
            _note_target(self._members.library, slot.address)
        values.clear(self._members.library, datum, slot)
        return slot

    def __dir__(self) -> list[str]:
        return list(self._members.numbers)

    def __repr__(self) -> str:
        return f"<{self._title}: {', '.join(map(self._brief, self._members.numbers)) or 'no public data'}>"

    def _brief(self, name: str) -> str:
        datum = self._members.owner.members[self._members.numbers[name]]
        # A pointer may be undefined, and a list of objects endless.
        if datum.problem or datum.dynamic == "pointer" or (datum.base == "derived" and not datum.rank):
            return name
        value = getattr(self, name)
        return (
            f"{name}[{', '.join(map(str, value.shape))}]" if datum.rank and value is not None else f"{name}={value!r}"
        )


def _note_target(library: Library, address: int) -> None:
    """The pin keeps the address from being used again, by memory that is not Python's to free."""
    targets = library.own_targets
    if len(targets) < 64 or len(targets).bit_count() == 1:
        for freed in [key for key, block in targets.items() if block.is_freed]:
            del targets[freed]
    targets[address] = Block(library, address)


def allocate(owner: object, name: str, *bounds: int | tuple[int, int]) -> Any:
    """Allocate a member anew, zeroed, and return it. Each dimension is an extent, or a pair of inclusive bounds."""
    if not isinstance(owner, Namespace):
        raise TypeError(f"allocate() takes a module or an object of a derived type, not {type(owner).__name__}.")
    owner, name = owner._home(name)
    return owner._in_turn(name, partial(_allocate_with, owner, name, bounds), writes=True)


def _allocate_with(owner: Namespace, name: str, bounds: tuple[Any, ...]) -> Any:
    number, datum, what = owner._assignable(name)
    if not datum.dynamic or datum.deferred_length:
        raise TypeError(f"{what} {'needs a length' if datum.dynamic else 'is not allocatable'}. Assign a value.")
    pairs = [tuple(map(operator.index, bound if np.iterable(bound) else (1, bound))) for bound in bounds]
    if len(pairs) != datum.rank or any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"{what} has rank {datum.rank}. Give an extent or (lower, upper) for each dimension.")
    shape = tuple(max(upper - lower + 1, 0) for lower, upper in pairs)
    if max([math.prod(shape), *(abs(bound) for pair in pairs for bound in pair)]) >= 1 << 48:
        raise ValueError(f"the bounds of {what} are too large.")
    wanted = Slot(shape=shape, lower=tuple(pair[0] for pair in pairs), tag=tag_of(datum.type))
    uninterrupted(partial(owner._allocate, number, datum, wanted))
    return getattr(owner, name)
