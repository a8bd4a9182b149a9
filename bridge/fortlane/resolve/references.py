"""What `name(...)` refers to when it is no array: a procedure, a generic, a constructor or an intrinsic."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from fortlane.errors import UnsupportedError
from fortlane.ir import (
    Apply,
    Binding,
    DerivedType,
    Entity,
    Expr,
    Generic,
    Invoke,
    Procedure,
    ProcedureName,
    Ref,
    Structure,
    Type,
    Variable,
)
from fortlane.ir.intrinsics import OTHERS
from fortlane.read.syntax import Node
from fortlane.resolve import intrinsic_calls

if TYPE_CHECKING:
    from fortlane.resolve.expressions import Lowering
    from fortlane.resolve.scope import Scope

Actual = Expr | ProcedureName
Arguments = list[tuple[str, Actual]]  # each with its keyword, if it has one
NO_RESULT = Type("any")


def _arguments(lower: Lowering, nodes: list[Any]) -> Arguments:
    arguments: Arguments = []
    for node in nodes:
        if isinstance(node, Node) and node.kind == "Alt_Return_Spec":
            raise lower.unsupported("an alternate return")
        keyword, value = node.items if isinstance(node, Node) and node.kind.endswith("_Spec") else ("", node)
        named = lower.scope.lookup(value) if isinstance(value, str) else None
        if isinstance(named, Generic):
            named = lower.scope.specific(value)
        if isinstance(named, Procedure):
            arguments.append((keyword, ProcedureName(named)))
        else:
            arguments.append((keyword, as_written(lower.scope, value, lower.tree(value))))
    return arguments


def as_written(scope: Scope, node: Any, value: Expr) -> Expr:
    """`k + 0` folds to `k`, but stays a value: nothing can be stored through it."""
    while isinstance(node, Node) and node.kind.endswith(("_Ref", "_Reference", "_Constructor", "_Section")):
        node = node.items[0]
    if not isinstance(value, Ref) or (isinstance(node, str) and scope.lookup(node) is value.root):
        return value
    return Apply("()", (value,), value.type, value.rank)


def line_up(names: Sequence[str], arguments: Arguments) -> list[Actual | None] | None:
    """The argument for each name, or None if they do not fit."""
    given = {
        keyword or (names[place] if place < len(names) else "?"): arg for place, (keyword, arg) in enumerate(arguments)
    }
    return [given.get(name) for name in names] if len(given) == len(arguments) and set(given) <= set(names) else None


def invoke(lower: Lowering, name: str, named: Entity | None, nodes: list[Any], call: bool) -> Expr:
    arguments = _arguments(lower, nodes)
    if isinstance(named, Generic):
        if resolved := _resolve(named.specifics, arguments):
            return resolved
        named = None if intrinsic_calls.knows(name) else lower.scope.derived_type(name)
    if isinstance(named, DerivedType):
        values = line_up([component.name for component in named.components], arguments)
        if values is None or any(isinstance(value, ProcedureName) for value in values):
            raise lower.unsupported(f"this constructor of `{name}`")
        return Structure(tuple(v for v in values if not isinstance(v, ProcedureName)), Type("derived", derived=named))
    if isinstance(named, Variable) and named.type.base == "procedure":
        interface = named.type.interface
        typed = _invoke(interface, arguments) if interface else _untyped(lower, name, named, arguments, call)
        return Invoke(named, typed.args, typed.type, typed.rank)
    if not isinstance(named, Procedure):
        may_be_intrinsic = not call and not lower.scope.program.replaces_intrinsic(name)
        if name in OTHERS and may_be_intrinsic:
            raise lower.unsupported(f"the intrinsic `{name}`")
        if intrinsic_calls.knows(name) and may_be_intrinsic:
            return intrinsic_calls.lower_intrinsic(lower, name, arguments)
        named = lower.scope.program.external(name, lower.at)
        if "sourceless" not in named.attributes and name in lower.scope.program.shadowed:
            raise lower.unsupported(f"`{name}`, which is both an intrinsic and an external; declare it `external`")
    if "sourceless" in named.attributes:
        return _untyped(lower, name, named, arguments, call)
    return _invoke(named, arguments)


def _untyped(lower: Lowering, name: str, procedure: Procedure | Variable, arguments: Arguments, call: bool) -> Invoke:
    """A reference with no interface. A function has the type that its name has here."""
    from fortlane.resolve.variables import make_type  # declarations hold expressions, and the other way round

    scope, result = lower.scope, NO_RESULT
    while name not in scope.specification.names and scope.host:
        scope = scope.host
    if not call:
        declared = scope.specification.names.get(name)
        spelt = (declared.type if declared else None) or lower.scope.implicit_type(name)
        if spelt is None:
            raise lower.unsupported(f"the function `{name}`, which has no source")
        result = make_type(scope, spelt, lower.at)
    return Invoke(procedure, tuple(argument for _, argument in arguments), result)


def _invoke(procedure: Procedure, arguments: Arguments) -> Invoke:
    signature = procedure.signature
    args = line_up([dummy.name for dummy in signature.dummies], arguments)
    if args is None:
        raise UnsupportedError(f"a call whose arguments do not match `{procedure.name}` at {procedure.at}")
    rank = len(signature.result.dims) if signature.result else 0
    if "elemental" in procedure.attributes:
        rank = max((arg.rank for arg in args if arg and not isinstance(arg, ProcedureName)), default=0)
    return Invoke(procedure, tuple(args), signature.result.type if signature.result else NO_RESULT, rank)


def _accepts(dummy: Variable, actual: Actual | None, elemental: bool) -> bool:
    if actual is None:
        return dummy.has("optional")
    if isinstance(actual, ProcedureName):
        return dummy.type.base == "procedure"
    derived = actual.type.derived
    while dummy.type.polymorphic and derived and derived is not dummy.type.derived:
        derived = derived.parent
    same = (dummy.type.base, dummy.type.kind, dummy.type.derived) == (actual.type.base, actual.type.kind, derived)
    return (same or dummy.type.base == "any") and (elemental or len(dummy.dims) == actual.rank)


def _resolve(specifics: Iterable[Procedure], arguments: Arguments) -> Invoke | None:
    for elemental in (False, True):
        for procedure in specifics:
            dummies = procedure.signature.dummies
            args = line_up([dummy.name for dummy in dummies], arguments)
            loose = elemental and "elemental" in procedure.attributes
            if args is not None and all(_accepts(*pair, loose) for pair in zip(dummies, args, strict=True)):
                return _invoke(procedure, arguments)
    return None


def _bound(lower: Lowering, owner: Type, name: str) -> list[Binding]:
    """The specific bindings behind a name, where the declared type settles them."""
    bindings = owner.derived.bindings if owner.derived else {}
    names = (bindings[name].specifics or (name,)) if name in bindings else ()
    if owner.polymorphic and owner.derived:
        for unit in lower.scope.program.units():
            for other, definition in unit.types.items():
                extension = (
                    lower.scope.program.scope(unit).derived_type(other) if "extends(" in definition[0].key else None
                )
                ancestor = extension and extension.parent
                while ancestor and ancestor is not owner.derived:
                    ancestor = ancestor.parent
                if extension and ancestor and any(extension.bindings[each] != bindings[each] for each in names):
                    raise lower.unsupported(f"the call of `{name}`, which the type `{other}` overrides")
    return [bindings[each] for each in names]


def invoke_bound(lower: Lowering, owner: Ref, name: str, nodes: list[Any]) -> Invoke:
    arguments = _arguments(lower, nodes)
    for binding in _bound(lower, owner.type, name):
        if binding.procedure:
            others = [dummy.name for dummy in binding.procedure.signature.dummies if dummy.name != binding.passed]
            named: Arguments = [(key or other, arg) for (key, arg), other in zip(arguments, others, strict=False)]
            passed: Arguments = [(binding.passed, owner)] if binding.passed else []
            if len(named) == len(arguments) and (resolved := _resolve([binding.procedure], passed + named)):
                return resolved
    raise lower.unsupported(f"the component `{name}`")


def defined_operation(lower: Lowering, names: Sequence[str], operands: Sequence[Expr]) -> Invoke | None:
    """The user's procedure for an operator or for `assignment(=)`, if there is one."""
    specifics: list[Procedure] = []
    for name in names:
        generic = lower.scope.lookup(name)
        specifics += generic.specifics if isinstance(generic, Generic) else ()
        bindings = (binding for operand in operands for binding in _bound(lower, operand.type, name))
        specifics += [binding.procedure for binding in bindings if binding.procedure]
    return _resolve(specifics, [("", operand) for operand in operands])
