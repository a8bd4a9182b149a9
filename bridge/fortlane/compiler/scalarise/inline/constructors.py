"""Constructors of arrays and structures become temporaries, and the statements that fill them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fortlane.compiler.analysis.polynomial import tidy
from fortlane.compiler.ir import OFFSET, Array, Do, Expr, ImpliedDo, Part, Ref, Stmt, Structure
from fortlane.compiler.ir.fold import ONE, ZERO, apply, convert, plus, times, trips
from fortlane.compiler.ir.walk import declared, references
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Position, stored
from fortlane.compiler.scalarise.inline.call_order import Operand

if TYPE_CHECKING:
    from fortlane.compiler.scalarise.inline.expressions import Values


def array_constructor(values: Values, expr: Array) -> ArrayValue:
    """Return a temporary array that holds the items of a constructor."""
    out = values.out
    array, filled = stored(out.temporary("list", expr.type, [_size(values, expr)])), out.temporary("filled", ONE.type)
    out.assign(filled, ZERO)

    def put(value: Expr) -> None:
        values.store(array.element([filled]), value)
        out.assign(filled, plus(filled, ONE))

    def fill(items: Sequence[Expr | ImpliedDo], inner: Values) -> None:
        for item in items:
            out.frozen = {}
            if isinstance(item, ImpliedDo):
                index = out.temporary(item.index.name, item.index.type)
                first, last, step = (convert(inner.scalar(e), index.type) for e in (item.first, item.last, item.step))
                with out.apart() as body:
                    fill(item.items, inner.within({item.index: index}))
                out.emit(Do(out.at, index.root, first, last, step, tuple(body)))
            elif isinstance(value := inner.value(item), ArrayValue):
                out.for_each(value.extents, _putting(put, value))
            else:
                put(value)

    frozen = out.frozen
    fill(expr.items, values)
    out.frozen = frozen
    return replace(array, is_variable=False, whole=None)


def _size(values: Values, array: Array) -> Expr:
    """Return the length of a constructor. Its items are evaluated for this only as far as that needs them."""
    with values.out.apart() as steps:
        size = _count(values, array.items)
    if _needs(size, steps):
        if Operand(array, size, steps).changed:
            raise values.out.refuse("a constructor whose length depends on a function that changes a variable")
        values.out.emitted += steps
    return size


def _count(values: Values, items: Sequence[Expr | ImpliedDo]) -> Expr:
    count: Expr = ZERO
    for item in items:
        if isinstance(item, ImpliedDo):
            limits = (convert(values.scalar(limit), OFFSET) for limit in (item.first, item.last, item.step))
            repeats = convert(apply("max", tidy(trips(*limits)), ZERO), ONE.type)
            with values.out.apart() as steps:
                index = values.out.temporary(item.index.name, item.index.type)
                inner = _count(values.within({item.index: index}), item.items)
            if _needs(inner, steps):
                raise values.out.refuse(
                    f"an implied loop whose items may have a size that depends on `{index.root.name}`"
                )
            count = plus(count, times(repeats, inner))
        else:
            value = values.value(item) if item.rank else ONE
            count = plus(count, value.size if isinstance(value, ArrayValue) else ONE)
    return tidy(count)


def structure_constructor(values: Values, expr: Structure) -> Expr:
    """Return a temporary structure that holds the components of a constructor."""
    assert expr.type.derived
    made = values.out.temporary(expr.type.derived.name, expr.type)
    for component, given in zip(expr.type.derived.components, expr.values, strict=True):
        source = given or component.initial
        if source is None or component.is_indirect:
            raise values.out.refuse(f"this constructor of `{expr.type.derived.name}`")
        member = Ref((*made.parts, Part(component)))
        values.store(stored(member) if component.dims else member, values.value(source))
    return made


def _needs(expr: Expr, steps: Sequence[Stmt]) -> bool:
    """Whether an expression uses a variable that these statements create."""
    return not declared(steps).isdisjoint(found.root for found in references(expr))


def _putting(put: Callable[[Expr], None], array: ArrayValue) -> Callable[[Position], None]:
    return lambda position: put(array.element(position))
