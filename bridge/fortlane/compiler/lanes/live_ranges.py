"""A scalar that is used for several unrelated values becomes several scalars, so each can be uniform or not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from fortlane.compiler.ir import (
    Assign,
    Block,
    Body,
    Declare,
    Do,
    Exit,
    Expr,
    If,
    Label,
    Ref,
    Repeat,
    Stmt,
    Variable,
    ref,
)
from fortlane.compiler.ir.walk import map_bodies, map_expressions, reads, rewrite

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


class _Webs:
    def __init__(self, scalars: Collection[Variable]) -> None:
        self.scalars = scalars
        self.parent: dict[Site, Site] = {}
        self.exits: dict[Label, list[Reaching]] = defaultdict(list)

    def leader(self, site: Site) -> Site:
        while site in self.parent:
            site = self.parent[site]
        return site

    def unite(self, a: Site, b: Site) -> None:
        if (mine := self.leader(a)) != (theirs := self.leader(b)):
            self.parent[mine] = theirs

    def sequence(self, body: Body, state: Reaching | None) -> Reaching | None:
        state = None if state is None else dict(state)
        for stmt in body:
            if state is None:
                break
            for variable in reads(stmt):
                for write in state.get(variable, ()):
                    self.unite((stmt, variable, False), write)
            state = self.statement(stmt, state)
        return state

    def statement(self, stmt: Stmt, state: Reaching) -> Reaching | None:
        match stmt:
            case Assign() if stmt.target.root in self.scalars:
                state[stmt.target.root] = frozenset({(stmt, stmt.target.root, True)})
            case Declare():
                for variable in stmt.variables:
                    state.pop(variable, None)
            case If():
                return _joined([self.sequence(stmt.then, state), self.sequence(stmt.otherwise, state)])
            case Block():
                return _joined([self.sequence(stmt.body, state), *self.exits.pop(stmt.label, [])])
            case Exit():
                self.exits[stmt.label].append(state)
                return None
            case Do() | Repeat():
                if isinstance(stmt, Do):
                    state[stmt.index] = frozenset({(stmt, stmt.index, True)})
                while (top := _joined([state, self.sequence(stmt.body, state)])) != state and top is not None:
                    state = top
                return state if isinstance(stmt, Do) else None
        return state


def _joined(states: Iterable[Reaching | None]) -> Reaching | None:
    reached = [state for state in states if state is not None]
    joined = dict(reached[0]) if reached else None
    for state in reached[1:]:
        assert joined is not None
        joined.update(
            {key: sites | joined.get(key, sites) for key, sites in state.items() if joined.get(key) is not sites}
        )
    return joined
