"""Which dummies a procedure may write, where it declares no intent."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from fortlane.compiler.ir import (
    Associate,
    Attr,
    Body,
    Invoke,
    Opaque,
    Output,
    Procedure,
    ProcedureAttr,
    ProcedureName,
    Ref,
    Variable,
)
from fortlane.compiler.ir.walk import designated, statements, subexpressions, target_of
from fortlane.errors import UnsupportedError


def written_dummies(procedure: Procedure) -> frozenset[Variable]:
    """Of a pointer, this includes writes to its target."""
    dummies = frozenset(procedure.signature.dummies)
    effects = _Effects(any(dummy.type.base == "procedure" for dummy in dummies))
    return effects.settled(lambda: effects.written(procedure)) & dummies


def written_variables(procedure: Procedure) -> frozenset[Variable]:
    """Everything that its own statements may write, its locals included."""
    effects = _Effects(has_callbacks=False)
    return effects.settled(lambda: frozenset(effects._targets(procedure.body or ())))


class _Effects:
    def __init__(self, has_callbacks: bool) -> None:
        self.has_callbacks = has_callbacks
        self.known: dict[Procedure, frozenset[Variable]] = {}
        self.assumed: dict[Procedure, frozenset[Variable]] = {}

    def settled(self, question: Callable[[], frozenset[Variable]]) -> frozenset[Variable]:
        """A recursive call is taken to write what the round before found, until a round finds no more."""
        while True:
            answer = question()
            if self.known == self.assumed:
                return answer
            self.assumed, self.known = self.known, {}

    def written(self, procedure: Procedure) -> frozenset[Variable]:
        """Of an internal procedure, this includes the host's variables."""
        if procedure not in self.known:
            dummies = procedure.signature.dummies
            fixed = {
                dummy
                for dummy in dummies
                if (dummy.intent == "in" and not dummy.has(Attr.POINTER))
                or dummy.has(Attr.VALUE)
                or dummy.type.base == "procedure"
            }
            found = stated = frozenset(dummies) - fixed  # the worst, for when there is no body to read
            self.known[procedure] = self.assumed.get(procedure, frozenset())
            if any(variable.intent in ("", "in") for variable in stated) or procedure.has(ProcedureAttr.INTERNAL):
                with suppress(UnsupportedError):
                    if procedure.body is not None:
                        sure = {
                            variable
                            for variable in stated
                            if "out" in variable.intent or variable.has(Attr.IN_NAMELIST, Attr.VOLATILE)
                        }
                        found = frozenset(sure.union(self._targets(procedure.body)) - fixed)
            self.known[procedure] |= found
        return self.known[procedure]

    def _targets(self, body: Body) -> Iterator[Variable]:
        for stmt in statements(body):
            if target := target_of(stmt):
                yield target.root
            elif isinstance(stmt, Opaque):
                yield from stmt.may_write
                yield from (
                    variable for variable in stmt.mentions if variable.storage == "dummy" and variable.has(Attr.TARGET)
                )
            elif isinstance(stmt, Output):
                yield from stmt.indices
            elif isinstance(stmt, Associate):
                inside = set(self._targets(stmt.body))
                yield from (found.root for name, value in stmt.names if name in inside and (found := designated(value)))
            for expr in subexpressions(stmt):
                if isinstance(expr, Invoke):
                    yield from self._passed(expr)

    def _passed(self, invoke: Invoke) -> Iterator[Variable]:
        callee = invoke.procedure if isinstance(invoke.procedure, Procedure) else invoke.procedure.type.interface
        changed = [True] * len(invoke.args)
        if self.has_callbacks and callee is None and invoke.type.base != "any":
            # A Python function that stands for a bare `external` gets its scalars by value.
            changed = [isinstance(arg, Ref) and bool(arg.rank or arg.type.derived) for arg in invoke.args]
        if callee and not callee.has(ProcedureAttr.SOURCELESS):
            written = self.written(callee)
            changed = [dummy in written for dummy in callee.signature.dummies]
            yield from written if callee.has(ProcedureAttr.INTERNAL) else ()
        for arg, is_changed in zip(invoke.args, changed, strict=True):
            if is_changed and (whole := designated(arg)):
                yield whole.root
            elif isinstance(arg, ProcedureName) and arg.procedure.has(ProcedureAttr.INTERNAL):
                yield from self.written(arg.procedure)
