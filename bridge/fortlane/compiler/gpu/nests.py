"""Collapse the loops of a nest into one loop over items, through which all threads stride."""

from __future__ import annotations

from dataclasses import dataclass

from fortlane.compiler.analysis.roles import Roles, classify
from fortlane.compiler.analysis.speculation import is_invariant
from fortlane.compiler.gpu.given import ITEM, ITEMS, ORDER, ORDERED, ROUND, THREAD, THREADS, TRIPS
from fortlane.compiler.ir import INTEGER, OFFSET, Const, Expr, Origin, ref, scratch
from fortlane.compiler.ir.fold import ONE, ZERO, apply, chain, convert, minus, plus, times, trips
from fortlane.compiler.ir.statements import Assign, Body, Defer, Do, If, Repeat, Stmt
from fortlane.compiler.ir.walk import reads, replaced, statements, target_of, written
from fortlane.compiler.scalarise.outline.capture import with_outer_values
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.errors import UnsafeKernelError


@dataclass(frozen=True)
class Nest:
    """The loops of a kernel that are spread over the threads."""

    loops: list[Do]  # the outermost first
    roles: Roles  # those in the innermost loop
    lanes: int | None  # the width of a container's structures, and None for any other nest

    @classmethod
    def of(cls, loop: Do, kernel: Kernel, lanes: int | None) -> Nest:
        """Return the deepest nest from this loop whose iterations are all independent."""
        loops, roles = [loop], kernel.roles
        while (inner := _only_inner(loops[-1], kernel)) and (lanes or _is_uniform(inner, loop)):
            if not (found := _independent(inner, kernel)):
                break
            loops, roles = [*loops, inner], found
        return cls(loops, roles, lanes)

    @property
    def width(self) -> int | None:
        """The number of items for each trip of the outermost loop, if the host can know it."""
        return 1 if len(self.loops) == 1 else self.lanes

    def over_items(self, innermost: Body, start: Body = (), ordered: bool = False) -> Body:
        """Return all of a thread's work. `start` begins each item, and `innermost` is the innermost loop's body."""
        at = self.loops[0].at
        extents = [ref(scratch(f"{loop.index.name}_extent", OFFSET)) for loop in self.loops[1:]]
        places = [ref(scratch(f"{loop.index.name}_place", OFFSET)) for loop in self.loops]
        # An inner loop that makes no trip still gets one item, which runs the statements around it.
        sizes = [Const(self.lanes) if self.lanes else apply("max", _trips(loop), ONE) for loop in self.loops[1:]]
        visit = ref(scratch("visit", OFFSET))
        item: list[Stmt] = [Assign(at, ROUND, plus(ROUND, ONE)), Assign(at, ITEM, visit)]
        if ordered:
            item.append(If(at, apply("/=", ORDERED, ZERO), (Assign(at, ITEM, ref(ORDER, visit)),)))
        item.append(Assign(at, places[0], ITEM))
        for place, extent in reversed(list(zip(places[1:], extents, strict=True))):
            item.append(Assign(at, place, apply("mod", places[0], extent)))
            item.append(Assign(at, places[0], apply("/", places[0], extent)))
        body = innermost
        for outer, inner, place in reversed(list(zip(self.loops, self.loops[1:], places[1:], strict=False))):
            one_trip = If(inner.at, apply("<", place, _trips(inner)), (_index_at(inner, place), *body))
            after = [] if inner.index.is_scratch else [_index_at(inner, apply("max", _trips(inner), ZERO))]
            body = replaced(outer.body, {inner: (one_trip, *after)})
        item += [*start, _index_at(self.loops[0], places[0]), *body]
        return (
            *(Assign(at, extent, size) for extent, size in zip(extents, sizes, strict=True)),
            Assign(at, ITEMS, chain("*", [TRIPS, *extents])),
            Assign(at, ROUND, Const(0, INTEGER)),
            Do(at, visit.root, THREAD, minus(ITEMS, ONE), THREADS, tuple(item)),
        )


def _trips(loop: Do) -> Expr:
    return trips(*(convert(expr, OFFSET) for expr in loop.bounds))


def _index_at(loop: Do, place: Expr) -> Assign:
    return Assign(loop.at, ref(loop.index), convert(apply("+", loop.first, times(place, loop.step)), loop.index.type))


def _only_inner(outer: Do, kernel: Kernel) -> Do | None:
    """Return the one loop of the nest within `outer`, if every thread can repeat the statements around it."""
    everything = statements(outer.body)
    inner = next((stmt for stmt in everything if isinstance(stmt, Do) and kernel.is_nested(stmt)), None)
    if inner is None:
        return None
    inside, changed = set(statements([inner])), written([inner])
    for stmt in (stmt for stmt in everything if stmt not in inside):
        if isinstance(stmt, Do | Repeat) and (kernel.is_nested(stmt) or inner in statements([stmt])):
            return None
        target = target_of(stmt)
        if target and (target.root in changed or not (target.root.is_scratch or target.root in kernel.copies)):
            return None
        if isinstance(stmt, Defer) or reads(stmt) & changed:
            return None
    return inner


def _is_uniform(inner: Do, outermost: Do) -> bool:
    changing = written([outermost])
    return all(is_invariant(bound, changing) for bound in inner.bounds) and isinstance(inner.step, Const)


def _independent(inner: Do, kernel: Kernel) -> Roles | None:
    """Return the roles in an inner loop, if its iterations are independent without any run-time test."""
    try:
        roles = classify(with_outer_values(inner)[0], kernel.source.entry, outermost=False)
    except UnsafeKernelError:
        return None
    for path, role in roles.of.items():
        if role.kind == "accumulated" and path not in kernel.scatters:
            return None
        if role.kind == "private" and not (path[0].origin is Origin.OUTER or path[0] in kernel.copies):
            return None
        if role.is_cache:
            return None
        # Each thread has a copy of its own, so no iteration may build on what another has left there.
        if role.inherits and not (path in kernel.roles.of and kernel.roles.of[path].inherits):
            return None
    return None if roles.guards else roles
