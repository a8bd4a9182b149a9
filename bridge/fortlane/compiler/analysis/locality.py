"""Find the table entries that an iteration gathers, so that iterations with nearby entries can run together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from fortlane.compiler.analysis.cost import trips_of
from fortlane.compiler.analysis.dataflow import computed_from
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
from fortlane.compiler.ir.walk import bodies, find_all, loads, loads_of, map_bodies, statements, target_of, variables

SMALL_TABLE = 1024  # elements; such a table stays in the cache whatever the order


@dataclass(frozen=True)
class Gather:
    """A load from a table, at a place that the iteration's own data decides."""

    stmt: Stmt
    element: Ref


def _own_values(loop: Do) -> set[Variable]:
    """Return the scratch variables whose values follow from the iteration's own data."""
    assignments = [stmt for stmt in find_all(loop.body, Assign) if stmt.target.root.is_scratch]
    loaded = (s for s in assignments if any(loop.index in variables(*load.indices) for load in loads(s.value)))
    return computed_from((stmt.target.root for stmt in loaded), assignments)


def first_gathers(loop: Do, tables: Collection[Variable]) -> list[Gather]:
    """Return the first gather from each of the tables that is too large to stay in the cache."""
    own, found = _own_values(loop), dict[Variable, Gather]()
    for stmt in find_all(loop.body, Assign):
        for element in loads(stmt.value):
            subscripts = element.parts[0].indices
            is_large = element.root in tables and (constant_size(element.root) or SMALL_TABLE) >= SMALL_TABLE
            if is_large and variables(*subscripts) & own and all(map(is_safe, subscripts)):
                found.setdefault(element.root, Gather(stmt, element))
    return list(found.values())


def rows_of(loop: Do, tables: Collection[Variable], is_known: Callable[[Expr], bool]) -> dict[Variable, Poly]:
    """Return how many rows, or runs of adjacent elements, one iteration gathers from each table."""
    own, rows = _own_values(loop), defaultdict[Variable, Poly](Poly)

    def visit(body: Body, repeats: Poly, seen: set[object]) -> None:
        for stmt in body:
            for element in (load for load in loads_of(stmt) if load.root in tables):
                places = [polynomial(subscript) for subscript in element.indices if variables(subscript)]
                if variables(*element.indices) & own:
                    row = element.root, places[0] - places[0].terms.get((), 0), *places[1:]
                    rows[element.root] += repeats * (row not in seen)
                    seen.add(row)
            for inner in bodies(stmt):
                visit(inner, repeats * trips_of(stmt, is_known), set(seen))

    visit(loop.body, Poly.number(1), set())
    return rows


def offset_in_table(element: Ref) -> Expr:
    """Return the zero-based offset of an element in its array."""
    offset: Expr = Const(0, OFFSET)
    pairs = zip(element.parts[0].indices, bounds_of(ref(element.root)), strict=True)
    for subscript, (lower, upper) in reversed(list(pairs)):
        offset = plus(times(offset, trips(lower, upper)), minus(convert(subscript, OFFSET), lower))
    return offset


def probe_of(body: Body, gathers: list[Gather], keyed: Callable[[Gather, Label], Body], sums: Collection[Path]) -> Body:
    """Return code that runs an iteration as far as its gathers, with the statements from `keyed` before each.

    A loop that holds a gather makes a single trip. The code ends where the iteration would first write shared data, so
    it reads nothing that the iteration would not.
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
