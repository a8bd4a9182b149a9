"""A scalar that is used for several unrelated values becomes several scalars, so each can be uniform or not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from fortlane.compiler.analysis.dataflow import Forward
from fortlane.compiler.ir import Assign, Body, Declare, Do, Expr, Ref, Stmt, Variable, ref
from fortlane.compiler.ir.walk import map_bodies, map_expressions, reads, rewrite, target_of

Site = tuple[Stmt, Variable, bool]  # a statement, a variable, and whether it is written there
Reaching = dict[Variable, frozenset[Site]]


def split_webs(body: Body, scalars: Collection[Variable]) -> Body:
    """A web is a set of writes and of the reads that they reach."""
    webs = _Webs(scalars)
    webs.sequence(body, {})
    made: dict[Variable, dict[Site, Variable]] = defaultdict(dict)

    def variable_at(site: Site) -> Variable:
        return made[site[1]].setdefault(webs.leader(site), replace(site[1])) if site[1] in scalars else site[1]

    def renamed(stmt: Stmt) -> Stmt:
        def read(expr: Expr) -> Expr:
            return (
                ref(variable_at((stmt, expr.root, False))) if isinstance(expr, Ref) and expr.root in scalars else expr
            )

        if isinstance(stmt, Assign) and stmt.target.root in scalars:
            return replace(
                stmt, value=rewrite(stmt.value, read), target=ref(variable_at((stmt, stmt.target.root, True)))
            )
        new = map_bodies(
            map_expressions(stmt, lambda expr: rewrite(expr, read)), lambda inner: tuple(map(renamed, inner))
        )
        return replace(new, index=variable_at((stmt, new.index, True))) if isinstance(new, Do) else new

    def forgetting(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Declare):
            return Declare(stmt.at, tuple(new for old in stmt.variables for new in made[old].values() or [old]))
        return map_bodies(stmt, lambda inner: tuple(map(forgetting, inner)))

    return tuple(map(forgetting, list(map(renamed, body))))


class _Webs(Forward[Reaching]):
    """Reaching definitions, which unite each read with the writes that reach it."""

    def __init__(self, scalars: Collection[Variable]) -> None:
        super().__init__()
        self.scalars = scalars
        self.parent: dict[Site, Site] = {}

    def leader(self, site: Site) -> Site:
        while site in self.parent:
            site = self.parent[site]
        return site

    def unite(self, a: Site, b: Site) -> None:
        if (mine := self.leader(a)) != (theirs := self.leader(b)):
            self.parent[mine] = theirs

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
            merged |= {
                key: sites | merged.get(key, sites) for key, sites in state.items() if merged.get(key) is not sites
            }
        return merged
