"""The vector-length form of a kernel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.roles import Roles, classify
from fortlane.compiler.ir import (
    INTEGER,
    Accumulate,
    Assign,
    Attr,
    Body,
    Do,
    If,
    Lanes,
    Origin,
    Repeat,
    Stmt,
    Variable,
    ref,
)
from fortlane.compiler.ir.fold import all_of, constant_bounds, integer, trips
from fortlane.compiler.ir.shapes import constant_size, has_varying_size
from fortlane.compiler.ir.walk import (
    declared,
    map_bodies,
    mentioned,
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
from fortlane.compiler.lanes.gathers import Tables
from fortlane.compiler.lanes.index_ranges import IndexRange
from fortlane.compiler.lanes.operations import Target, register_bytes
from fortlane.compiler.lanes.passes import StaysScalar, Vector
from fortlane.compiler.lanes.privates import privatise
from fortlane.compiler.lanes.searches import with_blocked_searches
from fortlane.compiler.lanes.statements import Memory
from fortlane.compiler.lanes.strip_mining import Strips
from fortlane.compiler.lanes.visiting_order import Locality
from fortlane.compiler.scalarise.outline.capture import with_outer_values
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.compiler.scalarise.outline.scatters import with_stamps
from fortlane.compiler.scalarise.outline.strategies import with_strategies
from fortlane.compiler.scalarise.promotion import promote
from fortlane.compiler.scalarise.scalar_replacement import simplify_and_split
from fortlane.errors import Location

MAX_PRIVATE = 512  # elements of one private array that each lane gets a copy of
MAX_OPERANDS = 2000  # and operations, in one statement; the vectoriser takes minutes for many more
MAX_ORIGIN = 2**29  # elements from subscripts of zero to the first element of an array
WHOLE_ROW = 2**20
SHORT_LOOP = 32  # trips of an inner loop that runs one register at a time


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


def widen(kernel: Kernel, target: Target, vectorise: Callable[[Vector], Vector]) -> Widened:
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
            widening = _Widening(loop, roles, kernel, needed, target, vectorise, result)
            lanes = widening.strips()
        except StaysScalar as reason:
            result.scalar[stmt.at] = str(reason)
            return serial
        result.loops.append(stmt)
        if locality := widening.locality:
            keys = replaced((kernel.loop,), {stmt: substitute((locality.keys(widening.index_range),), own)})
            result.locality, result.keys = locality, keys
        checked = stmt is kernel.loop or not roles.guards
        return substitute(lanes if checked else (If(stmt.at, all_of(roles.guards.values()), lanes, serial),), own)

    def descend(stmt: Stmt) -> Body:
        stamps = with_stamps((replace(stmt, body=()),), kernel.stamps)[:-1] if isinstance(stmt, Do) else ()
        return *stamps, map_bodies(stmt, lambda body: tuple(new for stmt in body for new in visit(stmt)))

    nest = visit(kernel.loop)
    result.body += with_strategies(nest, kernel)
    return result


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
    target: Target
    vectorise: Callable[[Vector], Vector]
    result: Widened

    def __post_init__(self) -> None:
        loop, roles, kernel = self.loop, self.roles, self.kernel
        _check_sums(loop, roles, kernel)
        if loop.index.type.kind < INTEGER.kind:
            raise StaysScalar(f"the distance between two values of its index `{loop.index.name}` may overflow its kind")
        if any(len(subexpressions(stmt)) > MAX_OPERANDS for stmt in statements(loop.body)):
            raise StaysScalar(f"one statement has over {MAX_OPERANDS} operands and operations")
        for array in sorted(filter(has_varying_size, declared(loop.body)), key=lambda array: array.name):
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
        loop = replace(loop, body=simplify_and_split(loop.body, ())) if self.private else loop
        self.index_range = IndexRange(loop, streamed=kernel.source.entry.kind == "LOOP_OP" and bool(kernel.source.nest))
        self.promoted = promote(loop, {path for path in self.owned if path[0] not in kernel.stamps}, self.index_range)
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
        locality = Locality(self.promoted, tables, set(kernel.scatters))
        return locality if locality.gathers else None

    def _width(self) -> int:
        """A short loop runs one register at a time, so that its values can stay in registers."""
        loop = self.loop
        count = integer(trips(loop.first, loop.last, loop.step)) or 0
        widest = max(
            (variable.type.kind for variable in mentioned(loop.body) if variable.type.base == "real"), default=4
        )
        width = min(register_bytes() // min(widest, 8), count, self.target.vec_len)
        return width if 1 < count <= SHORT_LOOP and count % width == 0 else self.target.vec_len

    def strips(self) -> Body:
        loop, kernel, index = self.promoted, self.kernel, ref(self.loop.index)
        logs = bool(kernel.log.sites) or any(scatter.can_be_logged for scatter in kernel.scatters.values())
        strips = Strips(loop, self._width(), logs, bool(self.locality))
        body = rewrite_all(with_stamps(loop.body, kernel.stamps), lambda e: strips.position if e == index else e)
        tables = Tables(loop.at, 4 * strips.width < register_bytes() <= 8 * strips.width, self.result.gathered)
        vector = self._one_vector(body, strips, tables)
        if strips.width == self.target.vec_len and _is_one_loop(vector):
            strips.width = WHOLE_ROW  # no value leaves its one loop, so no array limits the lanes
        after = (strips.index_afterwards,) if loop.index in self.needed else ()
        whole = strips.around(vector, self.index_range, with_stamps(relabelled(self.loop.body), kernel.stamps))
        prelude = tuple(tables.finished())
        if not any(variable.origin is Origin.OUTER for variable in mentioned(prelude)):
            self.result.body, prelude = (*self.result.body, *prelude), ()
        return *prelude, *whole, *with_stamps(after, kernel.stamps)

    def _one_vector(self, body: Body, strips: Strips, tables: Tables) -> Body:
        kernel, result = self.kernel, self.result
        lasting = {*(path[0] for path in self.private), *kernel.stamps.values()}
        listed = {**kernel.stamps, **{stamp: stamp for stamp in kernel.stamps.values()}} if self.locality else {}
        memory = Memory((), self.owned, kernel.scatters, lasting, listed)
        accumulated = {*self.roles.having("accumulated"), *kernel.scatters}
        vector = self.vectorise(Vector(body, kernel, self.target, strips, tables, memory, accumulated, result.notes))
        scalar = with_blocked_searches(self.promoted.body, self.loop.index)
        result.cost += cost(scalar)
        # An accumulation that has strategies costs the same in both forms.
        chosen = {path for path, scatter in kernel.scatters.items() if scatter.can_be_atomic or scatter.can_be_logged}
        result.saved += (
            cost(
                transform(
                    scalar, lambda stmt: [] if isinstance(stmt, Accumulate) and stmt.target.path in chosen else [stmt]
                )
            )
            - vector.cost
        )
        return vector.body


def _check_sums(loop: Do, roles: Roles, kernel: Kernel) -> None:
    """Lanes reorder the terms of a sum, which is allowed only for the sums of the whole nest."""
    for path in roles.having("accumulated"):
        updates = [stmt for stmt in statements(loop.body) if isinstance(stmt, Assign) and stmt.target.path == path]
        looped = (stmt for stmt in statements(loop.body) if isinstance(stmt, Do | Repeat))
        in_order = len(updates) == 1 and not any(updates[0] in statements([each]) for each in looped)
        if path not in kernel.scatters and path[-1].type.base != "integer" and not in_order:
            raise StaysScalar(f"lanes would add the terms of `{path[0].name}` in another order")


def _has_far_bounds(array: Variable) -> bool:
    origin, stride = 0, 1
    for lower, upper in constant_bounds(array) or ():
        origin, stride = origin + abs(lower) * stride, stride * (upper - lower + 1)
    return origin > MAX_ORIGIN


def _is_one_loop(vector: Body) -> bool:
    arrays = any(variable.dims and variable.is_scratch for variable in mentioned(vector))
    return len(vector) == 1 and isinstance(vector[0], Lanes) and vector[0].simd and not arrays
