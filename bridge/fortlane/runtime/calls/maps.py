"""One call of a routine of scalars with arrays: its operands and results, and the call of the generated loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from fortlane.abi.description import Datum, MapCall
from fortlane.abi.kinds import OUTPUT_LENGTH
from fortlane.runtime.access import arrays_in, make_current, resident_devices
from fortlane.runtime.calls.broadcasting import Flat, Points, Shape, flatten, has_plain_strides, without_repeats
from fortlane.runtime.calls.caller import Caller, may_overlap
from fortlane.runtime.calls.signatures import out_keyword
from fortlane.runtime.data.codecs import codec, summary
from fortlane.runtime.data.mpi_handles import unwrapped
from fortlane.runtime.data.records import Objects, Records
from fortlane.runtime.memory import Array, base_of

_SCALARS = (float, int, complex, str, bytes, np.generic, type(None))
_NO_POINTS = Flat(np.empty(0), 0, ())  # of an absent operand


def rank_of(value: object) -> int:
    if isinstance(value, _SCALARS):
        return 0
    if isinstance(value, Objects):
        return value.ndim if isinstance(value, Records) else 0
    if isinstance(value, list | tuple):
        return 1 + rank_of(next(iter(value), None))
    return int(np.ndim(value))  # type: ignore[arg-type]


class MapCaller(Caller):
    """The caller of `scalar`'s routine with arrays. After the routine's own slots, it has one for each `out` array."""

    def __init__(self, scalar: Caller) -> None:
        routine, keyword = scalar.routine, out_keyword(scalar.routine)
        names = [keyword if len(scalar.outputs) == 1 else f"{keyword}[{n}]" for n in range(len(scalar.outputs))]
        slots = [replace(datum, written=False) if datum.returned else datum for datum in routine.slots]
        super().__init__(scalar.load, replace(routine, slots=slots + [Datum(n, written=True) for n in names]), "")
        self.name, self.keyword = scalar.name, keyword
        self.labels = [*scalar.labels, *(f"argument `{name}` of {scalar.name}()" for name in names)]
        self.outs = dict(zip(self.outputs, range(len(slots), len(slots) + len(names)), strict=True))
        types = scalar.library.description.types
        has_holders = any(datum.type in types and not types[datum.type].plain for datum in routine.slots)
        self._reached = None if has_holders else routine.footprint  # an object may lead to any of Fortran's memory

    def reaches_data(self, is_written: bool) -> bool:
        """Return whether the kernel may use any variable in a way that conflicts with such an array of points."""
        return not self._reached or bool(self._reached.writes or (is_written and self._reached.reads))

    def may_reach(self, array: Array, is_written: bool) -> bool:
        """Return whether an array of points may be a variable that the kernel uses by name, while either is written."""
        if not self.reaches_data(is_written) or not (base := base_of(array)):
            return False
        if not self._reached or not base.variable:
            return True
        names = self._reached.writes + self._reached.reads * is_written
        return base.variable[1] in names or any(name.startswith("/") for name in names)

    def bind(self, receiver: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[int, Any]:
        if self.keyword not in kwargs or not self.outs:
            return super().bind(receiver, args, kwargs)
        given = super().bind(receiver, args, {name: value for name, value in kwargs.items() if name != self.keyword})
        out = kwargs[self.keyword]
        outs = (None,) * len(self.outs) if out is None else out if isinstance(out, tuple) else (out,)
        if len(outs) != len(self.outs):
            returned = ", ".join(f"`{self.names[slot]}`" for slot in self.outputs)
            raise TypeError(f"`{self.keyword}` of {self.name}() must be a tuple of an array or None for {returned}.")
        return given | {slot: array for slot, array in zip(self.outs.values(), outs, strict=True) if array is not None}

    def loop_for(self, given: Mapping[int, Any]) -> MapCall:
        """Return the first of the routine's loops whose shared scalars have not been given arrays."""
        slots = self.routine.slots
        for loop in self.routine.maps:
            spread = [slot for slot in loop.shared if not slots[slot].rank and rank_of(given.get(slot))]
            if not spread:
                return loop
        raise TypeError(
            f"{self.labels[spread[0]]} must be one value for all points, since it is a pointer, allocatable, named in "
            "`when=` or the size of another argument."
        )


