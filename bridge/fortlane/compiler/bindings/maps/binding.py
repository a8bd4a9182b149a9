"""The shims of the wrappers, as the run time finds them in the description of their kernel."""

from __future__ import annotations

from collections.abc import Callable

from fortlane.abi.description import Callee, MapCall, Routine
from fortlane.compiler.bindings.catalogue import problem_of
from fortlane.compiler.bindings.maps.plan import MapLoop, Maps
from fortlane.compiler.bindings.maps.wrappers import RESULT
from fortlane.compiler.bindings.shim_modules import Exports, ShimModule, identifier
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ir import Procedure, ProcedureAttr

Bind = Callable[[Procedure, str], Routine]


def bind_maps(maps: Maps, entry: Entry, callee: Callee, exports: Exports, bind: Bind) -> None:
    """Give each routine of an entry's `callee` its calls with arrays, or the reason why it has none."""
    for kernel, routine in zip(maps.specifics.get(entry, ()), callee.routines, strict=False):
        loops = maps.loops[entry].get(kernel, [])
        if loops and kernel.module:  # a wrapper is compiled even if nothing can call it
            ShimModule("", exports).procedure(kernel.module, kernel)
        if routine.problem:
            continue
        calls = [_call(loop, callee, bind) for loop in loops]
        for call in calls:
            call.callee.routines[0].origin = routine.origin
        problems = [problem_of(error)] if (error := maps.problems.get((entry, kernel))) else []
        routine.map_problem = next(
            filter(None, (*problems, *(call.callee.routines[0].problem for call in calls))), None
        )
        routine.maps = [] if routine.map_problem else calls
        routine.is_ordered = kernel.has(ProcedureAttr.IMPURE)
        if entry.kind == "MAP_OP" and not callee.is_generic:
            routine.problem = routine.map_problem


def _call(loop: MapLoop, callee: Callee, bind: Bind) -> MapCall:
    wrapper = loop.wrapper
    routines = [bind(wrapper.procedure, identifier("fl_call", wrapper.name))]
    for datum in routines[0].slots:
        if datum.name == RESULT and wrapper.result_shape:
            datum.extents = wrapper.result_shape
    shared = [place for place, dummy in enumerate(wrapper.kernel.signature.dummies) if dummy in wrapper.shared]
    if not loop.entry:
        return MapCall(Callee(callee.name, routines), shared)
    return MapCall(Callee(loop.entry.driver, routines, entry=callee.entry, kind=loop.entry.kind), shared)
