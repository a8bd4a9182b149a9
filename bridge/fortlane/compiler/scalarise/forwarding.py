"""Updates that are spelt through locals: `t = rho(i)`, `t = t + w` and `rho(i) = t` become `rho(i) = rho(i) + w`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.accesses import Access, Accesses
from fortlane.compiler.analysis.accumulation import accumulation, same_element, with_comparisons_merged
from fortlane.compiler.analysis.dependence import Dependence
from fortlane.compiler.analysis.liveness import LocalLiveness
from fortlane.compiler.analysis.polynomial import differ_by_constant
from fortlane.compiler.ir import TRUE, Assign, Body, Do, Expr, Ref, Stmt, Variable
from fortlane.compiler.ir.walk import (
    bodies,
    declared,
    escapes,
    find_all,
    loads,
    references,
    remembered,
    replaced,
    replacing,
    rewrite,
    statements,
    target_of,
    variables,
    written,
)
from fortlane.compiler.scalarise.copies import with_loads_sunk


@dataclass(frozen=True)
class _Chain:
    """The statements through which the value of an element passes, from its load to its store."""

    updates: Mapping[Stmt, Expr] = field(default_factory=dict)  # each, with its value in terms of the element
    holders: tuple[tuple[Ref, Stmt], ...] = ()  # each local that holds the value, and the statement that last needs it
    span: Sequence[Stmt] = ()  # all from the load to the store


def with_sums_joined(loop: Do, is_kept: Callable[[Variable], bool]) -> Do:
    """Update shared elements in place, where locals only carry them. `is_kept` says which are needed after the loop."""
    loop, left = _chains_joined(loop, is_kept)
    if not left:
        return loop
    # A load may stand before the branch or the jump that decides whether its element is updated.
    sunk = with_loads_sunk(loop, left, is_kept)
    return _chains_joined(replace(sunk, body=with_comparisons_merged(sunk.body)), is_kept)[0]


def _chains_joined(loop: Do, is_kept: Callable[[Variable], bool]) -> tuple[Do, list[Assign]]:
    """Join the chains that lie within one body. Add the loads that are left of elements which are stored again."""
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
    places = {(access.ref.path, access.subscripts) for access in stores.values()}
    uses = (access for path in shared for access in found[path] if (path, access.subscripts) in places)
    exposed = {access.stmt for access in uses if access.is_exposed and not local.follows(access.ref)}
    left = (stmt for stmt in assignments if stmt in exposed and stmt not in changes and local.follows(stmt.target))
    plain = [stmt for stmt in left if isinstance(stmt.value, Ref) and stmt.value.path in shared]
    plain = [stmt for stmt in plain if stmt.value.type == stmt.target.type and stmt.value.type.base != "character"]
    return replace(loop, body=replaced(loop.body, changes)), plain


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
        return differ_by_constant(other.subscripts, own.subscripts)

    is_loaded = any(access.stmt is load and access.subscripts == own.subscripts for access in accesses)
    return is_loaded and all(misses(access) for access in accesses if access.stmt in inside)
