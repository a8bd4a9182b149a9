"""Read and write the members of a module, a COMMON block or an object, through the generated probe of their owner."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from fortlane.abi.description import Owner
from fortlane.abi.layouts import FastCallRule, FastVariable, Operation
from fortlane.abi.names import python_name, storage_name, tag_of
from fortlane.errors import FortranError
from fortlane.runtime.access import Tracked, make_current
from fortlane.runtime.data.codecs import codec
from fortlane.runtime.data.fast_paths import FastVariables, add_view, number_rule
from fortlane.runtime.data.values import Accessor, Catalogue, require_rank
from fortlane.runtime.frames import Frame, Slot
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Array, Pin, base_of, view
from fortlane.runtime.public import missing
from fortlane.runtime.tasks.access_sets import MemorySet

_own_targets: dict[tuple[Library, int], Pin] = {}  # what Python has allocated for Fortran's pointers


class Members:
    """The members of `owner`, which messages call `title`."""

    def __init__(self, types: Catalogue, owner: Owner, title: str) -> None:
        if owner.problem:
            raise owner.problem.error(title)
        self.types, self.owner, self.title = types, owner, title
        self.library = library = types.library
        self.numbers = {python_name(member.name): number for number, member in enumerate(owner.members)}
        self.accessor = cache(lambda number: types.accessor(owner.members[number]))
        self.fast_variables: Callable[[Any], FastVariables] = cache(partial(FastVariables, library))  # by class
        self.probe = library.symbol(owner.symbol) if owner.symbol else 0
        self._offsets: dict[int, Slot] = {}

    def ask(self, operation: Operation, number: int = 0, address: int = 0, data: Slot = Slot()) -> Slot:  # noqa: B008
        """Run `operation` with `data` on member `number` of the object at `address`, and return the probe's answer."""
        frame = Frame.of([Slot(address, operation, tag=number), data])
        self.library.call(self.probe, frame.address)
        return frame[1]

    def place(self, number: int, address: int) -> Slot:
        """Return where member `number` of the object at `address` is. It is neither allocatable nor a pointer."""
        if number not in self._offsets:
            found = self.ask(Operation.DESCRIBE, number, address)
            self._offsets[number] = found._replace(address=found.address - address)
        slot = self._offsets[number]
        return Slot(slot.address + address, *slot[1:])


class Namespace:
    """A module, a COMMON block or an object. Fortran names cannot clash with its own, which start with `_`."""

    __slots__ = ("__weakref__", "_address", "_block", "_fast", "_members", "_writeable")
    _members: Members
    _address: int
    _block: Pin | None
    _writeable: bool
    _fast: FastVariables

    def __init__(self, members: Members, address: int = 0, block: Pin | None = None, writeable: bool = True) -> None:
        assign = object.__setattr__
        assign(self, "_members", members)
        assign(self, "_address", address)
        assign(self, "_block", block)
        assign(self, "_writeable", writeable)
        assign(self, "_fast", fast := members.fast_variables(type(self)))
        assign(self, "__class__", fast.kind)

    @property
    def _title(self) -> str:
        return self._members.title

    def _variable(self, name: str) -> VariableUse:
        number = self._members.numbers.get(name)
        is_code = number is not None and self._members.owner.members[number].base == "procedure"
        return (ProcedureUse if is_code else VariableUse)(self, name)

    def _is_stale(self) -> bool:
        """Return whether Fortran has deallocated this object, so that what it pointed to is gone."""
        return not self._members.owner.plain and self._block is not None and self._block.is_freed

    def _require_live(self, what: str) -> None:
        if self._is_stale():
            raise ValueError(f"{what} belongs to an object that Fortran has deallocated. Fetch the object again.")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        variable = self._variable(name)
        # Whoever reads an array or an object gets a view, and may write through that.
        is_view = bool(variable.datum.rank or variable.datum.type) and variable.datum.access != "parameter"
        value = make_current(variable, is_view, variable.read)
        variable.add_fast_path(self._fast, name, value)
        return value

    def __setattr__(self, name: str, value: object) -> None:
        variable = self._variable(name)
        variable.reaches_anything |= not isinstance(value, int | float)
        make_current(variable, True, partial(variable.write, value))
        variable.add_fast_path(self._fast, name, None)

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
        is_array = datum.rank and value is not None
        return f"{name}[{', '.join(map(str, value.shape))}]" if is_array else f"{name}={value!r}"


