"""What each name means in one program unit or `block`: declared here, used from a module, or the host's."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from fortlane.errors import Location, UnsupportedError
from fortlane.ir import DerivedType, Entity, Generic, Procedure, Signature, Variable
from fortlane.read.index import Unit
from fortlane.read.scan import Statement
from fortlane.resolve.declarations import Declared, Specification, TypeText, is_specification
from fortlane.resolve.headers import Header, read_header
from fortlane.resolve.standard_modules import STANDARD_MODULES, integer_constant
from fortlane.resolve.variables import make_derived_type, make_variable

if TYPE_CHECKING:
    from fortlane.resolve.program import Program

# Said of a name that may be declared elsewhere.
_PASSING_MENTIONS = {"public", "private", "volatile", "asynchronous", "listed"}


class Scope:
    """`construct` holds the declarations of a `block`; for `associate` and the like it is empty."""

    def __init__(
        self, program: Program, unit: Unit, host: Scope | None, construct: Sequence[Statement] | None = None
    ) -> None:
        self.program, self.unit, self.host, self.construct = program, unit, host, construct
        self.entities: dict[str, Entity | None] = {}
        # A module is reached by as many routes as there are chains of `use`, so each answer is kept.
        self._types: dict[str, DerivedType | None] = {}
        self._unknown_sources: dict[str, str] = {}
        self._resolving: set[str] = set()

    def nested(self, declarations: Sequence[Statement] = ()) -> Scope:
        return Scope(self.program, self.unit, self, declarations)

    @cached_property
    def header(self) -> Header:
        return read_header(self.unit) if self.construct is None else Header()

    @cached_property
    def specification(self) -> Specification:
        if self.construct is not None:
            return Specification(self.construct)
        own, depth = [], 0
        for statement in self.unit.statements:
            if re.fullmatch(r"(\w+:)?block|endblock\w*", statement.key):
                depth += -1 if statement.key.startswith("endblock") else 1
            elif not depth and is_specification(statement):
                own.append(statement)
        specification = Specification(own)
        is_closed = self.unit.kind == "module" and self.program.dialect.enabled("module-private")
        if is_closed and "public" not in specification.defaults:
            specification.defaults.add("private")
        return specification

    @cached_property
    def _procedures(self) -> dict[str, Unit]:
        if self.construct is not None:
            return {}
        described = (body for interface in self.unit.interfaces for body in interface.bodies)
        return {unit.name: unit for unit in (*described, *self.unit.children)}

    def names(self) -> list[str]:
        """The names that are declared here."""
        declared = [name for name in self.specification.names if self._declares(name)]
        generics = [interface.name for interface in self.unit.interfaces if interface.name.isidentifier()]
        return list(dict.fromkeys([*declared, *self.unit.types, *self._procedures, *generics]))

    def is_public(self, name: str) -> bool:
        attributes = set(self.specification.names[name].attributes) if name in self.specification.names else set()
        if name in self.unit.types:
            attributes.update(re.split("[,:]", self.unit.types[name][0].key)[:-1])
        return "public" in attributes or not ("private" in attributes or "private" in self.specification.defaults)

    def signature(self) -> Signature:
        if "*" in self.header.dummies:
            raise UnsupportedError("an alternate return", self.unit.header.at)
        at, result = self.unit.header.at, self.header.result
        dummies = tuple(self.variable(name, at) for name in self.header.dummies)
        return Signature(dummies, self.variable(result, at) if result else None)

    def common(self, block: str) -> tuple[Variable, ...]:
        return tuple(self.variable(name, self.unit.header.at) for name in self.specification.commons[block])

    def lookup(self, name: str) -> Entity | None:
        """None if nothing declares the name, so that it is an intrinsic, an external or implicitly typed."""
        found = self.lookup_here(name)
        if found is None and self.host and not self._declares(name):
            return self.host.lookup(name)
        return found

    def lookup_here(self, name: str) -> Entity | None:
        if name not in self.entities:
            if name in self._resolving:
                raise UnsupportedError(f"`{name}`, whose declaration refers to itself", self.unit.header.at)
            self._resolving.add(name)
            try:
                self.entities[name] = self._own(name) or next(iter(self._used(name)), None)
            finally:
                self._resolving.discard(name)
        return self.entities[name]

    def variable(self, name: str, at: Location) -> Variable:
        """The variable of that name, typed implicitly if need be."""
        found = self.lookup(name)
        if isinstance(found, Variable):
            return found
        if found is not None:
            raise UnsupportedError(f"`{name}` as a variable", at)
        if self.construct is not None and self.host:
            return self.host.variable(name, at)
        if source := self._unknown_source(name):
            raise UnsupportedError(f"`{name}`, which may come from {source}, whose source is not listed", at)
        made = self.entities[name] = make_variable(self, name, Declared(at))
        return made

    def _declares(self, name: str) -> bool:
        declared = self.specification.names.get(name)
        if declared is None:
            return name in self.header.dummies or name == self.header.result
        said = declared.type or declared.dims or declared.common is not None or declared.problem
        return bool(said or declared.attributes - _PASSING_MENTIONS or name in self.header.dummies)

    def _own(self, name: str) -> Entity | None:
        if self.construct is None:
            if any(interface.name == name for interface in self.unit.interfaces):
                return self._generic(name)
            if name in self.unit.types:
                return self.derived_type(name)
        declared = self.specification.names.get(name) or Declared(self.unit.header.at)
        if name in self._procedures:
            if name in self.header.dummies or "pointer" in declared.attributes:
                return make_variable(self, name, declared, self.program.procedure(self._procedures[name]))
            return self.specific(name)
        if not self._declares(name) or "intrinsic" in declared.attributes:
            return None
        external = "external" in declared.attributes or (declared.type and declared.type.word == "procedure")
        if external and name not in self.header.dummies and "pointer" not in declared.attributes:
            return self.program.external(name, declared.at)
        return make_variable(self, name, declared)

    def specific(self, name: str) -> Procedure:
        """A procedure by its specific name, even where a generic has that name too."""
        unit = self._procedures.get(name)
        if unit is None:
            found = next(iter(self._used(name)), None) or (self.host.lookup(name) if self.host else None)
            if isinstance(found, Generic):
                found = next((specific for specific in found.specifics if specific.name == name), None)
            return found if isinstance(found, Procedure) else self.program.external(name, self.unit.header.at)
        abstract = any(face.abstract and unit in face.bodies for face in self.unit.interfaces)
        bound = "bind" in read_header(unit).prefixes  # its label, not its name, says what it calls
        if unit not in self.unit.children and not abstract and not bound and name in self.program.externals:
            return self.program.external(name, unit.header.at)
        return self.program.procedure(unit)

    def _generic(self, name: str) -> Generic:
        blocks = [interface for interface in self.unit.interfaces if interface.name == name]
        listed = [specific for block in blocks for specific in (*block.names, *(body.name for body in block.bodies))]
        outer = [*self._used(name), self.host.lookup(name) if self.host else None]
        inherited = [specific for other in outer if isinstance(other, Generic) for specific in other.specifics]
        module = self.unit.name if self.unit.kind == "module" else ""
        return Generic(name, module, blocks[0].header.at, (*map(self.specific, listed), *inherited))

    def _routes(self, name: str) -> list[tuple[str, str]]:
        """The modules that `name` may come from, and its name in each."""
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
            elif module in STANDARD_MODULES:
                found.append(STANDARD_MODULES[module].get(theirs))
            elif (prebuilt := self.program.prebuilt(module)) and theirs in prebuilt.integers:
                found.append(integer_constant(module, theirs, *prebuilt.integers[theirs]))
        generics = [entity for entity in found if isinstance(entity, Generic)]
        if len(set(generics)) > 1:
            merged = dict.fromkeys(specific for generic in generics for specific in generic.specifics)
            return [Generic(name, generics[0].module, generics[0].at, tuple(merged))]
        return [entity for entity in found if entity is not None]

    def _unknown_source(self, name: str) -> str:
        """A module or include file that we cannot read, and that may declare `name`."""
        if name not in self._unknown_sources:
            self._unknown_sources[name] = self._search_unknown_source(name)
        return self._unknown_sources[name]

    def _search_unknown_source(self, name: str) -> str:
        if unread := self.specification.unread:
            return f"`{unread.text}`"
        for module, theirs in self._routes(name):
            if module in self.program.modules:
                scope = self.program.modules[module]
                if scope.is_public(theirs) and (source := scope._unknown_source(theirs)):
                    return source
            elif self._may_declare(module, theirs):
                return f"module `{module}`"
        return self.host._unknown_source(name) if self.host else ""

    def _may_declare(self, sourceless: str, name: str) -> bool:
        if sourceless in STANDARD_MODULES:
            return name.startswith(("c_", "ieee_", "omp_"))
        prebuilt = self.program.prebuilt(sourceless)
        return prebuilt is None or name in prebuilt.names

    def derived_type(self, name: str) -> DerivedType:
        """The type of that name, even where a generic has that name too."""
        found = self._find_type(name)
        if found is None:
            raise UnsupportedError(f"the type `{name}`, whose source is not listed")
        return found

    def has_type(self, name: str) -> bool:
        return self._find_type(name) is not None

    def _find_type(self, name: str) -> DerivedType | None:
        if name not in self._types:
            self._types[name] = self._search_type(name)
        return self._types[name]

    def _search_type(self, name: str) -> DerivedType | None:
        if self.construct is None and name in self.unit.types:
            return make_derived_type(self, name, self.unit.types[name])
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
        if self.host and (self.construct is not None or not described):
            return self.host.implicit_type(name)
        return TypeText("integer" if name[0] in "ijklmn" else "real")
