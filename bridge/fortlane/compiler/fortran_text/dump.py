"""The IR as text, for a developer who follows a loop through the passes."""

from __future__ import annotations

from collections.abc import Iterator

from fortlane.compiler.fortran_text.names import Namer
from fortlane.compiler.fortran_text.statements import StatementPrinter
from fortlane.compiler.ir import Accumulate, Body, Declare, Defer, Stmt
from fortlane.compiler.ir.statements import PrintedStmt
from fortlane.compiler.ir.walk import bodies, expressions


class _DumpPrinter(StatementPrinter):
    """Prints a statement as Fortran if it has such a form, and else as the name of its class with its operands."""

    def _fragments(self, stmt: Stmt) -> Iterator[str | Body]:
        if isinstance(stmt, Declare):
            yield from [f"declare {', '.join(map(self.names, stmt.variables))}"] if stmt.variables else []
        elif isinstance(stmt, Accumulate):
            yield f"accumulate {self.text(stmt.target)} = {self.text(stmt.value)}"
        elif isinstance(stmt, PrintedStmt) and not isinstance(stmt, Defer):
            yield from super()._fragments(stmt)
        else:
            yield f"{type(stmt).__name__.lower()} {', '.join(map(self.text, expressions(stmt)))}"
            yield from bodies(stmt)


def dump(body: Body) -> str:
    lines = _DumpPrinter(Namer(), lambda *_: []).lines(body, -2)
    return "\n".join(line for line in lines if not line.startswith("# "))
