"""Scalar replacement of aggregates: scratch structures and small scratch arrays become separate variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from fortlane.compiler.analysis.speculation import is_in_bounds
from fortlane.compiler.ir import Body, Do, Expr, Ref, Variable, ref, scratch
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.walk import (
    find_all,
    mentioned,
    passed_by_address,
    redeclared,
    references,
    rewrite_all,
    statements,
)
from fortlane.compiler.scalarise.simplify import simplify
from fortlane.errors import Location


def simplify_and_split(body: Body, nest: Collection[tuple[Location, str]]) -> Body:
    """Simplify, and split what that leaves with constant subscripts, until nothing changes. Loops in `nest` stay."""
    kept = {stmt.index for stmt in find_all(body, Do) if (stmt.at, stmt.index.name) in nest}
    simpler = simplify(body, keep=kept)
    split = split_scratch(simpler)
    return simpler if mentioned(split) == mentioned(simpler) else simplify_and_split(split, nest)


def split_scratch(body: Body) -> Body:
    """Turn `fld%b(2)` into the scalar `fld_b_2` if every subscript of `fld%b` is constant, else into `fld_b(2)`."""
    found = [element for stmt in statements(body) for element in references(stmt) if element.root.is_scratch]
    # A constant subscript may be out of bounds in code that never runs.
    indexed = passed_by_address(body) | {element.path for element in found if not is_in_bounds(element)}
    parts: dict[Variable, dict[object, Variable]] = defaultdict(dict)

    def separate(expr: Expr) -> Expr:
        if not isinstance(expr, Ref) or not expr.root.is_scratch:
            return expr
        stays = expr.path in indexed
        if len(expr.parts) == 1 and (stays or not expr.indices):
            return expr
        place = () if stays else tuple(map(integer, expr.indices))
        name = "_".join([*(variable.name for variable in expr.path), *(str(at).replace("-", "m") for at in place)])
        dims = tuple(dim for variable in expr.path for dim in variable.dims) if stays else ()
        part = parts[expr.root].setdefault((expr.path, place), scratch(name, expr.type, dims, expr.root.at))
        return ref(part, *expr.indices) if stays else ref(part)

    return redeclared(rewrite_all(body, separate), lambda old: parts[old].values() or [old])
