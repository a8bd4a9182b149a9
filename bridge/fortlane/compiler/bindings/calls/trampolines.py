"""Fortran procedures that stand in for a procedure dummy, and pass their arguments on to Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fortlane.abi.description import Datum, Routine
from fortlane.abi.layouts import MAX_RANK
from fortlane.abi.names import tag_of
from fortlane.compiler.bindings.calls.externals import CallbackInterface, interface_of
from fortlane.compiler.bindings.calls.sizes import Sizes
from fortlane.compiler.bindings.calls.usage import may_keep
from fortlane.compiler.bindings.code_addresses import Likeness, abstract_interface
from fortlane.compiler.bindings.declarations import is_explicit, local_name, procedure_head
from fortlane.compiler.bindings.shim import Shim, guarded, slot
from fortlane.compiler.bindings.shim_modules import identifier, indented
from fortlane.compiler.ir import Attr, Procedure, ProcedureAttr, Variable
from fortlane.errors import UnsupportedError


def bind_callback(sizes: Sizes, symbol: str, dummy: Variable, index: int) -> tuple[Datum, list[str]]:
    """Return a procedure dummy's description, and the statements that point it at what its slot selects."""
    shim, kernel, program = sizes.shim, sizes.procedure, sizes.shim.module.program
    interface, pointer, place = interface_of(program, kernel, dummy), local_name(dummy), slot(index)
    keeps = may_keep(program, kernel, dummy)
    routine = bind_trampoline(Shim(shim.module, shim.types), interface, kernel, dummy.name, symbol, keeps)
    _send_extents(sizes, interface, routine, place)
    datum = Datum(dummy.name, "procedure", optional=dummy.has(Attr.OPTIONAL), passed=True, callback=routine)
    scope, name = program.scope_of(interface.declared or kernel), identifier("fl_like", pointer)
    like = abstract_interface(scope, interface.signature, interface.declared, name)
    if keeps:
        return datum, shim.procedure_pointer(pointer, like, f"{place}%tag")
    # The kernel may ask for a pure procedure, which one that calls Python cannot be declared to be. So it is cast.
    shim.declare("integer(8) :: fl_code")
    address = Likeness(routine.symbol).take_address(routine.symbol, "fl_code")
    return datum, [*address, *shim.procedure_pointer(pointer, like, "fl_code")]


def bind_trampoline(
    shim: Shim, interface: CallbackInterface, kernel: Procedure, name: str, user: str, keeps: bool
) -> Routine:
    """Add the trampoline for the procedure `name` of `user`, and return its description.

    If Fortran `keeps` pointers to it, it is entered through thunks, each of which says which callable is meant.
    """
    signature, trampoline = interface.signature, identifier("fl_back", user, name)
    routine = Routine(name, trampoline, is_function=signature.result is not None, keeps=keeps)
    routine.slots = [
        Datum(variable.name, "procedure", passed=True)  # Python has the callable that the kernel passes on
        if variable.type.base == "procedure" and not interface.declared
        else _datum(shim, variable, variable is signature.result)
        for variable in signature.variables
    ]
    scope, declared = shim.module.program.scope_of(interface.declared or kernel), interface.declared
    suffix = 'bind(C, name="")' if declared and declared.has(ProcedureAttr.BIND) else ""
    head = procedure_head(scope, signature, trampoline, True, suffix)
    _add_trampoline(shim, head, signature.variables, "fl_chosen()" if keeps else f"{tag_of(trampoline)}_8")
    if keeps:
        routine.symbol = identifier("fl_call_at", user, name, "callback")
        add_address_shim(Shim(shim.module, shim.types), routine.symbol, trampoline)
    return routine


def add_address_shim(shim: Shim, symbol: str, procedure: str) -> None:
    """Add a shim that puts the address of a procedure into its slot."""
    lines = Likeness(procedure).take_address(procedure, f"{slot(0)}%address")
    shim.finish(symbol, f"The address of {procedure}", lines)


def _datum(shim: Shim, variable: Variable, is_result: bool) -> Datum:
    is_hidden = variable.type.base == "any" and not variable.type.polymorphic
    if (variable.is_indirect and variable.intent != "in") or variable.type.base == "procedure" or is_hidden:
        cause = "is a procedure or `type(*)`, or an allocatable or pointer that is not `intent(in)`"
        raise UnsupportedError(f"a callback whose `{variable.name}` {cause}", variable.at)
    datum = shim.types.datum(variable)
    is_scalar = not datum.rank and not datum.type
    datum.assumed_size = bool(variable.dims) and variable.dims[-1].assumed_size
    datum.written = (variable.intent != "in" or variable.has(Attr.POINTER)) and not variable.has(Attr.VALUE)
    datum.returned = is_result or (is_scalar and datum.written and not datum.dynamic)
    datum.passed = not is_result and not (is_scalar and variable.intent == "out" and not datum.unlimited)
    return datum


def _send_extents(sizes: Sizes, interface: CallbackInterface, routine: Routine, place: str) -> None:
    """Make the shim leave in the callback's slot the shapes that only the kernel's dummies can tell."""
    used = 0
    for variable, datum in zip(interface.signature.dummies, routine.slots, strict=False):
        datum.whole, datum.element = variable in interface.whole, variable in interface.elements
        datum.count = interface.counts.get(variable)
        if extents := interface.extents.get(variable):
            datum.extents = [used, used := used + len(extents)]
            if used > MAX_RANK:
                raise UnsupportedError(f"`{routine.name}`, whose arrays have over {MAX_RANK} dimensions in all")
            sizes.checks.append(f"{place}%extent({datum.extents[0] + 1}:{used}) = {sizes.section(extents)}")
            sizes.checks.append(f"{place}%rank = {used}")


def _describe(shim: Shim, variable: Variable, place: str) -> list[str]:
    name = local_name(variable)
    if variable.type.base == "procedure":
        return [f"{place}%address = c_null_ptr"]
    if not variable.has(Attr.ASSUMED_RANK):
        return shim.describe(variable, name, place, bool(variable.dims) and not is_explicit(variable))
    lines = [f"select rank ({name})"]
    for rank in range(MAX_RANK + 1):
        ranked = replace(variable, dims=variable.dims * rank, attributes=frozenset())
        lines += [f"rank ({rank})", *indented(_describe(shim, ranked, place))]
    lines += ["rank default", f'  error stop "an array of assumed size has reached the callback\'s `{variable.name}`"']
    lines.append("end select")
    is_optional = variable.has(Attr.OPTIONAL)
    return [f"{place}%address = c_null_ptr", *guarded(f"present({name})", lines)] if is_optional else lines


def _add_trampoline(shim: Shim, head: list[str], variables: Sequence[Variable], number: str) -> None:
    body = [line for index, variable in enumerate(variables) for line in _describe(shim, variable, slot(index))]
    shim.declare(f"type(fl_slot), target :: fl_slots({len(variables) + 1})")
    body = [*shim.declaration_lines, "fl_slots%rank = 0", *body, f"call fl_callback({number}, c_loc(fl_slots))"]
    shim.module.procedures.append(
        "\n".join([f"recursive {head[0]}", *head[1:], *indented(body), f"end {head[0].split()[0]}"])
    )
