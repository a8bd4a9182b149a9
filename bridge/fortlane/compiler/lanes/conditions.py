"""SIMD code evaluates both operands of `.and.`, `.or.` and `merge`, so none may rely on being skipped."""

from __future__ import annotations

from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import Accumulate, Assign, Body, Declare, Expr, If, Stmt, ref, scratch
from fortlane.compiler.ir.fold import as_choice
from fortlane.compiler.ir.walk import map_children, map_expressions, transform


def without_short_circuits(body: Body) -> Body:
    """Turn `i > 0 .and. a(i) > x` and its kin into branches."""
    return transform(body, _unfolded)


def _unfolded(stmt: Stmt) -> list[Stmt]:
    before: list[Stmt] = []

    def visit(expr: Expr) -> Expr:
        parts = as_choice(expr)
        if not parts or all(map(is_safe, parts[1:])):
            return map_children(expr, visit)
        if expr.type.base == "character":
            return expr  # which only Fortran evaluates
        test, *choices = parts
        result = ref(scratch("chosen", expr.type))
        then, otherwise = (tuple(_unfolded(Assign(stmt.at, result, choice))) for choice in choices)
        decided = If(stmt.at, visit(test), then, otherwise)
        before.extend((Declare(stmt.at, (result.root,)), decided))
        return result

    # An accumulation reads only its target and temporaries.
    changed = stmt if isinstance(stmt, Accumulate) else map_expressions(stmt, visit)
    return [*before, changed]
