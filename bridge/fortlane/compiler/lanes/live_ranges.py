"""Split a scalar that holds several unrelated values into one for each live range, which may be uniform or not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from fortlane.compiler.analysis.dataflow import Forward
from fortlane.compiler.ir import Assign, Body, Declare, Do, Expr, Ref, Stmt, Variable, ref
from fortlane.compiler.ir.walk import map_bodies, map_expressions, reads, redeclared, rewrite, target_of

Occurrence = tuple[Stmt, Variable, bool]  # a statement, a variable, and whether it is written there
Reaching = dict[Variable, frozenset[Occurrence]]


def split_webs(body: Body, scalars: Collection[Variable]) -> Body:
    """Give each web of these scalars a variable of its own. A web is a set of writes and the reads that they reach."""
    webs = _Webs(scalars)
    webs.sequence(body, {})
    made: dict[Variable, dict[Occurrence, Variable]] = defaultdict(dict)

    def variable_at(occurrence: Occurrence) -> Variable:
        variable = occurrence[1]
        return (
            made[variable].setdefault(webs.leader(occurrence), replace(variable)) if variable in scalars else variable
        )

    def renamed(stmt: Stmt) -> Stmt:
        def read(expr: Expr) -> Expr:
            if isinstance(expr, Ref) and expr.root in scalars:
                return ref(variable_at((stmt, expr.root, False)))
            return expr

        if isinstance(stmt, Assign) and stmt.target.root in scalars:
            value = rewrite(stmt.value, read)
            return replace(stmt, value=value, target=ref(variable_at((stmt, stmt.target.root, True))))
        new = map_expressions(stmt, lambda expr: rewrite(expr, read))
        new = map_bodies(new, lambda inner: tuple(map(renamed, inner)))
        return replace(new, index=variable_at((stmt, new.index, True))) if isinstance(new, Do) else new

    return redeclared(tuple(map(renamed, body)), lambda old: made[old].values() or [old])


class _Webs(Forward[Reaching]):
    """Reaching definitions, which unite each read with the writes that reach it."""

    def __init__(self, scalars: Collection[Variable]) -> None:
        super().__init__()
        self.scalars = scalars
        self.parent: dict[Occurrence, Occurrence] = {}

    def leader(self, occurrence: Occurrence) -> Occurrence:
        while occurrence in self.parent:
            occurrence = self.parent[occurrence]
        return occurrence

    def unite(self, a: Occurrence, b: Occurrence) -> None:
        if (first := self.leader(a)) != (second := self.leader(b)):
            self.parent[first] = second

    def transfer(self, stmt: Stmt, state: Reaching) -> Reaching:
        for variable in reads(stmt):
            for write in state.get(variable, ()):
                self.unite((stmt, variable, False), write)
        if (target := target_of(stmt)) and target.root in self.scalars:
            state[target.root] = frozenset({(stmt, target.root, True)})
        for variable in stmt.variables if isinstance(stmt, Declare) else ():
            state.pop(variable, None)
        return state

    def merge(self, states: list[Reaching]) -> Reaching:
        merged = dict(states[0])
        for state in states[1:]:
            changed = ((key, writes) for key, writes in state.items() if merged.get(key) is not writes)
            merged |= {key: writes | merged.get(key, writes) for key, writes in changed}
        return merged