class VariableUse(Tracked):
    """The member `name` of `namespace`, for one use. Run its methods through `make_current`."""

    __slots__ = ("datum", "members", "name", "namespace", "number", "reaches_anything", "slot")

    def __init__(self, namespace: Namespace, name: str) -> None:
        members = namespace._members
        if (number := members.numbers.get(name)) is None:
            raise missing(members.title, name, dir(namespace))
        self.namespace, self.members, self.name, self.number = namespace, members, name, number
        self.datum = datum = members.owner.members[number]
        if datum.problem:
            raise datum.problem.error(f"`{name}`")
        self.reaches_anything = datum.dynamic == "pointer"
        self.slot = Slot()  # where it was last found

    @property
    def accessor(self) -> Accessor[Any]:
        return self.members.accessor(self.number)

    def _add_to(self, memory: MemorySet) -> None:
        memory.is_everything |= self.reaches_anything
        if isinstance(self.namespace, Tracked):  # an object counts as a whole
            self.namespace._add_to(memory)
        else:
            memory.names.add(self._footprint_name())
            memory.is_unplaced = True

    def _footprint_name(self) -> tuple[Library, str]:
        """Return the name by which the footprints of routines know this variable."""
        library, owner = self.members.library, self.members.owner
        block = owner.name if any(owner is common for common in library.description.commons) else self.datum.common
        return library, storage_name(owner.name, self.datum.name, block)

    def read(self) -> object:
        namespace, members, datum = self.namespace, self.members, self.datum
        writeable = not datum.access and (namespace._writeable or datum.dynamic == "pointer")
        with members.library:
            if not datum.dynamic:
                value = self.accessor.read(self._place(), namespace._block, writeable)
            elif not namespace._is_stale() and (slot := self._target()).address:
                value = self.accessor.read(slot, Pin(members.library, slot.address, namespace._block), writeable)
            else:
                return None
        return self._named(value) if isinstance(value, np.ndarray) else value

    def _named(self, array: Array) -> Array:
        # A pointer's target may go by any name.
        if not self.namespace._address and self.datum.dynamic != "pointer" and (base := base_of(array)):
            base.variable = self.members.library, storage_name(self.members.owner.name, self.datum.name)
        return array

    def add_fast_path(self, fast: FastVariables, name: str, value: object) -> None:
        """Let C serve later uses under `name`, if it can. `value` is what has just been read, or None."""
        datum, slot, address = self.datum, self.slot, self.namespace._address
        is_fixed = not address and not datum.dynamic
        if is_fixed and datum.type and not datum.rank and value is not None:
            fast.add(name, FastVariable(), FastCallRule(code=ord("o")))[None] = value
        if (datum.dynamic and not datum.rank) or (address and getattr(self.namespace, "_fast_call_args", None) is None):
            return
        is_string = datum.base == "character" and not datum.rank and slot.length
        string_rule = FastCallRule(code=ord("S"), bytes=slot.length, written=not datum.access) if is_string else None
        if rule := string_rule or number_rule(datum, written=not datum.access):
            probe, is_pointer = 0 if is_fixed else self.members.probe, datum.dynamic == "pointer"
            views = fast.add(
                name, FastVariable(bool(address), slot.address - address, probe, self.number, is_pointer), rule
            )
            if datum.rank and slot.address:
                spare = view(slot, codec(datum.base, datum.kind).dtype, None, not datum.access)
                add_view(views, None if is_fixed else slot, self._named(spare))

    def write(self, value: object) -> None:
        """Assign `value`. If it is allocatable or a pointer, None frees it, and a new shape allocates it anew."""
        datum, accessor = self.datum, self.accessor
        with self.members.library:
            what = self._prepare_change()
            if datum.dynamic and value is None:
                uninterrupted(self._free)
                return
            if value is not None and (value := self.members.types.assign_other(datum, self.read, value)) is None:
                return
            source = accessor.accept(value, what)
            if not datum.dynamic:
                accessor.write(self._place(), source, what)
                return
            slot, wanted = self._target(), accessor.allocation(source, value)
            if not datum.rank or wanted.shape or not slot.address:
                require_rank(datum, wanted.shape, what)
                has_length = datum.deferred_length or (datum.unlimited and wanted.length)
                resized = wanted.shape != slot.shape or (has_length and wanted.length != slot.length)
                if not slot.address or resized or (datum.polymorphic and wanted.tag != slot.tag):
                    source = accessor.detached(source, what)
                    uninterrupted(lambda: accessor.write(self._allocate(wanted), source, what))
                    return
            accessor.write(slot, source, what)

    def allocate(self, bounds: tuple[Any, ...]) -> object:
        """Allocate it anew with `bounds`, as `fortlane.allocate` takes them, and return it."""
        datum = self.datum
        with self.members.library:
            what = self._prepare_change()
            if not datum.dynamic or datum.deferred_length or datum.base in ("any", "procedure"):
                fault = (
                    "needs a length"
                    if datum.deferred_length
                    else "needs a type"
                    if datum.unlimited
                    else "is not allocatable"
                )
                raise TypeError(f"{what} {fault}. Assign a value.")
            pairs = [tuple(map(operator.index, bound if np.iterable(bound) else (1, bound))) for bound in bounds]
            if len(pairs) != datum.rank or any(len(pair) != 2 for pair in pairs):
                raise ValueError(f"{what} has rank {datum.rank}. Give an extent or (lower, upper) for each dimension.")
            shape = tuple(max(upper - lower + 1, 0) for lower, upper in pairs)
            if max([math.prod(shape), *(abs(bound) for pair in pairs for bound in pair)]) >= 1 << 48:
                raise ValueError(f"the bounds of {what} are too large.")
            wanted = Slot(shape=shape, lower=tuple(pair[0] for pair in pairs), tag=tag_of(datum.type))
            uninterrupted(partial(self._allocate, wanted))
            return self.read()

    def _ask(self, operation: Operation, data: Slot = Slot()) -> Slot:  # noqa: B008
        return self.members.ask(operation, self.number, self.namespace._address, data)

    def _place(self) -> Slot:
        self.slot = self.members.place(self.number, self.namespace._address)
        return self.slot

    def _target(self) -> Slot:
        """Return where an allocatable or a pointer refers to now."""
        slot = self.slot = self._ask(Operation.DESCRIBE)
        is_checked = self.datum.dynamic == "pointer" and slot.address and all(slot.shape)
        if is_checked and not self.members.library.glue.fortlane_is_mapped(slot.address):
            what = f"the pointer `{self.datum.name}` of {self.members.title}"
            cause = f"{what} is undefined, or its target has been deallocated."
            raise FortranError(cause, remedy="Assign None to it, or nullify it in Fortran.")
        return slot

    def _prepare_change(self) -> str:
        """Check that it may be assigned, take what that may free from the GPU, and return its name for messages."""
        datum, what = self.datum, f"`{self.name}` of {self.members.title}"
        if datum.access or not self.namespace._writeable:
            reason = {"parameter": "a parameter", "protected": "protected", "": "part of a read-only object"}
            raise AttributeError(f"{what} is {reason[datum.access]}, so it cannot be assigned.")
        self.namespace._require_live(what)
        if datum.rank or datum.type or datum.dynamic:
            make_current(self.members.library)
        return what

    def _free(self) -> None:
        # A pointer's target may be static, or shared with other pointers, unless Python allocated it.
        if address := self._ask(Operation.DESCRIBE).address:
            own = _own_targets.pop((self.members.library, address), None)
            may_free = self.datum.dynamic == "allocatable" or (own and not own.is_freed)
            self._ask(Operation.DEALLOCATE if may_free else Operation.NULLIFY)

    def _allocate(self, wanted: Slot) -> Slot:
        self._free()
        self._ask(Operation.ALLOCATE, wanted)
        slot = self._target()
        if self.datum.dynamic == "pointer":
            _note_target(self.members.library, slot.address)
        self.accessor.clear(slot)
        return slot


