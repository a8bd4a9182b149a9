"""All the sources of a manifest, with names resolved on demand."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial

from fortlane.abi.kinds import MPI_MODULE
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.read.prebuilt import Prebuilt, read_prebuilt, shadowed
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.read.syntax import spellings_of_generic
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.bodies import lower_bodies
from fortlane.compiler.frontend.resolve.headers import ALTERNATE_RETURN, entry_points, read_header, without_labels
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.frontend.resolve.specifications import common_spelling
from fortlane.compiler.frontend.resolve.standard_modules import mpi_handle_types
from fortlane.compiler.ir import DerivedType, Generic, Procedure, ProcedureAttr, Variable
from fortlane.compiler.ir.entities import sourceless, specific_procedures
from fortlane.errors import BuildError, Location, ManifestError, UnsupportedError, did_you_mean


class Program:
    """The modules and external procedures of some sources. It makes one Scope and one Procedure for each unit.

    `dialect` is that of FFLAGS and of generated code. The user's code is read in the dialect of its own source.
    """

    def __init__(self, sources: Iterable[Source], dialect: Dialect, compiler: Sequence[str]) -> None:
        self.dialect, self.compiler = dialect, compiler
        self._prebuilt = cache(partial(read_prebuilt, compiler=compiler))
        self._shadowed = cache(lambda flags: shadowed(self.externals.values(), [*compiler, *flags]))
        self.dialects = {dialect: None}  # that one, and those of the sources
        self.kernel_of = cache(self._kernel_of)
        self.sources: list[Source] = []
        self.modules: dict[str, Scope] = {}
        self.submodules: dict[str, Unit] = {}  # by their full names
        self.externals: dict[str, Unit] = {}
        self.hooks: dict[Procedure, Entry] = {}  # the routines that Python may replace
        self.listed: Sequence[Entry] = ()  # the entries of the manifest
        self._bodies = cache(lower_bodies)
        self.as_function = cache(self._as_function)
        self._homes: dict[str, list[Scope]] = {}  # the modules that list a procedure or a generic of each name
        self._scopes: dict[Unit, Scope] = {}
        self._procedures: dict[Unit, Procedure] = {}
        self._units: dict[Procedure, Unit] = {}
        self._sourceless: dict[str, Procedure] = {}
        self._keywords: dict[Procedure, set[tuple[str, ...]]] = {}  # the names that interfaces give to its dummies
        for source in sources:
            self.add(source)

    def add(self, source: Source) -> None:
        self.sources.append(source)
        self.dialects[source.dialect] = None
        for unit in source.units:
            if unit.kind == "module":
                _check_unique(unit, self.modules[unit.name].unit if unit.name in self.modules else None)
                self.modules[unit.name] = self.scope(unit)
                for name in dict.fromkeys(_listed(unit)):
                    self._homes.setdefault(name, []).append(self.modules[unit.name])
            elif unit.kind == "submodule":
                _check_unique(unit, self.submodules.get(unit.full_name))
                self.submodules[unit.full_name] = unit
            elif unit.kind in ("subroutine", "function"):
                _check_unique(unit, self.externals.get(unit.name))
                self.externals[unit.name] = unit
            elif unit.kind == "program":
                self.externals.setdefault(unit.name, unit)

    def dialect_of(self, procedure: Procedure | Generic) -> Dialect:
        """Return the dialect of the file that holds a procedure, if one does."""
        unit = self._units.get(procedure) if isinstance(procedure, Procedure) else None
        return unit.source.dialect if unit else self.dialect

    def prebuilt(self, module: str, dialect: Dialect | None = None) -> Prebuilt | None:
        """Return the compiled module that a file of this dialect finds, or with none the first that any file finds."""
        dialects = [dialect] if dialect else self.dialects
        return next(filter(None, (self._prebuilt(module, user.include_folders) for user in dialects)), None)

    def shadowed(self, dialect: Dialect) -> frozenset[str]:
        """Return the externals that have the names of intrinsics, which only a caller who declares them reaches."""
        return self._shadowed(tuple(dialect.intrinsic_flags))

    def replaces_intrinsic(self, name: str, dialect: Dialect) -> bool:
        """Return whether the sources define this function, and a strict -std= leaves the name to them."""
        is_function = name in self.externals and self.externals[name].kind == "function"
        return is_function and dialect.last("-std=f.*") is not None and name not in self.shadowed(dialect)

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

    def extensions(self, derived: DerivedType) -> list[DerivedType]:
        """Return the types that extend a type, directly or not, apart from those of `block` constructs."""
        return [heir for heir in self._heirs if derived in heir.lineage[1:]]

    @cached_property
    def _heirs(self) -> list[DerivedType]:
        heirs = []
        for unit in self.units():
            for name in (name for name, definition in unit.types.items() if "extends(" in definition[0].key):
                with suppress(UnsupportedError):  # its parent has no source, and so extends none of these types
                    heirs.append(self.scope(unit).derived_type(name))
        return heirs

    def scope(self, unit: Unit) -> Scope:
        unit = unit.main or unit
        if unit not in self._scopes:
            host = self._host_of(unit)
            self._scopes[unit] = Scope(self, unit, self.scope(host) if host else None)
        return self._scopes[unit]

    def _host_of(self, unit: Unit) -> Unit | None:
        """Return the unit that contains this one, or that this submodule extends."""
        parent = ":".join(unit.ancestors)
        return self.modules[parent].unit if parent in self.modules else self.submodules.get(parent, unit.parent)

    def home_of(self, variable: Variable) -> Scope:
        """Return the scope of the module or submodule that holds a variable."""
        return self.modules.get(variable.owner) or self.scope(self.submodules[variable.owner])

    def interface_of(self, defined: Unit) -> Unit | None:
        """Return the interface body of a separate module procedure, or None for any other procedure."""
        host = defined.parent if _is_separate(defined) else None
        while host:
            bodies = (body for face in host.interfaces for body in face.bodies)
            if found := next((body for body in bodies if body.name == defined.name), None):
                return found
            host = self._host_of(host)
        return None

    def definition_of(self, described: Unit) -> Unit | None:
        """Return the body of the separate module procedure that an interface body describes, if there is one."""
        if not described.parent or not _is_separate(described):
            return None
        named = (unit for home in (described.parent, *self.submodules.values()) for unit in home.children)
        return next((u for u in named if u.name == described.name and self.interface_of(u) is described), None)

    def unit_of(self, procedure: Procedure) -> Unit:
        """Return the unit whose text holds a procedure."""
        return self._units[procedure].main or self._units[procedure]

    def way_into(self, procedure: Procedure) -> Unit:
        """Return that unit with the procedure's own header, which may be an ENTRY statement."""
        return self._units[procedure]

    def entries_of(self, procedure: Procedure) -> list[Procedure]:
        """Return a procedure, and then the others that share its text and its saved variables."""
        scope = None if procedure.has(ProcedureAttr.STATEMENT_FUNCTION) else self.scope_of(procedure)
        units = (scope.unit, *scope.entry_points.values()) if scope and scope.entry_points else ()
        return list(dict.fromkeys((procedure, *map(self.procedure, units))))

    def scope_of(self, procedure: Procedure) -> Scope:
        return self.scope(self._units[procedure])

    def procedure(self, unit: Unit) -> Procedure:
        """Return the procedure that a unit defines, or that an interface body describes."""
        if unit not in self._procedures:
            scope, parent, interface = self.scope(unit), unit.parent, self.interface_of(unit)
            described = parent is not None and (unit.main or unit) not in parent.children
            module = parent.full_name.partition(":")[0] if parent and parent.is_module and not described else ""
            stated = interface if interface and unit.kind == "procedure" else unit
            attributes = {word for word in ProcedureAttr if word == stated.kind} | read_header(stated).prefixes
            if parent and not module:
                attributes.add(ProcedureAttr.INTERFACE if described else ProcedureAttr.INTERNAL)
            elif (home := (interface or unit).parent) and home.kind == "submodule":
                attributes.add(ProcedureAttr.SUBMODULE_ONLY)
            elif module and not self.modules[module].is_public(unit.name):
                attributes.add(ProcedureAttr.PRIVATE)
            is_function = read_header(unit).result == ALTERNATE_RETURN if unit.main else False
            body = None if described else lambda: self._bodies(scope)[unit.name, is_function]
            signature = partial(scope.signature, unit)
            made = Procedure(unit.name, module, unit.header.at, frozenset(attributes), signature, body)
            self._procedures[unit], self._units[made] = made, unit
        return self._procedures[unit]

    def as_interface(self, procedure: Procedure) -> Procedure:
        """Return a procedure without its body, which tells nothing of the others that have its interface."""
        made = replace(procedure, attributes=procedure.attributes | {ProcedureAttr.INDIRECT}, resolve_body=None)
        self._units[made] = self._units[procedure]
        return made

    def _as_function(self, procedure: Procedure) -> Procedure:
        """Return the function that a subroutine with alternate returns is taken for, and any other as it is."""
        unit = self._units.get(procedure)
        return self.procedure(without_labels(unit)) if unit else procedure

    def keywords(self, procedure: Procedure) -> tuple[str, ...] | None:
        """Return the keywords of a procedure's arguments, or None if its interfaces disagree on them."""
        stated = self._keywords.get(procedure) or {tuple(dummy.name for dummy in procedure.signature.dummies)}
        return next(iter(stated)) if len(stated) == 1 else None

    def external_unit(self, name: str) -> Unit | None:
        """Return the external procedure of that name, or the ENTRY point of one."""
        unit = self.externals.get(name) or self._entry_points.get(name)
        return unit if unit and unit.kind != "program" else None

    def external(self, name: str, at: Location, interface: Procedure | None = None) -> Procedure:
        """Return the external procedure of that name. Without source it has neither signature nor body."""
        if unit := self.external_unit(name):
            procedure = self.procedure(unit)
            if interface in self._units:
                self._keywords.setdefault(procedure, set()).add(tuple(self.scope_of(interface).header.dummies))
            return procedure

        return self._sourceless.setdefault(name, sourceless(name, "", at))

    def _kernel_of(self, entry: Entry) -> Procedure | Generic:
        """Return the kernel of an entry of the manifest, or raise ManifestError if it cannot have that one."""
        name = entry.kernel.lower()
        if hidden := self._find_hidden(name, entry.at):
            if entry.kind == "LOOP_OP":
                return hidden
            remedy = "Name a procedure that calls it. A LOOP_OP may name it, and its loops then run when it is called."
            raise ManifestError(f"nothing else can call {self.confinement(hidden)}.", entry.at, remedy)
        if entry.kind == "ROUTINE":
            return self.find_callable(name, entry.at)
        if name in self._entry_points and entry.kind != "HOOK":
            return self.procedure(self._entry_points[name])
        return self.find_specific(name, entry.at)

    def find_specific(self, name: str, at: Location) -> Procedure | Generic:
        """Return what `find` does, but in place of a generic the procedure of its own name, if it has one."""
        found = self.find(name, at)
        return next((specific for specific in specific_procedures(found) if specific.name == found.name), found)

    def confinement(self, procedure: Procedure) -> str:
        """Describe a procedure that only its host can call, or return an empty string for any other."""
        is_confined = procedure.has(ProcedureAttr.INTERNAL, ProcedureAttr.SUBMODULE_ONLY)
        host = self.unit_of(procedure).parent if is_confined else None
        return f"`{procedure.name}`, which is contained in the {host.kind} `{host.name}`" if host else ""

    def _find_hidden(self, name: str, at: Location) -> Procedure | None:
        """Return the procedure `name` or `host::name` that only its host can call, unless another has that name."""
        host, _, bare = name.rpartition("::")
        if (not host and self.external_unit(bare)) or self._listing(name):
            return None
        named = (unit for unit in self.units() if unit.name == bare and unit.parent and host in ("", unit.parent.name))
        found = list(filter(self.confinement, map(self.procedure, named)))
        _check_unambiguous(bare, [outer for hidden in found if (outer := self.scope_of(hidden).host)], at)
        return found[0] if found else None

    def _listing(self, name: str) -> list[Scope]:
        """Return the modules that list `name`, or the one that lists `module::name`."""
        module, _, bare = name.rpartition("::")
        return [scope for scope in self._homes.get(bare, ()) if module in ("", scope.unit.name)]

    def find(self, name: str, at: Location) -> Procedure | Generic:
        """Return the external or module procedure that a manifest names, as `name` or `module::name`."""
        name = name.lower()
        if name in self.externals:
            return self.procedure(self.externals[name])
        if not (places := self._listing(name)):
            known = [*self.externals, *(known for scope in self._candidates(name, at) for known in _listed(scope.unit))]
            remedy = did_you_mean(name.rpartition("::")[2], known) or self._why_unseen()
            raise ManifestError(f"no source defines a subroutine or function `{name}`.", at, remedy)
        _check_unambiguous(name, places, at)
        found = places[0].lookup(name.rpartition("::")[2])
        assert isinstance(found, Procedure | Generic)
        return found

    def _why_unseen(self) -> str:
        for line in (line for source in self.sources if source.fixed for line in source.lines):
            if re.match(r" {0,4}(subroutine|function|module|end)\b", line.text, re.IGNORECASE):
                return f"{line} is free form in a fixed-form file. Name the file .f90, or add -ffree-form to FFLAGS."
        return "Is its file listed in SOURCES?"

    def find_callable(self, name: str, at: Location) -> Procedure | Generic:
        """Return what `find` does, or what can only be called: an ENTRY point, alternate returns or a used name."""
        if name.endswith(")"):
            return self._find_operator(name, at)
        unit = self.externals.get(name) or self._entry_points.get(name)
        if unit is not None:
            return self.as_function(self.procedure(unit))
        module, _, local = name.rpartition("::")
        if module in self.modules and local not in self.modules[module].names():
            used = self.modules[module].lookup(local)  # perhaps under another name
            if isinstance(used, Procedure | Generic):
                return used
        found = self.find(name, at)
        return self.as_function(found) if isinstance(found, Procedure) and found.resolve_body else found

    def _find_operator(self, name: str, at: Location) -> Generic:
        """Return all that defines an operator or assignment, in every module or in the one that the name gives."""
        spellings, found = spellings_of_generic(name.rpartition("::")[2]), list[Procedure | None]()
        for scope in self._candidates(name, at):
            faces = (face for face in scope.unit.interfaces if face.name in spellings)
            found += [scope.specific(specific) for face in faces for specific in face.specifics]
            for bindings in (scope.derived_type(defined).bindings for defined in scope.unit.types):
                bound = (specific for s in spellings if s in bindings for specific in bindings[s].specifics)
                found += [bindings[specific].procedure for specific in bound]
        if not (specifics := tuple(dict.fromkeys(p for p in found if p and p.resolve_body))):
            raise ManifestError(f"no module defines `{name}`.", at, "Is its file listed in SOURCES?")
        return Generic(name, "", at, specifics)

    @cached_property
    def _entry_points(self) -> dict[str, Unit]:
        return {
            name: entry for unit in self.externals.values() for name, entry in self.scope(unit).entry_points.items()
        }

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


