"""Local pointers and allocatables. Each stands for what it was last given, as long as that is certain."""

from __future__ import annotations

from collections.abc import Iterable

from fortlane.compiler.ir import Attr, Deallocate, Declare, Dim, PointerAssign, Rebinding, Stmt, Variable, ref, scratch
from fortlane.compiler.ir.walk import statements
from fortlane.compiler.scalarise.arrays.values import ArrayValue, stored
from fortlane.compiler.scalarise.inline.allocated_shapes import allocated_bounds
from fortlane.compiler.scalarise.inline.arguments import evaluate_actual
from fortlane.compiler.scalarise.inline.expressions import Bound, Environment, Unbound, Values


def rebound_in(body: Iterable[Stmt]) -> Environment:
    """Return the locals that a body points, allocates or frees, each standing for nothing."""
    simple = (stmt for stmt in statements(body) if isinstance(stmt, Rebinding) and stmt.is_simple)
    return {
        variable: Unbound()
        for variable in (changed.root for stmt in simple for changed in stmt.objects)
        if variable.storage == "local" and not variable.has(Attr.TARGET, Attr.IN_NAMELIST)
    }


def rebind(stmt: Rebinding, values: Values) -> Environment:
    """Return what the objects of a pointer assignment, `allocate`, `deallocate` or `nullify` now stand for."""
    out, names = values.out, dict[Variable, Bound | Unbound]()
    for changed in stmt.objects:
        variable = changed.root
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


def _is_own_memory(bound: Bound | Unbound | None) -> bool:
    return isinstance(bound, ArrayValue) and bound.whole is not None and bound.whole.root.has(Attr.ALLOCATED_HERE)
