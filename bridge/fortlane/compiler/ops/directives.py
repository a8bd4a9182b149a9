"""The directives of a migrated loop. They are dropped, so the loop and the region around it run as on one thread."""

from __future__ import annotations

import re

from fortlane.compiler.analysis.call_graph import CallSearch
from fortlane.compiler.frontend.read.directives import Construct, constructs, directive_lines, loop_ends
from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.resolve.named_calls import CallIndex, NamedCalls
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.errors import UnsafeKernelError

_THREAD_NUMBER = "omp_get_thread_num"


def dropped_directives(loop: Statement, scope: Scope) -> tuple[list[int], list[Construct]]:
    """Return the lines of the directives that must go if this loop is migrated, and their constructs, or refuse it."""
    unit = scope.unit
    every, span = constructs(unit), range(loop.first, loop_ends(unit)[loop].last + 1)
    if around := [construct for construct in every if loop.first in construct.lines]:
        outermost = min(around, key=lambda construct: construct.lines.start)
        span = outermost.lines
        if unit.source.dialect.enabled("openmp"):
            _check_region(outermost, every, scope)
    return directive_lines(unit, loop, span), [construct for construct in every if construct.lines.start in span]


def _check_region(region: Construct, every: list[Construct], scope: Scope) -> None:
    """Refuse a region that would not do the same work on one thread."""
    unit, at = scope.unit, scope.unit.source.lines[region.lines.start]
    if not region.owns_its_threads:
        cause = "this directive shares the work of a parallel region that starts in another routine."
        raise UnsafeKernelError(cause, at, "List the routine as a ROUTINE, or take -fopenmp out of FFLAGS.")
    inside = region.statements(unit)
    shared = [construct.lines for construct in every if construct.lines.start in region.lines and construct.is_on_loop]
    by_all = (statement for statement in inside if not any(statement.first in lines for lines in shared))
    if all(map(scope.assigns_scalar, by_all)):
        return
    if CallSearch().first(NamedCalls(CallIndex(scope.program), unit, inside), _asks_thread_number):
        cause = f"this region shares out its work by `{_THREAD_NUMBER}`, so one thread would do only a part of it."
        raise UnsafeKernelError(cause, at, "Share the loop with `!$omp do`, or list the routine as a ROUTINE.")


def _asks_thread_number(calls: NamedCalls) -> bool:
    return bool(calls.functions(re.compile(_THREAD_NUMBER)))
