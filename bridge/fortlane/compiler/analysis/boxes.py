"""Sets of array elements, as boxes with symbolic bounds."""

from __future__ import annotations

import math
from collections.abc import Iterable

from fortlane.compiler.analysis.polynomial import Poly
from fortlane.compiler.ir.shapes import points

Span = tuple[Poly, Poly]
Box = tuple[Span, ...]
Region = frozenset[Box]
MAX_LISTED = 4096  # a box of constant bounds, up to this size, is treated element by element


def point(subscripts: Iterable[Poly]) -> Box:
    return tuple((subscript, subscript) for subscript in subscripts)


def listed(box: Box) -> list[Box] | None:
    """Return each element of a small box with constant bounds, or None for any other box."""
    bounds = [(lower.constant, upper.constant) for lower, upper in box]
    known = [(lower, upper) for lower, upper in bounds if lower is not None and upper is not None]
    if len(known) < len(box) or math.prod(upper - lower + 1 for lower, upper in known) > MAX_LISTED:
        return None
    return [point(map(Poly.number, place)) for place in points(known)]


def at_most(a: Poly, b: Poly) -> bool:
    """Return whether `a <= b` is certain."""
    return (gap := (b - a).constant) is not None and gap >= 0


def covers(region: Region, box: Box) -> bool:
    """Return whether every element of a box is certain to lie in a region."""
    if box in region:
        return True
    # Until offsets are settled, one of them may stand for several subscripts.
    pairs = (zip(outer, box, strict=True) for outer in region if len(outer) == len(box))
    if any(all(at_most(low, first) and at_most(last, high) for (low, high), (first, last) in spans) for spans in pairs):
        return True
    elements = listed(box) if region else None
    return elements is not None and elements != [box] and all(covers(region, element) for element in elements)


def common(a: Region, b: Region) -> Region:
    """Return the elements that are certainly in both regions."""
    if a == b:
        return a
    return frozenset([*(box for box in a if covers(b, box)), *(box for box in b if covers(a, box))])
