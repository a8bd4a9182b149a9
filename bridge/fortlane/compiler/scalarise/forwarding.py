"""Forward substitution for sums: `t = rho(i) + w` and a later `rho(i) = t` become one statement."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.accumulation import accumulation, with_terms
from fortlane.compiler.analysis.liveness import Liveness
from fortlane.compiler.ir import Assign, Body, Declare, Do, Ref, Stmt, Variable, held, ref, scratch
from fortlane.compiler.ir.walk import bodies, reads, replaced, statements, substitute, variables, written


def with_sums_joined(loop: Do, is_kept: Callable[[Variable], bool]) -> Do:
    """Join each sum whose temporary is dead after the store. `is_kept` says which are needed after the loop."""
    found = (pair for stmt in statements([loop]) for body in bodies(stmt) for pair in _split_sums(body))
    pairs = [(load, store) for load, store in found if load.target.root.is_scratch or not is_kept(load.target.root)]
    if not pairs:
        return loop
    twins = {variable: scratch(variable.name, variable.type) for variable in {load.target.root for load, _ in pairs}}
    mirror = substitute((loop,), twins)
    after, twin_of = Liveness(mirror).after, dict(zip(statements([loop]), statements(mirror), strict=True))
    changes: dict[Stmt, Body] = {}
    for load, store in pairs:
        if twins[load.target.root] not in after[twin_of[store]]:
            changes |= _joined(load, store)
    return replace(loop, body=replaced(loop.body, changes))


def _joined(load: Assign, store: Assign) -> dict[Stmt, Body]:
    """Return the changes that evaluate the terms where they were, and add them where the sum was stored."""
    terms: list[Stmt] = []

    update = with_terms(replace(store, value=load.value), partial(held, terms, load.at, "term"), lambda place: place)
    return {load: tuple(terms), store: (update,)}


def _split_sums(body: Body) -> Iterator[tuple[Assign, Assign]]:
    for place, store in enumerate(body):
        if (
            not isinstance(store, Assign)
            or not isinstance(temporary := store.value, Ref)
            or temporary != ref(temporary.root)
        ):
            continue
        between: list[Assign] = []
        for load in reversed(body[:place]):
            if isinstance(load, Declare) and temporary.root not in load.variables:
                continue
            if not isinstance(load, Assign) or temporary.root in reads(load):
                break
            if load.target == temporary:
                is_sum = temporary.type == store.target.type and accumulation(replace(store, value=load.value))
                if is_sum and _is_steady(store, between, body):
                    yield load, store
                break
            between.append(load)


def _is_steady(store: Assign, between: list[Assign], body: Body) -> bool:
    """Return whether the statements in between leave the stored element and its subscripts as they are."""
    target = store.target
    if written(between) & variables(*target.indices):
        return False
    others = [assign for assign in between if assign.target.path == target.path]
    accesses = Accesses(body, {target.root}).by_path[target.path] if others else []
    places = {access.stmt: access.subscripts for access in accesses if access.is_write}
    own, elsewhere = places.get(store, ()), [places.get(assign, ()) for assign in others]
    if any(len(subscripts) != len(own) for subscripts in elsewhere):
        return False  # a callee has stored through a view of another rank
    return all(any((a - b).constant for a, b in zip(subscripts, own, strict=True)) for subscripts in elsewhere)
