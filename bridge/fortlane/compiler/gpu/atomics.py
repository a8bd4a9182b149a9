"""Lower the statements that act beyond one thread to atomics: accumulations, appends, `stop` and side exits."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from fortlane.abi.gpu_description import Note
from fortlane.abi.layouts import LaunchStatus
from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.gpu.given import CAPACITY, ITEM, KEYS, ORDER, STATUS, THREAD, array_of
from fortlane.compiler.gpu.limits import refuse
from fortlane.compiler.ir import (
    FALSE,
    TRUE,
    Accumulate,
    Apply,
    Assign,
    Atomic,
    Body,
    Builtin,
    Const,
    Defer,
    Do,
    Exit,
    Expr,
    If,
    Internal,
    Label,
    Output,
    Part,
    Path,
    Ref,
    SideExit,
    Stmt,
    Stop,
    held,
    ref,
)
from fortlane.compiler.ir.entities import NOWHERE, OFFSET, DerivedType, Type, Variable, scratch
from fortlane.compiler.ir.fold import ONE, ZERO, apply, chain, convert, minus, negation
from fortlane.compiler.ir.walk import transform
from fortlane.compiler.scalarise.outline.scatters import Log
from fortlane.errors import Location

_SITE = scratch("site", OFFSET)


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
        """Make each `stop` or side exit report and leave `thread`. Output before a `stop` goes into its message."""
        said: list[Output] = []

        def visit(stmt: Stmt) -> list[Stmt]:
            if isinstance(stmt, Output):
                said.append(stmt)
                return []
            if isinstance(stmt, SideExit):
                leave = atomically(stmt.at, "max", status(LaunchStatus.EXITED), Const(stmt.number + 1))
                return [leave, Exit(stmt.at, thread)]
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


class DeviceLog:
    """The log of the deferred statements in `sites`, by number. Threads fill it, and one replays it in serial order."""

    def __init__(self, log: Log, sites: Mapping[int, Body]) -> None:
        self._slots, self._sites = {number: log.slots[number - 1] for number in sites}, sites
        slots = (_SITE, *(slot for operands in self._slots.values() for slot in operands))
        self._fields = {slot: Variable(slot.name, slot.type, storage="component") for slot in slots}
        record = DerivedType("record", "", NOWHERE, None, frozenset(), lambda: tuple(self._fields.values()), dict)
        self.records = array_of("log", Type("derived", derived=record))

    def _field(self, record: Expr, slot: Variable) -> Ref:
        return Ref((Part(self.records, (record,)), Part(self._fields[slot])))

    def with_records(self, body: Body) -> Body:
        """Make each Defer log a record. A full log still counts, so the host knows the room for a new attempt."""

        def visit(stmt: Stmt) -> list[Stmt]:
            if not isinstance(stmt, Defer):
                return [stmt]
            at, steps = stmt.at, list[Stmt]()
            record = held(steps, at, "record", ticket(LaunchStatus.LOGGED))
            values = ((_SITE, Const(stmt.site)), *zip(self._slots[stmt.site], stmt.values, strict=True))
            stores = (Assign(at, self._field(record, slot), value) for slot, value in values)
            return [*steps, If(at, apply("<", record, CAPACITY), (Assign(at, ref(KEYS, record), ITEM), *stores))]

        return transform(body, visit)

    def replay(self, at: Location) -> Body:
        """Return the loop over the records, whose order the host has found."""
        record, cases = ref(ORDER, ITEM), list[Stmt]()
        for number, site in self._sites.items():
            operands = (Assign(at, ref(slot), self._field(record, slot)) for slot in self._slots[number])
            cases.append(If(at, apply("==", self._field(record, _SITE), Const(number)), (*operands, *site)))
        last = minus(status(LaunchStatus.LOGGED), ONE)
        return (If(at, apply("==", THREAD, ZERO), (Do(at, ITEM.root, ZERO, last, ONE, tuple(cases)),)),)
