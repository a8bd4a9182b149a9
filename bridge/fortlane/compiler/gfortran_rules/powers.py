"""Keep `x**y` on the code that the original runs. The compiler picks that by what it knows of the exponent."""

from __future__ import annotations

import math
import operator

from fortlane.compiler.ir import Apply, Array, Builtin, Const, Expr, ImpliedDo, Internal, Part, Ref, Variable
from fortlane.compiler.ir.fold import ONE, apply, constant_bounds, convert, integer
from fortlane.compiler.ir.walk import is_constant, remembered

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
# gfortran computes x**n as x**k * x**(n - k), with k from this table. The bits depend on it.
_SPLITS = (
    0, 1, 1, 2, 2, 3, 3, 4, 4, 6, 5, 6, 6, 10, 7, 9, 8, 16, 9, 16, 10, 12, 11, 13, 12, 17, 13, 18, 14, 24, 15, 26, 16,
)  # fmt: skip
MAX_SPLIT = len(_SPLITS)


def guarded_power(power: Apply, source: Apply, optimised: bool) -> Expr:
    """Return `power`, which is `source` after inlining, with its exponent hidden if knowing it would change bits."""
    base, exponent = power.args
    written = source.args[1]
    assert base and exponent and written
    if power.type.base == "integer" or not can_be_hidden(exponent):
        return power
    # Without optimisation the original calls the library for these, and so needs no patch.
    calls = not optimised and exponent.type.base == "integer" and not -1 <= (integer(exponent) or 0) <= 2
    hide = calls or not is_constant(written) or must_be_hidden(exponent, optimised)
    return Apply("**", (base, Internal(Builtin.HIDDEN, (exponent,), exponent.type)), power.type) if hide else power


def must_be_hidden(exponent: Expr, optimised: bool) -> bool:
    """Return whether an exponent must be hidden in the original too. gfortran makes `sqrt` of a SIMD `x**0.5`."""
    value = value_of(exponent)
    may_be_half = value is None or math.isclose(value, 0.5, rel_tol=1e-6)
    is_special = exponent.type.base == "real" and (may_be_half or not optimised)
    return can_be_hidden(exponent) and (is_special or not is_constant(exponent))


def can_be_hidden(exponent: Expr) -> bool:
    return exponent.type.base in ("integer", "real") and exponent.type.kind in (4, 8)


def is_product(power: Expr) -> bool:
    """Return whether the optimiser makes multiplications of this power, unless it knows the base too."""
    match power:
        case Apply("**", (base, Const(int(count), of))) if base and of.kind <= 4:
            return base.type == power.type and base.type.base == "real" and can_be_hidden(base) and not -1 <= count <= 2
    return False


def product(base: Expr, count: int) -> Expr:
    """Return the multiplications by which gfortran raises a real to a positive power below MAX_SPLIT."""
    if count == 1:
        return base
    return Apply("()", (apply("*", product(base, _SPLITS[count]), product(base, count - _SPLITS[count])),), base.type)


def raised(base: Expr, count: int) -> Expr:
    """Return the same for a power of either sign, or zero."""
    one = convert(ONE, base.type)
    if count < 0:
        return apply("()", apply("/", one, product(base, -count)))
    return product(base, count) if count else one


def value_of(expr: Expr | None) -> float | None:
    """Return the value of a simple constant expression."""
    return _value(expr) if expr else None


@remembered
def _value(expr: Expr) -> float | None:
    match expr:
        case Const(value) if expr.type.base != "character":
            return float(value)
        case Apply("/") | Ref() if expr.type.base == "integer":
            return integer(expr)
        case Ref() if not expr.indices and expr.root.is_parameter:
            return value_of(expr.root.initial)
        case Ref(parts=(Part(Variable(initial=Array(items)) as table, (Const(int(place)),)),)) if is_constant(expr):
            ((lower, upper),) = constant_bounds(table) or [(1, 0)]
            listed = [item for item in items if not isinstance(item, ImpliedDo) and not item.rank]
            is_plain = len(listed) == len(items) == upper - lower + 1 and lower <= place <= upper
            return value_of(listed[place - lower]) if is_plain else None
        case Apply("()" | "real", (inner,)):
            return value_of(inner)
        case Apply("neg", (inner,)) if (a := value_of(inner)) is not None:
            return -a
        case Apply(name, (left, right)) if name in _ARITHMETIC:
            a, b = value_of(left), value_of(right)
            return None if a is None or b is None or (name == "/" and not b) else float(_ARITHMETIC[name](a, b))
    return None
