"""Fortran procedures that stand in for a procedure dummy, and pass their arguments on to Python."""

from __future__ import annotations

from collections.abc import Sequence

from fortlane.abi.description import Datum, Routine
from fortlane.abi.layouts import MAX_RANK
from fortlane.abi.names import tag_of
from fortlane.compiler.bindings.calls.externals import CallbackInterface, interface_of
from fortlane.compiler.bindings.calls.sizes import Sizes
from fortlane.compiler.bindings.calls.usage import may_keep
from fortlane.compiler.bindings.declarations import interface_block, is_explicit, local_name, procedure_head
from fortlane.compiler.bindings.shim import Shim, cases, slot
from fortlane.compiler.bindings.shim_modules import identifier, indented
from fortlane.compiler.ir import Attr, ProcedureAttr, Variable
from fortlane.errors import UnsupportedError

KEPT = 16  # how many different callables Fortran can hold on to, for each dummy


def bind_callback(sizes: Sizes, symbol: str, dummy: Variable, index: int) -> tuple[Datum, list[str]]:
    """Return a procedure dummy's description, and the statements that select the trampoline in its slot's tag."""
    shim, kernel, program = sizes.shim, sizes.procedure, sizes.shim.module.program
    interface = interface_of(program, kernel, dummy)
    signature, declared = interface.signature, interface.declared
    variables = signature.variables
    routine = Routine(dummy.name, identifier("fl_back", symbol, dummy.name), is_function=signature.result is not None)
    routine.keeps = KEPT if may_keep(program, kernel, dummy) else 0
    routine.slots = [_datum(shim, variable, variable is signature.result) for variable in variables]
    _send_extents(sizes, interface, routine, slot(index))

    scope = program.scope_of(declared or kernel)
    is_bound, is_pure = (bool(declared and declared.has(word)) for word in (ProcedureAttr.BIND, ProcedureAttr.PURE))
    branches, pointer = {}, local_name(dummy)
    for copy in range(routine.keeps or 1):
        name = f"{routine.symbol}_{copy}"
        head = procedure_head(scope, signature, name, True, 'bind(C, name="")' if is_bound else "")
        _add_trampoline(Shim(shim.module, shim.types), head, variables, tag_of(routine.symbol) + copy)
        # The kernel may ask for a pure procedure, which one that calls Python cannot be declared to be.
        cast = f"call c_f_procpointer(c_funloc({name}), {pointer})"
        branches[str(copy + 1)] = [cast if is_pure else f"{pointer} => {name}"]
    head = procedure_head(scope, signature, routine.symbol, True, "bind(C)" if is_bound else "")
    shim.declare(
        *interface_block(head, "pure " if is_pure else ""), f"procedure({routine.symbol}), pointer :: {pointer}"
    )
    datum = Datum(dummy.name, "procedure", optional=dummy.has(Attr.OPTIONAL), passed=True, callback=routine)
    return datum, [f"nullify({pointer})", *cases(f"{slot(index)}%tag", branches)]


def _datum(shim: Shim, variable: Variable, is_result: bool) -> Datum:
    if variable.is_indirect or variable.type.base == "procedure":
        raise UnsupportedError(
            f"a callback whose `{variable.name}` is allocatable, a pointer or a procedure", variable.at
        )
    datum = shim.types.datum(variable)
    is_scalar = not datum.rank and not datum.type
    datum.assumed_size = bool(variable.dims) and variable.dims[-1].assumed_size
    datum.written = variable.intent != "in" and not variable.has(Attr.VALUE)
    datum.returned = is_result or (is_scalar and datum.written)
    datum.passed = not is_result and not (is_scalar and variable.intent == "out")
    return datum


def _send_extents(sizes: Sizes, interface: CallbackInterface, routine: Routine, place: str) -> None:
    """Make the shim leave in the callback's slot the shapes that only the kernel's dummies can tell."""
    used = 0
    for variable, datum in zip(interface.signature.dummies, routine.slots, strict=False):
        datum.whole, datum.element = variable in interface.whole, variable in interface.elements
        if extents := interface.extents.get(variable):
            datum.extents = [used, used := used + len(extents)]
            if used > MAX_RANK:
                raise UnsupportedError(f"`{routine.name}`, whose arrays have over {MAX_RANK} dimensions in all")
            sizes.checks.append(f"{place}%extent({datum.extents[0] + 1}:{used}) = {sizes.section(extents)}")
            sizes.checks.append(f"{place}%rank = {used}")


def _add_trampoline(shim: Shim, head: list[str], variables: Sequence[Variable], number: int) -> None:
    body = []
    for index, variable in enumerate(variables):
        is_assumed_shape = bool(variable.dims) and not is_explicit(variable)
        body += shim.describe(variable, local_name(variable), slot(index), is_assumed_shape)
    shim.declare(f"type(fl_slot), target :: fl_slots({len(variables) + 1})")
    body = [*shim.declaration_lines, "fl_slots%rank = 0", *body, f"call fl_callback({number}_8, c_loc(fl_slots))"]
    shim.module.procedures.append(
        "\n".join([f"recursive {head[0]}", *head[1:], *indented(body), f"end {head[0].split()[0]}"])
    )
