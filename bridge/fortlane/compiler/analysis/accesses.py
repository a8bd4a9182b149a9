"""Every read and write of one iteration, with symbolic subscripts, and whether a read follows a certain write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from fortlane.compiler.analysis.accumulation import are_distinct
from fortlane.compiler.analysis.boxes import Box, Region, Span, at_most, common, covers, listed, point
from fortlane.compiler.analysis.dataflow import Forward
from fortlane.compiler.analysis.polynomial import Poly, polynomial, polynomial_of_leaves
from fortlane.compiler.ir import (
    INTEGER,
    Assign,
    Body,
    Call,
    Declare,
    Do,
    Expr,
    If,
    Origin,
    Path,
    Ref,
    Repeat,
    Stmt,
    Variable,
    ref,
)
from fortlane.compiler.ir.shapes import all_bounds, has_unknown_size
from fortlane.compiler.ir.walk import loads_of, map_children, variables, written

Defined = dict[Path, Region]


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
    defined: Region  # what this iteration has certainly written by then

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

    @property
    def box(self) -> Box:
        """The elements that it may touch: within a dimension's declared bounds, unless its subscript tells more."""
        if len(declared := declared_box(self.ref)) != len(self.subscripts):
            return declared
        spans = [self.span(subscript) for subscript in self.subscripts]
        return tuple(
            span if span and not any(map(is_unknown, (*span[0].atoms, *span[1].atoms))) else whole
            for span, whole in zip(spans, declared, strict=True)
        )

    @property
    def is_covered(self) -> bool:
        """Whether a read can only see what this iteration wrote."""
        if covers(self.defined, point(self.subscripts)):
            return True
        spans = tuple(filter(None, map(self.span, self.subscripts)))
        if (len(spans) == len(self.subscripts) and covers(self.defined, spans)) or covers(self.defined, self.box):
            return True
        return not has_unknown_size(self.ref.root) and covers(self.defined, declared_box(self.ref))

    @property
    def is_exposed(self) -> bool:
        """Whether it is an upward-exposed read: one that may see a value from before this iteration."""
        return not self.is_write and not self.is_covered

    def may_follow(self, accesses: Sequence[Access]) -> bool:
        """Return whether a write of the iteration may precede it, among all accesses to its variable in text order."""
        place = accesses.index(self)
        earlier = (*accesses[:place], *(other for other in accesses[place:] if set(other.loops) & set(self.loops)))
        writes = (other for other in earlier if other.is_write and other.stmt is not self.stmt)
        return any(not are_distinct(write.ref, self.ref) for write in writes)


def declared_box(element: Ref) -> Box:
    return tuple((polynomial(lower), polynomial(upper)) for lower, upper in all_bounds(element))


def is_unknown(atom: Expr) -> bool:
    """Return whether an atom stands for a value that is computed within the iteration."""
    return isinstance(atom, Ref) and atom.root.origin is Origin.SYMBOL


def _symbol(name: str) -> Poly:
    return Poly.atom(ref(Variable(name, INTEGER, origin=Origin.SYMBOL)))


@dataclass
class _State:
    values: dict[Variable, Poly] = field(default_factory=dict)  # a value that is no integer is only a version
    defined: Defined = field(default_factory=dict)  # the elements that are certainly written
    provided: dict[tuple[object, bool], Defined] = field(default_factory=dict)  # more of those, by a test's outcome

    def copy(self) -> _State:
        return _State(dict(self.values), dict(self.defined), dict(self.provided))


