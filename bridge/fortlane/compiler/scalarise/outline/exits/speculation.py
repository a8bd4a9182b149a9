"""Iterations after a side exit run on data that the exit might have changed. These tests keep them harmless."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from itertools import groupby

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.dependence import Dependence
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.ir import (
    INTEGER,
    LOGICAL,
    OFFSET,
    Accumulate,
    Assign,
    Body,
    Const,
    Declare,
    Do,
    Expr,
    If,
    Output,
    Repeat,
    SideExit,
    Stmt,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, any_of, apply, convert, plus
from fortlane.compiler.ir.shapes import all_bounds, has_unknown_size
from fortlane.compiler.ir.walk import escapes, map_bodies, written
from fortlane.compiler.scalarise.outline.exits.undo import known_sweep
from fortlane.compiler.scalarise.outline.kernel import job_member

MAY_EXIT = job_member("may_exit", LOGICAL)  # whether this call can reach a side exit at all
MOST_TRIPS = 2**24  # of a loop that only a jump ends


def harmless(loop: Do) -> Body:
    """Return the body with a side exit before output, before a store out of bounds, and in a loop that never ends."""
    arrays = {variable for variable in written(loop.body) if variable.dims or variable.type.derived}
    found, dependence = Accesses(loop.body, arrays, loop.index).by_path, Dependence(loop, True)
    writes = (access for accesses in found.values() for access in accesses if access.is_write)
    # The run time compares the other subscripts with the bounds.
    computed = {
        (access.stmt, place)
        for access in writes
        for place, subscript in enumerate(access.subscripts)
        if not known_sweep(dependence, access, subscript)
    }
    return guarded(loop.body, convert(ref(loop.index), OFFSET), computed)


def guarded(body: Body, index: Expr, computed: Collection[tuple[Stmt, int]] = ()) -> Body:
    """Add those exits to a body. `computed` holds each store's subscripts that need a test, by their place."""

    def leave(stmt: Stmt, test: Expr | None = None) -> Stmt:
        side_exit = SideExit(stmt.at, index, False)
        return If(stmt.at, ref(MAY_EXIT), (If(stmt.at, test, (side_exit,)) if test else side_exit,))

    def counted(stmt: Repeat) -> Body:
        at, count = stmt.at, ref(scratch("rounds", INTEGER))
        step = Assign(at, count, apply("min", plus(count, ONE), Const(MOST_TRIPS)))
        head = next((place for place, inner in enumerate(stmt.body[:1], 1) if escapes([inner])), 0)
        trip = *stmt.body[:head], step, leave(stmt, apply("==", count, Const(MOST_TRIPS))), *stmt.body[head:]
        return Declare(at, (count.root,)), Assign(at, count, ZERO), Repeat(at, trip)

    result: list[Stmt] = []
    for _, group in groupby(body, lambda stmt: isinstance(stmt, Accumulate) or stmt):
        run = list(group)  # the updates of a deposit share one test, and stay together
        if tests := _out_of_bounds(run, computed):
            result.append(leave(run[0], any_of(tests)))
        for stmt in (map_bodies(stmt, lambda inner: guarded(inner, index, computed)) for stmt in run):
            result += [leave(stmt)] if isinstance(stmt, Output) else []
            result += counted(stmt) if isinstance(stmt, Repeat) else [stmt]
    return tuple(result)


def _out_of_bounds(run: list[Stmt], computed: Collection[tuple[Stmt, int]]) -> list[Expr]:
    """Return the tests that a store leaves its array. Subscripts that differ by a constant share two."""
    offsets: dict[tuple[Poly, Expr, Expr | None], list[int]] = defaultdict(list)
    for stmt in (stmt for stmt in run if isinstance(stmt, Assign)):
        target = stmt.target
        open_ended = len(target.root.dims) - 1 if has_unknown_size(target.root) else None
        for place, (subscript, (lower, upper)) in enumerate(zip(target.indices, all_bounds(target), strict=True)):
            if (stmt, place) in computed:
                offset = (value := polynomial(subscript)).terms.get((), 0)
                offsets[value - offset, lower, None if place == open_ended else upper].append(offset)
    tests = []
    for (base, least, most), found in offsets.items():
        tests.append(apply("<", base.expression(OFFSET), (polynomial(least) - min(found)).expression(OFFSET)))
        if most:
            tests.append(apply(">", base.expression(OFFSET), (polynomial(most) - max(found)).expression(OFFSET)))
    return tests
