"""Which routines may use state that each thread has for itself, so that a task must run on its caller's thread."""

from __future__ import annotations

import re
from functools import cached_property

from fortlane.compiler.bindings.footprints import HARMLESS
from fortlane.compiler.bindings.reach import OUTWARD, PER_THREAD, Reach
from fortlane.compiler.frontend.read.text import NAME, STRING
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.specifications import is_specification
from fortlane.compiler.ir import Generic, Procedure, Variable
from fortlane.compiler.ir.intrinsics import DOUBLES, INTRINSICS, OTHERS, SPECIFICS
from fortlane.errors import UnsupportedError

_ALSO_KNOWN = """flush date_and_time get_command get_command_argument get_environment_variable c_loc c_f_pointer
    c_associated c_sizeof character complex integer logical abort exit"""
_KNOWN = {*INTRINSICS, *SPECIFICS, *DOUBLES, *OTHERS, *HARMLESS, *_ALSO_KNOWN.split()}
_CALL = re.compile(rf"(?:^|\))call(?:[^=]*(%))?({NAME})(?=\(|$)")
_FUNCTION = re.compile(rf"(?:(%)|[=(,+\-*/:<>.\[])({NAME})(?=\()")
_IMPLIED = re.compile(r"(?:^final(?:::)?|\)=>)([\w$,]+)$")


class ThreadState:
    """Like `Reach`, it works on the text, so it also follows the statements that the IR lacks."""

    def __init__(self, program: Program, reach: Reach) -> None:
        self.program, self.reach = program, reach
        self._leaves: dict[Unit, bool] = {}
        self._clean: set[Unit] = set()  # these reach nothing unseen

    def is_reached(self, start: Unit) -> bool:
        """Tell whether a routine may reach such state, or code that cannot be seen and so may use it."""
        return self._implied_calls_reach or self._reaches(start)

    def _reaches(self, start: Unit) -> bool:
        if self.reach.first(OUTWARD, start) or self.reach.first(PER_THREAD, start):
            return True
        seen, pending = {start}, [start]
        for unit in pending:
            if unit not in self._leaves:
                self._leaves[unit] = self._leaves_the_source(unit)
            if self._leaves[unit]:
                return True
            fresh = [other for other in self.reach.called_by(unit) if other not in seen and other not in self._clean]
            seen.update(fresh)
            pending += fresh
        self._clean |= seen
        return False

    @cached_property
    def _type_lines(self) -> list[str]:
        return [line.key for unit in self.program.units() for lines in unit.types.values() for line in lines]

    @cached_property
    def _implied_calls_reach(self) -> bool:
        """Tell it of operators, assignments and final procedures, which no statement calls by name."""
        names = [name for line in self._type_lines for listed in _IMPLIED.findall(line) for name in listed.split(",")]
        names += [face.name for unit in self.program.units() for face in unit.interfaces if "(" in face.name]
        return any(not (units := self.reach.units.get(name)) or any(map(self._reaches, units)) for name in set(names))

    @cached_property
    def _pointer_components(self) -> set[str]:
        lists = (line.partition("::")[2] for line in self._type_lines if re.match(r"procedure.*,pointer\b", line))
        return {item.partition("=>")[0] for listed in lists for item in listed.split(",")}

    def _leaves_the_source(self, unit: Unit) -> bool:
        """Tell whether its own statements call a dummy procedure, a procedure pointer or a routine without source."""
        for statement in unit.statements:
            text = "" if is_specification(statement) else STRING.sub("''", statement.key)
            calls = _CALL.findall(_without_arguments(text))
            if any(member and not self.reach.units.get(name) for member, name in calls):
                return True
            for member, name in (*calls, *_FUNCTION.findall(text)):
                if name in self._pointer_components if member else self._is_unknown(unit, name, ":" in text):
                    return True
        return False

    def _is_unknown(self, unit: Unit, name: str, has_colon: bool) -> bool:
        try:
            found = self.program.scope(unit).lookup(name)
        except UnsupportedError:
            return True
        if isinstance(found, Procedure | Generic):
            meant = found.specifics if isinstance(found, Generic) else (found,)
            return name not in _KNOWN and any(procedure.resolve_body is None for procedure in meant)
        if isinstance(found, Variable):
            if found.dims or (found.type.base == "character" and has_colon):
                return False
            if found.type.base == "procedure" or found.storage == "dummy":
                return True
        elif found is not None:  # a type's constructor
            return False
        return name not in _KNOWN and name not in self.program.externals


def _without_arguments(text: str) -> str:
    """Return a statement with nothing inside its outermost parentheses."""
    depth, kept = 0, []
    for character in text if "call" in text else "":
        depth -= character == ")"
        kept += [character] * (depth == 0)
        depth += character == "("
    return "".join(kept)
