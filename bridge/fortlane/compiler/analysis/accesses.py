"""Every read and write of one iteration, with symbolic subscripts, and whether a read follows a certain write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from fortlane.compiler.analysis.accumulation import are_distinct
from fortlane.compiler.analysis.dataflow import Forward
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.symbolic.boxes import Box, Region, Span, common, covers, point
from fortlane.compiler.analysis.symbolic.counters import directions, is_exact
from fortlane.compiler.analysis.symbolic.facts import NO_FACTS, Facts
from fortlane.compiler.analysis.symbolic.fills import joined_piles, piles, swept
from fortlane.compiler.analysis.symbolic.values import Point, Values, implied, is_unknown
from fortlane.compiler.ir import (
    Apply,
    Assign,
    Body,
    Call,
    Declare,
    Do,
    Expr,
    If,
    Path,
    Ref,
    Repeat,
    Stmt,
    Variable,
    ref,
)
from fortlane.compiler.ir.shapes import all_bounds, has_unknown_size
from fortlane.compiler.ir.walk import (
    declared,
    find_all,
    loads_of,
    loops_in,
    mentioned,
    reads,
    references,
    statements,
    target_of,
    variables,
    written,
)

Defined = dict[Path, Region]
MAX_COMPARED = 4  # values of one variable where paths meet


@dataclass(frozen=True, eq=False)
class InnerLoop:
    """A loop within the iteration, with its bounds as polynomials."""

    loop: Do
    symbol: Expr  # the atom that stands for its index in subscripts
    first: Poly
    last: Poly
    step: int | None


@dataclass(frozen=True, eq=False)
class Access:
    """One read or write of a variable."""

    ref: Ref
    stmt: Stmt
    is_write: bool
    subscripts: tuple[Poly, ...]
    loops: tuple[InnerLoop, ...]  # the loops around it, the outermost first
    defined: Region  # what this iteration has certainly written by then, but in earlier trips of those loops
    facts: Facts
    earlier: tuple[Defined, ...]  # for each loop around it, what the earlier trips have certainly written

    @cached_property
    def filled(self) -> Region:
        """All that this iteration has certainly written by then."""
        return self.defined.union(*(trips.get(self.ref.path, ()) for trips in self.earlier))

    @property
    def facts_within_bounds(self) -> Facts:
        """Its facts, and those that hold since its subscripts are within their bounds."""
        if len(bounds := declared_box(self.ref)) != len(self.subscripts):
            return self.facts
        pairs = zip(self.subscripts, bounds, strict=True)
        gaps = [gap for subscript, (lower, upper) in pairs for gap in (subscript - lower, upper - subscript)]
        if has_unknown_size(self.ref.root):
            del gaps[2 * len(self.ref.root.dims) - 1]
        return self.facts.adding(gaps)

    def span(self, subscript: Poly, assumed: list[Poly] | None = None) -> Span | None:
        """Return the least and greatest value of a subscript over the inner loops, or None if they are unknown.

        A slope that is not a constant is added to `assumed`, if that is given, and taken to be non-negative.
        """
        ends = [subscript, subscript]
        for inner in reversed(self.loops):
            for side, end in enumerate(ends):
                slope, rest = end.linear(inner.symbol) or (None, end)
                if slope is None or (slope.terms and not inner.step) or (slope.constant is None and assumed is None):
                    return None
                if slope.constant is None and assumed is not None:
                    assumed.append(slope)
                rising = ((slope.constant or 1) > 0) == ((inner.step or 1) > 0)
                ends[side] = rest + slope * (inner.last if rising == bool(side) else inner.first)
        return ends[0], ends[1]

    @cached_property
    def box(self) -> Box:
        """The elements that it may touch: within a dimension's declared bounds, unless its subscript tells more."""
        if len(bounds := declared_box(self.ref)) != len(self.subscripts):
            return bounds
        spans = [self.span(subscript) for subscript in self.subscripts]
        return tuple(
            span if span and not any(map(is_unknown, (*span[0].atoms, *span[1].atoms))) else whole
            for span, whole in zip(spans, bounds, strict=True)
        )

    @cached_property
    def is_covered(self) -> bool:
        """Whether a read can only see what this iteration wrote."""
        if covers(self.defined, point(self.subscripts)):
            return True
        spans = tuple(filter(None, map(self.span, self.subscripts)))
        if (len(spans) == len(self.subscripts) and covers(self.defined, spans)) or covers(self.defined, self.box):
            return True
        if not has_unknown_size(self.ref.root) and covers(self.defined, declared_box(self.ref)):
            return True
        return bool(self.filled) and covers(self.filled, point(self.subscripts), self.facts_within_bounds)

    @property
    def is_exposed(self) -> bool:
        """Whether it is an upward-exposed read: one that may see a value from before this iteration."""
        return not self.is_write and not self.is_covered

    def shares_a_loop_with(self, other: Access) -> bool:
        return bool(self.earlier and other.earlier) and self.earlier[0] is other.earlier[0]

    def may_follow(self, accesses: Sequence[Access]) -> bool:
        """Return whether a write of the iteration may precede it, among all accesses to its variable in text order."""
        is_earlier = True
        for other in accesses:
            is_earlier = is_earlier and other is not self
            if not is_earlier and not self.loops:
                break
            comes_first = other.is_write and (is_earlier or other.loops[:1] == self.loops[:1])
            if comes_first and other.stmt is not self.stmt and not are_distinct(other.ref, self.ref):
                return True
        return False


