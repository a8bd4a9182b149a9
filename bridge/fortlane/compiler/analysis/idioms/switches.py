"""Case analysis over the tests that a loop does not change. A variable may be safe in each case for its own reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from fortlane.compiler.analysis.accesses import Access, Accesses, State
from fortlane.compiler.analysis.polynomial import Poly
from fortlane.compiler.ir import (
    Apply,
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
    Stmt,
    Stop,
    Variable,
)
from fortlane.compiler.ir.fold import apply, integer
from fortlane.compiler.ir.walk import (
    bodies,
    escapes,
    expressions,
    find_all,
    header,
    map_bodies,
    reads,
    references,
    remembered,
    statements,
    variables,
    written,
)

MAX_WORK = 80_000  # statements, in all the cases of one variable
MAX_UNSAFE = 6  # cases
MAX_FAILURES = 3  # for one variable of one loop

T = TypeVar("T")
Outcomes = Mapping[Expr, bool]


@dataclass(frozen=True)
class Case(Generic[T]):
    """One setting of the switches that matter to a variable."""

    outcomes: Outcomes
    verdict: T | None  # None if the variable is certain to carry a value under it
    skips_a_loop: bool  # whether an inner loop makes no trip, which is seldom so


def by_cases(loop: Do, accesses: Sequence[Access], judge: Callable[[Accesses], T | None]) -> list[Case[T]]:
    """Return cases that cover every setting of the switches, or none if one is neither proved nor disproved.

    A loop is analysed again for each branch that might become a side exit, so failures are counted.
    """
    path, assignments = accesses[0].ref.path, {access.stmt for access in accesses if isinstance(access.stmt, Assign)}
    failed = _failures(path[0])[path, loop.at]
    if sum(not earlier.isdisjoint(assignments) for earlier in failed) >= MAX_FAILURES:
        return []
    body, verdicts = _slicer(loop).slice(path[0]), list[Case[T]]()
    pending: list[Outcomes] = [{}]
    for _ in range(MAX_WORK // (len(statements(body)) + 300)):
        outcomes = pending.pop()
        case = _AccessesInCase(body, path[0], loop.index, outcomes)
        verdict, made = judge(case), case.by_path[path]
        if verdict is None and (switch := case.deciding(made)):
            pending += ({**outcomes, switch: outcome} for outcome in (True, False))
            continue
        verdicts.append(Case(outcomes, verdict, case.skips_a_loop))
        is_open = verdict is None and all(read.may_follow(made) for read in made if read.is_exposed)
        if is_open or sum(known.verdict is None for known in verdicts) > MAX_UNSAFE:
            break
        if not pending:
            if any(known.verdict is not None for known in verdicts):
                return verdicts
            break
    failed.append(assignments)
    return []


@remembered
def _failures(_: Variable) -> dict[object, list[set[Assign]]]:
    return defaultdict(list)


class _AccessesInCase(Accesses):
    """The accesses to a variable on the paths that some outcomes leave open."""

    def __init__(self, body: Body, variable: Variable, index: Variable, outcomes: Outcomes) -> None:
        self._outcomes, self._blocks = outcomes, {block.label: block for block in find_all(body, Block)}
        self._switches: list[tuple[Expr, Stmt]] = []  # those that are still open, and where they are tested
        self.skips_a_loop = False
        super().__init__(body, {variable}, index, outcomes.items())

    def deciding(self, accesses: Sequence[Access]) -> Expr | None:
        """Return a switch that may part a write from an exposed read, or that decides a subscript."""
        stores = {access.stmt for access in accesses if access.is_write}
        loads = {access.stmt for access in accesses if access.is_exposed}
        places = variables(*(subscript for access in accesses for subscript in access.ref.indices))

        def rank(stmt: Stmt) -> int | None:
            skipped = (self._blocks[label].body for label in escapes([stmt]) if label in self._blocks)
            sides = [set(statements(body)) for body in (*bodies(stmt), *skipped)]
            if any(side & stores and loads - side for side in sides):
                return 2 if isinstance(stmt, Do) else 0
            parts = any(side & loads and stores - side for side in sides)
            return 1 if isinstance(stmt, If) and (parts or places & written([stmt])) else None

        ranks = {stmt: rank(stmt) for stmt in {stmt for _, stmt in self._switches}}
        useful = (pair for pair in self._switches if ranks[pair[1]] is not None)
        return min(useful, key=lambda pair: ranks[pair[1]] or 0, default=(None,))[0]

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
        self._switches.append((test, stmt))
        return None


class _Slicer:
    """Finds the statements of a loop that decide which elements of a variable are touched, and in what order."""

    def __init__(self, loop: Do) -> None:
        self._body, everything = loop.body, statements(loop.body)
        self._parents = {inner: stmt for stmt in everything for body in bodies(stmt) for inner in body}
        self._users: dict[Variable, list[Stmt]] = defaultdict(list)
        self._writers: dict[Variable, list[Stmt]] = defaultdict(list)
        self._jumps: dict[Label, list[Stmt]] = defaultdict(list)
        for stmt in everything:
            for found in references(stmt):
                self._users[found.root].append(stmt)
            for variable in written([header(stmt)]):
                self._writers[variable].append(stmt)
            if isinstance(stmt, Exit):
                self._jumps[stmt.label].append(stmt)

    def slice(self, variable: Variable) -> Body:
        kept, needed = set[Stmt](), set[Variable]()
        pending = [*self._users[variable], *self._writers[variable]]

        def need(more: frozenset[Variable]) -> None:
            for other in more - needed:
                needed.add(other)
                pending.extend(self._writers[other])
                # The value of any other only counts as a version.
                for stmt in (
                    self._writers[other] if other.type.base in ("integer", "logical") and not other.dims else ()
                ):
                    operands.append(reads(stmt))

        elements = (found for stmt in self._users[variable] for found in references(stmt) if found.root is variable)
        operands = [variables(*found.indices) for found in elements]
        while pending or operands:
            if operands:
                need(operands.pop())
            elif (stmt := pending.pop()) not in kept:
                kept.add(stmt)
                pending += filter(None, [self._parents.get(stmt)])
                pending += self._jumps[stmt.label] if isinstance(stmt, Block) else ()
                operands += [reads(stmt)] if stmt.BODIES else []

        def sliced(body: Body) -> Body:
            return tuple(map_bodies(stmt, sliced) for stmt in body if stmt in kept or isinstance(stmt, Stop))

        return sliced(self._body)


_slicer = remembered(_Slicer)
