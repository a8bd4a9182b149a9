"""The lowering of syntax trees to typed expressions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, assert_never

from fortlane.compiler.frontend.read import syntax
from fortlane.compiler.frontend.read.syntax import Argument, Syntax, Triplet, parse_expression
from fortlane.compiler.frontend.resolve import references
from fortlane.compiler.frontend.resolve.bit_patterns import TYPELESS
from fortlane.compiler.frontend.resolve.constructors import expanded
from fortlane.compiler.frontend.resolve.specifications import split_type
from fortlane.compiler.ir import Apply, Array, Attr, Const, Expr, ImpliedDo, Part, Range, Ref, Type, Variable, ref
from fortlane.compiler.ir.expressions import selected
from fortlane.compiler.ir.fold import ONE, apply, convert, fold_node, integer
from fortlane.compiler.ir.intrinsics import COMPARISONS, COMPLEX_PARTS, CONNECTIVES
from fortlane.compiler.ir.walk import is_designator
from fortlane.errors import Location, UnsupportedError

if TYPE_CHECKING:
    from fortlane.compiler.frontend.resolve.scope import Scope

_NUMERIC = ("integer", "real", "complex")


class Lowering:
    """The lowering of one statement's expressions. Calling it with some text returns that text's IR."""

    def __init__(self, scope: Scope, at: Location) -> None:
        self.scope, self.at, self.dialect = scope, at, scope.dialect

    def __call__(self, text: str) -> Expr:
        return self.tree(parse_expression(text))

    def unsupported(self, what: str) -> UnsupportedError:
        return UnsupportedError(what, self.at)

    def constant(self, source: str | Syntax | Triplet) -> int:
        value = integer(self(source) if isinstance(source, str) else self.tree(source))
        if value is None:
            raise self.unsupported("a constant that is computed in this way")
        return value

    def tree(self, node: Syntax | Triplet) -> Expr:
        match node:
            case syntax.Constant():
                return self._literal(node)
            case syntax.ComplexConstant():
                parts = self.tree(node.real), self.tree(node.imaginary)
                kinds = [part.type.kind for part in parts if part.type.base == "real"]
                return Apply("cmplx", parts, Type("complex", max(kinds)) if kinds else self.dialect.typed("complex"))
            case syntax.Designator():
                return self.designator(node)
            case syntax.Substring():
                return self._substring(self.tree(node.string), node.limits)
            case syntax.OperatorNode():
                return self._operator(node.operator, *map(self.tree, node.operands))
            case syntax.Constructor():
                return self._array(node)
            case syntax.ImpliedLoop() | Triplet():
                raise self.unsupported("this expression")
            case _:
                assert_never(node)

    def or_boz(self, node: Syntax | Triplet) -> Expr:
        """Lower a value that may be a BOZ constant, which `typed_boz` must then give a type."""
        if not isinstance(node, syntax.Constant) or node.base != "boz":
            return self.tree(node)
        before, digits, after = re.split("['\"]", node.text, maxsplit=2)
        try:
            return Const(int(digits, {"b": 2, "o": 8}.get(before or after, 16)), TYPELESS)
        except ValueError:
            raise self.unsupported(f"the constant `{node.text}`") from None

    def _literal(self, node: syntax.Constant) -> Expr:
        kind, text = self.constant(node.kind) if node.kind else None, node.text
        if node.base == "boz":
            raise self.unsupported(f"the constant `{text}` in this place")
        if node.base == "character":
            if "\\" in text and self.dialect.enabled("backslash"):
                raise self.unsupported("an escape in a string, under -fbackslash,")
            return Const(text, Type("character", kind or 1, Const(len(text.encode("utf-8", "surrogateescape")))))
        if node.base == "logical":
            return Const(text == ".true.", self.dialect.typed("logical", kind))
        if node.base == "integer":
            of = self.dialect.typed("integer", kind)
            # With -fno-range-check, such a number wraps at run time only.
            if len(text) > 40 or int(text) >= 2 ** (8 * of.kind - 1):
                raise self.unsupported(f"the integer {text}, which is too large for its kind,")
            return Const(int(text), of)
        kind = self.dialect.default_kind("double") if "d" in text else 16 if "q" in text else kind
        return Const(text.replace("d", "e").replace("q", "e"), self.dialect.typed("real", kind))

    def _operator(self, name: str, *operands: Expr) -> Expr:
        if name == "()":  # the tree keeps the grouping, so it remains to make a value of a variable
            (inner,) = operands
            return fold_node(Apply(name, operands, inner.type, inner.rank)) if is_designator(inner) else inner
        bases = {operand.type.base for operand in operands}
        if name == ".xor." and bases == {"logical"} and not self.scope.lookup("operator(.xor.)"):
            name = ".neqv."
        if name in (*CONNECTIVES, ".not."):
            intrinsic = bases == {"logical"}
        else:
            text = bases == {"character"} and name in (*COMPARISONS, "//")
            intrinsic = text or (bases <= set(_NUMERIC) and not name.startswith((".", "//")))
            intrinsic = intrinsic and not ("complex" in bases and name in ("<", "<=", ">", ">="))
        if not intrinsic or len({operand.rank for operand in operands} - {0}) > 1:
            names = syntax.spellings_of_generic(f"operator({name})")
            if overloaded := references.defined_operation(self, names, operands):
                return overloaded
            raise self.unsupported(f"the operator `{name}` on these operands")
        if len(operands) == 1 and name == "+":
            return fold_node(Apply("()", operands, operands[0].type, operands[0].rank))
        if name == "//":
            joined = Type("character", operands[0].type.kind, "*")
            return Apply(name, operands, joined, max(operand.rank for operand in operands))
        return apply("neg" if len(operands) == 1 and name == "-" else name, *operands)

    def _array(self, node: syntax.Constructor) -> Expr:
        stated = None
        if node.type:
            spelt, rest = split_type(node.type)
            stated = self.scope.make_type(spelt, self.at)
            if rest or stated.base not in (*_NUMERIC, "logical"):
                raise self.unsupported("an array constructor with this type")
        items = tuple(self.item(value, stated) for value in node.items)
        first: Expr | ImpliedDo = items[0] if items else ONE
        while isinstance(first, ImpliedDo):
            first = first.items[0]
        return expanded(Array(items, stated or first.type))

    def item(self, node: Syntax, stated: Type | None = None) -> Expr | ImpliedDo:
        """Lower a value in an array constructor, where an implied loop has an index of its own."""
        if not isinstance(node, syntax.ImpliedLoop):
            return convert(self.tree(node), stated) if stated else self.tree(node)
        inner = Lowering(self.scope.nested(), self.at)
        index = Variable(node.index, self.scope.type_of(node.index, self.at), at=self.at)
        if index.type.base != "integer":
            raise self.unsupported(f"the index `{index.name}`, which is not an integer")
        inner.scope.entities[index.name] = index
        first, last, step, *_ = *map(self.tree, node.bounds), ONE
        return ImpliedDo(tuple(inner.item(value, stated) for value in node.items), index, first, last, step)

    def designator(self, node: syntax.Designator, call: bool = False) -> Expr:
        """Lower a variable, or a reference to a procedure; with `call`, to a subroutine."""
        first, *components = node.steps
        named = self.scope.lookup(first.name)
        if not components and (call or first.arguments is not None) and not _is_indexable(named, first.arguments):
            return references.invoke(self, first.name, named, first.arguments or (), call)
        result = self._select(None, self.scope.variable(first.name, self.at), first.arguments)
        for step in components:
            derived, name = result.type.derived, step.name
            if derived is None or not isinstance(result, Ref):
                if f"%{name}" not in COMPLEX_PARTS or result.type.base != "complex":
                    raise self.unsupported(f"the component `{name}`")
                result = Apply(f"%{name}", (result,), Type("real", result.type.kind), result.rank)
            elif member := next((part for part in derived.components if part.name == name), None):
                if member.has(Attr.UNREADABLE):
                    raise self.unsupported(f"the declaration of the component `{name}`")
                if member.type.base == "procedure" and (call or step.arguments is not None):
                    return references.invoke_component(self, result, member, step.arguments or (), call)
                result = self._select(result, member, step.arguments)
            elif parent := next((older for older in derived.lineage[1:] if older.name == name), None):
                result = self._select(result, parent.as_parent, step.arguments)
            elif step is components[-1]:
                return references.invoke_bound(self, result, name, step.arguments or ())
            else:
                raise self.unsupported(f"the component `{name}`")
        if result.type.base == "c_ptr":
            raise self.unsupported(f"`{node.steps[-1].name}`, which is a C pointer")
        return fold_node(result)

    def _select(self, owner: Ref | None, variable: Variable, arguments: Sequence[Argument] | None) -> Expr:
        def with_subscripts(*subscripts: Expr | Range) -> Ref:
            return selected(owner, Part(variable, subscripts)) if owner else ref(variable, *subscripts)

        if variable.has(Attr.ASSUMED_RANK, Attr.SIZED_BY_RANK):
            raise self.unsupported(f"`{variable.name}`, whose shape is or depends on that of an array of assumed rank,")
        if arguments and not variable.dims and variable.type.base == "character":
            return self._substring(with_subscripts(), arguments[0].value)
        if arguments is not None and len(arguments) != len(variable.dims):
            raise self.unsupported(f"`{variable.name}` with {len(arguments)} subscripts")
        return with_subscripts(*(self._subscript(argument.value) for argument in arguments or ()))

    def _subscript(self, node: Syntax | Triplet) -> Expr | Range:
        if isinstance(node, Triplet):
            return Range(*(self._integer(limit) if limit else None for limit in (node.lower, node.upper, node.step)))
        return self._integer(node)

    def _integer(self, node: Syntax) -> Expr:
        value = self.tree(node)
        return value if value.type.base == "integer" else convert(value, self.dialect.typed("integer"))

    def _substring(self, string: Expr, limits: Syntax | Triplet) -> Expr:
        if not isinstance(limits, Triplet) or string.type.base != "character":
            raise self.unsupported("this substring")
        first, last = (self._integer(limit) if limit else None for limit in (limits.lower, limits.upper))
        return Apply("substring", (string, first, last), Type("character", string.type.kind, "*"), string.rank)


def _is_indexable(named: object, arguments: Sequence[Argument] | None) -> bool:
    if not isinstance(named, Variable) or not arguments:
        return False
    return bool(named.dims) or (named.type.base == "character" and isinstance(arguments[0].value, Triplet))
