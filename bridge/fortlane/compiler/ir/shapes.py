"""The bounds and sizes of variables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from fortlane.compiler.ir.attributes import Attr
from fortlane.compiler.ir.entities import OFFSET, DerivedType, Dim, Type, Variable
from fortlane.compiler.ir.expressions import Apply, Const, Expr, Part, Ref
from fortlane.compiler.ir.fold import ONE, constant_bounds, integer, length_of, minus, plus
from fortlane.compiler.ir.walk import references, remembered, variables

STATIC_BYTES = 32_768  # gfortran keeps a larger local in static memory, and old codes rely on it
_DESCRIPTOR_WORDS, _DIMENSION_WORDS = 5, 3


def bounds_of(whole: Ref) -> list[tuple[Expr, Expr]]:
    """Return the bounds of the array that ends a designator: constants where declared so, and else inquiries."""
    array = whole.parts[-1].variable

    def bound(name: str, declared: Expr | None, place: int) -> Expr:
        if declared is not None and (isinstance(declared, Const) or array.is_scratch):
            return declared
        return Apply(name, (whole, Const(place)), OFFSET)

    def pair(dim: Dim, place: int) -> tuple[Expr, Expr]:
        lower, upper = bound("lbound", dim.lower, place), bound("ubound", dim.upper, place)
        if isinstance(lower, Const) and lower.value != 1 and isinstance(upper, Apply) and upper is not dim.upper:
            # `ubound` of an empty dimension is 0, which goes only with the lower bound 1.
            return lower, plus(bound("size", None, place), minus(lower, ONE))
        return lower, upper

    return [pair(dim, place) for place, dim in enumerate(array.dims, 1)]


def all_bounds(element: Ref) -> list[tuple[Expr, Expr]]:
    """Return the lower and upper bound for each subscript of an element, through all its parts."""
    wholes = (Ref((*element.parts[:n], Part(part.variable))) for n, part in enumerate(element.parts))
    return [pair for whole in wholes for pair in bounds_of(whole)]


def has_unknown_size(array: Variable) -> bool:
    """Return whether an array has assumed size. Old codes declare such a dummy as `a(1)` as well as `a(*)`."""
    last = array.dims[-1] if array.dims else None
    return last is not None and (
        last.assumed_size or (array.storage == "dummy" and integer(last.upper) == 1 == integer(last.lower))
    )


def has_descriptor(array: Variable) -> bool:
    """Return whether an array takes its shape from a descriptor, as one of assumed or deferred shape does."""
    return any(dim.upper is None and not dim.assumed_size for dim in array.dims)


def is_flat(array: Variable) -> bool:
    """Return whether an array has explicit shape or assumed size, and so is passed as a bare address."""
    return any(dim.upper is not None or dim.assumed_size for dim in array.dims)


def constant_size(variable: Variable) -> int | None:
    bounds = None if has_unknown_size(variable) else constant_bounds(variable)
    return None if bounds is None else math.prod(max(0, upper - lower + 1) for lower, upper in bounds)


def in_order_of_need(declared: Iterable[Variable]) -> list[Variable]:
    """Return these variables and those in their bounds and lengths, each after all that its declaration needs."""
    ordered: dict[Variable, None] = {}

    def add(variable: Variable) -> None:
        if variable not in ordered:
            for needed in (found.root for size in variable.sizes for found in references(size)):
                add(needed)
            ordered[variable] = None

    for variable in declared:
        add(variable)
    return list(ordered)


def has_varying_size(variable: Variable) -> bool:
    """Return whether a variable is a scratch array whose bounds are worked out within the iteration."""
    return variable.is_scratch and any(used.is_scratch for used in variables(*variable.bounds))


def has_open_length(of: Type) -> bool:
    """Return whether a type is a string whose length is not a constant."""
    return of.base == "character" and not isinstance(of.length, Const)


def points(bounds: Sequence[tuple[int, int]]) -> Iterator[tuple[int, ...]]:
    """Yield the subscripts of every element within these bounds, in array element order."""
    if not bounds:
        return iter([()])
    (lower, upper), *others = bounds
    return ((first, *rest) for rest in points(others) for first in range(lower, upper + 1))


def sizeof(thing: Variable | Type) -> int | None:
    """Return the bytes that gfortran gives to a whole variable, or to one value of a type, if that is a constant."""
    if isinstance(thing, Type):
        return (_layout(thing) or (None,))[0]
    element, count = sizeof(thing.type), constant_size(thing)
    return None if element is None or count is None else element * count


def alignment(of: Type) -> int:
    return (_layout(of) or (0, 1))[1]


def descriptor_words(component: Variable) -> int:
    """Return the 8-byte words that a pointer or allocatable component takes in its structure, and 0 for any other."""
    if not component.is_indirect:
        return 0
    return _DESCRIPTOR_WORDS + _DIMENSION_WORDS * len(component.dims) if component.dims else 1


def _layout(of: Type) -> tuple[int, int] | None:
    """Return the size and the alignment of a type, by the rules of C."""
    if of.polymorphic or of.base in ("any", "procedure"):
        return None
    if of.base == "character":
        length = length_of(of)
        return None if length is None else (max(length, 0) * of.kind, of.kind)
    if not of.derived:
        part = 16 if of.kind == 10 else of.kind
        return part * (2 if of.base == "complex" else 1), part
    laid_out = _structure(of.derived)
    return laid_out and laid_out[:2]


def member_offsets(of: Type) -> Mapping[Variable, int]:
    """Return the offset in bytes of each component of a derived type, or nothing if its layout is unknown."""
    laid_out = _structure(of.derived) if of.derived else None
    return laid_out[2] if laid_out else {}


@remembered
def _structure(derived: DerivedType) -> tuple[int, int, dict[Variable, int]] | None:
    """Return the size, the alignment and the offsets of a derived type. Its parent's part comes first, whole."""
    if (inherited := _structure(derived.parent) if derived.parent else (0, 1, {})) is None:
        return None
    size, widest, offsets = inherited[0], inherited[1], dict(inherited[2])
    for component in derived.components[len(offsets) :]:
        words = descriptor_words(component)
        taken, aligned = (8 * words, 8) if words else (sizeof(component), alignment(component.type))
        is_unknown = component.type.polymorphic or component.type.length == ":" or component.has(Attr.UNREADABLE)
        if taken is None or is_unknown:
            return None
        offsets[component] = size + -size % aligned
        size, widest = offsets[component] + taken, max(widest, aligned)
    return size + -size % widest, widest, offsets
