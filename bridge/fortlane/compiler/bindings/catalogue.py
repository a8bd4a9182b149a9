"""What the run time must know of each variable, and the derived types that they lead to."""

from __future__ import annotations

from functools import cached_property

from fortlane.abi.description import Datum, Problem
from fortlane.abi.kinds import STORAGE
from fortlane.abi.names import tag_of
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import OFFSET, Attr, DerivedType, TypeAttr, Variable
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


def problem_of(error: UnsupportedError) -> Problem:
    file, line, text = error.at or ("", 0, "")
    return Problem(f"fortlane cannot bind {error.cause}.", file, line, text, error.remedy or REMEDY)


def datum_of(variable: Variable) -> Datum:
    of, name = OFFSET if variable.type.base == "c_ptr" else variable.type, variable.name
    if of.base in ("any", "procedure"):
        what = "a procedure pointer" if of.base == "procedure" else "of a type that it cannot see into"
        raise UnsupportedError(f"`{name}`, which is {what}", variable.at)
    if of.derived and not of.derived.module:
        raise UnsupportedError(f"`{name}`, whose type is not declared in a module", variable.at)
    if not of.derived and (of.base, of.kind) not in STORAGE:
        raise UnsupportedError(f"`{name}`, since NumPy has nothing like {of.base} of kind {of.kind}", variable.at)
    return Datum(
        name,
        of.base,
        of.kind,
        len(variable.dims),
        length_of(of) if of.base == "character" else None,
        of.length == ":",
        key_of(of.derived) if of.derived else "",
        of.polymorphic,
        "allocatable" if variable.has(Attr.ALLOCATABLE) else "pointer" if variable.has(Attr.POINTER) else "",
        "parameter" if variable.is_parameter else "protected" if variable.has(Attr.PROTECTED) else "",
    )


class TypeCatalogue:
    """The derived types of a program, each with the error that keeps it from being bound if there is one."""

    def __init__(self, program: Program) -> None:
        self.program = program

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
        return datum

    def dynamic_types(self, declared: DerivedType) -> list[DerivedType]:
        """Return the types that a `class(declared)` object can have."""
        known = (derived for derived in self.all.values() if isinstance(derived, DerivedType))
        return [derived for derived in known if declared in derived.lineage and not derived.has(TypeAttr.ABSTRACT)]
