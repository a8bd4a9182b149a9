"""The dependence test: whether two iterations can touch one element, for subscripts that are affine in the index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations, product

from fortlane.compiler.analysis.accesses import Access
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.analysis.symbolic.boxes import at_most
from fortlane.compiler.analysis.symbolic.values import division_in, is_unknown
from fortlane.compiler.ir import FALSE, OFFSET, TRUE, Attr, Const, Do, Expr, given, ref
from fortlane.compiler.ir.fold import all_of, any_of, apply, chain
from fortlane.compiler.ir.shapes import has_unknown_size
from fortlane.compiler.ir.walk import expressions, replacing, rewrite, variables, written

# The bounds of the loop as they are at run time. Kernels take them as arguments.
FIRST, LAST, STEP = (given(f"fl_{name}", OFFSET) for name in ("first", "last", "step"))
SHORTEST_ROW = 16  # a loop that is longer than a shorter constant stride is no surprise, so that gets no test


@dataclass(frozen=True)
class Sweep:
    """The values that one subscript of an access takes: `slope*index` plus something from `low` to `high`."""

    slope: Poly
    low: Poly
    high: Poly
    assumed: Expr  # a condition without which this does not hold
    quotient: tuple[Expr, int] | None = None  # a symbol that takes the place of the index, and its step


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

    def moves(self, atom: Expr) -> bool:
        """Return whether an atom may differ between iterations."""
        return is_unknown(atom) or atom == self.index

    def independence(self, accesses: Sequence[Access]) -> tuple[Expr, tuple[Access, Access] | None]:
        """Return the test that no iteration touches what another writes. If it is FALSE, add two accesses that meet."""
        if accesses and has_unknown_size(accesses[0].ref.root) and set.intersection(*map(self._only_in, accesses)):
            return TRUE, None  # any other variable that one iteration alone writes can be private
        known: dict[object, tuple[Sweep | None, ...]] = {}
        distinct: dict[object, Access] = {}
        sweeps: dict[Access, tuple[Sweep | None, ...]] = {}
        for access in accesses:
            key = access.subscripts, any(any(map(is_unknown, at.atoms)) for at in access.subscripts) and access.facts
            if key not in known:
                known[key] = tuple(self._by_quotient(access, at) or self.sweep(access, at) for at in access.subscripts)
            sweeps[distinct.setdefault((access.subscripts, known[key], access.is_write), access)] = known[key]
        conditions, disjoint = [], cache(self._disjoint)
        for write in (access for access in sweeps if access.is_write):
            for other in sweeps:
                pairs = zip(sweeps[write], sweeps[other], strict=True)
                test = any_of(disjoint(a, b, write is other) for a, b in pairs if a and b)
                if test != TRUE:
                    rows = (self._in_rows(write, other, place) for place in range(len(write.subscripts)))
                    test = TRUE if self._is_uncollapsed(write, other) else any_of([test, *rows])
                if test == FALSE:
                    return FALSE, (write, other)
                conditions.append(test)
        return all_of(conditions), None

    def _only_in(self, access: Access) -> set[Poly]:
        """Return the values that the index is known to have at an access to fixed elements."""
        index, span = Poly.atom(self.index), (access.span(subscript) for subscript in access.subscripts)
        if not all(ends and not any(map(self.moves, (*ends[0].atoms, *ends[1].atoms))) for ends in span):
            return set()
        return set.intersection(*(set(access.facts.bounds(index, side, self.moves)) for side in (-1, 1)))

    def sweep(self, access: Access, subscript: Poly, over: Expr | None = None) -> Sweep | None:
        """Return the values of one subscript of an access, or None unless they are affine in the index, or in `over`.

        The end of a strip, such as `min(i + width - 1, n)`, counts as that of its bounds which moves with the index.
        """
        assumed: list[Poly] = []
        span, axis = access.span(subscript, assumed), over or self.index
        if span is None or any(self.moves(atom) for value in assumed for atom in value.atoms):
            return None
        for ends in product(*(self._ends(access, end, side, axis) for end, side in zip(span, (-1, 1), strict=True))):
            low, high = (end.linear(axis) for end in ends)
            if low and high and low[0] == high[0] and (low[0].terms or ends == span):
                return Sweep(low[0], low[1], high[1], all_of(self.negative(value * -1 - 1) for value in assumed))
        return None

    def _ends(self, access: Access, end: Poly, side: int, axis: Expr) -> Iterator[Poly]:
        return access.facts.bounds(end, side, lambda atom: atom != axis and self.moves(atom))

    def _by_quotient(self, access: Access, subscript: Poly) -> Sweep | None:
        """Return the values of a subscript that follows from the number of the trip, as `(i - 1)/step + 1` does."""
        for symbol in subscript.atoms:
            if (parts := self._operands(symbol, "/")) is None:
                continue
            slope, rest, divisor = parts
            step, remainder = (self.stated[2] * slope).divided(divisor)
            divides: Expr = TRUE
            is_unrelated = set(divisor.atoms).isdisjoint(self.stated[2].atoms) and not has_unknown_size(access.ref.root)
            if remainder.terms and is_unrelated and (gap := self.step * slope - divisor).constant is None:
                step, remainder = Poly.number(1), Poly()  # the step may be a copy of the divisor
                divides = all_of(self.negative(gap * sign - 1) for sign in (1, -1))
            if step.constant and not remainder.terms and (sweep := self.sweep(access, subscript, symbol)):
                # A quotient is rounded towards zero, so an inexact one is evenly spaced only on one side of zero.
                is_exact = not (self.stated[0] * slope + rest).divided(divisor)[1].terms
                ends = [bound * slope + rest for bound in self.bounds]
                sides = (all_of(self.negative(end * sign - 1) for end in ends) for sign in (-1, 1))
                assumed = all_of([sweep.assumed, divides, TRUE if is_exact else any_of(sides)])
                return Sweep(sweep.slope, sweep.low, sweep.high, assumed, (symbol, step.constant))
        return None

    def _operands(self, symbol: Expr, operation: str) -> tuple[int, Poly, Poly] | None:
        """Return `a`, `b` and `c`, if a symbol stands for this operation on `a*index + b` and `c`."""
        if not (formula := division_in(symbol)) or formula.name != operation:
            return None
        numerator, divisor = map(polynomial, expressions(formula))
        slope = numerator.slope(self.index) or 0
        rest = numerator - Poly.atom(self.index) * slope
        return (
            (slope, rest, divisor) if slope and self.index.root not in variables(*rest.atoms, *divisor.atoms) else None
        )

    def _is_uncollapsed(self, a: Access, b: Access) -> bool:
        """Return whether two subscripts that these accesses share tell the index, as a quotient and a remainder do."""
        shared = [mine for mine, theirs in zip(a.subscripts, b.subscripts, strict=True) if mine == theirs]
        for column, row in permutations(shared, 2):
            moving = [atom for atom in column.atoms if self.moves(atom)]
            if len(moving) == 1 and column.slope(moving[0]) and (parts := self._operands(moving[0], "/")):
                # Within one column the quotient is fixed, and the remainder moves as the index does.
                rest = row - row.part(moving.__contains__)
                match [atom for atom in row.atoms if self.moves(atom) and atom not in moving]:
                    case [atom] if rest.slope(atom) and rest.slope(atom) == row.slope(atom):
                        return atom == self.index or self._operands(atom, "mod") == parts
        return False

    def _in_rows(self, a: Access, b: Access, place: int) -> Expr:
        """Return the test that each iteration keeps to rows of its own in a flattened array, as in `a(i + lda*k)`."""
        mine, theirs = a.subscripts[place], b.subscripts[place]
        if not (slope := mine.slope(self.index)) or slope != theirs.slope(self.index):
            return FALSE
        lines = (at.linear(atom) for at in (mine, theirs) for atom in at.atoms if is_unknown(atom))
        strides = [line[0] for line in lines if line and not any(map(self.moves, line[0].atoms))]
        shortest = abs(slope) * (2 if a.ref.root.has(Attr.FLAT) else SHORTEST_ROW)

        def apart(length: Poly) -> Expr:
            row, gap = mine.divided(length)[1], (theirs - mine).divided(length)[1]
            gap -= length * round(gap.terms.get((), 0) / length.constant) if length.constant else 0
            one, other = self.sweep(a, row), self.sweep(b, row + gap)
            if not one or not other or not one.slope == other.slope == Poly.number(slope):
                return FALSE
            tests = [self._disjoint(one, other, a is b)]
            signs = (1, -1) if self.step.constant is None else (1 if self.step.constant > 0 else -1,)
            for sign, spread in product(signs, (one.high - other.low, other.high - one.low)):
                stated, given = (
                    (ends[1] - ends[0]) * (sign * abs(slope)) + spread for ends in (self.stated, self.bounds)
                )
                tests.append(self.negative((stated if (stated - length).constant is not None else given) - length))
            return all_of(tests)

        return any_of(apart(stride) for stride in dict.fromkeys(strides) if (stride.constant or shortest) >= shortest)

    def reach(self, accesses: Sequence[Access]) -> Expr | None:
        """Return the greatest value of the last subscript, which tells where an array of unknown size ends."""
        known = dict.fromkeys(end for access in accesses for end in self._greatest(access, access.subscripts[-1]))
        return chain("max", known) if known else None

    def _greatest(self, access: Access, subscript: Poly) -> list[Expr]:
        """Return expressions of which the greatest bounds a subscript, or none if it is not affine."""
        sweep = self._by_quotient(access, subscript) or self.sweep(access, subscript)
        if sweep is None or not all(map(is_safe, (*sweep.slope.atoms, *sweep.high.atoms))):
            return []
        bounds = self.bounds
        if sweep.quotient and (formula := division_in(sweep.quotient[0])):
            # Its divisor divides the step, and so is not zero.
            if not all(map(is_safe, expressions(formula))):
                return []
            at_ends = (replacing({self.index: bound.expression(self.index.type)}) for bound in bounds)
            bounds = [Poly.atom(rewrite(formula, at_end)) for at_end in at_ends]
        elif not all(is_safe(atom) for bound in bounds for atom in bound.atoms):
            return []
        ends = [(sweep.slope * bound + sweep.high).expression(OFFSET) for bound in bounds]
        span = access.span(subscript, [])
        fixed = access.facts.bounds(span[1], 1, self.moves) if span and any(map(is_unknown, span[1].atoms)) else ()
        limits = [limit.expression(OFFSET) for limit in fixed if all(map(is_safe, limit.atoms))]
        return [chain("min", [end, *limits]) for end in ends]

    def _disjoint(self, a: Sweep, b: Sweep, is_same: bool) -> Expr:
        if a.quotient or b.quotient:
            if not a.quotient or (a.quotient, a.slope) != (b.quotient, b.slope) or not a.slope.terms:
                return FALSE
            apart = self._interleaved(a.slope, Poly.number(a.quotient[1]), b.low - a.high, b.high - a.low)
            return all_of([a.assumed, b.assumed, apart])
        tests = []
        aligned = a.slope == b.slope and bool(a.slope.terms)
        if aligned:
            tests.append(self._interleaved(a.slope, self.step, b.low - a.high, b.high - a.low))
        if not is_same and (not aligned or (a.low - b.low).constant is None):
            tests += [self.before(a, b), self.before(b, a)]
        return all_of([a.assumed, b.assumed, any_of(tests)])

    def _interleaved(self, slope: Poly, step: Poly, low: Poly, high: Poly) -> Expr:
        """Return the test that no non-zero multiple of the stride between iterations lies from `low` to `high`."""
        if slope.constant and not low.terms and not high.terms:
            return TRUE
        stride = slope * step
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
