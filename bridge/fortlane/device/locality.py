"""Visiting iterations by the table entries that they gather, and cutting a long loop so that the order can be renewed.

Both passes go from IR to IR and know nothing of a GPU: any driver that supplies `given.py` can use them.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from fortlane.device.given import INTEGERS, ITEM, ITEMS, KEYS, PIECE, PIECES, REALS, is_given
from fortlane.flow.liveness import Liveness
from fortlane.flow.safety import is_safe
from fortlane.inline.arrays import offset_of, stored
from fortlane.ir import (
    LOGICAL,
    OFFSET,
    TRUE,
    Assign,
    Block,
    Body,
    Const,
    Do,
    Exit,
    Expr,
    If,
    Label,
    Path,
    Ref,
    Stmt,
    Stop,
    Variable,
    ref,
    scratch,
)
from fortlane.ir.fold import ONE, ZERO, apply, constant_size, convert, integer, minus, plus, times, trips
from fortlane.ir.walk import loads, map_bodies, reads, statements, variables, written

SMALL_TABLE = 1024  # elements; such a table stays in the cache whatever the order
FEWEST_TRIPS = 16  # of a loop that is worth cutting
MINOR_BITS = 32


@dataclass(frozen=True)
class Gather:
    stmt: Stmt
    element: Ref


def first_gathers(loop: Do, tables: Collection[Variable]) -> list[Gather]:
    """For each table, the first load from a place that the iteration's own data decides."""
    assignments = [stmt for stmt in statements(loop.body) if isinstance(stmt, Assign)]
    own: set[Variable] = set()

    def is_own(stmt: Assign) -> bool:
        return bool(reads(stmt) & own) or any(loop.index in variables(*each.indices) for each in loads(stmt.value))

    while more := {each.target.root for each in assignments if each.target.root.has("scratch") and is_own(each)} - own:
        own |= more
    found: dict[Variable, Gather] = {}
    for stmt, element in ((one, each) for one in assignments for each in loads(one.value)):
        subscripts = Ref(element.parts[:1]).indices
        is_large = element.root in tables and (constant_size(element.root) or SMALL_TABLE) >= SMALL_TABLE
        if is_large and variables(*subscripts) & own and all(map(is_safe, subscripts)):
            found.setdefault(element.root, Gather(stmt, element))
    return list(found.values())


def keys_of(body: Body, gathers: list[Gather], cycles: Variable | None, sums: Collection[Path]) -> Body:
    """Runs an iteration as far as its gathers, writing only its key. `cycles` is the index of a loop that was cut.

    It ends where the iteration would first write shared data, so it reads nothing that the iteration would not.
    """
    end, key = Label("probe"), ref(KEYS, ITEM)

    def visit(stmt: Stmt) -> list[Stmt]:
        before: list[Stmt] = []
        for gather in (each for each in gathers if each.stmt is stmt):
            place = convert(_offset(gather.element), OFFSET)
            major = gather is gathers[0]
            before.append(
                Assign(stmt.at, key, times(place, Const(2**MINOR_BITS, OFFSET)) if major else plus(key, place))
            )
            if gather is gathers[-1]:
                return [*before, Exit(stmt.at, end)]
        target = stmt.target if isinstance(stmt, Assign) else ref(stmt.index) if isinstance(stmt, Do) else None
        if target and (is_given(target) or target.path in sums):
            return before
        if isinstance(stmt, Stop) or (target and not target.root.has("scratch")):
            return [*before, Exit(stmt.at, end)]
        inside = map_bodies(stmt, lambda inner: tuple(new for each in inner for new in visit(each)))
        if isinstance(inside, Do) and inside.index is cycles:
            inside = replace(inside, body=(*inside.body, Exit(stmt.at, end)))
        return [*before, inside]

    return (Block(body[0].at, end, tuple(new for stmt in body for new in visit(stmt))),)


