"""Statements that point, allocate or free.

A local pointer, or a saved allocatable, stands for what it was last given, as long as that is certain.
"""

from __future__ import annotations

from collections.abc import Iterable

from fortlane.compiler.frontend.resolve.allocations import without_bounds
from fortlane.compiler.ir import (
    FALSE,
    TRUE,
    Allocate,
    Attr,
    Deallocate,
    Declare,
    Dim,
    Invoke,
    PointerAssign,
    Rebinding,
    Ref,
    Stmt,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.walk import statements
from fortlane.compiler.scalarise.allocatables import UNALLOCATED, Allocatable
from fortlane.compiler.scalarise.arrays.allocation import allocate, current_storage, free, give, status
from fortlane.compiler.scalarise.arrays.stores import initialise
from fortlane.compiler.scalarise.arrays.values import ArrayValue, stored
from fortlane.compiler.scalarise.inline.allocated_shapes import allocated_bounds
from fortlane.compiler.scalarise.inline.arguments import evaluate_actual
from fortlane.compiler.scalarise.inline.environment import Bound, Environment, Unbound
from fortlane.compiler.scalarise.inline.expressions import Values
from fortlane.errors import UnsafeKernelError


def rebound_in(body: Iterable[Stmt]) -> Environment:
    """Return the locals that a body points, allocates or frees, each standing for nothing."""
    simple = (stmt for stmt in statements(body) if isinstance(stmt, Rebinding) and stmt.is_simple)
    return {
        variable: Unbound()
        for variable in (changed.root for stmt in simple for changed in stmt.objects)
        if variable.storage == "local" and not variable.has(Attr.TARGET, Attr.IN_NAMELIST)
        if variable.type.base != "procedure"
        if variable.has(Attr.POINTER, Attr.SAVE)
    }


def rebind(stmt: Rebinding, values: Values, rebindable: Environment) -> Environment:
    """Emit a pointer assignment, `allocate`, `deallocate` or `nullify`, and return the names that it binds anew."""
    out, names = values.out, dict[Variable, Bound | Unbound]()
    for changed in stmt.objects:
        variable = changed.root
        if isinstance(stmt, Allocate | Deallocate) and (own := values.allocatable(without_bounds(changed))):
            _allocate(own, changed, values) if isinstance(stmt, Allocate) else free(out, own)
            continue
        if (unbound := values.names.get(variable)) and isinstance(unbound, Unbound) and unbound.refusal:
            values.value(ref(variable))  # which refuses it
        if (
            variable not in rebindable
            or len(changed.parts) > 1
            or (isinstance(stmt, PointerAssign) and not stmt.is_simple)
        ):
            raise _refusal(stmt, changed, values)
        if isinstance(stmt, PointerAssign) and stmt.target:
            names[variable] = evaluate_actual(values, stmt.target, variable)
        elif changed.parts[0].subscripts:
            if variable.type.derived or variable.type.base == "character":
                raise out.refuse(stmt.reason)
            bounds = allocated_bounds(changed)
            dims = [Dim(out.bound(values.scalar(lower)), out.bound(values.scalar(upper))) for lower, upper in bounds]
            marks = {Attr.ALLOCATED_HERE} | variable.attributes & {Attr.ALLOCATABLE}
            made = scratch(variable.name, variable.type, tuple(dims), variable.at, marks)
            out.emit(Declare(out.at, (made,)))
            names[variable] = stored(ref(made))
        elif (
            isinstance(stmt, Deallocate)
            and variable.has(Attr.POINTER)
            and not _is_own_memory(values.names.get(variable))
        ):
            what = f"`deallocate` of `{variable.name}`, which may point to memory from outside the iteration,"
            raise out.refuse(what)
        else:
            names[variable] = Unbound()
    return names


def _refusal(stmt: Rebinding, changed: Ref, values: Values) -> UnsafeKernelError:
    is_routines = changed.root.storage == "local" and changed.root not in values.names and len(changed.parts) == 1
    if is_routines and changed.root.has(Attr.ALLOCATABLE):
        cause = f"`{changed.root.name}` is pointed or allocated in the loop, and used outside it too."
        return UnsafeKernelError(cause, values.out.at, "Give the loop a variable of its own for this.")
    return values.out.refuse(stmt.reason)


def _allocate(allocatable: Allocatable, stated: Ref, values: Values) -> None:
    out = values.out
    if status(out, allocatable) == TRUE:
        raise out.refuse(f"`allocate` of `{allocatable.name}`, which is allocated already,")
    bounds = [(values.scalar(lower), values.scalar(upper)) for lower, upper in allocated_bounds(stated)]
    initialise(out, allocate(out, allocatable, allocatable.handle.type, bounds), values.value)


def move_allocation(call: Invoke, values: Values) -> bool:
    """Emit a `move_alloc` between two allocatables of this iteration, and return whether the call is one."""
    match [values.allocatable(arg) if isinstance(arg, Ref) else None for arg in call.args]:
        case [source, target] if source and target and call.procedure.name == "move_alloc":
            out = values.out
            if status(out, source) == FALSE:
                free(out, target)
                return True
            storage, state = current_storage(out, source), out.allocatables.state(source)
            give(out, target, storage)
            out.assign(target.current, source.current)
            out.allocatables.states[target] |= UNALLOCATED if len(state) > 1 else frozenset()
            free(out, source)
            return True
    return False


def _is_own_memory(bound: Bound | Unbound | None) -> bool:
    return isinstance(bound, ArrayValue) and bound.whole is not None and bound.whole.root.has(Attr.ALLOCATED_HERE)
