"""Allocate, free and use the allocatables that live within one iteration. Each has its status in an integer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fortlane.compiler.ir import (
    FALSE,
    INTEGER,
    OFFSET,
    TRUE,
    Attr,
    Const,
    Declare,
    Dim,
    Expr,
    Ref,
    Require,
    Type,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, ZERO, all_of, apply, convert, integer, length_of, minus, plus
from fortlane.compiler.ir.shapes import has_open_length
from fortlane.compiler.scalarise.allocatables import UNALLOCATED, Allocatable, CarriedUse, Construct, State, Storage
from fortlane.compiler.scalarise.arrays.strings import constant_length
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Value, not_negative, variable_of, whole_value
from fortlane.compiler.scalarise.builder import Builder
from fortlane.errors import UnsafeKernelError

ONE_SHAPE = "Allocate it once, with the largest size, and assign to sections of it."


def reset(out: Builder, handle: Ref) -> Allocatable:
    """Make the allocatable with this handle unallocated. The first time, that starts its life."""
    known = out.allocatables.by_handle
    if handle not in known:
        known[handle] = Allocatable(handle, out.temporary("allocation", INTEGER))
    free(out, known[handle])
    return known[handle]


def allocatable_behind(out: Builder, value: object) -> Allocatable | None:
    """Return the allocatable whose handle this is, or None for any other value."""
    whole = variable_of(value)
    return out.allocatables.by_handle.get(whole) if whole and whole.root.is_scratch else None


def is_handle(whole: Ref) -> bool:
    """Return whether this is an allocatable component of scratch, and one that can be followed."""
    member = whole.path[-1]
    is_known = member.has(Attr.ALLOCATABLE) and not member.has(Attr.UNREADABLE) and member.type.base != "any"
    return is_known and whole.root.is_scratch and not whole.indices and not member.type.polymorphic


def resolved(out: Builder, value: Value) -> Value:
    """Return the storage that an allocatable has now. Any other value stays as it is."""
    if allocatable := allocatable_behind(out, value):
        return whole_value(current_storage(out, allocatable).whole)
    whole = variable_of(value)
    if not whole or not (whole.is_indirect or whole.path[-1].has(Attr.CODE_ADDRESS)):
        return value
    if whole.root.is_scratch and whole.parts[1:]:
        raise out.refuse(f"the component `{whole.path[-1].name}` of a local structure, which lies outside it,")
    if whole.root.has(Attr.LISTED):
        raise out.refuse(f"the component `{whole.path[-1].name}` of a node of a linked list, which lies outside it,")
    return value


def current_storage(out: Builder, allocatable: Allocatable, needs_allocation: bool = False) -> Storage:
    """Return the one storage that an allocatable has, if it is allocated, or refuse its use."""
    known = out.allocatables
    match known.storages(allocatable):
        case [storage] if not storage.is_lost:
            storage.is_aliased |= known.is_aliasing
            _assume(out, allocatable, frozenset({storage} if needs_allocation else {storage, None}))
            return storage
        case []:
            cause = f"`{allocatable.name}` is used here, but no statement before this one allocates it."
            raise UnsafeKernelError(cause, out.at, "Allocate it before its uses, and before any loop around them.")
    raise out.refuse(f"which of its allocations `{allocatable.name}` has at this point", ONE_SHAPE)


def _assume(out: Builder, allocatable: Allocatable, allowed: State) -> None:
    """Note what the loops around this statement must leave in an allocatable, which they check when they end."""
    for loop in (item for item in out.allocatables.state(allocatable) if isinstance(item, Construct)):
        loop.carried.append(CarriedUse(allocatable, allowed, out.at))


def steady_status(out: Builder, allocatable: Allocatable) -> Expr:
    """Return what `status` does, on the assumption that no loop around this statement changes it."""
    items = (item for item in out.allocatables.state(allocatable) if not isinstance(item, Construct))
    if len(state := frozenset(items)) > 1:
        return status(out, allocatable)
    _assume(out, allocatable, state)
    return FALSE if state == UNALLOCATED else TRUE


def has_storage(out: Builder, allocatable: Allocatable) -> bool:
    """Return whether `current_storage` would succeed."""
    return [storage.is_lost for storage in out.allocatables.storages(allocatable)] == [False]


def status(out: Builder, allocatable: Allocatable) -> Expr:
    """Return the test that an allocatable is allocated."""
    if allocatable not in out.allocatables.states:
        raise out.refuse(f"whether `{allocatable.name}` is allocated at this point", ONE_SHAPE)
    state = out.allocatables.state(allocatable)
    if state == UNALLOCATED or all(isinstance(item, Storage) for item in state):
        return FALSE if state == UNALLOCATED else TRUE
    return apply("/=", allocatable.current, ZERO)


def free(out: Builder, allocatable: Allocatable) -> None:
    out.assign(allocatable.current, ZERO)
    out.allocatables.states[allocatable] = UNALLOCATED


def new_storage(out: Builder, allocatable: Allocatable, of: Type, dims: Sequence[Dim]) -> Storage:
    """Emit the declaration of a storage, whose bounds must be constants or variables that nothing sets again."""
    if has_open_length(of):
        raise out.refuse(f"the string `{allocatable.name}`, whose length is not a constant,")
    declared = allocatable.handle.path[-1]
    made = scratch(declared.name, of, tuple(dims), declared.at, [Attr.DECLARED])
    out.emit(Declare(out.at, (made,)))
    return Storage(next(out.allocatables.numbers), ref(made))


def give(out: Builder, allocatable: Allocatable, storage: Storage) -> Value:
    """Make an allocatable have a storage, and return the value of that."""
    allocatable.lowers.add(tuple(dim.lower or ONE for dim in storage.whole.root.dims))
    if allocatable.keeps_lowers and len(allocatable.lowers) > 1:
        raise out.refuse(f"the lower bounds of `{allocatable.name}`, which an assignment may keep,", ONE_SHAPE)
    out.assign(allocatable.current, Const(storage.number))
    out.allocatables.states[allocatable] = frozenset({storage})
    return whole_value(storage.whole)


def allocate(out: Builder, allocatable: Allocatable, of: Type, bounds: Sequence[tuple[Expr, Expr]]) -> Value:
    dims = [Dim(_bound(out, lower), _bound(out, upper)) for lower, upper in bounds]
    return give(out, allocatable, new_storage(out, allocatable, of, dims))


def _bound(out: Builder, value: Expr) -> Expr:
    known = integer(bound := out.bound(value))
    return Const(known) if known is not None and INTEGER.holds(known) else bound


def target_for(
    out: Builder, allocatable: Allocatable, value: Value, takes_bounds: bool = False, is_read: bool = False
) -> Value:
    """Return where an assignment to a whole allocatable stores a value, and allocate that if need be.

    With `takes_bounds` it gets those of the value even if it has that shape already, as a component does in a copy.
    If it `is_read` for that value, it must be allocated.
    """
    of = allocatable.handle.type
    if of.length == ":":
        length = length_of(value.type) if isinstance(value, ArrayValue) else constant_length(value)
        of = of if length is None else replace(of, length=Const(length))
    if allocatable.handle.rank and not isinstance(value, ArrayValue):
        if of.length != allocatable.handle.type.length:
            raise out.refuse(f"an assignment that may give the allocatable `{allocatable.name}` another length")
        return resolved(out, whole_value(allocatable.handle))
    extents = value.extents if isinstance(value, ArrayValue) else ()
    lowers = [value.lower(place) for place in range(len(extents))] if isinstance(value, ArrayValue) else []
    state = out.allocatables.state(allocatable) - (UNALLOCATED if is_read else frozenset())
    if None not in state and has_storage(out, allocatable):
        (storage,) = out.allocatables.storages(allocatable)
        old = whole_value(storage.whole)
        pairs = list(zip(old.extents, extents, strict=True)) if isinstance(old, ArrayValue) else []
        tests = [apply("==", not_negative(had), not_negative(needed)) for had, needed in pairs if had != needed]
        kept = [dim.lower or ONE for dim in storage.whole.root.dims]
        tests += [apply("==", had, new) for had, new in zip(kept, lowers, strict=True) if takes_bounds and had != new]
        is_same = all_of(tests) if old.type == of else FALSE
        if is_same == TRUE or (is_same != FALSE and (len(state) > 1 or storage.is_aliased)):
            # A later trip of a loop, or another name, needs the value in this storage.
            cause = f"this assignment may give `{allocatable.name}` another shape, or may keep its memory."
            out.emit(Require(out.at, is_same, (cause, ONE_SHAPE)))
            return whole_value(current_storage(out, allocatable, needs_allocation=not is_read).whole)
        if len(state) == 1 and not takes_bounds and kept != lowers:
            pairs = [(convert(had, OFFSET), convert(new, OFFSET)) for had, new in zip(kept, lowers, strict=True)]
            lowers = [apply("merge", *pair, is_same) for pair in pairs]
    allocatable.keeps_lowers |= len(state) > 1 and not takes_bounds
    ends = [minus(plus(lower, extent), ONE) for lower, extent in zip(lowers, extents, strict=True)]
    return allocate(out, allocatable, of, list(zip(lowers, ends, strict=True)))
