"""Cut the code of a block into phases, each of which runs one vector at a time and keeps its values in registers.

The vectors of one phase are independent, so the processor overlaps them. That hides the latency of a long chain, but
each value that crosses into another phase costs a store and a load. The cuts never change a result.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import groupby

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.liveness import Liveness
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import (
    Apply,
    Assign,
    Body,
    Builtin,
    Call,
    Declare,
    Defer,
    Do,
    Expr,
    Foreign,
    If,
    Lanes,
    Masked,
    Output,
    Ref,
    Repeat,
    Stmt,
    Stop,
    Variable,
    is_builtin,
)
from fortlane.compiler.ir.fold import integer, trips
from fortlane.compiler.ir.walk import (
    bodies,
    declared,
    escapes,
    expressions,
    loads,
    map_bodies,
    mentioned,
    reads,
    statements,
    subexpressions,
    variables,
    written,
)
from fortlane.compiler.lanes.divergence import native_statements
from fortlane.compiler.lanes.library_calls import is_library_statement
from fortlane.compiler.lanes.masks import tested_flag
from fortlane.compiler.lanes.target import LANE

# In cycles.
_LATENCIES = {
    "/": 14,
    "sqrt": 20,
    "mod": 20,
    "modulo": 24,
    "int": 5,
    "floor": 8,
    "nint": 8,
    "real": 4,
    "()": 0,
    "neg": 1,
}
_GATHER = 30
LONGEST_CHAIN = 70  # of dependent operations within one phase
LIGHTEST_PHASE = 20
FEWEST_TRIPS = 6  # of a loop whose trips are worth phases of their own
CARRY = 0.7  # the share of a trip's work that the next must wait for, past which the vectors take turns


class Phases:
    """Places the loops over the vectors in if-converted code."""

    def __init__(self, body: Body, varying: Collection[Variable]) -> None:
        self.varying, self.liveness = varying, Liveness(body)
        self.uniform = frozenset(variable for variable in declared(body) if variable not in varying)

    def of(self, body: Body) -> Body:
        """Return a sequence whose statements all run once for the block."""
        result: list[Stmt] = []
        for is_whole, run in groupby(body, self._spans_phases):
            if is_whole:
                result += (map_bodies(stmt, self.of) if self._is_control(stmt) else stmt for stmt in run)
            else:
                result += (stmt for piece in self._pieces(tuple(run)) for stmt in self._phase(piece))
        return _merged(result)

    def _is_control(self, stmt: Stmt) -> bool:
        return bool(stmt.BODIES) and not isinstance(stmt, Masked | Foreign)

    def _spans_phases(self, stmt: Stmt) -> bool:
        """Return whether a statement cannot, or should not, lie within one phase."""
        inside = native_statements((stmt,))
        if escapes([stmt]) or any(
            is_library_statement(inner) and written([inner]) & set(self.varying) for inner in inside
        ):
            return True
        if not self._is_control(stmt) or self._is_uniform(stmt):
            return False
        if written([stmt]) & self.uniform & self.liveness.after[stmt] or self._changes_arrays((stmt,)):
            return True
        if any(self._gains_from_phases(loop) for loop in inside if isinstance(loop, Do | Repeat)):
            return True
        return not isinstance(stmt, Do | Repeat) and any(len(self._pieces(body)) > 1 for body in bodies(stmt))

    def _changes_arrays(self, run: Body) -> bool:
        """Return whether it changes a uniform array that has values already, which each vector would do again."""
        return any(array.dims for array in written(run) & self.uniform & self.liveness.before[run[0]])

    def _is_uniform(self, stmt: Stmt) -> bool:
        """Return whether a statement does nothing but compute values that all lanes share."""
        acts = any(isinstance(inner, Call | Defer | Output | Stop) for inner in statements([stmt]))
        return not acts and written([stmt]) <= self.uniform

    def _gains_from_phases(self, loop: Do | Repeat) -> bool:
        """Return whether the trips of one vector would wait for each other, or for its slowest lane."""
        count = integer(trips(loop.first, loop.last, loop.step)) if isinstance(loop, Do) else None
        if self._is_uniform(loop) or not loop.body or (count or FEWEST_TRIPS) < FEWEST_TRIPS:
            return False
        if any(is_builtin(expr, Builtin.FIRST_LANE) for stmt in statements(loop.body) for expr in subexpressions(stmt)):
            return True
        carried = self.liveness.before[loop.body[0]] & written(loop.body) & set(self.varying)
        ready = dict.fromkeys(carried, 0)
        for stmt in loop.body:
            self._advance(stmt, ready, is_open=False)
        latency, work = max((ready[variable] for variable in carried), default=0), cost(loop.body)
        is_uneven = isinstance(loop.body[0], If) and tested_flag(loop.body[0].test) is not None
        has_arrays = any(variable.dims and variable in self.varying for variable in written(loop.body))
        return latency > CARRY * work + 4 * len(carried) or (is_uneven and not has_arrays and work > 2 * LIGHTEST_PHASE)

    def _latency(self, expr: Expr, ready: Mapping[Variable, int], is_open: bool) -> int | None:
        """Return when a value is at hand. Unless `is_open`, that is None for one that depends on nothing in `ready`."""
        times = [self._latency(operand, ready, is_open) for operand in expressions(expr)]
        times += [ready.get(expr.root)] if isinstance(expr, Ref) else []
        start = max((time for time in times if time is not None), default=0 if is_open else None)
        if start is None or variables(expr).isdisjoint(self.varying):
            return start
        if isinstance(expr, Ref):
            return start + (_GATHER if self._is_gather(expr) else 0)
        return start + (_LATENCIES.get(expr.name, 3) if isinstance(expr, Apply) else 3)

    def _is_gather(self, element: Ref) -> bool:
        return not element.root.is_scratch and any(
            v in self.varying and v is not LANE for v in variables(*element.indices)
        )

    def _advance(self, stmt: Stmt, ready: dict[Variable, int], is_open: bool = True) -> None:
        for inner in statements([stmt]):
            if isinstance(inner, Assign) and inner.target.root in self.varying:
                time = self._latency(inner.value, ready, is_open)
                ready.update({inner.target.root: time} if time is not None else {})

    def _pieces(self, run: Body) -> list[Body]:
        """Cut straight code before the statements that would wait long."""
        pieces: list[Body] = []
        ready, start, last = dict[Variable, int](), 0, set[Variable]()
        for place, stmt in enumerate(run):
            used = [load for inner in statements([stmt]) if isinstance(inner, Assign) for load in loads(inner.value)]
            waits = any(ready.get(element.root, 0) > LONGEST_CHAIN for element in used)
            tables = {element.root for element in used if self._is_gather(element)}
            splits_rows, last = bool(tables & last), tables or last
            if waits and not splits_rows and min(cost(run[start:place]), cost(run[place:])) >= LIGHTEST_PHASE:
                pieces.append(run[start:place])
                ready, start = {}, place
            self._advance(stmt, ready)
        return [*pieces, run[start:]]

    def _phase(self, run: Body) -> Body:
        """Return one phase, after the statements whose uniform results outlive it. If they cannot go first, cut it."""
        needed, lifted = set(self.liveness.after[run[-1]] & self.uniform), set[Stmt]()
        for stmt in reversed(run):
            if isinstance(stmt, Declare) or written([stmt]) & needed or self._changes_arrays((stmt,)):
                lifted.add(stmt)
                needed |= self.uniform.intersection(mentioned([stmt]))
        before: list[Stmt] = []
        inside: list[Stmt] = []
        touched, changed = set[Variable](), set[Variable]()
        for place, stmt in enumerate(run):
            if stmt not in lifted:
                inside.append(stmt)
                touched.update(mentioned([stmt]))
                changed |= written([stmt])
            elif isinstance(stmt, Declare) and touched.intersection(stmt.variables):
                inside.append(stmt)
            elif written([stmt]) & touched or changed.intersection(mentioned([stmt])) or _may_guard(inside, stmt):
                return *self._phase(run[:place]), *self._phase(run[place:])
            else:
                before.append(
                    map_bodies(stmt, self.of) if self._is_control(stmt) and not self._is_uniform(stmt) else stmt
                )
        return (*before, Lanes(inside[0].at, _merged(inside))) if inside else tuple(before)


def _may_guard(earlier: Iterable[Stmt], stmt: Stmt) -> bool:
    """Return whether a statement may be safe only because the earlier ones did not stop."""
    is_harmless = isinstance(stmt, Assign | Declare) and all(map(is_safe, expressions(stmt)))
    return not is_harmless and any(isinstance(inner, Call | Stop) for inner in statements(earlier))


def _commute(masked: Masked, stmt: Stmt) -> bool:
    if not isinstance(stmt, Assign):
        return isinstance(stmt, Declare) and set(stmt.variables).isdisjoint(mentioned([masked]))
    is_own = stmt.target.root.is_scratch and stmt.target.root not in mentioned([masked])
    return is_own and written([masked]).isdisjoint(reads(stmt)) and all(map(is_safe, expressions(stmt)))


def _merged(body: Iterable[Stmt]) -> Body:
    """Join neighbouring statements under one flag, and move what lies between ahead, so that straight code is long."""
    result: list[Stmt] = []
    for stmt in body:
        stmt = stmt if isinstance(stmt, Lanes | Masked | Foreign) else map_bodies(stmt, _merged)  # noqa: PLW2901
        last = result[-1] if result else None
        if isinstance(last, Masked) and _commute(last, stmt):
            result.insert(-1, stmt)
        elif isinstance(last, Masked) and isinstance(stmt, Masked) and last.flag == stmt.flag:
            result[-1] = replace(last, body=(*last.body, *stmt.body))
        else:
            result.append(stmt)
    return tuple(result)
