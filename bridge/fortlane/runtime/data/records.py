"""Derived types, their objects, and arrays of them."""

from __future__ import annotations

import ctypes
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from fortlane.abi.description import Callee, Datum, Owner
from fortlane.abi.layouts import FastCallArgs, Operation
from fortlane.abi.names import BINARY, COMPARISONS, UNARY, operator_method, python_name, tag_of
from fortlane.errors import FortranError
from fortlane.runtime.access import Tracked, make_current
from fortlane.runtime.data.codecs import codec, summary
from fortlane.runtime.data.members import Members, Namespace
from fortlane.runtime.data.mpi_handles import unwrapped
from fortlane.runtime.data.unlimited import UnlimitedAccessor
from fortlane.runtime.data.values import Accessor, IntrinsicAccessor, ProcedurePointers, require_shape
from fortlane.runtime.frames import Slot
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import (
    Array,
    Pin,
    base_of,
    contiguous,
    extent_of,
    lower_bounds,
    note_user_view,
    read_only,
    view,
)
from fortlane.runtime.public import Public
from fortlane.runtime.tasks.access_sets import MemorySet


class Types(dict[str, "RecordType"]):
    """The derived types of `library` by key, each set up on first use.

    `make_method` turns a type-bound procedure into what binds it to an object, and `operate` applies a defined operator
    to some operands. Both make calls, which are a layer above this one. So do the `pointers`.
    """

    pointers: ProcedurePointers

    def __init__(
        self,
        library: Library,
        make_method: Callable[[Callee], Callable[[Record], object]],
        operate: Callable[[str, Sequence[Any]], object],
    ) -> None:
        self.library, self.make_method, self.operate = library, make_method, operate
        self.keys_by_tag = {tag_of(key): key for key in library.description.types}

    def __missing__(self, key: str) -> RecordType:
        return self.setdefault(key, RecordType(self, key))

    def members(self, owner: Owner, title: str) -> Members:
        return Members(self, owner, title)

    def accessor(self, datum: Datum) -> Accessor[Any]:
        if datum.base == "any":
            return UnlimitedAccessor(self, datum)
        return DerivedAccessor(self, datum) if datum.base == "derived" else IntrinsicAccessor(self.library, datum)

    def assign_other(self, datum: Datum, read: Callable[[], object], value: object) -> object:
        """Run the defined assignment of a `value` of another type to the variable that `read` gives, if there is one.

        Return the value that is left to be stored, or None if the variable has been changed in place.
        """
        known, kind = self.library.description.types, value._type if isinstance(value, Objects) else None
        is_own = kind and datum.type in (kind.key, *kind.owner.ancestors * datum.polymorphic)
        may_be_defined = (datum.type and known[datum.type].assigns) or (kind and kind.owner.assigns)
        if is_own or not may_be_defined or datum.unlimited:
            return value
        if (target := (current := read())) is None and not datum.rank:  # it is not allocated yet
            target = self[datum.type]() if datum.type else None
        if target is None or (result := self.operate("=", (target, value))) is NotImplemented:
            return value
        return target if current is None else result

    def dynamic(self, datum: Datum, slot: Slot) -> RecordType:
        """Return the dynamic type of the value of `datum` that lies at `slot`."""
        if datum.polymorphic and slot.tag not in self.keys_by_tag:
            raise TypeError(f"the dynamic type of `{datum.name}` is not one that Python can see.")
        return self[self.keys_by_tag[slot.tag] if datum.polymorphic else datum.type]


class DerivedAccessor:
    """The Accessor of objects and of arrays of them."""

    def __init__(self, types: Types, datum: Datum) -> None:
        self.types, self.datum = types, datum

    def read(self, slot: Slot, block: Pin | None, writeable: bool = True) -> Record | Records:
        kind = self.types.dynamic(self.datum, slot)
        return kind.array_at(slot, block, writeable) if slot.shape else Record(kind, slot.address, block, writeable)

    def accept(self, value: object, what: str) -> Records:
        make_current(value := unwrapped(self.types.library, self.datum, value, what, self.types))
        return self.types[self.datum.type].accept(value, what, self.datum.polymorphic)

    def allocation(self, source: Records, value: object) -> Slot:
        return Slot(shape=source.shape, tag=tag_of(source._type.key))

    def detached(self, source: Records, what: str) -> Records:
        return source.copy()

    def write(self, slot: Slot, source: Records, what: str) -> None:
        require_shape(self.datum, slot, source.shape, what)
        self.types.dynamic(self.datum, slot).array_at(slot, None).assign(source, what, is_defined=True)

    def clear(self, slot: Slot) -> None:
        self.types.dynamic(self.datum, slot).initialise(slot)


