"""The address of an element as a polynomial, which shows what the lanes share and which elements are adjacent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from fortlane.compiler.analysis.polynomial import Poly, polynomial_of_leaves
from fortlane.compiler.ir import OFFSET, Attr, Const, Expr, Origin, Part, Ref, Type, Variable, ref
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.shapes import member_offsets, sizeof
from fortlane.compiler.ir.walk import references, statements, variables
from fortlane.compiler.lanes.target import LANE
from fortlane.compiler.llvm.homes import START, WITHIN, Homes
from fortlane.compiler.llvm.rows import SPACED_ROW

_START, _WITHIN = Poly.atom(ref(START)), Poly.atom(ref(WITHIN))
# The words of gfortran's descriptor of an array. Each dimension then has a stride, a lower and an upper bound.
ADDRESS, ORIGIN, SPAN, FIRST_STRIDE = 0, 1, 4, 5
_MOST_COLUMNS = 8


@dataclass(frozen=True)
class Place:
    """The bytes from the start of `root` to an element. Without a root, they are counted from address 0."""

    root: Variable | None
    varying: Poly  # the terms that differ between lanes
    uniform: Poly
    displacement: int
    type: Type  # as memory holds it
    stride: Poly | None  # the bytes from one lane's element to the next one's, if those are evenly spaced

    @cached_property
    def size(self) -> int:
        return sizeof(self.type) or 0

    @cached_property
    def row(self) -> Place:
        """What it has in common with the elements at constant distances from it."""
        return replace(self, displacement=0)

    @cached_property
    def is_contiguous(self) -> bool:
        return self.stride is not None and self.stride.constant == self.size

    @cached_property
    def variables(self) -> frozenset[Variable]:
        return variables(*self.varying.atoms, *self.uniform.atoms)

    def distance_from(self, start: Place, unit: int) -> Poly:
        """Return how far it lies from another place, in a number of bytes that divides each term."""
        distance = self.varying + self.uniform + self.displacement - start.varying - start.uniform - start.displacement
        return Poly({term: factor // unit for term, factor in distance.terms.items()})


def spaced_row(place: Place, loaded: Collection[Place], step: Poly, gap: int) -> dict[int, Place]:
    """Return three or more loaded places that are whole steps apart, by their positions if a step is `gap` elements."""

    def moved(steps: int) -> Place:
        offset = place.uniform + place.displacement + step * steps
        return replace(place, uniform=offset - offset.terms.get((), 0), displacement=offset.terms.get((), 0))

    most = (SPACED_ROW - 1) // gap
    first = next(steps for steps in range(-most, 1) if moved(steps) in loaded)
    row = {steps * gap: member for steps in range(most + 1) if (member := moved(first + steps)) in loaded}
    return row if len(row) > 2 else {}


class Places:
    """Works out places, and emits no code."""

    def __init__(self, homes: Homes) -> None:
        self.homes, self.varying = homes, homes.storage.varying | {LANE, WITHIN}
        self._known: dict[Ref, Place] = {}
        self._words: dict[tuple[Variable, int], Variable] = {}
        self._word_of: dict[Variable, tuple[Variable, int]] = {}

    def varies(self, expr: Expr) -> bool:
        return not self.varying.isdisjoint(variables(expr))

    def word(self, whole: Ref, number: int) -> Ref:
        """Return a designator of one word of the descriptor of a pointer or an allocatable component."""
        key = whole.path[-1], number
        made = self._words.setdefault(key, Variable(f"word{number}", OFFSET, storage="component"))
        self._word_of[made] = key
        return Ref((*whole.parts[:-1], Part(made)))

    def of(self, element: Ref) -> Place:
        if element not in self._known:
            self._known[element] = self._place(element)
        return self._known[element]

    def small_table(self, element: Ref) -> tuple[Place, int]:
        """Return the start and the length of the stretch that the varying subscripts span, or 0 if that is unknown."""
        root, indices = element.root, element.indices
        if element.parts[1:] or root in self.varying or root.is_indirect:
            return self.of(element), 0
        rank = max(dim for dim, index in enumerate(indices, 1) if self.varies(index))
        shape = self.homes.shape(root)
        is_claimed = root.storage == "dummy" and rank == len(indices)  # old codes pass less than they declare
        if is_claimed or not all(isinstance(end, Const) for ends in shape.bounds[:rank] for end in ends):
            return self.of(element), 0
        first = ref(root, *(lower for lower, _ in shape.bounds[:rank]), *indices[rank:])
        return self.of(first), [*shape.strides, shape.size][rank].constant or 0

    def few_columns(self, element: Ref) -> list[tuple[Expr, int, Place]]:
        """If each lane picks one of a few columns of scratch, return that subscript with each value and its place."""
        root, indices = element.root, element.indices
        picking = [dim for dim, index in enumerate(indices) if dim and self.varies(index)]
        if element.parts[1:] or root.origin is not Origin.OUTER or len(picking) != 1:
            return []
        (dim,) = picking
        lower, upper = map(integer, self.homes.shape(root).bounds[dim])
        if lower is None or upper is None or upper - lower >= _MOST_COLUMNS:
            return []
        columns = ((n, ref(root, *indices[:dim], Const(n), *indices[dim + 1 :])) for n in range(lower, upper + 1))
        return [(indices[dim], n, self.of(column)) for n, column in columns if self.of(column).is_contiguous]

    def spacing(self, element: Ref) -> tuple[Poly, int]:
        """For `f(c, i)` with a constant `c`, return the bytes from one `i` to the next, and the likely first extent.

        The extent is 0 for any other element. If it is not a constant, it is taken to span the `c` that the loop uses.
        """
        root, indices = element.root, element.indices
        if element.parts[1:] or root in self.varying or len(indices) < 2 or integer(indices[0]) is None:
            return Poly(), 0
        stride, used = self.homes.shape(root).strides[1], self._first_subscripts[root] | {integer(indices[0]) or 0}
        extent = stride.constant or max(used) - min(used) + 1
        return stride * self.of(element).size, extent if extent > 1 else 0

    @cached_property
    def _first_subscripts(self) -> defaultdict[Variable, set[int]]:
        """The constants that are the first subscripts of each array."""
        found = defaultdict[Variable, set[int]](set)
        for element in (found for stmt in statements(self.homes.variant.body) for found in references(stmt)):
            if element.indices and (first := integer(element.indices[0])) is not None:
                found[element.root].add(first)
        return found

    def _place(self, element: Ref) -> Place:
        root: Variable | None = element.root
        offset = self._in_root(element.parts[0])
        for count, part in enumerate(element.parts[1:], 1):
            owner, member = element.path[count - 1].type, part.variable
            if owner.base == "complex":
                offset += owner.kind * (member.name == "im")
            elif member in self._word_of:
                member, number = self._word_of[member]
                offset += member_offsets(owner)[member] + 8 * number
            elif member.is_indirect:
                root, offset = None, self._described(Ref(element.parts[: count + 1]))
            else:
                offset += self._index(part) * _bytes(member) + member_offsets(owner)[member]
        varying, displacement = offset.part(self.varies), offset.terms.get((), 0)
        slope, rest = varying.linear(ref(WITHIN)) or (Poly(), varying)
        is_even = not rest.terms and not any(map(self.varies, slope.atoms))
        of = element.type if element.parts[1:] else self.homes.type_in_memory(element.root)
        return Place(root, varying, offset - varying - displacement, displacement, of, slope if is_even else None)

    def _in_root(self, part: Part) -> Poly:
        """Return the offset of an element of a variable, in the lane's own copy if it has one."""
        homes, root, index = self.homes, part.variable, self._index(part)
        if root in self.varying:
            before, size = _START if root in homes.storage.slots else Poly(), homes.shape(root).size
            if root in homes.storage.by_lane:
                index += (before + _WITHIN) * size
            else:
                index = before * size + index * homes.variant.width + _WITHIN
        return index * (sizeof(replace(homes.type_in_memory(root), polymorphic=False)) or 0)

    def _index(self, part: Part) -> Poly:
        if not part.subscripts:
            return Poly()
        shape = self.homes.shape(part.variable)
        terms = (_polynomial(subscript) * step for subscript, step in zip(part.indices, shape.strides, strict=True))
        return sum(terms, Poly()) - shape.origin

    def _described(self, element: Ref) -> Poly:
        """Return the address of an element of a pointer or an allocatable component."""
        last = element.parts[-1]

        def word(number: int) -> Poly:
            return Poly.atom(self.word(element, number))

        if not last.subscripts:
            return word(ADDRESS)
        index, is_pointer = word(ORIGIN), last.variable.has(Attr.POINTER)
        for dim, subscript in enumerate(last.indices):
            index += _polynomial(subscript) * (word(FIRST_STRIDE + 3 * dim) if dim or is_pointer else 1)
        return word(ADDRESS) + index * (word(SPAN) if is_pointer else _bytes(last.variable))


def _bytes(member: Variable) -> int:
    return sizeof(member.type) or 0


def _polynomial(subscript: Expr) -> Poly:
    return polynomial_of_leaves(subscript, lambda atom: _START + _WITHIN + 1 if atom == ref(LANE) else Poly.atom(atom))
