"""What the compiler knows of an array constructor: its length, and when it writes out the implied loops."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fortlane.compiler.ir import Apply, Array, Const, Expr, ImpliedDo, Range, Ref, ref
from fortlane.compiler.ir.fold import constant_bounds, fold_node, integer
from fortlane.compiler.ir.intrinsics import is_elemental
from fortlane.compiler.ir.walk import expressions, rewrite

MAX_EXPANDED = 64  # items

Item = Expr | ImpliedDo


def constant_extents(expr: Expr) -> list[int] | None:
    """Return the extents of an expression, if its form shows them to be constants."""
    if not expr.rank:
        return []
    match expr:
        case Array():
            length = _length(expr.items)
            return None if length is None else [length]
        case Ref():
            return _extents_of_designator(expr)
        case Apply("shape" | "lbound" | "ubound", (array, *_)) if array:
            return [array.rank]
        case Apply("reshape", (_, Array() as shape, *_)):
            return _known([integer(item) if isinstance(item, Const) else None for item in shape.items])
        case Apply("reshape", (_, Apply("shape", (model,)), *_)) if model:
            return constant_extents(model)
        case Apply(name) if is_elemental(name):
            return next(filter(None, map(constant_extents, expressions(expr))), None)
    return None


def _known(values: list[int | None]) -> list[int] | None:
    known = [value for value in values if value is not None]
    return known if len(known) == len(values) else None


def _extents_of_designator(designator: Ref) -> list[int] | None:
    part = next(part for part in designator.parts if part.rank)
    bounds = constant_bounds(part.variable)
    if bounds is None:
        return None
    extents: list[int | None] = []
    for subscript, (lower, upper) in zip(part.subscripts or [Range()] * len(bounds), bounds, strict=True):
        if isinstance(subscript, Range):
            values = _values(subscript.lower or Const(lower), subscript.upper or Const(upper), subscript.step)
            extents.append(None if values is None else len(values))
        else:
            found = constant_extents(subscript)
            extents += [None] if found is None else found
    return _known(extents)


def _values(first: Expr, last: Expr, step: Expr | None) -> range | None:
    start, end, stride = integer(first), integer(last), integer(step) if step else 1
    return None if start is None or end is None or not stride else range(start, end + (1 if stride > 0 else -1), stride)


def _length(items: Sequence[Item]) -> int | None:
    total = 0
    for item in items:
        if isinstance(item, ImpliedDo):
            values, inner = _values(item.first, item.last, item.step), _length(item.items)
            extents = None if values is None or inner is None else [len(values), inner]
        else:
            extents = constant_extents(item)
        if extents is None:
            return None
        total += math.prod(extents)
    return total


def expanded(array: Array) -> Array:
    """Write out the implied loops and inner constructors, if an item is a variable and their bounds are constant.

    gfortran does the same. It decides how a sum of the items is grouped, and which parts of them are constants.
    """
    count = _count(array.items)
    if count is None or count > MAX_EXPANDED or not _has_variable(array.items):
        return array
    return replace(array, items=tuple(_flat(array.items)))


def _count(items: Sequence[Item]) -> int | None:
    """Count the items of the expansion. An empty loop counts as one trip, which bounds the work."""
    total = 0
    for item in items:
        inner = _count(item.items) if isinstance(item, Array | ImpliedDo) else 1
        values = _values(item.first, item.last, item.step) if isinstance(item, ImpliedDo) else range(1)
        if inner is None or values is None:
            return None
        total += max(inner, 1) * max(len(values), 1)
    return total


def _has_variable(items: Sequence[Item]) -> bool:
    return any(
        _has_variable(item.items) if isinstance(item, Array | ImpliedDo) else isinstance(item, Ref) for item in items
    )


def _flat(items: Sequence[Item]) -> Iterator[Expr]:
    for item in items:
        if isinstance(item, ImpliedDo):
            inner = list(_flat(item.items))
            for value in _values(item.first, item.last, item.step) or ():
                yield from (_at(expr, ref(item.index), Const(value, item.index.type)) for expr in inner)
        else:
            yield from _flat(item.items) if isinstance(item, Array) else [item]


def _at(expr: Expr, index: Ref, value: Const) -> Expr:
    return rewrite(expr, lambda inner: value if inner == index else fold_node(inner))
