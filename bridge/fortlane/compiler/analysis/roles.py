"""The role of each variable in a parallel loop."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from fortlane.compiler.analysis import refusals
from fortlane.compiler.analysis.accesses import Access, Accesses, declared_box
from fortlane.compiler.analysis.accumulation import Operation, accumulation, are_distinct, same_element
from fortlane.compiler.analysis.advice import Advice, why_not_copied
from fortlane.compiler.analysis.appends import Appends, find_appends
from fortlane.compiler.analysis.dependence import Dependence
from fortlane.compiler.analysis.idioms.scratch import coverage_test, is_scratch_like, sees_only_unwritten, varies
from fortlane.compiler.analysis.idioms.switches import by_cases
from fortlane.compiler.analysis.pointers import shared_memory
from fortlane.compiler.analysis.promises import Promises, names_of
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.analysis.symbolic.boxes import covers, small_bounds
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ir import (
    FALSE,
    TRUE,
    Assign,
    Attr,
    Body,
    Do,
    Exit,
    Expr,
    Path,
    Repeat,
    Stop,
    Variable,
    path_name,
)
from fortlane.compiler.ir.fold import all_of, any_of, negation
from fortlane.compiler.ir.shapes import has_unknown_size
from fortlane.compiler.ir.walk import bodies, declared, escapes, find_all, mentioned, written
from fortlane.compiler.obstacles import note
from fortlane.errors import UnsafeKernelError

Kind = Literal["uniform", "per-iteration", "private", "accumulated", "appended"]


@dataclass(frozen=True)
class Role:
    """How the iterations of a loop use one variable."""

    kind: Kind
    operation: Operation | None = None  # of a reduction; None if its elements are used in different ways
    promised: bool = False  # the manifest asserts it, and nothing has proved it
    inherits: bool = False  # a private variable may be read as it was before the loop
    always_set: bool = False  # every iteration writes all of a private variable
    by_clause: bool = False  # the promise is an OpenMP clause
    is_cache: bool = False  # a private variable remembers earlier work, together with the others that are so marked
    outlasts_run: bool = False  # a later run of the loop, with other sizes or switches, may read what this one leaves

    @property
    def sets_before_reading(self) -> bool:
        """Whether no iteration reads an earlier value of a private variable, by proof or by promise."""
        return not self.inherits or (self.promised and not self.by_clause and not self.is_cache)


@dataclass
class Roles:
    """The roles of all variables that a loop touches."""

    of: dict[Path, Role] = field(default_factory=dict)
    guards: dict[Path, Expr] = field(default_factory=dict)  # unless all hold when the loop starts, it runs serially
    reaches: dict[Variable, Expr] = field(default_factory=dict)  # how far the loop goes in arrays of unknown size
    appends: Appends = field(default_factory=Appends)

    @property
    def caches(self) -> set[Variable]:
        """The private variables that remember earlier work."""
        return {path[0] for path, role in self.of.items() if role.is_cache}

    def having(self, kind: Kind) -> list[Path]:
        return [path for path, role in self.of.items() if role.kind == kind]


def classify(loop: Do, entry: Entry, outermost: bool = True, may_alias: bool = True) -> Roles:
    """Give every variable that the loop touches a role, or raise UnsafeKernelError."""
    fresh = declared(loop.body)
    outer = (variable for variable in mentioned(loop.body) if variable not in fresh)
    tracked = {variable for variable in outer if not (variable.is_parameter or variable.is_given)}
    if loop.index in written(loop.body):
        note(UnsafeKernelError(f"the loop changes its own index `{loop.index.name}`.", loop.at, refusals.LEAVE))
    for jump in (stmt for stmt in find_all(loop.body, Exit) if stmt.label in escapes(loop.body)):
        note(refusals.early_end(jump.at))
    found = Accesses(loop.body, tracked - {loop.index}, loop.index)
    dependence, advice = Dependence(loop, outermost), Advice(loop)
    stated = Promises(loop, entry, {}, ())

    def has_promise(path: Path) -> bool:
        return is_promised(path, (*entry.private, *entry.independent)) or stated.is_independent(found.by_path[path])

    roles = Roles(appends=find_appends(loop, found, dependence, has_promise) if outermost else Appends())
    failures: dict[Path, UnsafeKernelError] = {}
    last_resorts: dict[Path, tuple[Role, Expr]] = {}  # their tests may well fail, so a promise comes first
    for path, accesses in found.by_path.items():
        guard: Expr
        if path[0] in roles.appends.serial:
            role, guard = Role("appended"), TRUE
        elif path in roles.appends.lists:
            others = [access for access in accesses if not roles.appends.places(access.ref)]
            guard, meeting = dependence.independence(others)
            if meeting:
                failures[path] = refusals.shared_element(entry, meeting, accesses, advice)
                continue
            role, guard = Role("appended"), all_of([guard, roles.appends.lists[path]])
        else:
            try:
                role, guard = _role(accesses, entry, dependence, found, advice)
            except UnsafeKernelError as error:
                settled = _role_by_cases(loop, accesses, entry, dependence, advice)
                if not settled or settled[1] != TRUE:
                    failures[path] = error
                    last_resorts |= {path: settled} if settled else {}
                    continue
                role, guard = settled
        roles.of[path] = role
        if len(path) == 1 and has_unknown_size(path[0]) and (reach := dependence.reach(accesses)):
            roles.reaches[path[0]] = reach
        if guard != TRUE:
            roles.guards[path] = guard
    results = [path[0] for path, role in roles.of.items() if role.kind not in ("uniform", "private")]
    promises = Promises(loop, entry, {path: found.by_path[path] for path in failures}, results)
    deferred = written(roles.appends.deferred)
    for path in [path for path in failures if path[0] not in deferred]:
        if promise := promises.of(path):
            assumed = entry.promising(promise.replace("cache", "private"), path_name(path).split("%"))
            try:
                role = _role(found.by_path[path], assumed, dependence, found, advice)[0]
            except UnsafeKernelError as error:
                failures[path] = error
                continue
            roles.of[path] = replace(role, by_clause=not promises.is_cached(path), is_cache=promise == "cache")
            del failures[path]
    for path in [path for path in last_resorts if path in failures]:
        roles.of[path], roles.guards[path] = last_resorts[path]
        del failures[path]
    if failures:
        raise refusals.of_variables(failures, found.by_path, promises.carried, entry)
    if may_alias:
        _check_pointers(found.by_path, roles, entry, promises)
    return roles


def is_promised(path: Path, names: tuple[str, ...]) -> bool:
    """Return whether a promise names the variable of a path, any component on it, or a start of it such as `a%b`."""
    return not set(names_of(path)).isdisjoint(names)


def _role(
    accesses: list[Access], entry: Entry, dependence: Dependence, found: Accesses, advice: Advice, hopes: bool = False
) -> tuple[Role, Expr]:
    """Return the role of one variable, and the test that it needs when the loop starts. Raise if it can have none.

    With `hopes`, that may be a test of sizes which nothing shows to be equal.
    """
    path, writes = accesses[0].ref.path, [access for access in accesses if access.is_write]
    if not writes:
        return Role("uniform"), TRUE
    guard, meeting = dependence.independence(accesses)
    if guard == TRUE:
        return Role("per-iteration"), TRUE
    if writes[0].subscripts and is_promised(path, entry.independent):
        return Role("per-iteration", promised=True), TRUE
    updates = {write.stmt: update for write in writes if (update := accumulation(write.stmt))}
    operations = [update.operation for update in updates.values()]
    uses = {access: _use(access) for access in accesses}
    stray = [access for access in accesses if uses[access] not in operations[:1]]
    if guard != FALSE and dependence.is_outermost and _is_strided(accesses, dependence):
        return Role("per-iteration"), guard
    if not stray and not is_promised(path, entry.private):
        return Role("accumulated", operations[0]), TRUE
    if updates and _are_separate_sums(uses) and not is_promised(path, entry.private):
        return Role("accumulated"), TRUE
    if guard != FALSE:
        return Role("per-iteration"), guard
    assert meeting
    exposed = [access for access in accesses if access.is_exposed]
    promised, is_scratch = is_promised(path, entry.private), is_scratch_like(accesses, dependence)
    may_guard = is_scratch and not promised
    tests, carried = dict[Access, Expr](), None
    for read in exposed:
        tests[read] = _read_test(read, writes, dependence, may_guard, hopes)
        if tests[read] == FALSE:
            carried = read
            break
    if promised or (carried is None and is_scratch):
        if why := why_not_copied(path):
            cause = f"`{path_name(path)}` is scratch of one iteration, but threads cannot have copies, since {why}."
            raise UnsafeKernelError(cause, writes[0].stmt.at, "Make it a local variable with explicit bounds.")
        whole = covers(found.defined_at_end.get(path, frozenset()), declared_box(writes[0].ref))
        role = Role("private", None, promised and bool(carried), bool({TRUE, FALSE} & {*tests.values()}), whole)
        if promised or not exposed:
            return role, TRUE
        guard = all_of(tests.values())
        return replace(
            role, outlasts_run=guard != TRUE or any(small_bounds(write.box) is None for write in writes)
        ), guard
    if updates and carried and all(write.stmt in updates for write in writes):
        raise refusals.used_while_accumulated(stray[0], next(write for write in writes if write.stmt in updates))
    refilled = not any(access.stmt is write.stmt for access in exposed for write in writes)
    is_fixed = not any(varies(write, dependence) for write in writes)
    if carried and (is_fixed or (refilled and is_scratch)):
        raise refusals.carried(entry, carried, accesses, advice)
    raise refusals.shared_element(entry, meeting, accesses, advice)


def _read_test(read: Access, writes: list[Access], dependence: Dependence, may_guard: bool, hopes: bool) -> Expr:
    """Return TRUE if an exposed read sees no other iteration's store, or else a test that it is not exposed at all."""
    if may_guard and (test := coverage_test(read, dependence, as_declared=True)) not in (TRUE, FALSE):
        return test
    if sees_only_unwritten(read, writes, dependence):
        return TRUE
    return coverage_test(read, dependence, as_declared=False) if may_guard and hopes else FALSE


