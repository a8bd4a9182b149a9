"""VECTOR_OP: turn a vector kernel into the scalar kernel of one lane, once its lanes are proved independent."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.analysis.accumulation import with_comparisons_merged
from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.ir import Apply, Assign, Attr, Body, Const, Do, Expr, If, Ref, Stmt, Strategy, Variable, ref
from fortlane.compiler.ir.fold import convert, fold_node
from fortlane.compiler.ir.intrinsics import COMPARISONS
from fortlane.compiler.ir.walk import (
    declared,
    find_all,
    mentioned,
    reads,
    redeclared,
    replacing,
    rewrite,
    rewrite_all,
    statements,
    substitute,
    transform,
    variables,
    with_bounds,
    written,
)
from fortlane.compiler.ops.lane_proof import LaneProof
from fortlane.compiler.scalarise.simplify import simplify


def narrow(
    body: Body, structures: Variable, limits: tuple[Variable, Variable], lane: Variable, lanes: int
) -> tuple[Body, set[Strategy]]:
    """Return the body for one lane, and the pinned strategy, or "", of each real sum whose terms change their order."""
    first, last = map(ref, limits)
    body = _without_special_extremes(simplify(_with_limits_spelt_out(body, first, last, lanes), unroll=False), last)
    body = with_comparisons_merged(without_dead_code(body))
    proof = LaneProof(body, structures, first, last)
    proof.check()

    def collapsed(expr: Expr) -> Expr:
        if not isinstance(expr, Ref) or expr.root not in proof.lane_arrays:
            return expr
        place, scalar = proof.lane_arrays[expr.root]
        return ref(scalar, *expr.indices[:place], *expr.indices[place + 1 :])

    def one_trip(stmt: Stmt) -> list[Stmt]:
        if isinstance(stmt, Do) and (stmt.at, stmt.index) in proof.single:
            return [Assign(stmt.at, ref(stmt.index), stmt.first), *stmt.body]
        return [stmt]

    body = transform(rewrite_all(body, collapsed), one_trip)
    body = redeclared(body, lambda old: [proof.lane_arrays[old][1] if old in proof.lane_arrays else old])
    this_lane = replacing({limit: convert(ref(lane), limit.type) for limit in (first, last)})
    return rewrite_all(body, this_lane), proof.reordered


def _without_special_extremes(body: Body, last: Ref) -> Body:
    """Drop the all-NaN case of a `minval` or `maxval` over lanes, since such a lane adds nothing to a shared one."""
    over_lanes = [stmt for stmt in find_all(body, Do) if last.root in reads(stmt)]
    flags = {flag for flag in written(over_lanes) - declared(over_lanes) if flag.has(Attr.SAW_NUMBER)}
    return transform(body, lambda stmt: [] if isinstance(stmt, If) and reads(stmt) & flags else [stmt])


def _with_limits_spelt_out(body: Body, first: Ref, last: Ref, lanes: int) -> Body:
    """Put `last - first + 1` in the place of a variable that is set once to it, and decide `first <= last`."""
    assigns = [stmt for stmt in statements(body) if isinstance(stmt, Assign | Do)]
    targets = [stmt.target.root if isinstance(stmt, Assign) else stmt.index for stmt in assigns]
    values: dict[Expr, Expr] = {}

    def spelt(expr: Expr) -> Expr:
        expr = values.get(expr, expr)
        if isinstance(expr, Apply) and expr.name in (*COMPARISONS, "max") and len(expr.args) == 2:
            a, b = expr.args
            gap = polynomial(a) - polynomial(b) if a and b and a.type.base == b.type.base == "integer" else Poly()
            slope = gap.slope(last)
            if slope and (rest := (gap - (polynomial(last) - polynomial(first)) * slope).constant) is not None:
                ends = (rest, rest + slope * (lanes - 1))
                if expr.name == "max" and min(ends) >= 0 and a:
                    return convert(a, expr.type)
                if expr.name != "max" and (min(ends) > 0 or max(ends) < 0 or expr.name not in ("==", "/=")):
                    one, other = (fold_node(replace(expr, args=(Const(end), Const(0)))) for end in ends)
                    return one if one == other else expr
        return fold_node(expr)

    for stmt in assigns:
        if isinstance(stmt, Assign) and stmt.target == ref(stmt.target.root) and targets.count(stmt.target.root) == 1:
            value = rewrite(stmt.value, spelt)
            is_from_limits = value.type.base == "integer" and {first.root, last.root} >= variables(value) > set()
            if stmt.target.root.is_scratch and is_from_limits:
                values[stmt.target] = convert(value, stmt.target.type)
    arrays = (variable for variable in mentioned(body) if variable.is_scratch and variable.dims)
    resized = {array: with_bounds(array, lambda bound: rewrite(bound, spelt)) for array in arrays}
    kept = transform(substitute(body, resized), lambda s: [] if isinstance(s, Assign) and s.target in values else [s])
    return rewrite_all(kept, spelt)
