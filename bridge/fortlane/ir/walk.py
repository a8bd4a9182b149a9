"""Visiting and rewriting the IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

from fortlane.ir.entities import Variable
from fortlane.ir.expressions import Apply, Array, Const, Expr, ImpliedDo, Invoke, Part, Range, Ref, Structure
from fortlane.ir.statements import (
    Assign,
    Associate,
    Block,
    Body,
    Call,
    Do,
    Exit,
    If,
    Label,
    Output,
    Repeat,
    Stmt,
    Stop,
    Where,
)

Rewrite = Callable[[Expr], Expr]

# The fields of each node that hold expressions, alone or in tuples.
_FIELDS: dict[type, tuple[str, ...]] = {
    Ref: ("parts",),
    Part: ("subscripts",),
    Range: ("lower", "upper", "step"),
    Apply: ("args",),
    Invoke: ("args",),
    ImpliedDo: ("items", "first", "last", "step"),
    Array: ("items",),
    Structure: ("values",),
    Assign: ("target", "value"),
    If: ("test",),
    Do: ("first", "last", "step"),
    Call: ("invoke",),
    Where: ("mask",),
    Associate: ("names",),
    Output: ("unit", "format", "items"),
    Stop: ("code",),
}
_EXPRESSIONS = (Const, Ref, Apply, Invoke, Array, Structure)


def _within(value: Any) -> Iterator[Expr]:
    for item in value if isinstance(value, tuple) else [getattr(value, name) for name in _FIELDS.get(type(value), ())]:
        if isinstance(item, _EXPRESSIONS):
            yield item
        else:
            yield from _within(item)


def expressions(node: Stmt | Expr) -> Iterator[Expr]:
    """The expressions directly in a statement (not in its bodies) or in an expression."""
    return _within(node)


def subexpressions(node: Stmt | Expr) -> Iterator[Expr]:
    """Every expression in it, at any depth, itself included."""
    pending = [node] if isinstance(node, _EXPRESSIONS) else list(_within(node))
    while pending:
        yield (expr := pending.pop())
        pending += _within(expr)


def _rebuilt(value: Any, change: Rewrite) -> Any:
    def one(item: Any) -> Any:
        return change(item) if isinstance(item, _EXPRESSIONS) else _rebuilt(item, change)

    if isinstance(value, tuple):
        return tuple(map(one, value))
    names = _FIELDS.get(type(value))
    return replace(value, **{name: one(getattr(value, name)) for name in names}) if names else value


def map_children(expr: Expr, change: Rewrite) -> Expr:
    return cast(Expr, _rebuilt(expr, change))


def map_expressions(stmt: Stmt, change: Rewrite) -> Stmt:
    return cast(Stmt, _rebuilt(stmt, change))


def rewrite(expr: Expr, change: Rewrite) -> Expr:
    """Apply `change` to every subexpression, the innermost first."""
    return change(map_children(expr, lambda child: rewrite(child, change)))


def bodies(stmt: Stmt) -> tuple[Body, ...]:
    if isinstance(stmt, If | Where):
        return stmt.then, stmt.otherwise
    return (stmt.body,) if isinstance(stmt, Do | Repeat | Block | Associate) else ()


def map_bodies(stmt: Stmt, change: Callable[[Body], Body]) -> Stmt:
    if isinstance(stmt, If | Where):
        return replace(stmt, then=change(stmt.then), otherwise=change(stmt.otherwise))
    return replace(stmt, body=change(stmt.body)) if isinstance(stmt, Do | Repeat | Block | Associate) else stmt


def statements(body: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement, at any depth, in the order of the text."""
    for stmt in body:
        yield stmt
        for inner in bodies(stmt):
            yield from statements(inner)


def transform(body: Body, change: Callable[[Stmt], Iterable[Stmt]]) -> Body:
    """Replace every statement by the statements that `change` gives, the innermost first."""
    return tuple(new for stmt in body for new in change(map_bodies(stmt, lambda inner: transform(inner, change))))


def rewrite_all(body: Body, change: Rewrite) -> Body:
    """Apply `change` to every subexpression of every statement."""
    return transform(body, lambda stmt: [map_expressions(stmt, lambda expr: rewrite(expr, change))])


def references(node: Stmt | Expr) -> Iterator[Ref]:
    return (expr for expr in subexpressions(node) if isinstance(expr, Ref))


def inputs(stmt: Stmt) -> list[Expr]:
    """The expressions whose values a statement needs: of an assignment's target, only the subscripts."""
    return [*expressions(stmt.target), stmt.value] if isinstance(stmt, Assign) else list(expressions(stmt))


def variables(*exprs: Expr) -> set[Variable]:
    return {found.root for expr in exprs for found in references(expr)}


def reads(stmt: Stmt) -> set[Variable]:
    """The variables that a statement reads, apart from its bodies."""
    return variables(*inputs(stmt))


def written(body: Iterable[Stmt]) -> set[Variable]:
    """The targets of assignments, and loop indices."""
    found = (stmt for stmt in statements(body) if isinstance(stmt, Assign | Do))
    return {stmt.target.root if isinstance(stmt, Assign) else stmt.index for stmt in found}


def mentioned(body: Iterable[Stmt]) -> list[Variable]:
    """Every variable that is read or written, in a repeatable order."""
    found: dict[Variable, None] = {}
    for stmt in statements(body):
        if isinstance(stmt, Do):
            found[stmt.index] = None
        found.update(dict.fromkeys(expr.root for expr in references(stmt)))
    return list(found)


def escapes(body: Iterable[Stmt]) -> set[Label]:
    """The blocks around `body` that it may leave."""
    inside = list(statements(body))
    return {s.label for s in inside if isinstance(s, Exit)} - {s.label for s in inside if isinstance(s, Block)}