def _role_by_cases(
    loop: Do, accesses: list[Access], entry: Entry, dependence: Dependence, advice: Advice
) -> tuple[Role, Expr] | None:
    """Return the role of a variable under the settings of the switches that write it. The test excludes the unsafe."""
    path = accesses[0].ref.path

    def judge(case: Accesses) -> tuple[Role, Expr] | None:
        with suppress(UnsafeKernelError):
            made = case.by_path[path]
            return _role(made, entry, dependence, case, advice, hopes=True) if made else (Role("uniform"), TRUE)
        return None

    cases = by_cases(loop, accesses, judge) if not has_unknown_size(path[0]) else []
    kinds = {case.verdict[0].kind for case in cases if case.verdict} - {"uniform"}
    usual = {case.verdict[0].kind for case in cases if case.verdict and not case.skips_a_loop}
    if not all(case.verdict for case in cases) and usual.isdisjoint(kinds):
        return None
    # Lanes may load and store an iteration's own elements on all paths, so those must not differ between the cases.
    is_own = kinds == {"per-iteration"} and len({access.ref for access in accesses}) == 1
    guards = []
    for case in cases:
        other_case = (negation(test) if outcome else test for test, outcome in case.outcomes.items() if is_safe(test))
        guards.append(any_of([case.verdict[1] if case.verdict else FALSE, *other_case]))
    if FALSE in guards or not (is_own or kinds == {"private"}):
        return None
    inherits = any(case.verdict and (case.verdict[0].inherits or case.verdict[0].kind == "uniform") for case in cases)
    return Role(kinds.pop(), inherits=inherits and not is_own, outlasts_run=not is_own), all_of(guards)


