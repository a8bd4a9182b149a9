"""Case analysis over the tests that a loop does not change. A variable may be safe in each case for its own reason."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from fortlane.compiler.analysis.accesses import Accesses, State
from fortlane.compiler.analysis.polynomial import Poly
from fortlane.compiler.ir import Apply, Assign, Block, Body, Const, Do, Exit, Expr, If, Repeat, Stmt, Stop, Variable
from fortlane.compiler.ir.fold import apply, integer
from fortlane.compiler.ir.walk import (
    escapes,
    expressions,
    map_bodies,
    mentioned,
    reads,
    references,
    statements,
    variables,
    written,
)

MAX_WORK = 30_000  # statements, in all the cases of one variable
MAX_UNSAFE = 6  # cases

T = TypeVar("T")
Outcomes = Mapping[Expr, bool]


@dataclass(frozen=True)
class Case(Generic[T]):
    """One setting of the switches that matter to a variable."""

    outcomes: Outcomes
    verdict: T | None  # None if the variable is not safe under it
    skips_a_loop: bool  # whether an inner loop makes no trip, which is seldom so


def by_cases(loop: Do, variable: Variable, judge: Callable[[Accesses], T | None]) -> list[Case[T]]:
    """Return cases that cover every setting of the switches, each with its verdict. Return none if that is hopeless."""
    body, verdicts = _slice(loop.body, variable), list[Case[T]]()
    pending: list[Outcomes] = [{}]
    for _ in range(MAX_WORK // (len(statements(body)) + 100) + 8):
        outcomes = pending.pop()
        case = _AccessesInCase(body, variable, loop.index, outcomes)
        if (verdict := judge(case)) is None and case.switches:
            switch = min(case.switches, key=case.switches.__getitem__)
            pending += ({**outcomes, switch: outcome} for outcome in (False, True))
        else:
            verdicts.append(Case(outcomes, verdict, case.skips_a_loop))
        if sum(known.verdict is None for known in verdicts) > MAX_UNSAFE:
            break
        if not pending:
            return verdicts
    return []


class _AccessesInCase(Accesses):
    """The accesses to a variable on the paths that some outcomes leave open."""

    def __init__(self, body: Body, variable: Variable, index: Variable, outcomes: Outcomes) -> None:
        self._variable, self._outcomes = variable, outcomes
        self.skips_a_loop = False
        elements = (found for stmt in statements(body) for found in references(stmt) if found.root is variable)
        self._places = variables(*(subscript for element in elements for subscript in element.indices))
        self.switches: dict[Expr, tuple[bool, ...]] = {}  # those that are still open, each with its rank
        super().__init__(body, {variable}, index, outcomes.items())

    def branch(self, stmt: If, state: State) -> State | None:
        outcome = self._outcome(stmt.test, stmt, state)
        if outcome is None:
            return super().branch(stmt, state)
        return self.sequence(stmt.then if outcome else stmt.otherwise, state)

    def loop(self, loop: Do | Repeat, state: State) -> State | None:
        if isinstance(loop, Do) and (step := integer(loop.step)):
            runs = apply("<=" if step > 0 else ">=", loop.first, loop.last)
            if self._outcome(runs, loop, state) is False:
                self.skips_a_loop = True
                return super().loop(Do(loop.at, loop.index, *loop.bounds, ()), state)
        return super().loop(loop, state)

    def _outcome(self, test: Expr, stmt: Stmt, state: State) -> bool | None:
        """Return the outcome of a test if it is settled. Otherwise note the switches in it."""
        test = self.values.invariant(test, state) or test
        match test:
            case Const(value):
                return bool(value)
            case Apply("()" | ".not." as name, (inner,)) if inner:
                outcome = self._outcome(inner, stmt, state)
                return None if outcome is None else outcome != (name == ".not.")
            case Apply("/=", (left, right)) if left and right:
                return self._outcome(apply(".not.", apply("==", left, right)), stmt, state)
            case Apply(".and." | ".or." as name):
                parts = {self._outcome(operand, stmt, state) for operand in expressions(test)}
                return name == ".or." if (name == ".or.") in parts else None if None in parts else name == ".and."
        if test in self._outcomes or not self.values.invariant(test, state):
            return self._outcomes.get(test)
        for outcome in (False, True):
            gaps = self.values.consequences(test, outcome, state)
            if any(state.facts.at_most(gap, Poly.number(-1)) for gap in gaps):
                return not outcome
        rank = isinstance(stmt, Do), self._variable not in written([stmt]), self._variable not in mentioned([stmt])
        if not all(rank[1:]) or escapes([stmt]) or self._places & written([stmt]):
            self.switches[test] = min(rank, self.switches.get(test, rank))
        return None


def _slice(body: Body, variable: Variable) -> Body:
    """Return only the statements that decide which elements of a variable are touched, and in what order."""
    everything, needed, kept = statements(body), set[Variable](), set[Stmt]()
    size = None
    while size != (size := (len(needed), len(kept))):
        labels = {stmt.label for stmt in kept if isinstance(stmt, Block)}
        for stmt in reversed(everything):
            own = [found for found in references(stmt) if found.root is variable]
            changed = written([stmt])
            is_needed = variable in changed or not needed.isdisjoint(changed)
            is_jump = isinstance(stmt, Exit) and stmt.label in labels
            if own or is_needed or is_jump or not kept.isdisjoint(statements([stmt])):
                kept.add(stmt)
                needed.update(*(variables(*found.indices) for found in own))
                needed.update(reads(stmt) if stmt.BODIES or _sets_a_needed_switch(stmt, needed) else ())

    def sliced(inner: Body) -> Body:
        return tuple(map_bodies(stmt, sliced) for stmt in inner if stmt in kept or isinstance(stmt, Stop))

    return sliced(body)


def _sets_a_needed_switch(stmt: Stmt, needed: set[Variable]) -> bool:
    return isinstance(stmt, Assign) and stmt.target.root in needed and stmt.target.type.base in ("integer", "logical")