class MapArguments:
    """The arguments of a generated `loop` for the values `given` to a `caller`. Making them writes nothing.

    With `is_compact`, no operand has gaps, which a device would have to copy.
    """

    def __init__(self, caller: MapCaller, loop: MapCall, given: Mapping[int, Any], is_compact: bool) -> None:
        self.caller, self.given, self._is_compact = caller, given, is_compact
        self._data = data = caller.routine.slots
        self._objects: dict[int, Records] = {}
        results = zip(caller.outs.values(), loop.callee.routines[0].slots[len(caller.positions) :], strict=False)
        self._own_shapes = {out: tuple(datum.extents) for out, datum in results if datum.extents}  # of one result
        self._always: list[Callable[[], object]] = []  # what follows the loop, even after a `stop`
        self._afterwards: list[Callable[[], object]] = []
        mapped = [slot for slot in caller.positions.values() if slot not in loop.shared]
        present = [slot for slot in mapped if given.get(slot) is not None or not data[slot].optional]
        arrays = {slot: self._operand(slot) for slot in present}
        arrays |= {slot: self._out(result, slot) for result, slot in caller.outs.items() if slot in given}
        self._arrays, self._written = arrays, [slot for slot in arrays if data[slot].written]
        self.points = self._points()
        flats = {slot: self._flat(slot) if slot in arrays else _NO_POINTS for slot in mapped if not data[slot].written}
        passed = {slot: self._as_passed(slot, flat.memory) for slot, flat in flats.items() if slot in arrays}
        passed |= {slot: self._in_place(slot) for slot in present if data[slot].written}
        self._arguments = [passed.get(slot, given.get(slot)) for slot in caller.positions.values()]
        self._results = [self._result(slot) for slot in caller.outputs]
        layout = self.points.layout(list(flats.values())) if self.points.count else None
        if layout is None and all(result is None for result in self._results):
            layout = self.points.counting(len(flats))
        self._arguments.append(layout)

    def _operand(self, slot: int) -> Array:
        """Return an argument as an array of its dummy's type. What was broadcast to it is not copied."""
        datum, value, what, load = self._data[slot], self.given[slot], self.caller.labels[slot], self.caller.load
        if type(value) is np.ndarray and not datum.type and value.dtype == codec(datum.base, datum.kind).dtype:
            return value
        make_current(value := unwrapped(load.library, datum, value, what, load.types), datum.written)
        if datum.type:
            self._objects[slot] = objects = load.types[datum.type].accept(value, what, datum.polymorphic)
            is_copy = isinstance(value, list | tuple | np.void) or (
                isinstance(value, np.ndarray) and value.dtype != objects.dtype
            )
            if datum.written and is_copy:
                raise TypeError(f"{what} is changed in place, so it must be an array of objects, not {summary(value)}.")
            return objects.raw
        accept = codec(datum.base, datum.kind).accept
        if not isinstance(value, (*_SCALARS, np.ndarray)) and hasattr(value, "__array__"):
            value = np.asarray(value)
        if not isinstance(value, np.ndarray) or not value.ndim:
            return accept(value, what)
        own = without_repeats(value)
        axes = np.argsort(np.abs(own.strides), kind="stable")  # the copy keeps the order of the memory
        converted = accept(own.transpose(axes), what).transpose(np.argsort(axes))
        return converted if own is value else np.broadcast_to(converted, value.shape)

    def _out(self, result: int, slot: int) -> Array:
        datum, value, what = self._data[result], self.given[slot], self.caller.labels[slot]
        if datum.type:
            kind = self.caller.load.types[datum.type]
            if not isinstance(value, Records) and not (isinstance(value, np.ndarray) and value.dtype == kind.dtype):
                raise TypeError(f"{what} must be an array of {kind.members.title}, not {summary(value)}.")
            self._objects[slot] = kind.accept(value, what)
            return self._objects[slot].raw
        is_array = isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray)
        if not is_array or not codec(datum.base, datum.kind).writes_to(value.dtype):
            raise TypeError(f"{what} must be a NumPy array of {self._dtype(result)}, not {summary(value)}.")
        if datum.length and value.itemsize != datum.length:
            raise TypeError(f"{what} must be a NumPy array of S{datum.length}, not {summary(value)}.")
        return np.asarray(value)

    def _dtype(self, result: int) -> np.dtype[Any]:
        datum = self._data[result]
        if datum.base != "character":
            return codec(datum.base, datum.kind).dtype
        is_text = isinstance(self.given.get(result), str | bytes | list | tuple | np.ndarray)
        return np.dtype(f"S{datum.length or (self._operand(result).itemsize if is_text else OUTPUT_LENGTH)}")

    def _shape_of_points(self, slot: int) -> Shape:
        """Return the shape of an argument, less the axes that a function's result has for each point."""
        shape, own = self._arrays[slot].shape, self._own_shapes.get(slot)
        if own and shape[-len(own) :] != own:
            raise ValueError(f"{self.caller.labels[slot]} must end in the shape {own} of one result, not {shape}.")
        return shape[: -len(own)] if own else shape

    def _points(self) -> Points:
        caller, arrays = self.caller, self._arrays
        spread = {slot: self._shape_of_points(slot) for slot in arrays}
        shapes = set(spread.values()) - {()}
        try:
            shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
        except ValueError:
            listed = ", ".join(f"`{caller.names[slot]}` {shape}" for slot, shape in spread.items() if shape)
            raise ValueError(f"the arguments of {caller.name}() do not broadcast together: {listed}.") from None
        for slot in self._written:
            if spread[slot] != shape:
                shape += self._own_shapes.get(slot, ())
                raise ValueError(
                    f"{caller.labels[slot]} is written, so it needs shape {shape}, not {arrays[slot].shape}."
                )
            if not arrays[slot].flags.writeable:
                make_current(arrays[slot], writes=True)
            if not arrays[slot].flags.writeable or without_repeats(arrays[slot]).size < arrays[slot].size:
                raise ValueError(f"{caller.labels[slot]} is written, so it must be neither read-only nor broadcast.")
        for one, other in combinations(self._written, 2):
            if may_overlap(arrays[one], arrays[other]):
                raise ValueError(caller.overlap(one, other))
        if caller.routine.is_ordered:
            return Points(shape, range(len(shape))[::-1])
        own = (slot for slot in (*self._written, *arrays) if not isinstance(self.given[slot], list | tuple))
        return Points.like(shape, [arrays[slot] for slot in own])

    def _flat(self, slot: int) -> Flat:
        array, datum = self._arrays[slot], self._data[slot]
        if not self.points.count:
            return Flat(np.empty(0, array.dtype), 0, ())
        array = without_repeats(array)
        is_as_stored = datum.base in ("integer", "real", "complex") and datum.kind <= 8
        may_have_gaps = is_as_stored and not self._is_compact
        is_reached = not datum.type and self.caller.may_reach(array, is_written=False)
        if is_reached or not (has_plain_strides(array) and (array.flags.forc or may_have_gaps)):
            make_current(array)
            array = array.copy(order="K")
        return flatten(array)

    def _as_passed(self, slot: int, flat: Array) -> Array | Records:
        objects = self._objects.get(slot)
        return flat if objects is None else Records(objects._type, flat, objects._block)

    def _in_place(self, slot: int) -> Array | Records:
        """Return the flat form of an array that is written. It is a copy if the loop cannot write the array itself."""
        array, points = self._arrays[slot], self.points
        others = {other: self._arrays.get(other, value) for other, value in self.given.items() if other != slot}
        near = [other for other, value in others.items() for one in arrays_in(value) if np.may_share_memory(array, one)]
        is_reached = slot not in self._objects and self.caller.may_reach(array, is_written=True)
        flat = None if near or is_reached or slot in self._own_shapes else points.in_order(array)
        if flat is None:
            make_current(array, writes=True)
            flat = self._empty(slot, array.dtype)
            # As an operand too, the array may have gone to a device by then.
            put_back = partial(make_current, array, True, partial(np.copyto, array, points.shaped(flat)))
            if objects := slot in self._objects:
                self._copy_objects(slot, flat, near)
            (self._always if objects else self._afterwards).append(put_back)
        if flat is not array:
            self._fetch(flat)
        return self._as_passed(slot, flat)

    def _copy_objects(self, slot: int, flat: Array, near: list[int]) -> None:
        """Make a shallow copy. That is right if all of it goes back, and no other argument shares what it may free."""
        array, caller = self._arrays[slot], self.caller
        for other in () if self._objects[slot]._type.owner.plain else near:
            if any(may_overlap(array, one) for one in arrays_in(self._arrays.get(other, self.given[other]))):
                raise ValueError(caller.overlap(slot, other))
        self.points.shaped(flat)[...] = array

    def _empty(self, slot: int, dtype: np.dtype[Any]) -> Array:
        return np.empty((*self._own_shapes.get(slot, ()), self.points.count), dtype, order="F")

    def _fetch(self, flat: Array) -> None:
        """Arrange that a result does not stay on a device, where only an array of the caller's can be watched."""
        self._always.insert(0, lambda: resident_devices and make_current(flat, writes=True))

    def _result(self, result: int) -> Any:
        """Add the array of one result to the arguments, and return it as the caller gets it."""
        datum, out, points = self._data[result], self.caller.outs[result], self.points
        if datum.optional and result not in self._arrays:
            self._arguments.append(None)
            return None
        if out in self.given:
            self._arguments.append(self._in_place(out))
            return self.given[out]
        if datum.type:
            objects = self.caller.load.types[datum.type].array(points.count)
            self._arguments.append(objects)
            self._fetch(objects.raw)
            return Records(objects._type, points.shaped(objects.raw), objects._block)
        self._arguments.append(flat := self._empty(out, self._dtype(result)))
        self._fetch(flat)
        return points.shaped(flat)

    def run(self, loop: Callable[..., object]) -> Any:
        """Call the `loop`, and return the results. Those of a single point are scalars, as NumPy's are."""
        try:
            loop(*self._arguments)
        finally:
            for step in self._always:
                step()
        for step in self._afterwards:
            step()
        caller, values = self.caller, self._results
        if not self.points.shape:
            pairs = zip(caller.outs.values(), values, strict=True)
            values = [value if value is None or out in self.given else value[()] for out, value in pairs]
        return caller.results(*values) if len(values) > 1 else next(iter(values), None)
