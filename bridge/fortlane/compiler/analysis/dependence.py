"""The dependence test: whether two iterations can touch one element, for subscripts that are affine in the index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from fortlane.compiler.analysis.accesses import Access, is_unknown
from fortlane.compiler.analysis.boxes import at_most
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import FALSE, OFFSET, TRUE, Const, Do, Expr, given, ref
from fortlane.compiler.ir.fold import all_of, any_of, apply, chain
from fortlane.compiler.ir.walk import variables, written

# The bounds of the loop as they are at run time. Kernels take them as arguments.
FIRST, LAST, STEP = (given(f"fl_{name}", OFFSET) for name in ("first", "last", "step"))


@dataclass(frozen=True)
class Sweep:
    """The values that one subscript of an access takes: `slope*index` plus something from `low` to `high`."""

    slope: Poly
    low: Poly
    high: Poly
    assumed: Expr  # a condition without which this does not hold


class Dependence:
    """The dependence tests of one loop. Each answer is TRUE, FALSE, or a test to make when the loop starts."""

    def __init__(self, loop: Do, bounds_are_given: bool) -> None:
        # An inner loop has no given bounds. Its guard is tested just before it, while the stated ones still hold.
        changing = written(loop.body) if bounds_are_given else set()
        stated = [None if variables(bound) & changing else polynomial(bound) for bound in loop.bounds]
        passed = [Poly.atom(ref(variable)) for variable in (FIRST, LAST, STEP)]
        self.index, self.is_outermost = ref(loop.index), bounds_are_given
        self.stated = [bound or other for bound, other in zip(stated, passed, strict=True)]
        self.bounds = passed[:2] if bounds_are_given else self.stated[:2]
        self.step = passed[2] if bounds_are_given and self.stated[2].constant is None else self.stated[2]

    def independence(self, accesses: Sequence[Access]) -> tuple[Expr, tuple[Access, Access] | None]:
        """Return the test that no iteration touches what another writes. If it is FALSE, add two accesses that meet."""
        distinct = list({(access.subscripts, access.is_write): access for access in reversed(accesses)}.values())[::-1]
        sweeps = {access: [self.sweep(access, subscript) for subscript in access.subscripts] for access in distinct}
        conditions, disjoint = [], cache(self._disjoint)
        for write in (access for access in distinct if access.is_write):
            for other in distinct:
                pairs = zip(sweeps[write], sweeps[other], strict=True)
                conditions.append(any_of(disjoint(a, b, a is b) for a, b in pairs if a and b))
                if conditions[-1] == FALSE:
                    return FALSE, (write, other)
        return all_of(conditions), None

    def sweep(self, access: Access, subscript: Poly) -> Sweep | None:
        """Return the values of one subscript of an access, or None unless it is affine in the loop's index."""
        assumed: list[Poly] = []
        span = access.span(subscript, assumed)
        if span is None or any(is_unknown(atom) for value in (*span, *assumed) for atom in value.atoms):
            return None
        low, high = (end.linear(self.index) for end in span)
        if low is None or high is None or low[0] != high[0] or any(self.index in value.atoms for value in assumed):
            return None
        return Sweep(low[0], low[1], high[1], all_of(self.negative(value * -1 - 1) for value in assumed))

    def reach(self, accesses: Sequence[Access]) -> Expr | None:
        """Return the greatest value of the last subscript, which tells where an array of unknown size ends."""
        sweeps = [self.sweep(access, access.subscripts[-1]) for access in accesses]
        ends = dict.fromkeys(sweep.slope * bound + sweep.high for sweep in sweeps if sweep for bound in self.bounds)
        known = [end.expression(OFFSET) for end in ends if all(map(is_safe, end.atoms))]
        return chain("max", known) if known else None

    def _disjoint(self, a: Sweep, b: Sweep, is_same: bool) -> Expr:
        tests = []
        aligned = a.slope == b.slope and bool(a.slope.terms)
        if aligned:
            tests.append(self._interleaved(a.slope, b.low - a.high, b.high - a.low))
        if not is_same and (not aligned or (a.low - b.low).constant is None):
            tests += [self.before(a, b), self.before(b, a)]
        return all_of([a.assumed, b.assumed, any_of(tests)])

    def _interleaved(self, slope: Poly, low: Poly, high: Poly) -> Expr:
        """Return the test that no non-zero multiple of the stride between iterations lies from `low` to `high`."""
        if slope.constant and not low.terms and not high.terms:
            return TRUE
        stride = slope * self.step
        if stride.constant and low.constant is not None and high.constant is not None:
            size = abs(stride.constant)
            return TRUE if set(range(-(-low.constant // size), high.constant // size + 1)[:2]) <= {0} else FALSE
        signs = (1, -1) if stride.constant is None else (1 if stride.constant > 0 else -1,)
        return any_of(
            all_of([self.negative(high - stride * sign), self.negative(low * -1 - stride * sign)]) for sign in signs
        )

    def before(self, a: Sweep, b: Sweep) -> Expr:
        """Return the test that, over the whole loop, every value of `a` lies below every value of `b`."""
        ends = [(i, j) for i in range(2) for j in range(2)]
        stated = [a.slope * self.stated[i] + a.high - b.slope * self.stated[j] - b.low for i, j in ends]
        if any(map(self._grows, stated)):
            return FALSE
        if all(gap.constant is not None for gap in stated):
            return all_of(map(self.negative, stated))
        gaps = (a.slope * self.bounds[i] + a.high - b.slope * self.bounds[j] - b.low for i, j in ends)
        return all_of(map(self.negative, gaps))

    def _grows(self, gap: Poly) -> bool:
        """Return whether a gap is certainly not negative once the loop is long, so that a test would be pointless."""
        length = (self.stated[1] - self.stated[0]) * (-1 if (self.step.constant or 1) < 0 else 1)
        multiples = range(1, 9) if self.step.constant and length.constant is None else ()
        return at_most(Poly(), gap) or any((gap - length * n).constant is not None for n in multiples)

    def negative(self, value: Poly) -> Expr:
        """Return the test that a value is negative, or FALSE if it cannot be evaluated safely."""
        if value.constant is not None:
            return TRUE if value.constant < 0 else FALSE
        return apply("<", value.expression(OFFSET), Const(0, OFFSET)) if all(map(is_safe, value.atoms)) else FALSE
