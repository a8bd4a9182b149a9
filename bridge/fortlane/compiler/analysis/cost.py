"""A rough count of the processor cycles that scalar code takes. It only steers choices, never results."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from fortlane.compiler.analysis.polynomial import Poly, polynomial, tidy
from fortlane.compiler.ir import (
    Apply,
    Assign,
    Builtin,
    Const,
    Defer,
    Do,
    Exit,
    Expr,
    If,
    Internal,
    Invoke,
    Ref,
    Repeat,
    Stmt,
)
from fortlane.compiler.ir.fold import ZERO, apply, integer, trips
from fortlane.compiler.ir.intrinsics import INTRINSICS
from fortlane.compiler.ir.walk import bodies, escapes, subexpressions

UNKNOWN_TRIPS = 4
RECORD = 60  # to log a deferred statement, and to run it later
_SHORTEST_CHUNK = 32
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
    """Return the cycles of a body, with a guess for the trips that are not constants."""
    return work(body, lambda _: False).constant or 0


def chunk_length(loop: Do) -> int | None:
    """Return the step of a loop if it is a large constant. Its inner loops then probably run over that many items."""
    step = abs(integer(loop.step) or 0)
    return step if step >= _SHORTEST_CHUNK else None


def work(body: Iterable[Stmt], is_known: Callable[[Expr], bool], guess: int | None = None) -> Poly:
    """The same, in terms of the trip counts that will be known at the start. `guess` is for the outermost others."""
    total = Poly()
    for stmt in body:
        inside = sum((work(body, is_known, None if isinstance(stmt, Do) else guess) for body in bodies(stmt)), Poly())
        stores = isinstance(stmt, Assign) and (bool(stmt.target.indices) or not stmt.target.root.is_scratch)
        total += sum(map(_weight, subexpressions(stmt))) + 2 * isinstance(stmt, If) + stores
        total += inside * trips_of(stmt, is_known, guess)
    return total


def deferral_cost(body: Iterable[Stmt], takes_branches: bool) -> int:
    """Return the cycles of the records that every iteration logs, or with `takes_branches` of all that it may."""
    total = 0
    for stmt in body:
        if takes_branches or not isinstance(stmt, If):
            inside = sum(deferral_cost(inner, takes_branches) for inner in bodies(stmt))
            total += RECORD * isinstance(stmt, Defer) + inside * (trips_of(stmt, lambda _: False).constant or 0)
        if escapes([stmt]) and not takes_branches:
            break
    return total


def trips_of(loop: Stmt, is_known: Callable[[Expr], bool], guess: int | None = None) -> Poly:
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
    return Poly.number(next(filter(None, limits), guess or UNKNOWN_TRIPS))
