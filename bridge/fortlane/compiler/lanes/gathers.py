"""Loads from a table at a place of each lane's own. Neighbouring elements share one offset."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache

from fortlane.abi.layouts import MAX_GATHER_STEP
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.ir import INTEGER, OFFSET, Apply, Assign, Const, Expr, Ref, Stmt, Variable, ref, scratch
from fortlane.compiler.ir.fold import apply, convert, minus
from fortlane.compiler.ir.shapes import bounds_of, constant_size, has_unknown_size
from fortlane.errors import Location

Steps = tuple[int, ...]  # the constant term of each subscript
# Past these, an offset takes 64 bits. `is_far` of fortran/runtime/loops/plans.f90 checks the rest of it at the call.
MAX_FIRST_STEP = 2**24


@dataclass
class Row:
    """The loads that every lane that is on makes at one offset, with no branch between them.

    Such a lane's offset keeps them all within the table, so clamping to that range changes only the other lanes.
    """

    array: Variable
    offset: Ref
    least: Ref
    most: Ref
    loaded: dict[tuple[Steps, object], Ref] = field(default_factory=dict)


@dataclass
class Tables:
    """`prelude` sets the strides and limits, once for each call. `narrow` arrays are reached by 32-bit offsets.

    `wide` asks for 64-bit ones throughout: a loop of one register of doubles cannot also hold narrower values.
    """

    at: Location
    wide: bool
    narrow: set[Variable]
    prelude: list[Stmt] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    _named: dict[Expr, Ref] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._strides, self._start, self.shift = (
            cache(self._find_strides),
            cache(self._find_start),
            cache(self._find_shift),
        )

    def named(self, name: str, value: Expr) -> Expr:
        if isinstance(value, Const):
            return value
        if value not in self._named:
            self._named[value] = ref(scratch(name, value.type))
            self.prelude.append(Assign(self.at, self._named[value], value))
        return self._named[value]

    def _find_strides(self, array: Variable) -> list[Poly]:
        strides = [Poly.number(1)]
        for number, (lower, upper) in enumerate(bounds_of(ref(array))[:-1], 2):
            extent = polynomial(upper) - polynomial(lower) + 1
            stride = (strides[-1] * extent).expression(OFFSET)
            strides.append(polynomial(self.named(f"{array.name}_stride_{number}", stride)))
        return strides

    def split(self, array: Variable, subscripts: tuple[Expr, ...]) -> tuple[Expr, Steps]:
        """The zero-based offset of an element, apart from the constant terms of its subscripts; and those terms."""
        places = [polynomial(each) for each in subscripts]
        steps = tuple(each.terms.get((), 0) for each in places)
        is_far = abs(steps[0]) > MAX_FIRST_STEP or any(abs(step) > MAX_GATHER_STEP for step in steps[1:])
        return self._start(array, tuple(place - step for place, step in zip(places, steps, strict=True)), is_far), steps

    def _find_start(self, array: Variable, places: tuple[Poly, ...], is_far: bool) -> Expr:
        wide = (
            self.wide
            or is_far
            or has_unknown_size(array)
            or any(atom.type.kind > 4 and not _asks(atom) for place in places for atom in place.atoms)
        )
        kind = OFFSET if wide else INTEGER
        self.narrow.update([] if wide else [array])
        own, origin = Poly(), Poly()
        for place, stride, (lower, _) in zip(places, self._strides(array), bounds_of(ref(array)), strict=True):
            moving = place.part(lambda atom: not _asks(atom))
            own, origin = own + moving * stride, origin + (polynomial(lower) + moving - place) * stride
        return minus(own.expression(kind), self.named(f"{array.name}_origin", convert(origin.expression(OFFSET), kind)))

    def _find_shift(self, array: Variable, steps: Steps) -> Expr:
        """What the constant terms add to an offset."""
        outer = sum((stride * step for step, stride in zip(steps[1:], self._strides(array)[1:], strict=True)), Poly())
        return (polynomial(self.named(f"{array.name}_shift", outer.expression(OFFSET))) + steps[0]).expression(OFFSET)

    def row(self, array: Variable, offset: Ref) -> Row:
        least, most = (ref(scratch(f"{array.name}_{end}", offset.type)) for end in ("least", "most"))
        self.rows.append(Row(array, offset, least, most))
        return self.rows[-1]

    def finished(self) -> list[Stmt]:
        limits: list[Stmt] = []
        for row in (row for row in self.rows if not has_unknown_size(row.array)):
            steps = list(dict.fromkeys(each for each, _ in row.loaded))
            size = constant_size(row.array)
            count = Const(size, OFFSET) if size is not None else Apply("size", (ref(row.array), None), OFFSET)
            for limit, name, base in ((row.least, "max", Const(0, OFFSET)), (row.most, "min", minus(count, Const(1)))):
                ends = [minus(base, self.shift(row.array, each)) for each in _extremes(steps, name == "max")]
                limits.append(Assign(self.at, limit, convert(apply(name, *ends) if ends[1:] else ends[0], limit.type)))
        return [*self.prelude, *limits]


def _asks(atom: Expr) -> bool:
    return (
        isinstance(atom, Apply)
        and atom.name in ("lbound", "ubound", "size")
        and isinstance(atom.args[0], Ref)
        and len(atom.args[0].parts) == 1
    )


def _extremes(steps: list[Steps], lowest: bool) -> list[Steps]:
    """Those that no other lies beyond in every dimension."""

    def beyond(a: Steps, b: Steps) -> bool:
        return a != b and all((x <= y) if lowest else (x >= y) for x, y in zip(a, b, strict=True))

    return [step for step in steps if not any(beyond(other, step) for other in steps)]
