"""A branch that holds a dependence becomes a side exit, if a switch turns it off or it is plainly rare."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, product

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
MOST_PAIRS = 2  # choices of which each side is tried by itself
SHORT_BRANCH = 60  # cycles


@dataclass(frozen=True)
class _Branch:
    """What runs only if a test has one outcome: a side of an `if`, and what follows if the other side jumps."""

    choice: If
    outcome: bool
    body: Body


Reasons = dict[_Branch, UnsafeKernelError]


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


def _candidates(loop: Do, obstacles: Sequence[UnsafeKernelError]) -> tuple[Reasons, Reasons]:
    """Return the innermost branch that may be left out around each use of a variable that has no role.

    Where a switch sets the variable on one side only, return the other side too, in a second table.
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

    found, idle = Reasons(), Reasons()
    for stmt, around in places:
        name = next((name for name in _names_in(stmt) if name in failed), None)
        if not name or not (branch := next(filter(may_go, around), None)):
            continue
        found.setdefault(branch, failed[name])
        choice, is_set = branch.choice, (target := target_of(stmt)) is not None and path_name(target.path) == name
        other = choice.otherwise if branch.outcome else choice.then
        is_idle = not any(name in _names_in(inner) for inner in statements(other))
        if is_set and is_idle and is_switched(choice, not branch.outcome):
            idle.setdefault(_Branch(choice, not branch.outcome, other), failed[name])
    return found, idle


def _pruned(body: Body, reasons: Reasons, chosen: Collection[_Branch]) -> Body:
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
    using, idle = _candidates(loop, error.obstacles)
    reasons = {branch: _reason(branch, why) for branch, why in (idle | using).items()}

    def pruned(branches: Collection[_Branch]) -> Do:
        return replace(loop, body=_pruned(loop.body, reasons, branches))

    def failures(branches: Collection[_Branch]) -> set[str]:
        try:
            with first_only():
                check(pruned(branches))
        except UnsafeKernelError as remaining:
            return {obstacle.variable for obstacle in remaining.obstacles}
        return set()

    def fewest(chosen: list[_Branch]) -> list[_Branch]:
        """Take branches back in halves, the costliest first."""
        pending = [chosen[len(chosen) // 2 :], chosen[: len(chosen) // 2]]
        for _ in range(MOST_TRIALS):
            group = pending.pop() if pending else []
            fewer = [branch for branch in chosen if branch not in group]
            if group and fewer and not failures(fewer):
                chosen = fewer
            elif group[1:]:
                pending += group[len(group) // 2 :], group[: len(group) // 2]
        return chosen

    def work_left(branches: Collection[_Branch]) -> int:
        rest = pruned(branches).body
        return 0 if unavoidable_exit(rest) or all(variable.is_scratch for variable in written(rest)) else cost(rest)

    chosen = sorted(using, key=lambda branch: (not _turns_itself_off(branch), cost(branch.body)), reverse=True)
    # Without both sides of a choice that every iteration makes, the loop would pass only because nothing is left.
    pairs = [(a, b) for a, b in combinations(chosen, 2) if a.choice is b.choice and not work_left([a, b])]
    spared = product(*pairs) if len(pairs) <= MOST_PAIRS else [()]
    outcomes = []
    for start in ([branch for branch in chosen if branch not in sides] for sides in spared):
        outcomes.append((start, failures(start) if start else set()))
        if not outcomes[-1][1]:
            break
    chosen, lasting = min(outcomes, key=lambda outcome: bool(outcome[1]))
    helpful = [branch for branch in chosen if using[branch].variable not in lasting]
    if chosen and not lasting:
        chosen = fewest(chosen)
        failed = {using[branch].variable for branch in chosen if not _turns_itself_off(branch)}
        if others := [branch for branch in idle if idle[branch].variable in failed and branch not in chosen]:
            chosen = max(chosen, fewest([*chosen, *others]), key=work_left)
        if work_left(chosen):
            return pruned(chosen)
    while helpful and not work_left(helpful):  # they hold all the models behind one switch
        del helpful[0]
    return pruned(helpful) if helpful else loop


def _turns_itself_off(branch: _Branch) -> bool:
    return bool(variables(branch.choice.test) & written(branch.body))


def _reason(branch: _Branch, error: UnsafeKernelError) -> UnsafeKernelError:
    cause = "this branch changes its own test, as the set-up on a first call does."
    return UnsafeKernelError(cause, error.at, error.remedy) if _turns_itself_off(branch) else error
