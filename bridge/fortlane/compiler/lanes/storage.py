"""A varying value that lives within one loop over the lanes stays a scalar. Any other becomes an array.

Outside those loops, a further subscript names the lane of such a value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from fortlane.compiler.analysis.liveness import Liveness
from fortlane.compiler.ir import (
    Assign,
    Attr,
    Body,
    Builtin,
    Const,
    Declare,
    Dim,
    Do,
    Expr,
    Internal,
    Lanes,
    Ref,
    Stmt,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE
from fortlane.compiler.ir.shapes import constant_size, has_unknown_size
from fortlane.compiler.ir.walk import (
    map_bodies,
    map_children,
    map_expressions,
    mentioned,
    passed_by_address,
    references,
    statements,
    transform,
    variables,
    written,
)
from fortlane.compiler.lanes.operations import LANE, LANES, register_lanes

_ACROSS_LANES = (Builtin.FIRST_LANE, Builtin.LAST_LANE, Builtin.HIGHEST, Builtin.LANE_WITH, Builtin.COMPACT)


def allocate_lanes(body: Body, varying: Collection[Variable], vec_len: int) -> Body:
    body = _with_plain_indices(body)
    liveness = Liveness(body)
    loops = [stmt for stmt in statements(body) if isinstance(stmt, Lanes)]
    used = {
        loop: [variable for variable in mentioned(loop.body) if variable in varying and variable is not LANE]
        for loop in loops
    }
    crossing = {
        variable
        for loop in loops
        for variable in used[loop]
        if variable in liveness.before[loop] or variable in liveness.after[loop]
    }
    wide = [
        variable
        for variable in mentioned(body)
        if variable in varying
        and variable is not LANE
        and (variable in crossing or variable.dims or not any(variable in found for found in used.values()))
    ]
    together = [{*used[loop], *liveness.before[loop], *liveness.after[loop]} for loop in loops]
    swaps = (s for s in statements(body) if isinstance(s, Do) and all(isinstance(e, Assign) for e in s.body))
    together += [{*mentioned(loop.body), *liveness.before[loop]} for loop in swaps]
    by_address = {path[0] for path in passed_by_address(body)}
    arrays = _shared_arrays(wide, together, by_address, Dim(ONE, Const(vec_len)))

    def placed(expr: Expr) -> Expr:
        match expr:
            case Internal(operation, (Ref() as flags, *rest)) if operation in _ACROSS_LANES:
                return replace(expr, args=(ref(arrays[flags.root]), ref(LANES), *rest))
            case Ref() if expr.root in arrays:
                subscripts = [placed(subscript) for subscript in expr.indices]
                lane = subscripts.pop() if len(subscripts) > len(expr.root.dims) else ref(LANE)
                return ref(
                    arrays[expr.root], *([*subscripts, lane] if expr.root in by_address else [lane, *subscripts])
                )
        return map_children(expr, placed)

    def finished(stmt: Stmt) -> list[Stmt]:
        if isinstance(stmt, Lanes):
            own = (variable for variable in mentioned(stmt.body) if variable in varying and variable is not LANE)
            return [replace(stmt, private=tuple(own))]
        if isinstance(stmt, Declare):  # an array of no constant size is allocated there
            allocated = tuple(array for array in stmt.variables if constant_size(array) is None)
            return [replace(stmt, variables=allocated)] if allocated else []
        return [map_expressions(stmt, placed)]

    return transform(_with_padding(body, varying, register_lanes(vec_len)), finished)


def _with_padding(body: Body, varying: Collection[Variable], register: int) -> Body:
    """A SIMD loop that cannot go wrong in a spare lane runs whole registers, and so needs no remainder."""
    unset: set[Variable] = set()  # offsets that were not clamped in the spare lanes

    def padded(stmt: Stmt) -> list[Stmt]:
        if not isinstance(stmt, Lanes) or not stmt.simd or stmt.reduction:
            return [stmt]
        shared = [element for inner in stmt.body for element in references(inner) if element.root not in varying]
        if any(variables(*element.indices) & {LANE, *unset} or has_unknown_size(element.root) for element in shared):
            unset.update(variable for variable in written(stmt.body) if variable.has(Attr.OFFSET))
            return [stmt]
        return [replace(stmt, register=register)]

    return transform(body, padded)


def _with_plain_indices(body: Body) -> Body:
    """The index of a per-lane loop must be a scalar, so a copy holds the value that outlives it."""
    liveness = Liveness(body)

    def visit(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Lanes):
            outliving = liveness.before[stmt] | liveness.after[stmt]
            return replace(stmt, body=transform(stmt.body, lambda inner: _counted(inner, outliving)))
        return map_bodies(stmt, lambda inner: tuple(map(visit, inner)))

    return tuple(map(visit, body))


def _counted(loop: Stmt, outliving: Collection[Variable]) -> list[Stmt]:
    if not isinstance(loop, Do) or loop.index not in outliving:
        return [loop]
    counter = scratch(loop.index.name, loop.index.type)
    copy = Assign(loop.at, ref(loop.index), ref(counter))
    return [replace(loop, index=counter, body=(copy, *loop.body)), replace(copy)]


def _shared_arrays(
    wide: list[Variable], together: list[set[Variable]], by_address: set[Variable], lanes: Dim
) -> dict[Variable, Variable]:
    """Values of one name share an array unless they are needed at once, which keeps the arrays in the first cache."""
    moments = {variable: {n for n, found in enumerate(together) if variable in found} for variable in wide}
    taken: dict[object, dict[Variable, set[int]]] = defaultdict(dict)
    arrays = {}
    for variable in wide:
        dims = (*variable.dims, lanes) if variable in by_address else (lanes, *variable.dims)
        alike = taken[variable.name, variable.type, dims]
        free = (array for array, busy in alike.items() if busy.isdisjoint(moments[variable]))
        array = arrays[variable] = next(free, None) or scratch(variable.name, variable.type, dims)
        alike.setdefault(array, set()).update(moments[variable])
    return arrays
