"""Statements that touch shared memory become ones that may run in parallel: sums get a strategy, appends a log."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

from fortlane.abi import layouts
from fortlane.compiler.analysis.accumulation import accumulation, with_terms
from fortlane.compiler.analysis.cost import UNKNOWN_TRIPS, cost
from fortlane.compiler.analysis.roles import Roles
from fortlane.compiler.analysis.speculation import is_safe, within_bounds
from fortlane.compiler.ir import (
    INTEGER,
    OFFSET,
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
    Type,
    Variable,
    given,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import all_of, apply, chain, convert, has_unknown_size, path_name
from fortlane.compiler.ir.statements import Strategy
from fortlane.compiler.ir.walk import (
    map_bodies,
    reads,
    relabelled,
    replaced,
    statements,
    target_of,
    transform,
    variables,
    written,
)

DIRECT, ATOMIC, LOGGED = map(int, (layouts.Scatter.REPLICATED, layouts.Scatter.ATOMIC, layouts.Scatter.ORDERED))
LIGHT_LOOP = 600  # cycles of one iteration
CHUNK = given("fl_chunk", INTEGER)
CLOCK = given("fl_clock", OFFSET)  # orders the records of different vectors
SLACK = given("fl_slack", Type("real", 8))
_EPSILONS = {4: 2.0**-23, 8: 2.0**-52, 10: 2.0**-63, 16: 2.0**-112}


@dataclass(frozen=True)
class Scatter:
    """How one accumulated target may be updated. At run time, `how` holds the choice."""

    how: Variable
    pinned: Strategy
    can_copy: bool
    can_be_atomic: bool
    rounds: bool  # whether the order of its terms changes its bits


@dataclass
class Log:
    """The statements that run later, in the serial order. They read their operands from `slots`."""

    sites: list[Stmt] = field(default_factory=list)
    slots: list[tuple[Variable, ...]] = field(default_factory=list)

    def defer(self, stmt: Stmt, detach: Callable[[Stmt, Callable[[Expr], Expr]], Stmt]) -> Defer:
        operands: dict[Expr, Variable] = {}

        def slot(expr: Expr) -> Expr:
            if isinstance(expr, Const):
                return expr
            return ref(operands.setdefault(expr, scratch("logged", expr.type)))

        self.sites.append(detach(stmt, slot))
        self.slots.append(tuple(operands.values()))
        return Defer(stmt.at, len(self.sites), tuple(operands))


def defer_appends(loop: Do, roles: Roles, log: Log) -> Do:
    deferred, deferral = roles.appends.deferred, roles.appends.deferral
    if deferral is None:
        return loop

    def logged(stmt: Stmt) -> Body:
        early: list[Stmt] = []

        def detach(stmt: Stmt, slot: Callable[[Expr], Expr]) -> Stmt:
            @cache
            def checked(value: Expr, is_doubtful: bool) -> Expr:
                if not is_doubtful or is_safe(value) or not isinstance(value, Ref):
                    return slot(value)
                copy = ref(scratch(value.path[-1].name, value.type))
                early.append(Declare(stmt.at, (copy.root,)))
                early.append(If(stmt.at, within_bounds(value), (Assign(stmt.at, copy, value),)))
                return slot(copy)

            return deferral.detached(stmt, checked)

        record = log.defer(stmt, detach)
        return *early, record

    return replace(loop, body=replaced(loop.body, {stmt: logged(stmt) for stmt in deferred}))


def plan_scatters(loop: Do, roles: Roles) -> dict[Path, Scatter]:
    scatters = {}
    for path in roles.having("accumulated"):
        pins = [s.pinned for s in statements(loop.body) if isinstance(s, Assign) and s.target.path == path and s.pinned]
        is_sum, of = roles.of[path].operation == "sum", path[-1].type
        can_copy = (
            roles.of[path].operation is not None and len(path) == 1 and not has_unknown_size(path[0]) and of.kind <= 8
        )
        atomic = is_sum and of.kind <= 8 and (any(variable.dims for variable in path) or "atomic" in pins)
        how = given(f"{path_name(path)}_how", INTEGER)
        scatters[path] = Scatter(
            how,
            min(pins, default=""),
            can_copy,
            atomic,
            roles.of[path].operation in ("sum", None) and of.base != "integer",
        )
    return scatters


def with_strategies(loop: Do, scatters: dict[Path, Scatter], log: Log) -> Do:
    """The terms of a run of updates are computed first, so that only the additions depend on the strategy."""

    def visit(body: Body) -> Body:
        result: list[Stmt] = []
        waiting: list[Assign] = []
        held: dict[Expr, Ref] = {}
        for stmt in body:
            if isinstance(stmt, Assign) and stmt.target.path in scatters:
                waiting.append(_with_held_terms(stmt, result, held))
                continue
            changed = {*written([stmt]), *(stmt.variables if isinstance(stmt, Declare) else ())}
            held = {expr: value for expr, value in held.items() if changed.isdisjoint(variables(expr))}
            if not isinstance(stmt, Assign | Declare):
                result += _updates(waiting, scatters, log)
                waiting, held = [], {}
            result.append(map_bodies(stmt, visit))
        return (*result, *_updates(waiting, scatters, log))

    return replace(loop, body=visit(loop.body))


def without_strategies(body: Body, scatters: dict[Path, Scatter], plain: bool = True) -> Body:
    """Keep the plain form of each accumulation, or not even that."""
    choices = {scatter.how for scatter in scatters.values()}
    return transform(body, lambda s: s.otherwise * plain if isinstance(s, If) and reads(s) & choices else [s])


def with_plain_twin(body: Body, scatters: dict[Path, Scatter]) -> Body:
    """A light loop asks once whether all its sums are plain, and not at each update."""
    if not scatters or cost(plain := without_strategies(body, scatters)) > LIGHT_LOOP * UNKNOWN_TRIPS:
        return body
    tests = (apply("/=", ref(scatter.how), Const(how)) for scatter in scatters.values() for how in (ATOMIC, LOGGED))
    return (If(body[0].at, all_of(tests), relabelled(plain), body),)


def _with_held_terms(stmt: Assign, before: list[Stmt], places: dict[Expr, Ref]) -> Assign:
    """Neighbouring elements share their `places`, and differ by constants, so that they share an address too."""
    terms: dict[Expr, Ref] = {}

    def held(expr: Expr, name: str, known: dict[Expr, Ref]) -> Expr:
        if not isinstance(expr, Const) and expr not in known:
            known[expr] = ref(scratch(name, expr.type))
            before.extend((Declare(stmt.at, (known[expr].root,)), Assign(stmt.at, known[expr], expr)))
        return known.get(expr, expr)

    def held_subscript(expr: Expr) -> Expr:
        match expr:
            case Const():
                return expr
            case Apply("+" | "-" as sign, (base, Const(int(step)))) if base:
                return apply(sign, convert(held(base, "place", places), OFFSET), Const(step, OFFSET))
        return convert(held(expr, "place", places), OFFSET)

    return replace(with_terms(stmt, lambda term: held(term, "term", terms), held_subscript), pinned="")


def _updates(updates: list[Assign], scatters: dict[Path, Scatter], log: Log) -> list[Stmt]:
    result: list[Stmt] = []
    for path in dict.fromkeys(update.target.path for update in updates):
        scatter, direct = scatters[path], [update for update in updates if update.target.path == path]
        at, chosen = direct[0].at, tuple[Stmt, ...](direct)
        if scatter.can_be_atomic:
            chosen = (If(at, apply("==", ref(scatter.how), Const(ATOMIC)), tuple(map(_atomic, direct)), chosen),)
        if scatter.rounds or not scatter.can_copy or any(variable.dims for variable in path):
            logged = tuple(log.defer(assign, _detached_terms) for assign in direct)
            chosen = (If(at, apply("==", ref(scatter.how), Const(LOGGED)), logged, chosen),)
        result += chosen
    return result


def _detached_terms(stmt: Stmt, slot: Callable[[Expr], Expr]) -> Stmt:
    assert isinstance(stmt, Assign)
    return with_terms(stmt, slot)


def _atomic(stmt: Assign) -> Assign:
    update = accumulation(stmt)
    assert update
    total = chain("+", update.signed_terms(stmt.target.type))
    return Assign(stmt.at, stmt.target, apply("+", stmt.target, convert(total, stmt.target.type)), "atomic")


def with_slack(site: Stmt) -> Stmt:
    """For `verify`, a logged sum can also add a bound on its own rounding error."""
    update = accumulation(site)
    if not isinstance(site, Assign) or not update or update.operation != "sum" or site.target.type.base == "integer":
        return site
    sizes = [convert(apply("abs", expr), SLACK.type) for expr in (site.target, *(term for _, term in update.terms))]
    epsilon = Const(repr(_EPSILONS[site.target.type.kind] * len(update.terms)), SLACK.type)
    bound = convert(chain("*", [ref(SLACK), epsilon, chain("+", sizes)]), site.target.type)
    widened = Assign(site.at, site.target, apply("+", site.target, bound))
    return If(site.at, apply(">", ref(SLACK), Const("0.0", SLACK.type)), (widened, site), (site,))


def with_stamps(body: Body, stamps: dict[Variable, Variable]) -> Body:
    """Note which chunk last wrote each element of a thread's copy, so that the serial value can be found."""

    def stamped(stmt: Stmt) -> list[Stmt]:
        target = target_of(stmt)
        if target is None or target.root not in stamps:
            return [stmt]
        return [Assign(stmt.at, ref(stamps[target.root], *target.indices), ref(CHUNK)), stmt]

    return transform(body, stamped)
