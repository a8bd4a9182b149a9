"""The forms of a kernel on SIMD lanes: which loops they take, and the strip mining of each into blocks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.analysis.cost import chunk_length, cost
from fortlane.compiler.analysis.pointers import may_alias
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.roles import Roles, classify
from fortlane.compiler.gfortran_rules.arithmetic import with_constants_named, with_powers_lowered
from fortlane.compiler.gfortran_rules.complex_arithmetic import whole_path, with_complex_parts
from fortlane.compiler.ir import (
    INTEGER,
    OFFSET,
    TRUE,
    Accumulate,
    Apply,
    Assign,
    Attr,
    Body,
    Const,
    Declare,
    Defer,
    Do,
    Exit,
    Expr,
    If,
    Label,
    Origin,
    Path,
    Ref,
    Stmt,
    Variable,
    held,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, all_of, apply, chain, convert, integer, minus, plus, times, trips
from fortlane.compiler.ir.shapes import bounds_of, constant_size, has_unknown_size, has_varying_size, sizeof
from fortlane.compiler.ir.walk import (
    declared,
    escapes,
    expressions_in,
    find_all,
    header,
    loops_in,
    map_bodies,
    mentioned,
    reads,
    references,
    replaced,
    rewrite_all,
    statements,
    subexpressions,
    substitute,
    transform,
    variables,
    written,
)
from fortlane.compiler.lanes.columns import within_columns
from fortlane.compiler.lanes.conditions import without_short_circuits
from fortlane.compiler.lanes.foreign import Limits
from fortlane.compiler.lanes.groups import find_walks
from fortlane.compiler.lanes.passes import Vector
from fortlane.compiler.lanes.privates import privatise
from fortlane.compiler.lanes.storage import Storage
from fortlane.compiler.lanes.target import BLOCK, CLOCK, LANE, LANES, StaysScalar, Target
from fortlane.compiler.lanes.visiting_order import IS_ORDERED, KEYS, VISITS, Locality
from fortlane.compiler.scalarise.outline.capture import with_outer_values
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.compiler.scalarise.outline.scatters import CHUNK, with_accumulations, with_stamps
from fortlane.compiler.scalarise.outline.strategies import with_foreign_strategies
from fortlane.compiler.scalarise.promotion import promote
from fortlane.compiler.scalarise.scalar_replacement import simplify_and_split
from fortlane.errors import Location, UnsafeKernelError

VARIANTS = ("outer", "groups", "inner")
MAX_CACHED = 64
MAX_OPERANDS = 2000  # and operations, in one statement
FEWEST_LANES = 4  # in a vector, since it must hold the longest row
SHORTEST_INNER = 16  # trips of a loop that might take the lanes from the loop around it


@dataclass
class Variant:
    """One way to run a chunk of the loop on lanes."""

    name: str  # one of VARIANTS, or "keys"
    width: int  # the lanes in one vector
    prefetches: bool = True  # whether its loops may be long enough for that
    body: Body = ()
    storage: Storage = field(default_factory=Storage)
    loops: list[Do] = field(default_factory=list)  # those that have lanes
    scalar: dict[Location, str] = field(default_factory=dict)  # why each of the others has none
    unordered_sums: set[Path] = field(default_factory=set)  # the shared sums that each lane may keep for itself
    locality: Locality | None = None
    keys: Variant | None = None  # finds the keys by which the driver may sort the iterations

    def copies(self, variable: Variable) -> int:
        """Return how many lanes have their own copy of a variable at one time, or 1 if they share it."""
        return 1 if variable not in self.storage.varying else BLOCK if variable in self.storage.slots else self.width

    def free_term(self, stmt: Assign) -> Expr | None:
        """Return what a statement adds to its target, if the terms may be added in any order."""
        found, of = accumulation(stmt), stmt.target.type
        if not found or found.operation != "sum" or any(term.type != of for _, term in found.terms):
            return None
        is_free = of.base == "integer" or whole_path(stmt.target) in self.unordered_sums
        return chain("+", found.signed_terms(of)) if is_free else None

    def scratch_bytes(self) -> Expr:
        """Return the memory of one thread's scratch arrays, in terms that are known when the loop starts."""
        arrays = (v for v in mentioned(self.body) if v.is_scratch and v.dims and not has_varying_size(v))
        total = Poly()
        for array in arrays:
            extents = (apply("max", convert(trips(*ends), OFFSET), ZERO) for ends in bounds_of(ref(array)))
            if all(found.root.origin is not Origin.OUTER for bound in array.bounds for found in references(bound)):
                total += polynomial(chain("*", extents)) * (self.copies(array) * (sizeof(array.type) or 0))
        return total.expression(OFFSET)


