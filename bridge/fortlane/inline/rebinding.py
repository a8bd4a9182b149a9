"""A local pointer or allocatable stands for what it was last given, as long as that is certain."""

from __future__ import annotations

from collections.abc import Iterable

from fortlane.flow.polynomial import tidy
from fortlane.inline.arguments import evaluate_actual
from fortlane.inline.arrays import stored
from fortlane.inline.values import Bound, Environment, Unbound, Values
from fortlane.ir import Dim, Forget, Opaque, Range, Stmt, Variable, ref
from fortlane.ir.fold import ONE
from fortlane.ir.walk import statements


def rebound_in(body: Iterable[Stmt]) -> Environment:
    """The locals that it points, allocates or frees, each standing for nothing."""
    found = (each.root for stmt in statements(body) if isinstance(stmt, Opaque) for each, _ in stmt.rebinds)
    return {each: Unbound() for each in found if each.storage == "local" and not each.has("target", "listed")}


def rebind(stmt: Opaque, values: Values) -> Environment:
    """What the names in a pointer assignment, `allocate`, `deallocate` or `nullify` now stand for."""
    out, names = values.out, dict[Variable, Bound | Unbound]()
    for name, target in stmt.rebinds:
        variable = name.root
        if target is not None:
            names[variable] = evaluate_actual(values, target, variable, False)
        elif subscripts := name.parts[0].subscripts:
            if variable.type.derived or variable.type.base == "character":
                raise out.refuse(stmt.reason)
            spans = [(each.lower, each.upper) if isinstance(each, Range) else (ONE, each) for each in subscripts]
            dims = [Dim(tidy(values.scalar(lower or ONE)), tidy(values.scalar(upper or ONE))) for lower, upper in spans]
            marks = frozenset({"scratch"} | variable.attributes & {"allocatable"})
            made = Variable(variable.name, variable.type, tuple(dims), attributes=marks, at=variable.at)
            out.emit(Forget(out.at, (made,)))
            names[variable] = stored(ref(made))
        else:
            names[variable] = Unbound()
    return names
