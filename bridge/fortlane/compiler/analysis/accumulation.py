"""Recognise reductions: statements that only add to their target, or keep a minimum, a maximum or a flag in it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from fortlane.compiler.analysis.polynomial import polynomial
from fortlane.compiler.ir import Apply, Assign, Body, Const, Expr, If, Ref, Stmt, Type
from fortlane.compiler.ir.fold import apply, common_type, convert, integer
from fortlane.compiler.ir.walk import Rewrite, expressions, loads, map_children, remembered, transform

Operation = Literal["sum", "min", "max", "and", "or", "iand", "ior"]
_OPERATIONS: dict[str, Operation] = {"+": "sum", "-": "sum", "min": "min", "max": "max", ".and.": "and", ".or.": "or"}
_OPERATIONS |= {"iand": "iand", "ior": "ior"}
_BIT_MASKS = {"ibset": ("ior", 0), "ibclr": ("iand", -1)}


@dataclass(frozen=True)
class Accumulation:
    """The parts of a reduction statement."""

    operation: Operation
    terms: tuple[tuple[int, Expr], ...]  # the operands other than the target, each with its sign

    def signed_terms(self, target: Type) -> list[Expr]:
        """Return the terms with their signs, in the type in which they would be combined with a target."""
        of = common_type(target, *(term.type for _, term in self.terms))
        return [convert(term, of) if sign > 0 else apply("neg", convert(term, of)) for sign, term in self.terms]


def same_element(a: Expr | None, b: Ref) -> bool:
    """Return whether two references are certain to name the same element."""
    if not isinstance(a, Ref) or a.path != b.path or len(a.indices) != len(b.indices):
        return False
    return all(x == y or polynomial(x) == polynomial(y) for x, y in zip(a.indices, b.indices, strict=True))


def mentions(expr: Expr, target: Ref) -> bool:
    """Return whether an expression may read the element `target`."""
    return any(load.path == target.path and not are_distinct(load, target) for load in loads(expr))


def are_distinct(a: Ref, b: Ref) -> bool:
    """Return whether two elements of one array differ in a constant subscript."""
    pairs = zip(map(integer, a.indices), map(integer, b.indices), strict=False)
    return len(a.indices) == len(b.indices) and any(None not in pair and pair[0] != pair[1] for pair in pairs)


@remembered
def accumulation(stmt: Stmt) -> Accumulation | None:
    """Return the operation and terms of a reduction statement, or None for any other statement."""
    if not isinstance(stmt, Assign) or not isinstance(value := stmt.value, Apply):
        return None
    target, operation = stmt.target, _OPERATIONS.get(value.name)
    if any(mentions(subscript, target) for subscript in target.indices):
        return None
    if value.name == "merge":
        return _comparison(target, value)
    if operation is None or (target.type.base == "integer" and value.type.base != "integer"):
        return None
    operands = list(_operands(value, operation, 1, target))
    own = [(sign, expr) for sign, expr in operands if mentions(expr, target)]
    if len(own) != 1 or own[0][0] < 0 or not same_element(own[0][1], target):
        return None
    if operation != "sum" and value.type != target.type:
        return None
    return Accumulation(operation, tuple(operand for operand in operands if operand != own[0]))


def _operands(expr: Expr, operation: Operation, sign: int, target: Ref) -> Iterator[tuple[int, Expr]]:
    is_open = isinstance(expr, Apply) and (_OPERATIONS.get(expr.name) == operation or expr.name == "()")
    if isinstance(expr, Apply) and is_open and mentions(expr, target):
        for place, operand in enumerate(expressions(expr)):
            yield from _operands(operand, operation, -sign if place and expr.name == "-" else sign, target)
    else:
        yield sign, expr


def _comparison(target: Ref, value: Apply) -> Accumulation | None:
    """Recognise a maximum or a minimum of the form `top = merge(x, top, x > top)`."""
    new, old, test = value.args
    if new is None or not same_element(old, target) or mentions(new, target) or new.type != target.type:
        return None
    if isinstance(test, Apply) and test.name in ("<", "<=", ">", ">=") and test.args in ((new, old), (old, new)):
        return Accumulation("max" if test.name.startswith(">") == (test.args[0] == new) else "min", ((1, new),))
    return None


def with_terms(stmt: Assign, change: Rewrite, change_subscript: Rewrite | None = None) -> Assign:
    """Return the statement with each term replaced, and by default each subscript too. Additions keep their order."""
    target = map_children(stmt.target, change_subscript or change)
    assert isinstance(target, Ref)

    def visit(expr: Expr) -> Expr:
        if same_element(expr, stmt.target):
            return target
        return map_children(expr, visit) if mentions(expr, stmt.target) else change(expr)

    return replace(stmt, target=target, value=visit(stmt.value))


def with_comparisons_merged(body: Body) -> Body:
    """Spell `if (x > top) top = x` and `flags = ibset(flags, k)` as assignments that `accumulation` recognises."""

    def merged(stmt: Stmt) -> list[Stmt]:
        match stmt:
            case If(test=test, then=(Assign() as only,), otherwise=()) if only.value.type == only.target.type:
                candidate = Assign(stmt.at, only.target, apply("merge", only.value, only.target, test))
                return [candidate if accumulation(candidate) else stmt]
            case Assign(target=target, value=Apply(name, (old, bit)) as value) if name in _BIT_MASKS and old == target:
                operation, start = _BIT_MASKS[name]
                mask = replace(value, args=(Const(start, value.type), bit))
                return [stmt if target.root.is_scratch else replace(stmt, value=apply(operation, target, mask))]
        return [stmt]

    return transform(body, merged)
