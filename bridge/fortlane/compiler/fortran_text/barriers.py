"""Keep GCC 12 from three rewrites that change bits in spite of its flags, by the way in which code is printed.

- Under -fno-trapping-math, which the kernels have, `real(int(x))` becomes `aint(x)`, which is -0.0 for an `x` between
  -1 and 0 (match.pd). Adding a zero that the compiler does not know separates the two conversions.
- The vectoriser drops a conversion to single precision if one back follows. A factor of one separates those.
- It fuses `a*b - c` beside `d*e + f` under -ffp-contract=off (tree-vect-slp-patterns.cc), unless they have brackets.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from fortlane.compiler.fortran_text.statements import StatementPrinter
from fortlane.compiler.ir import INTEGER, Apply, Assign, Body, Builtin, Expr, Internal, Stmt, Type
from fortlane.compiler.ir.fold import apply, convert
from fortlane.compiler.ir.walk import is_constant, map_children

_SINGLE = Type("real", 4)
_UNKNOWN_ZERO, _UNKNOWN_ONE = Internal(Builtin.ZERO, (), INTEGER), Internal(Builtin.ONE, (), _SINGLE)


class ExactPrinter(StatementPrinter):
    """The printer of the statements that gfortran compiles for the CPU in exact maths."""

    def text(self, expr: Expr | None) -> str:
        return super().text(expr and _guarded(expr))

    def _fragments(self, stmt: Stmt) -> Iterator[str | Body]:
        if isinstance(stmt, Assign) and _loses_digits(stmt.value, stmt.target.type):
            stmt = replace(stmt, value=convert(stmt.value, stmt.target.type))
        return super()._fragments(stmt)


def _loses_digits(value: Expr | None, to: Type) -> bool:
    """Return whether this converts a real or complex value, at run time, to an integer or to single precision."""
    if value is None or value.type.base not in ("real", "complex") or is_constant(value):
        return False
    return to.base == "integer" or (to == _SINGLE and value.type.kind > to.kind)


def _guarded(expr: Expr, may_be_added: bool = True) -> Expr:
    name = expr.name if isinstance(expr, Apply) else ""
    inner = map_children(expr, lambda operand: _guarded(operand, name not in ("()", "*", "/")))
    if not isinstance(expr, Apply) or is_constant(expr):
        return inner
    if name in ("int", "floor", "ceiling") and _loses_digits(expr.args[0], expr.type):
        return convert(apply("+", inner, _UNKNOWN_ZERO), expr.type)
    is_narrowed = name == "real" and _loses_digits(expr.args[0], expr.type)
    inner = apply("*", inner, _UNKNOWN_ONE) if is_narrowed else inner
    is_product = name in ("*", "**") and expr.type.base == "real" and may_be_added
    return Apply("()", (inner,), expr.type, expr.rank) if is_narrowed or is_product else inner
