"""Sort the iterations by the table entries that they gather, so that neighbouring lanes share cache lines."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby

from fortlane.abi.layouts import KEY_BITS
from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.analysis.locality import Gather, first_gathers, offset_in_table, probe_of, rows_of
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.ir import (
    INTEGER,
    OFFSET,
    Apply,
    Assign,
    Body,
    Const,
    Declare,
    Dim,
    Do,
    Exit,
    Expr,
    If,
    Label,
    Lanes,
    Origin,
    Part,
    Path,
    Ref,
    Stmt,
    Type,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, all_of, apply, convert, minus, plus, times
from fortlane.compiler.ir.shapes import has_unknown_size, sizeof
from fortlane.compiler.ir.walk import map_bodies, references, rewrite_all, statements, substitute, variables
from fortlane.compiler.lanes.index_ranges import IndexRange
from fortlane.compiler.lanes.operations import LANE, streams


def job_member(name: str, of: Type = INTEGER, rank: int = 0) -> Variable:
    """Return the variable for a field of `fl_job`, the structure that describes one task of the run time."""
    return Variable(name, of, (Dim(ONE, None, True),) * rank, origin=Origin.JOB)


# With `visits` above 0, `order` lists that many iterations, counted from 1.
VISITS, FOUND = job_member("visits"), job_member("found")
ORDER, KEYS = job_member("order", rank=1), job_member("keys", rank=1)
KEY_RANGE = 2**KEY_BITS
IS_ORDERED = apply(">", ref(VISITS), ZERO)

LARGE_TABLE = 2**17  # bytes
FEWEST_ROWS = 12  # gathered by one iteration, below which no table is large enough to pay for the order


class Locality:
    """Whether sorting the iterations of a promoted loop by table index would save cache misses, and the sort key."""

    def __init__(self, loop: Do, tables: set[Variable], sums: set[Path]) -> None:
        self.loop, self.sums = loop, sums
        tables = {table for table in tables if not has_unknown_size(table) and not table.type.derived}
        tables = {table for table in tables if (size := sizeof(table)) is None or size >= LARGE_TABLE}
        self.gathers = first_gathers(loop, tables)  # those that give the key; empty if no order could pay
        self.tables = [gather.element.root for gather in self.gathers]
        if sum(rows.constant or 0 for rows in rows_of(loop, self.tables, lambda _: False).values()) < FEWEST_ROWS:
            self.gathers = []
        while self.gathers and 3 * cost(self._probe()) > cost(loop.body):
            self.gathers.pop()

    def _own_lines(self) -> int:
        """Return the number of cache lines that hold one iteration's own elements."""
        index = self.loop.index
        found = (element for stmt in statements(self.loop.body) for element in references(stmt))
        return len({(own.root, _after(own, index)) for own in found if index in variables(*own.indices)})

    def figures(self, is_known: Callable[[Expr], bool]) -> dict[str, Expr]:
        """Return the rows that an iteration gathers from large tables, those tables' bytes, and its own cache lines."""
        rows, size = Poly(), Poly()
        for table, count in rows_of(self.loop, self.tables, is_known).items():
            counts = polynomial(apply("merge", Const(1, OFFSET), Const(0, OFFSET), _is_large(table)))
            rows, size = rows + counts * count, size + counts * polynomial(_bytes(table))
        return {"rows": rows.expression(OFFSET), "tables": size.expression(OFFSET), "lines": Const(self._own_lines())}

    def _probe(self) -> Body:
        def keyed(gather: Gather, end: Label) -> Body:
            at, table = gather.stmt.at, gather.element.root
            place = times(offset_in_table(gather.element), Const(KEY_RANGE, OFFSET))
            key = Assign(at, ref(KEYS, ref(FOUND)), convert(apply("/", place, _size(table)), INTEGER))
            found = If(at, _is_large(table), (key, Exit(at, end)))
            return (found, Exit(at, end)) if gather is self.gathers[-1] else (found,)

        return without_dead_code(probe_of(self.loop.body, self.gathers, keyed, self.sums))

    def keys(self, index_range: IndexRange) -> Do:
        """Return a loop that gives each iteration its sort key, or a negative one outside the index range."""
        at, key, index = self.loop.at, ref(KEYS, ref(FOUND)), convert(ref(self.loop.index), OFFSET)
        probe: Body = (Assign(at, key, ZERO), *self._probe())
        if index_range.assumed:
            exists, least, most = index_range.limits()
            inside = all_of([exists, apply(">=", index, least), apply("<=", index, most)])
            probe = (If(at, inside, probe, (Assign(at, key, Const(-1)),)),)
        return replace(self.loop, body=(Assign(at, ref(FOUND), plus(ref(FOUND), ONE)), *probe))


def _after(element: Ref, index: Variable) -> tuple[Expr, ...]:
    """Return the subscripts that follow the one with the index, and so move an element to another cache line."""
    place = next(n for n, expr in enumerate(element.indices) if index in variables(expr))
    members = [ref(variable) for variable in element.path[1:] if element.root.is_container]
    return *members, *element.indices[place + 1 :]


def _size(table: Variable) -> Expr:
    return Apply("size", (ref(table), None), OFFSET)


def _bytes(table: Variable) -> Expr:
    return times(_size(table), Const(sizeof(table.type) or 1, OFFSET))


def _is_large(table: Variable) -> Expr:
    return apply(">=", _bytes(table), Const(LARGE_TABLE, OFFSET))


def with_listed_lanes(pieces: Body, done: Expr, vec_len: int, varying: set[Variable]) -> Body:
    """Let the lanes take their iterations from the sorted list, of which `done` precede this vector.

    Only loops that load or store whole registers need two forms, one for each order.
    """
    at, origin = pieces[0].at, scratch("origin", INTEGER)
    varying.add(origin)

    def in_its_structure(expr: Expr) -> Expr:
        if not isinstance(expr, Ref) or not expr.root.is_container:
            return expr
        (structure,), (lane, *rest) = expr.parts[0].indices, expr.parts[-1].indices
        whole, within = (apply(name, minus(lane, ONE), Const(vec_len)) for name in ("/", "mod"))
        first = Part(expr.root, (apply("+", structure, whole),))
        return Ref((first, *expr.parts[1:-1], Part(expr.path[-1], (plus(within, ONE), *rest))))

    def listed(piece: Lanes) -> Body:
        plain = replace(piece, simd=piece.simd and not streams(piece))
        return rewrite_all(substitute((plain,), {LANE: origin}), in_its_structure)

    def visit(body: Body) -> Iterator[Stmt]:
        for streaming, group in groupby(body, lambda stmt: isinstance(stmt, Lanes) and streams(stmt)):
            run = tuple(group)
            if streaming:
                ordered = tuple(new for stmt in run if isinstance(stmt, Lanes) for new in listed(stmt))
                yield If(at, IS_ORDERED, ordered, run)
                continue
            for stmt in run:
                yield from listed(stmt) if isinstance(stmt, Lanes) else [map_bodies(stmt, lambda b: tuple(visit(b)))]

    def started(place: Ref) -> Body:
        return (Lanes(at, True, (Assign(at, ref(origin), place),)),)

    start = If(at, IS_ORDERED, started(ref(ORDER, plus(done, ref(LANE)))), started(ref(LANE)))
    return Declare(at, (origin,)), start, *visit(pieces)
