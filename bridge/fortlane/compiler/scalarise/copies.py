"""Copy propagation between scalars and shared elements, in either direction, where that shows a sum or a list."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.analysis.dataflow import KnownValues, computed_from
from fortlane.compiler.analysis.liveness import LocalLiveness
from fortlane.compiler.analysis.polynomial import differ_by_constant, polynomial
from fortlane.compiler.analysis.symbolic.counters import increment
from fortlane.compiler.ir import Assign, Body, Do, Expr, If, Ref, Repeat, Stmt, Variable, held
from fortlane.compiler.ir.fold import convert
from fortlane.compiler.ir.walk import (
    declared,
    find_all,
    has_calls,
    header,
    loads_of,
    map_bodies,
    replaced,
    replacing,
    rewrite,
    statements,
    variables,
    written,
)

Known = dict[Expr, Ref]


def with_stores_forwarded(loop: Do) -> Do:
    """Hold each value that is stored where a counter says, for the reads that follow. Those need not wait for it."""
    assignments = find_all(loop.body, Assign)
    reset = {stmt.target.root for stmt in assignments if increment(stmt) is None}
    counted = {stmt.target.root for stmt in assignments if not stmt.target.root.is_scratch} - reset
    scalars = [stmt for stmt in assignments if not stmt.target.indices and stmt.target.type.base == "integer"]
    counted = computed_from(counted, scalars)
    loaded = {load for stmt in statements(loop.body) for load in loads_of(stmt)} if counted else set()
    changes, copies = dict[Stmt, Body](), dict[Stmt, tuple[Ref, Ref]]()
    for stmt in (stmt for stmt in assignments if stmt.target in loaded and variables(*stmt.target.indices) & counted):
        target, holding = stmt.target, list[Stmt]()
        if target.type.base != "character" and not target.root.is_scratch and not accumulation(stmt):
            value = held(holding, stmt.at, target.path[-1].name, convert(stmt.value, target.type))
            changes[stmt] = *holding, replace(stmt, value=value)
            copies[changes[stmt][-1]] = target, value
    return replace(loop, body=_Copies(copies).propagated(replaced(loop.body, changes))) if changes else loop


def with_loads_sunk(loop: Do, loads: Collection[Assign], is_kept: Callable[[Variable], bool]) -> Do:
    """Read each of these elements where its local is used, and drop the load if that leaves it no use."""
    loop = replace(loop, body=_Copies({load: (load.target, load.value) for load in loads}).propagated(loop.body))
    local, left = LocalLiveness(loop, is_kept), set(statements(loop.body))
    idle = (load for load in loads if load in left and local.follows(load.target))
    return replace(loop, body=replaced(loop.body, {s: () for s in idle if not local.is_live_after(s.target, s)}))


class _Copies(KnownValues[Expr, Ref]):
    """The references that may replace others. Each statement of `copies` makes its second equal to its first."""

    def __init__(self, copies: Mapping[Stmt, tuple[Ref, Expr]]) -> None:
        super().__init__()
        self._copies, self._before = copies, dict[Stmt, Known]()

    def propagated(self, body: Body) -> Body:
        self.sequence(body, {})
        return self._rewritten(body)

    def _rewritten(self, body: Body) -> Body:
        def visit(stmt: Stmt) -> Stmt:
            change = replacing(dict(self._before.get(stmt, {})))
            if has_calls(stmt):  # a procedure may go past the element that it is given
                return map_bodies(stmt, self._rewritten)
            if isinstance(stmt, Assign) and (value := rewrite(stmt.value, change)) != stmt.value:
                return replace(stmt, value=value)
            changed = replace(stmt, test=rewrite(stmt.test, change)) if isinstance(stmt, If) else stmt
            return map_bodies(changed, self._rewritten)

        return tuple(map(visit, body))

    def loop(self, loop: Do | Repeat, state: Known) -> Known | None:
        for stmt in statements([loop]):
            state = _lasting(state, stmt)
        self.sequence(loop.body, state)
        return state if isinstance(loop, Do) else None

    def transfer(self, stmt: Stmt, state: Known) -> Known:
        self._before[stmt] = state
        old, new = self._copies.get(stmt, (None, None))
        if old and isinstance(new, Ref) and written([stmt]).isdisjoint(variables(*old.indices, *new.indices)):
            return {**_lasting(state, stmt), old: new}
        return _lasting(state, stmt)


def _lasting(known: Known, stmt: Stmt) -> Known:
    """Return the pairs whose subscripts and values a statement itself is certain to leave as they are."""
    own = [header(stmt)] if known else []
    changed = written(own) | declared(own)

    def lasts(element: Expr) -> bool:
        assert isinstance(element, Ref)
        if not changed.isdisjoint(variables(*element.indices)):
            return False
        return element.root not in changed or (isinstance(stmt, Assign) and _are_apart(stmt.target, element))

    return {old: new for old, new in known.items() if lasts(old) and lasts(new)}


def _are_apart(a: Ref, b: Ref) -> bool:
    # The roles and the call check that two paths share no memory.
    return a.path != b.path or differ_by_constant(map(polynomial, a.indices), map(polynomial, b.indices))
