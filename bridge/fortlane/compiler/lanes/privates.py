"""Each lane gets its own copy of what an iteration uses as scratch outside itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from fortlane.compiler.analysis.roles import Role
from fortlane.compiler.ir import (
    FALSE,
    LOGICAL,
    OFFSET,
    TRUE,
    Assign,
    Body,
    Const,
    Declare,
    Dim,
    Do,
    Expr,
    If,
    Stmt,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import constant_bounds, convert
from fortlane.compiler.ir.shapes import bounds_of, constant_size, points
from fortlane.compiler.ir.walk import target_of, transform, with_copies
from fortlane.errors import Location

_MOST_UNROLLED = 64  # elements


def privatise(loop: Do, variable: Variable, role: Role, kept: bool) -> Do:
    """Give each iteration a copy. If the last value is `kept`, one that has set its copy stores it as it ends."""
    at, dims = loop.at, tuple(Dim(*bounds) for bounds in bounds_of(ref(variable)))
    copy, flags = (
        scratch(variable.name, variable.type, dims, variable.at),
        scratch(f"{variable.name}_set", LOGICAL, dims),
    )
    is_tracked = kept and not role.always_set

    def start(*place: Expr) -> Body:
        inherited = [Assign(at, ref(copy, *place), ref(variable, *place))] if role.inherits else []
        return *inherited, *([Assign(at, ref(flags, *place), FALSE)] if is_tracked else [])

    def end(*place: Expr) -> Body:
        store = Assign(at, ref(variable, *place), ref(copy, *place))
        return (If(at, ref(flags, *place), (store,)) if is_tracked else store,)

    def flagged(stmt: Stmt) -> list[Stmt]:
        target = target_of(stmt)
        is_write = target is not None and target.root is copy
        return [Assign(stmt.at, ref(flags, *target.indices), TRUE), stmt] if target and is_write else [stmt]

    body = with_copies(loop.body, {variable: copy})
    before = Declare(at, (copy, flags) if is_tracked else (copy,)), *_for_all(copy, at, start)
    after = _for_all(copy, at, end) if kept else ()
    return replace(loop, body=(*before, *(transform(body, flagged) if is_tracked else body), *after))


def _for_all(array: Variable, at: Location, action: Callable[..., Body]) -> Body:
    """Return the statements of an action for every element of an array."""
    if (bounds := constant_bounds(array)) is not None and (constant_size(array) or 0) <= _MOST_UNROLLED:
        return tuple(stmt for place in points(bounds) for stmt in action(*map(Const, place)))
    indices = [scratch("k", OFFSET) for _ in array.dims]
    body = action(*map(ref, indices))
    for index, (lower, upper) in zip(indices, bounds_of(ref(array)), strict=True):
        body = (Do(at, index, convert(lower, OFFSET), convert(upper, OFFSET), Const(1, OFFSET), body),) if body else ()
    return (Declare(at, tuple(indices)), *body) if body else ()
