"""A rough count of the processor cycles that scalar code takes. It only steers choices, never results."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from fortlane.compiler.analysis.polynomial import Poly, polynomial, tidy
from fortlane.compiler.ir import (
    Apply,
    Assign,
    Builtin,
    Const,
    Do,
    Exit,
    Expr,
    If,
    Internal,
    Invoke,
    Lanes,
    Ref,
    Repeat,
    Stmt,
)
from fortlane.compiler.ir.fold import ZERO, apply, integer, trips
from fortlane.compiler.ir.intrinsics import INTRINSICS
from fortlane.compiler.ir.walk import bodies, find_all, subexpressions

UNKNOWN_TRIPS = 4
SIMD_GAIN = 4
_WEIGHTS = {"/": 4, "sqrt": 6, "()": 0, "lbound": 0, "ubound": 0, "size": 0}
_BUILTIN_WEIGHTS = {Builtin.HIDDEN: 40, Builtin.UNIFORM: 30}


def _weight(expr: Expr) -> int:
    if isinstance(expr, Internal):
        return _BUILTIN_WEIGHTS.get(expr.operation, 1)
    if isinstance(expr, Apply):
        library = expr.name in INTRINSICS and INTRINSICS[expr.name].family == "scalar"
        return _WEIGHTS.get(expr.name, 30 if library else 1)
    return 40 if isinstance(expr, Invoke) else int(isinstance(expr, Ref) and bool(expr.indices))


def cost(body: Iterable[Stmt]) -> int:
    """Return the estimated cycles of a body. For widened code, they are those of one lane."""
    return work(body, lambda _: False).constant or 0


def work(body: Iterable[Stmt], is_known: Callable[[Expr], bool]) -> Poly:
    """Return the estimated cycles of a body, as a polynomial in the trip counts that `is_known` accepts."""
    body, total = tuple(body), Poly()
    uniform = bool(find_all(body, Lanes))
    for stmt in body:
        inside = sum((work(inner, is_known) for inner in bodies(stmt)), Poly())
        if not uniform:
            stores = isinstance(stmt, Assign) and (bool(stmt.target.indices) or not stmt.target.root.is_scratch)
            total += sum(map(_weight, subexpressions(stmt))) + 2 * isinstance(stmt, If) + stores
        if isinstance(stmt, Lanes):
            inside = Poly.number((inside.constant or 0) // (SIMD_GAIN if stmt.simd else 1) + 1)
        total += inside * trips_of(stmt, is_known)
    return total


def trips_of(loop: Stmt, is_known: Callable[[Expr], bool]) -> Poly:
    """Return how often a statement runs its body, or a guess if that is unknown."""
    if not isinstance(loop, Do | Repeat) or (loop.body and isinstance(loop.body[-1], Exit)):
        return Poly.number(1)
    if isinstance(loop, Repeat):
        return Poly.number(UNKNOWN_TRIPS)
    count = tidy(trips(*loop.bounds))
    if isinstance(count, Const) or is_known(count):
        return polynomial(apply("max", count, ZERO))
    minima = (inner for inner in subexpressions(count) if isinstance(inner, Apply) and inner.name == "min")
    limits = (integer(arg) for minimum in minima for arg in minimum.args)
    return Poly.number(next(filter(None, limits), UNKNOWN_TRIPS))
