"""Estimates of the functions in double precision. docs/internals/exact-maths.md gives the source of each bound."""

from __future__ import annotations

import math
import struct
from fractions import Fraction
from functools import cache

from fortlane.compiler.llvm.maths import constants
from fortlane.compiler.llvm.maths.constants import LN2, PI, fitted, split
from fortlane.compiler.llvm.maths.estimates import (
    SHIFT,
    SIGN,
    Estimate,
    below,
    lesser,
    polynomial,
    sum_with_product,
    y_and_x,
)
from fortlane.compiler.llvm.maths.passes import Passes, Rows
from fortlane.compiler.llvm.values import Value, fma

_ULP = 2.0**-52  # of a number from 1 to 2
_ONE = 1023 << 52
# Mantissas start here, near sqrt(1/2), so that 1 is the middle of one of the 128 intervals.
_LOG_START = _ONE - (75 << 45) - (1 << 44)
_LOG_ERROR = 1.25 * _ULP  # of `_logarithm`, over the square of its reduced argument


@cache
def _exp_rows() -> Rows:
    """Return 2**(j/16) as a double, and the logarithm of the factor by which that falls short."""
    powers = (split(constants.exponential(LN2 * j / 16)) for j in range(16))
    return [(high, low / high) for high, low in powers]


def _exponential(passes: Passes, x: Value, tail: Value | None, *kept: Value) -> list[Value]:
    """Return exp(x + tail) as a high part from 0.97 to 2, a low part and a scale, followed by `kept`.

    The error is under 0.002 ulp.
    """
    step, step_low = split(LN2 / 16)
    shifted = fma(x, 1 / step, SHIFT)
    steps = shifted - SHIFT
    r_high, r_low = fma(steps, -step, x), steps * -step_low if tail is None else fma(steps, -step_low, tail)
    power, shortfall, shifted, r_high, r_low, *others = passes.look_up(
        _exp_rows(), shifted.bits(), shifted, r_high, r_low, *kept
    )
    r_low += shortfall
    r = r_high + r_low
    rest = fma(r * r, polynomial(r, fitted(constants.exp_series, 6, -step / 2, step / 2)), r_low)
    high, low = sum_with_product(power, power, r_high)
    return [high, fma(power, rest, low), (((shifted.bits() >> 4) << 52) + _ONE).bits(), *others]


def exp(passes: Passes) -> list[Estimate]:
    high, low, scale = _exponential(passes, passes.arguments()[0], None)
    (x,) = passes.arguments()
    return [Estimate(high, low, x.like(0.013 * _ULP), abs(x) < 700, scale, (x < -746, 0.0))]


@cache
def _log_rows() -> Rows:
    """Return -log(inverse) in two parts, and the inverse of each interval's middle, rounded so that `r` is exact."""
    rows = []
    for j in range(128):
        (middle,) = struct.unpack("d", struct.pack("q", _LOG_START + (2 * j + 1 << 44)))
        grid = 128 if middle < 1 else 256
        inverse = round(grid / middle) / grid
        rows.append((*split(-constants.logarithm(inverse), 2.0**-42), inverse))
    return rows


def _logarithm(passes: Passes) -> tuple[Value, Value, Value]:
    """Return log(x) in two parts, and the square of the reduced argument."""
    table_high, table_low, inverse = passes.look_up(_log_rows(), (passes.arguments()[0].bits() - _LOG_START) >> 45)
    x = passes.arguments()[0]
    offset = x.bits() - _LOG_START
    # AVX2 has no conversion from 64-bit integers, so the exponent is placed in a mantissa.
    exponent = (((offset ^ SIGN) >> 52) | (1075 << 52)).bits() - (2.0**52 + 2048)
    r = fma((x.bits() - (offset & -1 << 52)).bits(), inverse, -1.0)
    ln2_high, ln2_low = split(LN2, 2.0**-42)
    base = fma(exponent, ln2_high, table_high)
    base, r, base_low = passes.split(base, r, fma(exponent, ln2_low, table_low))
    high, square = base + r, r * r
    low = ((base - high) + r) + base_low
    return high, fma(square, polynomial(r, fitted(constants.log_series, 7, -0.007, 0.007)), low), square


def _is_positive_normal(x: Value) -> Value:
    return below(x.bits() - (1 << 52), 2046 << 52)


def log(passes: Passes) -> list[Estimate]:
    high, low, square = _logarithm(passes)
    (x,), size = passes.arguments(), abs(high)
    library = lesser(size * fma(size, 0.36 * _ULP, 2.0**-61), 0.022 * _ULP / 16)
    return [Estimate(high, low, fma(square, _LOG_ERROR, library), _is_positive_normal(x))]


def power(passes: Passes) -> list[Estimate]:
    first, second, square = _logarithm(passes)
    (_, y), log_high = passes.arguments(), first + second
    product = y * log_high
    tail = fma(y, (first - log_high) + second, fma(y, log_high, -product))
    # An error in the exponent is a relative one in the result, whose high part is under 2.
    slack = fma(abs(y) * square, 2 * _LOG_ERROR, fma(abs(product), 3.2 * 2.0**-68, 0.013 * _ULP))
    high, low, scale, slack, product = _exponential(passes, *passes.split(product, tail, slack, product))
    x, y = passes.arguments()
    is_zero = x.bits().equals(0) & (y > 0)
    return [Estimate(high, low, slack, _is_positive_normal(x) & (abs(product) < 700), scale, (is_zero, 0.0))]


