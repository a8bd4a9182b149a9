"""Jumps out of a loop to lines that report an error and stop."""

from __future__ import annotations

from fortlane.compiler.ir import (
    Assign,
    Block,
    Body,
    Call,
    Do,
    Exit,
    Label,
    Opaque,
    Output,
    Procedure,
    Repeat,
    Stmt,
    Stop,
)
from fortlane.compiler.ir.walk import bodies, transform
from fortlane.compiler.scalarise.inline.externals import is_abort


def with_error_exits(loop: Body, routine: Body) -> Body:
    """Return a loop with those lines in the place of each such jump, which does the same."""
    endings: dict[Label, Body] = {}

    def visit(body: Body, after: Body) -> None:
        for stmt in reversed(body):
            if isinstance(stmt, Block) and after:
                endings[stmt.label] = after
            for inner in bodies(stmt):
                visit(inner, () if isinstance(stmt, Do | Repeat) else after)
            is_plain = isinstance(stmt, Output | Assign) or (isinstance(stmt, Opaque) and stmt.is_flush)
            after = (stmt,) if _ends(stmt) else (stmt, *after) if after and is_plain else ()

    visit(routine, ())
    return transform(loop, lambda stmt: endings.get(stmt.label, (stmt,)) if isinstance(stmt, Exit) else (stmt,))


def _ends(stmt: Stmt) -> bool:
    called = stmt.invoke.procedure if isinstance(stmt, Call) else None
    return isinstance(stmt, Stop) or (isinstance(called, Procedure) and is_abort(called))