def _is_strided(accesses: list[Access], dependence: Dependence) -> bool:
    """Return whether each iteration updates elements at a stride that is known only at run time, as in the BLAS.

    They are then its own, and get the serial bits, which copies for a sum would not give.
    """
    if any(isinstance(access.stmt, Assign) and access.stmt.pinned for access in accesses):
        return False
    slopes = ([subscript.linear(dependence.index) for subscript in access.subscripts] for access in accesses)
    return all(any(line and line[0].constant is None for line in lines) for lines in slopes)


def _are_separate_sums(uses: dict[Access, str]) -> bool:
    """Return whether each element is used in only one way, as when `d(1)` is a sum and `d(2)` a maximum."""
    return all(uses[a] != "write" and (uses[a] == uses[b] or are_distinct(a.ref, b.ref)) for a in uses for b in uses)


def _use(access: Access) -> str:
    update = accumulation(access.stmt)
    if update and isinstance(access.stmt, Assign) and same_element(access.ref, access.stmt.target):
        return update.operation
    return "write" if access.is_write else "read"


def _check_pointers(found: dict[Path, list[Access]], roles: Roles, entry: Entry, promises: Promises) -> None:
    """Refuse memory that iterations may share through pointers of their own, where the call cannot check overlap."""
    changed = {path: roles.of[path].kind != "uniform" for path in found if not is_promised(path, entry.independent)}
    while pair := shared_memory(changed):
        path, other = pair if any(member.has(Attr.POINTER) for member in pair[0][1:]) else pair[::-1]
        if roles.of[path].kind in ("uniform", "per-iteration") and all(promises.is_independent(found[p]) for p in pair):
            roles.of[path] = replace(roles.of[path], promised=True, by_clause=True)
            del changed[path]
            continue
        is_deposit = roles.of[path].kind == "accumulated" or (path == other and bool(accumulation(found[path][0].stmt)))
        raise refusals.through_pointer(entry, found[path][0], found[other][0], is_deposit)


def always_stops(body: Body) -> bool:
    for stmt in body:
        inside = bodies(stmt) if not isinstance(stmt, Do | Repeat) else ()
        if isinstance(stmt, Stop) or (inside and all(map(always_stops, inside))):
            return True
        if escapes([stmt]):
            return False
    return False