@cache
def _sin_rows() -> Rows:
    """Return the sine and the cosine of each multiple of pi/64, both in two parts."""
    quarter = [*(constants.sine(PI * j / 64) for j in range(32)), Fraction(1)]
    half = quarter + quarter[-2:0:-1]
    sines = [split(sign * sine) for sign in (1, -1) for sine in half]
    return [sines[j] + sines[(j + 32) % 128] for j in range(128)]


def sincos(passes: Passes) -> list[Estimate]:
    step, step_low = split(PI / 64)
    (x,) = passes.arguments()
    shifted = fma(x, 1 / step, SHIFT)
    steps = shifted - SHIFT
    r_high, r_low = fma(steps, -step, x), steps * -step_low
    r = r_high + r_low
    square = r * r
    sin_rest = fma(r * square, polynomial(square, fitted(constants.sin_series, 3, 0, step**2 / 4)), r_low)
    cos_rest = square * polynomial(square, fitted(constants.cos_series, 4, 0, step**2 / 4))
    sine, sine_low, cosine, cosine_low, r, r_high, sin_rest, cos_rest = passes.look_up(
        _sin_rows(), shifted.bits(), r, r_high, sin_rest, cos_rest
    )
    (x,) = passes.arguments()
    size = abs(x)

    def turned(value: Value, value_low: Value, slope: Value, slope_low: Value, if_tiny: Value) -> Estimate:
        high, low = sum_with_product(value, slope, r_high)
        low = fma(value, cos_rest, fma(slope, sin_rest, fma(slope_low, r, value_low) + low))
        library = lesser(high * high * (0.052 * 8 * _ULP), 0.052 * _ULP / 8)
        slack = fma(abs(high), 0.003 * _ULP, fma(size, 2.0**-100, library))
        return Estimate(high, low, slack, size < 2.0**26, special=(size < 2.0**-28, if_tiny))

    return [turned(sine, sine_low, cosine, cosine_low, x), turned(cosine, cosine_low, -sine, -sine_low, x.like(1.0))]


@cache
def _atan_rows() -> Rows:
    """Return the angle whose tangent is j/63 in two parts, and its reflections into the next three octants."""
    angles = [constants.arctangent(j * (1 / 63)) for j in range(64)]
    octants = ((Fraction(0), 1), (PI / 2, -1), (PI, -1), (PI / 2, 1))
    return [split(base + sign * angle) for base, sign in octants for angle in angles]


def atan2(passes: Passes) -> list[Estimate]:
    y, x = y_and_x(passes)
    is_steep = abs(y) > abs(x)
    small, large = is_steep.select(abs(x), abs(y)), is_steep.select(abs(y), abs(x))
    reciprocal = 1.0 / large
    ratio = small * reciprocal
    ratio_low = fma(-ratio, large, small) * reciprocal
    steep, backward = is_steep.select(x.bits().like(SIGN), 0), x.bits() & SIGN
    # Zero is in range, and must be told from a subnormal number even where the processor flushes those.
    is_y_tiny, is_x_tiny = (below((value.bits() << 1) - 1, 1023 - 400 << 53) for value in (y, x))
    in_range = (large > 0) & (large < 2.0**400) & ~(is_y_tiny | is_x_tiny)
    # A NaN marks the lanes that are out of range.
    ratio, ratio_low, octant = passes.split(
        ratio, in_range.select(ratio_low, math.nan), (steep >> 57) | (backward >> 56)
    )
    shifted = fma(ratio, 63.0, SHIFT)
    centre = (shifted - SHIFT) * (1 / 63)
    # atan(ratio) = atan(centre) + atan(r), where r = (ratio - centre) / (1 + ratio*centre).
    divisor, divisor_low = sum_with_product(x.like(1.0), ratio, centre)
    difference, reciprocal = ratio - centre, 1.0 / divisor
    r = difference * reciprocal
    r_low = fma(-r, fma(ratio_low, centre, divisor_low), fma(-r, divisor, difference) + ratio_low) * reciprocal
    base, base_low, r, r_low, octant = passes.look_up(_atan_rows(), (shifted.bits() & 63) | octant, r, r_low, octant)
    square = r * r
    rest = fma(r * square, polynomial(square, fitted(constants.atan_series, 3, 0, 126.0**-2)), r_low)
    direction = (((octant << 57 ^ octant << 56) & SIGN) | _ONE).bits()
    high, low = sum_with_product(base, direction, r)
    slack = fma(high, 0.005 * _ULP, lesser(high * high * (0.07 * 16.5 * _ULP), 0.07 * _ULP / 16))
    sign = ((passes.arguments()[0].bits() & SIGN) | _ONE).bits()
    return [Estimate(high, fma(direction, rest, low + base_low), slack, r_low.equals(r_low), sign)]
