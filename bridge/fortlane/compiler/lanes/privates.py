"""Each lane gets its own copy of what an iteration uses as scratch, and of the elements that belong to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.roles import Role
from fortlane.compiler.analysis.speculation import certain_loads, is_safe, within_bounds
from fortlane.compiler.ir import (
    FALSE,
    LOGICAL,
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
    Variable,
    path_name,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import constant_bounds, integer
from fortlane.compiler.ir.shapes import all_bounds, has_unknown_size, points
from fortlane.compiler.ir.walk import (
    bodies,
    escapes,
    inputs,
    loads,
    passed_by_address,
    remembered,
    rewrite_all,
    statements,
    substitute,
    target_of,
    transform,
    variables,
    written,
)
from fortlane.compiler.lanes.index_ranges import Reach


def privatise(loop: Do, variable: Variable, role: Role, kept: bool) -> Do:
    """If its last value is kept, an iteration that has set the copy stores it as it ends."""
    at, copy = loop.at, scratch(variable.name, variable.type, variable.dims, variable.at)
    flags = scratch(f"{variable.name}_set", LOGICAL, variable.dims)
    places = [tuple(map(Const, place)) for place in points(constant_bounds(variable) or [])]
    before: list[Stmt] = [Declare(at, (copy, flags))]
    after: list[Stmt] = []
    for place in places:
        before += [Assign(at, ref(copy, *place), ref(variable, *place))] if role.inherits else []
        store = Assign(at, ref(variable, *place), ref(copy, *place))
        if kept and not role.always_set:
            before.append(Assign(at, ref(flags, *place), FALSE))
            after.append(If(at, ref(flags, *place), (store,)))
        elif kept:
            after.append(store)

    def flagged(stmt: Stmt) -> list[Stmt]:
        target = target_of(stmt)
        if target is None or target.root is not copy or role.always_set or not kept:
            return [stmt]
        return [Assign(stmt.at, ref(flags, *target.indices), TRUE), stmt]

    return replace(loop, body=(*before, *transform(substitute(loop.body, {variable: copy}), flagged), *after))


def promote(loop: Do, owned: Collection[Path], reach: Reach | None = None) -> Do:
    """Load each element whose place the index alone decides when the iteration starts, and store it when it ends.

    Between the two it is a lane's own scalar, which needs neither a gather nor a masked store.
    With `reach`, that is for lanes: it notes the elements that they load although their iterations may not.
    """
    changing, index = written(loop.body), ref(loop.index)
    uses: dict[Path, dict[Ref, list[tuple[Stmt, bool]]]] = defaultdict(lambda: defaultdict(list))
    for stmt, element, certain in _uses(loop.body, True):
        if not (element.root.is_scratch or element.root.is_parameter):
            uses[element.path][element].append((stmt, certain))
    touched = {
        _outline(e) for found in uses.values() for e, stmt in found.items() if any(certain for _, certain in stmt)
    }
    looped = {
        inner
        for stmt in statements(loop.body)
        if bodies(stmt) and not isinstance(stmt, If | Block)
        for inner in statements([stmt])
    }
    stored = {stmt.target for stmt in statements(loop.body) if isinstance(stmt, Assign)}

    def is_fixed(element: Ref) -> bool:
        places = [polynomial(subscript) for subscript in element.indices]
        others = [atom for place in places for atom in place.atoms if atom != index]
        plain = not element.is_indirect
        steady = all(is_safe(atom) and not variables(atom) & (changing | {loop.index}) for atom in others)
        return plain and steady and any(index in place.atoms for place in places) and element.type.base != "character"

    masked = {
        path
        for path, found in uses.items()
        for element, places in found.items()
        for stmt, _ in places
        if reach and (reach.context[stmt].masked or element not in _certain_uses(stmt))
    }

    repeated = {path for path, found in uses.items() for inner in found.values() for stmt, _ in inner if stmt in looped}

    def is_expected(element: Ref, reach: Reach) -> bool:
        """An array that a switch guards may well not exist."""
        places = uses[element.path][element]
        return reach.can_assume(element) and not all(reach.context[stmt].switched for stmt, _ in places)

    def has_honest_bounds(element: Ref) -> bool:
        """A pointer that no iteration uses may dangle. Old codes pass a scalar for an array that is switched off."""
        root, places = element.root, uses[element.path][element]
        is_switched = reach is not None and all(reach.context[stmt].switched for stmt, _ in places)
        is_declared = root.storage == "dummy" and root.dims[-1].upper is not None if root.dims else False
        return not root.has(Attr.POINTER, Attr.ASSOCIATE_NAME) and not (is_switched and is_declared)

    def validity(element: Ref) -> Expr | None:
        if reach and element.path not in masked and reach.is_streamed(element):
            return None
        if _outline(element) in touched or element.root.is_container:
            return TRUE
        if not has_honest_bounds(element) or (reach and element.path not in masked | repeated):
            return None
        if reach and is_expected(element, reach):
            return TRUE
        worthwhile = len(uses[element.path][element]) > 1 or any(
            stmt in looped for stmt, _ in uses[element.path][element]
        )
        return within_bounds(element) if worthwhile and not has_unknown_size(element.root) else None

    chosen: dict[Ref, Expr] = {}
    by_address = passed_by_address(loop.body)
    for path, found in uses.items():
        tests = {element: validity(element) if is_fixed(element) else None for element in found}
        valid = {element: test for element, test in tests.items() if test is not None}
        is_written = any(element in stored for element in found)
        if path not in by_address and (
            not is_written or (path in owned and len(valid) == len(found) and _all_distinct(list(found)))
        ):
            chosen.update(valid)
    if reach:
        doubtful = (element for element in chosen if _outline(element) not in touched and not element.root.is_container)
        reach.assumed += [element for element in doubtful if is_expected(element, reach)]
    return replace(loop, body=_through_scalars(loop, chosen, stored))


def _uses(body: Body, certain: bool) -> Iterator[tuple[Stmt, Ref, bool]]:
    """Each reference, and whether every iteration is certain to make it."""
    for stmt in body:
        sure = _certain_uses(stmt)
        for element in (load for expr in inputs(stmt) for load in loads(expr)):
            yield stmt, element, certain and element in sure
        if isinstance(stmt, Assign):
            yield stmt, stmt.target, certain
        for inner in bodies(stmt):
            yield from _uses(inner, certain and isinstance(stmt, Block))
        certain = certain and not escapes([stmt]) and not any(isinstance(inner, Stop) for inner in statements([stmt]))


@remembered
def _certain_uses(stmt: Stmt) -> set[Ref]:
    stored = [stmt.target] if isinstance(stmt, Assign) else []
    return {*stored, *(element for expr in inputs(stmt) for element in certain_loads(expr))}


def _outline(element: Ref) -> tuple[object, ...]:
    """What decides whether an element exists: the subscripts that are not constants within constant bounds."""
    open_ended = len(element.root.dims) - 1 if has_unknown_size(element.root) else None
    doubtful = []
    for place, (subscript, (lower, upper)) in enumerate(zip(element.indices, all_bounds(element), strict=True)):
        known = [integer(expr) for expr in (lower, subscript, upper)]
        if None in known or known != sorted(known, key=lambda each: each or 0) or place == open_ended:
            doubtful.append((lower, upper, polynomial(subscript)))
    return (element.root, *doubtful)


def _all_distinct(elements: list[Ref]) -> bool:
    places = [[polynomial(subscript) for subscript in element.indices] for element in elements]

    def differ(a: list[Poly], b: list[Poly]) -> bool:
        return any((x - y).constant for x, y in zip(a, b, strict=True))

    return all(differ(a, b) for n, a in enumerate(places) for b in places[:n])


def _through_scalars(loop: Do, chosen: dict[Ref, Expr], stored: set[Ref]) -> Body:
    scalars = {element: ref(scratch(_name(element), element.type)) for element in chosen}

    def moves(elements: list[Ref], move: Callable[[Ref], Assign]) -> list[Stmt]:
        groups: dict[Expr, list[Stmt]] = defaultdict(list)
        for element in elements:
            groups[chosen[element]].append(move(element))
        return [
            s for test, group in groups.items() for s in (group if test == TRUE else [If(loop.at, test, tuple(group))])
        ]

    def stores() -> list[Stmt]:
        return moves(
            [element for element in chosen if element in stored],
            lambda element: Assign(loop.at, element, scalars[element]),
        )

    body = rewrite_all(loop.body, lambda expr: scalars.get(expr, expr) if isinstance(expr, Ref) else expr)
    body = transform(body, lambda stmt: [*stores(), stmt] if isinstance(stmt, Stop) else [stmt])
    fresh = Declare(loop.at, tuple(element.root for element in scalars.values()))
    return (fresh, *moves(list(chosen), lambda element: Assign(loop.at, scalars[element], element)), *body, *stores())


def _name(element: Ref) -> str:
    path = element.path[1:] if element.root.is_container else element.path
    return "_".join(
        [path_name(path), *(str(subscript.value) for subscript in element.indices if isinstance(subscript, Const))]
    )
