"""The values that DATA statements give to a variable."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING

from fortlane.compiler.frontend.read.syntax import Designator, ImpliedLoop, OperatorNode, Step, Syntax, parse_expression
from fortlane.compiler.frontend.read.text import split
from fortlane.compiler.frontend.resolve.bit_patterns import TYPELESS, typed_boz
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.frontend.resolve.specifications import data_names
from fortlane.compiler.ir import Array, Attr, Const, Expr, Variable
from fortlane.compiler.ir.fold import ONE, convert
from fortlane.compiler.ir.shapes import constant_size, points

if TYPE_CHECKING:
    from fortlane.compiler.frontend.resolve.scope import Scope

MAX_DATA = 65_535  # elements; gfortran takes no longer array constructor

Place = tuple[str, tuple[int, ...]]  # the name of a variable, and the subscripts of an element
BoundsOf = Callable[[str], list[tuple[int, int]]]


def data_value(scope: Scope, variable: Variable, bounds_of: BoundsOf) -> Expr | None:
    """Return the value that DATA statements give, if they give all of it. `bounds_of` takes a declared name."""
    if variable.type.base in ("character", "derived") or (constant_size(variable) or 0) > MAX_DATA:
        return None
    given: dict[tuple[int, ...], Expr] = {}
    for at, objects, values in scope.specification.data:
        names = [list(data_names(item)) for item in objects]
        count = max((place for place, found in enumerate(names, 1) if variable.name in found), default=0)
        lower = Lowering(scope, at)
        places = (place for item in objects[:count] for place in _places(item, lower, bounds_of))
        for number, ((name, place), value) in enumerate(zip(places, _values(values, lower), strict=False)):
            if number > 4 * MAX_DATA:
                return None
            if name == variable.name:
                if place in given:
                    return None  # which of the two gfortran keeps depends on how they are written
                given[place] = typed_boz(value, variable.type if variable.type.base == "integer" else TYPELESS)
    elements = [given.get(place) for place in points(bounds_of(variable.name))]
    numbers = ("logical",) if variable.type.base == "logical" else ("integer", "real", "complex")
    items = tuple(convert(element, variable.type) for element in elements if element and element.type.base in numbers)
    if len(items) < len(elements):
        return None
    return Array(items, variable.type) if variable.dims else items[0]


def _places(item: Syntax, lower: Lowering, bounds_of: BoundsOf) -> Iterator[Place]:
    match item:
        case Designator((Step(name, None),)):
            yield from ((name, place) for place in points(bounds_of(name)))
        case Designator((Step(name, tuple(subscripts)),)):
            yield name, tuple(lower.constant(subscript.value) for subscript in subscripts)
        case ImpliedLoop():
            first, last, step, *_ = *map(lower.constant, item.bounds), 1
            inner = Lowering(lower.scope.nested(), lower.at)
            for value in range(first, last + (1 if step > 0 else -1), step or 1):
                index = Variable(item.index, ONE.type, attributes=frozenset({Attr.PARAMETER}), initial=Const(value))
                inner.scope.entities[item.index] = index
                yield from (place for inside in item.items for place in _places(inside, inner, bounds_of))
        case _:
            raise lower.unsupported("this DATA statement")


def _values(text: str, lower: Lowering) -> Iterator[Expr]:
    for piece in split(text):
        count = re.match(r"([\w$]+)\*", piece)
        tree = parse_expression(piece[count.end() :] if count else piece)
        if isinstance(tree, OperatorNode) and len(tree.operands) > 1:
            raise lower.unsupported("this DATA statement")
        yield from repeat(lower.or_boz(tree), lower.constant(count[1]) if count else 1)
