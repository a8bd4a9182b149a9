"""The local variables that a call of a procedure must create."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Body, Declare, Expr, Invoke, Opaque, Procedure, ProcedureAttr, ProcedureName, Variable
from fortlane.compiler.ir.walk import mentioned, references, statements, subexpressions


def used_locals(procedure: Procedure, program: Program) -> list[Variable]:
    """Return those that it or its internal procedures use, less those that `block` and implied loops declare."""
    if procedure.has(ProcedureAttr.STATEMENT_FUNCTION) or procedure.body is None:
        return []
    used, reached = list[Variable](), [procedure]
    for caller in reached:
        used += [*caller.signature.dummies, *filter(None, [caller.signature.result]), *_variables(caller.body or ())]
        reached += [inner for inner in dict.fromkeys(_internal_procedures(caller.body or ())) if inner not in reached]
    entities = program.scope_of(procedure).entities
    own = (variable for variable in in_order_of_need(used) if entities.get(variable.name) is variable)
    return [variable for variable in own if variable.storage == "local" and not variable.is_parameter]


def in_order_of_need(variables: Iterable[Variable]) -> list[Variable]:
    """Return these variables and those in their bounds and lengths, each after all that its declaration needs."""
    ordered: dict[Variable, None] = {}

    def add(variable: Variable) -> None:
        if variable not in ordered:
            length = variable.type.length
            sizes: list[Expr] = [*variable.bounds, *([length] if length and not isinstance(length, str) else [])]
            for needed in (found.root for size in sizes for found in references(size)):
                add(needed)
            ordered[variable] = None

    for variable in variables:
        add(variable)
    return list(ordered)


def _variables(body: Body) -> Iterator[Variable]:
    yield from mentioned(body)
    for stmt in statements(body):
        if isinstance(stmt, Declare):
            yield from stmt.variables
        elif isinstance(stmt, Opaque):
            yield from (found.root for pair in stmt.rebinds for side in pair if side for found in references(side))


def _internal_procedures(body: Body) -> Iterator[Procedure]:
    """Yield those that a body calls or passes on."""
    for call in (expr for stmt in statements(body) for expr in subexpressions(stmt) if isinstance(expr, Invoke)):
        named = (call.procedure, *(arg.procedure for arg in call.args if isinstance(arg, ProcedureName)))
        yield from (inner for inner in named if isinstance(inner, Procedure) and inner.has(ProcedureAttr.INTERNAL))