class RecordType(Public):
    """A derived type, such as `k.types.grid_type`, which makes objects and arrays of them."""

    _public = ("array",)

    def __init__(self, types: Types, key: str) -> None:
        self.types, self.library, self.key, self.owner = types, types.library, key, types.library.description.types[key]
        self.members = types.members(self.owner, f"type({self.owner.name})")
        self.methods = {python_name(method.name): types.make_method(method) for method in self.owner.methods}
        for callee in self.owner.operators:
            if (name := operator_method(callee.name)) and name not in self.members.numbers:
                self.methods.setdefault(name, partial(partial, self._operate, callee.name))

    def _operate(self, symbol: str, *operands: object) -> object:
        if (result := self.types.operate(symbol, operands)) is NotImplemented:
            raise TypeError(f"Fortran's `{symbol}` does not take {' and '.join(map(summary, operands))}.")
        return result

    @cached_property
    def _blank(self) -> Slot:
        """An object with the default values."""
        if not self.owner.symbol:
            raise TypeError(f"{self.members.title} is abstract. Use a type that extends it.")
        return self.members.ask(Operation.BLANK)

    @cached_property
    def lineage(self) -> tuple[int, tuple[Owner, ...]]:
        """Its tag, and the types that it extends."""
        known = self.library.description.types
        return tag_of(self.key), tuple(known[key] for key in self.owner.ancestors if key in known)

    @cached_property
    def bytes(self) -> np.dtype[Any]:
        return np.dtype(f"V{max(self._blank.length, 1)}")

    def new(self) -> Record:
        """Return an object with the default values."""
        block = Pin.allocate(self.library, self.bytes.itemsize, self._destroy_one)
        ctypes.memmove(block.address, self._blank.address, self._blank.length)
        return Record(self, block.address, block, True)

    @cached_property
    def _destroy_one(self) -> Callable[[int], object]:
        return self.destroyer(())

    def __call__(self, /, **members: object) -> Record:
        """Make an object of this type. It is finalised and freed with its last reference.

        Args:
            **members: The values of some members, by name. The others have the type's default values.

        Returns:
            The new object.

        Raises:
            TypeError: The type is abstract or has no such member, or a value does not convert.
        """
        record = self.new()
        for name, value in members.items():
            if name not in self.members.numbers:
                raise TypeError(
                    f"{self.members.title} has no member `{name}`. It has {', '.join(self.members.numbers)}."
                )
            setattr(record, name, value)
        return record

    def array(self, shape: int | tuple[int, ...]) -> Records:
        """Make an array of objects, with the type's default values.

        Args:
            shape: The array's length, or a tuple of its extents.

        Returns:
            The new array, in Fortran order.

        Raises:
            TypeError: The type is abstract, or an extent is not an integer.
            ValueError: An extent is negative, or the array is too large.
        """
        shape = tuple(map(operator.index, shape if isinstance(shape, tuple) else (shape,)))
        size = math.prod(shape)
        if min(shape, default=0) < 0 or size * self.bytes.itemsize >= 1 << 62:
            raise ValueError(f"{shape} is not a possible shape for an array of {self.members.title}.")
        block = Pin.allocate(self.library, size * self.bytes.itemsize, self.destroyer(shape))
        slot = contiguous(block.address, self.bytes.itemsize, shape)
        self.initialise(slot)
        return self.array_at(slot, block)

    def destroyer(self, shape: tuple[int, ...]) -> Callable[[int], object]:
        """Return what deallocates an array of `shape` as Fortran does, with final procedures and members."""
        data = Slot(shape=(math.prod(shape),) if shape else ())
        return partial(self.members.ask, Operation.DESTROY, 0, data=data)

    def initialise(self, slot: Slot) -> None:
        if self._blank.length:
            view(slot, self.bytes, None)[...] = view(self._blank, self.bytes, None)

    def array_at(self, slot: Slot, block: Pin | None, writeable: bool = True) -> Records:
        return Records(self, view(slot, self.bytes, block, writeable), block)

    def offsets(self) -> dict[str, Slot]:
        """Return where each member that is stored in the object itself lies, from the object's start."""
        start, members = self._blank.address, self.owner.members
        stored = {
            name: n for name, n in self.members.numbers.items() if not members[n].dynamic and not members[n].problem
        }
        places = {name: self.members.place(number, start) for name, number in stored.items()}
        return {name: slot._replace(address=slot.address - start) for name, slot in places.items()}

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The structured dtype with this type's layout. NumPy keeps a member's dimensions in reverse order."""
        if not self.owner.plain:
            raise TypeError(f"{self.members.title} has allocatable or pointer members, so it has no structured dtype.")
        fields: dict[str, tuple[np.dtype[Any], int]] = {}
        end = 0
        for name, slot in [*self.offsets().items(), ("", Slot(self._blank.length))]:
            if self.owner.hides and slot.address > end:  # NumPy would not copy an unnamed gap
                fields[f"_private_{end}"] = (np.dtype(f"V{slot.address - end}"), end)
            if name:
                datum = self.owner.members[self.members.numbers[name]]
                inner = self.types[datum.type].dtype if datum.type else None
                element = inner or codec(datum.base, datum.kind).storage(slot.length)
                fields[name] = (np.dtype((element, slot.shape[::-1])) if slot.shape else element, slot.address)
                end = slot.address + slot.length * math.prod(slot.shape)
        formats, offsets = [field[0] for field in fields.values()], [field[1] for field in fields.values()]
        size = self.bytes.itemsize
        return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})

    def accept(self, value: object, what: str, polymorphic: bool = False) -> Records:
        """Return an object, an array or list of them, or a structured array as Records, in place if possible.

        `what` names the `value` in messages. If `polymorphic`, it may be of a type that extends this one.
        """
        if isinstance(value, Record):
            slot = Slot(value._address, value._type.bytes.itemsize)
            value = value._type.array_at(slot, value._block, value._writeable)
        if isinstance(value, Records) and value._type.library is not self.library:
            raise TypeError(f"{what} belongs to another load, which has Fortran state of its own.")
        if isinstance(value, Records) and (
            value._type is self or (polymorphic and self.key in value._type.owner.ancestors)
        ):
            value.require_live(what)
            return value
        if isinstance(value, np.ndarray | np.void) and value.dtype.names and self.owner.plain:
            return Records(self, self._structured(np.asarray(value), what).view(self.bytes), None)
        if isinstance(value, list | tuple):
            kind = value[0]._type if polymorphic and value and isinstance(value[0], Record) else self
            made = kind.array(len(value))
            for index, item in enumerate(value):
                made[index : index + 1].assign(kind.accept(item, what), what)
            return self.accept(made, what, polymorphic)
        raise TypeError(f"{what} must be {self.members.title}, not {summary(value)}.")

    def _structured(self, given: Array, what: str) -> Array:
        if given.dtype == self.dtype:
            return given
        if sorted(given.dtype.names or ()) != sorted(self.dtype.names or ()):
            raise TypeError(f"{what} must have the fields {self.dtype.names}, not {given.dtype.names}.")
        make_current(given)
        made = np.zeros(given.shape, self.dtype, order="F")
        for name, number in self.members.numbers.items():
            datum, field, label = self.owner.members[number], given[name], f"field `{name}` of {what}"
            if field.shape != made[name].shape:
                raise ValueError(f"{label} must have shape {made[name].shape}, not {field.shape}.")
            if datum.type:
                made[name] = self.types[datum.type]._structured(field, label)
            else:
                coder = codec(datum.base, datum.kind)
                field = field != 0 if datum.base == "logical" else field
                made[name] = coder.encode(coder.accept(field, label), datum.length, label)
        return made

    def __repr__(self) -> str:
        return f"<Fortran {self.members.title}: {', '.join([*self.members.numbers, *self.methods])}>"


class Objects(Tracked):
    """An object or an array of them, with its type's operators. It hashes by identity, since its value can change."""

    __slots__ = ()
    _type: RecordType
    _block: Pin | None

    @property
    def __array_priority__(self) -> float:
        """Make `array * self` come here, where the type has operators."""
        return 1.0 if self._type.owner.operators else -1e6

    def _bytes(self) -> Array:
        raise NotImplementedError

    def _add_to(self, memory: MemorySet) -> None:
        memory.spans.append(extent_of(self._bytes()))
        memory.is_view |= self._block is None or self._block.destroy is None  # only Python's own lie outside variables
        memory.is_unplaced |= not self._type.owner.plain


