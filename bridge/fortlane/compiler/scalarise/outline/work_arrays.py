"""Work arrays of unknown size, such as `work(*)`. Threads cannot copy one, so each iteration gets scratch instead."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.dependence import FIRST, LAST, STEP, Dependence
from fortlane.compiler.analysis.polynomial import Poly
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.analysis.symbolic.boxes import Box, Span, covers
from fortlane.compiler.ir import OFFSET, Apply, Assign, Body, Const, Declare, Dim, Do, Expr, If, Variable, ref, scratch
from fortlane.compiler.ir.fold import apply, convert, minus
from fortlane.compiler.ir.shapes import bounds_of, has_unknown_size
from fortlane.compiler.ir.walk import (
    INQUIRIES,
    expressions_in,
    mentioned,
    passed_by_address,
    references,
    substitute,
    written,
)


def with_own_work_arrays(loop: Do) -> tuple[Do, dict[Variable, Expr]]:
    """Replace each such array whose used part every iteration fills. The last iteration stores what it leaves there.

    Add the variables that must be set as the loop starts.
    """
    changed = written(loop.body) - {path[0] for path in passed_by_address(loop.body)}
    arrays = [array for array in mentioned(loop.body) if array in changed and has_unknown_size(array)]
    if not arrays:
        return loop, {}
    found, dependence = Accesses(loop.body, arrays, loop.index), Dependence(loop, True)
    inquiries = (expr for expr in expressions_in(loop.body) if isinstance(expr, Apply) and expr.name in INQUIRIES)
    asked = {element.root for inquiry in inquiries for element in references(inquiry)}
    at, final, starts = loop.at, Variable(f"{loop.index.name}_end", loop.index.type), dict[Variable, Expr]()
    for array in (array for array in arrays if array not in asked and not array.type.derived):
        if array.type.base != "character" and (box := _used_part(array, found, dependence)):
            dims = tuple(Dim(lower.expression(OFFSET), upper.expression(OFFSET)) for lower, upper in box)
            own = scratch(array.name, array.type, dims, array.at)
            kept = If(at, apply("==", ref(loop.index), ref(final)), _copying(own, array, loop))
            loop = replace(loop, body=(Declare(at, (own,)), *substitute(loop.body, {array: own}), kept))
            beyond = apply("mod", minus(ref(LAST), ref(FIRST)), ref(STEP))
            starts[final] = convert(minus(ref(LAST), beyond), final.type)
    return loop, starts


def _used_part(array: Variable, found: Accesses, dependence: Dependence) -> Box | None:
    """Return the elements that every iteration fills, if it touches no others and reads none before it writes them."""
    accesses = found.by_path[array,]
    if any(access.is_exposed for access in accesses) or all(access.is_write for access in accesses):
        return None
    filled, spans = found.defined_at_end.get((array,), frozenset()), list[Span]()

    def end(place: int, side: int) -> Poly | None:
        """Return an end of a filled box that no access passes."""
        for limit in sorted({box[place][side > 0] for box in filled}, key=repr):
            is_known = all(is_safe(atom) and not dependence.moves(atom) for atom in limit.atoms)
            reached = ((access.facts_within_bounds, access.subscripts[place]) for access in accesses)
            if is_known and all(facts.at_most(at * side, limit * side) for facts, at in reached):
                return limit
        return None

    for place in range(len(array.dims)):
        if not (lower := end(place, -1)) or not (upper := end(place, 1)):
            return None
        spans.append((lower, upper))
    return tuple(spans) if covers(filled, tuple(spans)) else None


def _copying(source: Variable, target: Variable, loop: Do) -> Body:
    indices = [scratch("k", OFFSET) for _ in source.dims]
    body: Body = (Assign(loop.at, ref(target, *map(ref, indices)), ref(source, *map(ref, indices))),)
    for index, (lower, upper) in zip(indices, bounds_of(ref(source)), strict=True):
        body = (Do(loop.at, index, lower, upper, Const(1, OFFSET), body),)
    return Declare(loop.at, tuple(indices)), *body
