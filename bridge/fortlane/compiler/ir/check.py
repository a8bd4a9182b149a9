"""The rules of well-formed IR. A pass that breaks one has a bug, which is caught here and not in a wrong result."""

from __future__ import annotations

from collections.abc import Collection
from types import UnionType

from fortlane.compiler.ir.entities import Type
from fortlane.compiler.ir.expressions import Apply, Expr, Ref
from fortlane.compiler.ir.intrinsics import APPLIED, COMPARISONS, OPERATORS
from fortlane.compiler.ir.statements import Assign, Block, Body, Do, Exit, If, Label, Require, Stmt
from fortlane.compiler.ir.walk import bodies, expressions, remembered

_NUMBERS = ("integer", "real", "complex")
_UNARY = ("neg", ".not.", "()")


class MalformedIR(Exception):
    """A pass has broken a rule of the IR."""


def check_ir(body: Body, level: UnionType, open_labels: Collection[Label] = ()) -> None:
    """Raise MalformedIR unless this is scalar code, made of the statements of one level.

    `open_labels` holds the blocks around the body that it may leave.
    """
    seen: set[Stmt | Label] = set()

    def visit(inner: Body, around: frozenset[Label]) -> None:
        for stmt in inner:
            fault = _fault(stmt) if isinstance(stmt, level) else "it does not belong to this level of the IR"
            if stmt in seen or (isinstance(stmt, Block) and stmt.label in seen):
                fault = "it or its label stands in two places"
            if isinstance(stmt, Exit) and stmt.label not in around:
                fault = "it is outside the block that it leaves"
            if fault:
                raise MalformedIR(f"{type(stmt).__name__} at {stmt.at}: {fault}.")
            seen.update((stmt, stmt.label) if isinstance(stmt, Block) else (stmt,))
            for nested in bodies(stmt):
                visit(nested, around | {stmt.label} if isinstance(stmt, Block) else around)

    visit(body, frozenset(open_labels))


@remembered
def _fault(stmt: Stmt) -> str:
    """Return what is wrong with a statement itself, not counting its bodies, or "" if it is well formed."""
    match stmt:
        case Assign() if _family(stmt.target.type) != _family(stmt.value.type) or stmt.target.type.derived:
            return f"it stores {stmt.value.type.base} in {stmt.target.type.base}"
        case Assign() if stmt.target.root.is_parameter:
            return "it stores to a constant"
        case If() | Require() if stmt.test.type.base != "logical":
            return "its test is not logical"
        case Do() if any(bound.type.base != stmt.index.type.base for bound in expressions(stmt)):
            return "a bound differs in type from its index"
    if any(expr.rank for expr in expressions(stmt)):
        return "it has array syntax"
    return next(filter(None, map(_expression_fault, expressions(stmt))), "")


@remembered
def _expression_fault(expr: Expr) -> str:
    operands = expressions(expr)
    if isinstance(expr, Ref) and any(index.type.base != "integer" for index in expr.indices):
        return f"a subscript of `{expr.root.name}` is not an integer"
    if isinstance(expr, Apply):
        families = {_family(operand.type) for operand in operands}
        if expr.name not in APPLIED:
            return f"no table lists `{expr.name}`"
        if expr.name in OPERATORS and (len(operands) != (1 if expr.name in _UNARY else 2) or len(families) > 1):
            return f"`{expr.name}` has the wrong operands"
        if expr.name in OPERATORS and _family(expr.type) != ("logical" if expr.name in COMPARISONS else families.pop()):
            return f"`{expr.name}` has the wrong type"
    return next(filter(None, map(_expression_fault, operands)), "")


def _family(of: Type) -> str:
    return "number" if of.base in _NUMBERS else of.base
