"""Logic in the form that vectorises: flags are integers, and no operand relies on being skipped."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import cache

from fortlane.compiler.analysis.accumulation import accumulation, with_terms
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import (
    FALSE,
    INTEGER,
    LOGICAL,
    TRUE,
    Apply,
    Assign,
    Attr,
    Body,
    Builtin,
    Const,
    Declare,
    Expr,
    If,
    Internal,
    Path,
    Ref,
    Stmt,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, apply
from fortlane.compiler.ir.walk import (
    declared,
    expressions,
    map_children,
    map_expressions,
    mentioned,
    passed_by_address,
    rewrite,
    transform,
)


def without_short_circuits(body: Body, accumulated: Collection[Path]) -> Body:
    """`i > 0 .and. a(i) > x` becomes an `if`, since SIMD code evaluates both sides.

    An update of an `accumulated` target stays one statement, so that each lane reads what the lane before has stored.
    """

    def unfolded(stmt: Stmt) -> list[Stmt]:
        before: list[Stmt] = []

        def visit(expr: Expr) -> Expr:
            if not isinstance(expr, Apply) or expr.name not in (".and.", ".or.", "merge"):
                return map_children(expr, visit)
            operands = list(expressions(expr))
            test = operands.pop(2 if expr.name == "merge" else 0)
            if all(map(is_safe, operands)):
                return map_children(expr, visit)
            choices = (
                operands if expr.name == "merge" else [*operands, FALSE] if expr.name == ".and." else [TRUE, *operands]
            )
            result = ref(scratch("chosen", expr.type))
            then, otherwise = (tuple(unfolded(Assign(stmt.at, result, choice))) for choice in choices)
            decided = If(stmt.at, visit(test), then, otherwise)
            before.extend((Declare(stmt.at, (result.root,)), decided))
            return result

        if isinstance(stmt, Assign) and stmt.target.path in accumulated:
            update = accumulation(stmt)
            is_per_lane = update is None or update.operation in ("and", "or")
            changed: Stmt = stmt if is_per_lane else with_terms(stmt, cache(visit))
        else:
            changed = map_expressions(stmt, visit)
        return [*before, changed]

    return transform(body, unfolded)


def as_flag(test: Expr) -> Expr:
    """1 where a test holds, else 0."""
    match test:
        case Const(value):
            return ONE if value else ZERO
        case Apply("/=", (flag, Const(0))) if flag and is_flag(flag):
            return flag
        case Apply("()" | "logical", (inner,)) if inner:
            return as_flag(inner)
        case Apply(".not.", (inner,)) if inner:
            return flipped(as_flag(inner))
        case Apply(".and." | ".or." | ".neqv." | ".eqv." as name, (left, right)) if left and right:
            both = apply({".and.": "iand", ".or.": "ior"}.get(name, "ieor"), as_flag(left), as_flag(right))
            return flipped(both) if name == ".eqv." else both
    return apply("merge", ONE, ZERO, test)


def is_flag(expr: Expr) -> bool:
    if isinstance(expr, Apply):
        return (
            expr.args[:2] == (ONE, ZERO)
            if expr.name == "merge"
            else expr.name in ("iand", "ior", "ieor") and all(map(is_flag, expressions(expr)))
        )
    return expr in (ZERO, ONE) or (isinstance(expr, Ref) and expr.root.has(Attr.FLAG))


def flipped(flag: Expr) -> Expr:
    return apply("ieor", flag, ONE)


def is_set(flag: Expr) -> Expr:
    return apply("/=", flag, ZERO)


def first_lane(flags: Ref) -> Expr:
    """The first that is on, or 0."""
    return Internal(Builtin.FIRST_LANE, (flags,), INTEGER)


def new_flag(name: str) -> Variable:
    return scratch(name, INTEGER, marks=[Attr.FLAG])


def with_integer_flags(body: Body) -> Body:
    """gfortran vectorises masks of several widths only if each is an integer, made from one comparison."""
    fresh = declared(body) - {path[0] for path in passed_by_address(body)}
    logicals = [variable for variable in mentioned(body) if variable in fresh and variable.type.base == "logical"]
    flags = {variable: replace(new_flag(variable.name), dims=variable.dims) for variable in logicals}

    def read(expr: Expr) -> Expr:
        match expr:
            case Ref() if expr.root in flags:
                test = is_set(ref(flags[expr.root], *expr.indices))
                return test if expr.type == LOGICAL else Apply("logical", (test,), expr.type)
            case Apply("merge", (chosen, other, Apply(".and." | ".or." | ".not." | ".eqv." | ".neqv.") as test)):
                return replace(expr, args=(chosen, other, is_set(as_flag(test))))
        return expr

    def changed(stmt: Stmt) -> list[Stmt]:
        if isinstance(stmt, Declare):
            return [Declare(stmt.at, tuple(flags.get(variable, variable) for variable in stmt.variables))]
        if isinstance(stmt, Assign) and stmt.target.root in flags:
            target = ref(flags[stmt.target.root], *(rewrite(subscript, read) for subscript in stmt.target.indices))
            return [Assign(stmt.at, target, as_flag(rewrite(stmt.value, read)))]
        return [map_expressions(stmt, lambda expr: rewrite(expr, read))]

    return transform(body, changed)
