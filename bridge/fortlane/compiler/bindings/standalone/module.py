"""The Fortran module with the drivers and containers. Each driver fills slots in, and runs its shim."""

from __future__ import annotations

from dataclasses import replace

from fortlane.abi.description import Callee, Description, Routine
from fortlane.compiler.bindings.binder import Binder
from fortlane.compiler.bindings.declarations import Declarer, is_explicit, local_name
from fortlane.compiler.bindings.maps.wrappers import LAYOUT
from fortlane.compiler.bindings.shim import Shim, slot
from fortlane.compiler.bindings.shim_modules import Imports, ShimModule, indented
from fortlane.compiler.ir import Attr, Dim, TypeAttr, Variable
from fortlane.compiler.ir.fold import ONE
from fortlane.errors import UnsupportedError
from fortlane.templating import render

_NEEDED = ("loc", "len", "lbound", "ubound", "storage_size", "present", "achar", "c_null_ptr")  # by `Shim.describe`


def standalone_drivers(description: Description) -> list[Callee]:
    """Return the drivers as a program calls them. That of a MAP_OP is its first loop."""
    return [
        replace(callee.routines[0].maps[0].callee, name=callee.name)
        if callee.kind == "MAP_OP" and not callee.is_generic and callee.routines[0].maps
        else callee
        for callee in description.drivers
    ]


def obstacle(callee: Callee) -> str:
    """Return why a driver is for Python only, or an empty string."""
    routine = callee.routines[0]
    if callee.is_generic or routine.problem:
        return "it is generic" if callee.is_generic else "it cannot be bound"
    for datum in routine.slots:
        if datum.any_rank:
            return f"`{datum.name}` has assumed rank"
        if datum.dynamic or datum.callback or datum.polymorphic:
            return f"`{datum.name}` is allocatable, a pointer, a procedure, a class, or an array or string result"
    return ""


def fortran_module(prefix: str, description: Description, binder: Binder) -> str:
    module, drivers, left_out = ShimModule(f"{prefix}_drivers", binder.exports), {}, {}
    for callee in standalone_drivers(description):
        try:
            if reason := obstacle(callee):
                left_out[callee.name] = reason
            else:
                drivers[callee.name] = _driver(prefix, callee, callee.routines[0], binder, module)
        except UnsupportedError as error:
            left_out[callee.name] = f"fortlane cannot declare {error.cause}"
    imports, containers = Imports(), []
    for container in description.containers:
        layout = binder.layouts[container.name]
        particle = "" if layout.type.has(TypeAttr.PRIVATE) else imports.derived(layout.type)
        containers.append((container, imports.derived(layout.vector_type), particle))
    values = {"uses": imports.lines, "containers": containers, "drivers": drivers, "left_out": left_out}
    return render("compiler/bindings/standalone/drivers.f90", prefix=prefix, **values)


def _driver(prefix: str, callee: Callee, routine: Routine, binder: Binder, module: ShimModule) -> str:
    procedure, op = binder.bound[routine.symbol]
    result, shim, name = procedure.signature.result, Shim(module, binder.types), f"{prefix}_{callee.name}"
    declarer = Declarer(binder.program.scope_of(procedure))
    declarer.spell = lambda variable: local_name(variable) if variable.name in (*_NEEDED, name) else variable.name
    dummies = (dummy for dummy in procedure.signature.dummies if dummy.name != LAYOUT)  # whose slot stays empty
    given = [_passed(dummy) for dummy in dummies if not op or dummy not in op.bound]
    names, body = [], []
    if op:
        container = routine.slots[0]
        names.append(container.name)
        intent = "inout" if container.written else "in"
        declarer.lines.append(f"type({prefix}_{container.type}), intent({intent}) :: {container.name}")
        body.append(f"call {container.name}%describe({slot(0)})")
    for index, variable in enumerate([*given, replace(result, name="fl_result")] if result else given, len(names)):
        declarer.declare(variable, exact=False)
        body += shim.describe(variable, declarer.names[variable], slot(index))
        if is_explicit(variable):
            body.append(f"{slot(index)}%rank = fl_declared")
    names += [declarer.names[variable] for variable in given]
    kind = "function" if result else "subroutine"
    run = f"fl_run({routine.symbol}, fl_slots, {callee.entry}_4, {int(callee.serial)}_4, '{name}'//achar(0))"
    lines = [
        *declarer.imports.lines,
        *declarer.lines,
        f"procedure(fl_shim), bind(c) :: {routine.symbol}",
        f"type(fl_slot) :: fl_slots({len(routine.slots) + 1})",
        "",
        "fl_slots = fl_slot(c_null_ptr, 0, 0, 0, 1, 1, 1)",
        *body,
        f"call fl_check({run})",
    ]
    head = f"{kind} {name}({', '.join(names)}){' result(fl_result)' if result else ''}"
    return "\n".join([f"! {routine.origin!a}".replace("'", ""), head, *indented(lines), f"end {kind} {name}"])


def _passed(dummy: Variable) -> Variable:
    """Return a dummy as the driver declares it. The compiler makes it contiguous, and the shim gives its bounds."""
    if not dummy.dims:
        return dummy
    intent = "" if dummy.intent == "out" else dummy.intent
    if is_explicit(dummy):
        return replace(dummy, dims=(Dim(ONE, assumed_size=True),), intent=intent)
    return replace(dummy, dims=(Dim(ONE),) * len(dummy.dims), attributes=dummy.attributes | {Attr.CONTIGUOUS})
