"""Divergence analysis: which values differ between lanes, and which jumps only some lanes take."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.analysis.liveness import Live, Liveness
from fortlane.compiler.ir import (
    OFFSET,
    Assign,
    Block,
    Body,
    Builtin,
    Declare,
    Do,
    Exit,
    Expr,
    Foreign,
    If,
    Label,
    Repeat,
    Stmt,
    held,
    is_builtin,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, apply, convert, integer, minus, plus, trips
from fortlane.compiler.ir.walk import (
    declared,
    escapes,
    inputs,
    relabelled,
    replaced,
    statements,
    substitute,
    transform,
    variables,
    written,
)
from fortlane.compiler.lanes.target import LANE

_LONGEST_HEAD = 6  # statements up to a loop's test, which are repeated at the end of each trip


class Divergence:
    """The facts about one iteration's code when many iterations run it in step."""

    def __init__(self, body: Body) -> None:
        self.private = declared(body)
        self.varying = {LANE}
        self.divergent: set[Label] = set()  # the blocks that some lanes may leave before the others
        self.protected: dict[Stmt, Live] = {}  # what the lanes that are off at each statement still need
        self.liveness = Liveness(body)
        size = -1
        while size < (size := len(self.varying) + len(self.divergent)):
            self._sequence(body, frozenset(), ())

    def varies(self, *exprs: Expr) -> bool:
        return not self.varying.isdisjoint(variables(*exprs))

    def is_uneven(self, loop: Stmt) -> bool:
        """Return whether lanes may make different numbers of trips of a loop."""
        return self.varies(*inputs(loop)) or bool(escapes([loop]) & self.divergent)

    def _waiting(self, stmt: Stmt) -> Live:
        """Return what the lanes that leave from within a statement need, where they rejoin."""
        return frozenset().union(*(self.liveness.at_label[label] for label in escapes([stmt]) & self.divergent))

    def _sequence(self, body: Body, protected: Live, level: tuple[Label, ...]) -> None:
        """Visit a body. `level` holds the enclosing blocks that were entered by just the lanes that are on now."""
        for stmt in body:
            self.protected[stmt] = protected
            self._statement(stmt, protected, level)
            if not isinstance(stmt, Assign | Declare):
                protected |= self._waiting(stmt)

    def _statement(self, stmt: Stmt, protected: Live, level: tuple[Label, ...]) -> None:
        match stmt:
            case Assign() if stmt.target.root in self.private:
                is_shared = is_builtin(stmt.value, Builtin.FIRST_LANE) or not self.varies(*inputs(stmt))
                if stmt.target.root in protected or not is_shared:
                    self.varying.add(stmt.target.root)
            case Foreign(body=(Assign() as only,)):
                self._statement(only, protected, level)
            case Foreign():
                self.varying |= written([stmt]) & self.private
            case Exit() if stmt.label not in level:
                self.divergent.add(stmt.label)
            case Block():
                self._sequence(stmt.body, protected, () if stmt.label in self.divergent else (*level, stmt.label))
            case If() if self.varies(stmt.test):
                after = self.liveness.after[stmt]
                others = self.liveness.before[stmt.otherwise[0]] if stmt.otherwise else after
                self._sequence(stmt.then, protected | others, ())
                self._sequence(stmt.otherwise, protected | after | self._waiting(stmt), ())
            case If():
                self._sequence(stmt.then, protected, level)
                self._sequence(stmt.otherwise, protected, level)
            case Do() | Repeat():
                protected |= self._waiting(stmt)
                if isinstance(stmt, Do) and (stmt.index in protected or self.varies(*inputs(stmt))):
                    self.varying.add(stmt.index)
                self._sequence(stmt.body, protected, level)


def with_uniform_counters(body: Body) -> Body:
    """Rewrite each loop whose index differs between lanes, so that only ordinary assignments set it."""
    while True:
        facts = Divergence(body)
        loops = [stmt for stmt in native_statements(body) if isinstance(stmt, Do) and stmt.index in facts.varying]
        if not loops:
            return body
        inner = set(statements(stmt for loop in loops for stmt in loop.body))
        body = replaced(body, {loop: _counted(loop, facts) for loop in loops if loop not in inner})


def native_statements(body: Body) -> list[Stmt]:
    """Return every statement that is not within a Foreign."""
    inside = statements(body)
    foreign = set(statements(inner for stmt in inside if isinstance(stmt, Foreign) for inner in stmt.body))
    return [stmt for stmt in inside if stmt not in foreign]


def _counted(loop: Do, facts: Divergence) -> Body:
    at, index, done = loop.at, ref(loop.index), Label("loop")
    if not facts.varies(*inputs(loop)):
        counter = scratch(loop.index.name, index.type)
        copy = Assign(at, index, ref(counter))
        body = (copy, *substitute(loop.body, {loop.index: counter}))
        return Declare(at, (counter,)), replace(loop, index=counter, body=body), replace(copy)
    start: list[Stmt] = []
    if (stride := integer(loop.step)) in (1, -1):
        # Lanes that start together count together, and each leaves at its own end.
        last, count = held(start, at, "last", loop.last), held(start, at, loop.index.name, loop.first)
        head: Body = (
            Assign(at, index, count),
            If(at, apply(">" if stride == 1 else "<", count, last), (Exit(at, done),)),
        )
        trip = *head, *substitute(loop.body, {loop.index: count.root}), Assign(at, count, plus(count, loop.step))
        return *start, Block(at, done, (Repeat(at, trip),))
    step = held(start, at, "step", loop.step)
    left = held(start, at, "trips", trips(*(convert(bound, OFFSET) for bound in (loop.first, loop.last, step))))
    advance = Assign(at, index, apply("+", index, step)), Assign(at, left, minus(left, ONE))
    trip = If(at, apply("<=", left, ZERO), (Exit(at, done),)), *loop.body, *advance
    return *start, Assign(at, index, loop.first), Block(at, done, (Repeat(at, trip),))


def with_loops_rotated(body: Body) -> Body:
    """Move the test at the top of a loop to its end, and before it, so that a trip starts with its own lanes."""

    def rotated(stmt: Stmt) -> Body:
        for end, inner in enumerate(stmt.body[:_LONGEST_HEAD] if isinstance(stmt, Repeat) else (), 1):
            if (
                isinstance(stmt, Repeat)
                and isinstance(inner, If)
                and escapes([inner])
                and len(statements([inner])) == 2
            ):
                head = stmt.body[:end]
                return *relabelled(head), Repeat(stmt.at, (*stmt.body[end:], *head))
            if not isinstance(inner, Assign | Declare):
                break
        return (stmt,)

    return transform(body, rotated)
