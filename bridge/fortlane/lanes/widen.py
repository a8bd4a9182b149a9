"""The vector-length form of a kernel."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from fortlane.classify.roles import Roles, classify
from fortlane.errors import Location
from fortlane.flow.liveness import without_dead_code
from fortlane.inline.arguments import bytes_of
from fortlane.ir import (
    INTEGER,
    OFFSET,
    Assign,
    Body,
    Const,
    Do,
    Forget,
    If,
    Path,
    Repeat,
    Stmt,
    Variable,
    ref,
    scratch,
)
from fortlane.ir.fold import ONE, ZERO, all_of, apply, constant_size, convert, minus, plus, times, trips
from fortlane.ir.walk import (
    map_bodies,
    mentioned,
    passed_by_address,
    reads,
    rewrite_all,
    statements,
    substitute,
    written,
)
from fortlane.lanes.conditions import with_integer_flags, without_short_circuits
from fortlane.lanes.divergence import Divergence
from fortlane.lanes.fusion import fuse
from fortlane.lanes.gathers import Tables
from fortlane.lanes.masks import Masking
from fortlane.lanes.privates import privatise, promote
from fortlane.lanes.storage import allocate_lanes
from fortlane.lanes.values import LANE, LANES, Mask, Straight
from fortlane.lanes.webs import split_webs
from fortlane.outline.kernel import Kernel, tidied
from fortlane.outline.sharing import CLOCK, with_stamps

MAX_PRIVATE = 512  # elements of one private array that each lane gets a copy of
MAX_WIDENED = 15_000  # statements; masks that swell a kernel past this also take minutes to compile
MAX_STACK = 2**20  # bytes of all the lanes' private arrays


class StaysScalar(Exception):
    """Why a loop cannot be widened."""


@dataclass
class Widened:
    """`notes` gives, for each source line, why it runs per lane; an empty reason marks SIMD.

    `gathered` arrays are reached by 32-bit offsets. `scalar` says why a loop was not widened.
    """

    fast: bool
    body: Body = ()
    notes: dict[Location, set[str]] = field(default_factory=dict)
    gathered: set[Variable] = field(default_factory=set)
    scalar: dict[Location, str] = field(default_factory=dict)


def widen(kernel: Kernel, vec_len: int, fast: bool = False) -> Widened:
    """Lanes go along the innermost loop of a nest. Each loop of the nest must be safe in its own right."""
    result = Widened(fast)

    def visit(stmt: Stmt) -> Body:
        serial = with_stamps((stmt,), kernel.stamps)
        if not isinstance(stmt, Do) or not (stmt is kernel.loop or kernel.is_nested(stmt)):
            return descend(stmt) if any(map(kernel.is_nested, statements([stmt]))) else serial
        loop, outer = with_outer_values(stmt)
        try:
            roles = kernel.roles if stmt is kernel.loop else _inner_roles(loop, kernel)
            if any(map(kernel.is_nested, statements(stmt.body))):
                return descend(stmt)
            elsewhere = set(statements([kernel.loop])) - set(statements(stmt.body))
            needed = {outer.get(each, each) for other in elsewhere for each in reads(other)} | set(kernel.stamps)
            lanes = _widened(
                *_with_lane_copies(loop, roles, kernel, needed), loop.index in needed, kernel, vec_len, result
            )
        except StaysScalar as reason:
            result.scalar[stmt.at] = str(reason)
            return serial
        checked = stmt is kernel.loop or not roles.guards
        guarded = lanes if checked else (If(stmt.at, all_of(roles.guards.values()), lanes, serial),)
        return substitute(guarded, {twin: each for each, twin in outer.items()})

    def descend(stmt: Stmt) -> Body:
        return (map_bodies(stmt, lambda body: tuple(new for each in body for new in visit(each))),)

    result.body = visit(kernel.loop)
    return result


def with_outer_values(loop: Do) -> tuple[Do, dict[Variable, Variable]]:
    """To an inner loop, the scratch variables of the iteration around it are shared ones."""
    fresh = _private(loop.body)
    around = (each for each in mentioned([loop]) if each.has("scratch") and each not in fresh)
    outer = {each: replace(each, attributes=each.attributes - {"scratch"} | {"outer"}) for each in around}
    (twin,) = substitute((loop,), outer)
    assert isinstance(twin, Do)
    return twin, outer


def _inner_roles(loop: Do, kernel: Kernel) -> Roles:
    if any(each.has("outer") and each.has("draws") for each in written(loop.body)):
        raise StaysScalar("its iterations draw in turn from the stream of the outermost loop")
    return classify(loop, kernel.source.entry, outermost=False)


def _with_lane_copies(loop: Do, roles: Roles, kernel: Kernel, needed: set[Variable]) -> tuple[Do, set[Path]]:
    """Also gives the arrays that SIMD code may store to, since no two lanes or threads meet in them."""
    _check_sums(loop, roles, kernel)
    present = set(mentioned(loop.body))
    private = [path for path in roles.having("private") if path[0] in present]
    for path in private:
        if len(path) > 1 or not 0 < (constant_size(path[0]) or 0) <= MAX_PRIVATE:
            raise StaysScalar(f"the private array `{path[0].name}` is too large to copy for each lane")
        shared = not path[0].has("outer") and path[0] not in kernel.copies
        loop = privatise(loop, path[0], roles.of[path], shared or path[0] in needed)
    promised = {path for found in (roles, kernel.roles) for path, role in found.of.items() if role.promised}
    owned = {*roles.having("per-iteration"), *roles.having("appended")} - promised - set(kernel.scatters)
    loop = replace(loop, body=tidied(loop.body, ())) if private else loop
    return promote(loop, {path for path in owned if path[0] not in kernel.stamps}), owned


def _widened(loop: Do, owned: set[Path], keeps_index: bool, kernel: Kernel, vec_len: int, result: Widened) -> Body:
    at, index = loop.at, ref(loop.index)
    count, done = (ref(scratch(name, OFFSET)) for name in ("count", "done"))
    start, step = (ref(scratch(f"{loop.index.name}_{name}", index.type)) for name in ("start", "step"))
    stride = loop.step if isinstance(loop.step, Const) else step
    position = apply("+", start, times(convert(ref(LANE), index.type), stride))
    body = rewrite_all(with_stamps(loop.body, kernel.stamps), lambda expr: position if expr == index else expr)
    tables = Tables(at, result.gathered)
    vector = _one_vector(body, owned, kernel, vec_len, result, tables)
    before = ref(scratch(f"{loop.index.name}_before", index.type))
    head = [
        Assign(at, ref(LANES), convert(apply("min", minus(count, done), Const(vec_len)), INTEGER)),
        Assign(at, start, apply("+", before, convert(times(done, stride), index.type))),
    ]
    tick = [Assign(at, ref(CLOCK), plus(ref(CLOCK), Const(vec_len + 1)))] if kernel.log.sites else []
    wide = [convert(each, OFFSET) for each in (loop.first, loop.last, loop.step)]
    after = [Assign(at, index, convert(apply("+", before, times(plus(count, ONE), stride)), index.type))]
    return (
        *tables.finished(),
        Assign(at, step, loop.step),
        Assign(at, before, minus(loop.first, loop.step)),
        Assign(at, count, apply("max", trips(*wide), ZERO)),
        Do(at, done.root, Const(0, OFFSET), minus(count, ONE), Const(vec_len, OFFSET), (*head, *vector, *tick)),
        *with_stamps(tuple(after) if keeps_index else (), kernel.stamps),
    )


def _check_sums(loop: Do, roles: Roles, kernel: Kernel) -> None:
    """Lanes reorder the terms of a sum, which is allowed only for the sums of the whole nest."""
    for path in roles.having("accumulated"):
        updates = [stmt for stmt in statements(loop.body) if isinstance(stmt, Assign) and stmt.target.path == path]
        looped = (stmt for stmt in statements(loop.body) if isinstance(stmt, Do | Repeat))
        in_order = len(updates) == 1 and not any(updates[0] in statements([each]) for each in looped)
        if path not in kernel.scatters and path[-1].type.base != "integer" and not in_order:
            raise StaysScalar(f"lanes would add the terms of `{path[0].name}` in another order")


def _one_vector(body: Body, owned: set[Path], kernel: Kernel, vec_len: int, result: Widened, tables: Tables) -> Body:
    body = without_dead_code(with_integer_flags(without_short_circuits(body)))
    pinned = {path[0] for path in passed_by_address(body)}
    body = split_webs(body, {each for each in _private(body) if not each.dims and each not in pinned})
    facts = Divergence(body, LANE, _private(body))
    while any(isinstance(stmt, Do) and stmt.index in facts.varying for stmt in _in_simd(body, facts)):
        body = facts.counted_apart(body)
        facts = Divergence(body, LANE, _private(body))
    arrays = [each for each in mentioned(body) if each in facts.varying and each.dims]
    if any(constant_size(each) is None for each in arrays) or sum(map(bytes_of, arrays)) * vec_len > MAX_STACK:
        raise StaysScalar("its local arrays are too large to copy for each lane, or have no constant size")
    changed = {stmt.target.root for stmt in statements(body) if isinstance(stmt, Assign)}
    code = Straight(facts, kernel.captures, owned, changed, result.notes, tables, result.fast)
    Masking(code).sequence(body, Mask())
    if len(statements(code.pieces)) > max(MAX_WIDENED, 4 * len(statements([kernel.loop]))):
        raise StaysScalar("it has so many branches that their masks would cost more than the work")
    return allocate_lanes(fuse(without_dead_code(tuple(code.pieces))), facts.varying, vec_len)


def _private(body: Body) -> set[Variable]:
    return {each for stmt in statements(body) if isinstance(stmt, Forget) for each in stmt.variables}


def _in_simd(body: Body, facts: Divergence) -> set[Stmt]:
    return set(statements(body)) - set(statements(facts.per_lane))
