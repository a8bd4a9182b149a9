"""SIMD code evaluates both operands of `.and.`, `.or.` and `merge`, so none may rely on being skipped."""

from __future__ import annotations

from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import FALSE, TRUE, Accumulate, Apply, Assign, Body, Declare, Expr, If, Stmt, ref, scratch
from fortlane.compiler.ir.walk import expressions, map_children, map_expressions, transform


def without_short_circuits(body: Body) -> Body:
    """Turn `i > 0 .and. a(i) > x` and its kin into branches."""
    return transform(body, _unfolded)


def _unfolded(stmt: Stmt) -> list[Stmt]:
    before: list[Stmt] = []

    def visit(expr: Expr) -> Expr:
        if not isinstance(expr, Apply) or expr.name not in (".and.", ".or.", "merge"):
            return map_children(expr, visit)
        choices = list(expressions(expr))
        test = choices.pop(2 if expr.name == "merge" else 0)
        if all(map(is_safe, choices)):
            return map_children(expr, visit)
        if expr.type.base == "character":
            return expr  # which only Fortran evaluates
        choices = {".and.": [*choices, FALSE], ".or.": [TRUE, *choices]}.get(expr.name, choices)
        result = ref(scratch("chosen", expr.type))
        then, otherwise = (tuple(_unfolded(Assign(stmt.at, result, choice))) for choice in choices)
        decided = If(stmt.at, visit(test), then, otherwise)
        before.extend((Declare(stmt.at, (result.root,)), decided))
        return result

    # An accumulation reads only its target and temporaries.
    changed = stmt if isinstance(stmt, Accumulate) else map_expressions(stmt, visit)
    return [*before, changed]
