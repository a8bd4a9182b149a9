"""Control flow: a branch or jump that only some lanes take becomes a mask, and uniform loops stay outside the lanes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.ir import (
    Assign,
    Block,
    Body,
    Call,
    Declare,
    Defer,
    Do,
    Exit,
    Expr,
    If,
    Label,
    Repeat,
    Stmt,
    Variable,
    held,
    ref,
)
from fortlane.compiler.ir.fold import ONE, ZERO, apply
from fortlane.compiler.ir.walk import escapes, inputs, statements, transform
from fortlane.compiler.lanes.conditions import as_flag, first_lane, flipped, new_flag
from fortlane.compiler.lanes.statements import Mask, NeedsLead, StatementWidener

WORTH_SKIPPING = 16  # cycles of a branch that are worth a look at whether any lane takes it


@dataclass
class Masking:
    """`open_masks` holds the masks around the current statement, each with the block that it belongs to, if any."""

    code: StatementWidener
    open_masks: list[tuple[Label | None, Variable]] = field(default_factory=list)

    @contextmanager
    def _apart(self) -> Iterator[list[Stmt]]:
        outer, self.code.pieces = self.code.pieces, []
        yield self.code.pieces
        self.code.pieces = outer

    def _nested(self, body: Body, mask: Mask) -> Body:
        with self._apart() as pieces:
            self.sequence(body, Mask(mask.flags, mask.lead))
        return tuple(pieces)

    def sequence(self, body: Body, mask: Mask) -> None:
        pieces, facts = self.code.pieces, self.code.facts
        for place, stmt in enumerate(body):
            done, rows = len(pieces), len(self.code.tables.rows)
            mask.rows = mask.rows if isinstance(stmt, Assign | Declare | If) else {}
            try:
                self._statement(stmt, mask)
            except NeedsLead:
                del pieces[done:], self.code.tables.rows[rows:]
                self._if_any(body[place:], mask)
                return
            if not isinstance(stmt, Assign | Declare):
                mask.rows, mask.latest = {}, None
                mask.lead = None if escapes([stmt]) & facts.divergent else mask.lead

    def _lead(self, stmt: Stmt, mask: Mask) -> Variable:
        assert mask.flags
        return held(self.code.pieces, stmt.at, "lead", first_lane(ref(mask.flags))).root

    def _if_any(self, body: Body, mask: Mask) -> None:
        lead = self._lead(body[0], mask)
        self.code.pieces.append(If(body[0].at, apply(">", ref(lead), ZERO), self._nested(body, Mask(mask.flags, lead))))

    def _statement(self, stmt: Stmt, mask: Mask) -> None:
        code, facts = self.code, self.code.facts
        match stmt:
            case Assign():
                code.assign(stmt, mask)
            case Declare():
                code.pieces.append(stmt)
            case If() if facts.varies(stmt.test):
                self._branch(stmt, mask)
            case If():
                code.require_lead(mask, stmt.test)
                code.pieces.append(
                    If(stmt.at, stmt.test, self._nested(stmt.then, mask), self._nested(stmt.otherwise, mask))
                )
            case Do() | Repeat() if stmt not in facts.per_lane:
                self._loop(stmt, mask)
            case Do() | Repeat():
                self._lane_by_lane(stmt, mask)
            case Block(body=(only,)) if only in facts.per_lane:
                self._lane_by_lane(stmt, mask)
            case Block() if stmt.label in facts.divergent:
                flags = self._mask(stmt, stmt.label.name, ref(mask.flags) if mask.flags else ONE)
                self._under(stmt.label, flags, stmt.body, mask.lead, all_on=mask.flags is None)
            case Block():
                code.pieces.append(Block(stmt.at, stmt.label, self._nested(stmt.body, mask)))
            case Exit() if stmt.label in facts.divergent:
                assert mask.flags
                for flags in self._masks_within(stmt.label):
                    code.simd(Assign(stmt.at, ref(flags), apply("iand", ref(flags), flipped(ref(mask.flags)))))
            case Exit():
                code.pieces.append(stmt)
            case _:
                why = (
                    "logs its terms"
                    if isinstance(stmt, Defer)
                    else "a call"
                    if isinstance(stmt, Call)
                    else "output or `stop`"
                )
                code.per_lane(stmt.at, (stmt,), mask, why)

    def _masks_within(self, label: Label) -> list[Variable]:
        """The masks that a lane leaves when it jumps to the end of a block, the outermost first."""
        start = next(place for place, (block, _) in enumerate(self.open_masks) if block is label)
        return [flags for _, flags in self.open_masks[start:]]

    def _mask(self, stmt: Stmt, name: str, value: Expr) -> Variable:
        flags = new_flag(f"in_{name}")
        self.code.facts.varying.add(flags)
        self.code.pieces.append(Declare(stmt.at, (flags,)))
        self.code.simd(Assign(stmt.at, ref(flags), value))
        return flags

    def _under(
        self, label: Label | None, flags: Variable, body: Body, lead: Variable | None, all_on: bool = False
    ) -> None:
        leaving = (place for place, stmt in enumerate(body) if escapes([stmt]) & self.code.facts.divergent)
        first = next(leaving, len(body)) if all_on else 0
        self.sequence(body[:first], Mask())  # until a lane can leave, no mask is needed
        self.open_masks.append((label, flags))
        if label is None and cost(body) > WORTH_SKIPPING:
            self._if_any(body, Mask(flags))
        else:
            self.sequence(body[first:], Mask(flags, lead))
        self.open_masks.pop()

    def _branch(self, stmt: If, mask: Mask) -> None:
        code = self.code
        test = code.held(stmt.at, "test", code.value(stmt.at, as_flag(stmt.test), mask))
        code.note(stmt.at)
        sides = [("then", test, stmt.then), ("else", flipped(test), stmt.otherwise)]
        masks = [
            (self._mask(stmt, name, apply("iand", ref(mask.flags), taken) if mask.flags else taken), body)
            for name, taken, body in sides
            if body
        ]
        for flags, body in masks:
            self._under(None, flags, body, None)

    def _loop(self, loop: Do | Repeat, mask: Mask) -> None:
        if not escapes([loop]) & self.code.facts.divergent:
            if mask.flags and not mask.lead:
                raise NeedsLead
            self.code.pieces.append(replace(loop, body=self._nested(loop.body, mask)))
            return
        self.code.require_lead(mask, *inputs(loop))
        done = Label("lanes")
        with self._apart() as trip:
            lead = self._lead(loop, mask)
            trip.append(If(loop.at, apply("==", ref(lead), ZERO), (Exit(loop.at, done),)))
            self.sequence(loop.body, Mask(mask.flags, lead))
        self.code.pieces.append(Block(loop.at, done, (replace(loop, body=tuple(trip)),)))

    def _lane_by_lane(self, stmt: Stmt, mask: Mask) -> None:
        """A lane that jumps out switches itself off."""
        code, outside, done = self.code, escapes([stmt]), Label("lane")
        loop = stmt.body[0] if isinstance(stmt, Block) else stmt
        if isinstance(loop, Do):  # the loads of all the lanes' bounds then overlap
            first, last = (code.value(loop.at, expr, mask) for expr in (loop.first, loop.last))
            first, last = (
                code.held(loop.at, "bound", expr) if code.facts.varies(expr) else expr for expr in (first, last)
            )
            loop = replace(loop, first=first, last=last)

        def leaving(inner: Stmt) -> list[Stmt]:
            if not isinstance(inner, Exit) or inner.label not in outside:
                return [inner]
            return [
                *(Assign(inner.at, ref(flags), ZERO) for flags in self._masks_within(inner.label)),
                Exit(inner.at, done),
            ]

        body = transform((replace(stmt, body=(loop,)) if isinstance(stmt, Block) else loop,), leaving)
        why = "in a search loop whose length differs between lanes"
        for inner in statements([stmt]):
            code.notes.setdefault(inner.at, set()).update([] if isinstance(inner, Declare) else [why])
        code.per_lane(stmt.at, (Block(stmt.at, done, body),) if outside else body, mask, why)
