"""The statements of a certain sort that a routine can reach, through any chain of calls.

It works on names, not on the IR, so that no construct can hide a call and no body needs parsing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import NAME, STRING
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Generic, Procedure, Variable
from fortlane.errors import UnsupportedError

# Calls that act outside the process. Input and output statements are caught as they run.
OUTWARD = re.compile(
    r"(?:^|\))call(mpi_(?!abort)\w+|h5\w+_f|adios\w+|system|execute_command_line"
    r"|unlink|rename|symlnk|chmod|fputc|fseek)(?:\(|$)"
    r"|[=(](nf(?:90)?_(?:create|open|put|def|sync|close)\w*)\("
)
# State that no probe can see.
UNSEEN = re.compile(
    r"^(save|data)[^=]*$|,(save)[,:]|^(?!.*parameter|.*allocate\()[^:]*(?::[^:]+)*(::)[^=]*=|call(random_)"
)
# Calls whose state belongs to the calling thread, as that of gfortran's generator does.
PER_THREAD = re.compile(r"(?:^|\))call(random_\w+|omp_set_\w+|ieee_\w+)(?:\(|$)")


class Reach:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._callees: dict[Unit, list[Unit]] = {}
        self._hits: dict[re.Pattern[str], dict[Unit, tuple[Statement, str]]] = {}
        self._clean: dict[re.Pattern[str], set[Unit]] = {}

    def first(self, pattern: re.Pattern[str], start: Unit) -> tuple[Statement, str] | None:
        """The nearest such statement, and the word that matched."""
        if pattern not in self._hits:
            self._hits[pattern] = {unit: hit for unit in self.program.units() for hit in _first(pattern, unit)}
        hits, clean = self._hits[pattern], self._clean.setdefault(pattern, set())
        seen, pending = {start}, [start] if hits else []
        for unit in pending:
            if unit in hits:
                return hits[unit]
            fresh = [callee for callee in self.called_by(unit) if callee not in seen and callee not in clean]
            seen.update(fresh)
            pending += fresh
        clean |= seen
        return None

    @cached_property
    def units(self) -> dict[str, list[Unit]]:
        """By each name under which a procedure may be called: its own, a generic's, a binding's or a new one."""
        units: dict[str, list[Unit]] = {}
        aliases = []
        for unit in self.program.units():
            units.setdefault(unit.name, []).append(unit)
            for face in unit.interfaces:
                aliases += [(face.name, name) for name in (*face.names, *(body.name for body in face.bodies))]
            for statement in (line for lines in (unit.statements, *unit.types.values()) for line in lines):
                for alias, names in re.findall(rf"({NAME})=>([\w$,]+)", statement.text.replace(" ", "").lower()):
                    aliases += [(alias, name) for name in names.split(",")]
        for alias, name in aliases * 2:  # a generic binding names other bindings
            units[alias] = list(dict.fromkeys([*units.get(alias, ()), *units.get(name, ())]))
        return units

    def called_by(self, unit: Unit) -> list[Unit]:
        if unit not in self._callees:
            text = "\n".join(
                re.sub(r"(^|\))call", r"\1 ", STRING.sub("''", statement.key)) for statement in unit.statements
            )
            words = dict.fromkeys(re.findall(rf"(%?)({NAME})", text))
            found = (self._meant(unit, name, bool(member)) for member, name in words if self.units.get(name))
            self._callees[unit] = list(dict.fromkeys([*unit.children, *(unit for some in found for unit in some)]))
        return self._callees[unit]

    def _meant(self, unit: Unit, name: str, is_member: bool) -> list[Unit]:
        """Where the name cannot be resolved, every procedure that it might stand for."""
        units = [unit for unit in self.units[name] if unit.kind not in ("module", "submodule", "program")]
        with suppress(UnsupportedError):
            found = None if is_member else self.program.scope(unit).lookup(name)
            if isinstance(found, Procedure | Generic):
                meant = found.specifics if isinstance(found, Generic) else (found,)
                return [
                    unit for procedure in meant for unit in self.units.get(procedure.name, ()) if _is(unit, procedure)
                ]
            is_data = isinstance(found, Variable) and found.type.base != "procedure"
            if isinstance(found, Variable) and is_data and found.dims:
                return []
            if is_data or (found is None and not is_member):  # an external function's type is declared like a scalar's
                return [unit for unit in units if unit.parent is None and (not is_data or unit.kind == "function")]
        return units


def _is(unit: Unit, procedure: Procedure) -> bool:
    return not procedure.module or (unit.parent is not None and unit.parent.name == procedure.module)


def _first(pattern: re.Pattern[str], unit: Unit) -> Iterator[tuple[Statement, str]]:
    for statement in unit.statements if unit.kind not in ("module", "submodule") else ():
        if found := pattern.search(statement.key):
            yield statement, found[found.lastindex or 0]
            return
