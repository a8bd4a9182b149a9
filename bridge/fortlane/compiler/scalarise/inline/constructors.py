"""Lower constructors of arrays and structures to temporaries, and the statements that fill them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from fortlane.compiler.analysis.polynomial import tidy
from fortlane.compiler.ir import OFFSET, Array, Do, Expr, ImpliedDo, Part, Ref, Stmt, Structure
from fortlane.compiler.ir.expressions import selected
from fortlane.compiler.ir.fold import ONE, ZERO, apply, convert, plus, times, trips
from fortlane.compiler.ir.walk import declared, references
from fortlane.compiler.scalarise.arrays.allocation import is_handle, reset
from fortlane.compiler.scalarise.arrays.stores import copy_component, member_of, store
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Position, Value, stored
from fortlane.compiler.scalarise.inline.call_order import Evaluation
from fortlane.compiler.scalarise.inline.expressions import Values


def construct(values: Values, expr: Array | Structure) -> Value:
    """Return a temporary that holds the value of a constructor."""
    return _array(values, expr) if isinstance(expr, Array) else _structure(values, expr)


def _array(values: Values, expr: Array) -> ArrayValue:
    out = values.out
    array, filled = stored(out.temporary("list", expr.type, [_size(values, expr)])), out.temporary("filled", ONE.type)
    out.assign(filled, ZERO)

    def put(value: Expr) -> None:
        store(out, array.element([filled]), value)
        out.assign(filled, plus(filled, ONE))

    def fill(items: Sequence[Expr | ImpliedDo], inner: Values) -> None:
        for item in items:
            out.frozen = {}
            if isinstance(item, ImpliedDo):
                index = out.temporary(item.index.name, item.index.type)
                limits = item.first, item.last, item.step
                first, last, step = (convert(inner.scalar(limit), index.type) for limit in limits)
                with out.collecting() as body:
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
    with values.out.collecting() as steps:
        size = _count(values, array.items)
    if _needs(size, steps):
        if Evaluation(array, size, steps).changed:
            raise values.out.refuse("a constructor whose length depends on a function that changes a variable")
        values.out.emitted += steps
    return size


def _count(values: Values, items: Sequence[Expr | ImpliedDo]) -> Expr:
    count: Expr = ZERO
    for item in items:
        if isinstance(item, ImpliedDo):
            limits = (convert(values.scalar(limit), OFFSET) for limit in (item.first, item.last, item.step))
            repeats = convert(apply("max", tidy(trips(*limits)), ZERO), ONE.type)
            with values.out.collecting() as steps:
                index = values.out.temporary(item.index.name, item.index.type)
                inner = _count(values.within({item.index: index}), item.items)
            if _needs(inner, steps):
                what = f"an implied loop whose items may have a size that depends on `{index.root.name}`"
                raise values.out.refuse(what)
            count = plus(count, times(repeats, inner))
        else:
            value = values.value(item) if item.rank else ONE
            count = plus(count, value.size if isinstance(value, ArrayValue) else ONE)
    return tidy(count)


def _structure(values: Values, expr: Structure) -> Expr:
    assert expr.type.derived
    made = values.out.temporary(expr.type.derived.name, expr.type)
    parent = expr.inherited.type.derived if expr.inherited else None
    if parent and expr.inherited:
        store(values.out, member_of(made, parent.as_parent), values.value(expr.inherited))
    pairs = list(zip(expr.type.derived.components, expr.values, strict=True))
    for component, given in pairs[len(parent.components) if parent else 0 :]:
        source = given or component.initial
        if is_handle(handle := selected(made, Part(component))):
            reset(values.out, handle)
            if source:
                copy_component(
                    values.out, handle, values.handle(source) if isinstance(source, Ref) else values.value(source)
                )
            continue
        if source is None or component.is_indirect:
            raise values.out.refuse(f"this constructor of `{expr.type.derived.name}`")
        store(values.out, member_of(made, component), values.value(source))
    return made


def _needs(expr: Expr, steps: Sequence[Stmt]) -> bool:
    """Return whether an expression uses a variable that these statements create."""
    return not declared(steps).isdisjoint(found.root for found in references(expr))


def _putting(put: Callable[[Expr], None], array: ArrayValue) -> Callable[[Position], None]:
    return lambda position: put(array.element(position))
