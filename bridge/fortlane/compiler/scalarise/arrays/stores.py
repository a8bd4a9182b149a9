"""Lower assignments of arrays and of derived types to assignments of scalars."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from fortlane.compiler.analysis.accumulation import are_distinct, mentions, same_element
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.ir import (
    FALSE,
    LOGICAL,
    TRUE,
    Apply,
    Assign,
    Attr,
    DerivedType,
    Expr,
    If,
    Part,
    Ref,
    Require,
    Strategy,
    Type,
    TypeAttr,
    Variable,
    ref,
)
from fortlane.compiler.ir.entities import types_within
from fortlane.compiler.ir.expressions import selected
from fortlane.compiler.ir.fold import apply, with_part
from fortlane.compiler.ir.walk import (
    designated,
    expressions,
    find_all,
    loads_of,
    map_children,
    statements,
    variables,
    written,
)
from fortlane.compiler.scalarise.allocatables import UNALLOCATED
from fortlane.compiler.scalarise.arrays.allocation import (
    allocatable_behind,
    free,
    is_handle,
    reset,
    resolved,
    steady_status,
    target_for,
)
from fortlane.compiler.scalarise.arrays.values import (
    ArrayValue,
    Position,
    Value,
    common_extents,
    element_of,
    not_negative,
    stored,
    variable_of,
    whole_value,
)
from fortlane.compiler.scalarise.builder import Builder


def member_of(owner: Ref, component: Variable) -> Value:
    return whole_value(selected(owner, Part(component)))


def check_plain(out: Builder, variable: Ref, action: str) -> None:
    """Refuse a structure whose copying or creation does more than set its components.

    Scratch may have components that lie outside it, or that are not modelled, as long as nothing uses them.
    """
    assert variable.type.derived
    for derived in types_within(variable.type.derived):
        if _runs_procedures(derived):
            raise out.refuse(f"{action} `{derived.name}`, which has its own assignment or finaliser,")
        for component in filter(_is_opaque, derived.components):
            is_owned = component.has(Attr.ALLOCATABLE, Attr.UNREADABLE) and not component.has(Attr.POINTER)
            if variable.root.is_scratch and not (is_owned and may_run_procedures(component.type)):
                continue
            if component.has(Attr.UNREADABLE) or component.type.base == "c_ptr":
                raise out.refuse(f"{action} `{derived.name}`, for the type of its component `{component.name}`,")
            raise out.refuse(
                f"{action} `{derived.name}`, whose component `{component.name}` is allocatable or a pointer,"
            )


def _is_opaque(component: Variable) -> bool:
    return component.is_indirect or component.has(Attr.UNREADABLE) or component.type.base in ("c_ptr", "procedure")


def _runs_procedures(derived: DerivedType) -> bool:
    return derived.has(TypeAttr.HAS_FINAL) or "assignment(=)" in derived.bindings


def may_run_procedures(of: Type) -> bool:
    """Return whether copying or freeing a value may call a procedure, for itself or for anything that it owns."""
    pending = [of]
    for owned in pending:
        if owned.polymorphic or owned.base == "any" or any(map(_runs_procedures, types_within(owned.derived))):
            return True
        members = owned.derived.components if owned.derived else ()
        pending += {member.type for member in members if not member.has(Attr.POINTER)}.difference(pending)
    return False


def store(out: Builder, target: Value, value: Value, mask: ArrayValue | None = None, pinned: Strategy = "") -> None:
    """Emit the scalar assignments that store a value of any rank and type, where `mask` is true."""
    if isinstance(target, ArrayValue):
        _store_array(out, target, value, mask, pinned)
    elif isinstance(target, Apply) and target.name in ("real", "aimag") and not isinstance(value, ArrayValue):
        (number,) = expressions(target)
        store(out, number, with_part(number, target.name, value))
    elif isinstance(target, Apply) and (whole := designated(target)) and not isinstance(value, ArrayValue):
        raise out.refuse(f"an assignment to a substring of `{whole.root.name}`")
    elif not isinstance(target, Ref) or isinstance(value, ArrayValue) or target.root.is_parameter:
        raise out.refuse("an assignment to a constant or an expression that a caller passed")
    elif target.type.derived:
        check_plain(out, target, "a copy of the type")
        assert isinstance(value, Ref)
        to, source = pinned_down(out, target), pinned_down(out, value)
        assert isinstance(to, Ref) and isinstance(source, Ref)
        for component in target.type.derived.components:
            if not _is_opaque(component):
                store(out, member_of(to, component), member_of(source, component))
            elif is_handle(handle := selected(to, Part(component))):
                copy_component(out, handle, member_of(source, component))
    else:
        out.emit(Assign(out.at, target, value, pinned))


def copy_component(out: Builder, handle: Ref, source: Value) -> None:
    """Give an allocatable component of scratch the bounds and the value of a source, which may be unallocated."""
    known = out.allocatables
    target, other = known.by_handle.get(handle) or reset(out, handle), allocatable_behind(out, source)
    whole = variable_of(source)
    is_outside = whole and not whole.root.is_scratch and whole.path[-1].has(Attr.ALLOCATABLE)
    test = steady_status(out, other) if other else Apply("allocated", (whole,), LOGICAL) if is_outside else TRUE
    if test == FALSE:
        return free(out, target)
    value, test = resolved(out, source), out.freeze(test)
    if test == TRUE:
        return store(out, target_for(out, target, value, takes_bounds=True), value)
    free(out, target)
    with out.collecting() as copying:
        store(out, target_for(out, target, value, takes_bounds=True), value)
        allocated = known.state(target)
    known.states[target] = allocated | UNALLOCATED
    return out.emit(If(out.at, test, tuple(copying)))


def pinned_down(out: Builder, designator: Expr) -> Expr:
    """Return a designator that keeps naming the same element, even if the variables in its subscripts change."""
    if isinstance(designator, Ref):
        return map_children(designator, out.freeze)
    whole = designator.args[0] if isinstance(designator, Apply) else None
    return map_children(designator, lambda inner: pinned_down(out, inner) if inner is whole else out.freeze(inner))


def require_allocated(out: Builder, whole: Ref) -> None:
    """Leave the loop to the original if an assignment would allocate a variable that the iterations share."""
    if not whole.root.is_scratch:
        out.emit(Require(out.at, Apply("allocated", (whole,), LOGICAL)))


def copied(out: Builder, value: ArrayValue, name: str = "copy", mask: ArrayValue | None = None) -> ArrayValue:
    """Return a temporary array that holds a value's elements, where `mask` is true."""
    copy = stored(out.temporary(name, value.type, value.extents))
    _store_array(out, copy, value, mask, "")
    return copy


