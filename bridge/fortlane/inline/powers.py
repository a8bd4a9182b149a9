"""Keeping `x**y` on the code that the original runs. The compiler picks it by what it knows of the exponent."""

from __future__ import annotations

import operator

from fortlane.ir import Apply, Const, Expr, Ref
from fortlane.ir.fold import integer
from fortlane.ir.walk import is_constant

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def guarded_power(power: Apply, source: Apply, optimised: bool) -> Expr:
    """`power` is `source` after inlining. Wrap its exponent in `hidden`, where knowing it would change the bits."""
    base, exponent = power.args
    written = source.args[1]
    assert base and exponent and written
    if power.type.base == "integer" or not _can_be_hidden(exponent):
        return power
    # Without optimisation the original calls the library for these, and so needs no patch.
    calls = not optimised and exponent.type.base == "integer" and not -1 <= (integer(exponent) or 0) <= 2
    hide = calls or not is_constant(written) or must_be_hidden(exponent, optimised)
    return Apply("**", (base, Apply("hidden", (exponent,), exponent.type)), power.type) if hide else power


def must_be_hidden(exponent: Expr, optimised: bool) -> bool:
    """In the original as well. In SIMD code, the power of a half would become a square root."""
    is_special = exponent.type.base == "real" and (value_of(exponent) == 0.5 or not optimised)
    return _can_be_hidden(exponent) and (is_special or not is_constant(exponent))


def _can_be_hidden(exponent: Expr) -> bool:
    return exponent.type.base in ("integer", "real") and exponent.type.kind in (4, 8)


def value_of(expr: Expr | None) -> float | None:
    match expr:
        case Const(value):
            return float(value)
        case Ref() if not expr.indices:
            return value_of(expr.root.initial)
        case Apply("()" | "real", (inner,)):
            return value_of(inner)
        case Apply(name, (left, right)) if name in _ARITHMETIC and (a := value_of(left)) and (b := value_of(right)):
            return float(_ARITHMETIC[name](a, b))
    return None
