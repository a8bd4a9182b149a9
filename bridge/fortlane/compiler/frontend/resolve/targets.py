"""The procedures that a procedure pointer or a dummy procedure is likely to stand for.

They are found in the text, with no body lowered. A loop compares addresses before it runs one, so a wrong or a missed
guess costs only speed.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property

from fortlane.compiler.frontend.read.text import NAME, bracketed, outline, split
from fortlane.compiler.frontend.read.units import USE, Unit
from fortlane.compiler.frontend.resolve.named_calls import CallIndex
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Generic, Procedure, Type, Variable
from fortlane.compiler.ir.characteristics import can_be_target
from fortlane.compiler.ir.entities import specific_procedures
from fortlane.errors import UnsupportedError

Holder = Variable | str  # what may hold a procedure; a component goes by its name
_ARROW = re.compile(rf"(%?)({NAME})=>")
_REFERENCE = re.compile(rf"(?:(?:^|\))call)?(%?)({NAME})(?=\()")


class Targets:
    """The flow of procedures through the pointer assignments, initialisers and calls of a program."""

    def __init__(self, program: Program) -> None:
        self._program, self._index = program, CallIndex(program)
        self._sources = cache(lambda holder: list(self._given_to(holder)))

    def of(self, variable: Variable) -> list[Procedure]:
        """Return the likely targets of a variable, the most direct first."""
        holders: list[Holder] = [variable.name if variable.storage == "component" else variable]
        found: dict[Procedure, None] = {}
        for source in (source for holder in holders for source in self._sources(holder)):
            if isinstance(source, Procedure):
                found[source] = None
            elif source not in holders:
                holders.append(source)
        return list(found) or self._set_from_python(variable)

    def _set_from_python(self, pointer: Variable) -> list[Procedure]:
        """Return the routines of the manifest that have a pointer's interface, since Python may assign those."""
        if not (pointer.has(Attr.POINTER) and (wanted := pointer.type.interface)):
            return []
        kernels = (self._program.kernel_of(entry) for entry in self._program.listed if entry.kind == "ROUTINE")
        listed = dict.fromkeys(procedure for kernel in kernels for procedure in specific_procedures(kernel))
        return [procedure for procedure in listed if can_be_target(procedure, Type("procedure", interface=wanted))]

    @cached_property
    def _lines(self) -> list[tuple[Unit, str]]:
        return [(unit, statement.key) for unit in self._program.units() for statement in unit.statements]

    def _given_to(self, holder: Holder) -> Iterator[Procedure | Holder]:
        yield from self._assigned_to(holder)
        if isinstance(holder, str):
            yield from self._constructed_with(holder)
        elif holder.storage == "dummy":
            yield from self._passed_for(holder)
        if isinstance(holder, str) or holder.has(Attr.POINTER):
            yield from self._set_by_callees(holder)

    def _meant(self, unit: Unit, text: str) -> Iterator[Procedure | Holder]:
        """Yield what a target or an actual argument takes its procedure from, if it has one."""
        shape = outline(text)
        if member := re.search(rf"%({NAME})$", shape):
            yield from self._index.pointer_components & {member[1]}
        elif named := re.fullmatch(rf"({NAME})(\(\))?", shape):
            found = self._program.scope(unit).find(named[1])
            if isinstance(found, Variable) and found.type.base == "procedure" and not named[2]:
                yield found
            for procedure in specific_procedures(found) if isinstance(found, Procedure | Generic) else ():
                with suppress(UnsupportedError):
                    if not named[2]:
                        yield from [procedure] if found is procedure or procedure.name == named[1] else []
                    elif (result := procedure.signature.result) and result.type.base == "procedure":
                        yield result

    def _spellings(self, holder: Holder) -> set[str]:
        """Return the name of a holder, and those that `use` statements give it."""
        if isinstance(holder, str):
            return {holder}
        renamings = (key for _, key in self._lines if f"=>{holder.name}" in key and USE.fullmatch(key))
        return {holder.name, *(local for key in renamings for _, local in _ARROW.findall(key))}

    def _mentioning(self, names: Iterable[str]) -> Iterator[tuple[Unit, str]]:
        return (line for name in sorted(names) for line in self._lines if name in line[1])

    def _assigned_to(self, holder: Holder) -> Iterator[Procedure | Holder]:
        names = self._spellings(holder)
        for unit, key in self._mentioning(f"{name}=>" for name in names):
            for arrow in () if USE.fullmatch(key) else _ARROW.finditer(key):
                if arrow[2] in names and holder in self._meant(unit, arrow[1] + arrow[2]):
                    yield from self._meant(unit, split(key[arrow.end() :])[0])

    def _references(self, names: Iterable[str]) -> Iterator[tuple[Unit, str, bool, list[str]]]:
        """Yield each `name(...)` in the lines that hold these texts: its name, whether it is bound, its arguments."""
        for unit, key in self._mentioning(names):
            for found in _REFERENCE.finditer(key):
                with suppress(UnsupportedError):
                    yield unit, found[2], bool(found[1]), split(bracketed(key[found.end() :])[1])

    def _constructed_with(self, component: str) -> Iterator[Procedure | Holder]:
        """Yield the default of a component, and the values in the constructors of the types that declare it."""
        types = set()
        for unit in self._program.units():
            for name, line in ((name, line.key) for name, lines in unit.types.items() for line in lines):
                listed = split(line.partition("::")[2]) if re.match(r"procedure.*,pointer\b", line) else ()
                for declared, _, default in (item.partition("=>") for item in listed):
                    if declared == component:
                        types.add(name)
                        yield from self._meant(unit, default)
        for unit, name, _, arguments in self._references(f"{name}(" for name in types):
            for argument in arguments if name in types else ():
                yield from self._meant(unit, argument.removeprefix(f"{component}="))

    def _passed_for(self, dummy: Variable) -> Iterator[Procedure | Holder]:
        scopes = map(self._program.scope, self._program.units())
        for scope in (scope for scope in scopes if scope.entities.get(dummy.name) is dummy):
            names = {name for name, units in self._index.units.items() if scope.unit in units}
            for unit, name, is_bound, arguments in self._references(f"{name}(" for name in names):
                for stated, actual in _paired(scope.header.dummies, arguments, is_bound) if name in names else ():
                    yield from self._meant(unit, actual) if stated == dummy.name else ()

    def _set_by_callees(self, holder: Holder) -> Iterator[Variable]:
        """Yield the pointer dummies that a pointer is passed for."""
        names = self._spellings(holder)
        for unit, name, is_bound, arguments in self._references(names):
            for callee in map(self._program.scope, self._index.units.get(name, ())):
                for stated, actual in _paired(callee.header.dummies, arguments, is_bound):
                    dummy = callee.find(stated) if actual.rpartition("%")[2] in names else None
                    if isinstance(dummy, Variable) and dummy.has(Attr.POINTER) and dummy.intent != "in":
                        yield from [dummy] if holder in self._meant(unit, actual) else []


def _paired(dummies: list[str], arguments: list[str], is_bound: bool) -> Iterator[tuple[str, str]]:
    """Yield each argument with the name of its dummy. A bound call may have passed its object for the first one."""
    for place, argument in enumerate(arguments):
        if keyword := re.match(rf"({NAME})=(?!=)", argument):
            yield keyword[1], argument[keyword.end() :]
        else:
            yield from ((dummy, argument) for dummy in dummies[place : place + 1 + is_bound])
