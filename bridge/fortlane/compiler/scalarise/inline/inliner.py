"""The inliner of an op, which also checks that no call depends on an earlier one."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import FALSE, LOGICAL, Apply, Attr, Body, Expr, If, Opaque, Procedure, Stmt, Variable, ref
from fortlane.compiler.ir.walk import mentioned, statements
from fortlane.compiler.obstacles import first_only
from fortlane.compiler.scalarise.arrays.values import whole_value
from fortlane.compiler.scalarise.inline.arguments import copy_for
from fortlane.compiler.scalarise.inline.calls import Variables
from fortlane.compiler.scalarise.inline.dispatch import DispatchInliner
from fortlane.compiler.scalarise.inline.environment import Bound, Closure, Environment, MayBeAbsent, Unbound
from fortlane.compiler.scalarise.inline.expressions import Values
from fortlane.compiler.scalarise.inline.saved import SavedState, SavedVariables, StaleRead, saved_state
from fortlane.errors import LimitError, Location, UnsafeKernelError, UnsupportedError


class Inliner(DispatchInliner):
    """The inliner of one op's body."""

    def __init__(self, program: Program, entry: Entry) -> None:
        super().__init__(program, entry)
        self._saved_states: dict[object, SavedState] = {}
        self.saved = SavedVariables(self.top, entry, program)

    def lower(self, body: Body, names: Environment | None = None) -> Body:
        return self.saved.with_caches(super().lower(body, names))

    def _check_saved(self, procedure: Procedure, passed: Sequence[Bound], body: Body, names: Variables) -> None:
        """Refuse a call that uses a saved local, unless all calls, with any arguments, set it before they read it."""
        kept = self._kept(procedure, names)
        used = [kept[variable] for variable in mentioned(body) if variable in kept] if kept else []
        used += [v for v in self._locals(procedure) if v not in names and v.has(Attr.SAVE)]
        if used:
            procedures = tuple(actual.procedure if isinstance(actual, Closure) else None for actual in passed)
            if (procedure, procedures) not in self._saved_states:
                state = self._survey(procedure, procedures)
                for other in self.program.entries_of(procedure)[1:]:  # which may read what this call leaves
                    stale = self._survey(other, [None] * len(other.signature.dummies)).stale
                    state = replace(state, stale=stale | state.stale)
                self._saved_states[procedure, procedures] = state
            self.saved.settle(self._saved_states[procedure, procedures], used, procedure, kept)

    def _survey(self, procedure: Procedure, procedures: Sequence[Procedure | None]) -> SavedState:
        survey = _Survey(self.program, replace(self.entry, when=()))
        survey.out.calls, survey.out.at = self.out.calls, self.out.at
        with first_only():
            return survey.state_of(procedure, procedures)


class _Survey(DispatchInliner):
    """An inliner that takes every branch of a procedure, for unknown arguments, to find its saved state."""

    def state_of(self, procedure: Procedure, procedures: Sequence[Procedure | None]) -> SavedState:
        self._unbound: dict[Variable, StaleRead] = {}
        self._opaque: set[Location] = set()
        passed: list[Bound] = []
        for dummy, given in zip(procedure.signature.dummies, procedures, strict=True):
            unknown = replace(dummy, attributes=dummy.attributes | {Attr.FROM_SHIM})
            value = whole_value(ref(unknown))
            present = Apply("present", (ref(unknown),), LOGICAL)
            actual = MayBeAbsent(value, present) if dummy.has(Attr.OPTIONAL) else value
            passed.append(Closure(given, {}) if given else actual)
        body, names = self._inlined(Closure(procedure, {}), passed)
        found = saved_state(body, self._kept(procedure, names))
        return replace(found, stale=found.stale | self._unbound)

    def _test(self, branch: If, values: Values) -> Expr:
        """Return the test of a branch. One that cannot be inlined, or stands for such a statement, is unknown."""
        try:
            test = values.scalar(branch.test)
        except LimitError:
            raise
        except (UnsafeKernelError, UnsupportedError):
            self._read_all(replace(branch, then=(), otherwise=()), values)
            test = FALSE
        return self.out.temporary("unknown", LOGICAL) if test == FALSE and branch.at in self._opaque else test

    def _statement(self, stmt: Stmt, values: Values) -> Values | None:
        try:
            return super()._statement(stmt, values)
        except LimitError:
            raise
        except (UnsafeKernelError, UnsupportedError):
            self._read_all(stmt, values)
            return None

    def _read_all(self, stmt: Stmt, values: Values) -> None:
        """Stand in for a statement that cannot be inlined, by reading every variable that it may."""
        self._opaque.add(stmt.at)
        inside = statements([stmt])
        named = [*mentioned(inside), *(v for inner in inside if isinstance(inner, Opaque) for v in inner.mentions)]
        for variable in named:
            bound = values.names.get(variable)
            if isinstance(bound, Unbound) and variable.has(Attr.SAVE):
                self._unbound.setdefault(variable, StaleRead(stmt.at, True))
            elif bound and not isinstance(bound, Closure | Unbound):
                self.out.at, by_value = stmt.at, replace(variable, attributes=frozenset({Attr.VALUE}))
                with suppress(UnsafeKernelError):
                    copy_for(values, bound.value if isinstance(bound, MayBeAbsent) else bound, by_value)
