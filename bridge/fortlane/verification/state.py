"""Everything that a call may write, as named arrays: its arguments, module data and COMMON blocks."""

from __future__ import annotations

import copy
import ctypes
import math
import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fortlane.abi.description import Datum, Owner
from fortlane.abi.layouts import Operation, View
from fortlane.abi.names import first_views
from fortlane.runtime.data.codecs import codec
from fortlane.runtime.data.members import Members
from fortlane.runtime.data.private_data import read_views
from fortlane.runtime.data.quadruple import is_quad
from fortlane.runtime.data.records import Record, Records, RecordType, Types
from fortlane.runtime.data.unlimited import as_found
from fortlane.runtime.frames import Slot
from fortlane.runtime.host.mappings import readable_memory
from fortlane.runtime.memory import Array, view
from fortlane.runtime.particles.container import Particles
from fortlane.runtime.particles.groups import Group


@dataclass(frozen=True)
class Value:
    """The value of a variable, with None for the `array` of an unallocated one. Its rows may be particles."""

    array: Array | None
    lower: tuple[int, ...] = ()
    by_particle: bool = False

    def digest(self) -> object:
        """Return what changes with the value. Each run hashes the whole state twice, so the hash must be a fast one."""
        import xxhash  # a bundle runs without it

        if self.array is None:
            return None
        flat = self.array.ravel(order="K")
        return self.array.shape, self.lower, xxhash.xxh3_128_digest(flat.view(np.uint8).data)

    def copy(self) -> Value:
        return self if self.array is None else replace(self, array=np.array(self.array))


class Snapshot:
    """The values of a state and its containers, to put back after a call, or after each of several like it."""

    def __init__(self, state: Mapping[str, Value], containers: Iterable[Particles]) -> None:
        live = (value for value in state.values() if value.array is not None and value.array.flags.writeable)
        self._values = [(value, value.copy()) for value in live]
        self._containers = [(container, copy.copy(container)) for container in containers]
        self._is_sifted = False

    def restore(self) -> None:
        for container, before in self._containers:
            container._storage.host_memory()[...] = before._storage.buffer
        if not self._is_sifted:
            self._values = [(value, saved) for value, saved in self._values if value.digest() != saved.digest()]
            self._is_sifted = True
        for value, saved in self._values:
            assert value.array is not None
            value.array[...] = saved.array


Named = Iterator[tuple[str, Value]]


