"""A local pointer or allocatable stands for what it was last given, as long as that is certain."""

from __future__ import annotations

from collections.abc import Iterable

from fortlane.compiler.ir import Attr, Declare, Dim, Opaque, Range, Stmt, Variable, ref, scratch
from fortlane.compiler.ir.fold import ONE
from fortlane.compiler.ir.walk import statements
from fortlane.compiler.scalarise.arrays.values import ArrayValue, stored
from fortlane.compiler.scalarise.inline.arguments import evaluate_actual
from fortlane.compiler.scalarise.inline.expressions import Bound, Environment, Unbound, Values


def rebound_in(body: Iterable[Stmt]) -> Environment:
    """The locals that it points, allocates or frees, each standing for nothing."""
    found = (element.root for stmt in statements(body) if isinstance(stmt, Opaque) for element, _ in stmt.rebinds)
    return {
        variable: Unbound()
        for variable in found
        if variable.storage == "local" and not variable.has(Attr.TARGET, Attr.IN_NAMELIST)
    }


def rebind(stmt: Opaque, values: Values) -> Environment:
    """What the names in a pointer assignment, `allocate`, `deallocate` or `nullify` now stand for."""
    out, names = values.out, dict[Variable, Bound | Unbound]()
    for name, target in stmt.rebinds:
        variable = name.root
        if target is not None:
            names[variable] = evaluate_actual(values, target, variable)
        elif subscripts := name.parts[0].subscripts:
            if variable.type.derived or variable.type.base == "character":
                raise out.refuse(stmt.reason)
            spans = [
                (subscript.lower, subscript.upper) if isinstance(subscript, Range) else (ONE, subscript)
                for subscript in subscripts
            ]
            dims = [
                Dim(out.bound(values.scalar(low or ONE)), out.bound(values.scalar(high or ONE))) for low, high in spans
            ]
            marks = {Attr.ALLOCATED_HERE} | variable.attributes & {Attr.ALLOCATABLE}
            made = scratch(variable.name, variable.type, tuple(dims), variable.at, marks)
            out.emit(Declare(out.at, (made,)))
            names[variable] = stored(ref(made))
        elif stmt.frees and variable.has(Attr.POINTER) and not _is_own_memory(values.names.get(variable)):
            raise out.refuse(
                f"`deallocate` of `{variable.name}`, which may point to memory from outside the iteration,"
            )
        else:
            names[variable] = Unbound()
    return names


def _is_own_memory(bound: Bound | Unbound | None) -> bool:
    return isinstance(bound, ArrayValue) and bound.whole is not None and bound.whole.root.has(Attr.ALLOCATED_HERE)
