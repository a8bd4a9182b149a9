"""Calls of the generated Fortran routines that hold the Foreign statements."""

from __future__ import annotations

from dataclasses import dataclass

from fortlane.compiler.ir import Accumulate, Assign, Body, Exit, Foreign, Origin, Stmt, Variable, ref
from fortlane.compiler.ir.shapes import in_order_of_need
from fortlane.compiler.ir.walk import declared, escapes, mentioned, substitute, transform, written
from fortlane.compiler.lanes.foreign import is_holdable
from fortlane.compiler.lanes.storage import Storage
from fortlane.compiler.llvm.expressions import Evaluator
from fortlane.compiler.llvm.numbers import in_memory, loaded
from fortlane.compiler.llvm.values import Value


@dataclass(frozen=True)
class ForeignRoutine:
    """A routine of the kernel's module. It takes the job, the views and these arguments, all by address."""

    name: str
    body: Body
    arguments: list[Variable]

    @classmethod
    def of(cls, name: str, stmt: Foreign, storage: Storage) -> ForeignRoutine:
        outside = escapes(stmt.body)  # such a jump follows a `stop`

        def plain(inner: Stmt) -> list[Stmt]:
            if isinstance(inner, Foreign):
                return list(inner.body)
            if isinstance(inner, Accumulate):
                return [Assign(inner.at, inner.target, inner.value)]
            return [] if isinstance(inner, Exit) and inner.label in outside else [inner]

        body = substitute(transform(stmt.body, plain), storage.outer)
        own, used = declared(body), mentioned(body)
        needed = in_order_of_need(variable for variable in used if variable.is_scratch)
        passed = (variable for variable in dict.fromkeys([*needed, *used]) if variable not in own)
        return cls(name, body, [v for v in passed if not v.is_parameter and v.origin is not Origin.JOB])


def call_foreign(evaluator: Evaluator, routine: ForeignRoutine, symbol: str, first: list[Value]) -> None:
    """Call a routine for each lane that is on, or once if it only sets values that the lanes share."""
    code, homes, places, changed = evaluator.code, evaluator.homes, evaluator.places, written(routine.body)
    # A scalar goes through a copy, since LLVM keeps no variable in registers whose address a call has seen.
    rooms: dict[Variable, Value] = {}
    for scalar in routine.arguments:
        if scalar.is_generated and not scalar.dims and is_holdable(scalar.type):
            value = evaluator.value(ref(scalar)).to(in_memory(scalar.type))
            rooms[scalar] = code.slot(value.element, value.lanes)
            rooms[scalar].store(value)

    def argument(variable: Variable, lane: Value) -> Value:
        if variable in rooms:
            return rooms[variable].at(lane if variable in places.varying else 0, in_memory(variable.type))
        if variable not in places.varying:
            return homes.address(variable)
        place = places.of(ref(variable))
        assert place.stride
        return evaluator.address(place, evaluator.integer(place.stride) * lane)

    def call(lane: Value) -> None:
        lengths = [code.constant(0, "i64") for variable in routine.arguments if variable.type.base == "character"]
        code.call(symbol, [*first, *(argument(variable, lane) for variable in routine.arguments), *lengths])

    sets_shared = all(isinstance(stmt, Assign) for stmt in routine.body) and all(
        variable.is_scratch and variable not in places.varying and variable not in homes.storage.outer.values()
        for variable in changed
    )
    if not evaluator.is_in_phase or (sets_shared and places.varying.isdisjoint(routine.arguments)):
        call(code.constant(0, "i64"))
    else:
        on = code.constant(2**evaluator.width - 1, "i64") if evaluator.mask is None else evaluator.mask.as_integer()
        with code.each_bit(on) as lane:
            call(lane)
    for scalar in (variable for variable in rooms if variable in changed):
        place, lanes = places.of(ref(scalar)), evaluator.width * (scalar in places.varying)
        value = loaded(rooms[scalar].load(in_memory(scalar.type), lanes), scalar.type)
        evaluator.address(place).store(value.to(in_memory(place.type)))
