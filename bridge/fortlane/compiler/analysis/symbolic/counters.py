"""Counters: integer scalars that a body steps, as in `k = k + 1`."""

from __future__ import annotations

from collections import defaultdict

from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.ir import INTEGER, Assign, Body, Do, Stmt, Variable, ref
from fortlane.compiler.ir.walk import reads, remembered, statements, variables, written


def is_exact(stmt: Assign) -> bool:
    """Return whether an assignment stores an integer in a scalar that can hold it."""
    target, value = stmt.target, stmt.value
    is_integer = target.type.base == value.type.base == "integer" and target == ref(target.root)
    return is_integer and value.type.kind <= max(target.type.kind, INTEGER.kind)


@remembered
def increment(stmt: Stmt) -> Poly | None:
    """Return what a statement adds to an integer scalar, or None if it does anything else."""
    if not isinstance(stmt, Assign) or not is_exact(stmt) or stmt.target.root not in reads(stmt):
        return None
    added = polynomial(stmt.value) - Poly.atom(stmt.target)
    return None if stmt.target.root in variables(*added.atoms) else added


def directions(body: Body) -> dict[Variable, int]:
    """Return each variable that a body steps by a constant: with 1 if it only rises, -1 if it only falls, or else 0."""
    signs: dict[Variable, set[int]] = defaultdict(set)
    for stmt in statements(body):
        step = (increment(stmt) or Poly()).constant or 0
        for variable in [stmt.index] if isinstance(stmt, Do) else () if stmt.BODIES else written([stmt]):
            signs[variable].add((step > 0) - (step < 0))
    return {variable: min(found) if len(found) == 1 else 0 for variable, found in signs.items() if found != {0}}
