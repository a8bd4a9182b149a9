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
MAX_LISTED = 4096  # a box of constant bounds, up to this size, is treated element by element
MAX_JOINED = 40  # boxes that may cover another between them


def point(subscripts: Iterable[Poly]) -> Box:
    return tuple((subscript, subscript) for subscript in subscripts)


def with_span(box: Box, place: int, span: Span) -> Box:
    return (*box[:place], span, *box[place + 1 :])


def listed(box: Box) -> list[Box] | None:
    """Return each element of a small box with constant bounds, or None for any other box."""
    bounds = [(lower.constant, upper.constant) for lower, upper in box]
    known = [(lower, upper) for lower, upper in bounds if lower is not None and upper is not None]
    if len(known) < len(box) or math.prod(upper - lower + 1 for lower, upper in known) > MAX_LISTED:
        return None
    return [point(map(Poly.number, place)) for place in points(known)]


def at_most(a: Poly, b: Poly) -> bool:
    """Return whether `a <= b` is certain."""
    return NO_FACTS.at_most(a, b)


def covers(region: Region, box: Box, facts: Facts = NO_FACTS) -> bool:
    """Return whether every element of a box is certain to lie in a region."""
    if box in region:
        return True
    # Until offsets are settled, one of them may stand for several subscripts.
    pairs = (zip(outer, box, strict=True) for outer in region if len(outer) == len(box))
    if any(all(at_most(low, first) and at_most(last, high) for (low, high), (first, last) in spans) for spans in pairs):
        return True
    elements = listed(box) if region else None
    if elements is not None and elements != [box] and all(covers(region, element) for element in elements):
        return True
    outers = [outer for outer in region if len(outer) == len(box)]
    return any(_is_joined(outers, box, place, facts) for place in range(len(box)))


def _is_joined(outers: list[Box], box: Box, place: int, facts: Facts) -> bool:
    """Return whether boxes that follow one another along one dimension cover a box. Any of them may be empty."""

    def holds_the_rest(outer: Box) -> bool:
        others = (pair for number, pair in enumerate(zip(outer, box, strict=True)) if number != place)
        return all(facts.at_most(low, first) and facts.at_most(last, high) for (low, high), (first, last) in others)

    spans = {outer[place] for outer in outers if holds_the_rest(outer)}
    first, last = box[place]
    reached = [first - 1]  # all elements up to each of these are covered
    for end in reached:
        if facts.at_most(last, end):
            return True
        known = facts if len(spans) <= MAX_JOINED else NO_FACTS
        joining = {span for span in spans if known.at_most(span[0], end + 1)}
        reached += (high for _, high in joining)
        spans -= joining
    return False


def common(a: Region, b: Region) -> Region:
    """Return the elements that are certainly in both regions."""
    if a == b:
        return a
    return frozenset([*(box for box in a if covers(b, box)), *(box for box in b if covers(a, box))])
