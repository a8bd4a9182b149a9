"""Derived types, their objects, and arrays of them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from fortlane.abi.description import Callee, Datum
from fortlane.abi.layouts import FastCallArgs, Operation
from fortlane.abi.names import python_name
from fortlane.errors import FortranError
from fortlane.runtime.access import make_current
from fortlane.runtime.data.codecs import codec, summary
from fortlane.runtime.data.members import Members, Namespace
from fortlane.runtime.data.operands import Operand
from fortlane.runtime.frames import Slot
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.registry import bring_home, holding
from fortlane.runtime.memory import (
    Array,
    Block,
    contiguous,
    exposure_of,
    extent_of,
    lend,
    lower_bounds,
    read_only,
    view,
)
from fortlane.runtime.tasks import scheduler
from fortlane.runtime.tasks.claims import Claim, Data

MethodMaker = Callable[[Library, Callee], Callable[..., Any]]


class Types(dict[str, "RecordType"]):
    """A library's types by key, each set up on first use."""

    def __init__(
        self, library: Library, make_method: MethodMaker, operate: Callable[[str, Sequence[Any]], Any]
    ) -> None:
        self.library, self.make_method, self.operate = library, make_method, operate

    def __missing__(self, key: str) -> RecordType:
        return self.setdefault(key, RecordType(self.library, key, self.make_method))


class RecordType:
    """A derived type. Calling it makes an object with the default values, and the members given by keyword."""

    def __init__(self, library: Library, key: str, make_method: MethodMaker) -> None:
        self.library, self.key, self.owner = library, key, library.description.types[key]
        self.members = Members(library, self.owner, f"type({self.owner.name})")
        self.methods = {python_name(method.name): make_method(library, method) for method in self.owner.methods}

    @cached_property
    def _blank(self) -> Slot:
        """An object with the default values."""
        if not self.owner.symbol:
            raise TypeError(f"{self.members.title} is abstract. Use a type that extends it.")
        return self.members.ask(Operation.BLANK)

    @cached_property
    def bytes(self) -> np.dtype[Any]:
        return np.dtype(f"V{max(self._blank.length, 1)}")

    def __call__(self, /, **members: object) -> Record:
        record: Record = self.array(())[()]
        for name, value in members.items():
            if name not in self.members.numbers:
                raise TypeError(
                    f"{self.members.title} has no member `{name}`. It has {', '.join(self.members.numbers)}."
                )
            setattr(record, name, value)
        return record

    def array(self, shape: int | tuple[int, ...]) -> Records:
        """A new array of objects with the default values."""
        shape = tuple(map(operator.index, shape if isinstance(shape, tuple) else (shape,)))
        size = math.prod(shape)
        if min(shape, default=0) < 0 or size * self.bytes.itemsize >= 1 << 62:
            raise ValueError(f"{shape} is not a possible shape for an array of {self.members.title}.")
        block = Block.allocate(self.library, size * self.bytes.itemsize, self.destroyer(shape))
        slot = contiguous(block.address, self.bytes.itemsize, shape)
        self.initialise(slot)
        return self.array_at(slot, block)

    def destroyer(self, shape: tuple[int, ...]) -> Callable[[int], object]:
        """Deallocates as Fortran does: final procedures run, and allocatable members go too."""
        data = Slot(shape=(math.prod(shape),) if shape else ())
        return partial(self.members.ask, Operation.DESTROY, 0, data=data)

    def add_to(self, data: Data, span: tuple[int, int], block: Block | None) -> Data:
        """Objects of this type, for a claim. Only Python's own are known to lie outside Fortran's variables."""
        data.spans.append(span)
        data.is_view |= block is None or block.destroy is None
        data.is_unplaced |= not self.owner.plain
        return data

    def initialise(self, slot: Slot) -> None:
        if self._blank.length:
            view(slot, self.bytes, None)[...] = view(self._blank, self.bytes, None)

    def at(self, slot: Slot, block: Block | None, writeable: bool) -> Record | Records:
        return self.array_at(slot, block, writeable) if slot.shape else Record(self, slot.address, block, writeable)

    def array_at(self, slot: Slot, block: Block | None, writeable: bool = True) -> Records:
        return Records(self, view(slot, self.bytes, block, writeable), block)

    def offsets(self) -> dict[str, Slot]:
        """The members that are stored in the object itself, with addresses from its start."""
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
                inner = self.library.types[datum.type].dtype if datum.type else None
                element = inner or codec(datum.base, datum.kind).storage(slot.length)
                fields[name] = (np.dtype((element, slot.shape[::-1])) if slot.shape else element, slot.address)
                end = slot.address + slot.length * math.prod(slot.shape)
        formats, offsets = [field[0] for field in fields.values()], [field[1] for field in fields.values()]
        size = self.bytes.itemsize
        return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})

    def accept(self, value: object, what: str, polymorphic: bool = False) -> Records:
        """An object, an array or list of them, or a structured array, as an array over the same memory if possible."""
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
                made[name] = self.library.types[datum.type]._structured(field, label)
            else:
                coder = codec(datum.base, datum.kind)
                field = field != 0 if datum.base == "logical" else field
                made[name] = coder.encode(coder.accept(field, label), datum.length, label)
        return made

    def __repr__(self) -> str:
        return f"<Fortran {self.members.title}: {', '.join([*self.members.numbers, *self.methods])}>"


