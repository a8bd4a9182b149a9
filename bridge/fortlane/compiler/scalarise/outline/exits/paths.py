"""The paths through an iteration that end in a side exit, and what is known of them when the loop starts."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from fortlane.compiler.analysis.roles import always_stops
from fortlane.compiler.analysis.speculation import is_invariant
from fortlane.compiler.ir import TRUE, Apply, Block, Body, Do, Exit, Expr, If, Repeat, SideExit, Stmt, Variable
from fortlane.compiler.ir.fold import all_of, any_of, integer, negation, trips
from fortlane.compiler.ir.walk import bodies, escapes, expressions, find_all, map_bodies, written
from fortlane.compiler.scalarise.outline.kernel import ExitPath


def closed(body: Body) -> Body:
    """Return a body in which all code that is certain to end in a side exit has become that exit."""
    if not find_all(body, SideExit):
        return body
    result: list[Stmt] = []
    for stmt in body:
        inner = map_bodies(stmt, closed) if find_all([stmt], SideExit) else stmt
        if certain := _as_exit(inner):
            while result and not escapes(result[-1:]):
                result.pop()
            return *result, certain
        result.append(inner)
    # Code that ends the run either way is not worth compiling.
    start = max((place + 1 for place, stmt in enumerate(result) if escapes([stmt])), default=0)
    ending = start if always_stops(tuple(result[start:])) else len(result)
    return (*result[:ending], *(find_all(result[ending:], SideExit)[:1] or result[ending:]))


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


def paths_to_exits(loop: Do) -> Iterator[tuple[SideExit, ExitPath]]:
    """Yield each side exit of a loop, with what is known at the call of the path to it."""
    changing = written([loop])

    def past(path: ExitPath, test: Expr, outcome: bool) -> ExitPath:
        needed = needed_for(test, outcome, changing)
        tests = path.tests if needed in (TRUE, *path.tests) else (*path.tests, needed)
        return ExitPath(tests, is_invariant(test, changing) and path.is_settled is not False)

    def visit(body: Body, path: ExitPath) -> Iterator[tuple[SideExit, ExitPath]]:
        for stmt in body:
            if isinstance(stmt, SideExit):
                yield stmt, path
            elif isinstance(stmt, If):
                yield from visit(stmt.then, past(path, stmt.test, True))
                yield from visit(stmt.otherwise, past(path, stmt.test, False))
            else:
                # A loop may have no trips. A switch within it is taken to settle the matter all the same.
                is_open = isinstance(stmt, Do) and path.is_settled and integer(trips(*stmt.bounds)) is None
                for inner in bodies(stmt):
                    yield from visit(inner, path._replace(is_settled=None) if is_open else path)
            if not escapes([stmt]):
                continue
            stays = [side for side in bodies(stmt) if not (side and isinstance(side[-1], Exit) and escapes(side[-1:]))]
            if isinstance(stmt, If) and len(stays) == 1:
                path = past(path, stmt.test, stays[0] is stmt.then)
            if not isinstance(stmt, If) or len(stays) != 1 or escapes(stays[0]):
                path = path._replace(is_settled=False)

    return visit(loop.body, ExitPath((), True))


def jumps_out(body: Body) -> list[Stmt]:
    """Return the jumps that leave a loop with this body, and the side exits whose code may."""
    own = {block.label for block in find_all(body, Block)}
    exits = (stmt for stmt in find_all(body, SideExit) if stmt.mentions is None or not own.issuperset(stmt.jumps))
    return [*(stmt for stmt in find_all(body, Exit) if stmt.label not in own), *exits]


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
