"""gfortran calls its library for a `matmul` in some places, and the library rounds in its own way."""

from __future__ import annotations

from fortlane.compiler.ir import Apply, Array, Assign, Associate, Attr, Do, Expr, ImpliedDo, Stmt, Where
from fortlane.compiler.ir.walk import expressions, statements, subexpressions
from fortlane.compiler.scalarise.builder import Builder


def check_products(out: Builder, stmt: Stmt) -> None:
    within: list[Stmt | Expr] = [
        expr
        for expr in subexpressions(stmt)
        if isinstance(expr, Array) and any(isinstance(item, ImpliedDo) for item in expr.items)
    ]
    if isinstance(stmt, Where) or (isinstance(stmt, Do) and stmt.index.has(Attr.CONCURRENT_INDEX)):
        within += statements([stmt])
    elif isinstance(stmt, Associate) or (
        isinstance(stmt, Assign) and any(operand.rank for operand in expressions(stmt.target))
    ):
        within.append(stmt)
    found = (expr for node in within for expr in subexpressions(node) if isinstance(expr, Apply))
    if any(call.name == "matmul" and call.type.base in ("real", "complex") for call in found):
        what = "`matmul` in a `where`, an `associate`, a `do concurrent`, an implied loop or an indirect assignment"
        raise out.refuse(what, "Assign the product to an array first, or write it as loops.")
