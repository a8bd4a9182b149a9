"""Syntax trees become typed expressions."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from fortlane.errors import Location, UnsupportedError
from fortlane.ir import Apply, Array, Const, Expr, ImpliedDo, Part, Range, Ref, Type, Variable, ref
from fortlane.ir.entities import Base
from fortlane.ir.fold import ONE, apply, convert, fold_node, integer
from fortlane.ir.intrinsics import COMPARISONS, CONNECTIVES
from fortlane.read.syntax import Node, parse_expression
from fortlane.resolve import references

if TYPE_CHECKING:
    from fortlane.resolve.scope import Scope

_DOTTED = dict(zip((".eq.", ".ne.", ".lt.", ".le.", ".gt.", ".ge."), COMPARISONS, strict=True))
_SPELLINGS = {symbol: dotted for dotted, symbol in _DOTTED.items()}
_REFERENCES = ("Part_Ref", "Structure_Constructor", "Function_Reference", "Array_Section", "Substring")
_NUMERIC = ("integer", "real", "complex")


class Lowering:
    """Lowers the expressions of one statement."""

    def __init__(self, scope: Scope, at: Location) -> None:
        self.scope, self.at, self.dialect = scope, at, scope.program.dialect

    def __call__(self, text: str) -> Expr:
        return self.tree(parse_expression(text))

    def unsupported(self, what: str) -> UnsupportedError:
        return UnsupportedError(what, self.at)

    def constant(self, syntax: Any) -> int:
        value = integer(self(syntax) if isinstance(syntax, str) else self.tree(syntax))
        if value is None:
            raise self.unsupported("a constant that is computed in this way")
        return value

    def typed(self, base: Base, kind: int | None = None) -> Type:
        return Type(base, self.dialect.promoted(base, kind or self.dialect.default_kind(base)))

    def tree(self, node: Any) -> Expr:
        if isinstance(node, str):
            if not re.fullmatch(r"[\w$]+", node):
                raise self.unsupported(f"the constant `{node}`")
            return fold_node(ref(self.scope.variable(node, self.at)))
        kind, items = node
        if kind.endswith("Literal_Constant"):
            return self._literal(kind.removeprefix("Signed_").partition("_")[0], *items)
        if kind == "Parenthesis":
            inner = self.tree(items[1])
            return fold_node(Apply("()", (inner,), inner.type, inner.rank)) if isinstance(inner, Ref) else inner
        if kind == "Array_Constructor":
            return self._array(items[1])
        if kind in ("Data_Ref", "Proc_Component_Ref") or kind in _REFERENCES:
            return self.designator(node)
        if len(items) == 3 and isinstance(items[1], str):
            return self._operator(items[1].lower(), self.tree(items[0]), self.tree(items[2]))
        if len(items) == 2 and isinstance(items[0], str):
            return self._operator(items[0].lower(), self.tree(items[1]))
        raise self.unsupported("this expression")

    def _literal(self, family: str, value: Any, suffix: Any) -> Expr:
        if family == "Complex":
            parts = [self.tree(value), self.tree(suffix)]
            kinds = [part.type.kind for part in parts if part.type.base == "real"]
            return Apply("cmplx", tuple(parts), Type("complex", max(kinds)) if kinds else self.typed("complex"))
        kind = self.constant(suffix) if suffix else None
        if family == "Char":
            if "\\" in value and self.dialect.enabled("backslash"):
                raise self.unsupported("an escape in a string, under -fbackslash,")
            text = value[1:-1].replace(value[0] * 2, value[0])
            return Const(text, Type("character", kind or 1, Const(len(text.encode("utf-8", "surrogateescape")))))
        if family == "Logical":
            return Const(value == ".TRUE.", self.typed("logical", kind))
        if family == "Int":
            of = self.typed("integer", kind)
            if int(value) >= 2 ** (8 * of.kind - 1):  # under -fno-range-check it wraps round, but only at run time
                raise self.unsupported(f"the integer {value}, which is too large for its kind,")
            return Const(int(value), of)
        digits = value.lower().replace(" ", "")
        kind = self.dialect.default_kind("double") if "d" in digits else kind
        number = Const(digits.replace("d", "e").lstrip("+-"), self.typed("real", kind))
        return apply("neg", number) if digits.startswith("-") else number

    def _operator(self, name: str, *operands: Expr) -> Expr:
        name = ".neqv." if name == ".xor." and not self.scope.lookup("operator(.xor.)") else _DOTTED.get(name, name)
        bases = {operand.type.base for operand in operands}
        if name in (*CONNECTIVES, ".not."):
            intrinsic = bases == {"logical"}
        else:
            text = bases == {"character"} and name in (*COMPARISONS, "//")
            intrinsic = text or (bases <= set(_NUMERIC) and not name.startswith((".", "//")))
        if not intrinsic or len({operand.rank for operand in operands} - {0}) > 1:
            spellings = [f"operator({spelling})" for spelling in (name, _SPELLINGS.get(name, name))]
            if overloaded := references.defined_operation(self, spellings, operands):
                return overloaded
            raise self.unsupported(f"the operator `{name}` on these operands")
        if len(operands) == 1 and name == "+":
            return Apply("()", operands, operands[0].type, operands[0].rank)
        if name == "//":
            return Apply(name, operands, Type("character", 1, "*"), max(operand.rank for operand in operands))
        return apply("neg" if len(operands) == 1 and name == "-" else name, *operands)

    def _array(self, values: Any) -> Expr:
        stated = None
        if isinstance(values, Node) and values.kind == "Ac_Spec":
            spelt, values = values.items
            base = spelt.items[0].lower() if isinstance(spelt, Node) else ""
            if base not in (*_NUMERIC, "logical"):
                raise self.unsupported("an array constructor with this type")
            stated = self.typed(base, self.constant(spelt.items[1].items[1]) if spelt.items[1] else None)  # type: ignore[arg-type]
        items = tuple(self.item(value, stated) for value in values or ())
        first: Expr | ImpliedDo = items[0] if items else ONE
        while isinstance(first, ImpliedDo):
            first = first.items[0]
        return Array(items, stated or first.type)

    def item(self, node: Any, stated: Type | None = None) -> Expr | ImpliedDo:
        """A value in an array constructor, where an implied loop has an index of its own."""
        if isinstance(node, str) or node.kind != "Ac_Implied_Do":
            return convert(self.tree(node), stated) if stated else self.tree(node)
        values, (_, (name, bounds)) = node.items
        inner = Lowering(self.scope.nested(), self.at)
        index = inner.scope.entities[name] = Variable(name, self.scope.variable(name, self.at).type, at=self.at)
        first, last, step, *_ = *map(self.tree, bounds), ONE
        return ImpliedDo(tuple(inner.item(value, stated) for value in values), index, first, last, step)

    def designator(self, node: Any, call: bool = False) -> Expr:
        """A variable, or a reference to a procedure; with `call`, to a subroutine."""
        if not isinstance(node, str) and node.kind in ("Array_Section", "Substring"):
            return self._substring(self.tree(node.items[0]), node.items[1])
        (name, arguments), *components = _steps(node)
        named = self.scope.lookup(name)
        if not components and (call or arguments is not None) and not _is_indexable(named, arguments):
            return references.invoke(self, name, named, arguments or [], call)
        result = self._select((), self.scope.variable(name, self.at), arguments)
        for name, arguments in components:
            derived = result.type.derived
            if derived is None or not isinstance(result, Ref):
                if name not in ("re", "im"):
                    raise self.unsupported(f"the component `{name}`")
                result = Apply(
                    {"re": "real", "im": "aimag"}[name], (result,), Type("real", result.type.kind), result.rank
                )
            elif member := next((part for part in derived.components if part.name == name), None):
                if member.has("unreadable"):
                    raise self.unsupported(f"the declaration of the component `{name}`")
                if member.type.base == "procedure":
                    raise self.unsupported(f"the procedure pointer `{name}`")
                result = self._select(result.parts, member, arguments)
            else:
                return references.invoke_bound(self, result, name, arguments or [])
        if result.type.base == "c_ptr":
            raise self.unsupported(f"`{name}`, which is a C pointer")
        return fold_node(result)

    def _select(self, before: tuple[Part, ...], variable: Variable, arguments: list[Any] | None) -> Expr:
        if arguments and not variable.dims and variable.type.base == "character":
            return self._substring(Ref((*before, Part(variable))), arguments[0])
        if arguments is not None and len(arguments) != len(variable.dims):
            raise self.unsupported(f"`{variable.name}` with {len(arguments)} subscripts")
        return Ref((*before, Part(variable, tuple(map(self._subscript, arguments or ())))))

    def _subscript(self, node: Any) -> Expr | Range:
        if isinstance(node, Node) and node.kind == "Subscript_Triplet":
            return Range(*(item and self._integer(item) for item in node.items))
        return self._integer(node)

    def _integer(self, node: Any) -> Expr:
        value = self.tree(node)
        return value if value.type.base == "integer" else convert(value, self.typed("integer"))

    def _substring(self, string: Expr, limits: Node) -> Expr:
        first, last = (item and self.tree(item) for item in limits.items[:2])
        return Apply("substring", (string, first, last), Type("character", string.type.kind, "*"), string.rank)


def _is_indexable(named: object, arguments: list[Any] | None) -> bool:
    if not isinstance(named, Variable) or not arguments:
        return False
    sliced = isinstance(arguments[0], Node) and arguments[0].kind == "Subscript_Triplet"
    return bool(named.dims) or (named.type.base == "character" and sliced)


def _steps(node: Any) -> list[tuple[str, list[Any] | None]]:
    """Each name of `a(i)%b%c(j)` with its arguments. fparser has several classes for this one shape."""
    if isinstance(node, str):
        return [(node, None)]
    if node.kind == "Data_Ref":
        return [step for item in node.items for step in _steps(item)]
    if node.kind in ("Procedure_Designator", "Proc_Component_Ref"):
        return [*_steps(node.items[0]), (node.items[2], None)]
    *before, (name, _) = _steps(node.items[0])
    return [*before, (name, node.items[1] or [])]
