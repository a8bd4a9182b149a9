"""Array values, as functions from a position to a scalar expression."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from fortlane.compiler.analysis.polynomial import polynomial, tidy
from fortlane.compiler.ir import OFFSET, Const, Expr, Part, Ref, Type
from fortlane.compiler.ir.fold import ONE, ZERO, apply, convert, integer, minus, plus, times
from fortlane.compiler.ir.shapes import bounds_of

Position = Sequence[Expr]


@dataclass(frozen=True)
class ArrayValue:
    """An array, as a function from a zero-based position to a scalar expression."""

    type: Type
    extents: tuple[Expr, ...]
    element: Callable[[Position], Expr]  # may emit statements, so call it where the value is needed
    lowers: tuple[Expr, ...] = ()
    by_offset: Callable[[Expr], Expr] | None = None  # for contiguous storage, the element at an offset
    is_variable: bool = False
    whole: Ref | None = None  # the array variable, if this is the whole of one
    start: tuple[Expr, ...] = ()  # the position of an element that was passed in place of an array

    @property
    def origin(self) -> Position:
        return (ZERO,) * len(self.extents)

    def lower(self, dimension: int) -> Expr:
        return self.lowers[dimension] if self.lowers else ONE

    def reference(self, position: Position) -> Ref:
        element = self.element(position)
        assert isinstance(element, Ref)
        return element

    def at_offset(self, offset: Expr) -> Expr:
        is_known = len(self.extents) <= 1 or all(isinstance(size, Const) for size in (tidy(offset), *self.extents[:-1]))
        if self.by_offset and not is_known:
            return self.by_offset(offset)
        return self.element(position_of(offset, self.extents))

    @property
    def size(self) -> Expr:
        return reduce(times, [ONE, *map(not_negative, self.extents)])


Value = Expr | ArrayValue


def not_negative(extent: Expr) -> Expr:
    return apply("max", extent, ZERO)


def extent_of(lower: Expr, upper: Expr) -> Expr:
    return tidy(plus(minus(upper, lower), ONE))


def offset_of(position: Position, extents: Sequence[Expr]) -> Expr:
    """Return the offset, in array element order, of a position in an array of these extents."""
    offset, stride = polynomial(ZERO), polynomial(ONE)
    for place, extent in zip(position, extents, strict=True):
        offset, stride = offset + polynomial(place) * stride, stride * polynomial(extent)
    return offset.expression(OFFSET if len(position) > 1 else None)


def position_of(offset: Expr, extents: Sequence[Expr]) -> list[Expr]:
    """Return the position of the element at an offset in an array of these extents."""
    position = []
    for extent in extents[:-1]:
        position.append(apply("mod", offset, extent))
        offset = apply("/", offset, extent)
    return [*position, offset]


def stored(whole: Ref) -> ArrayValue:
    """Return the value of an array variable. One subscript for a higher rank is an offset, which capturing settles."""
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


def whole_value(whole: Ref) -> ArrayValue | Ref:
    """Return the value of a whole variable or component, of any rank."""
    return stored(whole) if whole.path[-1].dims else whole


def variable_of(value: object) -> Ref | None:
    """Return the designator of a value, if it is a scalar variable or the whole of an array variable."""
    return value.whole if isinstance(value, ArrayValue) else value if isinstance(value, Ref) else None


def reshaped(source: ArrayValue, extents: tuple[Expr, ...], size: int | None) -> ArrayValue:
    """Return the same elements in the same order, under other extents. `size` is their number, if that is known."""
    if len(source.extents) == len(extents) and source.extents[:-1] == extents[:-1]:
        return replace(source, extents=extents, whole=None)
    return from_element(source, source.origin, extents, size)


def from_element(source: ArrayValue, start: Position, extents: tuple[Expr, ...], size: int | None) -> ArrayValue:
    """Return the elements from `start` on as an array of these extents, as sequence association does."""
    first, column = integer(start[0]), integer(source.extents[0])
    fits = len(start) == 1 or (first is not None and column is not None and size is not None and first + size <= column)

    def by_offset(offset: Expr) -> Expr:
        if fits:
            return source.element((plus(start[0], offset), *start[1:]))
        return source.at_offset(plus(offset_of(start, source.extents), offset))

    def element(position: Position) -> Expr:
        return by_offset(offset_of(position, extents))

    return ArrayValue(source.type, extents, element, by_offset=by_offset, is_variable=source.is_variable)


def common_extents(values: Sequence[Value]) -> tuple[Expr, ...]:
    """Return the extents of conformable operands. They are equal, so a constant is taken wherever there is one."""
    shapes = [value.extents for value in values if isinstance(value, ArrayValue)]
    return tuple(min(sizes, key=lambda size: not isinstance(size, Const)) for sizes in zip(*shapes, strict=True))


def element_of(value: Value, position: Position) -> Expr:
    return value.element(position) if isinstance(value, ArrayValue) else value
