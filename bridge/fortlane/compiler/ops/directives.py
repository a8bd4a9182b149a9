"""The directives of a migrated loop. They are dropped, so the loop and the region around it run as on one thread.

A region whose threads ask for their numbers keeps its team. The first thread then takes all iterations of the loop,
which is one of the schedules that `!$omp do` allows, and hands them to the op while the others wait.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from fortlane.compiler.analysis.call_graph import CallSearch
from fortlane.compiler.analysis.effects import named_in
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.directives import Construct, constructs, directive_lines, loop_ends
from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.resolve.named_calls import CallIndex, NamedCalls
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ops.privatised import restore_privatised, statements_within
from fortlane.errors import UnsafeKernelError

THREAD_NUMBER = "omp_get_thread_num"


def patch_directives(loop: Statement, scope: Scope, copies: Copies) -> None:
    """Drop the directives that must go if this loop is migrated, or refuse it."""
    unit = scope.unit
    every, span = constructs(unit), range(loop.first, loop_ends(unit)[loop].last + 1)
    if around := [construct for construct in every if loop.first in construct.lines]:
        region = min(around, key=lambda construct: construct.lines.start)
        span = region.lines
        if unit.source.dialect.enabled("openmp") and _needs_its_team(region, every, scope):
            shared = _only_shared_loop(region, loop, every, scope)
            _give_to_first_thread(region, shared, scope, copies)
            span = shared.lines
    copies.drop_lines(unit.source, directive_lines(unit, loop, span))
    restore_privatised([construct for construct in every if construct.lines.start in span], loop, scope, copies)


def asks_thread_number(inside: Sequence[Statement], scope: Scope) -> bool:
    calls = NamedCalls(CallIndex(scope.program), scope.unit, inside)
    return bool(CallSearch().first(calls, lambda caller: caller.functions(re.compile(THREAD_NUMBER))))


def _needs_its_team(region: Construct, every: list[Construct], scope: Scope) -> bool:
    """Return whether one thread might do only a part of a region's work."""
    if not region.owns_its_threads:
        cause = "this directive shares the work of a parallel region that starts in another routine."
        raise _refusal(cause, region, scope, "List the routine as a ROUTINE, or take -fopenmp out of FFLAGS.")
    inside = region.statements(scope.unit)
    shared = [construct.lines for construct in every if construct.lines.start in region.lines and construct.is_on_loop]
    by_all = (statement for statement in inside if not any(statement.first in lines for lines in shared))
    return not all(map(scope.assigns_scalar, by_all)) and asks_thread_number(inside, scope)


def _only_shared_loop(region: Construct, loop: Statement, every: list[Construct], scope: Scope) -> Construct:
    """Return the `!$omp do` on a loop, or refuse a region that may rely on each thread's share of that loop."""
    inner = [found for found in every if found.lines.start in region.lines and found is not region]
    around = [found for found in inner if loop.first in found.lines]
    shared = around[0] if len(around) == 1 and around[0].text.startswith("do") else None
    if not shared or shared.statements(scope.unit)[0] is not loop:
        cause = f"this region shares out its work by `{THREAD_NUMBER}`, so one thread would do only a part of it."
        raise _refusal(cause, region, scope, "Name a loop that `!$omp do` shares, or list the routine as a ROUTINE.")
    start = f"this region needs its own threads, which call `{THREAD_NUMBER}`"
    if any(found.shares_iterations and found.lines.start not in shared.lines for found in inner):
        raise _refusal(f"{start}, and its other loops may rely on each thread's share of this one.", region, scope)
    named = (variable for stmt in statements_within(shared, scope) for variable in named_in(stmt))
    for variable in (variable for variable in named if variable.global_name and not variable.is_parameter):
        if region.privatises(variable.name, variable.owner) or variable.name in region.reductions:
            raise _refusal(f"{start}, and gives each a copy of the global `{variable.name}`.", region, scope)
    if region.may_privatise("", ""):
        raise _refusal(f"{start}, and makes its variables private by default.", region, scope)
    return shared


def _give_to_first_thread(region: Construct, shared: Construct, scope: Scope, copies: Copies) -> None:
    unit, inside = scope.unit, shared.statements(scope.unit)
    copies.add_use(unit, "use fortlane_loops, only: fl_lead")
    opening = ["!$omp barrier", "!$omp master", "call fl_lead(.true._4)"]
    closing = ["call fl_lead(.false._4)", "!$omp end master", "!$omp barrier"]
    copies.enclose([inside[0], *inside], opening, closing)  # as the longer one, it also encloses what restores privates
    for line in unit.source.lines[region.lines.start : region.statements(unit)[0].first]:
        # The launch names variables that no clause lists.
        copies.rewrite_line(unit.source, line, re.sub(r"(?i)default\s*\(\s*none\s*\)", "default(shared)", line.text))


def _refusal(
    cause: str, region: Construct, scope: Scope, remedy: str = "List the routine as a ROUTINE."
) -> UnsafeKernelError:
    return UnsafeKernelError(cause, scope.unit.source.lines[region.lines.start], remedy)
