"""Loops over the lanes that differ only in their variables share one routine.

A callee that was inlined for each stage of a Runge-Kutta step then compiles once, and fits the instruction cache.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from fortlane.compiler.fortran_text.names import Namer
from fortlane.compiler.fortran_text.routines import KernelRoutine
from fortlane.compiler.fortran_text.statements import StatementPrinter
from fortlane.compiler.ir import Body, Defer, Do, Invoke, Lanes, Origin, Variable
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import mentioned, statements, subexpressions, written
from fortlane.compiler.lanes.operations import LANE, LANES

SMALLEST = 40  # operations and operands of a loop that is worth a call


@dataclass
class SharedLoops:
    """`body` is the code that calls them, and `start` gives a new routine a name and a purpose."""

    body: Body
    start: Callable[[str, str], KernelRoutine]
    routines: dict[Hashable, KernelRoutine] = field(default_factory=dict)

    def __post_init__(self) -> None:
        loops = [stmt for stmt in statements(self.body) if isinstance(stmt, Lanes)]
        forms = {loop: _form(loop) for loop in loops if _can_be_shared(loop)}
        counts = Counter(forms.values())
        self._forms = {loop: form for loop, form in forms.items() if counts[form] > 1}

    def distinct(self) -> list[Lanes]:
        """One loop for each that is printed."""
        loops = (stmt for stmt in statements(self.body) if isinstance(stmt, Lanes))
        return list({self._forms.get(loop, loop): loop for loop in loops}.values())

    def call(self, loop: Lanes, names: Namer) -> str | None:
        """The statement that runs it, if it is shared."""
        if not (form := self._forms.get(loop)):
            return None
        if form not in self.routines:
            routine = self.start(f"piece_{len(self.routines) + 1}", "A loop that several places share.")
            routine.receive(_arguments(loop), written([loop]))
            routine.run((loop,))
            self.routines[form] = routine
        actuals = ", ".join(map(names, _arguments(loop)))
        return f"call fl_do_{self.routines[form].name}(fl_job, fl_views, {actuals})"


def _can_be_shared(loop: Lanes) -> bool:
    inside = statements(loop.body)
    sized = all(constant_size(variable) is not None for variable in mentioned(inside) if variable.is_scratch)
    parts = [expr for stmt in inside for expr in subexpressions(stmt)]
    return sized and len(parts) >= SMALLEST and not any(isinstance(stmt, Defer | Invoke) for stmt in inside + parts)


def _arguments(loop: Lanes) -> list[Variable]:
    own = {LANE, LANES, *loop.private, *(stmt.index for stmt in statements(loop.body) if isinstance(stmt, Do))}
    return [
        LANES,
        *(
            variable
            for variable in mentioned(loop.body)
            if variable not in own and not (variable.is_parameter or variable.origin is Origin.JOB)
        ),
    ]


def _form(loop: Lanes) -> Hashable:
    """Its text with the variables numbered, and what each of them is."""
    names, variables, arguments = Namer(), mentioned(loop.body), set(_arguments(loop))
    for number, variable in enumerate(variables):
        names.fix(variable, f"v{number}")
    kinds = (
        (variable.type, variable.dims, variable in arguments) if variable.is_scratch else variable
        for variable in variables
    )
    return *kinds, *StatementPrinter(names, lambda *_: []).lines((loop,))