class Record(Namespace, Operand):
    """An object of a derived type."""

    __slots__ = ("_type",)
    _type: RecordType

    def __init__(self, kind: RecordType, address: int, block: Block | None, writeable: bool) -> None:
        super().__init__(kind.members, address, block, writeable)
        object.__setattr__(self, "_type", kind)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in self._type.methods:
            return self._type.methods[name](self)
        return super().__getattr__(name)

    @property
    def _fast_call_args(self) -> FastCallArgs | None:
        """What the C entry needs. An object that another thread could deallocate is checked under the lock."""
        owner, block = self._type.owner, self._block
        is_steady = owner.plain or block is None or (block.destroy is not None and not block.is_freed)
        return FastCallArgs(owner, self._address) if is_steady and self._writeable else None

    @property
    def _numba_type_(self) -> Any:
        from fortlane.numba.drivers import Object

        return Object(self._type, self._writeable)

    def _data(self, datum: Datum) -> Data:
        return self._add_to(Data())

    def _add_to(self, data: Data) -> Data:
        return self._type.add_to(data, (self._address, self._type.bytes.itemsize), self._block)

    def _live_address(self) -> int:
        self._require_live("an argument")
        if holding:
            bring_home(view(Slot(self._address, self._type.bytes.itemsize), self._type.bytes, None))
        return self._address

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._type.methods]

    def __copy__(self) -> Record:
        """A copy as Fortran's assignment makes it."""
        copied: Record = self._type.accept(self, "the object").copy()[()]
        return copied

    def __deepcopy__(self, memo: object) -> Record:
        return self.__copy__()


class Records(Operand):
    """An array of a derived type, with live elements. `raw` has one opaque item for each."""

    def __init__(self, kind: RecordType, raw: Array, block: Block | None) -> None:
        self._type, self.raw, self._block = kind, raw, block
        self.shape, self.ndim, self.size = raw.shape, raw.ndim, raw.size
        self._title = f"an array of {kind.members.title}" if raw.ndim else kind.members.title

    def __setattr__(self, name: str, value: object) -> None:
        if "_title" in vars(self):
            remedy = f'Assign x[i].{name}, or x["{name}"] for all elements.'
            raise AttributeError(f"`{name}` of {self._title} cannot be assigned. {remedy}")
        super().__setattr__(name, value)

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
        self._bring_home()
        raw = self.raw
        if exposure := exposure_of(raw):  # the view gets a base of its own, which tells how long it lives
            slot = Slot(raw.ctypes.data, raw.itemsize, raw.shape, lower_bounds(raw), raw.strides)
            raw = lend(view(slot, raw.dtype, exposure.block, raw.flags.writeable))
        return np.array(raw.view(self.dtype), dtype, copy=copy)

    def _add_to(self, data: Data) -> Data:
        return self._type.add_to(data, extent_of(self.raw), self._block)

    def _bring_home(self) -> None:
        """Submitted calls and a device give back the objects, and whatever their members may refer to."""
        if scheduler.pending:
            scheduler.wait(Claim(writes=self._add_to(Data())))
        bring_home(self.raw)
        if not self._type.owner.plain:
            with self._type.library:
                self._type.library.reclaim()

    def _part(self, key: Any) -> Records | None:
        """None if NumPy cannot give a view for this key."""
        keys = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(k, int | np.integer | slice | type(...)) and not isinstance(k, bool) for k in keys):
            return None
        return Records(self._type, self.raw[keys if ... in keys else (*keys, ...)], self._block)

    def __getitem__(self, key: Any) -> Any:
        part = self._part(key)
        if part is None:
            make_current(key)
            picked = np.asarray(self)[key]
            return picked if isinstance(key, str) else read_only(picked)
        if part.ndim:
            return part
        address, writeable = self._type.library.address(part.raw), part.raw.flags.writeable
        return Record(self._type, address, self._block or Block(self._type.library, address, self.raw), writeable)

    def __setitem__(self, key: Any, value: object) -> None:
        what = "the value assigned"
        make_current((key, value))
        if isinstance(key, str):
            np.asarray(self)[key] = value
        elif (part := self._part(key)) is None:
            np.asarray(self)[key] = np.asarray(self._type.accept(value, what))
        else:
            with self._type.library:
                part.assign(self._type.accept(value, what), what)

    def assign(self, source: Records, what: str) -> None:
        """Copy each element as Fortran does, allocatable members included."""
        kind, address = self._type, self._type.library.address
        if source.shape not in ((), self.shape):
            raise ValueError(f"{what} has shape {source.shape}, where {self.shape} is needed.")
        self._bring_home()
        source._bring_home()
        if kind.owner.plain:
            self.raw[...] = source.raw
            return
        if not self.raw.flags.writeable:
            raise ValueError(f"{self._title} is read-only here.")
        self.require_live("the target")
        # The source may be this array, or lie in a member that the assignment frees.
        uninterrupted(partial(self._assign_each, source.copy(), address))

    def _assign_each(self, source: Records, address: Callable[[Array], int]) -> None:
        sources = np.broadcast_to(source.raw, self.shape)
        for index in np.ndindex(self.shape):
            target, data = address(self.raw[(*index, ...)]), Slot(address(sources[(*index, ...)]))
            try:
                self._type.members.ask(Operation.ASSIGN, 0, target, data)
            except FortranError as error:
                if error.cause.startswith("Error allocating"):  # a half-made copy shares members with its source
                    self._type.initialise(Slot(target, self.raw.itemsize))
                raise

    def copy(self) -> Records:
        self._bring_home()
        made = self._type.array(self.shape)
        if self._type.owner.plain:
            made.raw[...] = self.raw
        else:
            with self._type.library:
                self.require_live("the array")
                made._assign_each(self, self._type.library.address)
        return made

    def __repr__(self) -> str:
        return f"<{self._title}, shape {self.shape}>"
