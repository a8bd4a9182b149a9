"""What a kernel does with its pointer and procedure dummies, in itself and in the routines that it passes them to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.analysis.effects import Effects, effects_of
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Invoke, Procedure, ProcedureAttr, ProcedureName, Ref, Variable, ref


@dataclass(frozen=True)
class Receiver:
    """A dummy through which the kernel's argument arrives. `calls` lead from the kernel to its procedure.

    `known` pairs the procedure dummies there with the procedures that those calls have passed for them.
    """

    procedure: Procedure
    dummy: Variable
    calls: tuple[Invoke, ...] = field(default=(), compare=False)
    known: frozenset[tuple[Variable, Procedure]] = frozenset()

    def effects(self, program: Program) -> list[Effects]:
        """Return the effects of all that can name the dummy: its procedure, and those that this contains."""
        internal = map(program.procedure, program.unit_of(self.procedure).children)
        return [effects_of(procedure) for procedure in (self.procedure, *internal)]


def receivers(program: Program, procedure: Procedure, dummy: Variable) -> Iterator[Receiver]:
    """Yield the dummy itself, then each pointer, target or procedure dummy that it is passed to whole."""

    def passed_to(receiver: Receiver) -> Iterator[Receiver]:
        known: dict[object, Procedure] = dict(receiver.known)
        for made in (call for effects in receiver.effects(program) for call in effects.calls):
            call = replace(made, procedure=(callee := known.get(made.procedure, made.procedure)))
            if isinstance(callee, Variable) or callee.has(ProcedureAttr.SOURCELESS, ProcedureAttr.STATEMENT_FUNCTION):
                continue
            if ref(receiver.dummy) not in call.args or len(call.args) != len(callee.signature.dummies):
                continue
            pairs = list(zip(call.args, callee.signature.dummies, strict=True))
            passed = ((inner, _procedure_in(argument, known)) for argument, inner in pairs)
            given = frozenset((inner, named) for inner, named in passed if named and not inner.has(Attr.POINTER))
            for argument, inner in pairs:
                is_alike = inner.type.base == "procedure" or inner.has(Attr.POINTER, Attr.TARGET)
                if is_alike and argument == ref(receiver.dummy):
                    yield Receiver(callee, inner, (*receiver.calls, call), given)

    return reachable(Receiver(procedure, dummy), passed_to)


def _procedure_in(argument: object, known: Mapping[object, Procedure]) -> Procedure | None:
    if isinstance(argument, ProcedureName):
        return argument.procedure
    return known.get(argument.root) if isinstance(argument, Ref) else None


def may_reassociate(program: Program, procedure: Procedure, pointer: Variable) -> bool:
    """Return whether a call may leave a pointer dummy with another target."""
    if pointer.intent in ("in", "out"):
        return pointer.intent == "out"
    return any(
        receiver.procedure.body is None or receiver.dummy in effects.reassociated
        for receiver in receivers(program, procedure, pointer)
        if receiver.dummy.has(Attr.POINTER) and receiver.dummy.intent != "in"
        for effects in receiver.effects(program)
    )


def may_keep(program: Program, procedure: Procedure, dummy: Variable) -> bool:
    """Return whether a pointer that outlives the call may be left referring to the dummy."""
    if procedure.has(ProcedureAttr.INDIRECT):
        return True
    for receiver in receivers(program, procedure, dummy):
        pairs = [pair for effects in receiver.effects(program) for pair in effects.pointed_at]
        aliases = [receiver.dummy]
        for alias in aliases:
            for pointer in (pointer for target, pointer in pairs if _is_part_of(target, alias)):
                if pointer and _is_part_of(pointer.root, receiver.dummy):
                    continue
                # A procedure is cheap to keep, so even a local pointer to one counts.
                if pointer is None or not _is_temporary(pointer) or dummy.type.base == "procedure":
                    return True
                if pointer.root not in aliases:
                    aliases.append(pointer.root)
    return False


def _is_part_of(variable: Variable, whole: Variable) -> bool:
    return variable is whole or (variable.selector is not None and _is_part_of(variable.selector.root, whole))


def _is_temporary(pointer: Ref) -> bool:
    """Return whether a pointer ends with the call. A component may not, even if it is reached through a local."""
    return len(pointer.parts) == 1 and pointer.root.storage == "local" and not pointer.root.has(Attr.SAVE)
