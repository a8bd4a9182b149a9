"""Sort keys for the iterations of a GPU loop, and the cutting of a long inner loop into pieces to sort between."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from fortlane.compiler.analysis.liveness import Liveness
from fortlane.compiler.analysis.locality import Gather, offset_in_table, probe_of
from fortlane.compiler.analysis.speculation import is_invariant
from fortlane.compiler.gpu.given import INTEGERS, ITEM, ITEMS, KEYS, PIECE, PIECES, REALS
from fortlane.compiler.ir import LOGICAL, OFFSET, TRUE, Const, Expr, Path, Ref, Variable, ref, scratch
from fortlane.compiler.ir.fold import ONE, ZERO, apply, convert, integer, minus, plus, times, trips
from fortlane.compiler.ir.statements import Assign, Block, Body, Do, Exit, If, Label, Stmt
from fortlane.compiler.ir.walk import map_bodies, mentioned, statements, written

FEWEST_TRIPS = 16  # of a loop that is worth cutting
MINOR_BITS = 32


def keys_of(body: Body, gathers: list[Gather], sums: Collection[Path]) -> Body:
    """Return code that only writes the iteration's sort key, whose major part is its place in the first table."""

    def keyed(gather: Gather, end: Label) -> Body:
        at, key, place = gather.stmt.at, ref(KEYS, ITEM), offset_in_table(gather.element)
        value = times(place, Const(2**MINOR_BITS, OFFSET)) if gather is gathers[0] else plus(key, place)
        return Assign(at, key, value), *([Exit(at, end)] if gather is gathers[-1] else [])

    return probe_of(body, gathers, keyed, sums)


@dataclass(frozen=True)
class Cut:
    """The body of an iteration whose long inner loop is cut into pieces."""

    body: Body  # runs the piece numbered PIECE, out of PIECES
    words: int  # an iteration keeps this many integers, and as many reals, between pieces


def cut(body: Body, gather: Stmt, changing: Collection[Variable]) -> Cut | None:
    """Cut the loop around a gather. Return None unless all run it equally often, and only scalars live across trips."""
    holders = [stmt for stmt in statements(body) if stmt is not gather and gather in statements([stmt])]
    loop = next((stmt for stmt in holders if not isinstance(stmt, Block | If)), None)
    if not isinstance(loop, Do) or not loop.index.is_scratch:
        return None
    bounds = [convert(expr, OFFSET) for expr in loop.bounds]
    if not all(is_invariant(bound, changing) for bound in bounds):
        return None
    liveness = Liveness(body)
    live = (liveness.before[loop] | liveness.after[loop]) & written(body) - {loop.index}
    carried = sorted(filter(live.__contains__, mentioned(body)), key=lambda variable: variable.name)
    if any(variable.dims or variable.type.base not in ("integer", "real", "logical") for variable in carried):
        return None
    if (integer(trips(*bounds)) or FEWEST_TRIPS) < FEWEST_TRIPS:
        return None
    at, end = loop.at, Label("piece")
    is_first, finished = apply("==", PIECE, ZERO), ref(INTEGERS, ITEM)
    count = apply("max", trips(*bounds), ZERO)

    def index_after(pieces: Expr, back: int) -> Expr:
        done = minus(apply("/", times(count, pieces), PIECES), Const(back))
        return convert(apply("+", bounds[0], times(done, bounds[2])), loop.index.type)

    kept = [_kept(variable, n) for n, variable in enumerate(carried, 1)]
    saves: Body = (*(Assign(at, place, value) for place, value, _ in kept), Assign(at, finished, ZERO), Exit(at, end))
    piece = (
        replace(loop, first=index_after(PIECE, 0), last=index_after(plus(PIECE, ONE), 1)),
        If(at, apply("<", plus(PIECE, ONE), PIECES), saves),
    )

    def resumed(inner: Body) -> Body:
        """Return a body in which only the first piece runs what comes before the loop."""
        place = next((n for n, stmt in enumerate(inner) if stmt in holders), None)
        if place is None:
            return inner
        holder, before = inner[place], list(inner[:place])
        entered: Body = piece if holder is loop else (map_bodies(holder, resumed),)
        if isinstance(holder, If):
            test, is_then = ref(scratch("taken", LOGICAL)), gather in statements(holder.then)
            choice = If(at, is_first, (Assign(at, test, holder.test),), (Assign(at, test, Const(is_then, TRUE.type)),))
            entered = choice, If(holder.at, test, resumed(holder.then), resumed(holder.otherwise))
        return If(at, is_first, tuple(before)), *entered, *inner[place + 1 :]

    restores = (Assign(at, ref(variable), value) for variable, (_, _, value) in zip(carried, kept, strict=True))
    start = (
        If(at, is_first, (), (If(at, apply("/=", finished, ZERO), (Exit(at, end),)), *restores)),
        If(at, apply(">", PIECES, ONE), (Assign(at, finished, ONE),)),
    )
    return Cut((Block(at, end, (*start, *resumed(body))),), 1 + len(carried))


def _kept(variable: Variable, number: int) -> tuple[Ref, Expr, Expr]:
    """Return where a variable waits between pieces, the value that goes there, and the value that comes back."""
    place = ref(REALS if variable.type.base == "real" else INTEGERS, plus(ITEM, times(Const(number), ITEMS)))
    if variable.type.base == "logical":
        return place, apply("merge", ONE, ZERO, ref(variable)), apply("/=", place, ZERO)
    return place, ref(variable), place
