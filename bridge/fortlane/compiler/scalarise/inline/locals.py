"""The local variables that a call of a procedure must create."""

from __future__ import annotations

from collections.abc import Iterator

from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.analysis.effects import effects_of
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Declare, Do, Procedure, ProcedureAttr, Variable
from fortlane.compiler.ir.entities import is_finalised
from fortlane.compiler.ir.shapes import in_order_of_need
from fortlane.compiler.ir.walk import references
from fortlane.compiler.scalarise.arrays.values import Value
from fortlane.compiler.scalarise.inline.arguments import create_local
from fortlane.compiler.scalarise.inline.environment import Bound, Unbound
from fortlane.compiler.scalarise.inline.expressions import Values
from fortlane.errors import UnsafeKernelError


def used_locals(procedure: Procedure, program: Program) -> list[Variable]:
    """Return the locals that a procedure or its internal ones use, less those of `block` and of implied loops.

    The dummies and results of its other ENTRY points count as locals.
    """
    if procedure.has(ProcedureAttr.STATEMENT_FUNCTION) or procedure.body is None:
        return []
    used = (variable for caller in reachable(procedure, _internal_procedures) for variable in _variables(caller))
    entities = program.scope_of(procedure).entities
    own = (variable for variable in in_order_of_need(used) if entities.get(variable.name) is variable)
    others = (variable for variable in own if variable not in procedure.signature.variables)
    return [v for v in others if v.storage in ("local", "dummy", "result") and not v.is_parameter]


def local_or_unbound(callee: Values, variable: Variable) -> Value | Unbound:
    """Return a new copy of a local. One that cannot be made refuses only the statements that use it."""
    if variable.storage == "dummy":
        return Unbound(callee.out.refuse(f"`{variable.name}`, which is a dummy of another ENTRY point,"))
    try:
        return create_local(callee, variable)
    except UnsafeKernelError as error:
        if is_finalised(variable) and not variable.is_indirect:
            raise
        return Unbound(error)


def other_result(callee: Values, variable: Variable, result: Variable | None) -> Bound | Unbound:
    """Return what the result of another ENTRY point stands for. It shares the storage of the function's own."""
    if result and result.type == variable.type and not (variable.dims or variable.is_indirect):
        return callee.names[result]
    return Unbound(callee.out.refuse(f"`{variable.name}`, which is the result of another ENTRY point,"))


def _variables(procedure: Procedure) -> Iterator[Variable]:
    """Yield the variables of a procedure, less those that only statements which cannot be inlined name."""
    yield from procedure.signature.variables
    for stmt in effects_of(procedure).statements:
        if isinstance(stmt, Declare):
            yield from stmt.variables
        elif isinstance(stmt, Do):
            yield stmt.index
        yield from (found.root for found in references(stmt))


def _internal_procedures(procedure: Procedure) -> list[Procedure]:
    """Return the internal procedures that a procedure calls or passes on."""
    effects = effects_of(procedure)
    named = (*(call.procedure for call in effects.calls), *effects.passed_on)
    return [inner for inner in named if isinstance(inner, Procedure) and inner.has(ProcedureAttr.INTERNAL)]