def _offset(element: Ref) -> Expr:
    array, subscripts = stored(ref(element.root)), Ref(element.parts[:1]).indices
    return offset_of([minus(each, array.lower(n)) for n, each in enumerate(subscripts)], array.extents)


@dataclass(frozen=True)
class Cut:
    """`body` runs the piece PIECE of PIECES. Between pieces an iteration keeps `words` integers and as many reals."""

    body: Body
    index: Variable
    words: int


def cut(body: Body, gather: Stmt, changing: Collection[Variable]) -> Cut | None:
    """None unless a loop with the same trips for all holds the gather, and only scalars live from trip to trip."""
    holders = [stmt for stmt in statements(body) if stmt is not gather and gather in statements([stmt])]
    loop = next((each for each in holders if not isinstance(each, Block | If)), None)
    if not isinstance(loop, Do) or not loop.index.has("scratch"):
        return None
    bounds = [convert(each, OFFSET) for each in (loop.first, loop.last, loop.step)]
    if any(each in changing or each.has("scratch") for each in variables(*bounds)) or not all(map(is_safe, bounds)):
        return None
    liveness = Liveness(body)
    live = (liveness.before[loop] | liveness.after[loop]) & written(body) - {loop.index}
    carried = sorted(live, key=lambda each: each.name)
    if any(each.dims or each.type.base not in ("integer", "real", "logical") for each in carried):
        return None
    if (integer(trips(*bounds)) or FEWEST_TRIPS) < FEWEST_TRIPS:
        return None
    at, end = loop.at, Label("piece")
    is_first, finished = apply("==", PIECE, ZERO), ref(INTEGERS, ITEM)
    count = apply("max", trips(*bounds), ZERO)

    def index_after(pieces: Expr, back: int) -> Expr:
        done = minus(apply("/", times(count, pieces), PIECES), Const(back))
        return convert(apply("+", bounds[0], times(done, bounds[2])), loop.index.type)

    kept = [_kept(each, n) for n, each in enumerate(carried, 1)]
    saves: Body = (*(Assign(at, place, value) for place, value, _ in kept), Assign(at, finished, ZERO), Exit(at, end))
    piece = (
        replace(loop, first=index_after(PIECE, 0), last=index_after(plus(PIECE, ONE), 1)),
        If(at, apply("<", plus(PIECE, ONE), PIECES), saves),
    )

    def resumed(inner: Body) -> Body:
        """Only the first piece runs what comes before the loop."""
        place = next((n for n, each in enumerate(inner) if each in holders), None)
        if place is None:
            return inner
        holder, before = inner[place], list(inner[:place])
        entered: Body = piece if holder is loop else (map_bodies(holder, resumed),)
        if isinstance(holder, If):
            test, is_then = ref(scratch("taken", LOGICAL)), gather in statements(holder.then)
            choice = If(at, is_first, (Assign(at, test, holder.test),), (Assign(at, test, Const(is_then, TRUE.type)),))
            entered = choice, If(holder.at, test, resumed(holder.then), resumed(holder.otherwise))
        return If(at, is_first, tuple(before)), *entered, *inner[place + 1 :]

    restores = (Assign(at, ref(each), value) for each, (_, _, value) in zip(carried, kept, strict=True))
    start = (
        If(at, is_first, (), (If(at, apply("/=", finished, ZERO), (Exit(at, end),)), *restores)),
        If(at, apply(">", PIECES, ONE), (Assign(at, finished, ONE),)),
    )
    return Cut((Block(at, end, (*start, *resumed(body))),), loop.index, 1 + len(carried))


def _kept(variable: Variable, number: int) -> tuple[Ref, Expr, Expr]:
    """Where it waits between pieces, the value that goes there, and the one that comes back."""
    place = ref(REALS if variable.type.base == "real" else INTEGERS, plus(ITEM, times(Const(number), ITEMS)))
    if variable.type.base == "logical":
        return place, apply("merge", ONE, ZERO, ref(variable)), apply("/=", place, ZERO)
    return place, ref(variable), place