class StateReader:
    """One pass over the state. The arrays are live views, except for the members of containers."""

    def __init__(self, types: Types) -> None:
        self.types, self.library = types, types.library
        self._particle_types = {container.type for container in self.library.description.containers}
        self._seen: set[tuple[str, int, tuple[int, ...]]] = set()
        self._pending: list[tuple[str, RecordType, Slot]] = []  # a linked list would exhaust the stack

    def everything(self, arguments: Mapping[str, Any]) -> dict[str, Value]:
        library, found = self.library, dict[str, Value]()
        for name, value in arguments.items():
            found.update(self._argument(name, value))
        description = library.description
        for prefix, owner in [
            *((f"{module.name}::", module) for module in description.modules),
            *((f"/{common.name}/", common) for common in description.commons),
        ]:
            if not owner.problem:
                found.update(self._members(prefix, self.types.members(owner, prefix), 0, [owner]))
        found |= self.followed()
        found["random_state"] = Value(np.frombuffer(memoryview(library.random_state), np.int64))
        return found

    def followed(self) -> dict[str, Value]:
        """Return the members of the objects that have been met, and of all that those lead to."""
        return {name: value for pending in self._pending for name, value in self._objects(*pending)}

    def _argument(self, name: str, value: Any) -> Named:
        if isinstance(value, Particles | Group):
            for member in value.keys():  # noqa: SIM118
                part = value[member]
                if isinstance(part, Group):
                    yield from self._argument(f"{name}%{member}", part)
                else:
                    yield f"{name}%{member}", Value(np.asarray(part), by_particle=True)
        elif isinstance(value, Record):
            self._follow(name, value._type, Slot(value._address, value._type.bytes.itemsize))
        elif isinstance(value, Records):
            raw = value.raw
            self._follow(name, value._type, Slot(raw.ctypes.data, raw.itemsize, raw.shape, (), raw.strides))
        elif isinstance(value, np.ndarray | np.generic | int | float | complex | str):
            array = np.asarray(value)
            array = array.view("V16") if is_quad(array.dtype) else array
            if array.dtype != object:
                yield from _fields(name, array, array.ndim == 1 and bool(array.dtype.names))
        elif value is None:
            yield name, Value(None)

    def _members(self, prefix: str, members: Members, address: int, lineage: list[Owner]) -> Named:
        for number, datum in enumerate(members.owner.members):
            if not datum.problem and datum.access != "parameter":
                slot = members.ask(Operation.DESCRIBE, number, address)
                yield from self.variable(prefix + datum.name, datum, slot)
        for owner in (ancestor for ancestor in lineage if ancestor.private):
            views = (View * first_views([datum.rank for datum in owner.private])[-1])(View(address))
            self.library.call(self.library.symbol(owner.private_symbol), ctypes.addressof(views))
            for datum, slot in zip(owner.private, read_views(ctypes.addressof(views), owner.private), strict=True):
                yield from self.variable(prefix + datum.name, datum, slot)

    def variable(self, name: str, datum: Datum, slot: Slot) -> Named:
        library = self.library
        if not slot.address or (datum.dynamic and not self._may_be_defined(slot)):
            yield name, Value(None)
        elif datum.base == "procedure":
            yield name, Value(np.array(slot.address))
        elif datum.base == "any":
            yield f"the type of {name}", Value(np.array(slot.tag))
            if slot.tag:
                yield from self.variable(name, as_found(self.types, datum, slot), slot)
        elif datum.type:
            yield name, Value(np.array(slot.shape, np.int64), slot.lower)  # so that a new allocation shows
            key = self.types.keys_by_tag.get(slot.tag, datum.type) if datum.polymorphic else datum.type
            if not library.description.types[key].problem:
                self._follow(name, self.types[key], slot)
        else:
            yield name, Value(view(slot, codec(datum.base, datum.kind).storage(slot.length), None), slot.lower)

    def _may_be_defined(self, slot: Slot) -> bool:
        """Return whether a target's elements lie apart in readable memory, since a pointer may be undefined."""
        if not all(slot.shape):
            return math.prod(filter(None, slot.shape)) * max(slot.length, 1) < 1 << 62
        start, size = slot.address, slot.length
        for step, stride, extent in sorted((abs(s), s, n) for s, n in zip(slot.strides, slot.shape, strict=True)):
            if step < size and (extent > 1 or not step):
                return False
            start, size = start + min(stride, 0) * (extent - 1), size + step * (extent - 1)
        place = bisect(self._readable, start, key=lambda span: span.start) - 1
        return place >= 0 and start + max(size, 1) <= self._readable[place].stop

    @cached_property
    def _readable(self) -> list[range]:
        return readable_memory()

    def _follow(self, name: str, kind: RecordType, slot: Slot) -> None:
        if (key := (kind.key, slot.address, slot.shape)) not in self._seen and kind.owner.symbol:
            self._seen.add(key)
            self._pending.append((_abridged(name), kind, slot))

    def _objects(self, name: str, kind: RecordType, slot: Slot) -> Named:
        if kind.owner.plain and not self._hides(kind.owner) and slot.length == kind.bytes.itemsize:
            by_particle = kind.key in self._particle_types and len(slot.shape) == 1
            yield from _fields(name, view(slot, kind.bytes, None).view(kind.dtype), by_particle)
            return
        lineage = [kind.owner, *(self.library.description.types[key] for key in kind.owner.ancestors)]
        for index in np.ndindex(slot.shape):
            address = slot.address + sum(n * stride for n, stride in zip(index, slot.strides, strict=True))
            yield from self._members(f"{name}{list(index) if index else ''}%", kind.members, address, lineage)

    def _hides(self, owner: Owner) -> bool:
        types = self.library.description.types
        return owner.hides or any(self._hides(types[member.type]) for member in owner.members if member.type)


def _abridged(name: str) -> str:
    """Spell four or more steps along a list as `%next*4`, since the names would otherwise take quadratic space."""
    counted = re.sub(r"(%\w+)\*(\d+)\1$", lambda found: f"{found[1]}*{int(found[2]) + 1}", name)
    return re.sub(r"(%\w+)\1\1\1$", r"\1*4", counted)


def _fields(name: str, array: Array, by_particle: bool) -> Named:
    """Yield an array member by member, since the gaps between members may hold anything."""
    if not array.dtype.names:
        yield name, Value(array, by_particle=by_particle)
    for member in array.dtype.names or ():
        field = array[member]
        in_fortran_order = field.transpose(*range(array.ndim), *reversed(range(array.ndim, field.ndim)))
        yield from _fields(f"{name}%{member}", in_fortran_order, by_particle)
