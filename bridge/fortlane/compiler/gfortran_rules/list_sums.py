"""Imitate gfortran's front end, which turns `sum([a, b])` into `a + b`. That groups the terms, and adds no zero."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.ir import Apply, Array, Const, Expr, ImpliedDo, Ref, Type, ref
from fortlane.compiler.ir.fold import apply, chain, constant_bounds, convert
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import has_calls, is_constant
from fortlane.errors import UnsupportedError

_OPERATORS = {"sum": "+", "product": "*"}
_MOST_COMBINED = 4  # constants in a constructor that takes in a scalar operand


def spelt_reduction(call: Apply) -> Expr | None:
    """Return the operations that stand for a real sum or product of a constructor, or None for any other call."""
    if call.name not in _OPERATORS or call.type.base == "integer" or any(call.args[1:]) or not call.args[0]:
        return None
    array = _combined(call.args[0])
    if not isinstance(array, Array) or not array.items or is_constant(array):
        return None
    if len(array.items) == 1 and isinstance(array.items[0], ImpliedDo):
        return None
    terms = (Array((item,), array.type) if isinstance(item, ImpliedDo) else item for item in array.items)
    scalars = [replace(call, args=(term, None, None)) if term.rank else term for term in terms]
    return chain(_OPERATORS[call.name], scalars)


def _listed(operand: Expr, of: Type) -> Array | None:
    """Return the constructor that the front end sees. It has put in named constants, and converted constant ones."""
    if isinstance(operand, Ref) and operand.root.is_parameter and operand == ref(operand.root):
        size = constant_size(operand.root) or 0
        lower = (constant_bounds(operand.root) or [(1, 0)])[0][0]
        elements = (ref(operand.root, Const(lower + place)) for place in range(size))
        operand = Array(tuple(elements), operand.type) if 0 < size <= _MOST_COMBINED else operand
    if not isinstance(operand, Array):
        return None
    if operand.type == of:
        return operand
    items = [convert(item, of) for item in operand.items if not isinstance(item, ImpliedDo)]
    return Array(tuple(items), of) if is_constant(operand) and len(items) == len(operand.items) else None


def _combined(expr: Expr) -> Expr:
    """Distribute a scalar over a constructor, so that `s*[a, b]` becomes `[s*a, s*b]`."""
    match expr:
        case Apply("+" | "-" | "*" | "/" as name, (left, right)) if left and right and left.rank + right.rank == 1:
            given, scalar = (left, right) if left.rank else (right, left)
        case _:
            return expr
    array = _listed(given, expr.type)
    if array is None or (is_constant(array) and len(array.items) > _MOST_COMBINED):
        return expr
    if has_calls(scalar):
        raise UnsupportedError("a sum or product of a constructor that a function's result scales")

    def combine(item: Expr | ImpliedDo) -> Expr | ImpliedDo:
        if isinstance(item, ImpliedDo):
            return replace(item, items=tuple(map(combine, item.items)))
        return apply(name, item, scalar) if given is left else apply(name, scalar, item)

    return replace(array, items=tuple(map(combine, array.items)))