def widen(kernel: Kernel, target: Target, vectorise: Callable[[Vector], Vector]) -> list[Variant]:
    """Return the variants that are worth trying. The first has lanes on the loop that the manifest names, if any."""
    inner = None if kernel.source.nest else _Widener(kernel, target, vectorise, "inner").variant()
    if inner and inner.loops and chunk_length(kernel.loop):
        return [inner]  # lanes over the chunks would be far apart in every array
    variants = [_Widener(kernel, target, vectorise, "outer").variant()]
    if variants[0].locality and variants[0].locality.is_grouped:
        variants.append(_Widener(kernel, target, vectorise, "groups").variant())
    variants += [inner] if inner and inner.loops else []
    return [variant for variant in variants if variant.name == target.variant] or variants


def _fixed_trips(kernel: Kernel) -> int | None:
    """Return the most trips of the innermost loops of a nest, if they are constants."""
    nested = [stmt for stmt in find_all(kernel.loop.body, Do) if kernel.is_nested(stmt)]
    innermost = (loop for loop in nested if not any(map(kernel.is_nested, statements(loop.body))))
    counts = [integer(trips(*loop.bounds)) for loop in innermost]
    return max(filter(None, counts)) if counts and all(counts) else None


def _width(kernel: Kernel, target: Target, is_grouped: bool) -> int:
    """Return the lanes of one register of the commonest reals. At least 8 hide latency, but groups seldom fill them."""
    parts = (expr for expr in expressions_in(kernel.loop.body) if isinstance(expr, Apply))
    kinds = Counter(min(expr.type.kind, 8) for expr in parts if expr.type.base in ("real", "complex"))
    size, most = 8 if 4 * kinds[8] > kinds[4] else 4, _fixed_trips(kernel) or BLOCK
    wanted = max(target.machine.register_bytes // size, FEWEST_LANES if is_grouped else 2 * FEWEST_LANES)
    return target.width or max(min(wanted, 1 << (most - 1).bit_length()), FEWEST_LANES)


class _Widener:
    """Makes one variant. The code around its widened loops stays scalar."""

    def __init__(self, kernel: Kernel, target: Target, vectorise: Callable[[Vector], Vector], name: str) -> None:
        self.kernel, self.target, self.vectorise = kernel, target, vectorise
        self.made = Variant(name, _width(kernel, target, name == "groups"), _fixed_trips(kernel) is None)
        self._runs_along = partial(_runs_along_arrays, in_chunk=bool(chunk_length(kernel.loop)))
        self._widened: dict[Label, Body] = {}  # an Exit with this label stands for each, while the rest is lowered

    def variant(self) -> Variant:
        kernel, made = self.kernel, self.made
        if made.name == "inner" and not self._pays_within():
            return made
        body = self._visit(kernel.loop)
        made.body = self._lowered(body) if made.loops else ()
        return made

    def keys(self, stmt: Do, locality: Locality, outer: Mapping[Variable, Variable]) -> Variant:
        """Return the kernel with the loop `stmt` replaced by the search for its keys."""
        (loop, counted), label = locality.keys(), Label("widened")
        self.made.storage.outer |= outer
        self._widened[label] = self._in_blocks(loop, {(KEYS,)}, False, False)
        self.made.body = self._lowered(replaced((self.kernel.loop,), {stmt: (Exit(stmt.at, label), counted)}))
        return self.made

    def _lowered(self, body: Body) -> Body:
        """Prepare the scalar code for the emitter, and put the widened loops in their places."""
        kernel, fast = self.kernel, self.target.fast
        body = with_constants_named(without_short_circuits(with_foreign_strategies(body, kernel, ref(CLOCK))))
        body = Limits(self.target).hoisted(with_powers_lowered(with_complex_parts(body, (), fast), fast))
        return transform(body, lambda s: self._widened.get(s.label, (s,)) if isinstance(s, Exit) else (s,))

    def _pays_within(self) -> bool:
        """Return whether long inner loops, which run along arrays, hold most of the work."""
        loops = list(filter(self._runs_along, find_all(self.kernel.loop.body, Do)))
        rest = replaced(self.kernel.loop.body, dict.fromkeys(loops, ()))
        return bool(loops) and 2 * cost(rest) < cost(self.kernel.loop.body)

    def _visit(self, stmt: Stmt) -> Body:
        kernel, is_inner = self.kernel, self.made.name == "inner"
        if isinstance(stmt, Do) and is_inner and stmt is not kernel.loop and self._runs_along(stmt):
            with suppress(StaysScalar, UnsafeKernelError):
                return self._on_lanes(stmt)
        elif isinstance(stmt, Do) and not is_inner and (stmt is kernel.loop or kernel.is_nested(stmt)):
            try:
                if not any(map(kernel.is_nested, statements(stmt.body))):
                    return self._on_lanes(stmt)
                self._roles(stmt, with_outer_values(stmt)[0])  # each loop of a nest must be safe in its own right
            except StaysScalar as reason:
                self.made.scalar[stmt.at] = str(reason)
                return with_stamps((stmt,), kernel.stamps)
        *stamps, _ = with_stamps((header(stmt),), kernel.stamps)
        return *stamps, map_bodies(stmt, lambda body: tuple(new for inner in body for new in self._visit(inner)))

    def _roles(self, stmt: Do, loop: Do) -> Roles:
        if stmt is self.kernel.loop:
            return self.kernel.roles
        if any(variable.origin is Origin.OUTER and variable.has(Attr.DRAW_COUNTER) for variable in written(loop.body)):
            raise StaysScalar("its iterations draw in turn from the stream of the outermost loop")
        is_named = self.kernel.is_nested(stmt)  # the manifest's promises are about the loops that it names
        entry = (
            self.kernel.source.entry
            if is_named
            else replace(self.kernel.source.entry, private=(), independent=(), cache=())
        )
        return classify(loop, entry, False, is_named or may_alias(stmt, self.kernel.source.callees))

    def _on_lanes(self, stmt: Do) -> Body:
        kernel, made, label = self.kernel, self.made, Label("widened")
        head, is_right, simpler = within_columns(stmt) if made.name == "inner" else ((), TRUE, stmt)
        loop, outer = with_outer_values(simpler)
        roles, own = self._roles(stmt, loop), {twin: variable for variable, twin in outer.items()}
        _check(loop, roles, kernel, self.target)
        elsewhere = set(statements([kernel.loop])) - set(statements(stmt.body))
        needed = {outer.get(variable, variable) for other in elsewhere for variable in reads(other)} | set(
            kernel.stamps
        )
        private = [path[0] for path in roles.having("private") if path[0] in mentioned(loop.body)]
        for variable in private:
            is_shared = variable.origin is not Origin.OUTER and variable not in kernel.copies
            role = roles.of[variable,]
            is_read_again = role.outlasts_run and stmt is not kernel.loop
            loop = privatise(loop, variable, role, is_shared or is_read_again or variable in needed)
        loop = replace(loop, body=simplify_and_split(loop.body, ())) if private else loop
        _check_sizes(loop, own)
        promised = {path for found in (roles, kernel.roles) for path, role in found.of.items() if role.promised}
        owned = {*roles.having("per-iteration"), *roles.having("appended")} - promised - set(kernel.scatters)
        owned = {path for path in owned if path[0] not in kernel.stamps}
        in_order = [path for path in roles.having("accumulated") if path not in kernel.scatters]
        loop = replace(loop, body=with_accumulations(loop.body, in_order)) if in_order else loop
        locality = self._locality(promote(loop, owned), roles, private)
        loop = locality.loop if locality else promote(loop, owned, partial(_is_adjacent, index=loop.index))
        loop = _promoted_within(loop, owned)
        self._widened[label] = self._in_blocks(loop, owned, locality is not None, loop.index in needed)
        made.storage.outer |= own
        made.loops.append(stmt)
        sums = {stmt.target.path for stmt in find_all(loop.body, Accumulate)}.intersection(kernel.scatters)
        made.unordered_sums.update(path for path in sums if self.target.fast or not _is_once(loop, path))
        if locality:
            made.locality, made.keys = (
                locality,
                _Widener(kernel, self.target, self.vectorise, "keys").keys(stmt, locality, own),
            )
        if stmt is kernel.loop or not (roles.guards or head):
            return (Exit(stmt.at, label),)
        # The serial loop needs temporaries of its own, since the others now have a copy for each lane.
        serial = substitute((stmt,), {variable: replace(variable) for variable in declared(stmt.body)})
        test = all_of([is_right, *roles.guards.values()])
        checked = If(stmt.at, test, (Exit(stmt.at, label),), with_stamps(serial, kernel.stamps))
        return *head, *substitute((checked,), own)

    def _locality(self, loop: Do, roles: Roles, private: Collection[Variable]) -> Locality | None:
        kernel = self.kernel
        is_whole = self.made.name != "inner" and (not kernel.source.nest or kernel.source.entry.kind == "PARTICLE_OP")
        settled = {variable for variable in private if not roles.of[variable,].inherits}
        if not is_whole or kernel.roles.appends.deferred or not settled.issuperset(kernel.stamps):
            return None
        if kernel.source.nest and (roles.guards or any(variable not in kernel.copies for variable in private)):
            return None
        tables = {path[0] for path in (*kernel.roles.having("uniform"), *kernel.scatters)}
        numbered = Declare(loop.at, (loop.index,)), Assign(loop.at, ref(loop.index), ref(LANE))
        walks = find_walks(loop.body, (*numbered, *loop.body))
        locality = Locality(loop, tables, set(kernel.scatters), next((walk.first for walk in walks), None))
        return locality if locality.gathers else None

    def _in_blocks(self, loop: Do, owned: Collection[Path], may_be_listed: bool, keeps_index: bool) -> Body:
        """Return the loop over the blocks of iterations."""
        kernel, made, at, index = self.kernel, self.made, loop.at, ref(loop.index)
        head: list[Stmt] = []
        step = loop.step if isinstance(loop.step, Const) else held(head, at, "step", loop.step)
        before = held(head, at, "before", minus(loop.first, step))
        all_trips = apply("max", trips(*(convert(bound, OFFSET) for bound in (loop.first, loop.last, step))), ZERO)
        done, start = ref(scratch("done", OFFSET)), ref(scratch("start", index.type))
        listed = partial(apply, "merge") if may_be_listed else lambda _, plain, __: plain
        count = held(head, at, "count", listed(convert(ref(VISITS), OFFSET), all_trips, IS_ORDERED))
        position = apply("+", start, times(convert(ref(LANE), index.type), step))
        body = rewrite_all(_with_last_values(loop.body, kernel, may_be_listed), lambda e: position if e == index else e)
        unordered, is_grouped = {*owned, *kernel.scatters}, made.name == "groups"
        vector = Vector(body, kernel, self.target, made.storage, unordered, done if may_be_listed else None, is_grouped)
        body = self.vectorise(vector).body
        passed = times(listed(Const(0, OFFSET), done, IS_ORDERED), step)
        size = BLOCK if made.storage.slots or any(isinstance(stmt, Defer) for stmt in statements(body)) else 2**20
        known = integer(all_trips)
        lanes = (
            Const(known)
            if known and known <= size and not may_be_listed
            else apply("min", minus(count, done), Const(size))
        )
        trip = (
            Assign(at, ref(LANES), convert(lanes, INTEGER)),
            Assign(at, start, convert(apply("+", convert(before, OFFSET), passed), index.type)),
            *body,
            Assign(at, ref(CLOCK), plus(plus(ref(CLOCK), ref(LANES)), ONE)),
        )
        last = Assign(at, index, convert(apply("+", before, times(plus(count, ONE), step)), index.type))
        blocks = Do(at, done.root, Const(0, OFFSET), minus(count, ONE), Const(size, OFFSET), trip)
        return (
            *self._lowered(tuple(head)),
            blocks,
            *with_stamps((last,) if keeps_index else (), kernel.stamps),
        )


def _with_last_values(body: Body, kernel: Kernel, may_be_listed: bool) -> Body:
    """Stamp each store to a copy whose last value is kept. From a list, only the latest iteration so far may store."""
    if not may_be_listed:
        return with_stamps(body, kernel.stamps)
    moment = apply("+", ref(CHUNK), apply("merge", ref(LANE), ZERO, IS_ORDERED))

    def guarded(stmt: Stmt) -> Body:
        if not isinstance(stmt, Assign) or stmt.target.root not in kernel.stamps:
            return (stmt,)
        stamp = ref(kernel.stamps[stmt.target.root], *stmt.target.indices)
        latest = Accumulate(stmt.at, stamp, apply("max", stamp, moment))
        return latest, If(stmt.at, apply("==", stamp, moment), (stmt,))

    return transform(body, guarded)


def _promoted_within(loop: Do, owned: Collection[Path]) -> Do:
    """Keep an iteration's own elements in scalars for each trip of an inner loop, if they need a gather."""

    def is_cheap(element: Ref) -> bool:
        return loop.index not in variables(*element.indices) or _is_adjacent(element, loop.index)

    def visit(stmt: Stmt) -> Body:
        return (promote(stmt, owned, is_cheap) if isinstance(stmt, Do) and not escapes(stmt.body) else stmt,)

    return replace(loop, body=transform(loop.body, visit))


def _is_adjacent(element: Ref, index: Variable) -> bool:
    """Return whether successive iterations reach successive elements."""
    if element.root.is_container:
        return True
    first, *others = (polynomial(subscript).slope(ref(index)) for subscript in element.indices)
    return len(element.parts) == 1 and first == 1 and all(slope == 0 for slope in others)


def _runs_along_arrays(loop: Do, in_chunk: bool) -> bool:
    """Return whether a loop may be long, and indexes some array first. In a chunk, `x(1, i)` counts too."""
    count, index = integer(trips(loop.first, loop.last, loop.step)), ref(loop.index)
    body = within_columns(loop)[2].body
    arrays = (part for stmt in statements(body) for found in references(stmt) for part in found.parts)
    large = (Ref((part,)).indices for part in arrays if (constant_size(part.variable) or 99) > 8)
    leading = (next((at for at in indices if not in_chunk or integer(at) is None), ZERO) for indices in large)
    return (count is None or count >= SHORTEST_INNER) and any(polynomial(first).slope(index) == 1 for first in leading)


def _is_once(loop: Do, path: Path) -> bool:
    """Return whether an iteration updates a variable in one statement, at most once. Lanes then keep its order."""
    updates = [stmt for stmt in find_all(loop.body, Assign) if stmt.target.path == path]
    looped = statements(loops_in(loop.body))
    return len(updates) == 1 and updates[0] not in looped


def _check_sizes(loop: Do, outer: Mapping[Variable, Variable]) -> None:
    """Raise StaysScalar unless the size of each scratch array is known when the outermost loop starts."""
    fresh = declared(loop.body)
    for array in (variable for variable in mentioned(loop.body) if variable in fresh):
        asked = (outer[found.root] for bound in array.bounds for found in references(bound) if found.root in outer)
        if any(map(has_varying_size, (array, *asked))):
            raise StaysScalar(f"the size of its temporary array `{array.name}` may differ between iterations")


def _check(loop: Do, roles: Roles, kernel: Kernel, target: Target) -> None:
    """Raise StaysScalar if a loop that is safe still cannot have lanes."""
    if target.without_lanes:
        raise StaysScalar(target.without_lanes)
    for path in roles.having("accumulated"):
        if path not in kernel.scatters and path[-1].type.base != "integer" and not _is_once(loop, path):
            raise StaysScalar(f"lanes would add the terms of `{path[0].name}` in another order")
    if not INTEGER.kind <= loop.index.type.kind <= OFFSET.kind:
        raise StaysScalar(f"the distance between two values of its index `{loop.index.name}` may overflow its kind")
    if any(len(subexpressions(stmt)) > MAX_OPERANDS for stmt in statements(loop.body)):
        raise StaysScalar(f"one statement has over {MAX_OPERANDS} operands and operations")
    caches = [path[0] for path, role in roles.of.items() if role.is_cache]
    if caches and any(role.inherits and path[0] in kernel.stamps for path, role in roles.of.items()):
        raise StaysScalar("lanes could leave the variables of a cache with the values of different iterations")
    if sum(constant_size(variable) or MAX_CACHED + 1 for variable in caches) > MAX_CACHED:
        raise StaysScalar(f"each lane would have to fill a cache of over {MAX_CACHED} values anew")
    for path in roles.having("private"):
        if path[0] in mentioned(loop.body) and (len(path) > 1 or has_unknown_size(path[0])):
            raise StaysScalar(f"it cannot copy the private array `{path[0].name}` for each lane")
