"""The paths through an iteration that end in a side exit, and what is known of them when the loop starts."""

from __future__ import annotations

from collections.abc import Collection

from fortlane.compiler.analysis.dataflow import Forward
from fortlane.compiler.analysis.speculation import is_invariant
from fortlane.compiler.ir import FALSE, TRUE, Apply, Block, Body, Do, Expr, If, Repeat, SideExit, Stmt, Variable
from fortlane.compiler.ir.fold import all_of, any_of, negation
from fortlane.compiler.ir.walk import escapes, expressions, find_all, map_bodies, written

Facts = tuple[Expr, ...]  # tests that no iteration changes, and that are all true on a path


def closed(body: Body) -> Body:
    """Return a body in which all code that is certain to end in a side exit has become that exit."""
    result: list[Stmt] = []
    for stmt in body:
        inner = map_bodies(stmt, closed) if find_all([stmt], SideExit) else stmt
        if certain := _as_exit(inner):
            while result and not escapes(result[-1:]):
                result.pop()
            return *result, certain
        result.append(inner)
    return tuple(result)


def _as_exit(stmt: Stmt) -> SideExit | None:
    match stmt:
        case SideExit():
            return stmt
        case If(then=(SideExit() as first,), otherwise=(SideExit(),)):
            return first
        case Block(body=(SideExit() as only,)) | Repeat(body=(SideExit() as only,)):
            return only
    return None


def needed_for(test: Expr, outcome: bool, changing: Collection[Variable]) -> Expr:
    """Return what must be true when the loop starts for a test ever to have this outcome."""
    if is_invariant(test, changing):
        return test if outcome else negation(test)
    if isinstance(test, Apply) and test.name in (".not.", "()"):
        return needed_for(expressions(test)[0], outcome == (test.name == "()"), changing)
    if isinstance(test, Apply) and test.name in (".and.", ".or."):
        join = all_of if (test.name == ".and.") == outcome else any_of
        return join(needed_for(operand, outcome, changing) for operand in expressions(test))
    return TRUE


class ExitPaths(Forward[Facts]):
    """For each side exit of a loop, the test at the call without which no iteration reaches it."""

    def __init__(self, loop: Do) -> None:
        super().__init__()
        self._changing = written([loop])
        self.conditions: dict[SideExit, Expr] = {}
        self.sequence(loop.body, ())

    def transfer(self, stmt: Stmt, state: Facts) -> Facts:
        if isinstance(stmt, SideExit):
            self.conditions[stmt] = any_of([self.conditions.get(stmt, FALSE), all_of(state)])
        return state

    def merge(self, states: list[Facts]) -> Facts:
        return tuple(fact for fact in states[0] if all(fact in other for other in states[1:]))

    def branch(self, stmt: If, state: Facts) -> Facts | None:
        needs = (needed_for(stmt.test, outcome, self._changing) for outcome in (True, False))
        sides = zip(needs, (stmt.then, stmt.otherwise), strict=True)
        return self.join(
            [self.sequence(body, state if new in (TRUE, *state) else (*state, new)) for new, body in sides]
        )

    def loop(self, loop: Do | Repeat, state: Facts) -> Facts | None:
        self.sequence(loop.body, state)
        return state if isinstance(loop, Do) else None


def unavoidable_exit(body: Body) -> SideExit | None:
    """Return a side exit of a closed body that every iteration takes, unless an inner loop has no trips."""
    for stmt in body:
        if isinstance(stmt, SideExit):
            return stmt
        if isinstance(stmt, Do | Repeat | Block) and (inner := unavoidable_exit(stmt.body)):
            return inner
        if escapes([stmt]):
            return None
    return None
