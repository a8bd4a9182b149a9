"""Which dummies a procedure may write, where it declares no intent."""

from __future__ import annotations

from collections.abc import Iterator

from fortlane.errors import UnsupportedError
from fortlane.ir import Apply, Assign, Associate, Body, Do, Invoke, Opaque, Procedure, Ref, Variable
from fortlane.ir.walk import statements, subexpressions


def written_dummies(procedure: Procedure) -> frozenset[Variable]:
    """Of a pointer, this includes writes to its target."""
    dummies = frozenset(procedure.signature.dummies)
    return _Effects(any(each.type.base == "procedure" for each in dummies)).written(procedure) & dummies


def written_variables(procedure: Procedure) -> frozenset[Variable]:
    """Everything that its own statements may write, its locals included."""
    return frozenset(_Effects()._targets(procedure.body or ()))


class _Effects:
    def __init__(self, has_callbacks: bool) -> None:
        self.has_callbacks = has_callbacks
        self.known: dict[Procedure, frozenset[Variable]] = {}

    def written(self, procedure: Procedure) -> frozenset[Variable]:
        """Of an internal procedure, this includes the host's variables."""
        if procedure not in self.known:
            dummies = procedure.signature.dummies
            fixed = {
                each
                for each in dummies
                if (each.intent == "in" and not each.has("pointer"))
                or each.has("value")
                or each.type.base == "procedure"
            }
            # Assume the worst of a recursive call, and where there is no body to read.
            self.known[procedure] = stated = frozenset(dummies) - fixed
            if any(each.intent in ("", "in") for each in stated) or "internal" in procedure.attributes:
                try:
                    if procedure.body is not None:
                        found = set(self._targets(procedure.body)) - fixed
                        self.known[procedure] = frozenset(found | {each for each in stated if "out" in each.intent})
                except UnsupportedError:
                    pass
        return self.known[procedure]

    def _targets(self, body: Body) -> Iterator[Variable]:
        for stmt in statements(body):
            if isinstance(stmt, Assign | Do):
                yield stmt.target.root if isinstance(stmt, Assign) else stmt.index
            elif isinstance(stmt, Opaque):
                yield from stmt.may_write
            elif isinstance(stmt, Associate):
                inside = set(self._targets(stmt.body))
                yield from (value.root for name, value in stmt.names if name in inside and isinstance(value, Ref))
            for expr in subexpressions(stmt):
                if isinstance(expr, Invoke):
                    yield from self._passed(expr)

    def _passed(self, invoke: Invoke) -> Iterator[Variable]:
        callee = invoke.procedure if isinstance(invoke.procedure, Procedure) else invoke.procedure.type.interface
        changed = [True] * len(invoke.args)
        if self.has_callbacks and callee is None and invoke.type.base != "any":
            # A Python function that stands for a bare `external` gets its scalars by value.
            changed = [isinstance(arg, Ref) and bool(arg.rank or arg.type.derived) for arg in invoke.args]
        if callee and "sourceless" not in callee.attributes:
            written = self.written(callee)
            changed = [dummy in written for dummy in callee.signature.dummies]
            yield from written if "internal" in callee.attributes else ()
        for arg, is_changed in zip(invoke.args, changed, strict=True):
            whole = arg.args[0] if isinstance(arg, Apply) and arg.name == "substring" else arg
            if is_changed and isinstance(whole, Ref):
                yield whole.root
