"""Keep the compiler from joining a conversion to an integer with a conversion back.

Under -fno-trapping-math, which SIMD code needs, GCC 12 turns `real(int(x))` into `aint(x)` (match.pd). That gives
-0.0 for an `x` between -1 and 0. Adding a zero that the compiler does not know keeps the two conversions apart.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from fortlane.emit.statements import StatementPrinter
from fortlane.ir import INTEGER, Apply, Assign, Body, Expr, Stmt
from fortlane.ir.fold import apply, convert
from fortlane.ir.walk import is_constant, rewrite

_UNKNOWN_ZERO = Apply("zero", (), INTEGER)


class HostPrinter(StatementPrinter):
    """Prints the statements that gfortran compiles for the CPU."""

    def text(self, expr: Expr | None) -> str:
        return super().text(expr and rewrite(expr, _kept_apart))

    def _pieces(self, stmt: Stmt) -> Iterator[str | Body]:
        if isinstance(stmt, Assign) and stmt.target.type.base == "integer" and _is_floating(stmt.value):
            stmt = replace(stmt, value=convert(stmt.value, stmt.target.type))
        return super()._pieces(stmt)


def _is_floating(expr: Expr | None) -> bool:
    return expr is not None and expr.type.base in ("real", "complex") and not is_constant(expr)


def _kept_apart(expr: Expr) -> Expr:
    if isinstance(expr, Apply) and expr.name in ("int", "floor", "ceiling") and _is_floating(expr.args[0]):
        return convert(apply("+", expr, _UNKNOWN_ZERO), expr.type)
    return expr
