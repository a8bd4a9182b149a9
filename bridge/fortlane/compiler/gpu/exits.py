"""Side exits on a GPU. A thread that reaches one tells the host, which undoes the launch and runs the original."""

from __future__ import annotations

from fortlane.compiler.analysis.locality import offset_in_table
from fortlane.compiler.analysis.speculation import is_safe, within_bounds
from fortlane.compiler.ir import Body, Expr, If, Output, Ref, SideExit, Stmt, ref
from fortlane.compiler.ir.fold import apply, negation
from fortlane.compiler.ir.shapes import has_unknown_size
from fortlane.compiler.ir.walk import loads_of, target_of, transform
from fortlane.compiler.scalarise.outline.exits.speculation import MAY_EXIT
from fortlane.compiler.scalarise.outline.views import Views


def without_exits(body: Body) -> Body:
    """Drop the side exits, with the tests that serve them, for the calls that cannot reach one."""
    return transform(body, lambda stmt: [] if isinstance(stmt, SideExit) or _serves_exit(stmt) else [stmt])


def with_exits(body: Body, prints: bool) -> Body:
    """Keep the side exits. If the loop `prints` through its log, make that output one too."""

    def kept(stmt: Stmt) -> Body:
        if isinstance(stmt, If) and _serves_exit(stmt):
            return stmt.then
        return (SideExit(stmt.at, None, False) if prints and isinstance(stmt, Output) else stmt,)

    return transform(body, kept)


def _serves_exit(stmt: Stmt) -> bool:
    return isinstance(stmt, If) and stmt.test == ref(MAY_EXIT)


def with_bounds_tested(body: Body, views: Views) -> Body:
    """Add an exit before each access out of bounds, since later iterations run on data that an exit might change."""

    def exists(element: Ref) -> Expr:
        if not has_unknown_size(element.root):
            return within_bounds(element)
        is_in_memory = apply("<", offset_in_table(element), views.field(element.root, "count"))
        return apply(".and.", within_bounds(element), is_in_memory)

    def tested(stmt: Stmt) -> list[Stmt]:
        # The elements in a subscript are tested before the element that it picks.
        elements = dict.fromkeys([*reversed(loads_of(stmt)), *filter(None, [target_of(stmt)])])
        doubtful = (found for found in elements if found.indices and not found.root.is_given and not is_safe(found))
        return [*(If(stmt.at, negation(exists(found)), (SideExit(stmt.at, None, False),)) for found in doubtful), stmt]

    return transform(body, tested)
