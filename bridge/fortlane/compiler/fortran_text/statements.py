"""The IR printer for statements. A line marker ties each to the user's line that it came from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import assert_never

from fortlane.compiler.fortran_text.expressions import expression, list_item
from fortlane.compiler.fortran_text.names import Namer
from fortlane.compiler.fortran_text.patched_sources import marker
from fortlane.compiler.ir import (
    Accumulate,
    Apply,
    Assign,
    Atomic,
    Block,
    Body,
    Call,
    Const,
    Declare,
    Defer,
    Do,
    Exit,
    Expr,
    If,
    Output,
    Repeat,
    SideExit,
    Stmt,
    Stop,
    Variable,
)
from fortlane.compiler.ir.statements import PrintedStmt

RecordPrinter = Callable[[Defer, list[str]], list[str]]  # returns the lines that log these values


class StatementPrinter:
    """The printer of statements. `allocations` gives the lines that allocate an array at its Declare."""

    def __init__(
        self,
        names: Namer,
        record: RecordPrinter,
        allocations: Mapping[Variable, list[str]] | None = None,
        ending: str = "return",
    ) -> None:
        self.names, self.record, self.allocations = names, record, allocations or {}
        self.ending = ending  # the statement that ends the chunk after a side exit
        self._next: tuple[str, int] | None = None

    def text(self, expr: Expr | None) -> str:
        return "*" if expr is None else expression(expr, self.names)

    def lines(self, body: Body, depth: int = 0) -> Iterator[str]:
        for stmt in body:
            for fragment in self._fragments(stmt):
                if isinstance(fragment, tuple):
                    yield from self.lines(fragment, depth + 1)
                    continue
                needs_marker = not fragment.startswith(("end", "else", "!$"))
                if needs_marker and stmt.at[:2] != self._next:
                    yield marker(stmt.at)
                    self._next = stmt.at[:2]
                self._next = self._next and (self._next[0], self._next[1] + 1)
                yield "  " * (depth + 2) + fragment

    def _fragments(self, stmt: Stmt) -> Iterator[str | Body]:
        """Yield the lines of one statement, and between them the bodies that are to be indented."""
        assert isinstance(stmt, PrintedStmt) and not isinstance(stmt, Accumulate), stmt
        text = self.text
        match stmt:
            case Assign(value=Apply("formatted", (layout, *items))):
                yield f"write ({text(stmt.target)}, {text(layout)}) {', '.join(map(text, items))}"
            case Assign():
                yield from ["!$omp atomic"] if isinstance(stmt, Atomic) else []
                yield f"{text(stmt.target)} = {text(stmt.value)}"
            case If(then=(Exit() as jump,), otherwise=()):
                yield f"if ({text(stmt.test)}) exit {self.names.of(jump.label, jump.label.name)}"
            case If():
                yield from (f"if ({text(stmt.test)}) then", stmt.then)
                yield from ("else", stmt.otherwise, "end if") if stmt.otherwise else ["end if"]
            case Do():
                step = "" if isinstance(stmt.step, Const) and stmt.step.value == 1 else f", {text(stmt.step)}"
                yield f"do {self.names(stmt.index)} = {text(stmt.first)}, {text(stmt.last)}{step}"
                yield from (stmt.body, "end do")
            case Repeat():
                yield from ("do", stmt.body, "end do")
            case Block():
                name = self.names.of(stmt.label, stmt.label.name)
                yield from (f"{name}: block", stmt.body, f"end block {name}")
            case Exit():
                yield f"exit {self.names.of(stmt.label, stmt.label.name)}"
            case Defer():
                yield from self.record(stmt, list(map(text, stmt.values)))
            case Call():
                yield f"call {text(stmt.invoke)}"
            case Output():
                listed = ", ".join(list_item(item, self.names) for item in stmt.items)
                advance = f", advance={text(stmt.advance)}" if stmt.advance else ""
                yield f"write ({text(stmt.unit)}, {text(stmt.format)}{advance}) {listed}"
            case SideExit():
                yield from (f"call fl_note_exit(fl_job, {text(stmt.code)}, {stmt.number})", self.ending)
            case Stop():
                yield f"{'error ' * stmt.error}stop {text(stmt.code) if stmt.code else ''}"
            case Declare():
                yield from (line for variable in stmt.variables for line in self.allocations.get(variable, ()))
            case _:
                assert_never(stmt)
