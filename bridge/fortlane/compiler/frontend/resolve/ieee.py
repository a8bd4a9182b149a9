"""The functions of `ieee_arithmetic` that depend on no mode, in terms of other intrinsics.

A value of `ieee_class_type` is the integer that gfortran keeps in it. Only a local may have that type.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.ir import (
    INTEGER,
    LOGICAL,
    TRUE,
    Apply,
    Assign,
    Const,
    Expr,
    Invoke,
    ProcedureAttr,
    Signature,
    Type,
    Variable,
    ref,
)
from fortlane.compiler.ir.entities import statement_function
from fortlane.compiler.ir.fold import apply, chain, convert, from_bits, integer, negation, reinterpreted
from fortlane.compiler.ir.walk import has_calls
from fortlane.errors import Location

MODULE = "ieee_arithmetic"
_ORDERED = """other_value signaling_nan quiet_nan negative_inf negative_normal negative_denormal negative_zero
    positive_zero positive_denormal positive_normal positive_inf"""
CLASSES = {
    f"ieee_{spelling}": number
    for number, name in enumerate(_ORDERED.split())
    for spelling in (name, name.replace("denormal", "subnormal"))
}


@dataclass(frozen=True)
class _Format:
    """The bit patterns at which the classes of one kind of real start."""

    kind: int

    @property
    def tiny(self) -> int:
        return 1 << {4: 23, 8: 52}[self.kind]

    @property
    def sign(self) -> int:
        return 1 << 8 * self.kind - 1

    @property
    def infinity(self) -> int:
        return self.sign - self.tiny

    @property
    def quiet_nan(self) -> int:
        return self.infinity + self.tiny // 2


def _bits(x: Expr) -> Expr:
    return reinterpreted(x, Type("integer", x.type.kind))


def _is_nan(x: Expr) -> Expr:
    return Apply("isnan", (x,), LOGICAL, x.rank)


def _is_finite(x: Expr) -> Expr:
    return apply("<=", apply("abs", x), Apply("huge", (Const("1.0", x.type),), x.type))


def _has_sign(x: Expr) -> Expr:
    return apply("<", _bits(x), Const(0))


def _count_reached(x: Expr, *limits: int) -> Expr:
    """Return how many of these bit patterns the magnitude of a real is not below."""
    of = Type("integer", x.type.kind)
    size = apply("iand", _bits(x), Const(_Format(of.kind).sign - 1, of))
    return chain("+", (apply("merge", Const(1), Const(0), apply(">=", size, Const(limit, of))) for limit in limits))


def _is_normal(x: Expr) -> Expr:
    form = _Format(x.type.kind)
    return apply("==", apply("iand", _count_reached(x, 1, form.tiny, form.infinity), Const(1)), Const(0))


def _class(x: Expr) -> Expr:
    form, numbers = _Format(x.type.kind), {name: Const(number) for name, number in CLASSES.items()}
    steps = _count_reached(x, 1, form.tiny, form.infinity)
    negative, positive = (
        apply("-", numbers["ieee_negative_zero"], steps),
        apply("+", numbers["ieee_positive_zero"], steps),
    )
    nan = apply("+", numbers["ieee_signaling_nan"], _count_reached(x, form.quiet_nan))
    return apply("merge", nan, apply("merge", negative, positive, _has_sign(x)), _is_nan(x))


def _value(x: Expr, chosen: Expr) -> Expr | None:
    form = _Format(x.type.kind)
    patterns = {
        "ieee_signaling_nan": form.infinity + form.tiny // 4,
        "ieee_quiet_nan": form.quiet_nan,
        "ieee_negative_inf": form.sign + form.infinity,
        "ieee_negative_zero": form.sign,
        "ieee_positive_zero": 0,
        "ieee_positive_inf": form.infinity,
    }
    pattern = next((pattern for name, pattern in patterns.items() if CLASSES[name] == integer(chosen)), None)
    if pattern is None:
        return None
    value = from_bits(pattern, x.type)
    return Apply("merge", (value, x, TRUE), x.type, x.rank) if x.rank else value  # `x` gives only the shape


def _copy_sign(x: Expr, y: Expr) -> Expr:
    return apply("merge", apply("neg", apply("abs", x)), apply("abs", x), _has_sign(y))


def _rounded(x: Expr) -> Expr:
    """Return the nearest whole number, or the even one at a tie. No op runs in another rounding mode."""
    half, nearest = Const("0.5", x.type), apply("anint", x)
    even = apply("*", Const("2.0", x.type), apply("anint", apply("*", half, x)))
    return apply("merge", even, nearest, apply("==", apply("abs", apply("-", x, nearest)), half))


def _power_of_two(x: Expr) -> Expr:
    form, size = _Format(x.type.kind), apply("abs", x)
    power = convert(apply("-", Apply("exponent", (x,), INTEGER, x.rank), Const(1)), x.type)
    power = apply("merge", from_bits(form.sign + form.infinity, x.type), power, apply("==", x, Const(0)))
    return apply("merge", power, size, _is_finite(x))


def _scaled(x: Expr, power: Expr) -> Expr | None:
    return Apply("scale", (x, power), x.type, max(x.rank, power.rank)) if power.type.kind <= INTEGER.kind else None


# The dummies of each function, and its formula.
FORMULAS: Mapping[str, tuple[tuple[str, ...], Callable[..., Expr | None]]] = {
    "ieee_is_nan": (("x",), _is_nan),
    "ieee_is_finite": (("x",), _is_finite),
    "ieee_is_normal": (("x",), _is_normal),
    "ieee_is_negative": (("x",), lambda x: apply(".and.", _has_sign(x), negation(_is_nan(x)))),
    "ieee_signbit": (("x",), _has_sign),
    "ieee_unordered": (("x", "y"), lambda x, y: apply(".or.", _is_nan(x), _is_nan(y))),
    "ieee_class": (("x",), _class),
    "ieee_value": (("x", "class"), _value),
    "ieee_copy_sign": (("x", "y"), _copy_sign),
    "ieee_scalb": (("x", "i"), _scaled),
    "ieee_rint": (("x",), _rounded),
    "ieee_logb": (("x",), _power_of_two),
}
_USE_ARGUMENTS_ONCE = ("ieee_is_nan", "ieee_is_finite", "ieee_signbit", "ieee_scalb")
_FOR_ANY_KIND = ("ieee_is_nan", "ieee_is_finite", "ieee_unordered", "ieee_scalb")
SUPPORTED = tuple(
    f"ieee_support_{name}" for name in ("datatype", "nan", "inf", "denormal", "subnormal", "divide", "sqrt")
)
FUNCTIONS = (*FORMULAS, *SUPPORTED, "ieee_selected_real_kind")


def lower_ieee(name: str, args: list[Expr], dialect: Dialect, at: Location) -> Expr | None:
    """Return the value of one of FORMULAS, or None if it is not modelled for these arguments."""
    is_extended = any(arg.type.base == "real" and arg.type.kind > 8 for arg in args)
    if args[0].type.base != "real" or (is_extended and name not in _FOR_ANY_KIND):
        return None
    parameters, formula = FORMULAS[name]
    is_direct = name in _USE_ARGUMENTS_ONCE or not any(map(has_calls, args))
    pairs = zip(parameters, args, strict=True)
    dummies = tuple(Variable(keyword, arg.type, storage="dummy", intent="in", at=at) for keyword, arg in pairs)
    if (value := formula(*(args if is_direct else map(ref, dummies)))) is None:
        return None
    value = convert(value, dialect.typed("logical")) if value.type.base == "logical" else value
    if is_direct:
        return value
    # As the body of a function, the formula calls the functions in its arguments only once.
    result = Variable(name, value.type, storage="result", at=at)
    function = statement_function(name, Signature(dummies, result), (Assign(at, ref(result), value),), at)
    elemental = replace(function, attributes=function.attributes | {ProcedureAttr.ELEMENTAL})
    return Invoke(elemental, tuple(args), value.type, max(arg.rank for arg in args))
