"""Forwarding between locals and shared elements, so that sums and lists are seen for what they are.

`t = rho(i)`, `t = t + w` and `rho(i) = t` become `rho(i) = rho(i) + w`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from fortlane.compiler.analysis.accesses import Access, Accesses
from fortlane.compiler.analysis.accumulation import accumulation, are_distinct, same_element
from fortlane.compiler.analysis.dependence import Dependence
from fortlane.compiler.analysis.liveness import LocalLiveness
from fortlane.compiler.analysis.symbolic.counters import increment
from fortlane.compiler.ir import TRUE, Assign, Body, Do, Expr, If, Ref, Stmt, Variable, held
from fortlane.compiler.ir.fold import convert
from fortlane.compiler.ir.walk import (
    bodies,
    declared,
    escapes,
    find_all,
    has_calls,
    loads,
    loads_of,
    map_bodies,
    reads,
    references,
    remembered,
    replaced,
    replacing,
    rewrite,
    statements,
    target_of,
    transform,
    variables,
    written,
)


@dataclass(frozen=True)
class _Chain:
    """The statements through which the value of an element passes, from its load to its store."""

    updates: Mapping[Stmt, Expr] = field(default_factory=dict)  # each, with its value in terms of the element
    holders: tuple[tuple[Ref, Stmt], ...] = ()  # each local that holds the value, and the statement that last needs it
    span: Sequence[Stmt] = ()  # all from the load to the store


def with_sums_joined(loop: Do, is_kept: Callable[[Variable], bool]) -> Do:
    """Update shared elements in place, where locals only carry them. `is_kept` says which are needed after the loop."""
    local = LocalLiveness(loop, is_kept)
    assignments = find_all(loop.body, Assign)
    loaded = {load.path for stmt in assignments if local.follows(stmt.target) for load in loads(stmt.value)}
    stored = {stmt.target.path for stmt in assignments if not stmt.target.root.is_scratch} & loaded
    found = Accesses(loop.body, {path[0] for path in stored}, loop.index).by_path if stored else {}
    # Until components are captured, a callee's dummy of another rank reaches an array by one offset.
    stored = {path for path in stored if len({len(access.subscripts) for access in found[path]}) == 1}
    shared = {path for path in stored if Dependence(loop, True).independence(found[path])[0] != TRUE}
    stores = {access.stmt: access for path in shared for access in found[path] if access.is_write}
    changes: dict[Stmt, Body] = {}
    for body in (body for stmt in statements([loop]) for body in bodies(stmt)):
        for place, store in enumerate(body):
            if isinstance(store, Assign) and store in stores and not local.follows(store.target):
                changes |= _joined(body, place, stores[store], found[store.target.path], local)
    return replace(loop, body=replaced(loop.body, changes))


def with_stores_forwarded(loop: Do) -> Do:
    """Hold each value that is stored where a counter says, for the reads that follow. Those need not wait for it."""
    assignments = find_all(loop.body, Assign)
    reset = {stmt.target.root for stmt in assignments if increment(stmt) is None}
    counted = {stmt.target.root for stmt in assignments if not stmt.target.root.is_scratch} - reset
    scalars = [stmt for stmt in assignments if not stmt.target.indices and stmt.target.type.base == "integer"]
    while more := {stmt.target.root for stmt in scalars if reads(stmt) & counted} - counted:
        counted |= more

    def forwarded(body: Body) -> Body:
        result, known = list[Stmt](), dict[Expr, Expr]()
        for place, original in enumerate(body):
            usable = _unchanged(known, original) if original.BODIES else known
            (stmt,) = transform((original,), partial(_with_loads_replaced, known=usable)) if usable else (original,)
            known = _unchanged(known, stmt)
            if isinstance(stmt, Assign) and variables(*stmt.target.indices) & counted and _is_read(stmt, body[place:]):
                value = held(result, stmt.at, stmt.target.path[-1].name, convert(stmt.value, stmt.target.type))
                known[stmt.target], stmt = value, replace(stmt, value=value)
            result.append(map_bodies(stmt, forwarded))
        return tuple(result)

    return replace(loop, body=forwarded(loop.body)) if counted else loop


def _is_read(store: Assign, rest: Body) -> bool:
    target = store.target
    is_plain = target.type.base != "character" and not target.root.is_scratch and not accumulation(store)
    is_steady = target.root not in variables(*target.indices)
    return is_plain and is_steady and any(target in loads_of(stmt) for stmt in statements(rest[1:]))


def _unchanged(known: dict[Expr, Expr], stmt: Stmt) -> dict[Expr, Expr]:
    """Return the elements whose subscripts and values a statement is certain to leave as they are."""
    changed, targets = written([stmt]) | declared([stmt]), [store.target for store in find_all([stmt], Assign)]

    def lasts(element: Expr) -> bool:
        assert isinstance(element, Ref)
        others = (target for target in targets if target.path == element.path)
        return changed.isdisjoint(variables(*element.indices)) and all(are_distinct(other, element) for other in others)

    return {element: value for element, value in known.items() if lasts(element)}


def _with_loads_replaced(stmt: Stmt, known: dict[Expr, Expr]) -> list[Stmt]:
    """Replace the loads of an assignment or a test. A procedure may read past the element that it is given."""
    if isinstance(stmt, Assign) and not has_calls(stmt):
        return [replace(stmt, value=rewrite(stmt.value, replacing(known)))]
    if isinstance(stmt, If) and not has_calls(stmt):
        return [replace(stmt, test=rewrite(stmt.test, replacing(known)))]
    return [stmt]


def _joined(
    body: Body, place: int, store: Access, accesses: Sequence[Access], local: LocalLiveness
) -> dict[Stmt, Body]:
    """Return the changes that update an element in place, if a chain ends in the store at a place in a body."""
    assert isinstance(store.stmt, Assign)
    # A load may spell the same subscripts in another way.
    for element in dict.fromkeys(a.ref for a in accesses if a.subscripts == store.subscripts and not a.is_write):
        update = replace(store.stmt, target=element)
        for chain in _chains(body, place, update, local):
            if _is_alone(chain, store, accesses) and not any(local.is_live_after(*held) for held in chain.holders):
                return {
                    stmt: () if same_element(value, element) else (replace(update, at=stmt.at, value=value),)
                    for stmt, value in chain.updates.items()
                }
    return {}


def _chains(body: Body, place: int, update: Assign, local: LocalLiveness) -> Iterator[_Chain]:
    """Yield the chains that end in the store at a place in a body, which `update` spells anew."""
    store, seen = body[place], set[tuple[int, Ref]]()
    assert isinstance(store, Assign)
    element = update.target

    def through(value: Expr, holder: Ref) -> Expr | None:
        """Return a value with the element in place of a holder, if it is then the element or an update of it."""
        direct = rewrite(value, replacing({holder: element}))
        return direct if same_element(direct, element) or accumulation(replace(update, value=direct)) else None

    def feeding(position: int, stmt: Assign, chain: _Chain) -> Iterator[_Chain]:
        """Continue a chain from a statement whose target has the element's value."""
        if stmt is not store and through(stmt.value, element):
            yield replace(chain, updates={**chain.updates, stmt: stmt.value}, span=body[position : place + 1])
        for holder in dict.fromkeys(load for load in loads(stmt.value) if load.type == element.type):
            if local.follows(holder) and (position, holder) not in seen and (value := through(stmt.value, holder)):
                seen.add((position, holder))
                holders = chain.holders if holder == stmt.target else (*chain.holders, (holder, stmt))
                yield from holding(position, holder, _Chain({**chain.updates, stmt: value}, holders))

    def holding(position: int, holder: Ref, chain: _Chain) -> Iterator[_Chain]:
        """Continue a chain backwards, from a place at which a holder has the element's value."""
        for earlier in reversed(range(position)):
            stmt = body[earlier]
            if holder.root in declared([stmt]) or escapes([stmt]) or written([stmt]) & variables(*element.indices):
                return
            if isinstance(stmt, Assign) and stmt.target == holder:
                yield from feeding(earlier, stmt, chain)
                return
            for use in (inner for inner in statements([stmt]) if holder in _touched(inner)):
                value = through(use.value, holder) if isinstance(use, Assign) and use.target == holder else None
                if value is None or not accumulation(use):
                    return
                chain = replace(chain, updates={**chain.updates, use: value})

    return feeding(place, store, _Chain())


@remembered
def _touched(stmt: Stmt) -> frozenset[Ref | None]:
    return frozenset([*references(stmt), target_of(stmt)])


def _is_alone(chain: _Chain, own: Access, accesses: Sequence[Access]) -> bool:
    """Return whether all else that touches the array between the load and the store is certain to miss the element."""
    load, inside = chain.span[0], set(statements(chain.span))

    def misses(other: Access) -> bool:
        if other is own or (other.stmt is load and other.subscripts == own.subscripts):
            return True
        # A callee may go through a view of another rank.
        pairs = zip(other.subscripts, own.subscripts, strict=False)
        return len(other.subscripts) == len(own.subscripts) and any((a - b).constant for a, b in pairs)

    is_loaded = any(access.stmt is load and access.subscripts == own.subscripts for access in accesses)
    return is_loaded and all(misses(access) for access in accesses if access.stmt in inside)
