"""The general optimiser: propagate constants and copies, drop decided branches, and unroll short loops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import pairwise

from fortlane.compiler.analysis.accumulation import with_terms
from fortlane.compiler.analysis.dataflow import KnownValues, unaffected
from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.analysis.polynomial import polynomial, tidy
from fortlane.compiler.gfortran_rules.folding import unsafe_constants
from fortlane.compiler.ir import (
    TRUE,
    Accumulate,
    Apply,
    Assign,
    Block,
    Body,
    Const,
    Declare,
    Do,
    Exit,
    Expr,
    If,
    Invoke,
    Label,
    Part,
    Ref,
    Repeat,
    Stmt,
    Variable,
    held,
    ref,
)
from fortlane.compiler.ir.fold import constant_bounds, convert, fold_node, integer, plus, trips
from fortlane.compiler.ir.walk import (
    find_all,
    map_children,
    map_expressions,
    statements,
    subexpressions,
    variables,
    with_bounds,
    written,
)

MAX_TRIPS = 16
MAX_UNROLLED = 400  # statements, in all the copies of one loop
MAX_COPIED_LOOPS = 1000  # in one body; past that, no loop is unrolled that holds another
MAX_COPIED = 9
MAX_REPEATED = 4  # statements before a jump
_CHEAP = ("+", "-", "*", "neg", "()", "int", "min", "max")

Known = dict[Variable, Expr]


def simplify(body: Body, unroll: bool = True, keep: Collection[Variable] = ()) -> Body:
    """Return a simplified body without dead code. Loops over the indices in `keep` are not unrolled."""
    try:
        simpler = _Simplifier(unroll, keep, MAX_COPIED_LOOPS).rewritten(body, {})[0]
    except _TooManyLoops:
        simpler = _Simplifier(unroll, keep, 0).rewritten(body, {})[0]
    return without_dead_code(simpler)


class _TooManyLoops(Exception):
    """Unrolling has copied so many inner loops that the body would take minutes to compile."""


def _is_simple(value: Expr) -> bool:
    """Return whether a value is worth propagating: a constant, a scalar, or a little integer arithmetic."""
    match value:
        case Const():
            return value.type.base in ("integer", "logical")
        case Ref():
            return not value.indices
        case Apply("+" | "-", (Ref() as base, Const())):
            return value.type.base == "integer" and not base.indices
    parts = subexpressions(value)
    return len(parts) <= MAX_COPIED and all(map(_is_outer_arithmetic, parts))


def _is_outer_arithmetic(expr: Expr) -> bool:
    if isinstance(expr, Ref):
        return expr.type.base == "integer" and not expr.indices and not expr.root.is_scratch
    is_cheap = isinstance(expr, Const) or (isinstance(expr, Apply) and expr.name in _CHEAP)
    return expr.type.base == "integer" and is_cheap


class _Simplifier(KnownValues[Variable, Expr]):
    """A forward analysis of the known values, which collects the rewritten statements in `emitted`."""

    def __init__(self, unroll: bool, keep: Collection[Variable], most_loops: int) -> None:
        super().__init__()
        self.unroll, self.keep = unroll, keep
        self.most_loops, self.copied_loops = most_loops, 0
        self.emitted: list[Stmt] = []
        self.labels: dict[Label, Label] = {}
        self.checks: dict[Label, If] = {}  # the test that follows a block
        self.arrays: dict[Variable, Variable] = {}  # automatic arrays, with their bounds simplified

    def expression(self, expr: Expr, known: Known) -> Expr:
        if isinstance(expr, Ref) and len(expr.parts) == 1 and expr.root in known:
            return known[expr.root]
        return self.operands(expr, known)

    def operands(self, expr: Expr, known: Known) -> Expr:
        if isinstance(expr, Ref):
            changed = map_children(expr, lambda subscript: tidy(self.expression(subscript, known)))
            assert isinstance(changed, Ref)
            first = changed.parts[0]
            array = self.arrays.get(first.variable, first.variable)
            element = fold_node(Ref((Part(array, first.subscripts), *changed.parts[1:])))
            return self.operands(expr, {}) if known and unsafe_constants(element) else element
        if isinstance(expr, Invoke):  # it takes its arguments by address
            return map_children(expr, lambda child: self.operands(child, known))
        folded = fold_node(map_children(expr, lambda child: self.expression(child, known)))
        if known and unsafe_constants(folded) and folded != expr:
            return self.operands(expr, {})  # the compiler would work it out in its own way, or reject it
        if isinstance(folded, Apply) and folded.name in ("+", "-") and folded.type.base == "integer":
            gathered = polynomial(folded)
            if len(gathered.atoms) < 2 and gathered.expression().type.kind <= folded.type.kind:
                return gathered.expression(folded.type)
        return folded

    def rewritten(self, body: Body, known: Known) -> tuple[Body, Known | None]:
        """Return the simplified body and what is known at its end, and emit nothing."""
        outer, self.emitted = self.emitted, []
        end = self.sequence(body, known)
        made, self.emitted = self.emitted, outer
        return tuple(made), end

    def sequence(self, body: Body, state: Known | None) -> Known | None:
        for stmt, following in pairwise(body):
            self.note_check(stmt, following)
        return super().sequence(body, state)

    def note_check(self, stmt: Stmt, following: Stmt) -> None:
        """Note a test for jump threading: in `call f(e); if (e /= 0) cycle`, a `return` that sets `e` can jump."""
        if isinstance(stmt, Block) and isinstance(following, If) and 0 < len(following.then) <= MAX_REPEATED:
            *steps, jump = following.then
            if isinstance(jump, Exit) and all(isinstance(step, Assign) for step in steps):
                self.checks[stmt.label] = following

    def statement(self, stmt: Stmt, known: Known) -> Known | None:
        match stmt:
            case If():
                return self.branch(stmt, known)
            case Do() | Repeat():
                return self.loop(stmt, known)
            case Block():
                label = self.labels[stmt.label] = Label(stmt.label.name)  # unrolling copies blocks
                body, end = self.rewritten(stmt.body, known)
                is_needless = body and isinstance(body[-1], Exit) and body[-1].label is label
                self.emitted.append(Block(stmt.at, label, body[:-1] if is_needless else body))
                return self.join([end, *self.exits.pop(label, [])])
            case Exit() if (check := self.checks.get(stmt.label)) and self.expression(check.test, known) == TRUE:
                return self.sequence(check.then, known)
            case Exit():
                stmt = Exit(stmt.at, self.labels.get(stmt.label, stmt.label))
        return super().statement(stmt, known)

    def transfer(self, stmt: Stmt, known: Known) -> Known:
        after = unaffected(known, written([stmt]).union(stmt.variables if isinstance(stmt, Declare) else ()))
        match stmt:
            case Accumulate():  # only its operands change, so that it stays an accumulation
                term = partial(self.expression, known=known)
                self.emitted.append(with_terms(stmt, term, lambda subscript: tidy(term(subscript))))
            case Assign():
                target, value = self.operands(stmt.target, known), self.expression(stmt.value, known)
                assert isinstance(target, Ref)
                if value == target:
                    return known
                stored = convert(value, target.type)
                plain = target == ref(target.root) and _is_simple(stored) and target.root not in variables(stored)
                if plain and stored.type == target.type and (target.root.is_scratch or isinstance(stored, Const)):
                    after[target.root] = stored
                self.emitted.append(replace(stmt, target=target, value=value))
            case Declare():
                self.emitted.append(Declare(stmt.at, tuple(self.resized(old, known) for old in stmt.variables)))
            case _:
                self.emitted.append(replace(map_expressions(stmt, partial(self.expression, known=after))))
        return after

    def branch(self, stmt: If, known: Known) -> Known | None:
        test = self.expression(stmt.test, known)
        if isinstance(test, Const):
            return self.sequence(stmt.then if test.value else stmt.otherwise, known)
        (then, one), (otherwise, other) = self.rewritten(stmt.then, known), self.rewritten(stmt.otherwise, known)
        self.emitted.append(If(stmt.at, test, then, otherwise))
        return self.join([one, other])

    def resized(self, variable: Variable, known: Known) -> Variable:
        if constant_bounds(variable) is not None:
            return variable

        def settled(bound: Expr) -> Expr:
            """Return a bound as a constant if it is one. Any other variable may change while the array lives."""
            value = tidy(self.expression(bound, known))
            return value if isinstance(value, Const) else bound

        self.arrays[variable] = with_bounds(variable, settled)
        return self.arrays[variable]

    def loop(self, loop: Do | Repeat, known: Known) -> Known | None:
        inside = unaffected(known, written([loop]))
        if isinstance(loop, Repeat):
            repeated, _ = self.rewritten(loop.body, inside)
            self.emitted.append(Repeat(loop.at, repeated))
            return None
        first, last, step = (self.expression(expr, known) for expr in loop.bounds)
        count, stride = integer(tidy(trips(first, last, step))), integer(step)
        exits = {label: list(states) for label, states in self.exits.items()}
        flat = not find_all(loop.body, Do)
        known_short = flat and self.unroll and count is not None and 0 < count * len(statements(loop.body)) <= MAX_TRIPS
        will_unroll = known_short and stride and loop.index not in self.keep
        body = loop.body if will_unroll else self.rewritten(loop.body, inside)[0]
        size = sum(not isinstance(stmt, Declare) for stmt in statements(body))
        short = count is not None and (count <= 1 or (count <= MAX_TRIPS and count * size <= MAX_UNROLLED))
        loops = len(find_all(body, Do)) * max((count or 0) - 1, 0)
        short = short and not (loops and not self.most_loops)
        if not self.unroll or not short or count is None or stride is None or loop.index in self.keep:
            self.emitted.append(Do(loop.at, loop.index, first, last, step, body))
            return inside
        self.copied_loops += loops
        if self.copied_loops > self.most_loops:
            raise _TooManyLoops
        self.exits = defaultdict(list, exits)
        copies: list[Stmt] = []
        start = held(copies, loop.at, f"{loop.index.name}_start", convert(first, loop.index.type))
        for trip in range(max(count, 0) + 1):
            copies.append(Assign(loop.at, ref(loop.index), plus(start, Const(trip * stride, start.type))))
            copies += body if trip < count else ()
        return self.sequence(tuple(copies), known)
