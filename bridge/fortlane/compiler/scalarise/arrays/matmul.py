"""Refuse a `matmul` for which gfortran would call its library, since that rounds in its own way."""

from __future__ import annotations

from fortlane.compiler.ir import Apply, Array, Assign, Associate, Attr, Do, Expr, Stmt, Where
from fortlane.compiler.ir.walk import expressions, implied_indices, statements, subexpressions
from fortlane.compiler.scalarise.builder import Builder


def check_products(out: Builder, stmt: Stmt) -> None:
    """Refuse a real or complex `matmul` in a statement where gfortran does not inline it."""
    lists = (expr for expr in subexpressions(stmt) if isinstance(expr, Array))
    within: list[Stmt | Expr] = [array for array in lists if implied_indices(array.items)]
    is_indirect = isinstance(stmt, Assign) and any(subscript.rank for subscript in expressions(stmt.target))
    if isinstance(stmt, Where) or (isinstance(stmt, Do) and stmt.index.has(Attr.CONCURRENT_INDEX)):
        within += statements([stmt])
    elif isinstance(stmt, Associate) or is_indirect:
        within.append(stmt)
    found = (expr for node in within for expr in subexpressions(node) if isinstance(expr, Apply))
    if any(call.name == "matmul" and call.type.base in ("real", "complex") for call in found):
        what = "`matmul` in a `where`, an `associate`, a `do concurrent`, an implied loop or an indirect assignment"
        raise out.refuse(what, "Assign the product to an array first, or write it as loops.")
