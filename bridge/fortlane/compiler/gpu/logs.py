"""Deferred statements on a GPU: threads log their values, and one thread replays the records in the serial order."""

from __future__ import annotations

from collections.abc import Mapping

from fortlane.abi.layouts import LaunchStatus
from fortlane.compiler.gpu.atomics import ticket
from fortlane.compiler.gpu.given import CAPACITY, ITEM, KEYS, ORDER, THREAD, array_of
from fortlane.compiler.ir import (
    OFFSET,
    Assign,
    Body,
    Const,
    Defer,
    DerivedType,
    Do,
    Expr,
    If,
    Part,
    Ref,
    Stmt,
    Type,
    Variable,
    held,
    ref,
    scratch,
)
from fortlane.compiler.ir.entities import NOWHERE
from fortlane.compiler.ir.fold import ONE, ZERO, apply, minus
from fortlane.compiler.ir.walk import transform
from fortlane.compiler.scalarise.outline.scatters import Log
from fortlane.errors import Location

_SITE = scratch("site", OFFSET)


class DeviceLog:
    """The log of the deferred statements in `sites`, which holds each by its number."""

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
        return (If(at, apply("==", THREAD, ZERO), (Do(at, ITEM.root, ZERO, minus(CAPACITY, ONE), ONE, tuple(cases)),)),)
