"""Drivers inside `numba.njit`: compiled code fills the slots in, and calls the shim with no Python between."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils, errors
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from fortlane.abi.description import Datum
from fortlane.abi.layouts import Request
from fortlane.numba.particles import ContainerType, container_type
from fortlane.runtime.calls.caller import Caller
from fortlane.runtime.calls.drivers import Driver
from fortlane.runtime.data.codecs import codec
from fortlane.runtime.data.records import Record, RecordType
from fortlane.runtime.frames import ADDRESS, EXTENT, RANK, WORDS
from fortlane.runtime.kernels import Kernels
from fortlane.runtime.particles.container import Particles

WORD = ir.IntType(64)
_callers: list[Caller] = []  # by the number that compiled code passes along, so that a failure can name its argument
_ACCEPTED = {
    "integer": (types.Integer, types.Boolean),
    "real": (types.Float, types.Integer),
    "complex": (types.Number,),
    "logical": (types.Boolean,),
}


class ObjectType(types.Type):
    """An object of a derived type, which compiled code can only pass on."""

    def __init__(self, kind: RecordType, writeable: bool) -> None:
        self.kind, self.writeable = kind, writeable
        super().__init__(f"{'' if writeable else 'read-only '}{kind.members.title} at {id(kind):x}")


@register_model(ObjectType)
class _ObjectModel(models.PrimitiveModel):
    def __init__(self, manager: Any, of: ObjectType) -> None:
        super().__init__(manager, of, WORD)


@unbox(ObjectType)
def _unbox(of: ObjectType, given: Any, c: Any) -> Any:
    number, address = c.pyapi.call_method(given, "_live_address"), cgutils.alloca_once(c.builder, WORD)
    with c.builder.if_then(cgutils.is_not_null(c.builder, number)):
        c.builder.store(c.pyapi.long_as_longlong(number), address)
        c.pyapi.decref(number)
    return NativeValue(c.builder.load(address), cgutils.is_null(c.builder, number))


def numba_type(value: Driver | Kernels | Particles | Record) -> Any:
    """Return the type under which compiled code sees `value`."""
    if isinstance(value, Particles):
        return container_type(value._storage.layout)
    if isinstance(value, Record):
        return ObjectType(value._type, value._writeable)
    if isinstance(value, Kernels):  # it finds the drivers in this as it would the functions of a module
        return types.Module(value)
    if value._callee.is_generic or value._receiver is not None or value._options.backend == "cuda":
        raise errors.TypingError(f"{value.__name__}() is generic, a method or on a GPU, so numba cannot call it.")
    return _compiled(value._callers[0], bytes(value._settings), value._options)[1]


@cache
def _compiled(caller: Caller, settings: bytes, _kept: object) -> Any:
    """Return a numba function with the driver's own parameters, so that keywords work, and its type.

    It is never freed. The cache also holds `_kept`, which the settings point into.
    """
    routine, library = caller.routine, caller.library
    if routine.problem:
        raise routine.problem.error(f"{caller.name}()")
    options, number = np.frombuffer(settings, "u1").copy(), len(_callers)
    _callers.append(caller)
    library.handlers[Request.RAISE] = lambda number, slots: _callers[number].fail(slots)

    @intrinsic
    def call(typing: Any, given: Any) -> Any:
        passed = dict(zip(caller.positions.values(), given, strict=True))
        for index, datum in enumerate(routine.slots):
            if expected := _requirement(caller, datum, passed.get(index)):
                raise errors.TypingError(f"inside numba, {caller.labels[index]} {expected}, not {passed.get(index)}.")
        results = [from_dtype(codec(d.base, d.kind).dtype) for d in (routine.slots[i] for i in caller.outputs)]
        returned = (
            types.BaseTuple.from_types(results, caller.results) if len(results) > 1 else (*results, types.none)[0]
        )

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = dict(zip(passed, cgutils.unpack_tuple(builder, args[0], len(passed)), strict=True))
            found = _CallEmitter(context, builder, caller, passed, values).run(options.ctypes.data, number)
            return (
                context.make_tuple(builder, returned, found)
                if len(found) > 1
                else (*found, context.get_dummy_value())[0]
            )

        return returned(given), generate

    names = list(caller.positions)
    optional = [routine.slots[index].optional for index in caller.positions.values()]
    parameters = [f"{name}=None" if any(optional[: n + 1]) else name for n, name in enumerate(names)]
    space: dict[str, Any] = {"_call": call, "__name__": __name__}
    exec(f"def {caller.name}({', '.join(parameters)}): return _call(({''.join(f'{name}, ' for name in names)}))", space)
    # It keeps no array, so it counts no references.
    compiled = numba.njit(space[caller.name], forceinline=True, _nrt=False)
    return compiled, numba.typeof(compiled)


def _requirement(caller: Caller, datum: Datum, given: Any) -> str:
    """Return what an argument of the type `given` must be instead, or an empty string if it fits."""
    is_number = datum.base in _ACCEPTED and datum.kind <= 8 and not (datum.base == "logical" and datum.rank)
    if datum.dynamic or datum.polymorphic or datum.kept or datum.any_rank or not (is_number or datum.type):
        return "must be a number, a numeric array, a container or a plain object"
    if not datum.passed:
        return "must be a number" if datum.type else ""
    if given == types.none:
        return "" if datum.optional and not datum.returned else "must be given"
    if datum.base == "particles":
        fits = isinstance(given, ContainerType) and given.particle.title == datum.type
        return "" if fits and given.signature == caller.load.layouts[datum.type].signature else "must be its container"
    kind = caller.load.types[datum.type] if datum.type else None
    if kind and not datum.rank:
        fits = isinstance(given, ObjectType) and given.kind is kind and (given.writeable or not datum.written)
        return "" if fits else f"must be {kind.members.title}"
    if not datum.rank:
        return "" if isinstance(given, _ACCEPTED[datum.base]) else f"must be {datum.base}({datum.kind})"
    element = from_dtype(kind.dtype if kind else codec(datum.base, datum.kind).dtype)
    fits = isinstance(given, types.Array) and given.ndim == datum.rank and given.is_f_contig
    fits = fits and _fields(given.dtype) == _fields(element) and (given.mutable or not datum.written)
    return (
        ""
        if fits
        else f"must be a{' writeable' * datum.written} array of {element}, of rank {datum.rank}, in Fortran order"
    )


def _fields(element: Any) -> Any:
    return (element.size, element.fields) if isinstance(element, types.Record) else element


@dataclass
class _CallEmitter:
    context: Any
    builder: Any
    caller: Caller
    types: dict[int, Any]
    values: dict[int, Any]

    def run(self, options: int, number: int) -> list[Any]:
        """Emit the call, and return the values that it gives back."""
        context, builder, caller, data = self.context, self.builder, self.caller, self.caller.routine.slots
        with builder.goto_entry_block():  # numba's own helper would also clear it
            slots = builder.alloca(WORD, WORDS * len(data) + 1)
        scalars, spans = {}, {}
        for index, datum in enumerate(data):
            if self.types.get(index) == types.none:
                address, extents = WORD(0), [WORD(0)] * datum.rank
            elif datum.rank or datum.type:
                address, extents, size = self._memory(index)
                spans[index] = address, builder.add(address, size)
            else:
                scalars[index] = self._scalar(index, datum)
                address, extents = builder.ptrtoint(scalars[index], WORD), []
            for word, value in {ADDRESS: address, RANK: WORD(datum.rank), **dict(enumerate(extents, EXTENT))}.items():
                builder.store(value, builder.gep(slots, [WORD(WORDS * index + word)]))
        self._check_overlap(spans)
        entry, shim, settings = (
            context.add_dynamic_addr(builder, address, caller.name)
            for address in (caller.library.symbol("fortlane_call_compiled"), caller.shim, options)
        )
        pointers = [shim, builder.bitcast(slots, cgutils.voidptr_t), settings]
        function = builder.bitcast(entry, ir.FunctionType(WORD, [cgutils.voidptr_t] * 3 + [WORD]).as_pointer())
        with cgutils.if_unlikely(
            builder, builder.trunc(builder.call(function, [*pointers, WORD(number)]), cgutils.bool_t)
        ):
            context.call_conv.return_exc(builder)
        return [self._result(data[index], scalars[index]) for index in caller.outputs]

    def _memory(self, index: int) -> tuple[Any, list[Any], Any]:
        """Return an argument's address, its extents and its size in bytes."""
        builder, of, value = self.builder, self.types[index], self.values[index]
        if isinstance(of, ObjectType):
            return value, [], WORD(0)
        if isinstance(of, ContainerType):
            address, structures, count = (builder.extract_value(value, n) for n in range(3))
            return (
                builder.ptrtoint(address, WORD),
                [structures, count],
                builder.mul(structures, WORD(of.signature.itemsize)),
            )
        array = self.context.make_array(of)(self.context, builder, value)
        extents = cgutils.unpack_tuple(builder, array.shape)
        return builder.ptrtoint(array.data, WORD), extents, builder.mul(array.nitems, array.itemsize)

    def _scalar(self, index: int, datum: Datum) -> Any:
        context, builder, stored = self.context, self.builder, from_dtype(codec(datum.base, datum.kind).storage(0))
        place = cgutils.alloca_once(builder, context.get_data_type(stored), zfill=True)
        if datum.passed:
            of, value = self.types[index], self.values[index]
            converted = context.cast(builder, value, of, stored)
            if datum.base == "integer" and isinstance(of, types.Integer):
                same = builder.icmp_signed("==", context.cast(builder, converted, stored, of), value)
                self._refuse(
                    builder.not_(same), f"{self.caller.labels[index]} is out of the range of integer({datum.kind})."
                )
            builder.store(converted, place)
        return place

    def _result(self, datum: Datum, place: Any) -> Any:
        coder = codec(datum.base, datum.kind)
        stored, shown = from_dtype(coder.storage(0)), from_dtype(coder.dtype)
        return self.context.cast(self.builder, self.builder.load(place), stored, shown)

    def _check_overlap(self, spans: dict[int, tuple[Any, Any]]) -> None:
        builder, caller = self.builder, self.caller
        for (one, (start, end)), (other, (first, last)) in combinations(spans.items(), 2):
            if caller.routine.slots[one].written or caller.routine.slots[other].written:
                meets = builder.and_(builder.icmp_unsigned("<", start, last), builder.icmp_unsigned("<", first, end))
                self._refuse(meets, caller.overlap(one, other))

    def _refuse(self, condition: Any, message: str) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            self.context.call_conv.return_user_exc(self.builder, ValueError, (message,))
