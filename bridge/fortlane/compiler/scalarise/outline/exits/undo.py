"""The memory that a range of iterations may write, which the run time saves so that a side exit can undo them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import gcd

from fortlane.compiler.analysis.accesses import Access, Accesses
from fortlane.compiler.analysis.dependence import FIRST, LAST, Dependence, Sweep
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import OFFSET, TRUE, Assign, Expr, Path, Variable, ref
from fortlane.compiler.ir.fold import chain
from fortlane.compiler.ir.shapes import bounds_of, has_unknown_size
from fortlane.compiler.ir.walk import find_all, loads_of, statements, written
from fortlane.compiler.scalarise.outline.exits.paths import jumps_out
from fortlane.compiler.scalarise.outline.kernel import Kernel

ENDLESS = 2**60  # the extent of a dimension whose end is not known
SHORTEST_ROW = 256  # elements; the run time would copy shorter rows in one piece anyway
FIRST_ROW = Sweep(Poly(), Poly(), Poly(), TRUE)
Shape = Sequence[tuple[Poly, Poly]]  # the lower bound and the extent of each dimension
Sweeps = tuple[Sweep | None, ...]  # for each dimension; None stands for all of it


@dataclass
class Undo:
    """The sections that the iterations from FIRST to LAST may write, and the variables that cannot be saved."""

    # Each has three numbers for each dimension: its first and last offset, and the array's extent.
    sections: list[tuple[Variable, list[Expr]]] = field(default_factory=list)
    lost: list[Path] = field(default_factory=list)
    ends_early: bool = False  # the loop may be left by a jump, so an array of unknown size may end before its range

    def add(self, path: Path, sweeps: Sweeps, shape: Shape = ()) -> None:
        root = path[0]
        is_unbounded = has_unknown_size(root) and (self.ends_early or not sweeps[-1])
        if is_unbounded or any(member.is_indirect for member in path[1:]):
            self.lost.append(path)
            return
        section = root, list(_numbers(shape or _shape(root), sweeps)) if any(sweeps) else []
        if section not in self.sections:
            self.sections.append(section)


def plan_undo(kernel: Kernel) -> Undo:
    """Return what must be saved. Scratch need not be, nor the new entries of a list, which are just written again."""
    loop, undo = kernel.loop, Undo(ends_early=bool(jumps_out(kernel.source.loop.body)))
    caches = kernel.roles.caches  # an exit may leave one half renewed
    lasting = {v for v in written(loop.body) if not v.is_generated and (kernel.copies.get(v, True) or v in caches)}
    dependence, lists = Dependence(loop, True), kernel.roles.appends.lists
    for path, accesses in Accesses(loop.body, lasting | {path[0] for path in lists}, loop.index).by_path.items():
        changed = [access for access in accesses if access.is_write or path in lists]  # a compaction overwrites them
        shape, boxes = _in_rows(path[0], changed, dependence) or ((), [_sweeps(one, dependence) for one in changed])
        for sweeps in _joined(boxes):
            undo.add(path, sweeps, shape)
    read = {load.path for stmt in statements(kernel.log.sites) for load in loads_of(stmt)}
    for root in written(kernel.log.sites) & kernel.roles.appends.serial:
        if not root.is_generated:
            undo.add((root,), (None,) * len(root.dims))
    for path in dict.fromkeys(stmt.target.path for stmt in find_all(kernel.log.sites, Assign)):
        if path in read and path in kernel.roles.appends.lists:
            undo.add(path, (None,) * len(path[0].dims))
    whole = {root for root, numbers in undo.sections if not numbers}
    undo.sections = [(root, numbers) for root, numbers in undo.sections if not numbers or root not in whole]
    return undo


def _sweeps(access: Access, dependence: Dependence) -> Sweeps:
    subscripts = access.subscripts[: len(access.ref.root.dims)]
    return tuple(known_sweep(dependence, access, subscript) for subscript in subscripts)


def _in_rows(array: Variable, accesses: Sequence[Access], dependence: Dependence) -> tuple[Shape, list[Sweeps]] | None:
    """Return a vector's shape as a matrix and the accesses to that, if each is like `a(i + 1000*(k - 1))`.

    Sequence association gives such subscripts. The run time checks that the part with the index stays within a row.
    """
    if len(array.dims) != 1 or has_unknown_size(array):
        return None
    ((lower, extent),) = _shape(array)
    if not extent.constant:
        return None
    offsets = [access.subscripts[0] - lower for access in accesses if access.subscripts]
    slopes = [offset.slope(dependence.index) or 0 for offset in offsets]
    rests = [offset.part(lambda atom: atom != dependence.index) for offset in offsets]
    length = gcd(extent.constant, *(factor for rest in rests for factor in rest.terms.values()))
    moves = any(dependence.moves(atom) for rest in rests for atom in rest.atoms)
    if len(offsets) < len(accesses) or not all(slopes) or not moves or length < SHORTEST_ROW:
        return None
    boxes: list[Sweeps] = []
    for access, offset, rest in zip(accesses, offsets, rests, strict=True):
        row = rest.divided(Poly.number(length))[0] + (offset.terms.get((), 0) + length // 2) // length
        within, rows = (known_sweep(dependence, access, part) for part in (offset - row * length, row))
        if not (within and within.slope.terms and rows):
            return None
        boxes += [(within, rows), (within, FIRST_ROW)]  # an empty section is not checked, and the second never is one
    return [(Poly(), Poly.number(size)) for size in (length, extent.constant // length)], boxes


def known_sweep(dependence: Dependence, access: Access, subscript: Poly) -> Sweep | None:
    """Return the values of a subscript, if the run time can work them out before a wave."""
    sweep = dependence.sweep(access, subscript)
    if not sweep or sweep.assumed != TRUE:
        return None
    return sweep if all(is_safe(atom) for end in (sweep.slope, sweep.low, sweep.high) for atom in end.atoms) else None


def _joined(boxes: Sequence[Sweeps]) -> list[Sweeps]:
    """Return fewer boxes that cover these. Two become one if their ends differ by constants."""
    result: list[Sweeps] = []
    for box in boxes:
        for place, other in enumerate(result):
            hull = [_hull(a, b) if a and b else None for a, b in zip(box, other, strict=True)]
            if all(both or not (a or b) for both, a, b in zip(hull, box, other, strict=True)):
                result[place] = tuple(hull)
                break
        else:
            result.append(box)
    return result


def _hull(a: Sweep, b: Sweep) -> Sweep | None:
    below, above = (a.low - b.low).constant, (a.high - b.high).constant
    if a.slope != b.slope or below is None or above is None:
        return None
    return Sweep(a.slope, a.low if below < 0 else b.low, a.high if above > 0 else b.high, TRUE)


def _shape(array: Variable) -> Shape:
    shape = []
    for place, (lower, upper) in enumerate(bounds_of(ref(array)), 1):
        is_endless = place == len(array.dims) and has_unknown_size(array)
        extent = Poly.number(ENDLESS) if is_endless else polynomial(upper) - polynomial(lower) + 1
        shape.append((polynomial(lower), extent))
    return shape


def _numbers(shape: Shape, sweeps: Sweeps) -> Iterator[Expr]:
    """Yield the numbers of a section. Only a dimension that moves with the index may pass the array's bounds."""
    for sweep, (lower, extent) in zip(sweeps, shape, strict=True):
        firsts, lasts = [Poly()], [extent - 1]
        if sweep:
            starts = [sweep.slope * Poly.atom(ref(end)) - lower for end in (FIRST, LAST)]
            if sweep.slope.terms:
                firsts, lasts = [start + sweep.low for start in starts], [start + sweep.high for start in starts]
            else:
                firsts, lasts = [*firsts, starts[0] + sweep.low], [*lasts, starts[0] + sweep.high]
        names = ("min", "max") if sweep and sweep.slope.terms else ("max", "min")
        for name, values in zip(names, (firsts, lasts), strict=True):
            yield chain(name, [value.expression(OFFSET) for value in values])
        yield extent.expression(OFFSET)
