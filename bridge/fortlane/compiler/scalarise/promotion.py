"""Register promotion: an iteration keeps its own array elements in scalars, which need no gather or masked store."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Protocol

from fortlane.compiler.analysis.polynomial import polynomial
from fortlane.compiler.analysis.speculation import certain_loads, is_safe, within_bounds
from fortlane.compiler.ir import (
    TRUE,
    Assign,
    Attr,
    Block,
    Body,
    Const,
    Declare,
    Do,
    Expr,
    If,
    Path,
    Ref,
    Repeat,
    Stmt,
    Stop,
    path_name,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.shapes import all_bounds, has_unknown_size
from fortlane.compiler.ir.walk import (
    bodies,
    escapes,
    find_all,
    inputs,
    loads_of,
    passed_by_address,
    remembered,
    rewrite_all,
    statements,
    transform,
    variables,
    written,
)


class LaneFacts(Protocol):
    """What a SIMD back end knows of a loop. Its lanes may load elements that their iterations would not."""

    masked: set[Stmt]  # the statements that some lanes may skip
    switched: set[Stmt]  # the statements that a uniform test may skip for all lanes
    assumed: list[Ref]  # `promote` adds the elements that it loads without knowing that they exist

    def is_streamed(self, element: Ref) -> bool: ...
    def can_assume(self, element: Ref) -> bool: ...


def promote(loop: Do, owned: Collection[Path], lanes: LaneFacts | None = None) -> Do:
    """Load each element that the index alone picks when the iteration starts, and store it when the iteration ends.

    An array that the loop writes is promoted only if it is `owned`, which means that no two iterations meet in it.
    """
    moving, index = written([loop]), ref(loop.index)
    uses: dict[Path, dict[Ref, list[Stmt]]] = defaultdict(lambda: defaultdict(list))
    touched, masked, repeated = set[object](), set[Path](), set[Path]()
    looped = set(statements(stmt for stmt in statements(loop.body) if isinstance(stmt, Do | Repeat)))
    for stmt, element, is_certain in _uses(loop.body, True):
        if element.root.is_scratch or element.root.is_parameter:
            continue
        uses[element.path][element].append(stmt)
        if is_certain:
            touched.add(_existence_key(element))
        if lanes and (stmt in lanes.masked or element not in _certain_uses(stmt)):
            masked.add(element.path)
        if stmt in looped:
            repeated.add(element.path)
    stored = {stmt.target for stmt in find_all(loop.body, Assign)}

    def is_fixed(element: Ref) -> bool:
        atoms = {atom for subscript in element.indices for atom in polynomial(subscript).atoms}
        steady = all(is_safe(atom) and not variables(atom) & moving for atom in atoms - {index})
        return steady and index in atoms and not element.is_indirect and element.type.base != "character"

    def exists(element: Ref) -> bool:
        return element.root.is_container or _existence_key(element) in touched

    def is_switched(element: Ref) -> bool:
        return lanes is not None and lanes.switched.issuperset(uses[element.path][element])

    def is_expected(element: Ref) -> bool:
        """Return whether lanes may assume that an element exists. One that a switch guards may well not."""
        return lanes is not None and lanes.can_assume(element) and not is_switched(element)

    def has_true_bounds(element: Ref) -> bool:
        """Return whether bounds can be trusted. Unused pointers may dangle, and an unused dummy may be a scalar."""
        root = element.root
        is_declared = root.storage == "dummy" and bool(root.dims and root.dims[-1].upper)
        return not root.has(Attr.POINTER, Attr.ASSOCIATE_NAME) and not (is_declared and is_switched(element))

    def validity(element: Ref) -> Expr | None:
        """Return the test under which an element is loaded early, or None if it should stay where it is."""
        if lanes and element.path not in masked and lanes.is_streamed(element):
            return None
        if exists(element):
            return TRUE
        if not has_true_bounds(element) or (lanes and element.path not in masked | repeated):
            return None
        if is_expected(element):
            return TRUE
        users = uses[element.path][element]
        worthwhile = len(users) > 1 or users[0] in looped
        return within_bounds(element) if worthwhile and not has_unknown_size(element.root) else None

    chosen: dict[Ref, Expr] = {}
    by_address = passed_by_address(loop.body)
    for path, found in uses.items():
        valid = {element: test for element in found if is_fixed(element) and (test := validity(element))}
        can_store = path in owned and len(valid) == len(found)
        if path not in by_address and (stored.isdisjoint(found) or (can_store and _all_distinct(list(found)))):
            chosen.update(valid)
    if lanes:
        lanes.assumed += [element for element in chosen if not exists(element) and is_expected(element)]
    return replace(loop, body=_through_scalars(loop, chosen, stored))


def _uses(body: Body, certain: bool) -> Iterator[tuple[Stmt, Ref, bool]]:
    """Yield each reference with its statement, and whether every iteration is certain to make it."""
    for stmt in body:
        sure = _certain_uses(stmt)
        for element in loads_of(stmt):
            yield stmt, element, certain and element in sure
        if isinstance(stmt, Assign):
            yield stmt, stmt.target, certain
        for inner in bodies(stmt):
            yield from _uses(inner, certain and isinstance(stmt, Block))
        certain = certain and not escapes([stmt]) and not find_all([stmt], Stop)


@remembered
def _certain_uses(stmt: Stmt) -> set[Ref]:
    stored = [stmt.target] if isinstance(stmt, Assign) else []
    return {*stored, *(element for expr in inputs(stmt) for element in certain_loads(expr))}


def _existence_key(element: Ref) -> tuple[object, ...]:
    """Return what decides whether an element exists: the subscripts that are not constants within constant bounds."""
    open_ended = len(element.root.dims) - 1 if has_unknown_size(element.root) else None
    doubtful = []
    for place, (subscript, (lower, upper)) in enumerate(zip(element.indices, all_bounds(element), strict=True)):
        known = [integer(expr) for expr in (lower, subscript, upper)]
        if None in known or known != sorted(known, key=lambda value: value or 0) or place == open_ended:
            doubtful.append((lower, upper, polynomial(subscript)))
    return (element.root, *doubtful)


def _all_distinct(elements: list[Ref]) -> bool:
    places = [[polynomial(subscript) for subscript in element.indices] for element in elements]
    return all(any((x - y).constant for x, y in zip(a, b, strict=True)) for a, b in combinations(places, 2))


def _through_scalars(loop: Do, chosen: dict[Ref, Expr], stored: set[Ref]) -> Body:
    """Return the body with a scalar for each chosen element, which is loaded and stored under the element's test."""
    at, scalars = loop.at, {element: ref(scratch(_name(element), element.type)) for element in chosen}

    def moves(is_store: bool) -> list[Stmt]:
        groups: dict[Expr, list[Stmt]] = defaultdict(list)
        for element, scalar in scalars.items():
            if element in stored or not is_store:
                groups[chosen[element]].append(Assign(at, element, scalar) if is_store else Assign(at, scalar, element))
        guarded = (group if test == TRUE else [If(at, test, tuple(group))] for test, group in groups.items())
        return [stmt for group in guarded for stmt in group]

    body = rewrite_all(loop.body, lambda expr: scalars.get(expr, expr) if isinstance(expr, Ref) else expr)
    body = transform(body, lambda stmt: [*moves(is_store=True), stmt] if isinstance(stmt, Stop) else [stmt])
    fresh = Declare(at, tuple(scalar.root for scalar in scalars.values()))
    return (fresh, *moves(is_store=False), *body, *moves(is_store=True))


def _name(element: Ref) -> str:
    path = element.path[1:] if element.root.is_container else element.path
    constants = (str(subscript.value) for subscript in element.indices if isinstance(subscript, Const))
    return "_".join([path_name(path), *constants])
