"""Which scratch variables hold a value that is still needed."""

from __future__ import annotations

from fortlane.compiler.ir import Assign, Block, Body, Declare, Do, Exit, If, Label, Lanes, Repeat, Stmt, Variable
from fortlane.compiler.ir.walk import escapes, reads, statements, transform

Live = frozenset[Variable]


class Liveness:
    """A value that only feeds dead variables is dead too. A loop over lanes counts as one trip."""

    def __init__(self, body: Body) -> None:
        self.before: dict[Stmt, Live] = {}
        self.after: dict[Stmt, Live] = {}
        self.at_label: dict[Label, Live] = {}
        self._reads = {stmt: frozenset(v for v in reads(stmt) if v.is_scratch) for stmt in statements(body)}
        self._sequence(body, frozenset())

    def is_dead(self, stmt: Stmt) -> bool:
        return isinstance(stmt, Assign) and stmt.target.root.is_scratch and stmt.target.root not in self.after[stmt]

    def _sequence(self, body: Body, live: Live) -> Live:
        for stmt in reversed(body):
            self.after[stmt] = live
            live = self.before[stmt] = live if self.is_dead(stmt) else self._through(stmt, live) | self._reads[stmt]
        return live

    def _through(self, stmt: Stmt, live: Live) -> Live:
        match stmt:
            case Assign(target=target) if not target.indices and len(target.parts) == 1:
                return live - {target.root}
            case Declare():
                return live.difference(stmt.variables)
            case Exit():
                return self.at_label.get(stmt.label, frozenset())
            case If():
                return self._sequence(stmt.then, live) | self._sequence(stmt.otherwise, live)
            case Block():
                self.at_label[stmt.label] = live
                return self._sequence(stmt.body, live)
            case Lanes():
                return self._sequence(stmt.body, live)
            case Do() | Repeat():
                index = {stmt.index} if isinstance(stmt, Do) else set()
                top = (live - index if index else frozenset()) | (self.before.get(stmt) or frozenset()) - self._reads[
                    stmt
                ]
                while not (needed := self._sequence(stmt.body, top) - index) <= top:
                    top |= needed
                return top
        return live


def without_dead_code(body: Body) -> Body:
    """Drop the assignments that nothing needs, and the constructs that this leaves empty."""
    while True:
        liveness, count = Liveness(body), sum(1 for _ in statements(body))
        needless = {stmt for stmt in statements(body) if liveness.is_dead(stmt)}
        spent = {s.index for s in statements(body) if isinstance(s, Do) and s.index.is_scratch}
        spent -= {s.index for s in statements(body) if isinstance(s, Do) and s.index in liveness.after[s]}

        def kept(stmt: Stmt, needless: set[Stmt] = needless, spent: set[Variable] = spent) -> Body:
            match stmt:
                case If() if _is_empty(stmt.then) and _is_empty(stmt.otherwise):
                    return ()
                case Do() if _is_empty(stmt.body) and stmt.index in spent:
                    return ()
                case Lanes() if _is_empty(stmt.body):
                    return stmt.body
                case Block() if stmt.label not in escapes(stmt.body):
                    return stmt.body
            return () if stmt in needless else (stmt,)

        body = transform(body, kept)
        if sum(1 for _ in statements(body)) == count:
            return body


def _is_empty(body: Body) -> bool:
    return all(isinstance(stmt, Declare) for stmt in body)
