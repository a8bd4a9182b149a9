"""A result before its last rounding, and the steps that the functions share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fortlane.compiler.llvm.maths.passes import Passes
from fortlane.compiler.llvm.values import Operand, Value, fma

SIGN = 1 << 63
SHIFT = 1.5 * 2.0**52  # adding it rounds a double to an integer, which the lowest bits then hold


@dataclass(frozen=True)
class Estimate:
    """A function's value as `(high + low) * scale`. In single precision `high` is a double, and there is no `low`.

    Where `in_range` holds, the library's value before its own last rounding is within `slack * scale` of that.
    `scale` is a power of two, of either sign. `special` gives lanes whose result is known anyway, and that result.
    """

    high: Value
    low: Value | None
    slack: Value
    in_range: Value
    scale: Value | None = None
    special: tuple[Value, Operand] | None = None

    def rounded(self, is_exact: bool) -> tuple[Value, Value]:
        """Return the result, and the lanes in which it serves.

        In exact maths both ends of the slack must round alike. In fast maths the slack must be under an ulp.
        """
        if is_exact:
            result = self._moved(-self.slack)
            serves = self.in_range & result.equals(self._moved(self.slack))
        else:
            is_accurate = self.slack <= abs(self.high) * (2.0**-24 if self.low is None else 2.0**-53)
            result, serves = self._moved(None), self.in_range & is_accurate
        if self.scale is not None:
            result *= self.scale
        if self.special is not None:
            is_special, known = self.special
            result, serves = is_special.select(known, result), serves | is_special
        return result, serves

    def _moved(self, offset: Value | None) -> Value:
        if self.low is None:
            return (self.high if offset is None else self.high + offset).to("float")
        return self.high + (self.low if offset is None else self.low + offset)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Sum pairs of terms in powers of x**2, which halves the latency of Horner's rule for one more product."""
    square, pairs = x * x, [coefficients[start : start + 2] for start in range(0, len(coefficients), 2)]
    total, *rest = [fma(x, pair[1], pair[0]) if pair[1:] else x.like(pair[0]) for pair in reversed(pairs)]
    for term in rest:
        total = fma(total, square, term)
    return total


def lesser(first: Value, second: Operand) -> Value:
    """Return the minimum, or `second` if either is a NaN."""
    return (first < second).select(first, second)


def below(first: Value, second: int) -> Value:
    """Compare integers without signs."""
    return first.code.compute(f"icmp ult {first}, {first.like(second).name}", "i1", first.lanes)


def sum_with_product(addend: Value, first: Value, second: Value) -> tuple[Value, Value]:
    """Return `addend + first*second` and its rounding error. The addend is zero, or at least twice the product."""
    total = fma(first, second, addend)
    return total, fma(first, second, addend - total)


def y_and_x(passes: Passes) -> tuple[Value, Value]:
    """Return the arguments of atan2. Those of atan are its own one and 1."""
    y, *others = passes.arguments()
    return y, others[0] if others else y.like(1.0)
