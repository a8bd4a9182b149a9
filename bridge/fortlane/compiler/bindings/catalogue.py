"""What the run time must know of each variable, and the derived types that they lead to."""

from __future__ import annotations

from functools import cached_property
from typing import Literal, NamedTuple

from fortlane.abi.description import Datum, Problem
from fortlane.abi.kinds import STORAGE
from fortlane.abi.names import tag_of
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import OFFSET, Attr, DerivedType, ProcedureAttr, Type, TypeAttr, Variable
from fortlane.compiler.ir.fold import length_of
from fortlane.errors import UnsupportedError

REMEDY = "Reach it through a small Fortran routine that takes plain arguments."


def key_of(derived: DerivedType) -> str:
    return f"{derived.module}::{derived.name}"


def tag_literal(derived: DerivedType) -> str:
    return f"{tag_of(key_of(derived))}_8"


def is_plain(derived: DerivedType) -> bool:
    """Return whether a copy of an object's bytes is a copy of its value."""
    return not any(
        part.is_indirect or part.type.base == "any" or (part.type.derived and not is_plain(part.type.derived))
        for part in derived.components
    )


def is_extensible(derived: DerivedType) -> bool:
    return not derived.has(TypeAttr.SEQUENCE, TypeAttr.BIND)


def problem_of(error: UnsupportedError) -> Problem:
    file, line, text = error.at or ("", 0, "")
    return Problem(f"fortlane cannot bind {error.cause}.", file, line, text, error.remedy or REMEDY)


def datum_of(variable: Variable) -> Datum:
    of, name = OFFSET if variable.type.base == "c_ptr" else variable.type, variable.name
    if variable.has(Attr.UNREADABLE):
        raise UnsupportedError(f"`{name}`, which is of a type that it cannot see into", variable.at)
    last = variable.dims[-1] if variable.dims else None
    if of.base == "any" and not of.polymorphic and last and not last.assumed_size:
        raise UnsupportedError(f"`{name}`, a `type(*)` of assumed shape or rank", variable.at)
    if variable.has(Attr.ASSUMED_RANK) and variable.is_indirect:
        raise UnsupportedError(f"`{name}`, an allocatable or pointer of assumed rank", variable.at)
    if of.derived and not of.derived.module:
        raise UnsupportedError(f"`{name}`, whose type is not declared in a module", variable.at)
    if of.base not in ("derived", "any", "procedure") and (of.base, of.kind) not in STORAGE:
        raise UnsupportedError(f"`{name}`, since NumPy has nothing like {of.base} of kind {of.kind}", variable.at)
    return Datum(
        name,
        of.base,
        of.kind,
        len(variable.dims),
        length_of(of) if of.base == "character" else None,
        of.length == ":",
        key_of(of.derived) if of.derived else "",
        of.polymorphic or of.base == "any",
        "allocatable" if variable.has(Attr.ALLOCATABLE) else "pointer" if variable.has(Attr.POINTER) else "",
        "parameter" if variable.is_parameter else "protected" if variable.has(Attr.PROTECTED) else "",
        unlimited=of.base == "any",
        any_rank=variable.has(Attr.ASSUMED_RANK),
    )


class UnlimitedRoutine(NamedTuple):
    """A shared routine that does a `job` for a `class(*)` variable of some `rank`. Two of the jobs are to allocate."""

    job: Literal["point", "identify", "allocatable", "pointer"]
    rank: int

    @property
    def name(self) -> str:
        return f"fl_any_{self.job}_{self.rank}"


class TypeCatalogue:
    """The derived types of a program, each with the error that keeps it from being bound if there is one."""

    def __init__(self, program: Program) -> None:
        self.program = program
        # What shims have asked for so far, to be generated in the end.
        self.unlimited_routines: set[UnlimitedRoutine] = set()
        self.interfaces: dict[str, Type] = {}

    @cached_property
    def all(self) -> dict[str, DerivedType | UnsupportedError]:
        """Every type that a module declares, by key."""
        found: dict[str, DerivedType | UnsupportedError] = {key_of(t): t for t in self.program.mpi_handles.values()}
        for module, scope in self.program.modules.items():
            for name, definition in scope.unit.types.items():
                try:
                    if definition[0].key.endswith(")"):
                        raise UnsupportedError("a type with parameters")
                    found[f"{module}::{name}"] = derived = scope.derived_type(name)
                    is_plain(derived)  # resolves the components, or raises
                except UnsupportedError as error:
                    found[f"{module}::{name}"] = UnsupportedError(error.cause, error.at or definition[0].at)
        return found

    def datum(self, variable: Variable) -> Datum:
        datum = datum_of(variable)
        if datum.type and isinstance(error := self.all[datum.type], UnsupportedError):
            raise error
        if datum.base == "procedure":
            self._add_interface(variable, datum)
        return datum

    def fixed_datum(self, variable: Variable) -> Datum:
        """Return the datum of a variable whose declaration gives its rank and a type of data, or raise."""
        if variable.type.base in ("any", "procedure") or variable.has(Attr.ASSUMED_RANK):
            cause = f"`{variable.name}`, which is a procedure, a `class(*)` or of assumed rank, in this place"
            raise UnsupportedError(cause, variable.at)
        return self.datum(variable)

    def _add_interface(self, pointer: Variable, datum: Datum) -> None:
        of, declared = pointer.type, pointer.type.interface
        datum.interface = f"{of.result.base}({of.result.kind})" if of.result else "()"
        if declared and not declared.has(ProcedureAttr.SOURCELESS):
            unit, names = self.program.way_into(declared), [declared.name]
            while unit.parent:
                names.insert(0, (unit := unit.parent).full_name)
            datum.interface = "::".join(names)
            if pointer.storage == "component" and not pointer.has(Attr.NOPASS):
                datum.receiver = pointer.passed or self.program.scope_of(declared).header.dummies[0]
        elif declared:
            of = Type("procedure")
        self.interfaces.setdefault(datum.interface, of)

    def dynamic_types(self, declared: DerivedType | None) -> list[DerivedType]:
        """Return the types that a `class(declared)` object can have, or with None the derived ones of a `class(*)`."""
        known = (derived for derived in self.all.values() if isinstance(derived, DerivedType))
        fitting = (d for d in known if (declared in d.lineage if declared else is_extensible(d)))
        return [derived for derived in fitting if not derived.has(TypeAttr.ABSTRACT)]
