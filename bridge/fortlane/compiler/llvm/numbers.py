"""Fortran's numbers and logicals in LLVM IR: their types in registers and in memory, and their constants."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from fortlane.compiler.ir import Apply, Const, Expr, Ref, Type
from fortlane.compiler.ir.walk import expressions, remembered
from fortlane.compiler.llvm.values import REALS, Value

_EXACT = ("+", "-", "*", "/", "neg", "()", "real", "huge", "tiny", "epsilon")


def in_memory(of: Type) -> str:
    return REALS[of.kind] if of.base == "real" else f"i{8 * of.kind}"


def in_registers(of: Type) -> str:
    return "i1" if of.base == "logical" else in_memory(of)


def loaded(raw: Value, of: Type) -> Value:
    """Return what memory holds as a value of this type."""
    return raw.differs(0) if of.base == "logical" else raw


def number_of(constant: Const) -> float:
    """Return the value of a literal. gfortran rounds a subnormal one twice, and makes zero of one below them all."""
    if constant.type.base != "real":
        return int(constant.value)
    size, model = abs(Fraction(constant.value)), np.finfo(f"f{constant.type.kind}")
    power = Fraction(2) ** (size.numerator.bit_length() - size.denominator.bit_length())
    last_bit, least = (
        (power if power <= size else power / 2) / 2**model.nmant,
        Fraction(2) ** (model.minexp - model.nmant),
    )
    size = round(size / last_bit) * last_bit
    rounded = 0 if size < least else round(size / least) * least
    return math.copysign(rounded if rounded <= float(model.max) else math.inf, float(constant.value))


def model_number(name: str, of: Type) -> float:
    """Return `huge`, `tiny` or `epsilon` of a real type."""
    model = np.finfo(f"f{of.kind}")
    return float({"huge": model.max, "tiny": model.tiny, "epsilon": model.eps}[name])


@remembered
def is_plain_constant(expr: Expr) -> bool:
    """Return whether LLVM works out a constant expression with the bits that gfortran gives it."""
    if expr.rank or expr.type.base not in ("integer", "real", "logical") or expr.type.kind > 8:
        return False
    if isinstance(expr, Ref):
        initial = expr.root.initial if expr.root.is_parameter and not expr.indices and not expr.parts[1:] else None
        return initial is not None and is_plain_constant(initial)
    is_exact = isinstance(expr, Const) or (isinstance(expr, Apply) and expr.name in _EXACT)
    return is_exact and all(map(is_plain_constant, expressions(expr)))
