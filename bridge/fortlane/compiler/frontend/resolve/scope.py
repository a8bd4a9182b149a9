"""What each name means in one program unit or `block`: declared here, used from a module, or the host's."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import NAME, is_assignment, names_in
from fortlane.compiler.frontend.read.units import BLOCK, END_BLOCK, Interface, Unit
from fortlane.compiler.frontend.resolve.headers import ALTERNATE_RETURN, Header, entry_points, read_header
from fortlane.compiler.frontend.resolve.specifications import Declared, Specification, TypeText, is_specification
from fortlane.compiler.frontend.resolve.standard_modules import (
    STANDARD_MODULES,
    depends_on_release,
    integer_constant,
    may_declare,
)
from fortlane.compiler.frontend.resolve.variables import make_derived_type, make_type, make_variable
from fortlane.compiler.ir import (
    INTEGER,
    Attr,
    DerivedType,
    Entity,
    Generic,
    Procedure,
    ProcedureAttr,
    Signature,
    Type,
    Variable,
)
from fortlane.errors import Location, UnsupportedError

if TYPE_CHECKING:
    from fortlane.compiler.frontend.resolve.program import Program

# Said of a name that may be declared elsewhere.
_PASSING_MENTIONS = {Attr.PUBLIC, Attr.PRIVATE, Attr.VOLATILE, Attr.ASYNCHRONOUS, Attr.IN_NAMELIST}


def _doubtful(name: str) -> UnsupportedError:
    """Return the error for a name that gfortran, unlike the standard, may not share with an internal procedure."""
    return UnsupportedError(f"the undeclared `{name}`, which the host uses only in a `block` or as an implied index,")


class Scope:
    """The names of a unit, or of a construct within its `host`.

    `construct` holds the declarations of the `block` that starts at `opener`. It is empty for any other construct.
    """

    def __init__(
        self,
        program: Program,
        unit: Unit,
        host: Scope | None,
        construct: Sequence[Statement] | None = None,
        opener: Statement | None = None,
    ) -> None:
        self.program, self.unit, self.host, self.construct, self.opener = program, unit, host, construct, opener
        self.dialect = unit.source.dialect
        self.unreadable: dict[str, str] = {}  # the associate names whose types are not known, each with the reason
        # Of a unit, once its body is lowered: the scope of each statement within a construct.
        self.inner_scopes: dict[Statement, Scope] = {}
        self.is_lowered = False
        self.entities: dict[str, Entity | None] = {}
        # A module is reached by as many routes as there are chains of `use`, so each answer is kept.
        self._find_type: Callable[[str], DerivedType | None] = cache(self._search_type)
        self._unknown_source: Callable[[str], str] = cache(self._search_unknown_source)
        self._resolving: set[str] = set()
        self._only_in_blocks: set[str] = set()  # the implicitly typed variables that nothing else has used so far
        self._prebuilt_sources: dict[str, str] = {}

    def nested(self, declarations: Sequence[Statement] = (), opener: Statement | None = None) -> Scope:
        return Scope(self.program, self.unit, self, declarations, opener)

    def at(self, statement: Statement) -> Scope:
        """Return the innermost scope that holds one of this unit's statements."""
        return self.inner_scopes.get(statement, self)

    @property
    def _is_unit(self) -> bool:
        return self.construct is None

    @cached_property
    def _definitions(self) -> dict[str, list[Statement]]:
        """The derived types that are defined here."""
        if self._is_unit:
            return self.unit.types
        return self.unit.block_types.get(self.opener, {}) if self.opener else {}

    @cached_property
    def _interfaces(self) -> list[Interface]:
        return [face for face in self.unit.interfaces if face.block is self.opener and (self._is_unit or face.block)]

    @cached_property
    def listed_within(self) -> frozenset[str]:
        """The names that a namelist of an internal procedure holds."""
        inner = (self.program.scope(child).specification for child in self.unit.children if self._is_unit)
        return frozenset(
            name for part in inner for name, said in part.names.items() if Attr.IN_NAMELIST in said.attributes
        )

    def names_in_declarations(self) -> Iterator[str]:
        """Yield the names in the bounds, lengths and kinds that are declared here."""
        declared = self.specification.names.values()
        types = [spelt for spelt in (self.header.type, *(said.type for said in declared)) if spelt]
        texts = [text for said in declared for text in (said.dims, said.length)]
        for text in (*texts, *(text for spelt in types for text in (spelt.parameters, spelt.star))):
            yield from names_in(text)

    @cached_property
    def header(self) -> Header:
        if self.construct is not None:
            return Header()
        return self._interface.header if self._interface else read_header(self.unit)

    @cached_property
    def _interface(self) -> Scope | None:
        """For a body that starts with `module procedure`, the scope of the interface that declares its dummies."""
        described = self.program.interface_of(self.unit) if self._is_unit and self.unit.kind == "procedure" else None
        return self.program.scope(described) if described else None

    @cached_property
    def entry_points(self) -> dict[str, Unit]:
        return {entry.name: entry for entry in entry_points(self.unit)} if self._is_unit else {}

    @cached_property
    def _headers(self) -> list[Header]:
        return [self.header, *map(read_header, self.entry_points.values())]

    @cached_property
    def dummies(self) -> frozenset[str]:
        """The names of the dummies of the unit and of its ENTRY points."""
        return frozenset(name for header in self._headers for name in header.dummies)

    @cached_property
    def results(self) -> frozenset[str]:
        """The names of the results of the unit and of its ENTRY points, which all share their storage."""
        return frozenset(header.result for header in self._headers if header.result)

    @cached_property
    def specification(self) -> Specification:
        if self.construct is not None:
            return Specification(self.construct)
        own, depth = [], 0
        for statement in self.unit.statements:
            if BLOCK.fullmatch(statement.key) or END_BLOCK.fullmatch(statement.key):
                depth += 1 if BLOCK.fullmatch(statement.key) else -1
            elif not depth and is_specification(statement):
                own.append(statement)
        specification = Specification(own)
        is_closed = self.unit.kind == "module" and self.dialect.enabled("module-private")
        if is_closed and "public" not in specification.defaults:
            specification.defaults.add("private")
        if self._interface:
            stated = self._interface.specification.names
            specification.names.update((name, stated[name]) for name in self.header.dummies if name in stated)
        return specification

    @cached_property
    def _procedures(self) -> dict[str, Unit]:
        described = (body for interface in self._interfaces for body in interface.bodies)
        # The name of a separate module procedure belongs to the scope of its interface.
        defined = (unit for unit in self.unit.children if self._is_unit and not self.program.interface_of(unit))
        return {unit.name: unit for unit in (*described, *defined)}

    @cached_property
    def _callable(self) -> dict[str, Unit]:
        """The procedures, with the ENTRY points of those of a module."""
        hosted = map(self.program.scope, self.unit.children if self._is_unit and self.unit.is_module else ())
        return {name: entry for scope in hosted for name, entry in scope.entry_points.items()} | self._procedures

    def data_names(self) -> list[str]:
        """Return the names that are declared here, less those of types, generics and contained procedures."""
        others = {
            *self.unit.types,
            *(named.name for named in self.unit.children),
            *(face.name for face in self.unit.interfaces),
        }
        return [name for name in self.names() if name not in others]

    def names(self) -> list[str]:
        """Return the names that are declared here."""
        declared = [name for name in self.specification.names if self._declares(name)]
        generics = [interface.name for interface in self.unit.interfaces if interface.name.isidentifier()]
        return list(dict.fromkeys([*declared, *self.unit.types, *self._procedures, *generics]))

    def is_public(self, name: str) -> bool:
        attributes = set[str](self.specification.names[name].attributes) if name in self.specification.names else set()
        if name in self.unit.types:
            attributes.update(re.split("[,:]", self.unit.types[name][0].key)[:-1])
        return "public" in attributes or not ("private" in attributes or "private" in self.specification.defaults)

    def signature(self, unit: Unit) -> Signature:
        """Return the signature of this scope's unit, or of another way into it."""
        header, at = read_header(unit) if unit.main else self.header, unit.header.at
        if "*" in header.dummies:
            raise UnsupportedError("an alternate return", at)
        dummies = tuple(self.variable(name, at) for name in header.dummies)
        if header.result == ALTERNATE_RETURN:
            return Signature(dummies, self.alternate_return)
        return Signature(dummies, self.variable(header.result, at) if header.result else None)

    @cached_property
    def alternate_return(self) -> Variable:
        """The number of the alternate return that a call takes, or 0."""
        return Variable("alternate_return", INTEGER, storage="result", at=self.unit.header.at)

    def common(self, block: str) -> tuple[Variable, ...]:
        return tuple(self.variable(name, self.unit.header.at) for name in self.specification.commons[block])

    def lookup(self, name: str) -> Entity | None:
        """Return what a name means here, or None if it is undeclared: an intrinsic, an external or implicitly typed."""
        found = self.lookup_here(name)
        if self.host is None or not (isinstance(found, Generic) or (found is None and not self._declares(name))):
            return found
        if self._is_unit and name in self.host._only_in_blocks:
            raise _doubtful(name)
        outer = self.host.lookup(name)
        if isinstance(found, Generic):
            if not isinstance(outer, Generic):
                return found
            return replace(found, specifics=tuple(dict.fromkeys((*found.specifics, *outer.specifics))), outer=outer)
        if isinstance(outer, Variable | Procedure) and (module := self._prebuilt_source(name)):
            raise UnsupportedError(f"`{name}`, which comes from module `{module}`, whose source is not listed")
        return outer

    def find(self, name: str) -> Entity | None:
        """Return what `lookup` does, or None if the name cannot be resolved."""
        try:
            return self.lookup(name)
        except UnsupportedError:
            return None

    def assigns_scalar(self, statement: Statement) -> bool:
        """Return whether a statement assigns to a whole variable that is not declared here as an array."""
        name = re.match(rf"({NAME})=", statement.key)
        declared = name and self.specification.names.get(name[1])
        return bool(name) and is_assignment(statement.key) and not (declared and declared.dims)

    def prebuilt_source(self, name: str) -> str:
        """Return the module without source from which this scope or a host takes a name, or an empty string."""
        if self._declares(name):
            return ""
        return self._prebuilt_source(name) or (self.host.prebuilt_source(name) if self.host else "")

    def _prebuilt_source(self, name: str) -> str:
        if name not in self._prebuilt_sources:
            self._prebuilt_sources[name] = ""
            for module, theirs in self._routes(name):
                if scope := self.program.modules.get(module):
                    found = scope._prebuilt_source(theirs) if scope.is_public(theirs) else ""
                else:
                    prebuilt = None if module in STANDARD_MODULES else self.program.prebuilt(module, self.dialect)
                    found = module if prebuilt and theirs in prebuilt.names else ""
                self._prebuilt_sources[name] = self._prebuilt_sources[name] or found
        return self._prebuilt_sources[name]

    def lookup_here(self, name: str) -> Entity | None:
        if name in self.unreadable:
            raise UnsupportedError(self.unreadable[name])
        if name not in self.entities:
            if name in self._resolving:
                raise UnsupportedError(f"`{name}`, whose declaration refers to itself", self.unit.header.at)
            self._resolving.add(name)
            try:
                self.entities[name] = self._own(name) or next(iter(self._used(name)), None) or self._mentioned(name)
            finally:
                self._resolving.discard(name)
        return self.entities[name]

    def type_of(self, name: str, at: Location) -> Type:
        """Return the type that a variable of this name has here. Unlike `variable`, it declares none."""
        found = self.lookup(name)
        return found.type if isinstance(found, Variable) else self.type_by_letter(name, at)

    def type_by_letter(self, name: str, at: Location) -> Type:
        """Return the type that the implicit rules give a name."""
        if (spelt := self.implicit_type(name)) is None:
            raise UnsupportedError(f"`{name}`, which is not declared", at)
        return self.make_type(spelt, at)

    def make_type(self, spelt: TypeText, at: Location) -> Type:
        return make_type(self, spelt, at)

    def _mentioned(self, name: str) -> Variable | None:
        """Return the implicitly typed variable of a module that only a statement such as `public` declares."""
        is_module = self._is_unit and self.unit.kind == "module"
        if not is_module or "(" in name or name not in self.specification.names or self._declares(name):
            return None
        if self.implicit_type(name) is None or self._unknown_source(name):
            return None
        return make_variable(self, name, self.specification.names[name])

    def _is_implicit_variable(self, name: str) -> bool:
        """Return whether a host has an undeclared variable of this name, which its body may not have reached yet."""
        if self.unit.is_module:
            return False
        if name in self.specification.names or self.is_lowered:
            return name in self.specification.names
        return any(name in names_in(statement.text) for statement in self.unit.statements)

    @cached_property
    def _implied_indices(self) -> frozenset[str]:
        """The names that may be the index of an implied loop or of `do concurrent` here."""
        # That of an initial value is certain to be its own.
        keys = (
            statement.key
            for statement in self.unit.statements
            if statement.key.startswith("data") or not is_specification(statement)
        )
        loops = (key for key in keys if re.search(r"^data|\[|\(/|concurrent\(|forall\(|/\(", key))
        return frozenset(name for key in loops for name in re.findall(rf"(?:[(,]|::)({NAME})=(?!=)", key))

    def variable(self, name: str, at: Location) -> Variable:
        """Return the variable of that name, and declare it implicitly if need be."""
        owner, is_in_block = self, False
        while owner.construct is not None and owner.host:
            owner, is_in_block = owner.host, is_in_block or owner.opener is not None
        is_new = owner.entities.get(name) is None
        found = self._variable(name, at)
        if owner.entities.get(name) is found:
            if not is_in_block:
                owner._only_in_blocks.discard(name)
            elif is_new and name not in owner.specification.names and not owner._declares(name):
                owner._only_in_blocks.update([name] if found.storage == "local" else [])
        return found

    def _variable(self, name: str, at: Location) -> Variable:
        found = self.lookup(name)
        if isinstance(found, Variable):
            return found
        if found is not None:
            raise UnsupportedError(f"`{name}` as a variable", at)
        if self.construct is not None and self.host:
            return self.host._variable(name, at)
        if source := self._unknown_source(name):
            is_intrinsic = any(source == f"module `{module}`" for module in STANDARD_MODULES)
            origin = (
                f"of the intrinsic {source}"
                if is_intrinsic
                else f"which may come from {source}, whose source is not listed"
            )
            raise UnsupportedError(f"`{name}`, {origin}", at)
        if any(scope._declares(name) for scope in (self, self.host) if scope):
            raise UnsupportedError(f"the intrinsic `{name}` as an argument", at)
        if self.host and self.unit in self.host.unit.children:
            if self.host._is_implicit_variable(name):
                return self.host.variable(name, at)
            if name in self.host._implied_indices and self.implicit_type(name):
                raise _doubtful(name)
        made = self.entities[name] = make_variable(self, name, self.specification.names.get(name) or Declared(at))
        return made

    def _declares(self, name: str) -> bool:
        declared = self.specification.names.get(name)
        if declared is None:
            return name in self.dummies or name in self.results
        said = declared.type or declared.dims or declared.common is not None or declared.problem
        return bool(said or declared.attributes - _PASSING_MENTIONS or name in self.dummies)

    def _own(self, name: str) -> Entity | None:
        if self._interface and (name in self.dummies or name in self.results):
            return self._interface.variable(name, self.unit.header.at)
        if any(interface.name == name for interface in self._interfaces):
            return self._generic(name)
        if name in self._definitions:
            return self.derived_type(name)
        declared = self.specification.names.get(name) or Declared(self.unit.header.at)
        if name in self._callable:
            if name in self.dummies or Attr.POINTER in declared.attributes:
                return make_variable(self, name, declared, self.program.procedure(self._callable[name]))
            return self.specific(name)
        if not self._declares(name) or Attr.INTRINSIC in declared.attributes:
            return None
        external = Attr.EXTERNAL in declared.attributes or (declared.type and declared.type.word == "procedure")
        if external and name not in self.dummies and Attr.POINTER not in declared.attributes:
            model = (
                self.lookup(declared.type.parameters.lower()) if declared.type and declared.type.parameters else None
            )
            return self.program.external(name, declared.at, model if isinstance(model, Procedure) else None)
        return make_variable(self, name, declared)

    def specific(self, name: str) -> Procedure:
        """Return the procedure with a specific name, even where a generic has that name too."""
        unit = self._callable.get(name)
        if unit is None:
            found = next(iter(self._used(name)), None) or (self.host.lookup(name) if self.host else None)
            if isinstance(found, Generic):
                found = next((specific for specific in found.specifics if specific.name == name), None)
            return found if isinstance(found, Procedure) else self.program.external(name, self.unit.header.at)
        abstract = any(face.abstract and unit in face.bodies for face in self._interfaces)
        # An external with the name of such a procedure is another one.
        bound = read_header(unit).prefixes & {ProcedureAttr.BIND, ProcedureAttr.MODULE}
        is_described = (unit.main or unit) not in self.unit.children
        if is_described and not abstract and not bound and self.program.external_unit(name):
            return self.program.external(name, unit.header.at, self.program.procedure(unit))
        return self.program.procedure(self.program.definition_of(unit) or unit)

    def _generic(self, name: str) -> Generic:
        blocks = [interface for interface in self._interfaces if interface.name == name]
        listed = [specific for block in blocks for specific in block.specifics]
        used = [specific for other in self._used(name) if isinstance(other, Generic) for specific in other.specifics]
        module = self.unit.name if self.unit.kind == "module" else ""
        return Generic(name, module, blocks[0].header.at, tuple(dict.fromkeys((*map(self.specific, listed), *used))))

    def _routes(self, name: str) -> list[tuple[str, str]]:
        """Return the modules that a name may come from, and its name in each."""
        uses = self.specification.uses
        routes = [(use.module, use.renames[name]) for use in uses if name in use.renames]
        renamed = {use.module for use in uses for local, theirs in use.renames.items() if theirs == name != local}
        return routes + [(use.module, name) for use in uses if not use.only and use.module not in renamed]

    def _used(self, name: str) -> list[Entity]:
        found: list[Entity | None] = []
        for module, theirs in self._routes(name):
            if module in self.program.modules:
                scope = self.program.modules[module]
                found.append(scope.lookup_here(theirs) if scope.is_public(theirs) else None)
                if found[-1] is None and theirs != name and not scope._unknown_source(theirs):
                    raise UnsupportedError(f"`{name}`, which is another name for `{theirs}` of module `{module}`")
            elif module in STANDARD_MODULES and not depends_on_release(module, theirs):
                found.append(STANDARD_MODULES[module].get(theirs))
            elif (prebuilt := self.program.prebuilt(module, self.dialect)) and theirs in prebuilt.integers:
                found.append(integer_constant(module, theirs, *prebuilt.integers[theirs]))
        generics = [entity for entity in found if isinstance(entity, Generic)]
        if len(set(generics)) > 1:
            merged = dict.fromkeys(specific for generic in generics for specific in generic.specifics)
            return [Generic(name, generics[0].module, generics[0].at, tuple(merged))]
        return [entity for entity in found if entity is not None]

    def _search_unknown_source(self, name: str) -> str:
        """Return a module or include file that cannot be read and may declare a name, or an empty string."""
        if unread := self.specification.unread:
            return f"`{unread.text}`"
        for module, theirs in self._routes(name):
            if module in self.program.modules:
                scope = self.program.modules[module]
                if scope.is_public(theirs) and (source := scope._unknown_source(theirs)):
                    return source
            elif self._may_declare(module, theirs):
                return f"module `{module}`"
        if self.host:
            return self.host._unknown_source(name)
        return f"module `{self.unit.ancestors[-1]}`" if self.unit.ancestors else ""

    def _may_declare(self, sourceless: str, name: str) -> bool:
        if sourceless in STANDARD_MODULES:
            return may_declare(sourceless, name)
        prebuilt = self.program.prebuilt(sourceless, self.dialect)
        return prebuilt is None or name in prebuilt.names

    def derived_type(self, name: str) -> DerivedType:
        """Return the type of that name, even where a generic has that name too."""
        found = self._find_type(name)
        if found is None:
            is_intrinsic = any(may_declare(module, name) for module in STANDARD_MODULES)
            raise UnsupportedError(f"the type `{name}`" + ("" if is_intrinsic else ", whose source is not listed"))
        return found

    def has_type(self, name: str) -> bool:
        return self._find_type(name) is not None

    def _search_type(self, name: str) -> DerivedType | None:
        if name in self._definitions:
            return make_derived_type(self, name, self._definitions[name])
        for module, theirs in self._routes(name):
            scope = self.program.modules.get(module)
            if scope and scope.is_public(theirs) and (found := scope._find_type(theirs)):
                return found
            if (found := self.program.mpi_handles.get(theirs)) and found.module == module:
                return found
        return self.host._find_type(name) if self.host else None

    def implicit_type(self, name: str) -> TypeText | None:
        if name[0] in self.specification.implicit:
            return self.specification.implicit[name[0]]
        described = self.unit.parent is not None and self.unit not in self.unit.parent.children
        if self.host and (self.construct is not None or not (described or self.unit.is_module)):
            return self.host.implicit_type(name)
        return TypeText("integer" if name[0] in "ijklmn" else "real")
