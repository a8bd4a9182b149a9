"""The elements that a loop or a counter has certainly filled, given what one trip or one path writes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.symbolic.boxes import Box, Region, Span, covers, small_bounds, with_span
from fortlane.compiler.analysis.symbolic.facts import Facts
from fortlane.compiler.analysis.symbolic.values import is_unknown
from fortlane.compiler.ir import Expr
from fortlane.compiler.ir.fold import ZERO, apply

MAX_ANCHORS = 4


def swept(box: Box, region: Region, index: Expr, trips: Span, facts: Facts) -> list[Box]:
    """Return the boxes that are written as `index` takes every value in `trips`, if each trip writes `region`."""
    moving = [place for place, (lower, upper) in enumerate(box) if index in lower.atoms + upper.atoms]
    if not moving:
        return [box] if facts.at_most(*trips) else []
    lower = box[moving[0]][0]
    slope = lower.slope(index)
    if len(moving) > 1 or not slope:
        return _swept_rows(box, region, index, trips, moving[0]) if len(moving) == 1 else []
    width = abs(slope) - 1
    if not covers(region, with_span(box, moving[0], (lower, lower + width))):
        return []
    rest, (low, high) = lower - Poly.atom(index) * slope, trips if slope > 0 else trips[::-1]
    whole = with_span(box, moving[0], (rest + low * slope, rest + high * slope + width))
    return [] if any(lower > upper for lower, upper in small_bounds(whole) or ()) else [whole]


def _swept_rows(box: Box, region: Region, index: Expr, trips: Span, place: int) -> list[Box]:
    """The same for a flattened array, whose rows have a length that only the call knows."""
    lower, count = box[place][0], trips[1] - trips[0] + 1
    length, rest = lower.linear(index) or (Poly(), lower)
    if length.constant is not None or any(map(is_unknown, count.atoms)):
        return []
    if not covers(region, with_span(box, place, (lower, lower + length - 1))):
        return []
    start, rows = rest + length * trips[0], polynomial(apply("max", count.expression(), ZERO))
    return [with_span(box, place, (start, start + length * rows - 1))]


@dataclass(frozen=True)
class Pile:
    """Elements that are filled as far as a counter has come, as those of a stack or a list are."""

    box: Box  # whose span at `place` is empty
    place: int
    direction: int  # 1 if it grows upwards, and -1 if downwards
    offset: int  # of its last element from the counter

    def top(self, counter: Poly) -> Poly:
        return counter + self.offset

    def reaching(self, bottom: Poly, counter: Poly) -> Box:
        """Return the elements from the subscript `bottom` to the top."""
        top = self.top(counter)
        return with_span(self.box, self.place, (bottom, top) if self.direction > 0 else (top, bottom))

    def between(self, earlier: Poly, later: Poly) -> Box:
        """Return the elements that are added while the counter goes from one value to another."""
        return self.reaching(self.top(earlier) + self.direction, later)


def piles(region: Region, counter: Poly) -> Iterator[tuple[Pile, Poly]]:
    """Yield each way to see a box as a pile that ends beside this value of a counter, with the box's other end."""
    for box in region:
        for place, span in enumerate(box):
            for direction, (bottom, top) in ((1, span), (-1, span[::-1])):
                if (offset := (top - counter).constant) in (0, -direction):
                    yield Pile(with_span(box, place, (Poly.number(1), Poly())), place, direction, offset or 0), bottom


def joined_piles(paths: Sequence[tuple[Region, Poly, Facts]], counter: Poly, birth: Callable[..., int]) -> list[Box]:
    """Return the piles that all paths have filled, each up to its own value of a counter, which is now `counter`."""
    bottoms: dict[Pile, set[Poly]] = {}
    for region, value, _ in paths:
        for pile, bottom in piles(region, value):
            starts = (pile.top(other) + pile.direction for _, other, _ in paths)
            bottoms.setdefault(pile, set(starts)).add(bottom)
    found = []
    for pile, candidates in bottoms.items():
        ranks = {end: (birth(end), end.terms.get((), 0) * pile.direction, repr(end)) for end in candidates}
        for bottom in sorted(candidates, key=ranks.__getitem__)[:MAX_ANCHORS]:
            if all(covers(region, pile.reaching(bottom, value), facts) for region, value, facts in paths):
                found.append(pile.reaching(bottom, counter))
                break
    return found
