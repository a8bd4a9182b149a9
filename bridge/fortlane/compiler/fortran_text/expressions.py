"""The IR printer for types and expressions. Every kind is spelt out, so no compiler flag can change one."""

from __future__ import annotations

from collections.abc import Callable

from fortlane.compiler.ir import (
    Apply,
    Array,
    Builtin,
    Const,
    Expr,
    ImpliedDo,
    Internal,
    Invoke,
    ProcedureName,
    Range,
    Ref,
    Type,
    Variable,
)
from fortlane.compiler.ir.fold import zero_of
from fortlane.compiler.ir.intrinsics import BIT_CAST, COMPARISONS, COMPLEX_PARTS, INTRINSICS

Names = Callable[[Variable], str]

_LEVELS = ((".eqv.", ".neqv."), (".or.",), (".and.",), (".not.",), COMPARISONS, ("//",), ("+", "-", "neg"), ("*", "/"))
_PRECEDENCE = {name: level for level, names in enumerate((*_LEVELS, ("**",)), 1) for name in names}
_ATOM = 10


def own_name(variable: Variable) -> str:
    return variable.name


def type_name(of: Type, names: Names = own_name) -> str:
    if of.derived:
        return f"{'class' if of.polymorphic else 'type'}({of.derived.name})"
    if of.base == "character":
        length = of.length if isinstance(of.length, str) else expression(of.length or Const(1), names)
        return f"character(len={length})"
    return f"{'integer' if of.base == 'c_ptr' else of.base}({of.kind})"


def expression(expr: Expr, names: Names = own_name) -> str:
    return _ExpressionPrinter(names).text(expr)


def list_item(item: Expr | ImpliedDo, names: Names = own_name) -> str:
    return _ExpressionPrinter(names).item(item)


class _ExpressionPrinter:
    def __init__(self, names: Names) -> None:
        self.names = names

    def text(self, expr: Expr | None, needs: int = 0) -> str:
        """Return the text of an expression, in brackets if its precedence is below `needs`."""
        if expr is None:
            return ""
        text, precedence = self._with_precedence(expr)
        return text if precedence >= needs else f"({text})"

    def item(self, item: Expr | ImpliedDo | Range | ProcedureName) -> str:
        if isinstance(item, Range):
            step = f":{self.text(item.step)}" if item.step else ""
            return f"{self.text(item.lower)}:{self.text(item.upper)}{step}"
        if isinstance(item, ImpliedDo):
            bounds = ", ".join(map(self.text, (item.first, item.last, item.step)))
            return f"({', '.join(map(self.item, item.items))}, {self.names(item.index)} = {bounds})"
        return item.procedure.name if isinstance(item, ProcedureName) else self.text(item)

    def _with_precedence(self, expr: Expr) -> tuple[str, int]:
        if isinstance(expr, Const):
            text = _constant(expr)
            return text, _PRECEDENCE["neg"] if text.startswith("-") else _ATOM
        if isinstance(expr, Apply) and expr.name in _PRECEDENCE:
            return self._operation(expr), _PRECEDENCE[expr.name]
        return self._atom(expr), _ATOM

    def _operation(self, expr: Apply) -> str:
        level = _PRECEDENCE[expr.name]
        if len(expr.args) == 1:
            return ("-" if expr.name == "neg" else ".not. ") + self.text(expr.args[0], level + 1)
        left = self.text(expr.args[0], level + (expr.name in ("**", *COMPARISONS)))
        right = self.text(expr.args[1], level + 1)
        return f"{left}{expr.name}{right}" if level > _PRECEDENCE["+"] else f"{left} {expr.name} {right}"

    def _atom(self, expr: Expr) -> str:
        if isinstance(expr, Ref):
            steps: list[str] = []
            for part in expr.parts:
                name = part.variable.name if steps else self.names(part.variable)
                steps.append(f"{name}({', '.join(map(self.item, part.subscripts))})" if part.subscripts else name)
            return "%".join(steps)
        if isinstance(expr, Array):
            stated = "" if expr.type.base in ("character", "derived") else f"{type_name(expr.type)} :: "
            return f"[{stated}{', '.join(map(self.item, expr.items))}]"
        if isinstance(expr, Invoke):
            return f"{expr.procedure.name}({', '.join(self.item(arg) for arg in expr.args if arg)})"
        if isinstance(expr, Apply):
            return self._intrinsic(expr)
        if isinstance(expr, Internal):
            return self._builtin(expr)
        assert not isinstance(expr, Const) and expr.type.derived
        given = list(zip(expr.type.derived.components, expr.values, strict=True))
        given += (
            [(parent.as_parent, expr.inherited)] if expr.inherited and (parent := expr.inherited.type.derived) else []
        )
        values = ", ".join(f"{part.name}={self.text(value)}" for part, value in given if value)
        return f"{expr.type.derived.name}({values})"

    def _builtin(self, expr: Internal) -> str:
        """Spell a builtin as the variable or the function that the run time has for it."""
        name = f"fl_{expr.operation.name.lower()}"
        if expr.operation is Builtin.INFINITY:
            return f"real({name}, {expr.type.kind})"
        suffix = expr.type.kind if expr.operation is Builtin.UNIFORM else ""
        return f"{name}{suffix}({', '.join(map(self.text, expr.args))})" if expr.args else name

    def _intrinsic(self, expr: Apply) -> str:
        if expr.name == "()":
            return f"({self.text(expr.args[0])})"
        if expr.name == "substring":
            return f"{self.text(expr.args[0])}({self.text(expr.args[1])}:{self.text(expr.args[2])})"
        if expr.name == BIT_CAST:
            return f"transfer({self.text(expr.args[0])}, {self.text(zero_of(expr.type))})"
        if expr.name in COMPLEX_PARTS:
            return f"{COMPLEX_PARTS[expr.name]}({self.text(expr.args[0])})"
        parameters = INTRINSICS[expr.name].parameters
        keywords = [parameter for parameter in parameters if parameter != "kind"]
        words = [
            f"{keywords[place]}={self.text(arg)}"
            if None in expr.args[:place] or keywords[place : place + 1] != list(parameters[place : place + 1])
            else self.text(arg)
            for place, arg in enumerate(expr.args)
            if arg is not None
        ]
        if "kind" in parameters and expr.type.base != "character":
            follows = len(words) == parameters.index("kind") and None not in expr.args[: len(words)]
            words.append(f"{'' if follows else 'kind='}{expr.type.kind}")
        return f"{expr.name}({', '.join(words)})"


def _constant(constant: Const) -> str:
    base, kind, value = constant.type.base, constant.type.kind, constant.value
    if base == "character":
        return "'" + str(value).replace("'", "''") + "'"
    if base == "real":
        return f"{value}_{kind}"
    text = (".true." if value else ".false.") if base == "logical" else str(value)
    return text if kind == 4 else f"{text}_{kind}"
