"""How the CPU back ends make an accumulation safe. The run time chooses a strategy for each call."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import groupby

from fortlane.abi import layouts
from fortlane.compiler.analysis.accumulation import accumulation, with_terms
from fortlane.compiler.analysis.cost import UNKNOWN_TRIPS, cost
from fortlane.compiler.ir import (
    Accumulate,
    Assign,
    Atomic,
    Body,
    Const,
    Defer,
    Expr,
    Foreign,
    If,
    Stmt,
    Type,
    given,
    ref,
)
from fortlane.compiler.ir.fold import all_of, apply, chain, convert
from fortlane.compiler.ir.walk import map_bodies, relabelled, transform
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.compiler.scalarise.outline.scatters import Log, ScatterPlan

DIRECT, ATOMIC, LOGGED = map(int, (layouts.Scatter.REPLICATED, layouts.Scatter.ATOMIC, layouts.Scatter.ORDERED))
LIGHT_LOOP = 600  # cycles of one iteration
SLACK = given("fl_slack", Type("real", 8))
_EPSILONS = {4: 2.0**-23, 8: 2.0**-52, 10: 2.0**-63, 16: 2.0**-112}


def with_strategies(body: Body, kernel: Kernel) -> Body:
    """Replace each run of accumulations into one target by a branch on its strategy. Add the log's sites for them."""
    result: list[Stmt] = []
    for path, run in groupby(body, lambda stmt: stmt.target.path if isinstance(stmt, Accumulate) else None):
        if path:
            result += _branched([stmt for stmt in run if isinstance(stmt, Assign)], kernel.scatters[path], kernel.log)
        else:
            result += (map_bodies(stmt, partial(with_strategies, kernel=kernel)) for stmt in run)
    return tuple(result)


def with_foreign_strategies(body: Body, kernel: Kernel, moment: Expr) -> Body:
    """Keep each run of accumulations for the plain strategy, and make a Foreign of the others.

    Every record of the log gets a `moment`, by which it is sorted.
    """
    result: list[Stmt] = []
    for path, group in groupby(body, lambda stmt: stmt.target.path if isinstance(stmt, Accumulate) else None):
        run, scatter = tuple(group), kernel.scatters.get(path or ())
        if scatter and (scatter.can_be_atomic or scatter.can_be_logged):
            others = transform(with_strategies(run, kernel), lambda stmt: [_timed(stmt, moment)])
            result.append(If(run[0].at, _is_plain([scatter]), run, (Foreign(run[0].at, others, ""),)))
        else:
            inner = partial(with_foreign_strategies, kernel=kernel, moment=moment)
            result += (map_bodies(_timed(stmt, moment), inner) for stmt in run)
    return tuple(result)


def _timed(stmt: Stmt, moment: Expr) -> Stmt:
    return replace(stmt, moment=moment) if isinstance(stmt, Defer) else stmt


def _is_plain(scatters: Iterable[ScatterPlan]) -> Expr:
    return all_of(apply("/=", ref(scatter.how), Const(how)) for scatter in scatters for how in (ATOMIC, LOGGED))


def with_plain_twin(body: Body, kernel: Kernel) -> Body:
    """Add the strategies. A light loop also gets a plain version, chosen once if no sum is atomic or logged."""
    general = with_strategies(body, kernel)
    if not kernel.scatters or cost(body) > LIGHT_LOOP * UNKNOWN_TRIPS:
        return general
    plain = transform(body, lambda stmt: [_direct(stmt) if isinstance(stmt, Accumulate) else stmt])
    return (If(body[0].at, _is_plain(kernel.scatters.values()), relabelled(plain), general),)


def _branched(updates: list[Assign], scatter: ScatterPlan, log: Log) -> Body:
    at, direct = updates[0].at, tuple(map(_direct, updates))
    chosen: Body = direct
    if scatter.can_be_atomic:
        chosen = (If(at, apply("==", ref(scatter.how), Const(ATOMIC)), tuple(map(_atomic, direct)), chosen),)
    if scatter.can_be_logged:
        logged = tuple(log.defer(partial(with_terms, update)) for update in direct)
        chosen = (If(at, apply("==", ref(scatter.how), Const(LOGGED)), logged, chosen),)
    return chosen


def _direct(update: Assign) -> Assign:
    return Assign(update.at, update.target, update.value)


def _atomic(stmt: Assign) -> Atomic:
    update = accumulation(stmt)
    assert update
    total = chain("+", update.signed_terms(stmt.target.type))
    return Atomic(stmt.at, stmt.target, apply("+", stmt.target, convert(total, stmt.target.type)))


def with_slack(site: Stmt) -> Stmt:
    """Let a logged real sum also add a bound on its own rounding error, when `verify` asks for that."""
    update = accumulation(site)
    if not isinstance(site, Assign) or not update or update.operation != "sum" or site.target.type.base == "integer":
        return site
    sizes = [convert(apply("abs", expr), SLACK.type) for expr in (site.target, *(term for _, term in update.terms))]
    epsilon = Const(repr(_EPSILONS[site.target.type.kind] * len(update.terms)), SLACK.type)
    bound = convert(chain("*", [ref(SLACK), epsilon, chain("+", sizes)]), site.target.type)
    widened = Assign(site.at, site.target, apply("+", site.target, bound))
    return If(site.at, apply(">", ref(SLACK), Const("0.0", SLACK.type)), (widened, site), (site,))
