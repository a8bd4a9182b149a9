"""Which table entries an iteration gathers, so that a driver can visit like iterations together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from fortlane.compiler.analysis.cost import trips_of
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import (
    OFFSET,
    Assign,
    Block,
    Body,
    Const,
    Defer,
    Do,
    Exit,
    Expr,
    Label,
    Output,
    Path,
    Ref,
    Repeat,
    Stmt,
    Stop,
    Variable,
    ref,
)
from fortlane.compiler.ir.fold import convert, minus, plus, times, trips
from fortlane.compiler.ir.shapes import bounds_of, constant_size
from fortlane.compiler.ir.walk import bodies, inputs, loads, map_bodies, reads, statements, target_of, variables

SMALL_TABLE = 1024  # elements; such a table stays in the cache whatever the order


@dataclass(frozen=True)
class Gather:
    stmt: Stmt
    element: Ref


def _own_values(loop: Do) -> set[Variable]:
    """The variables that follow from the iteration's own data."""
    assignments = [stmt for stmt in statements(loop.body) if isinstance(stmt, Assign)]
    own: set[Variable] = set()

    def is_own(stmt: Assign) -> bool:
        return bool(reads(stmt) & own) or any(loop.index in variables(*load.indices) for load in loads(stmt.value))

    while (
        more := {assign.target.root for assign in assignments if assign.target.root.is_scratch and is_own(assign)} - own
    ):
        own |= more
    return own


def first_gathers(loop: Do, tables: Collection[Variable]) -> list[Gather]:
    """For each table, the first load from a place that the iteration's own data decides."""
    own, found = _own_values(loop), dict[Variable, Gather]()
    for stmt in statements(loop.body):
        for element in loads(stmt.value) if isinstance(stmt, Assign) else ():
            subscripts = Ref(element.parts[:1]).indices
            is_large = element.root in tables and (constant_size(element.root) or SMALL_TABLE) >= SMALL_TABLE
            if is_large and variables(*subscripts) & own and all(map(is_safe, subscripts)):
                found.setdefault(element.root, Gather(stmt, element))
    return list(found.values())


def rows_of(loop: Do, tables: Collection[Variable], is_known: Callable[[Expr], bool]) -> dict[Variable, Poly]:
    """How many runs of adjacent elements one iteration gathers from each."""
    own, rows = _own_values(loop), defaultdict[Variable, Poly](Poly)

    def visit(body: Body, times: Poly, seen: set[object]) -> None:
        for stmt in body:
            for element in (load for expr in inputs(stmt) for load in loads(expr) if load.root in tables):
                places = [polynomial(subscript) for subscript in element.indices if variables(subscript)]
                if variables(*element.indices) & own:
                    row = element.root, places[0] - places[0].terms.get((), 0), *places[1:]
                    rows[element.root] += times * (row not in seen)
                    seen.add(row)
            for inner in bodies(stmt):
                visit(inner, times * trips_of(stmt, is_known), set(seen))

    visit(loop.body, Poly.number(1), set())
    return rows


def offset_in_table(element: Ref) -> Expr:
    offset: Expr = Const(0, OFFSET)
    pairs = zip(Ref(element.parts[:1]).indices, bounds_of(ref(element.root)), strict=True)
    for subscript, (lower, upper) in reversed(list(pairs)):
        offset = plus(times(offset, trips(lower, upper)), minus(convert(subscript, OFFSET), lower))
    return offset


def probe_of(body: Body, gathers: list[Gather], keyed: Callable[[Gather, Label], Body], sums: Collection[Path]) -> Body:
    """Runs an iteration as far as its gathers, with `keyed` before each. A loop that holds one makes a single trip.

    It ends where the iteration would first write shared data, so it reads nothing that the iteration would not.
    """
    end, holding = Label("probe"), {gather.stmt for gather in gathers}

    def visit(stmt: Stmt) -> Body:
        before = tuple(new for gather in gathers if gather.stmt is stmt for new in keyed(gather, end))
        target = target_of(stmt)
        if before and isinstance(before[-1], Exit):
            return before
        if target and (target.root.is_given or target.path in sums):
            return before
        if isinstance(stmt, Stop | Output | Defer) or (target and not target.root.is_scratch):
            return *before, Exit(stmt.at, end)
        inside = map_bodies(stmt, sequence)
        if isinstance(inside, Do | Repeat) and not holding.isdisjoint(statements([stmt])):
            inside = replace(inside, body=(*inside.body, Exit(stmt.at, end)))
        return *before, inside

    def sequence(inner: Body) -> Body:
        result: list[Stmt] = []
        for stmt in inner:
            result += () if result and isinstance(result[-1], Exit) else visit(stmt)
        return tuple(result)

    return (Block(body[0].at, end, sequence(body)),)
