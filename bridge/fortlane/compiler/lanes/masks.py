"""If-conversion. A branch or jump that only some lanes take becomes a flag, so that all control flow is uniform."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import (
    LOGICAL,
    Apply,
    Assign,
    Block,
    Body,
    Builtin,
    Declare,
    Do,
    Exit,
    Expr,
    Foreign,
    If,
    Internal,
    Label,
    Masked,
    Ref,
    Repeat,
    Stmt,
    held,
    ref,
)
from fortlane.compiler.ir.fold import apply, convert, negation
from fortlane.compiler.ir.walk import escapes, expressions, map_bodies, map_children, mentioned
from fortlane.compiler.lanes.divergence import Divergence
from fortlane.compiler.lanes.library_calls import is_library_statement
from fortlane.errors import Location

WORTH_SKIPPING = 40  # cycles of a branch that are worth a look at whether any lane takes it
EXISTS = Internal(Builtin.EXISTS, (), LOGICAL)


def any_lane(flag: Ref) -> Expr:
    return Internal(Builtin.ANY, (flag,), LOGICAL)


def tested_flag(test: Expr) -> Ref | None:
    """Return the flag of a test that some lane is on."""
    match test:
        case Internal(Builtin.ANY, (Ref() as flag,)):
            return flag
    return None


class Masking:
    """Converts a body. It adds its flags and temporaries to the varying variables of `facts`."""

    def __init__(self, facts: Divergence) -> None:
        self.facts = facts
        self._open: list[tuple[Label | None, Ref]] = []  # the flags around a statement, each with its block if any

    def sequence(self, body: Body, flag: Ref | None) -> Body:
        """Return the code for the lanes whose flag is true, which are all if it is None."""
        out: list[Stmt] = []
        for stmt in body:
            self._statement(stmt, flag, out)
        return tuple(out)

    def _statement(self, stmt: Stmt, flag: Ref | None, out: list[Stmt]) -> None:
        facts, at = self.facts, stmt.at
        match stmt:
            case Declare():
                out.append(stmt)
            case Assign():
                self._assign(stmt, flag, out)
            case Foreign():
                kept = [
                    variable
                    for variable in mentioned([stmt])
                    if variable in facts.protected[stmt] and not variable.dims
                ]
                out.append(_under(flag, replace(stmt, kept=tuple(map(ref, kept)))))
            case If() if facts.varies(stmt.test):
                self._branch(stmt, flag, out)
            case Block() if stmt.label in facts.divergent:
                own = self._temporary(out, at, f"in_{stmt.label.name}", flag or EXISTS)
                first = next(place for place, inner in enumerate(stmt.body) if escapes([inner]) & facts.divergent)
                self._open.append((stmt.label, own))
                out += *self.sequence(stmt.body[:first], flag), *self.sequence(stmt.body[first:], own)
                self._open.pop()
            case Exit() if stmt.label in facts.divergent:
                assert flag
                start = next(place for place, (block, _) in enumerate(self._open) if block is stmt.label)
                out += (Assign(at, left, apply(".and.", left, negation(flag))) for _, left in self._open[start:])
            case Do() | Repeat() if flag and escapes([stmt]) & facts.divergent:
                done = Label("lanes")
                trip = If(at, any_lane(flag), (), (Exit(at, done),)), *self.sequence(stmt.body, flag)
                out.append(_if_any(flag, Block(at, done, (replace(stmt, body=trip),)), is_needed=_reads_memory(stmt)))
            case _:
                converted = map_bodies(stmt, partial(self.sequence, flag=flag))
                out.append(_if_any(flag, converted, isinstance(stmt, Do | Repeat) or _reads_memory(stmt)))

    def _temporary(self, out: list[Stmt], at: Location, name: str, value: Expr, flag: Ref | None = None) -> Ref:
        made = held(out, at, name, value)
        out[-1] = _under(flag, out[-1])
        self.facts.varying.add(made.root)
        return made

    def _assign(self, stmt: Assign, flag: Ref | None, out: list[Stmt]) -> None:
        facts, at, target, value = self.facts, stmt.at, stmt.target, stmt.value
        if is_library_statement(stmt) and target.root in facts.varying:
            value = map_children(
                value, lambda arg: arg if facts.varies(arg) else self._temporary(out, at, "operand", arg)
            )
        if flag and target.root in facts.protected[stmt] and not facts.varies(*target.indices):
            value = self._temporary(out, at, "result", value, flag) if is_library_statement(stmt) else value
            value = Apply("merge", (convert(value, target.type), target, flag), target.type)
        is_free = target.root in facts.private and target.root not in facts.varying and not _reads_memory(stmt)
        out.append(_under(None if is_free and not facts.varies(value) else flag, replace(stmt, value=value)))

    def _branch(self, stmt: If, flag: Ref | None, out: list[Stmt]) -> None:
        test = self._temporary(out, stmt.at, "test", convert(stmt.test, LOGICAL), flag)
        sides = (("then", test, stmt.then), ("else", negation(test), stmt.otherwise))
        taken = [
            (self._temporary(out, stmt.at, f"in_{name}", apply(".and.", flag or EXISTS, holds)), body)
            for name, holds, body in sides
            if body
        ]
        for own, body in taken:
            self._open.append((None, own))
            converted = self.sequence(body, own)
            out += [If(stmt.at, any_lane(own), converted)] if cost(body) > WORTH_SKIPPING else converted
            self._open.pop()


def _under(flag: Ref | None, stmt: Stmt) -> Stmt:
    return Masked(stmt.at, flag, (stmt,)) if flag else stmt


def _if_any(flag: Ref | None, stmt: Stmt, is_needed: bool) -> Stmt:
    return If(stmt.at, any_lane(flag), (stmt,)) if flag and is_needed else stmt


def _reads_memory(stmt: Stmt) -> bool:
    """Return whether a statement, apart from its bodies, is safe only if some lane really runs it."""
    return not all(map(is_safe, expressions(stmt)))