class ProcedureUse(VariableUse):
    """A procedure pointer, for one use."""

    __slots__ = ()

    def read(self) -> object:
        with self.members.library:
            self.namespace._require_live(f"`{self.name}`")
            address = self._target().address
        return self.members.types.pointers.pointer(self.datum, address, self.namespace) if address else None

    def write(self, value: object) -> None:
        with self.members.library:
            address = self.members.types.pointers.address(self.datum, value, self._prepare_change())
            self._ask(Operation.ALLOCATE, Slot(address))


def _note_target(library: Library, address: int) -> None:
    """Pin a target that Python has allocated, so that no memory that is not Python's to free gets its address."""
    if len(_own_targets) < 64 or len(_own_targets).bit_count() == 1:
        for key, block in list(_own_targets.items()):
            if key[0] is library and block.is_freed:
                del _own_targets[key]
    _own_targets[library, address] = Pin(library, address)


def allocate(owner: object, name: str, *bounds: int | tuple[int, int]) -> Any:
    """Allocate an allocatable or pointer variable anew, filled with zeros, with any lower bounds.

    Args:
        owner: A module, such as `k.modules.fields`, or an object of a derived type.
        name: The name of the variable in `owner`.
        *bounds: For each dimension, an extent or a pair of inclusive bounds `(lower, upper)`.

    Returns:
        The variable as reading it gives it, which for an array is a view of the new memory.

    Raises:
        TypeError: `owner` is neither a module nor an object, or the variable is not allocatable, or needs a length or a
            type.
        AttributeError: `owner` has no such variable.
        ValueError: The bounds do not match the variable's rank, or are too large.
    """
    if not isinstance(owner, Namespace):
        raise TypeError(f"allocate() takes a module or an object of a derived type, not {type(owner).__name__}.")
    variable = owner._variable(name)
    return make_current(variable, True, partial(variable.allocate, bounds))
