"""What stands for a statement that cannot be inlined, so that a report can go on to the obstacles after it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from fortlane.compiler.analysis.effects import may_write
from fortlane.compiler.ir import LOGICAL, Body, Declare, Do, If, Invoke, Opaque, Rebinding, Stmt, Variable
from fortlane.compiler.ir.walk import bodies, designated, mentioned, subexpressions, target_of
from fortlane.compiler.obstacles import being_noted, note
from fortlane.compiler.scalarise.arrays.values import variable_of
from fortlane.compiler.scalarise.builder import Builder
from fortlane.errors import InlinedLocation, UnsafeKernelError, UnsupportedError


class Gaps:
    """The statements that one inliner has left out."""

    def __init__(self, out: Builder) -> None:
        self.out = out
        self._unbound: set[Variable] = set()  # those that such a statement should have declared or pointed

    def leave(
        self,
        error: UnsafeKernelError | UnsupportedError,
        stmt: Stmt,
        names: Mapping[Variable, object],
        lower: Callable[[Body], Body],
    ) -> None:
        """Raise the error of a statement. If obstacles are being noted, note it and emit only its bodies."""
        out, obstacles = self.out, being_noted()
        if obstacles is None or out.is_full:
            raise error
        out.at = stmt.at
        if self._unbound.isdisjoint(mentioned([stmt])) or bodies(stmt):  # or else it follows from an earlier gap
            note(self._located(error, stmt))
        if isinstance(stmt, Rebinding):
            self._unbound.update(changed.root for changed in stmt.objects if len(changed.parts) == 1)
        elif isinstance(stmt, Declare):
            self._unbound.update(stmt.variables)
        for variable in _may_set(stmt):
            whole = variable_of(names.get(variable))
            obstacles.unsure.add(whole.root.name if whole else variable.name)
        if isinstance(stmt, If | Do):
            out.emit(If(out.at, out.temporary("unknown", LOGICAL), *map(lower, bodies(stmt))))

    def _located(self, error: UnsafeKernelError | UnsupportedError, stmt: Stmt) -> UnsafeKernelError:
        """Return the refusal with the calls that lead to its line, which may be a declaration in a callee."""
        at = error.at or stmt.at
        refusal = self.out.refuse(error.cause) if isinstance(error, UnsupportedError) else error
        if not isinstance(at, InlinedLocation):
            at = InlinedLocation.of(at, self.out.calls if at == stmt.at else (*self.out.calls, ("", stmt.at)))
        refusal.at = at
        return refusal


def _may_set(stmt: Stmt) -> Iterator[Variable]:
    if isinstance(stmt, Opaque | Rebinding):
        yield from may_write(stmt)
    if target := target_of(stmt):
        yield target.root
    calls = (part for part in subexpressions(stmt) if isinstance(part, Invoke) and part.type.base == "any")
    yield from (whole.root for call in calls for actual in call.args if (whole := designated(actual)))
