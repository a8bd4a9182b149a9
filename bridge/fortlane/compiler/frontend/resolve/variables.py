"""The variables and derived types that declarations describe."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, cast

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.syntax import parse_expression
from fortlane.compiler.frontend.read.text import NAME, bracketed, split
from fortlane.compiler.frontend.read.units import TYPE_WORDS
from fortlane.compiler.frontend.resolve.assumed_rank import DummyBounds
from fortlane.compiler.frontend.resolve.bit_patterns import typed_boz
from fortlane.compiler.frontend.resolve.constructors import constant_extents
from fortlane.compiler.frontend.resolve.data_statements import data_value
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.frontend.resolve.specifications import Declared, Specification, TypeText, split_type
from fortlane.compiler.ir import (
    INTEGER,
    Attr,
    Binding,
    Const,
    DerivedType,
    Dim,
    Generic,
    Procedure,
    ProcedureAttr,
    Type,
    TypeAttr,
    Variable,
)
from fortlane.compiler.ir.entities import Base, Storage
from fortlane.compiler.ir.fold import ONE, constant_bounds, fold, integer
from fortlane.errors import Location, UnsupportedError

if TYPE_CHECKING:
    from fortlane.compiler.frontend.resolve.scope import Scope


def make_type(scope: Scope, spelt: TypeText, at: Location, length: str = "") -> Type:
    dialect, lower, word = scope.dialect, Lowering(scope, at), spelt.word
    if word == "procedure" and re.match(rf"({TYPE_WORDS})($|[(*])", spelt.parameters, re.IGNORECASE):
        return Type("procedure", result=make_type(scope, split_type(spelt.parameters)[0], at))
    if word == "procedure":
        named = scope.lookup(spelt.parameters.lower()) if spelt.parameters else None
        named = scope.specific(spelt.parameters.lower()) if isinstance(named, Generic) else named
        named = named.type.interface if isinstance(named, Variable) else named
        return Type("procedure", interface=named if isinstance(named, Procedure) else None)
    if word in ("type", "class"):
        if spelt.parameters == "*":
            return Type("any", polymorphic=word == "class")
        if spelt.parameters.lower() == "c_ptr" and not scope.has_type("c_ptr"):
            return Type("c_ptr", 8)
        if word == "type" and re.match(rf"({TYPE_WORDS})($|[(*])", spelt.parameters, re.IGNORECASE):
            return make_type(scope, split_type(spelt.parameters)[0], at, length)
        if "(" in spelt.parameters:
            raise UnsupportedError(f"the parameterised type `{spelt.parameters}`", at)
        return Type("derived", derived=scope.derived_type(spelt.parameters.lower()), polymorphic=word == "class")
    if word == "unsigned":
        raise UnsupportedError("the type `unsigned`", at)
    parameters = {}
    for position, text in zip(
        ("len", "kind") if word == "character" else ("kind",), split(spelt.parameters), strict=False
    ):
        keyword = re.match(r"(len|kind)=", text, re.IGNORECASE)
        parameters[keyword[1].lower() if keyword else position] = text[keyword.end() if keyword else 0 :]
    stated = lower.constant(parameters["kind"]) if parameters.get("kind") else None
    if word == "character":
        text = length or spelt.star or parameters.get("len") or "1"
        if text in ("*", ":"):
            return Type("character", stated or 1, cast(Literal["*", ":"], text))
        count = integer(value := fold(lower(text)))
        return Type("character", stated or 1, value if count is None else Const(max(count, 0)))
    base = cast(Base, {"doubleprecision": "real", "doublecomplex": "complex", "byte": "integer"}.get(word, word))
    if size := length or spelt.star or ("1" if word == "byte" else ""):
        stated = int(size) // (2 if base == "complex" else 1)
    return Type(base, dialect.promoted(base, stated or dialect.default_kind("double" if "double" in word else base)))


def _dims(text: str, deferred: bool, lower: Lowering) -> Iterator[Dim]:
    for dimension in filter(None, split(":" if text == ".." else text)):
        *start, end = split(dimension, ":")
        first = fold(lower(start[0])) if start and start[0] else ONE
        if not end:
            yield Dim() if deferred else Dim(first)
        else:
            yield Dim(first, assumed_size=True) if end == "*" else Dim(first, fold(lower(end)))


def _is_called(scope: Scope, name: str, declared: Declared) -> bool:
    """Return whether a dummy is used as a procedure, without saying `external`."""
    if declared.dims or declared.intent or (declared.type and declared.type.word in ("character", "procedure")):
        return False
    use = re.compile(rf"(?:^|\))call{re.escape(name)}(?:\(|$)|[-+*/=(,.<>]{re.escape(name)}\([^:]*?\)")
    return any(name in statement.key and use.search(statement.key) for statement in scope.unit.statements)


def make_variable(
    scope: Scope, name: str, declared: Declared, interface: Procedure | None = None, component: bool = False
) -> Variable:
    if declared.problem:
        raise UnsupportedError(f"the declaration of `{name}` ({declared.problem})", declared.at)
    storage, owner = _storage(scope, name, declared)
    if component:
        storage, owner = "component", ""
    attributes = set(declared.attributes)
    lower = (DummyBounds if storage in ("dummy", "result") else Lowering)(scope, declared.at)
    try:
        if interface or Attr.EXTERNAL in attributes or (storage == "dummy" and _is_called(scope, name, declared)):
            stated = declared.type if Attr.POINTER in attributes else None
            result = make_type(scope, stated, declared.at, declared.length) if stated else None
            kind = Type("procedure", interface=interface, result=result)
        else:
            spelt = declared.type or (scope.header.type if name == scope.header.result and not component else None)
            spelt = spelt or scope.implicit_type(name)
            if spelt is None:
                raise UnsupportedError(f"`{name}`, which is not declared")
            is_class = spelt.parameters.lower() == "ieee_class_type" and not scope.has_type("ieee_class_type")
            kind = INTEGER if is_class and storage == "local" else make_type(scope, spelt, declared.at, declared.length)
        dims = tuple(_dims(declared.dims, bool(attributes & {Attr.ALLOCATABLE, Attr.POINTER}), lower))
    except UnsupportedError as error:
        raise UnsupportedError(error.cause, error.at or declared.at) from None
    attributes.update([Attr.ASSUMED_RANK] * (declared.dims == ".."))
    attributes.update([Attr.SIZED_BY_RANK] * (isinstance(lower, DummyBounds) and lower.has_asked))
    made = Variable(
        name, kind, dims, storage, owner, intent=cast(Any, declared.intent), at=declared.at, passed=declared.passed
    )
    if storage == "local" and Attr.PARAMETER not in attributes and _is_saved(scope, made, attributes):
        attributes.add(Attr.SAVE)
    if storage == "module" and not scope.is_public(name):
        attributes.add(Attr.PRIVATE)
    if storage != "module" and not component and name in scope.listed_within:
        attributes.add(Attr.IN_NAMELIST)
    return _initialised(scope, replace(made, attributes=frozenset(attributes)), declared)


def _storage(scope: Scope, name: str, declared: Declared) -> tuple[Storage, str]:
    if declared.common is not None:
        return "common", declared.common
    if name in scope.dummies:
        return "dummy", ""
    if name in scope.results:
        return "result", ""
    return ("module", scope.unit.full_name) if scope.unit.is_module and scope.construct is None else ("local", "")


def _is_saved(scope: Scope, variable: Variable, attributes: set[Attr]) -> bool:
    automatic = any(dim.upper is not None for dim in variable.dims) and constant_bounds(variable) is None
    by_flag = scope.dialect.saves_locals and ProcedureAttr.RECURSIVE not in scope.header.prefixes
    by_statement = "save" in scope.specification.defaults
    return Attr.INITIALISED in attributes or (not automatic and (by_flag or by_statement))


def _initialised(scope: Scope, variable: Variable, declared: Declared) -> Variable:
    """Return a variable with its initial value. If that cannot be read, only Attr.INITIALISED tells of it."""
    lower = Lowering(scope, declared.at)

    def bounds_of(name: str) -> list[tuple[int, int]]:
        dims = tuple(_dims(scope.specification.names[name].dims, False, lower))
        if (bounds := constant_bounds(replace(variable, dims=dims))) is None:
            raise lower.unsupported(f"the bounds of `{name}`")
        return bounds

    try:
        if not declared.initial:
            return replace(
                variable, initial=data_value(scope, variable, bounds_of) if variable.has(Attr.IN_DATA) else None
            )
        if variable.storage != "component":
            scope.entities[variable.name] = variable  # for `huge(x)` in the value of x
        value = typed_boz(lower.or_boz(parse_expression(declared.initial)), variable.type)
    except UnsupportedError:
        return variable
    if variable.type.length == "*":
        variable = replace(variable, type=value.type)
    if variable.dims and variable.dims[0].assumed_size:  # a constant that takes the shape of its value
        extents, lowers = constant_extents(value), [integer(dim.lower) for dim in variable.dims]
        if not extents or len(extents) != len(lowers) or None in lowers:
            return variable
        pairs = zip(cast(list[int], lowers), extents, strict=True)
        variable = replace(variable, dims=tuple(Dim(Const(first), Const(first + size - 1)) for first, size in pairs))
    return replace(variable, initial=value)


def make_derived_type(scope: Scope, name: str, definition: list[Statement]) -> DerivedType:
    header, *rest = definition
    cut = next((place for place, statement in enumerate(rest) if statement.key == "contains"), len(rest))
    fields, bound = rest[:cut], rest[cut + 1 :]
    words = {bracketed(word)[0]: bracketed(word)[1] for word in split(header.key.partition("::")[0])[1:]}
    attributes = {word for word in (TypeAttr.BIND, TypeAttr.ABSTRACT) if word in words}
    attributes.update([TypeAttr.SEQUENCE] if any(statement.key == "sequence" for statement in fields) else [])
    attributes.update(
        TypeAttr.HAS_FINAL if statement.key.startswith("final") else TypeAttr.HAS_BINDINGS for statement in bound
    )
    module = scope.unit.name if scope.unit.kind == "module" else ""
    attributes.update([TypeAttr.PRIVATE] if module and not scope.is_public(name) else [])

    def components() -> tuple[Variable, ...]:
        specification = Specification(fields)
        for declared in specification.names.values():
            if "private" in specification.defaults and Attr.PUBLIC not in declared.attributes:
                declared.attributes.add(Attr.PRIVATE)
        return tuple(_component(scope, *item) for item in specification.names.items())

    parent = scope.derived_type(words["extends"]) if "extends" in words else None
    return DerivedType(
        name, module, header.at, parent, frozenset(attributes), components, lambda: _bindings(scope, bound, parent)
    )


def _component(scope: Scope, name: str, declared: Declared) -> Variable:
    """Return a component of a type. One that cannot be read is marked, and spoils only what refers to it."""
    try:
        return make_variable(scope, name, declared, component=True)
    except UnsupportedError:
        attributes = frozenset({Attr.UNREADABLE, *declared.attributes})
        return Variable(name, Type("any"), storage="component", attributes=attributes, at=declared.at)


def _bindings(scope: Scope, statements: list[Statement], parent: DerivedType | None) -> dict[str, Binding]:
    bindings: dict[str, Binding] = {}
    hidden = any(statement.key == "private" for statement in statements)
    for statement in statements:
        parts = re.fullmatch(rf"(procedure|generic)(?:\(({NAME})\))?(?:(.*)::)?(.+)", statement.key)
        if parts is None:
            continue
        words = {bracketed(word)[0]: bracketed(word)[1] for word in split(parts[3] or "")}
        private = "private" in words or (hidden and "public" not in words)
        if parts[1] == "generic":
            name, _, listed = parts[4].rpartition("=>")
            earlier = bindings.get(name) or (parent.bindings.get(name) if parent else None)  # which this extends
            bindings[name] = Binding(None, None, (*(earlier.specifics if earlier else ()), *split(listed)), private)
            continue
        for item in split(parts[4]):
            name, _, target = item.partition("=>")
            procedure = scope.specific(parts[2] or target or name)
            dummies = (
                [] if procedure.has(ProcedureAttr.SOURCELESS) else scope.program.scope_of(procedure).header.dummies
            )
            passed = None if "nopass" in words else words.get("pass") or next(iter(dummies), None)
            bindings[name] = Binding(procedure, passed, (), private)
    return bindings
