"""Give each lane its own copy of a variable that an iteration uses as scratch."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.analysis.roles import Role
from fortlane.compiler.ir import FALSE, LOGICAL, TRUE, Assign, Const, Declare, Do, If, Stmt, Variable, ref, scratch
from fortlane.compiler.ir.fold import constant_bounds
from fortlane.compiler.ir.shapes import points
from fortlane.compiler.ir.walk import substitute, target_of, transform


def privatise(loop: Do, variable: Variable, role: Role, kept: bool) -> Do:
    """Replace a private variable by a scratch copy. If its last value is `kept`, each iteration stores what it set."""
    at, copy = loop.at, scratch(variable.name, variable.type, variable.dims, variable.at)
    flags = scratch(f"{variable.name}_set", LOGICAL, variable.dims)
    places = [tuple(map(Const, place)) for place in points(constant_bounds(variable) or [])]
    before: list[Stmt] = [Declare(at, (copy, flags))]
    after: list[Stmt] = []
    for place in places:
        if role.inherits:
            before.append(Assign(at, ref(copy, *place), ref(variable, *place)))
        store = Assign(at, ref(variable, *place), ref(copy, *place))
        if kept and not role.always_set:
            before.append(Assign(at, ref(flags, *place), FALSE))
            after.append(If(at, ref(flags, *place), (store,)))
        elif kept:
            after.append(store)

    def flagged(stmt: Stmt) -> list[Stmt]:
        target = target_of(stmt)
        if target is None or target.root is not copy or role.always_set or not kept:
            return [stmt]
        return [Assign(stmt.at, ref(flags, *target.indices), TRUE), stmt]

    return replace(loop, body=(*before, *transform(substitute(loop.body, {variable: copy}), flagged), *after))
