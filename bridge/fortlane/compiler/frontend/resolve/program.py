"""All the sources of a manifest, with names resolved on demand."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial

from fortlane.abi.kinds import MPI_MODULE
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.read.prebuilt import read_prebuilt, shadowed
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.bodies import lower_body
from fortlane.compiler.frontend.resolve.headers import entry_points, read_header, without_labels
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.frontend.resolve.specifications import common_spelling
from fortlane.compiler.frontend.resolve.standard_modules import mpi_handle_types
from fortlane.compiler.ir import DerivedType, Generic, Procedure, ProcedureAttr, Signature, Variable
from fortlane.errors import BuildError, Location, ManifestError, UnsupportedError, did_you_mean


class Program:
    """The modules and external procedures of some sources. It makes one Scope and one Procedure for each unit."""

    def __init__(self, sources: Iterable[Source], dialect: Dialect, compiler: Sequence[str]) -> None:
        self.dialect, self.compiler = dialect, compiler
        self.prebuilt = cache(partial(read_prebuilt, dialect=dialect, compiler=compiler))  # takes a module's name
        self.sources: list[Source] = []
        self.modules: dict[str, Scope] = {}
        self.externals: dict[str, Unit] = {}
        self.hooks: dict[Procedure, Entry] = {}  # the routines that Python may replace
        self._scopes: dict[Unit, Scope] = {}
        self._procedures: dict[Unit, Procedure] = {}
        self._units: dict[Procedure, Unit] = {}
        self._sourceless: dict[str, Procedure] = {}
        self._keywords: dict[Procedure, set[tuple[str, ...]]] = {}  # the names that interfaces give to its dummies
        for source in sources:
            self.add(source)

    def add(self, source: Source) -> None:
        self.sources.append(source)
        for unit in source.units:
            if unit.kind == "module":
                _check_unique(unit, self.modules[unit.name].unit if unit.name in self.modules else None)
                self.modules[unit.name] = self.scope(unit)
            elif unit.kind in ("subroutine", "function"):
                _check_unique(unit, self.externals.get(unit.name))
                self.externals[unit.name] = unit
            elif unit.kind == "program":
                self.externals.setdefault(unit.name, unit)

    @cached_property
    def shadowed(self) -> frozenset[str]:
        """The externals that have the names of intrinsics, so that only a caller who declares them reaches them."""
        return shadowed(self.externals.values(), [*self.compiler, *self.dialect.intrinsic_flags])

    def replaces_intrinsic(self, name: str) -> bool:
        """Return whether the sources define this function, and a strict -std= leaves the name to them."""
        is_function = name in self.externals and self.externals[name].kind == "function"
        return is_function and self.dialect.last("-std=f.*") is not None and name not in self.shadowed

    @cached_property
    def mpi_handles(self) -> dict[str, DerivedType]:
        """The types of MPI's handles by name, if the sources use the compiled `mpi_f08`."""
        is_used = any(MPI_MODULE in unit.used for source in self.sources for unit in source.units)
        return mpi_handle_types() if is_used and MPI_MODULE not in self.modules and self.prebuilt(MPI_MODULE) else {}

    def units(self) -> Iterator[Unit]:
        pending = [unit for source in self.sources for unit in source.units]
        while pending:
            yield from pending
            pending = [child for unit in pending for child in unit.children]

    def scope(self, unit: Unit) -> Scope:
        if unit not in self._scopes:
            self._scopes[unit] = Scope(self, unit, self.scope(unit.parent) if unit.parent else None)
        return self._scopes[unit]

    def unit_of(self, procedure: Procedure) -> Unit:
        return self._units[procedure]

    def scope_of(self, procedure: Procedure) -> Scope:
        return self.scope(self._units[procedure])

    def procedure(self, unit: Unit) -> Procedure:
        """Return the procedure that a unit defines, or that an interface body describes."""
        if unit not in self._procedures:
            scope, parent = self.scope(unit), unit.parent
            described = parent is not None and unit not in parent.children
            module = parent.name if parent and parent.kind == "module" and not described else ""
            attributes = {word for word in ProcedureAttr if word == unit.kind} | read_header(unit).prefixes
            if parent and not module:
                attributes.add(ProcedureAttr.INTERFACE if described else ProcedureAttr.INTERNAL)
            if module and not self.modules[module].is_public(unit.name):
                attributes.add(ProcedureAttr.PRIVATE)
            body = None if described else lambda: lower_body(scope)
            made = Procedure(unit.name, module, unit.header.at, frozenset(attributes), scope.signature, body)
            self._procedures[unit], self._units[made] = made, unit
        return self._procedures[unit]

    def keywords(self, procedure: Procedure) -> tuple[str, ...] | None:
        """Return the keywords of a procedure's arguments, or None if its interfaces disagree on them."""
        stated = self._keywords.get(procedure) or {tuple(dummy.name for dummy in procedure.signature.dummies)}
        return next(iter(stated)) if len(stated) == 1 else None

    def external(self, name: str, at: Location, interface: Procedure | None = None) -> Procedure:
        """Return the external procedure of that name. Without source it has neither signature nor body."""
        if name in self.externals and self.externals[name].kind != "program":
            procedure = self.procedure(self.externals[name])
            if interface in self._units:
                self._keywords.setdefault(procedure, set()).add(tuple(self.scope_of(interface).header.dummies))
            return procedure

        def unknown() -> Signature:
            raise UnsupportedError(f"`{name}`, which has no source", at)

        return self._sourceless.setdefault(
            name, Procedure(name, "", at, frozenset({ProcedureAttr.SOURCELESS}), unknown, None)
        )

    def find(self, name: str, at: Location) -> Procedure | Generic:
        """Return the kernel that a manifest names, as `name` or `module::name`."""
        name = name.lower()
        known = list(self.externals)
        places: list[Scope | None] = [None] if name in self.externals else []
        for scope in self._candidates(name, at):
            listed = [unit.name for unit in scope.unit.children] + [face.name for face in scope.unit.interfaces]
            listed += [body.name for face in scope.unit.interfaces if not face.abstract for body in face.bodies]
            known += listed
            places += [scope] if name.rpartition("::")[2] in listed else []
        if not places:
            remedy = did_you_mean(name.rpartition("::")[2], known) or self._why_unseen()
            raise ManifestError(f"no source defines a subroutine or function `{name}`.", at, remedy)
        if places[0] is None:
            return self.procedure(self.externals[name])
        _check_unambiguous(name, [scope for scope in places if scope], at)
        found = places[0].lookup(name.rpartition("::")[2])
        assert isinstance(found, Procedure | Generic)
        return found

    def find_specific(self, name: str, at: Location) -> Procedure | Generic:
        """Return what `find` does, but in place of a generic the procedure of its own name, if it has one."""
        found = self.find(name, at)
        specifics = found.specifics if isinstance(found, Generic) else ()
        return next((specific for specific in specifics if specific.name == found.name), found)

    def _why_unseen(self) -> str:
        for line in (line for source in self.sources if source.fixed for line in source.lines):
            if re.match(r" {0,4}(subroutine|function|module|end)\b", line.text, re.IGNORECASE):
                return f"{line} is free form in a fixed-form file. Name the file .f90, or add -ffree-form to FFLAGS."
        return "Is its file listed in SOURCES?"

    def find_callable(self, name: str, at: Location) -> Procedure | Generic:
        """Return what `find` does, or what can only be called: an ENTRY point, alternate returns or a used name."""
        unit = self.externals.get(name) or self._entry_points.get(name)
        if unit is not None:
            return self.procedure(without_labels(unit))
        module, _, local = name.rpartition("::")
        if module in self.modules and local not in self.modules[module].names():
            used = self.modules[module].lookup(local)  # perhaps under another name
            if isinstance(used, Procedure | Generic):
                return used
        return self.find(name, at)

    @cached_property
    def _entry_points(self) -> dict[str, Unit]:
        return {entry.name: entry for unit in self.externals.values() for entry in entry_points(unit)}

    def place_of_other_body(self, name: str) -> str:
        """Say where a procedure is defined whose body is never inlined, or return an empty string."""
        for unit in (unit for unit in self.units() if unit.kind in ("subroutine", "function", "procedure")):
            if unit.name == name and unit.parent and unit.parent.kind == "submodule":
                return f"in a submodule, at {unit.header.at}"
            if unit.name == name and unit.kind == "procedure":
                return f"a `module procedure`, at {unit.header.at}"
            if entry := next((entry for entry in entry_points(unit) if entry.name == name), None):
                return f"an ENTRY point, at {entry.header.at}"
        return ""

    def find_type(self, name: str, at: Location) -> DerivedType:
        bare = name.lower().rpartition("::")[2]
        scopes = self._candidates(name.lower(), at)
        places = [scope for scope in scopes if bare in scope.unit.types]
        if not places:
            remedy = did_you_mean(bare, (known for scope in scopes for known in scope.unit.types))
            raise ManifestError(f"no module defines a type `{name}`.", at, remedy or "Is its file listed in SOURCES?")
        _check_unambiguous(name, places, at)
        return places[0].derived_type(bare)

    def _candidates(self, name: str, at: Location) -> list[Scope]:
        module = name.rpartition("::")[0]
        if module and module not in self.modules:
            raise ManifestError(f"no source defines a module `{module}`.", at, did_you_mean(module, self.modules))
        return [self.modules[module]] if module else list(self.modules.values())

    def declaring(self, variable: Variable) -> Scope | None:
        """Return the scope of the unit that puts a variable in COMMON or in an EQUIVALENCE, if one does."""
        scopes = (scope for scope in map(self.scope, self.units()) if scope.entities.get(variable.name) is variable)
        return next((scope for scope in scopes if scope.specification.shares_storage(variable.name)), None)

    def common_of(self, member: Variable) -> tuple[Variable, ...]:
        """Return the variables of a COMMON block, as the unit that declares this one has them."""
        scope = self.declaring(member)
        assert scope
        return scope.common(member.owner)

    def commons(self) -> dict[str, list[Scope]]:
        """Return the scopes that declare each COMMON block in different ways, the longest declaration first."""
        blocks: dict[str, list[Scope]] = {}
        seen = set()
        for unit in self.units():
            spelling = common_spelling(unit.statements)
            if spelling and spelling not in seen:
                seen.add(spelling)
                for block in self.scope(unit).specification.commons:
                    blocks.setdefault(block, []).append(self.scope(unit))
        return {
            block: sorted(scopes, key=lambda scope: -len(scope.specification.commons[block]))
            for block, scopes in blocks.items()
        }


def _check_unique(unit: Unit, earlier: Unit | None) -> None:
    if earlier and earlier.kind != "program":
        cause = f"{unit.kind} `{unit.name}` is also defined at {earlier.header.at}."
        raise BuildError(cause, unit.header.at, "List only one of the two in SOURCES.")


def _check_unambiguous(name: str, places: list[Scope], at: Location) -> None:
    if len(places) > 1:
        choices = " or ".join(f"`{scope.unit.name}::{name}`" for scope in places)
        raise ManifestError(f"several modules define `{name}`.", at, f"Write {choices}.")
