"""A branch that holds a dependence becomes a side exit, if a switch turns it off or it is plainly rare."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.ir import TRUE, Body, Do, Exit, If, SideExit, Stmt, path_name
from fortlane.compiler.ir.walk import (
    bodies,
    find_all,
    map_bodies,
    references,
    statements,
    target_of,
    variables,
    written,
)
from fortlane.compiler.obstacles import first_only
from fortlane.compiler.scalarise.outline.exits.paths import closed, needed_for, unavoidable_exit
from fortlane.errors import UnsafeKernelError

MOST_TRIALS = 40  # analyses of the loop, each of which tries to keep some more branches
SHORT_BRANCH = 60  # cycles


@dataclass(frozen=True)
class _Branch:
    """What runs only if a test has one outcome: a side of an `if`, and what follows if the other side jumps."""

    choice: If
    outcome: bool
    body: Body


def _with_branches(body: Body, around: tuple[_Branch, ...] = ()) -> Iterator[tuple[Stmt, tuple[_Branch, ...]]]:
    """Yield each statement with the branches around it, the innermost first."""
    for place, stmt in enumerate(body):
        yield stmt, around
        if not isinstance(stmt, If):
            yield from (pair for inner in bodies(stmt) for pair in _with_branches(inner, around))
            continue
        lasting = []
        for outcome, side, other in ((True, stmt.then, stmt.otherwise), (False, stmt.otherwise, stmt.then)):
            goes_on = bool(other) and isinstance(other[-1], Exit)
            branch = _Branch(stmt, outcome, (*side, *body[place + 1 :]) if goes_on else side)
            lasting += [branch] * goes_on
            yield from _with_branches(side, (branch, *around))
        around = *lasting, *around


def _names_in(stmt: Stmt) -> list[str]:
    return [path_name(element.path) for element in (*references(stmt), *filter(None, [target_of(stmt)]))]


def _candidates(loop: Do, obstacles: Sequence[UnsafeKernelError]) -> dict[_Branch, UnsafeKernelError]:
    """Return the innermost branch that may be left out around each use of a variable that has no role.

    Where a switch sets the variable on one side only, the other side is a candidate too.
    """
    places, failed = list(_with_branches(loop.body)), {error.variable: error for error in obstacles}
    limit = max(SHORT_BRANCH, cost(loop.body) // 4)

    @cache
    def is_switched(choice: If, outcome: bool) -> bool:
        """The branch itself may change the switch, as the set-up on a first call does."""
        key = choice.test, outcome
        others = (stmt for stmt, around in places if all((one.choice.test, one.outcome) != key for one in around))
        changing = {loop.index, *(target.root for target in filter(None, map(target_of, others)))}
        return needed_for(choice.test, outcome, changing) != TRUE

    @cache
    def may_go(branch: _Branch) -> bool:
        is_rare = bool(find_all(branch.body, SideExit)) and cost(branch.body) <= limit
        return is_rare or is_switched(branch.choice, branch.outcome)

    found: dict[_Branch, UnsafeKernelError] = {}
    for stmt, around in places:
        name = next((name for name in _names_in(stmt) if name in failed), None)
        if not name or not (branch := next(filter(may_go, around), None)):
            continue
        found.setdefault(branch, failed[name])
        choice, is_set = branch.choice, (target := target_of(stmt)) is not None and path_name(target.path) == name
        other = choice.otherwise if branch.outcome else choice.then
        is_idle = not any(name in _names_in(inner) for inner in statements(other))
        if is_set and is_idle and is_switched(choice, not branch.outcome):
            found.setdefault(_Branch(choice, not branch.outcome, other), failed[name])
    return found


def _pruned(body: Body, reasons: Mapping[_Branch, UnsafeKernelError], chosen: Collection[_Branch]) -> Body:
    sides: dict[tuple[Stmt, bool], UnsafeKernelError] = {
        (branch.choice, branch.outcome): reasons[branch] for branch in chosen
    }

    def visit(stmt: Stmt) -> Stmt:
        changed = map_bodies(stmt, lambda inner: tuple(map(visit, inner)))
        if not isinstance(changed, If):
            return changed
        then, otherwise = (
            (SideExit(side[0].at if side else stmt.at, None, False, why),)
            if (why := sides.get((stmt, outcome)))
            else side
            for outcome, side in ((True, changed.then), (False, changed.otherwise))
        )
        return replace(changed, then=then, otherwise=otherwise)

    return closed(tuple(map(visit, body)))


def without_cold_dependences(loop: Do, error: UnsafeKernelError, check: Callable[[Do], object]) -> Do:
    """Return the loop with side exits for as little work as lets it pass `check`, which has raised `error`.

    If none do, return the loop that shows the obstacles which the user must remove.
    """
    candidates = _candidates(loop, error.obstacles)

    def pruned(branches: Collection[_Branch]) -> Do:
        return replace(loop, body=_pruned(loop.body, candidates, branches))

    def failures(branches: Collection[_Branch]) -> set[str]:
        try:
            with first_only():
                check(pruned(branches))
        except UnsafeKernelError as remaining:
            return {obstacle.variable for obstacle in remaining.obstacles}
        return set()

    def is_hot(branches: Collection[_Branch]) -> bool:
        """Return whether these leave nothing, or take most of the work although a promise would keep it."""
        once = [branch for branch in branches if variables(branch.choice.test) & written(branch.body)]
        rest, has_remedy = pruned(branches).body, any(candidates[branch].promise for branch in branches)
        return unavoidable_exit(rest) is not None or (has_remedy and 2 * cost(rest) < cost(pruned(once).body))

    def weight(branch: _Branch) -> tuple[bool, int]:
        """A set-up that turns itself off is the first to go."""
        return not variables(branch.choice.test) & written(branch.body), cost(branch.body)

    chosen = sorted(candidates, key=weight, reverse=True)
    if not chosen:
        return loop
    if lasting := failures(chosen):
        chosen = [branch for branch in chosen if candidates[branch].variable not in lasting]
        return loop if is_hot(chosen) else pruned(chosen)
    # Take branches back in halves, the costliest first.
    pending = [chosen[len(chosen) // 2 :], chosen[: len(chosen) // 2]]
    for _ in range(MOST_TRIALS):
        group = pending.pop() if pending else []
        if group and not failures(fewer := [branch for branch in chosen if branch not in group]):
            chosen = fewer
        elif group[1:]:
            pending += group[len(group) // 2 :], group[: len(group) // 2]
    return loop if is_hot(chosen) else pruned(chosen)