def _is_separate(unit: Unit) -> bool:
    """Return whether a unit defines or describes a separate module procedure."""
    has_prefix = "module" in unit.header.key and ProcedureAttr.MODULE in read_header(unit).prefixes
    return has_prefix or unit.kind == "procedure"


def _listed(module: Unit) -> list[str]:
    """Return the names of the procedures and generics that a module defines or describes."""
    defined = (way for unit in module.children for way in (unit, *entry_points(unit)))
    listed = [unit.name for unit in defined] + [face.name for face in module.interfaces]
    return listed + [body.name for face in module.interfaces if not face.abstract for body in face.bodies]


def _check_unique(unit: Unit, earlier: Unit | None) -> None:
    if earlier and earlier.kind != "program":
        cause = f"{unit.kind} `{unit.name}` is also defined at {earlier.header.at}."
        if earlier.source is not unit.source and earlier.source.path == unit.source.path:
            cause = f"{unit.kind} `{unit.name}` is defined twice, since SOURCES lists its file with two sets of flags."
        raise BuildError(cause, unit.header.at, "List only one of the two in SOURCES.")


def _check_unambiguous(name: str, places: list[Scope], at: Location) -> None:
    if len(places) > 1:
        kinds = "modules" if all(scope.unit.is_module for scope in places) else "program units"
        choices = " or ".join(f"`{scope.unit.name}::{name}`" for scope in places)
        raise ManifestError(f"several {kinds} define `{name}`.", at, f"Write {choices}.")
