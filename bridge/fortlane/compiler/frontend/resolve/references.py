"""What `name(...)` refers to when it is no array: a procedure, a generic, a constructor or an intrinsic."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from fortlane.compiler.frontend.read.syntax import (
    Argument,
    Designator,
    Substring,
    Syntax,
    Triplet,
    bare_name,
    parse_expression,
)
from fortlane.compiler.frontend.read.text import NAME, bracketed, split
from fortlane.compiler.frontend.resolve import intrinsic_calls
from fortlane.compiler.frontend.resolve.bit_patterns import TAKE_BOZ
from fortlane.compiler.frontend.resolve.intrinsic_calls import Actual, Arguments
from fortlane.compiler.frontend.resolve.specifications import split_type
from fortlane.compiler.ir import (
    Apply,
    Array,
    Attr,
    Binding,
    DerivedType,
    Entity,
    Expr,
    Generic,
    Invoke,
    Part,
    Procedure,
    ProcedureAttr,
    ProcedureName,
    Ref,
    Structure,
    Type,
    TypeAttr,
    Variable,
    ref,
)
from fortlane.compiler.ir.addresses import as_variable
from fortlane.compiler.ir.expressions import selected
from fortlane.compiler.ir.intrinsics import NEWER, OTHERS
from fortlane.compiler.ir.walk import designated, has_calls, implied_indices, subexpressions
from fortlane.errors import UnsupportedError

if TYPE_CHECKING:
    from fortlane.compiler.frontend.resolve.expressions import Lowering
    from fortlane.compiler.frontend.resolve.scope import Scope

NO_RESULT = Type("any")


def _named_procedure(lower: Lowering, node: Syntax | Triplet) -> Procedure | None:
    name = bare_name(node)
    named = lower.scope.lookup(name) if name else None
    if isinstance(named, Generic):
        return lower.scope.specific(name)
    return named if isinstance(named, Procedure) else None


def _arguments(lower: Lowering, nodes: Sequence[Argument], takes_boz: bool = False) -> Arguments:
    arguments: Arguments = []
    for node in nodes:
        if named := _named_procedure(lower, node.value):
            arguments.append((node.keyword, ProcedureName(named)))
        else:
            value = lower.or_boz(node.value) if takes_boz else lower.tree(node.value)
            arguments.append((node.keyword, as_written(lower.scope, node.value, value)))
    return arguments


def as_written(scope: Scope, node: Syntax | Triplet, value: Expr) -> Expr:
    """Return a value in parentheses if folding made a variable of it. Nothing can be stored through `k + 0`."""
    node, variable = node.string if isinstance(node, Substring) else node, designated(value)
    if variable is None or (isinstance(node, Designator) and scope.lookup(node.steps[0].name) is variable.root):
        return value
    return Apply("()", (value,), value.type, value.rank)


def line_up(names: Sequence[str], arguments: Arguments) -> list[Actual | None] | None:
    """Return the argument for each name, or None if they do not fit."""
    given = {
        keyword or (names[place] if place < len(names) else "?"): arg for place, (keyword, arg) in enumerate(arguments)
    }
    return [given.get(name) for name in names] if len(given) == len(arguments) and set(given) <= set(names) else None


def invoke(lower: Lowering, name: str, named: Entity | None, nodes: Sequence[Argument], call: bool) -> Expr:
    program = lower.scope.program
    takes_boz = name in TAKE_BOZ and named is None and not call and not program.replaces_intrinsic(name, lower.dialect)
    arguments = _arguments(lower, nodes, takes_boz)
    if isinstance(named, Procedure) and named.has(ProcedureAttr.SOURCELESS) and named.module:
        return intrinsic_calls.lower_module_function(named.name, arguments, lower.dialect, lower.at)
    if isinstance(named, Generic):
        if resolved := _resolve_generic(lower, named, arguments):
            return resolved
        if not lower.scope.has_type(name) and (call or not intrinsic_calls.knows(name)):
            raise lower.unsupported(f"this call of the generic `{name}`")
        named = lower.scope.derived_type(name) if lower.scope.has_type(name) else None
    if isinstance(named, DerivedType):
        if (made := _structure(named, arguments)) is None:
            raise lower.unsupported(f"this constructor of `{name}`")
        return made
    if isinstance(named, Variable) and (named.type.base == "procedure" or named.storage == "dummy"):
        interface = named.type.interface
        typed = _invoke(lower, interface, arguments) if interface else _untyped(lower, name, named, arguments, call)
        return replace(typed, procedure=named, chooser=ref(named) if named.has(Attr.POINTER) else None)
    if not isinstance(named, Procedure):
        is_known = name in OTHERS or intrinsic_calls.knows(name)
        is_intrinsic = is_known and not call and not program.replaces_intrinsic(name, lower.dialect)
        if (is_intrinsic or name in program.externals) and (module := lower.scope.prebuilt_source(name)):
            raise lower.unsupported(f"`{name}`, which comes from module `{module}`, whose source is not listed")
        if is_intrinsic and name in OTHERS:
            raise lower.unsupported(f"the intrinsic `{name}`")
        if is_intrinsic and name == "associated":
            arguments = [(keyword, _as_value(argument)) for keyword, argument in arguments]
        if is_intrinsic:
            return intrinsic_calls.lower_intrinsic(name, arguments, lower.dialect, lower.at)
        if name in NEWER and named is None and not call and name not in program.externals:
            raise lower.unsupported(f"the intrinsic `{name}`")
        named = program.external(name, lower.at)
        if not named.has(ProcedureAttr.SOURCELESS) and name in program.shadowed(lower.dialect):
            raise lower.unsupported(f"`{name}`, which is both an intrinsic and an external; declare it `external`")
    if named.has(ProcedureAttr.SOURCELESS):
        if name == "move_alloc" and (ordered := line_up(("from", "to"), arguments)):
            arguments = [("", argument) for argument in ordered if argument]  # a call with no interface has no keywords
        return _untyped(lower, name, named, arguments, call)
    for free in _free_variables(named):
        if isinstance(hiding := lower.scope.lookup(free.name), Variable) and hiding is not free:
            raise lower.unsupported(f"the statement function `{name}`, whose `{free.name}` means something else here,")
    return _invoke(lower, named, arguments)


def call_with_labels(lower: Lowering, text: str) -> tuple[Invoke, list[str]] | None:
    """Return a `call` with alternate returns as the call of a function, and its labels. Any other gives None."""
    name, listed, rest = bracketed(text[len("call") :])
    name, items, program = name.lower(), split(listed), lower.scope.program
    labels = [item[1:] for item in items if item.startswith(("*", "&"))]
    if not labels or rest or not re.fullmatch(NAME, name) or lower.scope.prebuilt_source(name):
        return None
    with suppress(UnsupportedError):
        named = lower.scope.lookup(name) or program.external(name, lower.at)
        if (
            isinstance(named, Procedure)
            and named.resolve_body
            and (function := program.as_function(named)) is not named
        ):
            nodes = [Argument("", parse_expression(item)) for item in items if not item.startswith(("*", "&"))]
            return _invoke(lower, function, _arguments(lower, nodes)), labels
    return None


def _as_value(argument: Actual) -> Actual:
    """Return a procedure as a variable. An internal one stays a name, since only that tells that it may run."""
    if isinstance(argument, ProcedureName) and not argument.procedure.has(ProcedureAttr.INTERNAL):
        return ref(as_variable(argument.procedure))
    return argument


def pointer_target(lower: Lowering, text: str) -> Actual:
    """Return the right side of a pointer assignment, which may name a procedure."""
    node = parse_expression(text)
    named = _named_procedure(lower, node)
    return _as_value(ProcedureName(named)) if named else lower.tree(node)


def _structure(derived: DerivedType, arguments: Arguments) -> Structure | None:
    """Return the value of a structure constructor, or None if its arguments do not fit."""
    inherited, own = None, list(arguments)
    for place, (keyword, value) in enumerate(arguments):
        # gfortran also takes a first value without a keyword for the parent component, if it has that type.
        older = value.type.derived if isinstance(value, Expr) else None
        is_parent = older and older in derived.lineage[1:] and (keyword == older.name if keyword else not place)
        if is_parent and isinstance(value, Expr):
            inherited = value
            del own[place]
            break
    skipped = len(inherited.type.derived.components) if inherited and inherited.type.derived else 0
    values = line_up([component.name for component in derived.components[skipped:]], own)
    if values is None or any(isinstance(value, ProcedureName) for value in values):
        return None
    given = tuple(value for value in values if not isinstance(value, ProcedureName))
    return Structure((None,) * skipped + given, Type("derived", derived=derived), inherited)


def tolerates_miscount(procedure: Procedure, args: Sequence[Actual | None]) -> bool:
    """Return whether a call without an interface works with these arguments, though they are too many or too few.

    The lengths of strings follow the last argument, so a callee that takes one would look in the wrong place.
    """
    signature = procedure.signature
    surplus = (arg for arg in args[len(signature.dummies) :] if isinstance(arg, Expr))
    takes_strings = any(dummy.type.base == "character" for dummy in signature.dummies)
    return not takes_strings and not any(map(has_calls, surplus))


def _free_variables(function: Procedure | Variable) -> set[Variable]:
    """Return what a statement function takes from its scope. gfortran may look these up again where it is used."""
    if not isinstance(function, Procedure) or not function.has(ProcedureAttr.STATEMENT_FUNCTION):
        return set()
    parts = [expr for stmt in function.body or () for expr in subexpressions(stmt)]
    found = {part.root for part in parts if isinstance(part, Ref)}
    found = found.union(*(_free_variables(part.procedure) for part in parts if isinstance(part, Invoke)))
    indices = (index for part in parts if isinstance(part, Array) for index in implied_indices(part.items))
    return found.difference(function.signature.dummies, [function.signature.result], indices)


def _untyped(lower: Lowering, name: str, procedure: Procedure | Variable, arguments: Arguments, call: bool) -> Invoke:
    """Return a call of a procedure with no interface. A function has the type that its name has here."""
    scope, result = lower.scope, NO_RESULT
    while name not in scope.specification.names and scope.host:
        scope = scope.host
    if name == "omp_get_thread_num" and name not in scope.specification.names:
        result = Type("integer", 4)  # as `omp_lib` declares it
    elif not call and isinstance(procedure, Variable) and procedure.type.result:
        result = procedure.type.result
    elif not call:
        declared = scope.specification.names.get(name)
        spelt = (declared.type if declared else None) or lower.scope.implicit_type(name)
        if spelt is None:
            raise lower.unsupported(f"the function `{name}`, which has no source")
        result = scope.make_type(split_type(spelt.parameters)[0] if spelt.word == "procedure" else spelt, lower.at)
    return Invoke(procedure, tuple(argument for _, argument in arguments), result)


def _lined_up(lower: Lowering, procedure: Procedure, arguments: Arguments) -> list[Actual | None] | None:
    """Return the argument for each dummy. Keywords are those of the interface, which may rename the dummies."""
    names: Sequence[str] | None = [dummy.name for dummy in procedure.signature.dummies]
    if any(dummy.has(Attr.ASSUMED_RANK) for dummy in procedure.signature.dummies):
        raise lower.unsupported(f"a call of `{procedure.name}`, which takes an array of assumed rank,")
    if any(keyword for keyword, _ in arguments):
        names = lower.scope.program.keywords(procedure)
    if names is None or len(names) != len(procedure.signature.dummies):
        raise lower.unsupported(f"keywords in a call of `{procedure.name}`, whose interfaces differ")
    return line_up(names, arguments)


def _invoke(lower: Lowering, procedure: Procedure, arguments: Arguments) -> Invoke:
    signature = procedure.signature
    is_loose = not procedure.module and not any(keyword for keyword, _ in arguments)
    if is_loose and tolerates_miscount(procedure, [argument for _, argument in arguments]):
        arguments = arguments[: len(signature.dummies)]
    args = _lined_up(lower, procedure, arguments)
    if args is None:
        raise UnsupportedError(f"a call whose arguments do not match `{procedure.name}` at {procedure.at}")
    rank = len(signature.result.dims) if signature.result else 0
    if procedure.has(ProcedureAttr.ELEMENTAL):
        rank = max((arg.rank for arg in args if arg and not isinstance(arg, ProcedureName)), default=0)
    return Invoke(procedure, tuple(args), signature.result.type if signature.result else NO_RESULT, rank)


def _accepts(dummy: Variable, actual: Actual | None, elemental: bool) -> bool:
    if actual is None:
        return dummy.has(Attr.OPTIONAL)
    if isinstance(actual, ProcedureName):
        return dummy.type.base == "procedure"
    last = actual.path[-1] if isinstance(actual, Ref) else None
    if dummy.has(Attr.ALLOCATABLE) and not (last and last.has(Attr.ALLOCATABLE)):
        return False
    if dummy.has(Attr.POINTER) and dummy.intent != "in" and last and not last.has(Attr.POINTER):
        return False
    derived = actual.type.derived
    if dummy.type.polymorphic and derived:
        derived = dummy.type.derived if dummy.type.derived in derived.lineage else None
    if (wanted := dummy.type.derived) and derived and derived is not wanted and _may_be_twins(wanted, derived):
        raise UnsupportedError(f"a generic procedure for the type `{derived.name}`, which is declared in two places,")
    same = (dummy.type.base, dummy.type.kind, dummy.type.derived) == (actual.type.base, actual.type.kind, derived)
    return (same or dummy.type.base == "any") and (elemental or len(dummy.dims) == actual.rank)


def _may_be_twins(a: DerivedType, b: DerivedType) -> bool:
    """Return whether two declarations may declare one type, as those of `sequence` and `bind(c)` types can."""
    return a.name == b.name and bool(a.attributes & b.attributes & {TypeAttr.SEQUENCE, TypeAttr.BIND})


def _resolve(lower: Lowering, name: str, candidates: Sequence[tuple[Procedure, Arguments]]) -> Invoke | None:
    """Return the call of the one specific procedure that takes its arguments, if there is one."""

    def fits(procedure: Procedure, arguments: Arguments, elemental: bool) -> bool:
        args, loose = _lined_up(lower, procedure, arguments), elemental and procedure.has(ProcedureAttr.ELEMENTAL)
        pairs = zip(procedure.signature.dummies, args or (), strict=False)
        return args is not None and all(_accepts(*pair, loose) for pair in pairs)

    for elemental in (False, True):
        found = {procedure: arguments for procedure, arguments in candidates if fits(procedure, arguments, elemental)}
        if len(found) > 1:
            choices = " and ".join(f"`{procedure.name}`" for procedure in found)
            raise lower.unsupported(f"the choice of the generic `{name}` between {choices}")
        if found:
            return _invoke(lower, *found.popitem())
    return None


def _resolve_generic(lower: Lowering, generic: Generic, arguments: Arguments) -> Invoke | None:
    outer = generic.outer
    own = [(specific, arguments) for specific in generic.specifics if not outer or specific not in outer.specifics]
    return _resolve(lower, generic.name, own) or (_resolve_generic(lower, outer, arguments) if outer else None)


def _bound(owner: Type, name: str) -> dict[str, Binding]:
    """Return the specific bindings behind a name in the declared type, by their own names."""
    bindings = owner.derived.bindings if owner.derived else {}
    return {name: bindings[name] for name in ((bindings[name].specifics or (name,)) if name in bindings else ())}


def _may_be_overridden(lower: Lowering, owner: Type, name: str) -> bool:
    if not (owner.polymorphic and owner.derived):
        return False
    program, binding = lower.scope.program, owner.derived.bindings[name]
    in_blocks = (lines for unit in program.units() for types in unit.block_types.values() for lines in types.values())
    if any("extends(" in lines[0].key and any(line.key == "contains" for line in lines) for lines in in_blocks):
        return True
    return any(heir.bindings[name] != binding for heir in program.extensions(owner.derived))


def _dispatched(lower: Lowering, call: Invoke, owner: Expr, name: str) -> Invoke:
    """Return a call of the binding `name`, as one that the object's type chooses if its declared type does not."""
    bindings = _bound(owner.type, name).items()
    specifics = [specific for specific, binding in bindings if binding.procedure is call.procedure]
    if not any(_may_be_overridden(lower, owner.type, specific) for specific in specifics):
        return call
    if len(specifics) > 1 or not isinstance(owner, Ref) or has_calls(owner):
        raise lower.unsupported(f"this call of `{name}`, which an extension overrides,")
    assert isinstance(call.procedure, Procedure)
    of, marks = Type("procedure", interface=call.procedure), frozenset({Attr.BINDING})
    return replace(call, procedure=Variable(specifics[0], of, attributes=marks), chooser=owner)


