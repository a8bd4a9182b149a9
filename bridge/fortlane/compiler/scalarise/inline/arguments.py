"""Bind a callee's dummies and locals for one call."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.analysis.polynomial import tidy
from fortlane.compiler.ir import (
    FALSE,
    OFFSET,
    TRUE,
    Attr,
    Const,
    Declare,
    Expr,
    Part,
    ProcedureName,
    Ref,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.addresses import addressed, with_type
from fortlane.compiler.ir.expressions import selected
from fortlane.compiler.ir.fold import ONE, all_of, integer, length_of, minus
from fortlane.compiler.ir.shapes import has_descriptor, has_open_length, has_unknown_size
from fortlane.compiler.ir.walk import designated, is_designator, variables, with_bounds
from fortlane.compiler.scalarise.arrays.allocation import allocatable_behind, free, reset
from fortlane.compiler.scalarise.arrays.loose_calls import as_array, leading_part
from fortlane.compiler.scalarise.arrays.stores import copied, initialise, may_run_procedures, pinned_down, store
from fortlane.compiler.scalarise.arrays.strings import constant_length, frozen_string
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Value, extent_of, from_element, reshaped, whole_value
from fortlane.compiler.scalarise.builder import Builder
from fortlane.compiler.scalarise.inline.environment import Bound, Closure, MayBeAbsent, Unbound
from fortlane.compiler.scalarise.inline.expressions import Values
from fortlane.errors import UnsafeKernelError

_BY_ADDRESS = "Declare that dummy without `value`."


def evaluate_actual(caller: Values, actual: Expr | ProcedureName | None, dummy: Variable) -> Bound:
    """Return what a dummy, an associate name or a pointer stands for. Later statements cannot change which that is."""
    out = caller.out
    if isinstance(actual, ProcedureName):
        return Closure(actual.procedure, caller.names)
    if actual is None:
        stand_in = out.temporary(dummy.name, dummy.type, [ONE] * len(dummy.dims))
        return MayBeAbsent(whole_value(stand_in), FALSE)
    _check_by_value(caller, actual, dummy)
    passed_on = caller.names.get(actual.root) if isinstance(actual, Ref) and actual == ref(actual.root) else None
    if isinstance(passed_on, Closure) or (isinstance(passed_on, MayBeAbsent) and passed_on.present == FALSE):
        return passed_on
    present = _presence(caller, actual, dummy)
    own = caller.allocatable(actual) if isinstance(actual, Ref) else None
    if own and present == FALSE:
        return evaluate_actual(caller, None, dummy)
    if own and dummy.has(Attr.ALLOCATABLE):
        value: Value = whole_value(own.handle)
    elif dummy.dims and not actual.rank and isinstance(actual, Ref) and actual.parts[-1].subscripts:
        value = _rest_of_array(caller, actual)
    elif is_designator(actual) and not dummy.has(Attr.VALUE):
        with out.allocatables.aliasing(dummy.has(Attr.POINTER, Attr.TARGET, Attr.ASSOCIATE_NAME)):
            value = _variable(caller, actual, dummy)
    else:
        value = copy_for(caller, caller.value(actual), dummy, present)
    return value if present == TRUE else MayBeAbsent(value, present)


def _check_by_value(caller: Values, actual: Expr, dummy: Variable) -> None:
    """Refuse the arguments around `value` that gfortran passes wrongly."""
    if dummy.has(Attr.VALUE) and dummy.type.base == "character" and not isinstance(actual, Const | Ref):
        raise caller.out.refuse(f"a substring or an expression for the `value` string `{dummy.name}`", _BY_ADDRESS)
    is_passed_on = isinstance(actual, Ref) and actual.root.has(Attr.VALUE) and dummy.has(Attr.OPTIONAL)
    if isinstance(actual, Ref) and is_passed_on and caller.presence(actual.root) != TRUE:
        raise caller.out.refuse(f"passing on `{actual.root.name}`, which has `value` and may be absent,", _BY_ADDRESS)


def _presence(caller: Values, actual: Expr, dummy: Variable) -> Expr:
    """Return the test that a dummy is present. It is absent if its actual is, or is unallocated or unassociated."""
    if not dummy.has(Attr.OPTIONAL) or not isinstance(actual, Ref) or actual.parts[-1].subscripts:
        return TRUE
    tests = [caller.presence(actual.root)] if len(actual.parts) == 1 else []
    if actual.path[-1].is_indirect and not dummy.is_indirect:
        tests.append(caller.status(actual))
    present = all_of(tests)
    return caller.out.freeze(present) if variables(present) else present


def _variable(caller: Values, actual: Expr, dummy: Variable) -> Value:
    """Return the variable itself, so that what the callee stores goes to it."""
    out, value = caller.out, caller.value(actual)
    if isinstance(value, Ref) and value.root.is_scratch and dummy.type.base == "procedure" and not dummy.is_indirect:
        out.assign(copy := _local_address(out, addressed(value.root)), value)  # the callee may change the pointer
        return copy
    if not isinstance(value, ArrayValue):
        value, declared = pinned_down(out, value), actual.type.derived
        if not isinstance(value, Ref) or not declared or not actual.type.polymorphic or dummy.type.polymorphic:
            return value
        # The callee sees only the declared type.
        return (
            with_type(value, declared) if value.type.derived is declared else selected(value, Part(declared.as_parent))
        )
    if value.is_variable:
        return value if value.whole else replace(value, extents=tuple(map(out.freeze, value.extents)))
    if not isinstance(actual, Ref) and dummy.intent != "in" and (whole := designated(actual)):
        what = f"an array of substrings or complex parts of `{whole.root.name}` that `{dummy.name}` may change"
        raise out.refuse(what, "Pass the whole elements, or declare the dummy `intent(in)`.")
    return copied(out, value, dummy.name)


def _local_address(out: Builder, pointer: Variable) -> Ref:
    """Emit a variable that holds the target of a procedure pointer within one call, and return it."""
    made = replace(scratch(pointer.name, OFFSET, at=pointer.at, marks=[Attr.CODE_ADDRESS]), selector=ref(pointer))
    out.emit(Declare(out.at, (made,)))
    return ref(made)


def copy_for(caller: Values, value: Value, dummy: Variable, present: Expr = TRUE) -> Value:
    """Return a value as it is now. A dummy with `value` gets a variable, which the callee may change."""
    out, is_changed = caller.out, dummy.has(Attr.VALUE)
    if isinstance(value, ArrayValue):
        if present != TRUE:
            raise out.refuse(f"the optional array `{dummy.name}`, which is passed by value,")
        return value if value.is_variable and not is_changed else copied(out, value, dummy.name)
    if not is_changed and value.type.base == "character":
        return frozen_string(out, value)
    if not is_changed and isinstance(value, Const) and value.type.base != "real":
        return value
    if is_changed and value.type.base == "character" and not isinstance(dummy.type.length, Const):
        raise out.refuse(f"the string `{dummy.name}`, whose length is not a constant,")
    copy = out.temporary(dummy.name, dummy.type if value.type.base == "character" else value.type)
    out.when(present, lambda: store(out, copy, value))
    return copy


def _rest_of_array(caller: Values, element: Ref) -> ArrayValue:
    """Return the array from an element that is passed for an array dummy. `shape_dummy` gives it its extents."""
    *before, last = element.parts
    whole = caller.value(Ref((*before, replace(last, subscripts=()))))
    assert isinstance(whole, ArrayValue)
    subscripts = last.indices
    start = [tidy(minus(caller.out.freeze(caller.scalar(s)), whole.lower(n))) for n, s in enumerate(subscripts)]
    return replace(whole, start=tuple(start))


def shape_dummy(callee: Values, dummy: Variable, passed: Bound) -> Bound | Unbound:
    """Give an array the bounds that the callee declares. An argument that does not fit refuses only its uses."""
    if isinstance(passed, Closure) or dummy.type.base == "procedure":
        return passed
    given = passed.value if isinstance(passed, MayBeAbsent) else passed
    is_same = (dummy.type.base, dummy.type.kind) == (given.type.base, given.type.kind) and _extends(given, dummy)
    if not is_same and _is_plain(dummy, given):
        return Unbound(_mismatch(callee.out, dummy))
    if not isinstance(passed, MayBeAbsent):
        return _shaped(callee, dummy, passed)
    return passed if passed.present == FALSE else replace(passed, value=_shaped(callee, dummy, passed.value))


def _shaped(callee: Values, dummy: Variable, passed: Value) -> Value:
    out = callee.out
    if dummy.type.base == "any":
        raise out.refuse(f"the dummy `{dummy.name}`, which takes any type,")
    if (dummy.type.base, dummy.type.kind) != (passed.type.base, passed.type.kind) or not _extends(passed, dummy):
        raise _mismatch(out, dummy)
    if bool(dummy.dims) != isinstance(passed, ArrayValue) and not _is_plain(dummy, passed):
        raise _mismatch(out, dummy)
    if dummy.type.base == "character" and not _has_length_of(passed, dummy, callee):
        length = None if isinstance(dummy.type.length, str | None) else integer(callee.scalar(dummy.type.length))
        if length is None or isinstance(passed, ArrayValue) or (start := leading_part(out, passed, length)) is None:
            raise out.refuse(f"a string whose length is not that of the dummy `{dummy.name}`", "Declare it `len=*`.")
        return start
    if not dummy.dims:
        return (
            pinned_down(out, passed.element(passed.start or passed.origin))
            if isinstance(passed, ArrayValue)
            else passed
        )
    if dummy.is_indirect:
        return passed
    lowers = tuple(out.freeze(callee.scalar(dim.lower or ONE)) for dim in dummy.dims)
    if isinstance(passed, ArrayValue):
        is_from_shim = passed.whole and len(passed.whole.parts) == 1 and passed.whole.root.has(Attr.FROM_SHIM)
        if is_from_shim or has_descriptor(dummy):
            return replace(passed, lowers=lowers, whole=None)
    extents = tuple(
        out.freeze(extent_of(callee.scalar(dim.lower or ONE), callee.scalar(dim.upper))) if dim.upper else ONE
        for dim in dummy.dims
    )
    if not isinstance(passed, ArrayValue):
        return replace(as_array(out, passed, dummy, extents), lowers=lowers)
    sizes = [integer(extent) for extent in extents]
    size = None if has_unknown_size(dummy) or None in sizes else integer(replace(passed, extents=extents).size)
    shaped = from_element(passed, passed.start, extents, size) if passed.start else reshaped(passed, extents, size)
    return replace(shaped, lowers=lowers)


def _is_plain(dummy: Variable, passed: Value) -> bool:
    """Return whether a dummy takes only an address, and does nothing with it until a statement uses it."""
    if dummy.has(Attr.VALUE, Attr.OPTIONAL) or dummy.is_indirect or has_descriptor(dummy):
        return False
    types = (dummy.type, passed.type)
    is_reset = dummy.intent == "out" and dummy.type.derived
    return not is_reset and not any(of.polymorphic or of.base in ("character", "any") for of in types)


def _mismatch(out: Builder, dummy: Variable) -> UnsafeKernelError:
    return out.refuse(f"an argument whose type or rank is not that of the dummy `{dummy.name}`", "Make the two agree.")


def _has_length_of(passed: Value, dummy: Variable, callee: Values) -> bool:
    wanted = dummy.type.length
    if wanted is None or isinstance(wanted, str):
        return True
    given = length_of(passed.type) if isinstance(passed, ArrayValue) else constant_length(passed)
    is_from_shim = isinstance(passed, Ref) and passed == ref(passed.root) and passed.root.has(Attr.FROM_SHIM)
    return is_from_shim or (given is not None and given == integer(callee.scalar(wanted)))


def _extends(passed: Value, dummy: Variable) -> bool:
    derived, wanted = passed.type.derived, dummy.type.derived
    return wanted in derived.lineage if derived and dummy.type.polymorphic else derived is wanted


def reset_dummy(callee: Values, dummy: Variable, bound: Bound) -> None:
    """Do what `intent(out)` does when the call starts: give a structure its default values."""
    out = callee.out
    value, present = (bound.value, bound.present) if isinstance(bound, MayBeAbsent) else (bound, TRUE)
    if isinstance(value, Closure) or present == FALSE or dummy.has(Attr.POINTER):
        return
    if dummy.has(Attr.ALLOCATABLE) and (own := allocatable_behind(out, value)):
        out.when(present, lambda: free(out, own))
        return
    if dummy.has(Attr.ALLOCATABLE) or (dummy.type.polymorphic and value.type.polymorphic):
        kind = "allocatable" if dummy.has(Attr.ALLOCATABLE) else "polymorphic"
        raise out.refuse(f"the {kind} `intent(out)` dummy `{dummy.name}`")
    out.when(present, lambda: initialise(out, value, callee.value))


def create_local(callee: Values, variable: Variable) -> Value:
    """Emit a new copy of a local variable or function result, and return it."""
    out = callee.out
    if variable.has(Attr.ALLOCATABLE) and not variable.has(Attr.SAVE, Attr.VOLATILE, Attr.IN_NAMELIST):
        if may_run_procedures(variable.type):
            raise out.refuse(f"the allocatable `{variable.name}`, which is polymorphic or has a finaliser,")
        handle = ref(scratch(variable.name, variable.type, variable.dims, variable.at, [Attr.ALLOCATABLE]))
        made_here = reset(out, handle)
        if (lowers := out.allocatables.outliving.get(variable)) is not None:
            made_here.lowers, made_here.keeps_lowers = lowers, True
        return whole_value(handle)
    if variable.type.base == "procedure" and variable.storage == "local":
        return _local_address(out, variable)
    for attribute in (Attr.ALLOCATABLE, Attr.POINTER, Attr.EQUIVALENCED, Attr.VOLATILE):
        if variable.has(attribute):
            word = attribute.replace("pointer", "a pointer")
            raise out.refuse(f"the local variable `{variable.name}`, which is {word},")
    if has_open_length(variable.type):
        raise out.refuse(f"the string `{variable.name}`, whose length is not a constant,")
    dims = with_bounds(variable, lambda bound: out.bound(callee.scalar(bound))).dims
    made = scratch(variable.name, variable.type, dims, variable.at, [Attr.DECLARED])
    out.emit(Declare(out.at, (made,)))
    value = whole_value(ref(made))
    initialise(out, value, callee.value)
    return value
