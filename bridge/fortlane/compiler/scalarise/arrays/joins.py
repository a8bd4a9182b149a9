"""Where control flow joins, give each allocatable one storage again, so that later statements can use it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from fortlane.compiler.ir import OFFSET, Block, Const, Declare, DerivedType, Dim, Do, Expr, Repeat, Stmt
from fortlane.compiler.ir.entities import types_within
from fortlane.compiler.ir.fold import ONE, ZERO, apply, constant_bounds
from fortlane.compiler.ir.walk import declared, redeclared
from fortlane.compiler.scalarise.allocatables import Allocatable, Construct, Storage, joined, storages_in
from fortlane.compiler.scalarise.arrays.allocation import ONE_SHAPE, new_storage
from fortlane.compiler.scalarise.arrays.stores import store
from fortlane.compiler.scalarise.arrays.values import ArrayValue, whole_value
from fortlane.compiler.scalarise.builder import Builder
from fortlane.errors import UnsafeKernelError


@contextmanager
def joining(out: Builder, stmt: Stmt | None = None) -> Iterator[None]:
    """Enclose the inlining of a statement, or else of a callee's body, and join the states in which its bodies end."""
    known, first = out.allocatables, len(out.emitted)
    construct = Construct(stmt.label if isinstance(stmt, Block) else None, isinstance(stmt, Do | Repeat))
    known.open.append(construct)
    try:
        yield
    finally:
        known.open.pop()
    if construct.start is None:
        return
    if construct.is_loop and construct.start:
        _close_loop(out, construct, first)
    ends = [construct.start, *construct.ends] if construct.is_loop else construct.ends or [construct.start]
    known.states = {allocatable: joined(allocatable, ends) for allocatable in construct.start}
    for allocatable in construct.start:
        if len(known.storages(allocatable)) > 1:
            _merge(out, allocatable)


def _close_loop(out: Builder, loop: Construct, first: int) -> None:
    """Check the uses that a trip made of what the last one left. `first` is the place of the loop's statements."""
    around = [end for construct in (loop, *out.allocatables.open) for end in construct.ends]
    left = {storage for key in loop.start or () for storage in storages_in(joined(key, around)) if not storage.is_lost}
    inside, moved = declared(out.emitted[first:]), []
    for storage in sorted(left, key=lambda storage: storage.number):
        # A later trip may pass over its declaration, so that must stand before the loop.
        if (variable := storage.whole.root) in inside:
            storage.is_lost = constant_bounds(variable) is None
            moved += [] if storage.is_lost else [variable]
    if moved:
        rest = redeclared(tuple(out.emitted[first:]), lambda variable: [] if variable in moved else [variable])
        out.emitted[first:] = [Declare(out.at, tuple(moved)), *rest]
    loop.after_trip = {key: joined(key, loop.ends) - {loop} for key in loop.start or ()}
    for use in loop.carried:
        state = {item for item in loop.after_trip[use.allocatable] if not isinstance(item, Construct)}
        if not state <= use.allowed or any(storage.is_lost for storage in storages_in(use.allowed)):
            cause = f"`{use.allocatable.name}` is used here, and the next trip of a loop may find it allocated anew."
            raise UnsafeKernelError(cause, use.at, ONE_SHAPE)


def _merge(out: Builder, allocatable: Allocatable) -> None:
    """Copy whichever storage an allocatable has to a new one. If nothing reads the copy, a later pass drops it."""
    known = out.allocatables
    state, storages = known.state(allocatable), known.storages(allocatable)
    of = storages[-1].whole.type
    if any(storage.is_lost or storage.is_aliased or storage.whole.type != of for storage in storages):
        return
    if any(isinstance(item, Construct) for item in state) or (of.derived and _has_indirect_parts(of.derived)):
        return
    tests = [apply("==", allocatable.current, Const(storage.number)) for storage in storages]

    def common(bounds: list[Expr], if_none: Expr) -> Expr:
        if len(set(bounds)) == 1 and isinstance(bounds[0], Const):
            return bounds[0]
        out.assign(chosen := out.temporary("bound", OFFSET), if_none)
        for test, bound in zip(tests, bounds, strict=True):
            out.when(test, partial(out.assign, chosen, bound))
        return chosen

    axes = zip(*(storage.whole.root.dims for storage in storages), strict=True)
    dims = [
        Dim(common([dim.lower or ONE for dim in axis], ONE), common([dim.upper or ONE for dim in axis], ZERO))
        for axis in axes
    ]
    merged = new_storage(out, allocatable, of, dims)
    for test, storage in zip(tests, storages, strict=True):
        out.when(test, partial(_move, out, allocatable, storage, merged))
    known.states[allocatable] = state.difference(storages) | {merged}


def _move(out: Builder, allocatable: Allocatable, old: Storage, new: Storage) -> None:
    target, value = whole_value(new.whole), whole_value(old.whole)
    if isinstance(target, ArrayValue) and isinstance(value, ArrayValue):
        target = replace(target, extents=value.extents)
    store(out, target, value)
    out.assign(allocatable.current, Const(new.number))


def _has_indirect_parts(derived: DerivedType) -> bool:
    return any(member.is_indirect for inner in types_within(derived) for member in inner.components)