def _with_object(procedure: Procedure, passed: str | None, owner: Ref, arguments: Arguments) -> Arguments | None:
    """Return the arguments of a bound call by keyword, with the object for the dummy `passed`, if they fit."""
    others = [dummy.name for dummy in procedure.signature.dummies if dummy.name != passed]
    named: Arguments = [(key or other, arg) for (key, arg), other in zip(arguments, others, strict=False)]
    return ([(passed, owner), *named] if passed else named) if len(named) == len(arguments) else None


def invoke_bound(lower: Lowering, owner: Ref, name: str, nodes: Sequence[Argument]) -> Invoke:
    arguments, candidates = _arguments(lower, nodes), []
    for binding in _bound(owner.type, name).values():
        if (
            binding.procedure
            and (given := _with_object(binding.procedure, binding.passed, owner, arguments)) is not None
        ):
            candidates.append((binding.procedure, given))
    if resolved := _resolve(lower, name, candidates):
        return _dispatched(lower, resolved, owner, name)
    raise lower.unsupported(f"the component `{name}`")


def invoke_component(lower: Lowering, owner: Ref, pointer: Variable, nodes: Sequence[Argument], call: bool) -> Invoke:
    """Return a call through a procedure pointer that is a component."""
    arguments, interface = _arguments(lower, nodes), pointer.type.interface
    chooser, result = selected(owner, Part(pointer)), NO_RESULT if call else pointer.type.result
    if interface and not has_calls(owner):
        first = [dummy.name for dummy in interface.signature.dummies[:1] if not pointer.has(Attr.NOPASS)]
        if (given := _with_object(interface, pointer.passed or next(iter(first), None), owner, arguments)) is not None:
            return replace(_invoke(lower, interface, given), procedure=pointer, chooser=chooser)
    elif result and pointer.has(Attr.NOPASS) and not has_calls(owner):
        return Invoke(pointer, tuple(argument for _, argument in arguments), result, chooser=chooser)
    raise lower.unsupported(f"this call of the procedure pointer `{pointer.name}`")


