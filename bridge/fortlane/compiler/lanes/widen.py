"""The vector-length form of a kernel."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.accumulation import are_distinct
from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.analysis.roles import Roles, classify
from fortlane.compiler.gfortran_rules.complex_arithmetic import with_complex_parts
from fortlane.compiler.ir import INTEGER, Assign, Attr, Body, Do, If, Lanes, Origin, Path, Repeat, Stmt, Variable, ref
from fortlane.compiler.ir.fold import all_of, constant_bounds, constant_size, has_varying_size, integer, trips
from fortlane.compiler.ir.walk import (
    inputs,
    loads,
    map_bodies,
    mentioned,
    passed_by_address,
    reads,
    relabelled,
    replaced,
    rewrite_all,
    statements,
    subexpressions,
    substitute,
    transform,
    written,
)
from fortlane.compiler.lanes.common_subexpressions import with_values_reused
from fortlane.compiler.lanes.compaction import Compaction
from fortlane.compiler.lanes.conditions import with_integer_flags, without_short_circuits
from fortlane.compiler.lanes.divergence import Divergence, private_in
from fortlane.compiler.lanes.fusion import fuse
from fortlane.compiler.lanes.gathers import Tables
from fortlane.compiler.lanes.if_conversion import with_selects
from fortlane.compiler.lanes.index_ranges import Reach
from fortlane.compiler.lanes.live_ranges import split_webs
from fortlane.compiler.lanes.masks import Masking
from fortlane.compiler.lanes.operations import EXACT, LANE, Maths, register_bytes
from fortlane.compiler.lanes.privates import privatise, promote
from fortlane.compiler.lanes.searches import with_blocked_searches
from fortlane.compiler.lanes.statements import Mask, Memory, StatementWidener
from fortlane.compiler.lanes.storage import allocate_lanes
from fortlane.compiler.lanes.strip_mining import Strips
from fortlane.compiler.lanes.visiting_order import IS_ORDERED, Locality, with_listed_lanes
from fortlane.compiler.scalarise.inline.arguments import bytes_of
from fortlane.compiler.scalarise.outline.kernel import Kernel, tidied
from fortlane.compiler.scalarise.outline.scatters import with_stamps, without_strategies
from fortlane.errors import Location

MAX_PRIVATE = 512  # elements of one private array that each lane gets a copy of
MAX_WIDENED = 15_000  # statements; masks that swell a kernel past this also take minutes to compile
MAX_OPERANDS = 2000  # and operations, in one statement; the vectoriser takes minutes for many more
MAX_STACK = 2**20  # bytes of all the lanes' private arrays
MAX_ORIGIN = 2**29  # elements from subscripts of zero to the first element of an array
WHOLE_ROW = 2**20
SHORT_LOOP = 32  # trips of an inner loop that runs one register at a time


class StaysScalar(Exception):
    """Why a loop cannot be widened."""


@dataclass
class Widened:
    """`notes` gives, for each source line, why it runs per lane; an empty reason marks SIMD.

    `gathered` arrays are reached by 32-bit offsets. `scalar` says why a loop was not widened. Of the `loops` that
    were, `cost` is the work of one iteration, and `saved` what lanes spare it. `keys` gives the keys of `locality`.
    """

    body: Body = ()
    notes: dict[Location, set[str]] = field(default_factory=dict)
    gathered: set[Variable] = field(default_factory=set)
    scalar: dict[Location, str] = field(default_factory=dict)
    loops: list[Do] = field(default_factory=list)
    cost: int = 0
    saved: int = 0
    locality: Locality | None = None
    keys: Body = ()


def widen(kernel: Kernel, vec_len: int, maths: Maths = EXACT, apart: Collection[Location] = ()) -> Widened:
    """Lanes go along the innermost loop of a nest. Each loop of the nest must be safe in its own right."""
    result = Widened()

    def visit(stmt: Stmt) -> Body:
        serial = with_stamps((stmt,), kernel.stamps)
        if not isinstance(stmt, Do) or not (stmt is kernel.loop or kernel.is_nested(stmt)):
            return descend(stmt) if any(map(kernel.is_nested, statements([stmt]))) else serial
        loop, outer = with_outer_values(stmt)
        own = {twin: variable for variable, twin in outer.items()}
        try:
            roles = kernel.roles if stmt is kernel.loop else _inner_roles(loop, kernel)
            if any(map(kernel.is_nested, statements(stmt.body))):
                return descend(stmt)
            elsewhere = set(statements([kernel.loop])) - set(statements(stmt.body))
            needed = {outer.get(variable, variable) for other in elsewhere for variable in reads(other)} | set(
                kernel.stamps
            )
            widening = _Widening(loop, roles, kernel, needed, vec_len, maths, apart, result)
            lanes = widening.strips()
        except StaysScalar as reason:
            result.scalar[stmt.at] = str(reason)
            return serial
        result.loops.append(stmt)
        if locality := widening.locality:
            keys = replaced((kernel.loop,), {stmt: substitute((locality.keys(widening.reach),), own)})
            result.locality, result.keys = locality, keys
        checked = stmt is kernel.loop or not roles.guards
        return substitute(lanes if checked else (If(stmt.at, all_of(roles.guards.values()), lanes, serial),), own)

    def descend(stmt: Stmt) -> Body:
        stamps = with_stamps((replace(stmt, body=()),), kernel.stamps)[:-1] if isinstance(stmt, Do) else ()
        return *stamps, map_bodies(stmt, lambda body: tuple(new for stmt in body for new in visit(stmt)))

    nest = visit(kernel.loop)
    result.body += nest
    return result


def with_outer_values(loop: Do) -> tuple[Do, dict[Variable, Variable]]:
    """To an inner loop, the scratch variables of the iteration around it are shared ones."""
    fresh = private_in(loop.body)
    around = (variable for variable in mentioned([loop]) if variable.is_scratch and variable not in fresh)
    outer = {variable: replace(variable, origin=Origin.OUTER) for variable in around}
    (twin,) = substitute((loop,), outer)
    assert isinstance(twin, Do)
    return twin, outer


def _inner_roles(loop: Do, kernel: Kernel) -> Roles:
    if any(variable.origin is Origin.OUTER and variable.has(Attr.DRAW_COUNTER) for variable in written(loop.body)):
        raise StaysScalar("its iterations draw in turn from the stream of the outermost loop")
    return classify(loop, kernel.source.entry, outermost=False)


@dataclass
class _Widening:
    """Of one innermost loop. `needed` holds the variables whose values matter after it."""

    loop: Do
    roles: Roles
    kernel: Kernel
    needed: set[Variable]
    vec_len: int
    maths: Maths
    apart: Collection[Location]
    result: Widened

    def __post_init__(self) -> None:
        loop, roles, kernel = self.loop, self.roles, self.kernel
        _check_sums(loop, roles, kernel)
        if loop.index.type.kind < INTEGER.kind:
            raise StaysScalar(f"the distance between two values of its index `{loop.index.name}` may overflow its kind")
        if any(len(subexpressions(stmt)) > MAX_OPERANDS for stmt in statements(loop.body)):
            raise StaysScalar(f"one statement has over {MAX_OPERANDS} operands and operations")
        for array in filter(has_varying_size, private_in(loop.body)):
            raise StaysScalar(f"the size of its temporary array `{array.name}` may differ between iterations")
        present = set(mentioned(loop.body))
        for array in filter(_has_far_bounds, mentioned(loop.body)):
            raise StaysScalar(f"the bounds of `{array.name}` are too large for 32-bit offsets")
        self.private = [path for path in roles.having("private") if path[0] in present]
        for path in self.private:
            if len(path) > 1 or not 0 < (constant_size(path[0]) or 0) <= MAX_PRIVATE:
                raise StaysScalar(f"the private array `{path[0].name}` is too large to copy for each lane")
            shared = path[0].origin is not Origin.OUTER and path[0] not in kernel.copies
            loop = privatise(loop, path[0], roles.of[path], shared or path[0] in self.needed)
        promised = {path for found in (roles, kernel.roles) for path, role in found.of.items() if role.promised}
        # SIMD code may store to these, since no two lanes or threads meet in them.
        self.owned = {*roles.having("per-iteration"), *roles.having("appended")} - promised - set(kernel.scatters)
        loop = replace(loop, body=tidied(loop.body, ())) if self.private else loop
        self.reach = Reach(loop, streamed=kernel.source.entry.kind == "LOOP_OP" and bool(kernel.source.nest))
        self.promoted = promote(loop, {path for path in self.owned if path[0] not in kernel.stamps}, self.reach)
        self.locality = self._locality()

    def _locality(self) -> Locality | None:
        kernel, roles = self.kernel, self.roles
        is_whole = not kernel.source.nest or kernel.source.entry.kind == "PARTICLE_OP"
        settled = {path[0] for path in self.private if not roles.of[path].inherits}
        if not is_whole or kernel.roles.appends.deferred or not settled.issuperset(kernel.stamps):
            return None
        if kernel.source.nest and (roles.guards or any(path[0] not in kernel.copies for path in self.private)):
            return None
        tables = {path[0] for path in (*kernel.roles.having("uniform"), *kernel.scatters)}
        plain = replace(self.promoted, body=without_strategies(self.promoted.body, kernel.scatters))
        locality = Locality(plain, tables, set(kernel.scatters))
        return locality if locality.gathers else None

    def _width(self) -> int:
        """A short loop runs one register at a time, so that its values can stay in registers."""
        loop = self.loop
        count = integer(trips(loop.first, loop.last, loop.step)) or 0
        widest = max(
            (variable.type.kind for variable in mentioned(loop.body) if variable.type.base == "real"), default=4
        )
        width = min(register_bytes() // min(widest, 8), count, self.vec_len)
        return width if 1 < count <= SHORT_LOOP and count % width == 0 else self.vec_len

    def strips(self) -> Body:
        loop, kernel, index = self.promoted, self.kernel, ref(self.loop.index)
        strips = Strips(loop, self._width(), bool(kernel.log.sites), bool(self.locality))
        body = rewrite_all(with_stamps(loop.body, kernel.stamps), lambda e: strips.position if e == index else e)
        tables = Tables(loop.at, 4 * strips.width < register_bytes() <= 8 * strips.width, self.result.gathered)
        vector = self._one_vector(body, strips, tables)
        if strips.width == self.vec_len and _is_one_loop(vector):
            strips.width = WHOLE_ROW  # no value leaves its one loop, so no array limits the lanes
        after = (strips.index_afterwards,) if loop.index in self.needed else ()
        whole = strips.around(vector, self.reach, with_stamps(relabelled(self.loop.body), kernel.stamps))
        prelude = tuple(tables.finished())
        if not any(variable.origin is Origin.OUTER for variable in mentioned(prelude)):
            self.result.body, prelude = (*self.result.body, *prelude), ()
        return *prelude, *whole, *with_stamps(after, kernel.stamps)

    def _one_vector(self, body: Body, strips: Strips, tables: Tables) -> Body:
        kernel, result = self.kernel, self.result
        accumulated = {*self.roles.having("accumulated"), *kernel.scatters}
        body, facts = _prepared(with_blocked_searches(body, LANE), accumulated, self.maths, strips.width)
        _check_updates_are_whole(body, accumulated)
        changed = {stmt.target.root for stmt in statements(body) if isinstance(stmt, Assign)}
        lasting = {*(path[0] for path in self.private), *kernel.stamps.values()}
        listed = kernel.stamps | {stamp: stamp for stamp in kernel.stamps.values()} if self.locality else {}
        memory = Memory(changed, self.owned, kernel.scatters, lasting, listed)
        code = StatementWidener(facts, kernel.captures, memory, result.notes, tables, self.maths)
        Masking(code).sequence(body, Mask())
        if len(statements(code.pieces)) > max(MAX_WIDENED, 4 * len(statements([kernel.loop]))):
            raise StaysScalar("it has so many branches that their masks would cost more than the work")
        pieces = without_dead_code(tuple(code.pieces))
        pieces = with_listed_lanes(pieces, strips.done, self.vec_len, facts.varying) if self.locality else pieces
        fused = fuse(pieces, self.apart)
        unordered = transform(fused, lambda s: s.otherwise if isinstance(s, If) and s.test == IS_ORDERED else [s])
        self._count(with_blocked_searches(self.promoted.body, self.loop.index), unordered)
        compacted = Compaction(facts.varying, {*self.owned, *kernel.scatters}, strips.width).of(fused)
        return allocate_lanes(compacted, facts.varying, strips.width)

    def _count(self, scalar: Body, vector: Body) -> None:
        """The updates of a scatter cost the same in both forms."""
        scatters = self.kernel.scatters
        before, after = (cost(without_strategies(body, scatters, plain=False)) for body in (scalar, vector))
        self.result.cost += cost(without_strategies(scalar, scatters))
        self.result.saved += before - after


def _prepared(body: Body, accumulated: Collection[Path], maths: Maths, width: int) -> tuple[Body, Divergence]:
    """Scalar code in the form that masking needs, and which of its values differ between lanes."""
    pinned = {path[0] for path in passed_by_address(body)}
    body = with_complex_parts(without_short_circuits(body, accumulated), private_in(body) - pinned, maths.fast)
    body = with_values_reused(without_dead_code(with_integer_flags(body)))
    body = split_webs(body, {variable for variable in private_in(body) if not variable.dims and variable not in pinned})
    body = without_dead_code(with_selects(body, Divergence(body, LANE, private_in(body))))
    facts = Divergence(body, LANE, private_in(body))
    while any(isinstance(stmt, Do) and stmt.index in facts.varying for stmt in _in_simd(body, facts)):
        body = facts.counted_apart(body)
        facts = Divergence(body, LANE, private_in(body))
    arrays = [variable for variable in mentioned(body) if variable in facts.varying and variable.dims]
    if any(constant_size(array) is None for array in arrays) or sum(map(bytes_of, arrays)) * width > MAX_STACK:
        raise StaysScalar("its local arrays are too large to copy for each lane, or have no constant size")
    return body, facts


def _check_sums(loop: Do, roles: Roles, kernel: Kernel) -> None:
    """Lanes reorder the terms of a sum, which is allowed only for the sums of the whole nest."""
    for path in roles.having("accumulated"):
        updates = [stmt for stmt in statements(loop.body) if isinstance(stmt, Assign) and stmt.target.path == path]
        looped = (stmt for stmt in statements(loop.body) if isinstance(stmt, Do | Repeat))
        in_order = len(updates) == 1 and not any(updates[0] in statements([each]) for each in looped)
        if path not in kernel.scatters and path[-1].type.base != "integer" and not in_order:
            raise StaysScalar(f"lanes would add the terms of `{path[0].name}` in another order")


def _check_updates_are_whole(body: Body, accumulated: Collection[Path]) -> None:
    """If a rewrite parted the read of an accumulated target from its store, all lanes would read the old value."""
    updates = {stmt for stmt in statements(body) if isinstance(stmt, Assign) and stmt.target.path in accumulated}
    targets = {stmt.target for stmt in updates}
    others = (expr for stmt in statements(body) if stmt not in updates for expr in inputs(stmt))
    for read in (read for expr in others for read in loads(expr) if read.path in accumulated):
        if any(target.path == read.path and not are_distinct(target, read) for target in targets):
            raise StaysScalar(f"lanes would not see one another's updates of `{read.root.name}`")


def _has_far_bounds(array: Variable) -> bool:
    origin, stride = 0, 1
    for lower, upper in constant_bounds(array) or ():
        origin, stride = origin + abs(lower) * stride, stride * (upper - lower + 1)
    return origin > MAX_ORIGIN


def _is_one_loop(vector: Body) -> bool:
    arrays = any(variable.dims and variable.is_scratch for variable in mentioned(vector))
    return len(vector) == 1 and isinstance(vector[0], Lanes) and vector[0].simd and not arrays


def _in_simd(body: Body, facts: Divergence) -> set[Stmt]:
    return set(statements(body)) - set(statements(facts.per_lane))
