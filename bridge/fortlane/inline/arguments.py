"""Binding a callee's dummies and locals for one call."""

from __future__ import annotations

from dataclasses import replace

from fortlane.flow.polynomial import tidy
from fortlane.inline.arrays import ArrayValue, Value, extent_of, from_element, reshaped, stored
from fortlane.inline.stores import copied, initialise, pinned_down, store
from fortlane.inline.values import Absent, Bound, Values
from fortlane.ir import Const, Expr, Forget, ProcedureName, Ref, Variable, ref, scratch
from fortlane.ir.fold import ONE, constant_size, has_unknown_size, integer, minus
from fortlane.ir.walk import with_bounds


def evaluate_actual(caller: Values, actual: Expr | ProcedureName | None, dummy: Variable, constants: bool) -> Bound:
    """What the caller passes, fixed at the call. With `constants`, an integer or logical one is passed as itself."""
    out = caller.out
    if isinstance(actual, ProcedureName):
        return actual
    passed_on = caller.names.get(actual.root) if isinstance(actual, Ref) and actual == ref(actual.root) else None
    if isinstance(passed_on, Absent | ProcedureName):
        return passed_on
    if actual is None:
        stand_in = out.temporary(dummy.name, dummy.type, [ONE] * len(dummy.dims))
        return Absent(stored(stand_in) if dummy.dims else stand_in)
    if dummy.dims and not actual.rank and isinstance(actual, Ref) and actual.parts[-1].subscripts:
        return _rest_of_array(caller, actual)
    value = caller.value(actual)
    if isinstance(value, ArrayValue):
        array = value if value.is_variable else copied(out, value, dummy.name)
        return array if array.whole else replace(array, extents=tuple(map(out.freeze, array.extents)))
    if isinstance(value, Ref) and isinstance(actual, Ref) and not dummy.has("value"):
        return pinned_down(out, value)
    if value.type.base == "character" or (
        constants and isinstance(value, Const) and value.type.base != "real" and not dummy.has("value")
    ):
        return value
    store(out, copy := out.temporary(dummy.name, value.type), value)
    return copy


def _rest_of_array(caller: Values, element: Ref) -> ArrayValue:
    """An element that is passed for an array. `shape_dummy` finishes it."""
    *before, last = element.parts
    whole = caller.value(Ref((*before, replace(last, subscripts=()))))
    assert isinstance(whole, ArrayValue)
    subscripts = Ref((last,)).indices
    start = [tidy(minus(caller.out.freeze(caller.scalar(s)), whole.lower(n))) for n, s in enumerate(subscripts)]
    return replace(whole, start=tuple(start))


def shape_dummy(callee: Values, dummy: Variable, passed: Bound) -> Bound:
    """Give an array the bounds that the callee declares."""
    out = callee.out
    if isinstance(passed, Absent | ProcedureName) or dummy.type.base == "procedure":
        return passed
    same = (dummy.type.base, dummy.type.kind) == (passed.type.base, passed.type.kind)
    if not same or bool(dummy.dims) != isinstance(passed, ArrayValue) or not _extends(passed, dummy):
        raise out.refuse(
            f"an argument whose type or rank is not that of the dummy `{dummy.name}`", "Make the two agree."
        )
    if dummy.type.base == "character" and dummy.type.length not in ("*", passed.type.length):
        raise out.refuse(f"a string whose length is not that of the dummy `{dummy.name}`", "Declare it `len=*`.")
    if not isinstance(passed, ArrayValue) or dummy.has("allocatable", "pointer"):
        return passed
    lowers = tuple(out.freeze(callee.scalar(dim.lower or ONE)) for dim in dummy.dims)
    if all(dim.upper is None and not dim.assumed_size for dim in dummy.dims) or (
        passed.whole and passed.whole.root.has("shaped")
    ):
        return replace(passed, lowers=lowers, whole=None)
    extents = tuple(
        out.freeze(extent_of(callee.scalar(dim.lower or ONE), callee.scalar(dim.upper))) if dim.upper else ONE
        for dim in dummy.dims
    )
    sizes = [integer(extent) for extent in extents]
    size = None if has_unknown_size(dummy) or None in sizes else integer(replace(passed, extents=extents).size)
    shaped = from_element(passed, passed.start, extents, size) if passed.start else reshaped(passed, extents, size)
    return replace(shaped, lowers=lowers)


def _extends(passed: Value, dummy: Variable) -> bool:
    derived = passed.type.derived
    while derived is not None and derived is not dummy.type.derived and dummy.type.polymorphic:
        derived = derived.parent
    return derived is dummy.type.derived


def create_local(callee: Values, variable: Variable) -> Value:
    """A fresh copy of a local variable or function result."""
    out = callee.out
    for attribute in ("allocatable", "pointer", "equivalenced", "volatile"):
        if variable.has(attribute):
            raise out.refuse(
                f"the local variable `{variable.name}`, which is {attribute.replace('pointer', 'a pointer')},"
            )
    if variable.type.base == "character" and not isinstance(variable.type.length, Const):
        raise out.refuse(f"the string `{variable.name}`, whose length is not a constant,")
    dims = with_bounds(variable, lambda bound: tidy(callee.scalar(bound))).dims
    made = scratch(variable.name, variable.type, dims, variable.at)
    out.emit(Forget(out.at, (made,)))
    value = stored(ref(made)) if dims else ref(made)
    initialise(out, value, callee.value)
    return value


def bytes_of(variable: Variable) -> int:
    """Its size, or 0 if that is not a constant."""
    derived = variable.type.derived
    plain = [each for each in derived.components if not each.has("pointer", "allocatable")] if derived else []
    element = sum(map(bytes_of, plain)) if derived else variable.type.kind * (1 + (variable.type.base == "complex"))
    return element * (constant_size(variable) or 0)
