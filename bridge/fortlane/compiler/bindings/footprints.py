"""The data besides its arguments that a routine may read and write, through any chain of calls.

Two submitted calls run at once if their footprints allow it, so a routine that cannot be followed gets none.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from fortlane.abi.description import Footprint
from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.analysis.effects import Effects, effects_of, written_variables
from fortlane.compiler.frontend.resolve.named_calls import HARMLESS, CallIndex
from fortlane.compiler.ir import Attr, ImpliedDo, Procedure, ProcedureAttr, Variable
from fortlane.compiler.ir.shapes import STATIC_BYTES, constant_size, sizeof
from fortlane.compiler.ops import Op
from fortlane.errors import UnsupportedError

BUDGET = 5_000  # statements that are parsed for this alone, so that a large code loads no slower
STACK_VIEWS = 100  # the views of a migrated loop are a local array, which is static if there are more


class Footprints:
    """The footprints of a program's routines, as far as BUDGET allows."""

    def __init__(self, index: CallIndex, ops: Sequence[Op]) -> None:
        self._index, self._program, self._budget = index, index.program, BUDGET
        self._is_followed = cache(self._can_follow)
        self._name = cache(_shared_name)
        self._drawing = {op.procedure for op in ops if op.entry.random}
        self._wide = {op.procedure for op in ops for loop, _ in op.loops if len(loop.views.all) > STACK_VIEWS}

    def of(self, procedure: Procedure) -> Footprint | None:
        """Return the footprint of a routine, or None if it may touch anything."""
        if self._index.has_hidden_calls or procedure.has(ProcedureAttr.PROGRAM):
            return None
        reached = []
        for callee in reachable(procedure, _callees):
            if not self._is_followed(callee):
                return None
            reached.append(callee)
        reads = {self._name(variable) for callee in reached for variable in effects_of(callee).variables}
        writes = {self._name(variable) for callee in reached for variable in written_variables(callee)}
        writes.update(f"locals at {callee.at}" for callee in reached if self._is_static(callee) or callee in self._wide)
        writes.update("random streams" for callee in reached if callee in self._drawing)
        prints = any(effects_of(callee).outputs for callee in reached)
        has_hooks = any(callee in self._program.hooks for callee in reached)
        return Footprint(sorted(reads - writes - {""}), sorted(writes - {""}), prints, has_hooks)

    def _is_static(self, procedure: Procedure) -> bool:
        """Return whether the flags may make any of its locals static."""
        dialect = self._program.dialect_of(procedure)
        return dialect.saves_locals or dialect.largest_automatic is not None

    def _can_follow(self, procedure: Procedure) -> bool:
        """Return whether a procedure's summary shows all that it touches, and charge its lowering to the budget."""
        if procedure.resolve_body and not procedure.has(ProcedureAttr.STATEMENT_FUNCTION):
            unit = self._program.unit_of(procedure)
            cost = 0 if "body" in vars(procedure) else len(unit.statements)
            if cost > self._budget:
                return False
            self._budget -= cost
        try:
            return procedure.body is not None and _is_complete(effects_of(procedure))
        except UnsupportedError:
            return False


def _is_complete(effects: Effects) -> bool:
    return not (
        effects.opaque
        or not all(stmt.is_simple for stmt in effects.rebindings)
        # An implied loop writes its index, and an object may have a routine to print it.
        or any(isinstance(item, ImpliedDo) or item.type.derived for stmt in effects.outputs for item in stmt.items)
        # gfortran keeps the length of a deferred-length result in a static variable of the caller.
        or any(isinstance(call.procedure, Variable) or call.type.length == ":" for call in effects.calls)
        or any(map(_may_alias, effects.variables))
    )


def _callees(procedure: Procedure) -> list[Procedure]:
    called = (call.procedure for call in effects_of(procedure).calls if isinstance(call.procedure, Procedure))
    return [callee for callee in called if not (callee.has(ProcedureAttr.SOURCELESS) and callee.name in HARMLESS)]


def _may_alias(variable: Variable) -> bool:
    shares = variable.has(Attr.EQUIVALENCED) and variable.storage != "common"
    return shares or variable.has(Attr.POINTER, Attr.BIND, Attr.UNREADABLE) or variable.type.base == "procedure"


def _shared_name(variable: Variable) -> str:
    """Return the name under which other calls can reach a variable, or an empty string if they cannot."""
    if variable.is_parameter:
        return ""
    is_static = variable.storage in ("local", "result") and (variable.has(Attr.SAVE) or _may_be_large(variable))
    return f"{variable.name} at {variable.at}" if is_static else variable.global_name


def _may_be_large(variable: Variable) -> bool:
    """Return whether gfortran may make a local static for its size. An object of unknown layout may be that large."""
    if variable.is_indirect or constant_size(variable) is None:
        return False
    size = sizeof(variable)
    return bool(variable.type.derived) if size is None else size > STATIC_BYTES
