"""Variables that outlive a call: saved locals, and the members of COMMON blocks."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from fortlane.compiler.frontend.resolve.effects import written_variables
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import Attr, Procedure, ProcedureAttr, Variable
from fortlane.compiler.ir.fold import constant_bounds
from fortlane.compiler.ir.shapes import sizeof

STATIC_BYTES = 32768  # gfortran keeps a larger local in static memory, and old codes rely on it


class Statics:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._members: dict[object, Variable] = {}
        self._constants: dict[Variable, Variable] = {}
        self.written = cache(written_variables)

    def keeps_its_value(self, variable: Variable, procedure: Procedure) -> bool:
        """Whether a callee's local may hold a value before the call has given it one."""
        dialect = self.program.dialect
        preset = dialect.presets_locals
        large = (sizeof(variable) or 0) > min(
            STATIC_BYTES, dialect.largest_automatic or STATIC_BYTES
        ) and not procedure.has(ProcedureAttr.RECURSIVE)
        return variable.storage == "local" and (variable.has(Attr.SAVE) or preset or large)

    def as_constant(self, variable: Variable, procedure: Procedure) -> Variable | None:
        """A local with an initial value that its procedure never writes is a named constant."""
        if (
            variable.initial is None
            or variable.has(Attr.TARGET, Attr.EQUIVALENCED, Attr.IN_NAMELIST, Attr.VOLATILE)
            or variable in self.written(procedure)
        ):
            return None
        return self._constants.setdefault(variable, replace(variable, attributes=frozenset({Attr.PARAMETER})))

    def declaring(self, member: Variable) -> Scope:
        """The scope whose COMMON statement lists a variable."""
        scopes = (self.program.scope(unit) for unit in self.program.units())
        return next(scope for scope in scopes if scope.entities.get(member.name) is member and _lists(scope, member))

    def place(self, member: Variable) -> tuple[int, int]:
        """The bytes that a variable takes in its COMMON block, if the compiler pads nothing."""
        members = self.declaring(member).common(member.owner)
        start = sum(sizeof(earlier) or 0 for earlier in members[: members.index(member)])
        return start, start + (sizeof(member) or 0)

    def shared(self, member: Variable) -> Variable:
        """One variable for all the routines that declare the same part of a COMMON block in the same way."""
        members = self.declaring(member).common(member.owner)
        before = members[: members.index(member)]
        if any(
            constant_bounds(variable) is None
            or variable.type.base in ("character", "derived")
            or variable.has(Attr.POINTER)
            for variable in (*before, member)
        ):
            return member
        runs: list[list[int]] = []  # equal runs of equal alignment get equal padding
        for variable in before:
            if not runs or runs[-1][0] != variable.type.kind:
                runs.append([variable.type.kind, 0])
            runs[-1][1] += sizeof(variable) or 0
        return self._members.setdefault((member.owner, str(runs), member.type, member.dims), member)


def _lists(scope: Scope, member: Variable) -> bool:
    return member.name in scope.specification.commons.get(member.owner, ())
