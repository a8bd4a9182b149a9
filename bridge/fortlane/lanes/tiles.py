"""A stencil in three dimensions sweeps its planes once for each band of rows, so that it finds them in the cache."""

from __future__ import annotations

from dataclasses import replace

from fortlane.flow.polynomial import Poly, polynomial
from fortlane.ir import OFFSET, Assign, Body, Const, Do, Expr, Forget, If, Variable, ref, scratch
from fortlane.ir.fold import ONE, ZERO, apply, bounds_of, convert, has_unknown_size, minus, plus, times, trips
from fortlane.ir.walk import reads, references, statements, variables, written
from fortlane.lanes.order import job_member
from fortlane.outline.kernel import Kernel

BAND = 2**18  # bytes of all the planes that one sweep has in hand: half of a small second cache
BANDS = job_member("bands", OFFSET)


def bands_of(kernel: Kernel) -> Expr | None:
    """How many the arrays call for. None unless the middle loop is all that a plane does, and planes are shared."""
    *before, rows = kernel.loop.body
    if kernel.stamps or kernel.log.sites or kernel.scatters or not isinstance(rows, Do) or rows.step != ONE:
        return None
    changed = written([rows])
    if any(reads(each) & changed for each in (*statements(before), rows)):
        return None  # these run again for each band
    for stmt in statements(before):
        is_own = isinstance(stmt, Assign) and stmt.target.root.has("scratch") and stmt.target.root not in changed
        if not is_own and not isinstance(stmt, Forget | If):
            return None
    planes = _planes(rows, kernel.loop.index)
    if len({(array, rest[1:]) for array, rest in planes}) == len(planes):
        return None
    return plus(apply("/", sum(planes.values(), Poly()).expression(OFFSET), Const(BAND, OFFSET)), ONE)


def _planes(rows: Do, index: Variable) -> dict[tuple[Variable, tuple[Poly, ...]], Poly]:
    """The bytes of each that one trip of the outer loop touches."""
    planes = {}
    for element in (each for stmt in statements(rows.body) for each in references(stmt)):
        array, place = element.root, next((n for n, e in enumerate(element.indices) if index in variables(e)), 0)
        if place > 1 and len(element.parts) == 1 and not array.has("scratch") and not has_unknown_size(array):
            size = Poly.number(array.type.kind)
            for bounds in bounds_of(ref(array))[:place]:
                size *= Poly.atom(convert(trips(*bounds), OFFSET))
            planes[array, tuple(map(polynomial, element.indices[place:]))] = size
    return planes


def in_bands(nest: Do) -> Body:
    *before, rows = nest.body
    assert isinstance(rows, Do)
    at, band = nest.at, ref(scratch("band", OFFSET))
    count = apply("max", convert(trips(rows.first, rows.last), OFFSET), ZERO)

    def start(number: Expr) -> Expr:
        return apply("+", rows.first, convert(apply("/", times(count, number), ref(BANDS)), rows.index.type))

    part = replace(rows, first=start(minus(band, ONE)), last=minus(start(band), ONE))
    return (Do(at, band.root, Const(1, OFFSET), ref(BANDS), Const(1, OFFSET), (replace(nest, body=(*before, part)),)),)
