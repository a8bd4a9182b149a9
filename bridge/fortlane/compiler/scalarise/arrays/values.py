"""Array values, as functions from a position to a scalar expression."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fortlane.compiler.analysis.polynomial import polynomial, tidy
from fortlane.compiler.ir import OFFSET, Const, Expr, Part, Ref, Type
from fortlane.compiler.ir.fold import ONE, ZERO, apply, convert, integer, minus, plus, times
from fortlane.compiler.ir.shapes import bounds_of

Position = Sequence[Expr]


@dataclass(frozen=True)
class ArrayValue:
    """Positions count from zero. `element` may emit statements, so call it where the value is needed.

    `by_offset` reaches contiguous storage by the offset in element order. `whole` names a whole array variable.
    `start` is the position of an element that was passed in place of an array.
    """

    type: Type
    extents: tuple[Expr, ...]
    element: Callable[[Position], Expr]
    lowers: tuple[Expr, ...] = ()
    by_offset: Callable[[Expr], Expr] | None = None
    is_variable: bool = False
    whole: Ref | None = None
    start: tuple[Expr, ...] = ()

    def lower(self, dimension: int) -> Expr:
        return self.lowers[dimension] if self.lowers else ONE

    def reference(self, position: Position) -> Ref:
        element = self.element(position)
        assert isinstance(element, Ref)
        return element

    def at_offset(self, offset: Expr) -> Expr:
        if self.by_offset and len(self.extents) > 1 and not isinstance(tidy(offset), Const):
            return self.by_offset(offset)
        known = all(isinstance(extent, Const) for extent in self.extents[:-1])
        return (
            self.by_offset(offset) if self.by_offset and not known else self.element(position_of(offset, self.extents))
        )

    @property
    def size(self) -> Expr:
        size: Expr = ONE
        for extent in self.extents:
            size = times(size, not_negative(extent))
        return size


Value = Expr | ArrayValue


def not_negative(extent: Expr) -> Expr:
    return apply("max", extent, ZERO)


def extent_of(lower: Expr, upper: Expr) -> Expr:
    return tidy(plus(minus(upper, lower), ONE))


def offset_of(position: Position, extents: Sequence[Expr]) -> Expr:
    offset, stride = polynomial(ZERO), polynomial(ONE)
    for place, extent in zip(position, extents, strict=True):
        offset, stride = offset + polynomial(place) * stride, stride * polynomial(extent)
    return offset.expression(OFFSET if len(position) > 1 else None)


def position_of(offset: Expr, extents: Sequence[Expr]) -> list[Expr]:
    position = []
    for extent in extents[:-1]:
        position.append(apply("mod", offset, extent))
        offset = apply("/", offset, extent)
    return [*position, offset]


def stored(whole: Ref) -> ArrayValue:
    """An array variable. One subscript on an array of higher rank is an offset, until `outline` settles it."""
    bounds = bounds_of(whole)
    lowers = tuple(lower for lower, _ in bounds)

    def subscripted(*subscripts: Expr) -> Ref:
        return Ref((*whole.parts[:-1], Part(whole.parts[-1].variable, subscripts)))

    return ArrayValue(
        whole.type,
        tuple(extent_of(*pair) for pair in bounds),
        lambda position: subscripted(*(tidy(plus(*pair)) for pair in zip(lowers, position, strict=True))),
        lowers,
        (lambda offset: subscripted(convert(tidy(offset), OFFSET))) if len(bounds) > 1 else None,
        is_variable=True,
        whole=whole,
    )


def reshaped(source: ArrayValue, extents: tuple[Expr, ...], size: int | None) -> ArrayValue:
    """The same elements in the same order, under other extents. `size` is their number, if that is known."""
    if len(source.extents) == len(extents) and source.extents[:-1] == extents[:-1]:
        return replace(source, extents=extents, whole=None)
    return from_element(source, (ZERO,) * len(source.extents), extents, size)


def from_element(source: ArrayValue, start: Position, extents: tuple[Expr, ...], size: int | None) -> ArrayValue:
    """Sequence association: the elements from `start` on, as an array of these extents."""
    first, column = integer(start[0]), integer(source.extents[0])
    fits = len(start) == 1 or (first is not None and column is not None and size is not None and first + size <= column)

    def by_offset(offset: Expr) -> Expr:
        if fits:
            return source.element((plus(start[0], offset), *start[1:]))
        return source.at_offset(plus(offset_of(start, source.extents), offset))

    return ArrayValue(
        source.type,
        extents,
        lambda position: by_offset(offset_of(position, extents)),
        (),
        by_offset,
        source.is_variable,
    )


def common_extents(values: Sequence[Value]) -> tuple[Expr, ...]:
    """Conformable operands have equal extents, so take a constant one where there is any."""
    shapes = [value.extents for value in values if isinstance(value, ArrayValue)]
    return tuple(next((e for e in each if isinstance(e, Const)), each[0]) for each in zip(*shapes, strict=True))


def element_of(value: Value, position: Position) -> Expr:
    return value.element(position) if isinstance(value, ArrayValue) else value
