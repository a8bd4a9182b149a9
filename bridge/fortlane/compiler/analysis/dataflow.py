"""Dataflow over the IR's structured control flow. An analysis is a subclass that defines its facts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Generic, TypeVar

from fortlane.compiler.ir import Assign, Block, Body, Do, Exit, Expr, Foreign, If, Label, Repeat, Stmt, Stop, Variable
from fortlane.compiler.ir.walk import bodies, reads, variables

S = TypeVar("S")
K = TypeVar("K")
V = TypeVar("V")


class Forward(ABC, Generic[S]):
    """A forward analysis, which carries a state through a body. The state is None where control cannot arrive.

    A state belongs to one path, so `transfer` may change it in place. A subclass may override any step.
    """

    def __init__(self) -> None:
        self.exits: dict[Label, list[S]] = defaultdict(list)  # the states that wait at the end of each open block

    @abstractmethod
    def transfer(self, stmt: Stmt, state: S) -> S:
        """Return the state after what a statement itself does, which for a branch or a loop is its header."""

    @abstractmethod
    def merge(self, states: list[S]) -> S:
        """Return a new state that holds wherever one of these does. Given one state, return a copy."""

    def join(self, states: Iterable[S | None]) -> S | None:
        reached = [state for state in states if state is not None]
        return self.merge(reached) if reached else None

    def sequence(self, body: Body, state: S | None) -> S | None:
        for stmt in body:
            if state is not None:
                state = self.statement(stmt, state)
        return state

    def statement(self, stmt: Stmt, state: S) -> S | None:
        state = self.transfer(stmt, state)
        match stmt:
            case If():
                return self.branch(stmt, state)
            case Do() | Repeat():
                return self.loop(stmt, state)
            case Block():
                return self.join([self.sequence(stmt.body, state), *self.exits.pop(stmt.label, [])])
            case Foreign():
                return self.sequence(stmt.body, state)
            case Exit():
                self.exits[stmt.label].append(state)
        return None if isinstance(stmt, Exit | Stop) else state

    def branch(self, stmt: If, state: S) -> S | None:
        return self.join([self.sequence(body, self.merge([state])) for body in bodies(stmt)])

    def loop(self, loop: Do | Repeat, state: S) -> S | None:
        """Run the body until the state at its top settles."""
        while (top := self.join([state, self.sequence(loop.body, self.merge([state]))])) is not None and top != state:
            state = top
        return state if isinstance(loop, Do) else None


class KnownValues(Forward[dict[K, V]]):
    """A forward analysis whose state is a table of values. Where paths meet, those on which all agree remain."""

    def merge(self, states: list[dict[K, V]]) -> dict[K, V]:
        return {key: value for key, value in states[0].items() if all(other.get(key) == value for other in states[1:])}


def unaffected(known: dict[Variable, Expr], changed: set[Variable]) -> dict[Variable, Expr]:
    """Return the values that still hold once the variables `changed` have been written."""
    return {key: value for key, value in known.items() if key not in changed and changed.isdisjoint(variables(value))}


def computed_from(sources: Iterable[Variable], assignments: Sequence[Assign]) -> set[Variable]:
    """Return the sources, and each variable that these assignments may compute from them, in any order."""
    found = set(sources)
    while more := {stmt.target.root for stmt in assignments if reads(stmt) & found} - found:
        found |= more
    return found


class Backward(ABC, Generic[S]):
    """A backward analysis, which finds the set of facts before and after each statement. Paths meet by union."""

    def __init__(self, body: Body) -> None:
        self.before: dict[Stmt, frozenset[S]] = {}
        self.after: dict[Stmt, frozenset[S]] = {}
        self.at_label: dict[Label, frozenset[S]] = {}
        self._tops: dict[Stmt, frozenset[S]] = {}  # from an earlier visit, so that a nest of loops settles quickly
        self._sequence(body, frozenset())

    @abstractmethod
    def transfer(self, stmt: Stmt, facts: frozenset[S]) -> frozenset[S]:
        """Return the facts before what a statement itself does, which for a branch or a loop is its header."""

    @abstractmethod
    def next_trip(self, loop: Do, facts: frozenset[S]) -> frozenset[S]:
        """Return the facts before a loop sets its index."""

    def _sequence(self, body: Body, facts: frozenset[S]) -> frozenset[S]:
        for stmt in reversed(body):
            self.after[stmt] = facts
            facts = self.before[stmt] = self.transfer(stmt, self._within(stmt, facts))
        return facts

    def _within(self, stmt: Stmt, facts: frozenset[S]) -> frozenset[S]:
        match stmt:
            case Exit():
                return self.at_label.get(stmt.label, frozenset())
            case Block():
                self.at_label[stmt.label] = facts
            case Do() | Repeat():
                step = partial(self.next_trip, stmt) if isinstance(stmt, Do) else frozenset[S]
                top = self._tops.get(stmt, frozenset()).union(step(facts) if isinstance(stmt, Do) else ())
                while not (needed := step(self._sequence(stmt.body, top))) <= top:
                    top |= needed
                self._tops[stmt] = top
                return top
        if not stmt.BODIES:
            return facts
        return frozenset[S]().union(*(self._sequence(body, facts) for body in bodies(stmt)))