def _store_array(out: Builder, target: ArrayValue, value: Value, mask: ArrayValue | None, pinned: Strategy) -> None:
    is_allocatable = target.whole and target.whole.path[-1].has(Attr.ALLOCATABLE)
    if isinstance(value, ArrayValue) and target.whole and is_allocatable and not mask:
        require_allocated(out, target.whole)
        # Another shape would make the assignment reallocate.
        for pair in zip(target.extents, value.extents, strict=True):
            out.emit(Require(out.at, apply("==", *map(not_negative, pair))))
    extents = common_extents([target, value, *([mask] if mask else [])])

    indices: set[Variable] = set()

    def one(position: Position) -> None:
        indices.update(variables(*position))

        def put() -> None:
            store(out, target.element(position), element_of(value, position), pinned=pinned)

        return out.when(mask.element(position), put) if mask else put()

    with out.collecting() as loop:
        out.for_each(extents, one)
    root = _root(out, target)
    own = [stmt.target for stmt in find_all(loop, Assign) if stmt.target.root is root]
    if any(mentions(subscript, element) for element in own for subscript in element.indices):
        raise out.refuse("an array assignment whose subscripts come from its own target")
    read = [load for stmt in statements(loop) for load in loads_of(stmt)]
    pairs = ((element, other) for element in own for other in read if _may_clash(element, other))
    if isinstance(value, ArrayValue) and not all(_are_in_step(*pair, indices, written(loop)) for pair in pairs):
        _store_array(out, target, copied(out, replace(value, extents=extents), mask=mask), mask, pinned)
    else:
        out.emitted += loop


def _root(out: Builder, array: ArrayValue) -> Variable | None:
    with out.collecting():
        element = array.element(array.origin)
    return element.root if isinstance(element, Ref) else None


def _may_clash(target: Ref, read: Ref) -> bool:
    """Return whether storing one element may change what the right side of another element reads."""
    return target.path == read.path and not same_element(read, target) and not are_distinct(read, target)


def _are_in_step(target: Ref, read: Ref, indices: Collection[Variable], changing: Collection[Variable]) -> bool:
    """Return whether two elements can be the same only at the same position, as in `a(:, j) = a(:, k)`."""
    if len(target.parts) > 1 or len(target.indices) != len(read.indices):
        return False
    pairs = zip(map(polynomial, target.indices), map(polynomial, read.indices), strict=True)
    shared = [mine for mine, theirs in pairs if mine == theirs]

    def fixes(subscript: Poly, index: Variable) -> bool:
        others = (atom for atom in subscript.atoms if atom != ref(index))
        return bool(subscript.slope(ref(index))) and variables(*others).isdisjoint({*changing, *indices})

    return all(any(fixes(subscript, index) for subscript in shared) for index in indices)


def initialise(out: Builder, target: Value, value_of: Callable[[Expr], Value]) -> None:
    """Give a new variable of a derived type its default values."""
    derived = target.type.derived
    if derived is None:
        return
    if isinstance(target, ArrayValue):
        out.for_each(target.extents, lambda position: initialise(out, target.element(position), value_of))
        return
    assert isinstance(target, Ref)
    check_plain(out, target, "a local or `intent(out)` variable of the type")
    for component in derived.components:
        if _is_opaque(component):
            if is_handle(handle := selected(target, Part(component))):
                reset(out, handle)
            continue
        if component.initial is not None:
            store(out, member_of(target, component), value_of(component.initial))
        elif component.has(Attr.INITIALISED):
            raise out.refuse(f"the default value of `{component.name}`")
        else:
            initialise(out, member_of(target, component), value_of)
