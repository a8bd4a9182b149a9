"""Make updates of shared memory safe to run in parallel: a reduction gets a strategy, and an append gets a log."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from fortlane.compiler.analysis.accumulation import with_terms
from fortlane.compiler.analysis.roles import Roles
from fortlane.compiler.analysis.speculation import is_safe, within_bounds
from fortlane.compiler.ir import (
    INTEGER,
    OFFSET,
    Accumulate,
    Apply,
    Assign,
    Body,
    Const,
    Declare,
    Defer,
    Do,
    Expr,
    If,
    Path,
    Ref,
    Stmt,
    Strategy,
    Type,
    Variable,
    given,
    held,
    path_name,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import apply, convert
from fortlane.compiler.ir.shapes import has_unknown_size
from fortlane.compiler.ir.walk import (
    Rewrite,
    declared,
    find_all,
    map_bodies,
    replaced,
    target_of,
    transform,
    variables,
    written,
)

CHUNK = given("fl_chunk", INTEGER)


@dataclass(frozen=True)
class ScatterPlan:
    """The strategies by which one accumulated target may be updated."""

    how: Variable  # holds the strategy that the run time chooses
    pinned: Strategy  # the strategy that a scatter macro in the source asks for
    can_copy: bool
    can_be_atomic: bool
    can_be_logged: bool
    rounds: bool  # whether the order of its terms changes its bits


@dataclass
class Log:
    """The deferred statements of a kernel, which run later, in the serial order."""

    sites: list[Stmt] = field(default_factory=list)
    # for each site, the variables that hold its operands
    slots: list[tuple[Variable, ...]] = field(default_factory=list)

    _pool: dict[tuple[Type, int], Variable] = field(default_factory=dict)
    _numbers: dict[object, int] = field(default_factory=dict)

    def record_size(self, numbers: Iterable[int]) -> Counter[Type]:
        """Return how many values of each type a record needs, to serve any of the sites with these numbers."""
        size: Counter[Type] = Counter()
        for number in numbers:
            size |= Counter(slot.type for slot in self.slots[number - 1])
        return size

    def defer(self, detach: Callable[[Rewrite], Stmt]) -> Defer:
        """Return the Defer for a statement. `detach` makes that statement, given what puts a value in a slot."""
        operands: dict[Expr, Variable] = {}

        def slot(expr: Expr) -> Expr:
            if not isinstance(expr, Const) and expr not in operands:
                place = expr.type, sum(other.type == expr.type for other in operands)
                operands[expr] = self._pool.setdefault(place, scratch("logged", expr.type))
            return ref(operands[expr]) if expr in operands else expr

        site = detach(slot)
        key = (site.at, site.target, site.value, *operands.values()) if isinstance(site, Assign) else site
        if key not in self._numbers:
            self.sites.append(site)
            self.slots.append(tuple(operands.values()))
            self._numbers[key] = len(self.sites)
        return Defer(site.at, self._numbers[key], tuple(operands))


def defer_appends(loop: Do, roles: Roles, log: Log) -> Do:
    """Replace each statement that depends on an append counter by a Defer, and add its site to the log."""
    deferred, deferral = roles.appends.deferred, roles.appends.deferral
    if deferral is None:
        return loop

    def logged(stmt: Stmt) -> Body:
        early: list[Stmt] = []

        def detach(slot: Rewrite) -> Stmt:
            @cache
            def checked(value: Expr, is_doubtful: bool) -> Expr:
                if not is_doubtful or is_safe(value) or not isinstance(value, Ref):
                    return slot(value)
                copy = ref(scratch(value.path[-1].name, value.type))
                early.append(Declare(stmt.at, (copy.root,)))
                early.append(If(stmt.at, within_bounds(value), (Assign(stmt.at, copy, value),)))
                return slot(copy)

            return deferral.detached(stmt, checked)

        record = log.defer(detach)
        test = roles.appends.filters.get(stmt)
        return (If(stmt.at, test, (*early, record)),) if test else (*early, record)

    return replace(loop, body=replaced(loop.body, {stmt: logged(stmt) for stmt in deferred}))


def plan_scatters(loop: Do, roles: Roles) -> dict[Path, ScatterPlan]:
    """Decide which strategies can serve each accumulated target of a loop."""
    scatters = {}
    for path in roles.having("accumulated"):
        pins = [stmt.pinned for stmt in find_all(loop.body, Assign) if stmt.target.path == path and stmt.pinned]
        operation, of = roles.of[path].operation, path[-1].type
        can_copy = operation is not None and len(path) == 1 and not has_unknown_size(path[0]) and of.kind <= 8
        atomic = operation == "sum" and of.kind <= 8 and (any(variable.dims for variable in path) or "atomic" in pins)
        rounds = operation in ("sum", None) and of.base != "integer"
        logged = rounds or not can_copy or any(variable.dims for variable in path)
        how = given(f"{path_name(path)}_how", INTEGER)
        scatters[path] = ScatterPlan(how, min(pins, default=""), can_copy, atomic, logged, rounds)
    return scatters


def with_accumulations(body: Body, scatters: Collection[Path]) -> Body:
    """Make an Accumulate of each update of these targets, on terms and subscripts that are held in temporaries.

    The updates of straight code move to its end and are grouped by target, so that a back end can treat them together.
    """
    result: list[Stmt] = []
    waiting: dict[Path, list[Stmt]] = defaultdict(list)
    places: dict[Expr, Ref] = {}
    for stmt in body:
        if isinstance(stmt, Assign) and stmt.target.path in scatters:
            waiting[stmt.target.path].append(_with_held_terms(stmt, result, places))
            continue
        changed = written([stmt]) | declared([stmt])
        places = {expr: place for expr, place in places.items() if changed.isdisjoint(variables(expr))}
        if not isinstance(stmt, Assign | Declare):
            result += (update for updates in waiting.values() for update in updates)
            waiting, places = defaultdict(list), {}
        result.append(map_bodies(stmt, partial(with_accumulations, scatters=scatters)))
    return (*result, *(update for updates in waiting.values() for update in updates))


def _with_held_terms(stmt: Assign, before: list[Stmt], places: dict[Expr, Ref]) -> Accumulate:
    """Hold the operands of an update in temporaries. Neighbouring elements share `places`, and so an address."""

    def shared(expr: Expr, name: str, known: dict[Expr, Ref]) -> Expr:
        if not isinstance(expr, Const) and expr not in known:
            known[expr] = held(before, stmt.at, name, expr)
        return known.get(expr, expr)

    def held_subscript(expr: Expr) -> Expr:
        match expr:
            case Const():
                return expr
            case Apply("+" | "-" as sign, (base, Const(int(step)))) if base:
                return apply(sign, convert(shared(base, "place", places), OFFSET), Const(step, OFFSET))
        return convert(shared(expr, "place", places), OFFSET)

    update = with_terms(stmt, partial(shared, name="term", known={}), held_subscript)
    return Accumulate(stmt.at, update.target, update.value)


def with_stamps(body: Body, stamps: Mapping[Variable, Variable]) -> Body:
    """Note which chunk last wrote each element of a thread's copy, so that the serial value can be found."""

    def stamped(stmt: Stmt) -> list[Stmt]:
        target = target_of(stmt)
        if target is None or target.root not in stamps:
            return [stmt]
        return [Assign(stmt.at, ref(stamps[target.root], *target.indices), ref(CHUNK)), stmt]

    return transform(body, stamped)
