"""A callee's saved locals have no name outside it. So it records where they are, the first time that it runs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from itertools import dropwhile

from fortlane.abi.layouts import MAX_SAVED_LOCALS
from fortlane.compiler.fortran_text.call_sites import USED, filled, is_shadowed, sharer
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.resolve.bodies import first_action
from fortlane.compiler.frontend.resolve.headers import entry_statement
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Procedure, Variable
from fortlane.compiler.scalarise.inline.saved import SharedLocal
from fortlane.compiler.scalarise.outline.views import Views
from fortlane.errors import LimitError

_USE = f"use fortlane_loops, only: {USED}, fl_saved, fl_blank"


class SavedLocals:
    """The patches that fill in the run time's table `fl_saved`, which has a view for each such variable."""

    def __init__(self, program: Program, copies: Copies) -> None:
        self._program, self._copies = program, copies
        self._views: dict[Variable, str] = {}

    def sharers(self, loop: str, views: Views, shared: Mapping[Variable, SharedLocal]) -> list[str]:
        """Add the routine that gives a loop the views of these variables, and return its name if it needs one."""
        if not shared:
            return []
        name, lines = f"fl_share_{loop}_saved", []
        for variable, (owner, flag) in shared.items():
            view = self._views.get(variable) or self._record(variable, owner)
            if variable in views.roots:
                lines.append(f"if ({view}%exists) fl_views({views.number(variable)}) = {view}")
            if flag in views.roots:
                lines += filled(f"fl_views({views.number(flag)})", flag, f"{view}%exists", lambda _: False)
        self._copies.apart += sharer(name, lines, _USE)
        return [name]

    def _record(self, variable: Variable, owner: Procedure) -> str:
        if len(self._views) == MAX_SAVED_LOCALS:
            cause = f"the ops use over {MAX_SAVED_LOCALS} saved local variables."
            raise LimitError(cause, variable.at, "List fewer ops in this manifest.")
        view = self._views[variable] = f"fl_saved({len(self._views) + 1})"
        scope = self._program.scope_of(owner)
        lines = filled(view, variable, variable.name, partial(is_shadowed, scope))
        self._copies.add_use(scope.unit, _USE)
        recording = [f"if (.not. {view}%exists) then", f"{view} = fl_blank", *lines, "end if"]
        self._copies.insert_at_start(first := first_action(scope), recording)
        for entry in filter(entry_statement, dropwhile(lambda line: line is not first, scope.unit.statements)):
            self._copies.insert_after(entry, recording)
        return view
