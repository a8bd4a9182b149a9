"""The loop that cuts the iterations into vectors."""

from __future__ import annotations

from dataclasses import dataclass

from fortlane.compiler.ir import (
    INTEGER,
    OFFSET,
    Assign,
    Block,
    Body,
    Const,
    Do,
    Exit,
    Expr,
    If,
    Label,
    Repeat,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, all_of, apply, convert, minus, plus, times, trips
from fortlane.compiler.lanes.index_ranges import IndexRange
from fortlane.compiler.lanes.operations import LANE, LANES
from fortlane.compiler.lanes.visiting_order import IS_ORDERED, VISITS
from fortlane.compiler.scalarise.outline.strategies import CLOCK


@dataclass
class Strips:
    """`logs` says that records need a clock, and `orders` that the driver may list the iterations."""

    loop: Do
    width: int
    logs: bool
    orders: bool

    def __post_init__(self) -> None:
        index = self.loop.index
        self.count, self.done = (ref(scratch(name, OFFSET)) for name in ("count", "done"))
        self.before, self.start, self.step = (
            ref(scratch(f"{index.name}_{name}", index.type)) for name in ("before", "start", "step")
        )
        self.stride = self.loop.step if isinstance(self.loop.step, Const) else self.step

    def index_of(self, lane: Expr) -> Expr:
        return apply("+", self.start, times(convert(lane, self.start.type), self.stride))

    @property
    def position(self) -> Expr:
        return self.index_of(ref(LANE))

    @property
    def index_afterwards(self) -> Assign:
        value = apply("+", self.before, times(plus(self.count, ONE), self.stride))
        return Assign(self.loop.at, ref(self.loop.index), convert(value, self.start.type))

    def around(self, vector: Body, index_range: IndexRange, scalar: Body) -> Body:
        """`scalar` is one iteration, for those that are out of reach."""
        loop, at, count, done = self.loop, self.loop.at, self.count, self.done
        all_trips = apply("max", trips(*(convert(expr, OFFSET) for expr in (loop.first, loop.last, loop.step))), ZERO)
        passed = self._unless_ordered(done, Const(0, OFFSET))
        prelude = (
            Assign(at, self.step, loop.step),
            Assign(at, self.before, minus(loop.first, loop.step)),
            Assign(at, count, self._unless_ordered(all_trips, convert(ref(VISITS), OFFSET))),
        )
        start = apply("+", convert(self.before, OFFSET), times(passed, self.stride))
        head = (
            Assign(at, ref(LANES), convert(apply("min", minus(count, done), Const(self.width)), INTEGER)),
            Assign(at, self.start, convert(start, self.start.type)),
        )
        tick = (Assign(at, ref(CLOCK), plus(ref(CLOCK), Const(self.width + 1))),) * self.logs
        if index_range.assumed:
            return *prelude, *self._within(index_range, head, (*vector, *tick), (*scalar, *tick))
        whole = isinstance(all_trips, Const) and int(all_trips.value) % self.width == 0
        head = (Assign(at, ref(LANES), Const(self.width)), head[1]) if whole and not self.orders else head
        bounds = Const(0, OFFSET), minus(count, ONE), Const(self.width, OFFSET)
        return *prelude, Do(at, done.root, *bounds, (*head, *vector, *tick))

    def _unless_ordered(self, plain: Expr, ordered: Expr) -> Expr:
        return apply("merge", ordered, plain, IS_ORDERED) if self.orders else plain

    def _within(self, index_range: IndexRange, head: Body, vector: Body, scalar: Body) -> Body:
        at, lanes, end, found = self.loop.at, ref(LANES), Label("vectors"), Label("shortened")
        limits = index_range.limits()
        exists, least, most = (ref(scratch(name, e.type)) for name, e in zip(_LIMITS, limits, strict=True))

        def reaches(lane: Expr) -> Expr:
            index = convert(self.index_of(lane), OFFSET)
            inside = all_of([exists, apply(">=", index, least), apply("<=", index, most)])
            return apply(".or.", inside, IS_ORDERED) if self.orders else inside

        shorten = Repeat(at, (If(at, reaches(lanes), (Exit(at, found),)), Assign(at, lanes, minus(lanes, ONE))))
        alone = Assign(at, lanes, ONE), Assign(at, ref(self.loop.index), self.index_of(ONE)), *scalar
        trip = (
            If(at, apply(">=", self.done, self.count), (Exit(at, end),)),
            *head,
            If(at, reaches(ONE), (Block(at, found, (shorten,)), *vector), alone),
            Assign(at, self.done, apply("+", self.done, lanes)),
        )
        return (
            *(Assign(at, name, value) for name, value in zip((exists, least, most), limits, strict=True)),
            Assign(at, self.done, Const(0, OFFSET)),
            Block(at, end, (Repeat(at, trip),)),
        )


_LIMITS = ("in_reach", "least_index", "most_index")
