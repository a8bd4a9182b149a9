"""Induction variable substitution: a counter that every trip steps by the same amount is a function of the index."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.analysis.dataflow import Forward
from fortlane.compiler.analysis.dependence import FIRST, STEP, Dependence
from fortlane.compiler.analysis.polynomial import Poly, polynomial, tidy
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.analysis.symbolic.counters import increment, is_exact
from fortlane.compiler.ir import (
    INTEGER,
    Assign,
    Attr,
    Body,
    Const,
    Declare,
    Do,
    Expr,
    If,
    Repeat,
    Stmt,
    Variable,
    held,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ZERO, apply, convert, integer, trips
from fortlane.compiler.ir.walk import (
    declared,
    escapes,
    find_all,
    header,
    map_bodies,
    reads,
    references,
    statements,
    substitute,
    variables,
    written,
)

Gain = tuple[Poly, ...]  # what has been added to a counter, or nothing if that is unknown


def with_outer_inductions(loop: Do) -> tuple[Do, dict[Variable, Expr]]:
    """Give each iteration its own copy of each such counter. Add the variables that must be set as the loop starts.

    The counter itself becomes a plain sum, and so gets its last value.
    """
    at, index, starts = loop.at, loop.index, dict[Variable, Expr]()
    origin = Variable(f"{index.name}_start", index.type)
    step = loop.step if variables(loop.step).isdisjoint(written([loop])) else convert(ref(STEP), index.type)
    for counter, gain in (_inductions(loop) | _relayed(loop)).items():
        if counter.is_scratch or counter.has(Attr.POINTER):  # which may dangle if nothing is added
            continue
        start, own = Variable(f"{counter.name}_start", counter.type), scratch(counter.name, counter.type, at=counter.at)
        starts |= {origin: convert(ref(FIRST), index.type), start: ref(counter)}
        first = Assign(at, ref(own), _value(ref(start), gain, index, ref(origin), step))
        total = gain.expression(counter.type)
        added: Stmt = Assign(at, ref(counter), apply("+", ref(counter), total))
        added = added if gain.constant else If(at, apply("/=", total, ZERO), (added,))
        loop = replace(loop, body=(Declare(at, (own,)), first, *substitute(loop.body, {counter: own}), added))
    return loop, starts


def with_inner_inductions(loop: Do, is_nested: Callable[[Stmt], bool]) -> Body:
    """Set the counters of inner loops from their indices, if they count from a place that varies, or in a nest.

    Any other counter of an inner loop only fills scratch, which the analysis follows as it stands.
    """
    assignments, changing = find_all(loop.body, Assign), written([loop])
    resets = [stmt for stmt in assignments if increment(stmt) is None]
    placed = {stmt.target.root for stmt in resets if not isinstance(stmt.value, Const)}
    stored = {stmt.target.path for stmt in assignments if not stmt.target.root.is_scratch}
    elements = (element for stmt in assignments for element in references(stmt) if element.path in stored)
    mixed = (variables(subscript) & changing for element in elements for subscript in element.indices)
    placed |= {stmt.target.root for stmt in resets} & set().union(*(used for used in mixed if len(used) > 1))

    def visit(stmt: Stmt) -> Body:
        before, after = list[Stmt](), list[Stmt]()
        if isinstance(stmt, Do) and variables(*stmt.bounds).isdisjoint(written([stmt])):
            wanted = {reset.target.root for reset in resets} if is_nested(stmt) else placed
            for counter, gain in _inductions(stmt).items():
                if counter in wanted and not counter.has(Attr.DRAW_COUNTER):
                    start = held(before, stmt.at, f"{counter.name}_start", ref(counter))
                    own = Assign(stmt.at, ref(counter), _value(start, gain, stmt.index, stmt.first, stmt.step))
                    last = polynomial(start) + gain * _trip_count(stmt)
                    after.append(Assign(stmt.at, ref(counter), last.expression(counter.type)))
                    stmt = replace(stmt, body=(own, *stmt.body))
        return *before, map_bodies(stmt, sequence), *after

    def sequence(inner: Body) -> Body:
        return tuple(new for stmt in inner for new in visit(stmt))

    return sequence(loop.body)


def _inductions(loop: Do) -> dict[Variable, Poly]:
    """Return each counter that a loop also reads, with the amount that every trip adds to it."""
    steps = {stmt: stmt.target.root for stmt in find_all(loop.body, Assign) if increment(stmt) is not None}
    used = set().union(*(reads(stmt) for stmt in statements(loop.body) if stmt not in steps)) if steps else set()
    counters = (counter for counter in dict.fromkeys(steps.values()) if counter in used)
    changing = written([loop]) | declared(loop.body)
    gains = {counter: _Gains(counter, changing).of(loop.body) for counter in counters}
    return {counter: gain[0] for counter, gain in gains.items() if gain and counter.type.kind >= INTEGER.kind}


def _relayed(loop: Do) -> dict[Variable, Poly]:
    """The same for the counters that are stepped through other variables, as in `low = high + 1; high = low + 7`."""
    sources: dict[Variable, set[Variable]] = defaultdict(set)
    for stmt in find_all(loop.body, Assign):
        if is_exact(stmt) and increment(stmt) is None:
            sources[stmt.target.root] |= reads(stmt)
    shared = [counter for counter in sources if not counter.is_scratch and counter.type.kind >= INTEGER.kind]
    circles = {counter: reachable(counter, lambda variable: sources.get(variable, ())) for counter in shared}
    counters = [counter for counter in shared if any(counter in sources.get(other, ()) for other in circles[counter])]
    if not counters or not (found := Accesses(loop.body, (), loop.index)).end:
        return {}
    gains = {counter: found.end.values[counter] - found.start[counter] for counter in counters}
    moves = Dependence(loop, True).moves
    return {name: gain for name, gain in gains.items() if all(is_safe(at) and not moves(at) for at in gain.atoms)}


def _value(start: Expr, gain: Poly, index: Variable, first: Expr, step: Expr) -> Expr:
    """Return the value of a counter at the top of a trip."""
    distance = polynomial(ref(index)) - polynomial(first)
    ratio, remainder = gain.divided(polynomial(step))
    number = polynomial(apply("/", distance.expression(index.type), step))
    return (polynomial(start) + (gain * number if remainder.terms else ratio * distance)).expression(start.type)


def _trip_count(loop: Do) -> Poly:
    count = tidy(trips(*loop.bounds))
    return polynomial(apply("max", count, ZERO))


class _Gains(Forward[Gain]):
    """How much a body has added to one counter, in terms of variables that are not `changing`."""

    def __init__(self, counter: Variable, changing: Collection[Variable]) -> None:
        super().__init__()
        self._counter, self._changing = counter, changing

    def of(self, body: Body) -> Gain:
        return self.sequence(body, (Poly(),)) or ()

    def _are_fixed(self, *exprs: Expr) -> bool:
        return all(map(is_safe, exprs)) and variables(*exprs).isdisjoint(self._changing)

    def transfer(self, stmt: Stmt, state: Gain) -> Gain:
        own = header(stmt)
        if self._counter not in written([own]) | declared([own]):
            return state
        added = increment(stmt)
        return (state[0] + added,) if state and added is not None and self._are_fixed(*added.atoms) else ()

    def merge(self, states: list[Gain]) -> Gain:
        return states[0] if len(set(states)) == 1 else ()

    def branch(self, stmt: If, state: Gain) -> Gain | None:
        then, otherwise = self.sequence(stmt.then, state), self.sequence(stmt.otherwise, state)
        if then and otherwise and then != otherwise and self._are_fixed(stmt.test):
            amounts = (gain[0].expression(self._counter.type) for gain in (then, otherwise))
            return (Poly.atom(apply("merge", *amounts, stmt.test)),)
        return self.join([then, otherwise])

    def loop(self, loop: Do | Repeat, state: Gain) -> Gain | None:
        if self._counter in written([loop]) | declared(loop.body):
            is_counted = isinstance(loop, Do) and integer(loop.step) and self._are_fixed(*loop.bounds)
            trip = _Gains(self._counter, self._changing).of(loop.body) if is_counted and not escapes([loop]) else ()
            state = (state[0] + trip[0] * _trip_count(loop),) if state and trip and isinstance(loop, Do) else ()
        self.sequence(loop.body if escapes([loop]) else (), state)
        return state if isinstance(loop, Do) else None
