"""The bounds of scratch arrays. Inlining holds each in a variable of its own; many are the same in all iterations."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import cache

from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.analysis.polynomial import tidy
from fortlane.compiler.analysis.speculation import is_invariant
from fortlane.compiler.ir import Assign, Call, Do, Expr, Ref, Require, Variable, ref
from fortlane.compiler.ir.fold import convert, fold_node
from fortlane.compiler.ir.shapes import has_varying_size
from fortlane.compiler.ir.walk import (
    find_all,
    mentioned,
    redeclared,
    replacing,
    rewrite,
    rewrite_all,
    statements,
    substitute,
    transform,
    with_bounds,
    written,
)


def with_invariant_bounds(loop: Do) -> Do:
    """Replace each variable that holds a bound, or an operand of a precondition, by its loop-invariant value."""
    everything, changing, present = statements(loop.body), written([loop]), set(mentioned(loop.body))
    arrays = [array for array in mentioned(loop.body) if has_varying_size(array)]
    tests = [stmt.test for stmt in find_all(loop.body, Require)]
    definitions: dict[Variable, list[Expr | None]] = defaultdict(list)
    for stmt in everything:
        if isinstance(stmt, Assign):
            definitions[stmt.target.root].append(convert(stmt.value, stmt.target.type))
        for variable in [stmt.index] if isinstance(stmt, Do) else written([stmt]) if isinstance(stmt, Call) else ():
            definitions[variable].append(None)

    @cache
    def invariant(variable: Variable) -> Expr | None:
        stated = definitions.pop(variable, [])  # so that one that depends on itself has no definition
        if variable.dims or variable.type.base != "integer" or not variable.is_scratch or None in stated:
            return None
        values = {rewrite(value, resolved) for value in stated if value}
        value = values.pop() if len(values) == 1 else None
        return value if value and is_invariant(value, changing) else None

    found: dict[Expr, Expr] = {}

    def resolved(expr: Expr) -> Expr:
        if isinstance(expr, Ref) and expr == ref(expr.root) and (value := invariant(expr.root)):
            return found.setdefault(expr, value)
        return fold_node(expr)

    resized = {array: with_bounds(array, lambda bound: tidy(rewrite(bound, resolved))) for array in arrays}
    for test in tests:  # which notes their variables in `found`
        rewrite(test, resolved)

    body = redeclared(loop.body, lambda array: [array] if array in present or not has_varying_size(array) else [])
    body = substitute(body, resized)
    body = transform(body, lambda stmt: [] if isinstance(stmt, Assign) and stmt.target in found else [stmt])
    return replace(loop, body=without_dead_code(rewrite_all(body, replacing(found))))
