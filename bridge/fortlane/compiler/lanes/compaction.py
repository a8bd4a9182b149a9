"""Where many lanes are off, those that are on swap places with them, and the loops over lanes stop short.

The swaps are undone afterwards, so only the costly code in between sees them.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.liveness import Liveness
from fortlane.compiler.ir import (
    INTEGER,
    Apply,
    Assign,
    Block,
    Body,
    Builtin,
    Const,
    Declare,
    Dim,
    Do,
    Exit,
    Expr,
    If,
    Internal,
    Lanes,
    Path,
    Ref,
    Repeat,
    Stmt,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, constant_bounds, minus, plus, times
from fortlane.compiler.ir.shapes import constant_size, points
from fortlane.compiler.ir.walk import bodies, escapes, map_bodies, mentioned, statements, substitute
from fortlane.compiler.lanes.operations import LANE, LANES, register_lanes, streams
from fortlane.errors import Location

MOST_MOVED = 96  # values of one lane
SWAP_COST = 2  # of one value, in the cycles of compiler/analysis/cost.py
MISSED_BRANCH = 4  # what a lane that is off costs a masked loop that runs lane by lane
LEAST_GAIN = 24  # of a branch, for each lane that is off


@dataclass
class Compaction:
    """`unordered` holds the shared variables that lanes may write in any order."""

    varying: set[Variable]
    unordered: Collection[Path]
    vec_len: int

    def of(self, body: Body) -> Body:
        self._liveness = Liveness(body)
        self._flags: dict[Expr, Variable] = {}
        for stmt in statements(body):
            match stmt:
                case Assign(target=lead, value=Internal(Builtin.FIRST_LANE, (Ref() as flags,))):
                    self._flags[lead] = flags.root
        self._taken: dict[Stmt, _Region] = {}
        self._choose(body, {})
        return self._rebuilt(body) if self._taken else body

    def _choose(self, body: Body, around: dict[Variable, int]) -> None:
        """`around` gives the gain of the enclosing region of each mask. One with nearly as much adds nothing."""
        for stmt in body:
            region = self._region(stmt)
            if region and 5 * region.gain < 4 * around.get(region.flags, 2 * region.gain):
                self._taken[stmt] = region
            for inner in bodies(stmt):
                self._choose(inner, around | {region.flags: region.gain} if region else around)

    def _region(self, stmt: Stmt) -> _Region | None:
        """A branch that runs if any lane is on, or a loop that runs while one is."""
        match stmt:
            case If(test=Apply(">", (lead, _)), then=work) if lead in self._flags:
                live, least = self._liveness.before[stmt], LEAST_GAIN
            case Block(body=(Do(body=trip) | Repeat(body=trip),)) if check := _check(trip, stmt):
                assert isinstance(check.test, Apply)
                lead, work, live, least = check.test.args[0], trip, self._liveness.before[check], 1
            case _:
                return None
        inside = statements(work)
        loops = [stmt for stmt in inside if isinstance(stmt, Lanes)]
        shared = [stmt.target for stmt in inside if isinstance(stmt, Assign) and not stmt.target.root.is_scratch]
        if lead not in self._flags or escapes([stmt]) or any(element.path not in self.unordered for element in shared):
            return None
        flags, used = (
            self._flags[lead],
            [variable for variable in mentioned(work) if variable in self.varying and variable is not LANE],
        )
        region = _Region(stmt.at, flags, self.vec_len, _gain(work))
        region.moved = [flags, *(variable for variable in used if variable in live and variable is not flags)]
        region.restored = [variable for variable in region.moved if variable in self._liveness.after[stmt]]
        size = sum(constant_size(variable) or MOST_MOVED for variable in region.moved)
        region.price = SWAP_COST * (size + sum(constant_size(variable) or 0 for variable in region.restored))
        worthwhile = region.gain >= max(least, region.price // (1 if isinstance(stmt, If) else 4))
        return region if worthwhile and size < MOST_MOVED and not any(map(streams, loops)) else None

    def _rebuilt(self, body: Body, lane: Variable = LANE) -> Body:
        """`lane` says which iteration each lane holds."""
        result: list[Stmt] = []
        for stmt in body:
            if isinstance(stmt, Lanes):
                result += [stmt] if lane is LANE else substitute((stmt,), {LANE: lane})
                continue
            region, own = self._taken.get(stmt), lane
            if region and LANE in mentioned([stmt]):
                own = scratch("origin", INTEGER)
                self.varying.add(own)
                region.moved.append(own)
                result += [Declare(stmt.at, (own,)), Lanes(stmt.at, True, (Assign(stmt.at, ref(own), ref(lane)),))]
            new = map_bodies(stmt, partial(self._rebuilt, lane=own))
            result += region.around(new) if region else [new]
        return tuple(result)


def _check(trip: Body, block: Block) -> If | None:
    """The statement that ends a loop once no lane is on."""
    first = next((stmt for stmt in trip if not isinstance(stmt, Assign | Declare)), None)
    match first:
        case If(test=Apply("==", _), then=(Exit(label=label),)) if label is block.label:
            return first
    return None


def _gain(body: Body) -> int:
    """What is saved for each lane that need not run."""

    def wasted(inner: Body) -> Body:
        return tuple(
            replace(stmt, body=(), simd=True) if isinstance(stmt, Lanes) and not stmt.simd else map_bodies(stmt, wasted)
            for stmt in inner
        )

    masked = sum(isinstance(stmt, Lanes) and not stmt.simd for stmt in statements(body))
    return cost(wasted(body)) + MISSED_BRANCH * masked


class _Region:
    def __init__(self, at: Location, flags: Variable, vec_len: int, gain: int) -> None:
        self.at, self.flags, self.gain, self.price = at, flags, gain, 0
        self.moved, self.restored = list[Variable](), list[Variable]()
        self.register = Const(register_lanes(vec_len))
        self.pairs = scratch("swaps", INTEGER, (Dim(ZERO, Const(2 * vec_len)),))
        self.count = ref(self.pairs, ZERO)

    def around(self, stmt: Stmt) -> Body:
        at = self.at
        lanes, gain = ref(scratch("all_lanes", INTEGER)), ref(scratch("gain", INTEGER))
        start = Assign(at, lanes, ref(LANES)), Assign(at, self.count, ZERO), Assign(at, gain, ZERO)
        end = self._swaps(self.count, ONE, Const(-1), self.restored), Assign(at, ref(LANES), lanes)
        if isinstance(stmt, If):
            return (replace(stmt, then=(*start, *self._packed(gain), *stmt.then, *end)),)
        assert isinstance(stmt, Block)
        (loop,) = stmt.body
        assert isinstance(loop, Do | Repeat)
        after = next(n for n, stmt in enumerate(loop.body, 1) if isinstance(stmt, If))
        trip = (*loop.body[:after], *self._packed(gain), *loop.body[after:])
        return *start, replace(stmt, body=(replace(loop, body=trip),)), *end

    def _packed(self, gain: Ref) -> Body:
        """A loop that has run for long is likely to go on, so its gain grows with each trip."""
        at, made = self.at, ref(scratch("made", INTEGER))
        operands = ref(self.flags), ref(self.pairs), self.register, gain, Const(self.price)
        return (
            Assign(at, gain, Apply("min", (plus(gain, Const(min(self.gain, 2**16))), Const(2**16)), INTEGER)),
            Assign(at, made, self.count),
            Assign(at, ref(LANES), Internal(Builtin.COMPACT, operands, INTEGER)),
            self._swaps(plus(made, ONE), self.count, ONE, self.moved),
        )

    def _swaps(self, first: Expr, last: Expr, step: Expr, variables: list[Variable]) -> Do:
        at = self.at
        number, hole, mover = (ref(scratch(name, INTEGER)) for name in ("swap", "hole", "mover"))
        body = [
            Assign(at, hole, ref(self.pairs, minus(times(Const(2), number), ONE))),
            Assign(at, mover, ref(self.pairs, times(Const(2), number))),
        ]
        for variable in variables:
            spare = ref(scratch(f"{variable.name}_spare", variable.type))
            for place in points(constant_bounds(variable) or []):
                near, far = (ref(variable, *map(Const, place), lane) for lane in (hole, mover))
                if variable in self.restored:
                    body += [Assign(at, spare, near), Assign(at, near, far), Assign(at, far, spare)]
                else:
                    body.append(Assign(at, near, far))
        return Do(at, number.root, first, last, step, tuple(body))
