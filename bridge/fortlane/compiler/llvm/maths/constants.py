"""Constants and coefficients to 40 digits. They are worked out when a routine is built, the same on every machine."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache

_DIGITS = Context(prec=40)
_UNIT = 1 << 140  # the denominator of the fixed-point sums


def split(number: Fraction, step: float = 0.0) -> tuple[float, float]:
    """Return the nearest double, or the nearest multiple of `step`, and what is left over."""
    high = round(number / Fraction(step)) * step if step else float(number)
    return high, float(number - Fraction(high))


def logarithm(number: float) -> Fraction:
    return Fraction(_DIGITS.ln(Decimal(number)))


def exponential(number: Fraction) -> Fraction:
    return Fraction(_DIGITS.exp(_DIGITS.divide(number.numerator, number.denominator)))


def sine(angle: Fraction) -> Fraction:
    """Sum Taylor's series, for an angle that is not negative."""
    total, term, square, order = 0, int(angle * _UNIT), int(angle**2 * _UNIT), 1
    while term:
        total += term if order % 4 == 1 else -term
        term, order = term * square // (_UNIT * (order + 1) * (order + 2)), order + 2
    return Fraction(total, _UNIT)


@cache
def arctangent(ratio: float) -> Fraction:
    """Sum Euler's series, for a ratio that is not negative."""
    x = Fraction(ratio)
    total, term, factor, order = 0, int(x / (1 + x * x) * _UNIT), int(x * x / (1 + x * x) * _UNIT), 2
    while term:
        total += term
        term, order = term * factor * order // (_UNIT * (order + 1)), order + 2
    return Fraction(total, _UNIT)


PI = 4 * arctangent(1.0)
LN2 = logarithm(2.0)


def fitted(series: Callable[[int], Fraction], terms: int, low: float, high: float) -> list[float]:
    """Return the coefficients, lowest first, of the polynomial that meets a power series at Chebyshev's points.

    Its error between `low` and `high` is close to the least that so many terms allow.
    """
    quotient, remainders = [series(order) for order in range(24)], []
    for place in range(terms):
        cosine = Fraction(round(4096 * math.cos(math.pi * (place + 0.5) / terms)), 4096)
        point = Fraction((high + low) / 2) + Fraction((high - low) / 2) * cosine
        for order in reversed(range(len(quotient) - 1)):
            quotient[order] += point * quotient[order + 1]
        remainders.append((point, quotient.pop(0)))
    coefficients: list[Fraction] = []
    for point, remainder in reversed(remainders):
        pairs = zip([remainder, *coefficients], [*coefficients, Fraction(0)], strict=True)
        coefficients = [lower - point * same for lower, same in pairs]
    return [float(coefficient) for coefficient in coefficients]


def exp_series(order: int) -> Fraction:
    """Return a coefficient of (exp(r) - 1 - r) / r**2."""
    return Fraction(1, math.factorial(order + 2))


def sin_series(order: int) -> Fraction:
    """Return a coefficient of (sin(r) - r) / r**3, in powers of r**2."""
    return Fraction((-1) ** (order + 1), math.factorial(2 * order + 3))


def cos_series(order: int) -> Fraction:
    """Return a coefficient of (cos(r) - 1) / r**2, in powers of r**2."""
    return Fraction((-1) ** (order + 1), math.factorial(2 * order + 2))


def log_series(order: int) -> Fraction:
    """Return a coefficient of (log(1 + r) - r) / r**2."""
    return Fraction((-1) ** (order + 1), order + 2)


def atan_series(order: int) -> Fraction:
    """Return a coefficient of (atan(r) - r) / r**3, in powers of r**2."""
    return Fraction((-1) ** (order + 1), 2 * order + 3)