def declared_box(element: Ref) -> Box:
    return tuple((polynomial(lower), polynomial(upper)) for lower, upper in all_bounds(element))


@dataclass
class State(Point):
    """What is known at one point, and what is certainly written by then."""

    defined: Defined = field(default_factory=dict)
    provided: dict[tuple[object, bool], State] = field(default_factory=dict)  # the ends of branches, by their tests

    def copy(self) -> State:
        return State(dict(self.values), self.facts, dict(self.defined), dict(self.provided))

    def define(self, more: Defined) -> None:
        for path, region in more.items():
            self.defined[path] = self.defined.get(path, frozenset()) | region


class Accesses(Forward[State]):
    """A body's accesses to the `tracked` variables, given the outcomes of some invariant tests."""

    def __init__(
        self,
        body: Body,
        tracked: Collection[Variable],
        index: Variable | None = None,
        outcomes: Iterable[tuple[Expr, bool]] = (),
    ) -> None:
        super().__init__()
        self.by_path: dict[Path, list[Access]] = defaultdict(list)
        self.inner: dict[Do, InnerLoop] = {}
        self.values, self.directions = Values(written(body), index), directions(body)
        self._tracked = tracked
        self._loops: tuple[InnerLoop, ...] = ()
        self._earlier: tuple[Defined, ...] = ()
        self._piles: dict[Variable, set[Path]] = defaultdict(set)  # the arrays that each counter indexes
        self._renewed = declared(loops_in(body))
        lasting = set(tracked) - self._renewed
        for target in (stmt.target for stmt in find_all(body, Assign) if stmt.target.root in lasting):
            for counter in variables(*target.indices).intersection(self.directions):
                self._piles[counter].add(target.path)
        self._placing, self._changing = _placing(body, tracked), written(body)
        self.start = {variable: self.values.symbol(variable.name) for variable in _in_order(body)}
        state = State(dict(self.start), NO_FACTS)
        for test, outcome in outcomes:
            self.values.assume(test, outcome, state)
        self.end = self.sequence(body, state)
        self.defined_at_end: Defined = self.end.defined if self.end else {}

    def _record(self, element: Ref, stmt: Stmt, is_write: bool, state: State) -> None:
        if element.root in self._tracked:
            subscripts = tuple(self.values.of(subscript, state) for subscript in element.indices)
            before = state.defined.get(element.path, frozenset())
            access = Access(element, stmt, is_write, subscripts, self._loops, before, state.facts, self._earlier)
            self.by_path[element.path].append(access)
            if is_write:
                state.defined[element.path] = before | {point(subscripts)}

    def transfer(self, stmt: Stmt, state: State) -> State:
        for element in loads_of(stmt):
            self._record(element, stmt, False, state)
        if isinstance(stmt, Assign):
            value = self._stored(stmt, state)
            self._record(stmt.target, stmt, True, state)
            state.values[stmt.target.root] = value
        elif isinstance(stmt, Call):
            state.values.update((variable, self.values.symbol(variable.name)) for variable in written([stmt]))
        elif isinstance(stmt, Declare) and any(variable in self._tracked for variable in stmt.variables):
            state.defined = {path: region for path, region in state.defined.items() if path[0] not in stmt.variables}
            state.provided = {}
        return state

    def _stored(self, stmt: Assign, state: State) -> Poly:
        if is_exact(stmt):
            return self.values.of(stmt.value, state)
        is_switch = stmt.target.type.base == "logical" and stmt.target == ref(stmt.target.root)
        fixed = self.values.invariant(stmt.value, state) if is_switch else None
        return Poly.atom(fixed) if fixed else self.values.symbol(stmt.target.root.name)

    def branch(self, stmt: If, state: State) -> State | None:
        def key(test: Expr, outcome: bool) -> tuple[object, bool]:
            while isinstance(test, Apply) and test.name in ("()", ".not.") and test.args[0]:
                outcome, test = outcome != (test.name == ".not."), test.args[0]
            return (test, frozenset((variable, state.values.get(variable)) for variable in variables(test))), outcome

        ends = {}
        for outcome, body in ((True, stmt.then), (False, stmt.otherwise)):
            start = state.copy()
            if not self._placing.isdisjoint(needed := variables(stmt.test)) or self._changing.isdisjoint(needed):
                self.values.assume(stmt.test, outcome, start)
            for part in implied(stmt.test, outcome):
                if earlier := start.provided.get(key(*part)):
                    start.define(earlier.defined)
                    start.provided = earlier.provided | start.provided
            ends[outcome] = self.sequence(body, start)
        joined = self.join(ends.values())
        if joined:
            joined.provided.update((key(stmt.test, outcome), end) for outcome, end in ends.items() if end)
        return joined

    def _widened(self, state: State, loop: Stmt) -> State:
        """Return the state at the top of any trip of a loop, in which all that the loop writes is unknown."""
        widened = state.copy()
        widened.values.update((variable, self.values.symbol(variable.name)) for variable in _in_order((loop,)))
        steps = directions((loop,)).items()
        widened.facts = state.facts.adding((widened.values[name] - state.values[name]) * sign for name, sign in steps)
        return widened

    def loop(self, loop: Do | Repeat, state: State) -> State | None:
        """Visit the body once, with unknown values for all that it changes."""
        bounds = [self.values.of(bound, state) for bound in loop.bounds] if isinstance(loop, Do) else []
        if isinstance(loop, Do):
            self._record(ref(loop.index), loop, True, state)
        clock, waiting = self.values.clock, {label: len(states) for label, states in self.exits.items()}
        top, outer, earlier = self._widened(state, loop), (self._loops, self._earlier), Defined()
        inner = None
        if isinstance(loop, Do):
            index = top.values[loop.index]
            inner = self.inner[loop] = InnerLoop(loop, index.atoms[0], bounds[0], bounds[1], bounds[2].constant)
            self._loops += (inner,)
            if inner.step:
                sign = 1 if inner.step > 0 else -1
                top.facts = top.facts.adding([(index - inner.first) * sign, (inner.last - index) * sign])
        self._earlier += (earlier,)
        end = self.sequence(loop.body, top.copy())
        self._loops, self._earlier = outer
        after = self._widened(state, loop)
        for so_far, in_all in self._filled(state, top, end, after, inner, clock) if end else ():
            after.define(in_all)
            for path, region in so_far.items():
                if path[0] not in self._renewed:
                    earlier[path] = earlier.get(path, frozenset()) | region
        for label, states in self.exits.items():
            for leaving in states[waiting.get(label, 0) :]:
                leaving.define(earlier)
        return after if inner else None

    def _filled(
        self, before: State, top: State, end: State, after: State, inner: InnerLoop | None, clock: int
    ) -> Iterator[tuple[Defined, Defined]]:
        """Yield what a loop has written by the top of a trip, and by its end. It started at the time `clock`."""

        def is_steady(box: Box, symbol: Expr | None = None) -> bool:
            atoms = (atom for span in box for bound in span for atom in bound.atoms if atom != symbol)
            return self.values.birth(*map(Poly.atom, atoms)) <= clock

        for path, region in end.defined.items() if inner and inner.step else ():
            assert inner
            index, step = Poly.atom(inner.symbol), inner.step or 0
            whole = (inner.first, inner.last) if step > 0 else (inner.last, inner.first)
            done = (inner.first, index - 1) if step > 0 else (index + 1, inner.first)
            fresh = (box for box in region - before.defined.get(path, frozenset()) if is_steady(box, inner.symbol))
            boxes = [box for box in fresh if abs(step) == 1 or is_steady(box)]
            so_far, in_all = (
                frozenset(new for box in boxes for new in swept(box, region, inner.symbol, trips, before.facts))
                for trips in (done, whole)
            )
            yield {path: so_far}, {path: in_all}
        for counter, paths in self._piles.items():
            first, start, stop, last = (state.values[counter] for state in (before, top, end, after))
            for path in paths if first != start else ():
                region = end.defined.get(path, frozenset())
                for pile in {pile for pile, _ in piles(region, stop) if is_steady(pile.box)}:
                    if covers(region, pile.between(start, stop), end.facts):
                        yield (
                            {path: frozenset([pile.between(first, start)])},
                            {path: frozenset([pile.between(first, last)])},
                        )

    def merge(self, states: list[State]) -> State:
        joined, differing = states[0].copy(), dict[Variable, None]()
        for other in states[1:]:
            for variable, value in other.values.items():
                if (own := joined.values[variable]) is not value and own != value:
                    differing[variable] = None
            defined = joined.defined.items()
            joined.defined = {
                path: common(held, other.defined[path]) for path, held in defined if path in other.defined
            }
            joined.provided = {key: end for key, end in joined.provided.items() if other.provided.get(key) is end}
            joined.facts = joined.facts.shared_with(other.facts)
        for variable in differing:
            symbol = joined.values[variable] = self.values.symbol(variable.name)
            if variable in self._placing and variable.type.base == "integer" and not variable.dims:
                joined.facts = joined.facts.adding(self._limits(variable, symbol, states))
            for path in self._piles.get(variable, ()):
                ends = [(state.defined.get(path, frozenset()), state.values[variable], state.facts) for state in states]
                joined.define({path: frozenset(joined_piles(ends, symbol, self.values.birth))})
        return joined

    def _limits(self, variable: Variable, symbol: Poly, states: list[State]) -> Iterator[Poly]:
        """Yield the facts that bound a variable on all paths. `symbol` stands for it where they meet."""
        values = list(dict.fromkeys(state.values[variable] for state in states))[:MAX_COMPARED]
        for limit, sign in product(values, (1, -1)):
            if all(state.facts.at_most(limit * sign, state.values[variable] * sign) for state in states):
                yield (symbol - limit) * sign
        yield (symbol - self.start[variable]) * self.directions.get(variable, 0)


def _placing(body: Body, tracked: Collection[Variable]) -> set[Variable]:
    """Return the variables from which the subscripts of changed or unbounded arrays follow. Only their facts matter."""
    sources: dict[Variable, set[Variable]] = defaultdict(set)
    changed, pending = written(body), list[Variable]()
    for stmt in statements(body):
        if (target := target_of(stmt)) and target.type.base == "integer" and not target.indices:
            sources[target.root] |= reads(stmt)
        for element in references(stmt):
            if element.root in tracked and (element.root in changed or has_unknown_size(element.root)):
                pending += variables(*element.indices)
    found = set(pending)
    while pending:
        fresh = sources[pending.pop()] - found
        found |= fresh
        pending += fresh
    return found


def _in_order(body: Body) -> list[Variable]:
    """Return the variables that a body writes, in a repeatable order."""
    changed = written(body)
    return [variable for variable in mentioned(body) if variable in changed]
