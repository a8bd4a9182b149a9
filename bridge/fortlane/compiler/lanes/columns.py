"""Take the divisions out of an inner loop that runs down one column of an array which a callee sees in another shape.

A section that is passed for an explicit-shape dummy is read as `a(mod(o, n) + 1, o/n + 1)`, where `o` is the offset in
the dummy. While a loop stays in one column, `o/n` does not change and `mod(o, n)` counts along with the index.
"""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.analysis.polynomial import polynomial
from fortlane.compiler.analysis.speculation import is_safe, within_bounds
from fortlane.compiler.ir import (
    FALSE,
    LOGICAL,
    OFFSET,
    TRUE,
    Apply,
    Assign,
    Body,
    Declare,
    Do,
    Expr,
    If,
    Ref,
    Stmt,
    held,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, all_of, apply, convert, integer, plus
from fortlane.compiler.ir.shapes import has_unknown_size
from fortlane.compiler.ir.walk import declared, expressions, expressions_in, replacing, rewrite_all, variables, written


def within_columns(loop: Do) -> tuple[Body, Expr, Do]:
    """Return statements to run before a loop, a test, and a form of the loop that is right if that test holds."""
    at, index = loop.at, ref(loop.index)
    changing = {loop.index, *written(loop.body), *declared(loop.body)}
    if integer(loop.step) != 1 or not all(map(is_safe, loop.bounds)):
        return (), TRUE, loop
    parts = dict.fromkeys(expr for expr in expressions_in(loop.body) if isinstance(expr, Apply))
    quotients = {expr.args: expr for expr in parts if expr.name == "/" and expr.type.base == "integer"}
    head: list[Stmt] = []
    readable: list[Expr] = []
    tests: list[Expr] = []
    simpler: dict[Expr, Expr] = {}
    for remainder in (expr for expr in parts if expr.name == "mod" and expr.args in quotients):
        offset, extent = expressions(remainder)
        if polynomial(offset).slope(index) != 1 or remainder.type != OFFSET or integer(extent) is not None:
            continue
        rest = (polynomial(offset) - polynomial(index)).expression(OFFSET)
        conditions = _conditions_to_read(extent)
        if conditions is None or not is_safe(rest) or not changing.isdisjoint(variables(rest, extent)):
            continue
        first, last = (plus(rest, convert(bound, OFFSET)) for bound in (loop.first, loop.last))
        rows = held(head, at, "rows", apply("max", convert(extent, OFFSET), convert(ONE, OFFSET)))
        column = held(head, at, "column", apply("/", first, rows))
        shift = held(head, at, "shift", apply("-", rest, apply("*", column, rows)))
        tests += apply(">=", first, ZERO), apply("<", apply("-", last, apply("*", column, rows)), extent)
        tests.append(apply(">", extent, ZERO))
        readable += conditions
        simpler |= {remainder: plus(shift, convert(index, OFFSET)), quotients[remainder.args]: column}
    if not simpler:
        return (), TRUE, loop
    holds = ref(scratch("is_one_column", LOGICAL))
    steps = *(stmt for stmt in head if not isinstance(stmt, Declare)), Assign(at, holds, all_of(tests))
    before = Declare(at, (holds.root, *(v for stmt in head if isinstance(stmt, Declare) for v in stmt.variables)))
    prepared = before, Assign(at, holds, FALSE), If(at, all_of(dict.fromkeys(readable)), steps)
    return prepared, holds, replace(loop, body=rewrite_all(loop.body, replacing(simpler)))


def _conditions_to_read(extent: Expr) -> list[Expr] | None:
    """Return the tests under which an extent can be read ahead of the loop, or None if there are none.

    The bounds of `a(k)%b` are there if `a(k)` is.
    """
    conditions = []
    for atom in (atom for atom in polynomial(extent).atoms if not is_safe(atom)):
        asked = atom.args[0] if isinstance(atom, Apply) and atom.name in ("lbound", "ubound") else None
        if not isinstance(asked, Ref) or len(asked.parts) != 2 or has_unknown_size(asked.root):
            return None
        owner = Ref(asked.parts[:1])
        if owner.root.is_indirect or not all(map(is_safe, owner.indices)):
            return None
        conditions.append(within_bounds(owner))
    return conditions
