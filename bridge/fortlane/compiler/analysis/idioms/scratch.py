"""Whether a variable is scratch: no iteration can read what another has left in it."""

from __future__ import annotations

from collections.abc import Sequence

from fortlane.compiler.analysis.accesses import Access, declared_box
from fortlane.compiler.analysis.dependence import Dependence
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.symbolic.boxes import Bounds, Box, covers, covers_each, small_bounds
from fortlane.compiler.analysis.symbolic.values import is_computed
from fortlane.compiler.ir import FALSE, TRUE, Const, Expr
from fortlane.compiler.ir.fold import all_of, any_of


def varies(access: Access, dependence: Dependence) -> bool:
    """Return whether the element of an access depends on the iteration."""
    spans = [access.span(subscript, []) or (subscript, subscript) for subscript in access.subscripts]
    return not _is_fixed(tuple(spans), dependence)


def is_scratch_like(accesses: Sequence[Access], dependence: Dependence) -> bool:
    """Return whether a variable is used as scratch is. An array that is written all over and never read is output."""
    if any(dependence.index in subscript.atoms for access in accesses for subscript in access.subscripts):
        return False
    writes = [access for access in accesses if access.is_write]
    if not all(varies(write, dependence) for write in writes):
        return True
    is_small = small_bounds(declared_box(accesses[0].ref)) is not None
    return len(writes) < len(accesses) and (is_small or any(_starts_anew(write, dependence) for write in writes))


def _starts_anew(write: Access, dependence: Dependence) -> bool:
    """Return whether a write fills an array from the same place in every iteration, however far it goes."""
    if not write.earlier or any(is_computed(atom) for subscript in write.subscripts for atom in subscript.atoms):
        return False
    ends = ((write.facts.bounds(place, side, dependence.moves) for side in (-1, 1)) for place in write.subscripts)
    return all(any(map(any, sides)) for sides in ends)


def _is_fixed(box: Box, dependence: Dependence) -> bool:
    return not any(dependence.moves(atom) for span in box for end in span for atom in end.atoms)


def sees_only_unwritten(read: Access, writes: Sequence[Access], dependence: Dependence) -> bool:
    """Return whether each element that a read may see is written first or never written, as in a padded stencil."""
    boxes = dict.fromkeys(write.box for write in writes)
    if all(_is_fixed(box, dependence) and covers(read.filled, box, read.facts) for box in boxes):
        return True
    seen = small_bounds(read.box)
    if seen is None or any(lower > upper for lower, upper in seen):
        seen = small_bounds(declared_box(read.ref))

    def is_harmless(changed: Bounds | None) -> bool:
        if seen is None or changed is None or len(seen) != len(changed):
            return False
        return covers_each(read.defined, [(max(a, c), min(b, d)) for (a, b), (c, d) in zip(seen, changed, strict=True)])

    return all(is_harmless(small_bounds(box)) for box in boxes)


def coverage_test(read: Access, dependence: Dependence, as_declared: bool) -> Expr:
    """Return the test that the iteration has filled all that a read may see, for sizes that only the call knows.

    With `as_declared`, it is FALSE unless the filled bounds are those of the declaration, and so can hardly fail.
    """
    dims = [dim for part in read.ref.path for dim in part.dims]
    if len(dims) != len(read.subscripts):
        return FALSE
    facts = read.facts_within_bounds

    def reaches(end: Poly, subscript: Poly, side: int, declared: Expr | None) -> Expr:
        if facts.at_most(subscript * side, end * side):
            return TRUE
        limits = list(facts.bounds(subscript, side, dependence.moves))
        assumed: list[Poly] = []  # the lengths of a flattened array's rows
        span = read.span(subscript, assumed)
        if span and assumed and not any(dependence.moves(atom) for value in (*span, *assumed) for atom in value.atoms):
            gaps = (end - span[side > 0]) * side, *assumed
            return FALSE if as_declared else all_of(dependence.negative(gap * -1 - 1) for gap in gaps)
        spare = ((end - polynomial(declared)) * side).constant if declared else None
        if spare is None or spare < 0:
            is_short = spare is not None or any((end - limit).constant is not None for limit in limits)
            if is_short or as_declared or isinstance(declared, Const):
                return FALSE
        return any_of(dependence.negative((limit - end) * side - 1) for limit in limits)

    def holds(box: Box) -> Expr:
        return all_of(
            all_of([reaches(low, subscript, -1, dim.lower), reaches(high, subscript, 1, dim.upper)])
            for (low, high), subscript, dim in zip(box, read.subscripts, dims, strict=True)
        )

    boxes = (box for box in read.filled if len(box) == len(dims) and _is_fixed(box, dependence))
    return any_of(map(holds, sorted(boxes, key=repr)))
