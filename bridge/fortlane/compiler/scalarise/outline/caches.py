"""A cache that outlasts its loop. It must end as one thread had it, though that thread may have skipped writes."""

from __future__ import annotations

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.promises import Carried
from fortlane.compiler.ir import Body, Ref, Stmt, Variable, ref
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import map_bodies, written
from fortlane.compiler.scalarise.arrays.values import ArrayValue, whole_value
from fortlane.compiler.scalarise.builder import Builder
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.errors import LimitError, Location

MAX_KEPT = 1024  # values, each of which costs every iteration a store


def keep_caches(kernel: Kernel) -> Kernel:
    """Write a kept cache anew wherever it is consulted, so that it ends as the last such iteration has it."""
    cached = kernel.roles.caches
    if not cached or not kernel.stamps:
        return kernel
    body = kernel.loop.body
    carried = Carried(body, Accesses(body, cached, kernel.loop.index).by_path)
    members = cached | written(carried.skippable)
    kept = [variable for variable in kernel.stamps if variable in members]
    if sum(constant_size(variable) or MAX_KEPT + 1 for variable in kept) > MAX_KEPT:
        largest = max(kept, key=lambda variable: constant_size(variable) or MAX_KEPT + 1)
        cause = f"the cache with `{largest.name}` outlasts the loop, and its size is not a constant up to {MAX_KEPT}."
        raise LimitError(cause, largest.at, "List the routine as a ROUTINE.")

    consulting = carried.consulting

    def renewed(inner: Body) -> Body:
        parts = (
            (*_rewritten(kept if stmt in consulting else [], stmt.at), map_bodies(stmt, renewed)) for stmt in inner
        )
        return tuple(stmt for part in parts for stmt in part)

    return kernel.with_body(renewed(body))


def _rewritten(variables: list[Variable], at: Location) -> list[Stmt]:
    out = Builder(at)
    for variable in variables:
        _rewrite(out, whole_value(ref(variable)))
    return out.emitted


def _rewrite(out: Builder, value: ArrayValue | Ref) -> None:
    if isinstance(value, ArrayValue):
        out.for_each(value.extents, lambda position: _rewrite(out, value.reference(position)))
    else:
        out.assign(value, value)
