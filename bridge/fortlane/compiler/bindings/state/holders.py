"""Where static variables and derived types hold addresses, in gfortran's layouts. The run time checks the sizes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from fortlane.abi.state_description import DESCRIPTOR_WORDS, DIMENSION_WORDS, WORD, Reference, Storage
from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import NAME
from fortlane.compiler.frontend.read.units import BLOCK, END_BLOCK, Unit
from fortlane.compiler.frontend.resolve.named_calls import saves
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.specifications import is_specification
from fortlane.compiler.ir import Attr, DerivedType, Variable
from fortlane.compiler.ir.shapes import alignment, constant_size, sizeof
from fortlane.errors import UnsupportedError

# Any declaration of a variable that holds an address matches.
_DECLARES = re.compile(r"(?:^|,)(?:allocatable|pointer)|^(?:type|class|procedure)\(|^record/")
_TYPE_OR_ATTRIBUTE = re.compile(r"^(?:allocatable|pointer)(?:::)?|^.*?::|^\w+\(.*?\)")


def keeps_locals(unit: Unit) -> bool:
    """Return whether any of a procedure's local variables may keep its value between calls."""
    dialect = unit.source.dialect
    is_static = unit.kind == "program" or dialect.saves_locals or dialect.largest_automatic is not None
    return is_static or any(map(saves, unit.statements))


class Holders:
    """The static variables of a program that hold addresses, and the `types` that they lead to."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.types: dict[str, Storage] = {}
        self._alignments: dict[str, int] = {}
        self._pending: list[DerivedType] = []

    def find(self) -> dict[str, list[Storage]]:
        """Return the layouts by the variables' names. Saved variables of several procedures may share a name."""
        units = list(self._program.units())
        saving = [unit for unit in units if not unit.is_module and keeps_locals(unit)]
        sharing = [unit for unit in units if any(line.key.startswith("common") for line in unit.statements)]
        modules = [unit for unit in units if unit.is_module]
        found: dict[str, list[Storage]] = {}
        for unit in dict.fromkeys([*modules, *saving, *sharing]):
            for name, storage in self._declared_in(unit):
                if storage not in found.setdefault(name, []):
                    found[name].append(storage)
        for scope in map(self._program.scope, saving):
            for name in found.keys() & scope.specification.names.keys():
                if isinstance(other := scope.find(name), Variable) and other.storage == "local":
                    storage = self._storage(other)  # so that a plain variable is not taken for its namesake
                    found[name] += [storage] * (storage not in found[name])
        for scope in map(self._program.scope, modules):
            for name in scope.unit.types:
                with suppress(UnsupportedError):
                    self._pending.append(scope.derived_type(name))
        while self._pending:
            self._type(self._pending.pop())
        return found

    def _declared_in(self, unit: Unit) -> Iterator[tuple[str, Storage]]:
        scope = self._program.scope(unit)
        lines = (line.key for line in unit.statements if _DECLARES.search(line.key) and is_specification(line))
        inner = {name for line in _in_blocks(unit) if _DECLARES.search(line.key) for name in _listed(line.key)}
        names = [name for key in lines for name in _listed(key)]
        if any(spelt and spelt.word in ("type", "class") for spelt in scope.specification.implicit.values()):
            names += scope.specification.names
        for name in dict.fromkeys(names):
            declared, found = scope.specification.names.get(name), scope.find(name)
            own = f"{unit.name}::{name}" if unit.is_module else name
            if declared and declared.common is not None:
                if not isinstance(found, Variable) or not self._is_plain(self._storage(found)):
                    yield f"/{declared.common}/", Storage()
            elif found is None or name in inner:  # it cannot be resolved, or a `block` declares it
                yield own, Storage()
            elif declared and isinstance(found, Variable) and found.storage in ("module", "local"):
                storage = self._storage(found)
                if not found.is_parameter and not self._is_plain(storage):
                    yield own, storage

    @staticmethod
    def _is_plain(storage: Storage) -> bool:
        return bool(storage.bytes) and not storage.references

    def _storage(self, variable: Variable) -> Storage:
        try:
            size, _, reference = self._measure(variable)
        except UnsupportedError:
            return Storage()
        return Storage(size, [reference] if reference else [])

    def _measure(self, variable: Variable) -> tuple[int, int, Reference | None]:
        """Return the size and the alignment of a variable or a component, and its reference if it has one."""
        of, name, rank = variable.type, variable.name, len(variable.dims)
        if of.base == "procedure":
            return WORD, WORD, Reference(name, "procedure")
        if variable.has(Attr.UNREADABLE) or (of.base == "any" and not of.polymorphic):
            raise UnsupportedError(f"`{name}`")
        if variable.is_indirect:
            self._pending += [of.derived] if of.derived else []
            words = (DESCRIPTOR_WORDS + DIMENSION_WORDS * rank if rank else 1) + of.polymorphic + (of.base == "any")
            reference = Reference(name, "pointer" if variable.has(Attr.POINTER) else "allocatable", rank=rank)
            reference.type, reference.polymorphic = _key(of.derived) if of.derived else "", of.polymorphic
            reference.bytes = 0 if of.derived or of.polymorphic else sizeof(of) or 0
            if of.base == "c_ptr":
                reference.type, self.types["c_ptr"] = "c_ptr", Storage(WORD, [Reference(name, "c_ptr")])
            return WORD * words, WORD, reference
        count, element = constant_size(variable), self._type(of.derived) if of.derived else Storage(sizeof(of) or 0)
        if count is None or not (element.bytes or (of.derived and _key(of.derived) in self._alignments)):
            raise UnsupportedError(f"`{name}`")
        if of.base == "c_ptr":
            return WORD * count, WORD, Reference(name, "c_ptr", count=count)
        if not of.derived:
            return count * element.bytes, alignment(of), None
        part = Reference(name, "part", count=count, type=_key(of.derived)) if element.references else None
        return count * element.bytes, self._alignments[_key(of.derived)], part

    def _type(self, derived: DerivedType) -> Storage:
        if (key := _key(derived)) not in self.types:
            self.types[key] = Storage()
            with suppress(UnsupportedError):
                self.types[key], self._alignments[key] = self._laid_out(derived)
        return self.types[key]

    def _laid_out(self, derived: DerivedType) -> tuple[Storage, int]:
        """Lay a type out by the rules of C. Its parent comes first, and the lengths of deferred strings come last."""
        own = derived.own_components
        parts = [derived.parent.as_parent] if derived.parent and derived.parent.components else []
        lengths = [(WORD, WORD, None) for component in own if component.type.length == ":"]
        size, widest, references = 0, 1, []
        for taken, aligned, reference in [*map(self._measure, [*parts, *own]), *lengths]:
            size += -size % aligned
            references += [replace(reference, offset=size)] if reference else []
            size, widest = size + taken, max(widest, aligned)
        return Storage(size + -size % widest, references), widest


def _listed(declaration: str) -> list[str]:
    return re.findall(NAME, _TYPE_OR_ATTRIBUTE.sub("", declaration))


def _in_blocks(unit: Unit) -> Iterator[Statement]:
    """Yield the declarations of a unit's `block` constructs."""
    depth = 0
    for line in unit.statements:
        depth += bool(BLOCK.fullmatch(line.key)) - bool(END_BLOCK.fullmatch(line.key))
        if depth and is_specification(line):
            yield line


def _key(derived: DerivedType) -> str:
    return f"{derived.module or derived.at}::{derived.name}"
