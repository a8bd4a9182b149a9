"""Register promotion: an iteration keeps its own array elements in scalars, which need no gather or masked store."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import combinations

from fortlane.compiler.analysis.polynomial import differ_by_constant, polynomial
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
    loops_in,
    passed_by_address,
    reads,
    remembered,
    rewrite_all,
    statements,
    transform,
    variables,
    written,
)


def promote(loop: Do, owned: Collection[Path], is_streamed: Callable[[Ref], bool] = lambda _: False) -> Do:
    """Load each element that the index alone picks when the iteration starts, and store it when the iteration ends.

    An array that the loop writes is promoted only if it is `owned`, which means that no two iterations meet in it.
    An element that `is_streamed`, and that no inner loop uses, is best left where it is.
    """
    moving, index = written([loop]), ref(loop.index)
    uses: dict[Path, dict[Ref, list[Stmt]]] = defaultdict(lambda: defaultdict(list))
    touched, repeated = set[object](), set[Path]()
    looped = set(statements(loops_in(loop.body)))
    switched = set(statements(stmt for stmt in find_all(loop.body, If) if moving.isdisjoint(reads(stmt))))
    for stmt, element, is_certain in _uses(loop.body, True):
        if element.root.is_scratch or element.root.is_parameter:
            continue
        uses[element.path][element].append(stmt)
        if is_certain:
            touched.add(_existence_key(element))
        if stmt in looped:
            repeated.add(element.path)
    stored = {stmt.target for stmt in find_all(loop.body, Assign)}

    def is_fixed(element: Ref) -> bool:
        atoms = {atom for subscript in element.indices for atom in polynomial(subscript).atoms}
        steady = all(is_safe(atom) and not variables(atom) & moving for atom in atoms - {index})
        return steady and index in atoms and not element.is_indirect and element.type.base != "character"

    def has_true_bounds(element: Ref) -> bool:
        """Return whether bounds can be trusted. Unused pointers may dangle, and an unused dummy may be a scalar."""
        root = element.root
        is_declared = root.storage == "dummy" and bool(root.dims and root.dims[-1].upper)
        may_be_scalar = is_declared and switched.issuperset(uses[element.path][element])
        return not (may_be_scalar or root.has(Attr.POINTER, Attr.ASSOCIATE_NAME) or has_unknown_size(root))

    def validity(element: Ref) -> Expr | None:
        """Return the test under which an element is loaded early, or None if it should stay where it is."""
        if element.path not in repeated and is_streamed(element):
            return None
        if element.root.is_container or _existence_key(element) in touched:
            return TRUE
        users = uses[element.path][element]
        return within_bounds(element) if (len(users) > 1 or users[0] in looped) and has_true_bounds(element) else None

    chosen: dict[Ref, Expr] = {}
    by_address = passed_by_address(loop.body)
    for path, found in uses.items():
        valid = {element: test for element in found if is_fixed(element) and (test := validity(element))}
        can_store = path in owned and len(valid) == len(found)
        if path not in by_address and (stored.isdisjoint(found) or (can_store and _all_distinct(list(found)))):
            chosen.update(valid)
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
    return all(differ_by_constant(*pair) for pair in combinations(places, 2))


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
    body = transform(body, lambda stmt: [*moves(is_store=True), stmt] if type(stmt) is Stop else [stmt])
    fresh = Declare(at, tuple(scalar.root for scalar in scalars.values()))
    return (fresh, *moves(is_store=False), *body, *moves(is_store=True))


def _name(element: Ref) -> str:
    path = element.path[1:] if element.root.is_container else element.path
    constants = (str(subscript.value) for subscript in element.indices if isinstance(subscript, Const))
    return "_".join([path_name(path), *constants])
