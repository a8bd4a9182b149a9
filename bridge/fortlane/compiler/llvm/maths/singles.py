"""Estimates of the functions in single precision. docs/internals/exact-maths.md gives the source of each bound."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from fortlane.compiler.llvm.maths import constants
from fortlane.compiler.llvm.maths.constants import LN2, PI, fitted, split
from fortlane.compiler.llvm.maths.estimates import SHIFT, Estimate, below, lesser, polynomial, y_and_x
from fortlane.compiler.llvm.maths.passes import Passes
from fortlane.compiler.llvm.values import Value, fma

_LN2 = float(LN2)
_SQRT_HALF = 0x3F3504F3  # the bits of that float
_EXP_ERROR = 1.69 * 2.0**-34 + 1.3e-10  # relative: the library's, and that of `_exponential`
_EXCESS_ERROR = 3 * 2.0**-23  # relative, in `Arctangent`; a check of every ratio confirms it


def _exponential(x: Value) -> Value:
    shifted = fma(x, 1 / _LN2, SHIFT)
    r = fma(shifted - SHIFT, -_LN2, x)
    mantissa = polynomial(r, fitted(lambda order: Fraction(1, math.factorial(order)), 8, -_LN2 / 2, _LN2 / 2))
    return (mantissa.bits() + (shifted.bits() << 52)).bits()


def exp(passes: Passes) -> list[Estimate]:
    (result,) = passes.split(_exponential(passes.arguments()[0].to("double")))
    (x,) = passes.arguments()
    return [Estimate(result, None, result * _EXP_ERROR, abs(x) < 87, special=(x < -104, 0.0))]


def _logarithm(passes: Passes, terms: int) -> Value:
    """Return log(x) from the series of atanh. Its relative error is under 2**-35 with 4 terms, and 2**-42 with 5."""
    x = passes.arguments()[0]
    exponent = (x.bits() - _SQRT_HALF).binary("", "ashr", 23)
    mantissa = (x.bits() - (exponent << 23)).bits().to("double")
    r, exponent = passes.split((mantissa - 1.0) / (mantissa + 1.0), exponent)
    square = r * r
    rest = polynomial(square, fitted(lambda order: Fraction(2, 2 * order + 3), terms, 0, 0.0295))
    return fma(r, fma(square, rest, 2.0), exponent.to("double") * _LN2)


def _is_positive_normal(x: Value) -> Value:
    return below(x.bits() - (1 << 23), 254 << 23)


def log(passes: Passes) -> list[Estimate]:
    result = _logarithm(passes, 4)
    (x,) = passes.arguments()
    # The library is six times less accurate for mantissas from 1.023 to 1.211, and much more accurate near 1.
    distance, is_coarse = abs(x - 1.0), below((x.bits() - 0x30000) & 0x7FFFFF, 0x180000)
    slack = lesser(distance * fma(distance, 1.35e-6, 2.0**-34), is_coarse.select(x.like(2.43e-9), 4e-10))
    return [Estimate(result, None, slack.to("double"), _is_positive_normal(x))]


def power(passes: Passes) -> list[Estimate]:
    (product,) = passes.split(_logarithm(passes, 5) * passes.arguments()[1].to("double"))
    result, product = passes.split(_exponential(product), product)
    x, y = passes.arguments()
    # An error in the exponent is a relative one in the result.
    drift = lesser(abs(product) * (1.84 * 2.0**-33), abs(y.to("double")) * (2.56e-11 * _LN2))
    in_range, is_zero = _is_positive_normal(x) & (abs(product) < 87), x.bits().equals(0) & (y > 0)
    return [Estimate(result, None, result * (drift + _EXP_ERROR), in_range, special=(is_zero, 0.0))]


def sincos(passes: Passes) -> list[Estimate]:
    (x,) = passes.arguments()
    angle, pi = x.to("double"), float(PI)
    coefficients = fitted(constants.sin_series, 6, 0, pi**2 / 4)

    def reduced(shifted: Value, half_turns: Value, if_tiny: Value) -> Estimate:
        r = fma(half_turns, -pi, angle)
        square = r * r
        size = fma(r * square, polynomial(square, coefficients), r)
        # Beyond pi/4 the library uses its polynomial for the cosine, which is much the more accurate.
        relative = (square > 0.618).select(8e-11, lesser(square * 1.2e-7, 4.05e-9))
        slack = fma(abs(size), relative, abs(angle) * 2.0**-50)
        result = (size.bits() ^ (shifted.bits() << 63)).bits()
        return Estimate(result, None, slack, abs(x) < 2.0**20, special=(abs(x) < 2.0**-13, if_tiny))

    for_sine, for_cosine = fma(angle, 1 / pi, SHIFT), fma(angle, 1 / pi, 0.5) + SHIFT
    return [reduced(for_sine, for_sine - SHIFT, x), reduced(for_cosine, (for_cosine - SHIFT) - 0.5, x.like(1.0))]


def _cut(number: Fraction) -> list[float]:
    """Return a positive number as the sum of two floats, each rounded down."""
    parts = []
    for _ in range(2):
        step = 2.0 ** (math.frexp(number)[1] - 24)
        parts.append(number // Fraction(step) * step)
        number -= Fraction(parts[-1])
    return parts


@dataclass(frozen=True)
class Arctangent:
    """The angle `high - ((excess - low) - r)` in floats, reflected by the signs of `y` and `x`.

    The error of glibc's atan2f is too wide for an `Estimate`, but most of it comes from roundings that can be repeated.
    Only `excess`, which is r - atan(r), is uncertain. The angle falls as it grows, so its bounds give bounds on that.
    """

    y: Value
    x: Value
    high: Value
    low: Value
    r: Value
    excess: Value
    in_range: Value

    def rounded(self, is_exact: bool) -> tuple[Value, Value]:
        """Return the result, and the lanes in which it serves."""
        factors = (1 - _EXCESS_ERROR, 1 + _EXCESS_ERROR) if is_exact else (1.0, 1.0)
        angle, other = (self.high - ((self.excess * factor - self.low) - self.r) for factor in factors)
        pi, pi_low = split(PI, 2.0**-22)
        result = (self.x < 0).select(pi - (angle - pi_low), angle).intrinsic("copysign", self.y)
        return result, self.in_range & angle.equals(other)


def atan2(passes: Passes) -> list[Arctangent]:
    y, x = y_and_x(passes)
    ratio = abs(y / x)
    centre = high = low = ratio.like(0.0)
    for start, middle in ((7 / 16, 0.5), (11 / 16, 1.0), (19 / 16, 1.5)):
        is_past, parts = ratio >= start, _cut(constants.arctangent(middle))
        centre, high, low = (is_past.select(*pair) for pair in zip((middle, *parts), (centre, high, low), strict=True))
    is_steep = ratio >= 39 / 16
    high, low = (is_steep.select(*pair) for pair in zip(_cut(PI / 2), (high, low), strict=True))
    r = is_steep.select(-1.0, ratio - centre) / is_steep.select(ratio, 1.0 + centre * ratio)
    square = r * r
    first, *others = fitted(constants.atan_series, 7, 0, (7 / 16) ** 2)
    excess = -r * (square * fma(square, polynomial(square, others), first))
    return [Arctangent(y, x, high, low, r, excess, (ratio > 2.0**-29) & (ratio < 2.0**25))]
