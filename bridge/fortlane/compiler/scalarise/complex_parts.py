"""Assignments to one part of a complex variable. The IR stores the whole variable, and so reads its other part."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from fortlane.compiler.analysis.accumulation import are_distinct
from fortlane.compiler.ir import Apply, Assign, Body, Const, Declare, Expr, If, Ref, Stmt, Type
from fortlane.compiler.ir.fold import apply, convert
from fortlane.compiler.ir.walk import (
    bodies,
    expressions,
    has_calls,
    inputs,
    loads,
    replaced,
    replacing,
    rewrite,
    variables,
    written,
)


def with_parts_unread(body: Body) -> Body:
    """Rewrite the stores of one part so that they need not read the other, and the variable can have a role.

    A part that is about to be set is dropped, and an addition to a part becomes an addition to the whole.
    """
    return replaced(body, dict(_changes(body, ())))


def _changes(body: Body, after: Body) -> Iterator[tuple[Stmt, Body]]:
    for place, stmt in enumerate(body):
        if isinstance(stmt, Assign) and (kept := _kept_part(stmt)) is not None:
            new = expressions(stmt.value)[1 - kept]
            if _is_set_first((*body[place + 1 :], *after), stmt.target, kept):
                yield stmt, (replace(stmt, value=_joined(stmt.target, kept, new, Const("0.0", new.type))),)
            elif (whole := _as_sum(stmt.target, kept, new)) is not None:
                yield stmt, (replace(stmt, value=whole),)
        for inner in bodies(stmt):
            yield from _changes(inner, (*body[place + 1 :], *after) if isinstance(stmt, If) else ())


def _part(whole: Ref, which: int) -> Expr:
    return Apply(("real", "aimag")[which], (whole,), Type("real", whole.type.kind))


def _joined(whole: Ref, kept: int, new: Expr, other: Expr) -> Expr:
    return Apply("cmplx", (new, other) if kept else (other, new), whole.type)


def _kept_part(stmt: Assign) -> int | None:
    """Return 0 if an assignment keeps the real part of its target, and 1 if it keeps the imaginary one."""
    match stmt.value:
        case Apply("cmplx", (first, second)) if first and second and stmt.value.type == stmt.target.type:
            return next(
                (which for which, part in enumerate((first, second)) if part == _part(stmt.target, which)), None
            )
    return None


def _is_set_first(body: Body, whole: Ref, which: int) -> bool | None:
    """Return True if a body sets one part before anything may read it, and None if it may pass without either."""
    for stmt in body:
        if _may_read(stmt, whole, which):
            return False
        if isinstance(stmt, Assign) and stmt.target == whole and _kept_part(stmt) != which:
            return True
        if isinstance(stmt, If):
            outcomes = {_is_set_first(inner, whole, which) for inner in bodies(stmt)}
            if False in outcomes or outcomes == {True}:
                return False not in outcomes
        elif not isinstance(stmt, Assign | Declare):
            return False
        if variables(*whole.indices) & written([stmt]):
            return False
    return None


def _may_read(stmt: Stmt, whole: Ref, which: int) -> bool:
    other, blank = _part(whole, 1 - which), Const("0.0", Type("real", whole.type.kind))
    needed = (rewrite(expr, replacing({other: blank})) for expr in inputs(stmt))
    found = (load for expr in needed for load in loads(expr) if load.root is whole.root)
    return has_calls(stmt) or any(load.path == whole.path and not are_distinct(load, whole) for load in found)


def _as_sum(whole: Ref, kept: int, new: Expr) -> Expr | None:
    """Return the complex sum that changes one part to `new`. Adding -0.0, or taking 0.0 away, changes no number."""
    own = _part(whole, 1 - kept)
    if new == own:
        return whole
    if not isinstance(new, Apply) or new.name not in ("+", "-") or new.type != own.type:
        return None
    rest, term = expressions(new)
    rest, term = (term, rest) if new.name == "+" and term == own else (rest, term)
    if (start := _as_sum(whole, kept, rest)) is None or whole.root in variables(term):
        return None
    zero = Const("0.0", own.type)
    neutral = apply("neg", zero) if new.name == "+" else zero
    return apply(new.name, start, _joined(whole, kept, convert(term, own.type), neutral))