class Accesses(Forward[_State]):
    """A body's accesses to the `tracked` variables. A `rising` variable only grows, and stands for its least value."""

    def __init__(
        self,
        body: Body,
        tracked: Collection[Variable],
        index: Variable | None = None,
        rising: Collection[Variable] = (),
    ) -> None:
        super().__init__()
        self.by_path: dict[Path, list[Access]] = defaultdict(list)
        self.inner: dict[Do, InnerLoop] = {}
        self._tracked, self._rising, self._index = tracked, rising, index
        self._changing = written(body)
        self._loops: tuple[InnerLoop, ...] = ()
        start = {variable: _symbol(variable.name) for variable in self._changing}
        start |= {variable: Poly.atom(ref(variable)) for variable in self._changing if variable in rising}
        end = self.sequence(body, _State(start))
        self.defined_at_end: Defined = end.defined if end else {}

    def _value(self, expr: Expr, state: _State) -> Poly:
        def leaf(atom: Expr) -> Poly:
            if isinstance(atom, Ref) and not atom.indices and len(atom.parts) == 1:
                return state.values.get(atom.root) or Poly.atom(atom)
            fixed = self._invariant(atom, state)
            return Poly.atom(fixed) if fixed else _symbol("value")

        return polynomial_of_leaves(expr, leaf) if self._rises_with_counters(expr, state) else _symbol("value")

    def _rises_with_counters(self, expr: Expr, state: _State) -> bool:
        """Return whether the least values of the rising variables give the least value of an expression."""
        counters = {ref(counter) for counter in self._rising}
        values = ((variable, state.values.get(variable)) for variable in (variables(expr) if counters else ()))
        counted = (variable for variable, value in values if value and counters & set(value.atoms))
        slopes = (polynomial(expr).slope(ref(variable)) for variable in counted)
        return all(slope is not None and slope >= 0 for slope in slopes)

    def _invariant(self, expr: Expr, state: _State) -> Expr | None:
        """Return an expression in terms of variables that no iteration changes, or None if it cannot be put so."""
        moving = self._changing | {self._index}
        if not variables(expr) & moving:
            return expr
        if isinstance(expr, Ref) and expr.root in moving:
            return None

        def child(operand: Expr) -> Expr:
            value = self._value(operand, state) if operand.type.base == "integer" and not operand.rank else None
            return operand if value is None or any(map(is_unknown, value.atoms)) else value.expression(operand.type)

        settled = map_children(expr, child)
        return None if variables(settled) & moving else settled

    def _record(self, element: Ref, stmt: Stmt, is_write: bool, state: _State) -> None:
        if element.root in self._tracked:
            subscripts = tuple(self._value(subscript, state) for subscript in element.indices)
            before = state.defined.get(element.path, frozenset())
            self.by_path[element.path].append(Access(element, stmt, is_write, subscripts, self._loops, before))
            if is_write:
                state.defined[element.path] = before | {point(subscripts)}

    def transfer(self, stmt: Stmt, state: _State) -> _State:
        for element in loads_of(stmt):
            self._record(element, stmt, False, state)
        if isinstance(stmt, Assign):
            target = stmt.target
            exact = target.type.base == stmt.value.type.base == "integer" and target == ref(target.root)
            exact = exact and stmt.value.type.kind <= max(target.type.kind, INTEGER.kind)
            value = self._value(stmt.value, state) if exact else _symbol(target.root.name)
            self._record(target, stmt, True, state)
            state.values[target.root] = value
        elif isinstance(stmt, Call):
            state.values.update((variable, _symbol(variable.name)) for variable in written([stmt]))
        elif isinstance(stmt, Declare) and any(variable in self._tracked for variable in stmt.variables):
            state.defined = {path: region for path, region in state.defined.items() if path[0] not in stmt.variables}
            state.provided = {}
        return state

    def branch(self, stmt: If, state: _State) -> _State | None:
        test = (stmt.test, frozenset((variable, state.values.get(variable)) for variable in variables(stmt.test)))
        ends = {}
        for outcome, body in ((True, stmt.then), (False, stmt.otherwise)):
            start = state.copy()
            for path, region in state.provided.get((test, outcome), {}).items():
                start.defined[path] = start.defined.get(path, frozenset()) | region
            ends[outcome] = self.sequence(body, start)
        joined = self.join(ends.values())
        if joined:
            joined.provided.update(((test, outcome), dict(end.defined)) for outcome, end in ends.items() if end)
        return joined

    def _widened(self, state: _State, loop: Stmt) -> _State:
        """Return the state at the top of any trip of a loop, in which all that the loop writes is unknown."""
        widened = state.copy()
        changed = written([loop]).difference(self._rising)
        widened.values.update((variable, _symbol(variable.name)) for variable in changed)
        return widened

    def loop(self, loop: Do | Repeat, state: _State) -> _State | None:
        """Visit the body once, with unknown values for all that it changes."""
        if isinstance(loop, Repeat):
            self.sequence(loop.body, self._widened(state, loop))
            return None
        first, last, step = (self._value(bound, state) for bound in loop.bounds)
        self._record(ref(loop.index), loop, True, state)
        top = self._widened(state, loop)
        inner = self.inner[loop] = InnerLoop(loop, top.values[loop.index].atoms[0], first, last, step.constant)
        outer, self._loops = self._loops, (*self._loops, inner)
        end = self.sequence(loop.body, top)
        self._loops = outer
        after = self._widened(state, loop)
        known = {atom for value in state.values.values() for atom in value.atoms}
        for path, region in end.defined.items() if end else ():
            before = state.defined.get(path, frozenset())
            after.defined[path] = before.union(*(_swept(box, inner, known) for box in region - before))
        return after

    def merge(self, states: list[_State]) -> _State:
        joined = states[0].copy()
        for other in states[1:]:
            for variable, value in other.values.items():
                earlier = joined.values[variable]
                if earlier is not value and earlier != value:
                    least = earlier if at_most(earlier, value) else value if at_most(value, earlier) else None
                    joined.values[variable] = least if least and variable in self._rising else _symbol(variable.name)
            defined = joined.defined.items()
            joined.defined = {
                path: common(held, other.defined[path]) for path, held in defined if path in other.defined
            }
            joined.provided = {key: facts for key, facts in joined.provided.items() if other.provided.get(key) is facts}
        return joined


def _swept(box: Box, inner: InnerLoop, known: set[Expr]) -> list[Box]:
    """Return the boxes that a whole loop certainly writes, if each trip writes `box`."""
    atoms = [set(lower.atoms + upper.atoms) for lower, upper in box]
    if any(is_unknown(atom) and atom not in known and atom != inner.symbol for used in atoms for atom in used):
        return []
    moving = [place for place, used in enumerate(atoms) if inner.symbol in used]
    low, high = (inner.first, inner.last) if (inner.step or 0) > 0 else (inner.last, inner.first)
    if not moving:
        return [box] if inner.step and at_most(low, high) else []
    lower, upper = box[moving[0]]
    slope, rest = lower.linear(inner.symbol) or (Poly(), lower)
    width = (upper - lower).constant
    if len(moving) > 1 or inner.step not in (1, -1) or width is None or abs(slope.constant or 0) != width + 1:
        return []
    low, high = (low, high) if (slope.constant or 0) > 0 else (high, low)
    swept = (*box[: moving[0]], (rest + slope * low, rest + slope * high + width), *box[moving[0] + 1 :])
    return [swept] if listed(swept) != [] else []
