"""Which values differ between lanes, and which jumps only some lanes take."""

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
    inputs,
    loads,
    map_bodies,
    statements,
    subexpressions,
    substitute,
    variables,
    written,
)

LIGHT_TRIP = 120  # cycles


class Divergence:
    """`protected[s]` holds what lanes that are switched off at `s` still need. `per_lane` loops run lane by lane."""

    def __init__(self, body: Body, lane: Variable, private: Collection[Variable]) -> None:
        self.private = private
        self.varying = {lane}
        self.divergent: set[Label] = set()
        self.per_lane: set[Stmt] = set()
        self.protected: dict[Stmt, Live] = {}
        self.liveness = Liveness(body)
        size = -1
        while size < (size := len(self.varying) + len(self.divergent) + len(self.per_lane)):
            self._sequence(body, frozenset(), ())

    def varies(self, *exprs: Expr) -> bool:
        return not self.varying.isdisjoint(variables(*exprs))

    def waiting(self, stmt: Stmt) -> Live:
        """What the lanes that leave from within a statement need, where they rejoin."""
        return frozenset().union(*(self.liveness.at_label[label] for label in escapes([stmt]) & self.divergent))

    def _sequence(self, body: Body, protected: Live, level: tuple[Label, ...]) -> None:
        """`level` holds the enclosing blocks that were entered by just the lanes that are on now."""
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
                self._sequence(
                    stmt.then, protected | (self.liveness.before[stmt.otherwise[0]] if stmt.otherwise else after), ()
                )
                self._sequence(stmt.otherwise, protected | after | self.waiting(stmt), ())
            case If():
                self._sequence(stmt.then, protected, level)
                self._sequence(stmt.otherwise, protected, level)
            case Do() | Repeat():
                uneven = self.varies(*inputs(stmt)) or (
                    isinstance(stmt, Repeat) and bool(escapes([stmt]) & self.divergent)
                )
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
        """With little arithmetic between its loads, a loop of uneven length gains nothing from SIMD."""
        found = (load for stmt in statements(loop.body) for expr in inputs(stmt) for load in loads(expr))
        gathers = any(element.root not in self.private and self.varies(*element.indices) for element in found)
        stores = any(variable not in self.private for variable in written([loop]))
        return (stores or (gathers and not _bisects(loop))) and cost(loop.body) < LIGHT_TRIP

    def counted_apart(self, body: Body) -> Body:
        """Rewrite each loop whose index differs between lanes, so that only ordinary assignments set it."""

        def rewritten(stmt: Stmt) -> list[Stmt]:
            if stmt in self.per_lane:
                return [stmt]
            new = map_bodies(stmt, self.counted_apart)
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
            start = [
                Assign(at, step, new.step),
                Assign(at, left, _trip_count(new, left.type)),
                Assign(at, index, new.first),
            ]
            check = If(at, apply("<=", left, ZERO), (Exit(at, done),))
            advance = Assign(at, index, apply("+", index, step)), Assign(at, left, minus(left, ONE))
            return [
                Declare(at, (left.root, step.root)),
                *start,
                Block(at, done, (Repeat(at, (check, *new.body, *advance)),)),
            ]

        return tuple(new for stmt in body for new in rewritten(stmt))


def _trip_count(loop: Do, of: Type) -> Expr:
    """Return how often a loop runs, with no overflow where its bounds lie far apart."""
    if (step := integer(loop.step)) in (1, -1):
        low, high = (convert(bound, of) for bound in (loop.first, loop.last)[::step])
        return plus(apply("-", apply("max", high, apply("-", low, ONE)), low), ONE)
    count = trips(*(convert(bound, OFFSET) for bound in (loop.first, loop.last, loop.step)))
    return convert(apply("max", count, ZERO), of)


def _bisects(loop: Do | Repeat) -> bool:
    """Halving a range takes all lanes about as many trips, and a branch on its test is hard to predict."""
    for expr in (expr for stmt in statements(loop.body) for expr in subexpressions(stmt)):
        match expr:
            case Apply("/", (_, Const(2))) | Apply("ishft", (_, Const(-1))) | Apply("shiftr" | "shifta", (_, Const(1))):
                if expr.type.base == "integer":
                    return True
    return False


def _with_one_counter(loop: Do) -> list[Stmt]:
    """Lanes that start together count together, and each leaves at its own end."""
    at, index, done, step = loop.at, ref(loop.index), Label("loop"), integer(loop.step) or 1
    counter, last = (ref(scratch(name, index.type)) for name in (loop.index.name, "last"))
    check = If(at, apply(">" if step > 0 else "<", counter, last), (Exit(at, done),))
    body = substitute(loop.body, {loop.index: counter.root})
    trip = Assign(at, index, counter), check, *body, Assign(at, counter, plus(counter, Const(step)))
    start = Declare(at, (counter.root, last.root)), Assign(at, last, loop.last), Assign(at, counter, loop.first)
    return [*start, Block(at, done, (Repeat(at, trip),))]