def _operator(symbol: str, step: int = 1) -> Callable[..., object]:
    return lambda *operands: operands[0]._type.types.operate(symbol, operands[::step])


for _name, _symbol in (BINARY | COMPARISONS | UNARY).items():
    setattr(Objects, f"__{_name}__", _operator(_symbol))
for _name, _symbol in BINARY.items():
    setattr(Objects, f"__r{_name}__", _operator(_symbol, step=-1))


class Record(Namespace, Objects):
    """An object of a derived type, which a driver changes in place.

    Its members are attributes, which are read and assigned as module data is. Its type-bound procedures are methods,
    and its defined operators are Python's. `copy.copy` copies it as Fortran's assignment does.
    """

    __slots__ = ("_fast_call_args", "_type")
    _fast_call_args: FastCallArgs | None  # None if another thread could deallocate it, so that it needs the lock first

    def __init__(self, kind: RecordType, address: int, block: Pin | None, writeable: bool) -> None:
        super().__init__(kind.members, address, block, writeable)
        object.__setattr__(self, "_type", kind)
        held = None if kind.owner.plain else block
        is_steady = writeable and (held is None or held.destroy is not None)
        args = FastCallArgs(
            kind.owner, address, 0, 0, 0, None, None, None, held.address if held else None, *kind.lineage
        )
        object.__setattr__(self, "_fast_call_args", args if is_steady else None)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in self._type.methods:
            return self._type.methods[name](self)
        return super().__getattr__(name)

    def _bytes(self) -> Array:
        return view(Slot(self._address, self._type.bytes.itemsize), self._type.bytes, None)

    def _discard(self) -> None:
        """Let an object that nothing has used go without its final procedure. The C entry calls this."""
        assert self._block
        self._block.destroy = self._type.library.glue.fortlane_release

    def _live_address(self) -> int:
        """Return the address for a call from numba."""
        self._require_live("an argument")
        make_current(self)
        return self._address

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._type.methods]

    def __copy__(self) -> Record:
        """Return a copy, as Fortran's assignment makes it."""
        copied: Record = self._type.accept(self, "the object").copy(is_defined=True)[()]
        return copied

    def __deepcopy__(self, memo: object) -> Record:
        return self.__copy__()


