"""Replace the intrinsics that flang would leave to a library, or round otherwise than gfortran, by our own."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from fortlane.compiler.gfortran_rules.powers import MAX_SPLIT, product
from fortlane.compiler.gpu.given import CALL, SEED
from fortlane.compiler.ir import OFFSET, Apply, Body, Builtin, Const, Expr, Internal, Type, is_builtin
from fortlane.compiler.ir.fold import apply, convert, integer
from fortlane.compiler.ir.intrinsics import BIT_CAST
from fortlane.compiler.ir.walk import expressions, rewrite, rewrite_all

# UNARY and BINARY give the name of each function in NVIDIA's libdevice, which is its name in C.
_SAME = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp log log10 erf erfc"
UNARY = {name: name for name in _SAME.split()} | {
    "erfc_scaled": "erfcx",
    "gamma": "tgamma",
    "log_gamma": "lgamma",
    "anint": "round",
    "aint": "trunc",
    **{f"bessel_{name}": name for name in ("j0", "j1", "y0", "y1")},
}
BINARY = {"atan2": "atan2", "hypot": "hypot", "mod": "fmod", "pow": "pow"}


def with_device_arithmetic(body: Body) -> Body:
    lowered = rewrite_all(body, _lowered)
    return rewrite_all(lowered, lambda e: expressions(e)[0] if is_builtin(e, Builtin.HIDDEN) else e)


def _lowered(expr: Expr) -> Expr:
    if is_builtin(expr, Builtin.UNIFORM):
        return Internal(Builtin.UNIFORM, (SEED, CALL, *expressions(expr)), expr.type)
    if not isinstance(expr, Apply):
        return expr
    name, of, args = expr.name, expr.type, expressions(expr)
    if name == "**":
        return _power(args[0], args[1], of)
    if of.base == "complex" and (name == "/" or name == "sqrt" or name in UNARY):
        return _complex("divide" if name == "/" else name, of, *(convert(arg, of) for arg in args))
    if name == "abs" and args[0].type.base == "complex":
        return _call("hypot", of, convert(args[0], of), Apply("aimag", args, of))
    if name == BIT_CAST:
        return _call("bit_cast", of, *args)
    if name == "norm2":
        return _call(name, of, *args, Const(len(expressions(args[0]))))
    if name == "nint":
        return convert(_call("anint", args[0].type, *args), of)
    if name in ("anint", "aint"):
        return convert(_call(name, args[0].type, *args), of)
    if name == "modulo" or (of.base == "real" and (name in UNARY or name in BINARY)):
        wide = of if of.kind >= 4 else OFFSET
        return convert(_call(name, wide, *(convert(arg, wide) for arg in args)), of)
    return expr


def _call(name: str, of: Type, *args: Expr) -> Expr:
    return Internal(Builtin.DEVICE, args, of, f"own_{name}")


def _complex(name: str, of: Type, *args: Expr) -> Expr:
    """Return a call of a complex function, as one call for each part. flang's device code cannot return a complex."""
    return Apply("cmplx", tuple(_call(f"complex_{name}", Type("real", of.kind), *args, Const(n)) for n in (1, 2)), of)


def _power(base: Expr, exponent: Expr, of: Type) -> Expr:
    if of.base == "integer":
        return convert(_call("integer_power", OFFSET, convert(base, OFFSET), convert(exponent, OFFSET)), of)
    base, count = convert(base, of), integer(exponent)
    if exponent.type.base != "integer":
        exponent = convert(exponent, of)
        return _complex("power", of, base, exponent) if of.base == "complex" else _call("power", of, base, exponent)
    if count and (count in (-1, 1, 2) or (of.base == "real" and abs(count) < MAX_SPLIT)):
        power = product(base, abs(count))
        return power if count > 0 else Apply("()", (_lowered(apply("/", convert(Const(1), of), power)),), of)
    if of.base == "complex":
        return _complex("repeated", of, base, convert(exponent, OFFSET))
    # With a 64-bit exponent, gfortran inverts the base and not the result.
    is_long = exponent.type.kind == 8 and count is None
    return _call("repeated", of, base, convert(exponent, OFFSET), Const(int(is_long)))


def with_powers_folded(constant: Expr) -> Expr:
    """Work out the powers of literals in a constant expression. gfortran rounds each once, and flang does not."""
    return rewrite(constant, lambda expr: _folded(expr) or expr)


def _folded(power: Expr) -> Expr | None:
    base, exponent = expressions(power) if isinstance(power, Apply) and power.name == "**" else (None, None)
    if not isinstance(base, Const) or base.type.base != "real" or (count := integer(exponent)) is None:
        return None
    if base.type.kind > 8:
        return None  # double precision would lose digits of the base that flang keeps
    kind = np.float32 if base.type.kind == 4 else np.float64
    value = Fraction(float(kind(base.value)))
    return Const(repr(float(kind(float(value**count)))), base.type) if value else None
