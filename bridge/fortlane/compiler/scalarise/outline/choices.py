"""A procedure pointer or a dynamic type chooses code only if all iterations share it."""

from __future__ import annotations

from collections.abc import Iterator

from fortlane.compiler.ir import Attr, Body, Ref, SideExit, Stmt, path_name
from fortlane.compiler.ir.walk import references, replaced, statements
from fortlane.compiler.obstacles import note
from fortlane.compiler.scalarise.outline.exits.paths import closed, unavoidable_exit
from fortlane.compiler.scalarise.outline.exits.resuming import resumable
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.errors import UnsafeKernelError

_CHOOSING = (Attr.CODE_ADDRESS, Attr.TYPE_ADDRESS, Attr.EXACT_TYPE)


def leave_varying_choices(kernel: Kernel) -> Kernel:
    """Make a side exit of each choice that capturing has not made a plain variable. Refuse one on every path."""
    exits: dict[Stmt, Body] = dict(_exits(kernel.loop.body))
    if not exits:
        return kernel
    body = closed(replaced(kernel.loop.body, exits))
    if (certain := unavoidable_exit(body)) and certain.refusal:
        note(certain.refusal)
        body = replaced(kernel.loop.body, dict.fromkeys(exits, ()))
    return resumable(kernel.with_body(body))


def _exits(body: Body) -> Iterator[tuple[Stmt, Body]]:
    for stmt in statements(body):
        if found := next((found for found in references(stmt) if any(v.has(*_CHOOSING) for v in found.path[1:])), None):
            cause = f"{_chooser(found)} depends on a subscript that changes within the loop."
            remedy = "Give each target or type a loop of its own, or list the routine as a ROUTINE."
            yield stmt, (SideExit(stmt.at, None, False, UnsafeKernelError(cause, stmt.at, remedy)),)


def _chooser(found: Ref) -> str:
    last = next(place for place, variable in enumerate(found.path) if place and variable.has(*_CHOOSING))
    if found.path[last].has(Attr.CODE_ADDRESS):
        return f"the target of `{path_name(found.path)}`"
    return f"the dynamic type of `{path_name(found.path[:last])}`"
