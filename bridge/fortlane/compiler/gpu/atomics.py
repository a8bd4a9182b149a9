"""Lower the statements that act beyond one thread: an accumulation becomes atomic, and a `stop` reports to the host."""

from __future__ import annotations

from collections.abc import Collection

from fortlane.abi.gpu_description import Note
from fortlane.abi.layouts import LaunchStatus
from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.gpu.given import STATUS
from fortlane.compiler.gpu.limits import refuse
from fortlane.compiler.ir import (
    FALSE,
    OFFSET,
    TRUE,
    Accumulate,
    Apply,
    Assign,
    Atomic,
    Body,
    Builtin,
    Const,
    Exit,
    Expr,
    If,
    Internal,
    Label,
    Output,
    Path,
    Ref,
    Stmt,
    Stop,
    Type,
    ref,
)
from fortlane.compiler.ir.fold import ZERO, apply, chain, convert, negation
from fortlane.compiler.ir.walk import transform
from fortlane.errors import Location


def atomically(at: Location, name: str, target: Ref, term: Expr) -> Atomic:
    """Return the update of a target by `+`, `min`, `max`, `iand` or `ior`."""
    return Atomic(at, target, Apply(name, (target, convert(term, target.type)), target.type))


def status(word: LaunchStatus) -> Ref:
    return ref(STATUS, Const(word.value))


def ticket(word: LaunchStatus) -> Expr:
    """Return the value of a counter, and raise it by one atomically."""
    return Internal(Builtin.DEVICE, (status(word),), OFFSET, "ticket")


def with_atomics(body: Body, shared: Collection[Path]) -> Body:
    """Make the accumulations into `shared` atomic. The others go into the thread's own copies."""
    return transform(body, lambda stmt: _lowered(stmt, shared) if isinstance(stmt, Accumulate) else [stmt])


def _lowered(stmt: Accumulate, shared: Collection[Path]) -> list[Stmt]:
    if stmt.target.path not in shared:
        return [Assign(stmt.at, stmt.target, stmt.value)]
    at, target, update = stmt.at, stmt.target, accumulation(stmt)
    assert update
    terms = update.signed_terms(target.type)
    if update.operation == "and":
        return [If(at, negation(chain(".and.", terms)), (Assign(at, target, FALSE),))]
    if update.operation == "or":
        return [If(at, chain(".or.", terms), (Assign(at, target, TRUE),))]
    if target.type.kind < 4:
        raise refuse(f"an accumulation into {target.type.base}({target.type.kind})", at)
    if update.operation == "sum":
        return [atomically(at, "+", target, chain("+", terms))]
    return [atomically(at, update.operation, target, term) for term in terms]


class Stops:
    """Lowers `stop` statements, and collects their messages."""

    def __init__(self) -> None:
        self.notes: list[Note] = []  # by the number that the device reports, from 1

    def lowered(self, body: Body, thread: Label) -> Body:
        """Make each `stop` report and exit `thread`. A GPU cannot print, so earlier output goes into the message."""
        said: list[Output] = []

        def visit(stmt: Stmt) -> list[Stmt]:
            if isinstance(stmt, Output):
                said.append(stmt)
                return []
            if not isinstance(stmt, Stop):
                return [stmt]
            has_number = stmt.code is not None and stmt.code.type.base == "integer"
            code = "{}" if has_number else _text(stmt.code, "(its text is made at run time)" if stmt.code else "")
            self.notes.append(Note(f"{'ERROR ' * stmt.error}STOP {code}".rstrip(), list(stmt.at), _lost(said)))
            said.clear()
            number = convert(stmt.code if stmt.code and has_number else ZERO, OFFSET)
            words = {LaunchStatus.STOPPED: Const(len(self.notes)), LaunchStatus.CODE: number}
            report = tuple(Assign(stmt.at, status(word), value) for word, value in words.items())
            return [If(stmt.at, apply("==", ticket(LaunchStatus.STOPPERS), ZERO), report), Exit(stmt.at, thread)]

        return transform(body, visit)


def without_output_items(body: Body) -> Body:
    """Reduce each output statement to its constant strings, so that its other items need not be on the device."""

    def visit(stmt: Stmt) -> list[Stmt]:
        if not isinstance(stmt, Output):
            return [stmt]
        words = [_text(item, "...") if isinstance(item, Const | Ref) else "..." for item in stmt.items]
        return [Output(stmt.at, None, None, (Const(" ".join(words), Type("character", 1)),))]

    return transform(body, visit)


def _text(expr: Expr | None, otherwise: str) -> str:
    if isinstance(expr, Ref) and expr.root.is_parameter and not expr.root.dims:
        expr = expr.root.initial
    if isinstance(expr, Const) and expr.type.base == "character":
        return str(expr.value).strip().replace("{", "{{").replace("}", "}}")
    return otherwise


def _lost(said: list[Output]) -> str:
    texts = ((output.at, str(item.value)) for output in said for item in output.items if isinstance(item, Const))
    lines = [f"A GPU cannot print the output at {at}: {text.format()}" for at, text in texts]
    return "\n".join([*lines, 'Run with using(backend="threads") to see it.']) if lines else ""
