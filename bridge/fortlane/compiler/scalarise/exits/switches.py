"""A branch that holds a dependence becomes a side exit, if a switch turns it off or it is plainly rare."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.ir import TRUE, Body, Do, Exit, Expr, If, SideExit, Stmt, path_name
from fortlane.compiler.ir.walk import bodies, find_all, references, replaced, target_of, variables, written
from fortlane.compiler.obstacles import first_only
from fortlane.compiler.scalarise.exits.paths import closed, needed_for, unavoidable_exit
from fortlane.errors import UnsafeKernelError

MOST_TRIALS = 24  # analyses of the loop, each of which tries to keep one more branch
SHORT_BRANCH = 60  # cycles


@dataclass(frozen=True, eq=False)
class _Branch:
    """Statements that run only if a test has one outcome: a side of an `if`, or what follows its jump."""

    test: Expr
    outcome: bool
    body: Body


def _with_branches(body: Body, around: tuple[_Branch, ...] = ()) -> Iterator[tuple[Stmt, tuple[_Branch, ...]]]:
    """Yield each statement with the branches around it, the innermost first."""
    for place, stmt in enumerate(body):
        yield stmt, around
        if not isinstance(stmt, If):
            yield from (pair for inner in bodies(stmt) for pair in _with_branches(inner, around))
            continue
        sides = {True: stmt.then, False: stmt.otherwise}
        for outcome, inner in sides.items():
            yield from _with_branches(inner, (_Branch(stmt.test, outcome, inner), *around))
        for outcome, inner in sides.items():
            if inner and isinstance(inner[-1], Exit):
                around = _Branch(stmt.test, not outcome, body[place + 1 :]), *around


def _candidates(loop: Do, obstacles: Sequence[UnsafeKernelError]) -> dict[_Branch, UnsafeKernelError]:
    """Return the innermost branch that may be left out around each use of a variable that has no role."""
    places, failed = list(_with_branches(loop.body)), {error.variable: error for error in obstacles}
    limit = max(SHORT_BRANCH, cost(loop.body) // 4)

    @cache
    def may_go(branch: _Branch) -> bool:
        if find_all(branch.body, SideExit) and cost(branch.body) <= limit:
            return True
        # The branch itself may change the switch, as the set-up on a first call does.
        key = branch.test, branch.outcome
        others = (stmt for stmt, around in places if all((other.test, other.outcome) != key for other in around))
        changing = {loop.index, *(target.root for target in filter(None, map(target_of, others)))}
        return needed_for(branch.test, branch.outcome, changing) != TRUE

    found: dict[_Branch, UnsafeKernelError] = {}
    for stmt, around in places:
        used = (*references(stmt), *filter(None, [target_of(stmt)]))
        error = next((failed[name] for element in used if (name := path_name(element.path)) in failed), None)
        if error and (branch := next(filter(may_go, around), None)):
            found.setdefault(branch, error)
    return found


def without_cold_dependences(loop: Do, error: UnsafeKernelError, check: Callable[[Do], object]) -> Do:
    """Return the loop with side exits for as few branches as lets it pass `check`, which has raised `error`.

    If none do, return the loop that shows the obstacles which the user must remove.
    """
    candidates = _candidates(loop, error.obstacles)

    def pruned(branches: Sequence[_Branch]) -> Do:
        starts = {branch.body[0]: candidates[branch] for branch in branches}
        exits: dict[Stmt, Body] = {stmt: (SideExit(stmt.at, None, False, why),) for stmt, why in starts.items()}
        return replace(loop, body=closed(replaced(loop.body, exits)))

    def passes(trial: Do) -> bool:
        try:
            with first_only():
                check(trial)
        except UnsafeKernelError:
            return False
        return True

    def is_hot(branches: Sequence[_Branch]) -> bool:
        """Return whether these leave nothing, or take most of the work although a promise would keep it."""
        once = [branch for branch in branches if variables(branch.test) & written(branch.body)]
        rest, has_remedy = pruned(branches).body, any(candidates[branch].promise for branch in branches)
        return unavoidable_exit(rest) is not None or (has_remedy and 2 * cost(rest) < cost(pruned(once).body))

    chosen = sorted(candidates, key=lambda branch: cost(branch.body), reverse=True)
    if not chosen or not passes(pruned(chosen)):
        return loop if is_hot(chosen) else pruned(chosen)
    for branch in chosen[:MOST_TRIALS]:
        fewer = [other for other in chosen if other is not branch]
        chosen = fewer if fewer and passes(pruned(fewer)) else chosen
    return loop if is_hot(chosen) else pruned(chosen)
