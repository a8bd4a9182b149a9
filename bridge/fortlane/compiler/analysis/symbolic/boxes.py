"""Sets of array elements, as boxes with symbolic bounds."""

from __future__ import annotations

import math
from collections.abc import Iterable

from fortlane.compiler.analysis.polynomial import Poly
from fortlane.compiler.analysis.symbolic.facts import NO_FACTS, Facts
from fortlane.compiler.ir.shapes import points

Span = tuple[Poly, Poly]
Box = tuple[Span, ...]
Region = frozenset[Box]
Bounds = list[tuple[int, int]]
MAX_LISTED = 4096  # a box of constant bounds, up to this size, is treated element by element
MAX_JOINED = 40  # boxes that may cover another between them


def point(subscripts: Iterable[Poly]) -> Box:
    return tuple((subscript, subscript) for subscript in subscripts)


def with_span(box: Box, place: int, span: Span) -> Box:
    return (*box[:place], span, *box[place + 1 :])


def small_bounds(box: Box) -> Bounds | None:
    """Return the bounds of a small box if they are constants, or else None."""
    bounds = [(lower.constant, upper.constant) for lower, upper in box]
    known = [(lower, upper) for lower, upper in bounds if lower is not None and upper is not None]
    if len(known) < len(box) or math.prod(upper - lower + 1 for lower, upper in known) > MAX_LISTED:
        return None
    return known


def covers_each(region: Region, bounds: Bounds) -> bool:
    """Return whether each element within constant bounds is certain to lie in a region."""
    return all(covers(region, point(map(Poly.number, place))) for place in points(bounds))


def at_most(a: Poly, b: Poly) -> bool:
    """Return whether `a <= b` is certain."""
    return NO_FACTS.at_most(a, b)


def covers(region: Region, box: Box, facts: Facts = NO_FACTS) -> bool:
    """Return whether every element of a box is certain to lie in a region."""
    if box in region:
        return True
    # Until offsets are settled, one of them may stand for several subscripts.
    pieces: list[set[Span]] = [set() for _ in box]  # for each dimension, the spans of the boxes that hold all others
    for outer in (outer for outer in region if len(outer) == len(box)):
        match _short_dimensions(outer, box, facts):
            case []:
                return True
            case [place]:
                pieces[place].add(outer[place])
    if any(_is_joined(spans, span, facts) for spans, span in zip(pieces, box, strict=True)):
        return True
    bounds = small_bounds(box) if region else None
    return bounds is not None and any(lower != upper for lower, upper in bounds) and covers_each(region, bounds)


def _short_dimensions(outer: Box, box: Box, facts: Facts) -> list[int]:
    """Return up to two dimensions in which one box may not hold another."""
    short: list[int] = []
    for place in reversed(range(len(box))):  # the last subscripts are most often constants, which compare quickly
        (low, high), (first, last) = outer[place], box[place]
        if not (facts.at_most(low, first) and facts.at_most(last, high)):
            short.append(place)
            if len(short) == 2:
                break
    return short


def _is_joined(spans: set[Span], whole: Span, facts: Facts) -> bool:
    """Return whether spans that follow one another cover a whole one. Any of them may be empty."""
    first, last = whole
    reached = [first - 1]  # all elements up to each of these are covered
    for end in reached:
        if facts.at_most(last, end):
            return True
        known = facts if len(spans) <= MAX_JOINED else NO_FACTS
        joining = {span for span in spans if known.at_most(span[0], end + 1)}
        reached += (high for _, high in joining)
        spans = spans - joining
    return False


def common(a: Region, b: Region) -> Region:
    """Return the elements that are certainly in both regions."""
    if a == b:
        return a
    return frozenset([*(box for box in a if covers(b, box)), *(box for box in b if covers(a, box))])
