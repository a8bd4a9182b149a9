"""A short branch on one comparison becomes merges on that comparison, which need no mask of another width."""

from __future__ import annotations

from functools import partial

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import Apply, Assign, Body, Const, Declare, Expr, If, Ref, Stmt, Variable, held, ref
from fortlane.compiler.ir.fold import apply, convert
from fortlane.compiler.ir.intrinsics import COMPARISONS
from fortlane.compiler.ir.walk import declared, map_bodies, map_children, rewrite, subexpressions
from fortlane.compiler.lanes.divergence import Divergence
from fortlane.compiler.lanes.operations import why_not_simd

SHORT_BRANCH = 24  # cycles of both its sides


def with_selects(body: Body, facts: Divergence) -> Body:
    result: list[Stmt] = []
    for stmt in body:
        new = stmt if stmt in facts.per_lane else map_bodies(stmt, partial(with_selects, facts=facts))
        if isinstance(new, If) and facts.varies(new.test) and _is_short(new, facts):
            result += _selected(new)
        else:
            result.append(new)
    return tuple(result)


def _is_plain(expr: Expr) -> bool:
    return is_safe(expr) and not any(map(why_not_simd, subexpressions(expr)))


def _is_short(branch: If, facts: Divergence) -> bool:
    """Values of another width than those compared would need the mask converted anyway."""
    test, sides = branch.test, (*branch.then, *branch.otherwise)
    if not isinstance(test, Apply) or test.name not in COMPARISONS or not _is_plain(test):
        return False
    fresh = declared(sides)
    width = max(arg.type.kind for arg in test.args if arg)

    def is_simple(stmt: Stmt) -> bool:
        if not isinstance(stmt, Assign):
            return isinstance(stmt, Declare) and not any(variable.dims for variable in stmt.variables)
        target = stmt.target
        is_own = target == ref(target.root) and (target.root in facts.private or target.root in fresh)
        return is_own and target.type.kind == width and _is_plain(target) and _is_plain(stmt.value)

    return all(map(is_simple, sides)) and cost(sides) <= SHORT_BRANCH


def _selected(branch: If) -> Body:
    at, before = branch.at, list[Stmt]()

    def kept(name: str, value: Expr, line: Stmt = branch) -> Expr:
        return value if isinstance(value, Const) else held(before, line.at, name, value)

    def values_after(side: Body) -> dict[Variable, Expr]:
        values: dict[Variable, Expr] = {}
        before.extend(stmt for stmt in side if isinstance(stmt, Declare))
        for stmt in side:
            if isinstance(stmt, Assign):
                value = rewrite(stmt.value, lambda expr: values.get(expr.root, expr) if isinstance(expr, Ref) else expr)
                values[stmt.target.root] = kept(stmt.target.root.name, convert(value, stmt.target.type), stmt)
        return values

    test = map_children(branch.test, partial(kept, "compared"))
    then, otherwise = values_after(branch.then), values_after(branch.otherwise)
    merges = (
        Assign(
            at,
            ref(variable),
            apply("merge", then.get(variable, ref(variable)), otherwise.get(variable, ref(variable)), test),
        )
        for variable in {**then, **otherwise}
    )
    return *before, *merges
