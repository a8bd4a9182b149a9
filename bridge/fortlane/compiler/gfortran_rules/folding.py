"""Constant folding. gfortran folds a constant expression in its own way, so inlining must neither make nor break one.

It rounds a power or a library function once, where the running program may not, and it rejects an invalid operation
even in a branch that never runs.
"""

from __future__ import annotations

from fortlane.compiler.ir import Apply, Const, Expr, Ref
from fortlane.compiler.ir.fold import constant_bounds, integer, length_of
from fortlane.compiler.ir.intrinsics import COMPARISONS, CONNECTIVES, is_library_call
from fortlane.compiler.ir.walk import expressions, is_constant, subexpressions

# These have the same value whoever works them out, and none is an error for any operands.
_EXACT = (
    *COMPARISONS, *CONNECTIVES, ".not.", "()", "neg", "+", "-", "min", "max", "sign", "merge", "real", "cmplx", "aimag",
    "conjg", "logical", "huge", "tiny", "epsilon",
)  # fmt: skip
_POSITIONS = ("ibset", "ibclr", "btest", "ibits", "shiftl", "shiftr", "shifta", "ishft", "ishftc")


def rounds_once(expr: Expr) -> bool:
    """Return whether a constant expression holds an operation that gfortran folds to other bits than code gives."""
    parts = subexpressions(expr)
    is_numeric = expr.type.base != "character" and not any(part.type.derived for part in parts)
    return is_numeric and any(isinstance(part, Apply) and _is_inexact(part) for part in parts)


def _is_inexact(call: Apply) -> bool:
    bases = {operand.type.base for operand in expressions(call)}
    if "complex" in bases:
        return call.name not in _EXACT
    return is_library_call(call) or (call.name in ("**", "norm2") and call.type.base == "real")


def unsafe_constants(expr: Expr) -> list[Expr]:
    """Return the constant operands that must reach this operation in variables, so that it is done at run time."""
    if isinstance(expr, Ref):
        return list(expr.indices) if expr.root.is_parameter and _is_outside(expr) else []
    if not isinstance(expr, Apply):
        return []
    numbers = [operand for operand in expressions(expr) if operand.type.base != "character" and not operand.rank]
    if _is_invalid(expr):
        return [operand for operand in numbers if is_constant(operand)]
    if not is_constant(expr) or _is_exact(expr):
        return []
    return numbers[:1] or [item for operand in expressions(expr) if operand.rank for item in expressions(operand)][:1]


def _is_exact(call: Apply) -> bool:
    """Return whether folding is harmless. Integer arithmetic on constants is folded already, unless it overflows."""
    if call.type.base == "integer" and call.name in ("+", "-", "*", "/", "neg", "abs"):
        return False
    is_complex = any(operand.type.base == "complex" for operand in expressions(call))
    return call.name in _EXACT or (call.name in ("*", "/", "abs") and not is_complex)


def _is_outside(element: Ref) -> bool:
    pairs = zip(map(integer, element.indices), constant_bounds(element.root) or [], strict=False)
    return any(place is not None and not lower <= place <= upper for place, (lower, upper) in pairs)


def _is_invalid(call: Apply) -> bool:
    """Return whether the compiler may reject an operation for a constant among its later operands."""
    first, *later = expressions(call) or (call,)
    if call.name in ("mod", "modulo", "nearest") or (call.name == "/" and call.type.base == "integer"):
        return is_constant(later[0]) and not (isinstance(later[0], Const) and float(later[0].value))
    known = [value for value in map(integer, later) if value is not None] if call.name in _POSITIONS else []
    if call.name == "substring":
        length = length_of(first.type)
        return any(not 1 <= end <= (length or end) for end in map(integer, later) if end is not None)
    least = 1 - 8 * first.type.kind if call.name.startswith("ishft") else 0
    return any(not least <= value < 8 * first.type.kind for value in (*known, sum(known)))
