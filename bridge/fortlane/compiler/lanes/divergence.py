"""Divergence analysis: which values differ between lanes, and which jumps only some lanes take."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.liveness import Live, Liveness
from fortlane.compiler.ir import (
    INTEGER,
    OFFSET,
    Apply,
    Assign,
    Block,
    Body,
    Call,
    Const,
    Declare,
    Do,
    Exit,
    Expr,
    If,
    Label,
    Repeat,
    Stmt,
    Type,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, apply, common_type, convert, integer, minus, plus, trips
from fortlane.compiler.ir.walk import (
    escapes,
    expressions_in,
    inputs,
    loads_of,
    map_bodies,
    statements,
    substitute,
    variables,
    written,
)

LIGHT_TRIP = 120  # cycles


class Divergence:
    """The divergence of one body, in which each lane has its own copy of the `private` variables."""

    def __init__(self, body: Body, lane: Variable, private: Collection[Variable]) -> None:
        self.private = private
        self.varying = {lane}  # the variables whose values may differ between lanes
        self.divergent: set[Label] = set()  # the blocks that only some lanes exit
        self.per_lane: set[Stmt] = set()  # the loops that run one lane at a time
        self.protected: dict[Stmt, Live] = {}  # at each statement, what the lanes that are off still need
        self.liveness = Liveness(body)
        size = -1
        while size < (size := len(self.varying) + len(self.divergent) + len(self.per_lane)):
            self._sequence(body, frozenset(), ())

    def varies(self, *exprs: Expr) -> bool:
        return not self.varying.isdisjoint(variables(*exprs))

    def waiting(self, stmt: Stmt) -> Live:
        """Return the variables that are live where the lanes that exit from within a statement rejoin the others."""
        return frozenset().union(*(self.liveness.at_label[label] for label in escapes([stmt]) & self.divergent))

    def _sequence(self, body: Body, protected: Live, level: tuple[Label, ...]) -> None:
        """Visit a body. `level` holds the enclosing blocks that exactly the lanes that are on now have entered."""
        for stmt in body:
            self.protected[stmt] = protected
            self._statement(stmt, protected, level)
            if not isinstance(stmt, Assign | Declare):
                protected |= self.waiting(stmt)

    def _statement(self, stmt: Stmt, protected: Live, level: tuple[Label, ...]) -> None:
        match stmt:
            case Assign() if stmt.target.root in self.private:
                if stmt.target.root in protected or self.varies(*inputs(stmt)):
                    self.varying.add(stmt.target.root)
            case Call():
                self.varying |= written([stmt])
            case Exit() if stmt.label not in level:
                self.divergent.add(stmt.label)
            case Block():
                self._sequence(stmt.body, protected, () if stmt.label in self.divergent else (*level, stmt.label))
            case If() if self.varies(stmt.test):
                after = self.liveness.after[stmt]
                before_otherwise = self.liveness.before[stmt.otherwise[0]] if stmt.otherwise else after
                self._sequence(stmt.then, protected | before_otherwise, ())
                self._sequence(stmt.otherwise, protected | after | self.waiting(stmt), ())
            case If():
                self._sequence(stmt.then, protected, level)
                self._sequence(stmt.otherwise, protected, level)
            case Do() | Repeat():
                ends_unevenly = isinstance(stmt, Repeat) and bool(escapes([stmt]) & self.divergent)
                uneven = ends_unevenly or self.varies(*inputs(stmt))
                if stmt in self.per_lane or (uneven and self._is_search(stmt)):
                    self.per_lane.add(stmt)
                    self.varying |= {variable for variable in written([stmt]) if variable in self.private}
                    self.divergent |= escapes([stmt])
                    return
                protected |= self.waiting(stmt)
                if isinstance(stmt, Do) and (stmt.index in protected or uneven):
                    self.varying.add(stmt.index)
                self._sequence(stmt.body, protected, level)

    def _is_search(self, loop: Do | Repeat) -> bool:
        """Return whether a loop has so little arithmetic that, with uneven trip counts, it gains nothing from SIMD."""
        found = (load for stmt in statements(loop.body) for load in loads_of(stmt))
        gathers = any(element.root not in self.private and self.varies(*element.indices) for element in found)
        stores = any(variable not in self.private for variable in written([loop]))
        return (stores or (gathers and not _bisects(loop))) and cost(loop.body) < LIGHT_TRIP

    def with_explicit_counters(self, body: Body) -> Body:
        """Rewrite each loop whose index differs between lanes, so that only ordinary assignments set it."""

        def rewritten(stmt: Stmt) -> list[Stmt]:
            if stmt in self.per_lane:
                return [stmt]
            new = map_bodies(stmt, self.with_explicit_counters)
            if not isinstance(new, Do) or new.index not in self.varying:
                return [new]
            at, index, done = new.at, ref(new.index), Label("loop")
            if not self.varies(*inputs(new)):
                counter = scratch(new.index.name, index.type)
                copy = Assign(at, index, ref(counter))
                body = (copy, *substitute(new.body, {new.index: counter}))
                return [Declare(at, (counter,)), replace(new, index=counter, body=body), replace(copy)]
            if not self.varies(new.first) and integer(new.step) in (1, -1):
                return _with_one_counter(new)
            left, step = ref(scratch("trips", common_type(index.type, INTEGER))), ref(scratch("step", index.type))
            start = (
                Assign(at, step, new.step),
                Assign(at, left, _trip_count(new, left.type)),
                Assign(at, index, new.first),
            )
            check = If(at, apply("<=", left, ZERO), (Exit(at, done),))
            advance = Assign(at, index, apply("+", index, step)), Assign(at, left, minus(left, ONE))
            repeated = Repeat(at, (check, *new.body, *advance))
            return [Declare(at, (left.root, step.root)), *start, Block(at, done, (repeated,))]

        return tuple(new for stmt in body for new in rewritten(stmt))


def _trip_count(loop: Do, of: Type) -> Expr:
    """Return the trip count of a loop, with no overflow where its bounds differ greatly."""
    if (step := integer(loop.step)) in (1, -1):
        low, high = (convert(bound, of) for bound in (loop.first, loop.last)[::step])
        return plus(apply("-", apply("max", high, apply("-", low, ONE)), low), ONE)
    count = trips(*(convert(bound, OFFSET) for bound in loop.bounds))
    return convert(apply("max", count, ZERO), of)


def _bisects(loop: Do | Repeat) -> bool:
    """Return whether a loop halves a range. All lanes then make about as many trips, and a branch is unpredictable."""
    for expr in expressions_in(loop.body):
        match expr:
            case Apply("/", (_, Const(2))) | Apply("ishft", (_, Const(-1))) | Apply("shiftr" | "shifta", (_, Const(1))):
                if expr.type.base == "integer":
                    return True
    return False


def _with_one_counter(loop: Do) -> list[Stmt]:
    """Rewrite a loop whose lanes start together, so that they share one counter and each exits at its own end."""
    at, index, done, step = loop.at, ref(loop.index), Label("loop"), integer(loop.step) or 1
    counter, last = (ref(scratch(name, index.type)) for name in (loop.index.name, "last"))
    check = If(at, apply(">" if step > 0 else "<", counter, last), (Exit(at, done),))
    body = substitute(loop.body, {loop.index: counter.root})
    trip = Assign(at, index, counter), check, *body, Assign(at, counter, plus(counter, Const(step)))
    start = Declare(at, (counter.root, last.root)), Assign(at, last, loop.last), Assign(at, counter, loop.first)
    return [*start, Block(at, done, (Repeat(at, trip),))]