def defined_operation(lower: Lowering, names: Sequence[str], operands: Sequence[Expr]) -> Invoke | None:
    """Return the call of the user's procedure for an operator or for `assignment(=)`, if there is one."""
    arguments: Arguments = [("", operand) for operand in operands]
    for name in names:
        generic = lower.scope.lookup(name)
        if isinstance(generic, Generic) and (resolved := _resolve_generic(lower, generic, arguments)):
            return resolved
        bound = [(binding, operand) for operand in operands for binding in _bound(operand.type, name).values()]
        if resolved := _resolve(lower, name, [(b.procedure, arguments) for b, _ in bound if b.procedure]):
            return _dispatched(lower, resolved, _passed_operand(resolved, bound), name)
    return None


def _passed_operand(call: Invoke, bound: Sequence[tuple[Binding, Expr]]) -> Expr:
    """Return the operand that is the object of a bound operator. `bound` pairs each operand with its bindings."""
    assert isinstance(call.procedure, Procedure)
    actuals = {dummy.name: actual for dummy, actual in zip(call.procedure.signature.dummies, call.args, strict=True)}
    own = [(binding, operand) for binding, operand in bound if binding.procedure is call.procedure]
    return next((operand for binding, operand in own if actuals.get(binding.passed or "") is operand), own[0][1])
