"""Which of a routine's locals may be read after one of its loops. Jumps play no part, so none can mislead this."""

from __future__ import annotations

from fortlane.ir import Assign, Body, Do, Forget, Opaque, Procedure, Stmt, Variable, ref
from fortlane.ir.walk import bodies, reads, statements, variables
from fortlane.resolve.scope import Scope


def read_elsewhere(procedure: Procedure, scope: Scope, loop: Do) -> set[Variable]:
    """A read does not count if a loop around it, which is not around ours, has plainly just set the variable."""
    inside = set(statements(loop.body))

    def exposed(body: Body, known: set[Variable] | None) -> set[Variable]:
        found: set[Variable] = set()
        for stmt in body:
            if stmt in inside:
                continue
            found |= _needed_by(stmt) - (known or set())
            apart = isinstance(stmt, Do) and inside.isdisjoint(statements(stmt.body))
            for inner in bodies(stmt):
                set_first = {stmt.index} if isinstance(stmt, Do) and apart else None
                found |= exposed(inner, (known or set()) | set_first if set_first else known and set(known))
            if known is not None and isinstance(stmt, Assign) and stmt.target == ref(stmt.target.root):
                known.add(stmt.target.root)
        return found

    internal = [scope.program.procedure(child).body or () for child in scope.unit.children]
    functions = [
        each.body or ()
        for each in scope.entities.values()
        if isinstance(each, Procedure) and "statement" in each.attributes
    ]
    return set().union(*(exposed(body, None) for body in (procedure.body or (), *internal, *functions)))


def _needed_by(stmt: Stmt) -> frozenset[Variable]:
    if isinstance(stmt, Forget):  # the declarations of a `block`
        bounds = [bound for each in stmt.variables for dim in each.dims for bound in (dim.lower, dim.upper)]
        sizes = (*bounds, *(each.type.length for each in stmt.variables))
        return variables(*(each for each in sizes if each and not isinstance(each, str)))
    return frozenset(stmt.mentions) if isinstance(stmt, Opaque) else reads(stmt)