class Records(Public, Objects):
    """An array of a derived type. Its elements are live objects, so `x[i].n = 4` changes the array.

    If the type has no allocatable or pointer member, `numpy.asarray(x)` gives a structured array and `x[:] = a` takes
    one.

    Attributes:
        shape: The array's extents.
    """

    _public = ("shape",)
    raw: Array
    shape: tuple[int, ...]
    ndim: int
    size: int

    def __init__(self, kind: RecordType, raw: Array, block: Pin | None) -> None:
        vars(self).update(_type=kind, raw=raw, _block=block, shape=raw.shape, ndim=raw.ndim, size=raw.size)

    @property
    def _title(self) -> str:
        return f"an array of {self._type.members.title}" if self.ndim else self._type.members.title

    def __setattr__(self, name: str, value: object) -> None:
        remedy = f'Assign x[i].{name}, or x["{name}"] for all elements.'
        raise AttributeError(f"`{name}` of {self._title} cannot be assigned. {remedy}")

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._type.dtype

    def require_live(self, what: str) -> None:
        Record(self._type, 0, self._block, False)._require_live(what)

    def __len__(self) -> int:
        return len(self.raw)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        self._prepare_use()
        raw = self.raw
        if base := base_of(raw):  # the view gets a base of its own, which tells how long it lives
            slot = Slot(raw.ctypes.data, raw.itemsize, raw.shape, lower_bounds(raw), raw.strides)
            raw = note_user_view(view(slot, raw.dtype, base.block, raw.flags.writeable))
        return np.array(raw.view(self.dtype), dtype, copy=copy)

    def _bytes(self) -> Array:
        return self.raw

    def _prepare_use(self) -> None:
        """Make the objects current, and whatever their members may refer to."""
        make_current(self, writes=True)
        if not self._type.owner.plain:
            with self._type.library:
                make_current(self._type.library)

    def _part(self, key: Any) -> Array | None:
        """Return the raw elements at `key`, or None if NumPy cannot give a view of them."""
        if type(key) is int:
            return self.raw[key, ...]
        keys = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(k, int | np.integer | slice | type(...)) and not isinstance(k, bool) for k in keys):
            return None
        return self.raw[keys if ... in keys else (*keys, ...)]

    def __getitem__(self, key: Any) -> Any:
        raw = self._part(key)
        if raw is None:
            make_current(key)
            picked = np.asarray(self)[key]
            return picked if isinstance(key, str) else read_only(picked)
        if raw.ndim:
            return Records(self._type, raw, self._block)
        address = self._type.library.address(raw)
        return Record(
            self._type, address, self._block or Pin(self._type.library, address, self.raw), raw.flags.writeable
        )

    def __setitem__(self, key: Any, value: object) -> None:
        what = "the value assigned"
        make_current((key, value))
        if isinstance(key, str):
            np.asarray(self)[key] = value
        elif (raw := self._part(key)) is None:
            np.asarray(self)[key] = np.asarray(self._type.accept(value, what))
        else:
            with self._type.library:
                part = Records(self._type, raw, self._block)
                datum = Datum(what, "derived", rank=part.ndim, type=self._type.key)
                if value is None or self._type.types.assign_other(datum, lambda: self[key], value) is not None:
                    part.assign(self._type.accept(value, what), what, is_defined=True)

    def assign(self, source: Records, what: str, is_defined: bool = False) -> None:
        """Copy each element of `source`, allocatable members included. `what` names it in messages.

        Where the user assigns, it `is_defined` as the type's own assignment says.
        """
        kind, is_defined = self._type, is_defined and self._type.owner.assigns
        if source.shape not in ((), self.shape):
            raise ValueError(f"{what} has shape {source.shape}, where {self.shape} is needed.")
        self._prepare_use()
        source._prepare_use()
        if kind.owner.plain and not is_defined:
            self.raw[...] = source.raw
            return
        if not self.raw.flags.writeable:
            raise ValueError(f"{self._title} is read-only here.")
        self.require_live("the target")
        # The source may be this array, or lie in a member that the assignment frees.
        is_own = source._block is None or source._block.destroy is not None
        is_apart = is_defined and is_own and not np.may_share_memory(self.raw, source.raw)
        uninterrupted(partial(self._assign_each, source if is_apart else source.copy(), is_defined))

    def _assign_each(self, source: Records, is_defined: bool) -> None:
        address, sources = self._type.library.address, np.broadcast_to(source.raw, self.shape)
        for index in np.ndindex(self.shape):
            target, data = address(self.raw[(*index, ...)]), Slot(address(sources[(*index, ...)]))
            pair = (
                Record(kind, place, None, True) for kind, place in ((self._type, target), (source._type, data.address))
            )
            if is_defined and self._type.types.operate("=", tuple(pair)) is not NotImplemented:
                continue
            try:
                self._type.members.ask(Operation.ASSIGN, 0, target, data)
            except FortranError as error:
                if error.cause.startswith("Error allocating"):  # a half-made copy shares members with its source
                    self._type.initialise(Slot(target, self.raw.itemsize))
                raise

    def copy(self, is_defined: bool = False) -> Records:
        self._prepare_use()
        made = self._type.array(self.shape)
        is_defined &= self._type.owner.assigns
        if self._type.owner.plain and not is_defined:
            made.raw[...] = self.raw
        else:
            with self._type.library:
                self.require_live("the array")
                made._assign_each(self, is_defined)
        return made

    def __repr__(self) -> str:
        return f"<{self._title}, shape {self.shape}>"
