"""Recognise appends, as in `n = n + 1; list(n) = i`. Statements that depend on the counter run later, in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from fortlane.compiler.analysis.accesses import Access, Accesses
from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.analysis.deferral import CannotDefer, Deferral
from fortlane.compiler.analysis.dependence import Dependence
from fortlane.compiler.analysis.idioms.lists import behind_the_iteration, beyond_the_rest, counter_facts
from fortlane.compiler.analysis.idioms.serial_updates import dependent, prefilters, serial_updates
from fortlane.compiler.ir import FALSE, Assign, Do, Expr, Path, Ref, Stmt, Variable
from fortlane.compiler.ir.fold import all_of, any_of, negation
from fortlane.compiler.ir.walk import escapes, find_all, statements, target_of, variables, written


@dataclass
class Appends:
    """The appends of one loop."""

    serial: set[Variable] = field(default_factory=set)  # the counters, and the scalars that follow from them
    deferred: list[Stmt] = field(default_factory=list)  # the statements that use those
    lists: dict[Path, Expr] = field(default_factory=dict)  # each list, with the test that the call must pass
    deferral: Deferral | None = None
    updated: set[Variable] = field(default_factory=set)  # those of `serial` that are extremes, products and their kin
    filters: dict[Stmt, Expr] = field(default_factory=dict)  # a deferred statement does nothing if its test is false
    compacts: Expr = FALSE  # the test that a list is compacted in place, so that nearly every iteration adds to it

    def places(self, element: Ref) -> bool:
        """Return whether a counter decides which element this is."""
        return _is_indexed(element, self.serial)


def find_appends(loop: Do, accessed: Accesses, dependence: Dependence, has_promise: Callable[[Path], bool]) -> Appends:
    """Return the appends of a loop. There are none unless every use of every counter fits; other rules then refuse."""
    found = accessed.by_path
    updated = serial_updates(loop, found, dependence, has_promise)
    counters = {path[0] for path, accesses in found.items() if _is_counter(path, accesses, dependence)} - updated
    serial, deferred = counters | updated, list[Stmt]()
    while serial:
        deferred = list(dependent(loop.body, serial))
        more = {variable for variable in written(deferred) if not variable.dims} - serial
        if not more:
            break
        serial |= more
    targets = [stmt.target for stmt in find_all(deferred, Assign) if stmt.target.root not in serial]
    if not (targets if counters else updated):
        return Appends()
    if any(escapes([stmt]) for stmt in deferred) or any(variable.type.derived for variable in serial):
        return Appends()
    if any(target.root.is_scratch or not _is_indexed(target, serial) for target in targets):
        return Appends()
    for path, accesses in found.items():
        if path[0] in serial - counters - updated and any(access.is_exposed for access in accesses):
            return Appends()
    facts = counter_facts(accessed, counters, dependence)

    lists, compactions = dict[Path, Expr](), list[Expr]()
    for path in dict.fromkeys(target.path for target in targets):
        appended = [access for access in found[path] if _is_indexed(access.ref, serial)]
        others = [access for access in found[path] if access not in appended]
        beyond = beyond_the_rest(appended, others, facts, dependence)
        behind = behind_the_iteration(found[path], appended, facts, dependence)
        lists[path] = any_of([beyond, behind])
        compactions.append(all_of([negation(beyond), behind]))
    changed = {target.path for stmt in statements(loop.body) if (target := target_of(stmt))}
    deferral = Deferral(loop.index, written([loop]), changed, serial, set(lists))
    try:
        for stmt in deferred:
            deferral.detached(stmt, lambda value, _: value)
    except CannotDefer:
        return Appends()
    if FALSE in lists.values():
        return Appends()
    return Appends(serial, deferred, lists, deferral, updated, prefilters(deferred, serial), any_of(compactions))


def _is_counter(path: Path, accesses: list[Access], dependence: Dependence) -> bool:
    if len(path) > 1 or path[0].type.base != "integer" or dependence.independence(accesses)[0] != FALSE:
        return False
    updates = {access.stmt: accumulation(access.stmt) for access in accesses if access.is_write}
    adds = all(update and update.operation == "sum" for update in updates.values())
    return bool(updates) and adds and any(access.stmt not in updates for access in accesses)


def _is_indexed(element: Ref, serial: set[Variable]) -> bool:
    return bool(variables(*element.indices) & serial)
