"""Calls of the maths library whose arguments the compiler might work out.

It would then round the result correctly, which the library need not. For the same bits, neither side may do that.
"""

from __future__ import annotations

from fortlane.ir import Assign, Body, Expr, Variable
from fortlane.ir.intrinsics import is_library_call
from fortlane.ir.walk import is_constant, loads, statements, subexpressions


def may_fold_library_calls(body: Body) -> bool:
    everything = statements(body)
    assigned = [stmt for stmt in everything if isinstance(stmt, Assign)]
    from_data = {stmt.target.root for stmt in assigned if stmt.target.root.has("scratch")}

    def depends_on_data(expr: Expr) -> bool:
        return any(each.root in from_data or (each.indices and _is_data(each.root)) for each in loads(expr))

    while doubtful := {stmt.target.root for stmt in assigned if not depends_on_data(stmt.value)} & from_data:
        from_data -= doubtful
    calls = (expr for stmt in everything for expr in subexpressions(stmt))
    return any(is_library_call(each) and not is_constant(each) and not depends_on_data(each) for each in calls)


def _is_data(array: Variable) -> bool:
    return array.storage != "local" and not array.has("parameter")
