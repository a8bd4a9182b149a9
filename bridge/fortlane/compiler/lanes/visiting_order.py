"""Sort the iterations by the table entries that they gather, so that neighbouring lanes share cache lines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby

from fortlane.abi.layouts import KEY_BITS
from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.analysis.locality import Gather, first_gathers, offset_in_table, probe_of, rows_of
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.ir import (
    INTEGER,
    OFFSET,
    TRUE,
    Apply,
    Assign,
    Body,
    Const,
    Declare,
    Do,
    Exit,
    Expr,
    If,
    Label,
    Part,
    Path,
    Ref,
    Stmt,
    Type,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, apply, convert, minus, plus, times, trips
from fortlane.compiler.ir.shapes import has_unknown_size, sizeof
from fortlane.compiler.ir.walk import map_bodies, map_expressions, references, rewrite, statements, variables
from fortlane.compiler.lanes.target import LANE
from fortlane.compiler.scalarise.outline.kernel import job_member

# With `visits` above 0, `order` lists that many iterations, counted from 1.
VISITS, FOUND = job_member("visits"), job_member("found")
ORDER, KEYS = job_member("order", rank=1), job_member("keys", rank=1)
KEY_RANGE = 2**KEY_BITS
_DOUBLE = Type("real", 8)
IS_ORDERED = apply(">", ref(VISITS), ZERO)

LARGE_TABLE = 2**17  # bytes
FEWEST_ROWS = 12  # gathered by one iteration, below which no table is large enough to pay for the order


class Locality:
    """Whether sorting the iterations of a promoted loop by table index would save cache misses, and the sort key."""

    def __init__(self, loop: Do, tables: set[Variable], sums: set[Path], group: Gather | None = None) -> None:
        self.loop, self.sums, self.is_grouped = loop, sums, group is not None
        tables = {table for table in tables if not has_unknown_size(table) and not table.type.derived}
        large = {table for table in tables if (size := sizeof(table)) is None or size >= LARGE_TABLE}
        self.gathers = first_gathers(loop, large)
        self.tables = [gather.element.root for gather in self.gathers]
        if sum(rows.constant or 0 for rows in rows_of(loop, self.tables, lambda _: False).values()) < FEWEST_ROWS:
            self.gathers = []
        if group and group.element.root in tables:
            self.gathers = [group]
        while self.gathers and 3 * cost(self._probe(ref(FOUND))) > cost(loop.body):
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

    def _probe(self, key: Ref) -> Body:
        def keyed(gather: Gather, end: Label) -> Body:
            at, table = gather.stmt.at, gather.element.root
            scale = apply("/", Const(f"{KEY_RANGE}.0", _DOUBLE), convert(_size(table), _DOUBLE))
            place = apply("*", convert(offset_in_table(gather.element), _DOUBLE), scale)
            is_used = TRUE if self.is_grouped else _is_large(table)
            found = If(at, is_used, (Assign(at, key, convert(place, INTEGER)), Exit(at, end)))
            return (found, Exit(at, end)) if gather is self.gathers[-1] else (found,)

        return without_dead_code(probe_of(self.loop.body, self.gathers, keyed, self.sums))

    def keys(self) -> tuple[Do, Stmt]:
        """Return the loop that gives each iteration its key, and the statement that then counts those."""
        loop, at = self.loop, self.loop.at
        key = ref(KEYS, plus(ref(FOUND), trips(loop.first, ref(loop.index), loop.step)))
        counted = Assign(at, ref(FOUND), convert(plus(ref(FOUND), apply("max", trips(*loop.bounds), ZERO)), INTEGER))
        return replace(loop, body=(Assign(at, key, ZERO), *self._probe(key))), counted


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


def with_listed_lanes(body: Body, done: Expr, vec_len: int) -> Body:
    """Let each lane take its iteration from the list, if there is one. `done` counts those before this block.

    The statements that reach an iteration's own elements get two forms, since those are adjacent if there is no list.
    """
    at, origin = body[0].at, scratch("origin", INTEGER)

    def in_its_structure(expr: Expr) -> Expr:
        if not isinstance(expr, Ref) or not expr.root.is_container:
            return expr
        last = max(place for place, part in enumerate(expr.parts) if part.subscripts)
        (structure,), (lane, *rest) = Ref(expr.parts[:1]).indices, Ref(expr.parts[last:]).indices
        whole, within = (apply(name, minus(lane, ONE), Const(vec_len)) for name in ("/", "mod"))
        first, member = (
            Part(expr.root, (apply("+", structure, whole),)),
            Part(expr.path[last], (plus(within, ONE), *rest)),
        )
        return Ref((first, *expr.parts[1:last], member, *expr.parts[last + 1 :]))

    def is_own(stmt: Stmt) -> bool:
        return type(stmt) is Assign and any(LANE in variables(*found.indices) for found in references(stmt))

    def listed(stmt: Stmt) -> Stmt:
        change = partial(rewrite, change=lambda expr: ref(origin) if expr == ref(LANE) else in_its_structure(expr))
        return map_bodies(map_expressions(stmt, change), visit)

    def visit(inner: Body) -> Body:
        result: list[Stmt] = []
        for has_two_forms, group in groupby(inner, is_own):
            run = tuple(group)
            result += [If(at, IS_ORDERED, tuple(map(listed, run)), run)] if has_two_forms else map(listed, run)
        return tuple(result)

    start = ((Assign(at, ref(origin), number),) for number in (ref(ORDER, plus(done, ref(LANE))), ref(LANE)))
    return Declare(at, (origin,)), If(at, IS_ORDERED, *start), *visit(body)
