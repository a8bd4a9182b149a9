"""Variables that outlive a call: saved locals, and the members of COMMON blocks."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.analysis.effects import written_variables
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Procedure, ProcedureAttr, Variable
from fortlane.compiler.ir.fold import constant_bounds
from fortlane.compiler.ir.shapes import STATIC_BYTES, sizeof


class Statics:
    """The variables that stand for static ones within one op."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._members: dict[object, Variable] = {}
        self._constants: dict[Variable, Variable] = {}

    def keeps_its_value(self, variable: Variable, procedure: Procedure) -> bool:
        """Return whether a callee's local may hold a value before the call has given it one."""
        dialect = self.program.dialect_of(procedure)
        limit = min(STATIC_BYTES, dialect.largest_automatic or STATIC_BYTES)
        is_large = (sizeof(variable) or 0) > limit and not procedure.has(ProcedureAttr.RECURSIVE)
        return variable.storage == "local" and (variable.has(Attr.SAVE) or dialect.presets_locals or is_large)

    def as_constant(self, variable: Variable, procedure: Procedure) -> Variable | None:
        """Return a local as a named constant, if it has an initial value that its procedure never writes."""
        if (
            variable.initial is None
            or variable.has(Attr.TARGET, Attr.EQUIVALENCED, Attr.IN_NAMELIST, Attr.VOLATILE)
            or variable in written_variables(procedure)
        ):
            return None
        return self._constants.setdefault(variable, replace(variable, attributes=frozenset({Attr.PARAMETER})))

    def shared(self, member: Variable) -> Variable:
        """Return one variable for all the routines that declare the same part of a COMMON block in the same way."""
        members = self.program.common_of(member)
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
