"""Recognise appends, as in `n = n + 1; list(n) = i`. Statements that depend on the counter run later, in order."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from fortlane.compiler.analysis.accesses import Access, Accesses
from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.analysis.deferral import CannotDefer, Deferral
from fortlane.compiler.analysis.dependence import Dependence, Sweep
from fortlane.compiler.analysis.polynomial import Poly
from fortlane.compiler.ir import FALSE, TRUE, Assign, Body, Do, Expr, Path, Ref, Stmt, Variable, ref
from fortlane.compiler.ir.fold import all_of, any_of, integer
from fortlane.compiler.ir.walk import bodies, escapes, find_all, reads, statements, target_of, variables, written


@dataclass
class Appends:
    """The appends of one loop."""

    serial: set[Variable] = field(default_factory=set)  # the counters, and the scalars that follow from them
    deferred: list[Stmt] = field(default_factory=list)  # the statements that use those
    lists: dict[Path, Expr] = field(default_factory=dict)  # each list, with the test that the call must pass
    deferral: Deferral | None = None

    def places(self, element: Ref) -> bool:
        """Return whether a counter decides which element this is."""
        return _is_indexed(element, self.serial)


def find_appends(loop: Do, found: dict[Path, list[Access]], dependence: Dependence) -> Appends:
    """Return the appends of a loop. There are none unless every use of every counter fits; other rules then refuse."""
    counters = {path[0] for path, accesses in found.items() if _is_counter(path, accesses, dependence)}
    serial, deferred = set(counters), list[Stmt]()
    while counters:
        deferred = list(_dependent(loop.body, serial))
        more = {variable for variable in written(deferred) if not variable.dims} - serial
        if not more:
            break
        serial |= more
    targets = [stmt.target for stmt in find_all(deferred, Assign) if stmt.target.root not in serial]
    if not targets or any(escapes([stmt]) for stmt in deferred) or any(variable.type.derived for variable in serial):
        return Appends()
    if any(target.root.is_scratch or not _is_indexed(target, serial) for target in targets):
        return Appends()
    for path, accesses in found.items():
        if path[0] in serial - counters and any(access.is_exposed for access in accesses):
            return Appends()
    rising = {counter for counter in counters if not counter.dims and _only_rises(found[counter,])}
    placed = Accesses(loop.body, {target.root for target in targets}, loop.index, rising).by_path
    lists = {target.path: _beyond_the_rest(placed[target.path], serial, rising, dependence) for target in targets}
    changed = {target.path for stmt in statements(loop.body) if (target := target_of(stmt))}
    deferral = Deferral(loop.index, written([loop]), changed, serial, set(lists))
    try:
        for stmt in deferred:
            deferral.detached(stmt, lambda value, _: value)
    except CannotDefer:
        return Appends()
    return Appends() if FALSE in lists.values() else Appends(serial, deferred, lists, deferral)


def _is_counter(path: Path, accesses: list[Access], dependence: Dependence) -> bool:
    if len(path) > 1 or path[0].type.base != "integer" or dependence.independence(accesses)[0] != FALSE:
        return False
    updates = {access.stmt: accumulation(access.stmt) for access in accesses if access.is_write}
    adds = all(update and update.operation == "sum" for update in updates.values())
    return bool(updates) and adds and any(access.stmt not in updates for access in accesses)


def _only_rises(accesses: list[Access]) -> bool:
    updates = (accumulation(access.stmt) for access in accesses if access.is_write)
    return all(sign * (integer(term) or 0) > 0 for update in updates if update for sign, term in update.terms)


def _dependent(body: Body, serial: Collection[Variable]) -> Iterator[Stmt]:
    for stmt in body:
        target = target_of(stmt)
        if (target and target.root in serial) or not reads(stmt).isdisjoint(serial):
            yield stmt
        else:
            for inner in bodies(stmt):
                yield from _dependent(inner, serial)


def _is_indexed(element: Ref, serial: set[Variable]) -> bool:
    return bool(variables(*element.indices) & serial)


def _beyond_the_rest(
    accesses: list[Access], serial: set[Variable], rising: set[Variable], dependence: Dependence
) -> Expr:
    """Return the test that appended elements lie above all others that the loop touches, as new particles do."""
    appended = [access for access in accesses if _is_indexed(access.ref, serial)]
    others = {access.subscripts: access for access in accesses if access not in appended}.values()

    def below(other: Access, new: Access, place: int) -> Expr:
        sweep, least = dependence.sweep(other, other.subscripts[place]), dependence.sweep(new, new.subscripts[place])
        if sweep is None or least is None or least.slope.terms:
            return FALSE
        for counter in map(ref, rising):
            if (slope := least.low.slope(counter)) is None or slope < 0 or counter in sweep.high.atoms:
                return FALSE
        first_appended = Sweep(Poly(), least.low, least.low, TRUE)
        return all_of([sweep.assumed, least.assumed, dependence.before(sweep, first_appended)])

    pairs = ((other, new) for other in others for new in appended)
    return all_of(any_of(below(other, new, n) for n in range(len(new.subscripts))) for other, new in pairs)
