"""A light loop whose only cold code is output logs the values and prints them in order, with nothing to undo."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.analysis import refusals
from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.deferral import CannotDefer, Deferral
from fortlane.compiler.ir import Output, SideExit, Stop
from fortlane.compiler.ir.walk import escapes, find_all, replaced, statements, target_of, written
from fortlane.compiler.scalarise.outline.exits.paths import closed, paths_to_exits, unavoidable_exit
from fortlane.compiler.scalarise.outline.kernel import Kernel, Parallel

LIGHT_LOOP = 300  # cycles. In a heavier one, the copies for a side exit cost little, and a log would forbid sorting.


def may_log_output(source: Parallel) -> bool:
    """Return whether a loop has output that its data decides on, and no other reason for a side exit."""
    loop, outputs = source.loop, find_all(source.loop.body, Output)
    if source.entry.kind == "VECTOR_OP":  # its original prints statement by statement, not particle by particle
        return False
    if not outputs or find_all(loop.body, Stop) or escapes(loop.body):
        return False
    if any(stmt.indices for stmt in outputs):  # only the original gives them their last values
        return False
    body = closed(replaced(loop.body, {stmt: (SideExit(stmt.at, None, False),) for stmt in outputs}))
    is_open = any(not path.tests for _, path in paths_to_exits(replace(loop, body=body)))
    return is_open and not unavoidable_exit(body) and cost(body) <= LIGHT_LOOP


def log_output(kernel: Kernel) -> Kernel:
    """Defer the output of such a loop, as an append is. Refuse it if the log cannot carry its values."""
    if not kernel.logs_output:
        return kernel
    loop, appends = kernel.loop, kernel.roles.appends
    outputs = [stmt for stmt in find_all(loop.body, Output) if stmt not in statements(appends.deferred)]
    changed = {target.path for target in filter(None, map(target_of, statements(loop.body)))}
    deferral = appends.deferral or Deferral(loop.index, written([loop]), changed, (), ())
    for stmt in outputs:
        try:
            deferral.detached(stmt, lambda value, _: value)
        except CannotDefer:
            raise refusals.stray_output(stmt) from None
    appends = replace(appends, deferred=[*appends.deferred, *outputs], deferral=deferral)
    return replace(kernel, roles=replace(kernel.roles, appends=appends))
