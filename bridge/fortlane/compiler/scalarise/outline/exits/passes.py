"""The passes that make side exits, and prepare a kernel that has them."""

from __future__ import annotations

from dataclasses import replace

from fortlane.abi.layouts import MAX_EXITS
from fortlane.compiler.analysis import refusals
from fortlane.compiler.analysis.dependence import FIRST
from fortlane.compiler.analysis.roles import always_stops
from fortlane.compiler.ir import FALSE, OFFSET, Block, Body, Exit, Label, Output, SideExit, Stmt, ref
from fortlane.compiler.ir.fold import convert
from fortlane.compiler.ir.walk import bodies, escapes, find_all, replaced, transform
from fortlane.compiler.obstacles import note
from fortlane.compiler.scalarise.outline.exits.paths import closed, jumps_out, paths_to_exits, unavoidable_exit
from fortlane.compiler.scalarise.outline.exits.resuming import resumable
from fortlane.compiler.scalarise.outline.exits.speculation import guarded, harmless
from fortlane.compiler.scalarise.outline.kernel import ExitSite, Kernel


def make_exits(kernel: Kernel) -> Kernel:
    """Make a side exit of output and of each jump out of the loop. Refuse an exit that no iteration can avoid."""
    if kernel.logs_output:
        return kernel
    body, jumps = kernel.loop.body, jumps_out(kernel.loop.body)
    reasons = {stmt: refusals.stray_output(stmt) for stmt in _stray_output(body, False)}
    reasons |= {stmt: refusals.early_end(stmt.at) for stmt in jumps if isinstance(stmt, Exit)}
    if not reasons and not find_all(body, SideExit):
        return kernel
    for stmt in jumps if kernel.source.draws else ():  # the stream of an iteration is closed at the end of the loop
        note(refusals.early_end(stmt.at))
    body = replaced(body, {stmt: (SideExit(stmt.at, None, False, why),) for stmt, why in reasons.items()})
    kernel = kernel.with_body(_avoidable(body))
    return resumable(kernel)


def _avoidable(body: Body) -> Body:
    """Return the closed body. In a report, an exit that every iteration takes is noted and left out."""
    while (certain := unavoidable_exit(closed(body))) and certain.refusal:
        note(certain.refusal)
        body = transform(body, lambda s: [] if isinstance(s, SideExit) and s.refusal is certain.refusal else [s])
    return closed(body)


def _stray_output(body: Body, will_stop: bool) -> list[Stmt]:
    """Return the output that no `stop` is certain to follow. `will_stop` says that one follows this body."""
    found: list[Stmt] = []
    for stmt in reversed(body) if find_all(body, Output) else ():
        will_stop = will_stop and not escapes([stmt])
        found += [stmt] if isinstance(stmt, Output) and not will_stop else []
        found += (output for inner in bodies(stmt) for output in _stray_output(inner, will_stop))
        will_stop = will_stop or always_stops((stmt,))
    return found


def number_exits(kernel: Kernel) -> Kernel:
    """Give each side exit its line's number and the loop's index, and find the tests at the call that rule it out."""
    if not kernel.has_exits:
        return kernel
    kernel = kernel.with_body(_avoidable(kernel.loop.body))  # constants may have decided more branches
    sites: dict[str, ExitSite] = {}
    for stmt, path in paths_to_exits(kernel.loop):
        assert stmt.refusal
        sites.setdefault(str(stmt.at), ExitSite(stmt.at, stmt.refusal, [])).paths.append(path)
    index, numbers = convert(ref(kernel.loop.index), OFFSET), {place: n for n, place in enumerate(sites, 1)}

    def numbered(stmt: Stmt) -> list[Stmt]:
        if not isinstance(stmt, SideExit):
            return [stmt]
        number = numbers.get(str(stmt.at), 0)
        return [replace(stmt, code=index, number=number if number < MAX_EXITS else 0)]

    body = transform(kernel.loop.body, numbered)
    return replace(
        kernel.with_body(body),
        exits=tuple(sites.values()),
        has_exits=bool(sites),
        inherited=kernel.inherited if sites else (),
    )


def guard_speculation(kernel: Kernel) -> Kernel:
    """Keep the iterations after a side exit harmless."""
    if kernel.may_exit == FALSE:  # the run time starts the op only if no exit is in reach
        return kernel
    # A deferred statement has no index at hand, so its exit goes back to the start of the chunk.
    kernel.log.sites[:] = (site if not find_all([site], Output) else _silent(site) for site in kernel.log.sites)
    return kernel.with_body(harmless(kernel.loop))


def _silent(site: Stmt) -> Stmt:
    return Block(site.at, Label("site"), guarded((site,), ref(FIRST)))
