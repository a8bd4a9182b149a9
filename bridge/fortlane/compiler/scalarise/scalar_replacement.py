"""Scratch structures and small scratch arrays become separate variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from fortlane.compiler.ir import Body, Declare, Do, Expr, Ref, Stmt, Variable, ref, scratch
from fortlane.compiler.ir.fold import constant_bounds, integer
from fortlane.compiler.ir.walk import mentioned, passed_by_address, references, rewrite_all, statements, transform
from fortlane.compiler.scalarise.simplify import simplify
from fortlane.errors import Location


def simplify_and_split(body: Body, nest: Collection[tuple[Location, str]]) -> Body:
    """Simplify, and split what that leaves with constant subscripts, until nothing changes. Loops in `nest` stay."""
    kept = {stmt.index for stmt in statements(body) if isinstance(stmt, Do) and (stmt.at, stmt.index.name) in nest}
    simpler = simplify(body, keep=kept)
    split = split_scratch(simpler)
    return simpler if mentioned(split) == mentioned(simpler) else simplify_and_split(split, nest)


def split_scratch(body: Body) -> Body:
    """`fld%b(2)` becomes the scalar `fld_b_2` if every subscript of `fld%b` is constant, else `fld_b(2)`."""
    found = [element for stmt in statements(body) for element in references(stmt) if element.root.is_scratch]
    indexed = passed_by_address(body) | {element.path for element in found if not _is_fixed(element)}
    pieces: dict[Variable, dict[object, Variable]] = defaultdict(dict)

    def separate(expr: Expr) -> Expr:
        if not isinstance(expr, Ref) or not expr.root.is_scratch:
            return expr
        stays = expr.path in indexed
        if len(expr.parts) == 1 and (stays or not expr.indices):
            return expr
        place = () if stays else tuple(map(integer, expr.indices))
        name = "_".join([*(variable.name for variable in expr.path), *(str(each).replace("-", "m") for each in place)])
        dims = tuple(dim for variable in expr.path for dim in variable.dims) if stays else ()
        piece = pieces[expr.root].setdefault((expr.path, place), scratch(name, expr.type, dims, expr.root.at))
        return ref(piece, *expr.indices) if stays else ref(piece)

    def forget(stmt: Stmt) -> list[Stmt]:
        if not isinstance(stmt, Declare):
            return [stmt]
        return [Declare(stmt.at, tuple(new for old in stmt.variables for new in pieces[old].values() or [old]))]

    return transform(rewrite_all(body, separate), forget)


def _is_fixed(element: Ref) -> bool:
    """Whether its subscripts are constants within constant bounds. Code that never runs may hold others."""
    bounds = [pair for variable in element.path for pair in constant_bounds(variable) or []]
    places = [integer(subscript) for subscript in element.indices]
    rank = sum(len(variable.dims) for variable in element.path)
    return len(places) == len(bounds) == rank and all(
        place is not None and lower <= place <= upper for place, (lower, upper) in zip(places, bounds, strict=True)
    )
