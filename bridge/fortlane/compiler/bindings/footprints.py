"""The data besides its arguments that a routine may read and write, through any chain of calls.

Two submitted calls run at once on the word of this, so whatever it cannot follow gives no footprint at all.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from fortlane.abi.description import Footprint
from fortlane.compiler.frontend.resolve.effects import written_variables
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import (
    Attr,
    Do,
    Expr,
    ImpliedDo,
    Invoke,
    Opaque,
    Output,
    Procedure,
    ProcedureAttr,
    Ref,
    Stmt,
    Variable,
)
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import statements, subexpressions
from fortlane.errors import UnsupportedError

if TYPE_CHECKING:
    from fortlane.compiler.ops import Op

BUDGET = 5_000  # statements that are parsed for this alone, so that a large code loads no slower
STACK_BYTES = 32_768  # gfortran makes a larger local static
STACK_VIEWS = 100  # the views of a migrated loop are such a local
HARMLESS = {"cpu_time", "system_clock", "sleep", "move_alloc", "mvbits"}  # they touch their arguments alone
# What the compiler calls with no statement to show it.
_IMPLIED_CALLS = re.compile(r"final(?:::)?\w[\w$,]*$|generic.*::assignment\(=\)")
_FLUSH = re.compile(r"(?:^|\))(?:call)?flush")  # the IR drops it, but it belongs in the order of the output


class _Own(NamedTuple):
    """Of one procedure's own statements."""

    variables: set[Variable]
    callees: set[Procedure]
    prints: bool


class Footprints:
    def __init__(self, program: Program, ops: Sequence[Op]) -> None:
        self.program, self._budget = program, BUDGET
        self._own: dict[Procedure, _Own | None] = {}
        self._written: dict[Procedure, frozenset[Variable]] = {}
        self._all_static = program.dialect.saves_locals or bool(program.dialect.last("-fmax-stack-var-size=.*"))
        self._drawing = {op.procedure for op in ops if op.entry.random}
        self._wide = {op.procedure for op in ops for loop, _ in op.loops if len(loop.views.all) > STACK_VIEWS}

    @cached_property
    def _has_implied_calls(self) -> bool:
        definitions = (lines for unit in self.program.units() for lines in unit.types.values())
        return any(_IMPLIED_CALLS.match(statement.key) for lines in definitions for statement in lines)

    def of(self, procedure: Procedure) -> Footprint | None:
        if self._has_implied_calls or procedure.has(ProcedureAttr.PROGRAM):
            return None
        reached, owns = [procedure], []
        for callee in reached:
            if (own := self._facts(callee)) is None:
                return None
            owns.append(own)
            reached += own.callees.difference(reached)
        for callee in set(reached).difference(self._written):
            self._written[callee] = written_variables(callee)
        reads = {_home(variable) for own in owns for variable in own.variables}
        writes = {_home(variable) for procedure in reached for variable in self._written[procedure]}
        writes.update(
            f"locals at {procedure.at}" for procedure in reached if self._all_static or procedure in self._wide
        )
        writes.update("random streams" for procedure in reached if procedure in self._drawing)
        prints, has_hooks = (
            any(own.prints for own in owns),
            any(procedure in self.program.hooks for procedure in reached),
        )
        return Footprint(sorted(reads - writes - {""}), sorted(writes - {""}), prints, has_hooks)

    def _facts(self, procedure: Procedure) -> _Own | None:
        if procedure not in self._own:
            try:
                self._own[procedure] = self._read(procedure)
            except UnsupportedError:
                self._own[procedure] = None
        return self._own[procedure]

    def _read(self, procedure: Procedure) -> _Own | None:
        flushes = False
        if procedure.resolve_body and not procedure.has(ProcedureAttr.STATEMENT_FUNCTION):
            unit = self.program.unit_of(procedure)
            cost = 0 if "body" in vars(procedure) else len(unit.statements)
            # The variables of a submodule look like locals.
            if cost > self._budget or (unit.parent and unit.parent.kind == "submodule"):
                return None
            self._budget -= cost
            flushes = any(_FLUSH.search(statement.key) for statement in unit.statements)
        if procedure.body is None or not all(map(_is_plain, body := statements(procedure.body))):
            return None
        own = _Own(set(), set(), flushes or any(isinstance(stmt, Output) for stmt in body))
        found = [expr for stmt in body for expr in _expressions(stmt)]
        signature = procedure.signature
        declared = [*signature.dummies, *filter(None, [signature.result])]
        declared += [stmt.index for stmt in body if isinstance(stmt, Do)]
        while found or declared:
            expr = found.pop() if found else None
            if isinstance(expr, Ref):
                declared += expr.path
            elif isinstance(expr, Invoke):
                # gfortran keeps the length of such a string in a static variable of the caller.
                if not isinstance(expr.procedure, Procedure) or expr.type.length == ":":
                    return None
                if not (expr.procedure.has(ProcedureAttr.SOURCELESS) and expr.procedure.name in HARMLESS):
                    own.callees.add(expr.procedure)
            elif expr is None and (variable := declared.pop()) not in own.variables:
                if _may_alias(variable):
                    return None
                own.variables.add(variable)
                found += _bounds(variable)
        return own


def has_threadprivate(program: Program) -> bool:
    lines = (line.text for source in program.sources for line in source.lines)
    return program.dialect.enabled("openmp") and any(re.search(r"\$omp\s*threadprivate", line, re.I) for line in lines)


def _is_plain(stmt: Stmt) -> bool:
    if isinstance(stmt, Output):  # an implied loop writes its index, and an object may have a routine to print it
        return not any(isinstance(item, ImpliedDo) or item.type.derived for item in stmt.items)
    return not isinstance(stmt, Opaque) or bool(stmt.rebinds)


def _expressions(stmt: Stmt) -> Iterator[Expr]:
    nodes: list[Stmt | Expr] = [target for target, _ in stmt.rebinds] if isinstance(stmt, Opaque) else [stmt]
    return (expr for node in nodes for expr in subexpressions(node))


def _bounds(variable: Variable) -> Iterator[Expr]:
    limits = [variable.type.length, *(limit for dim in variable.dims for limit in (dim.lower, dim.upper))]
    return (expr for limit in limits if limit and not isinstance(limit, str) for expr in subexpressions(limit))


def _may_alias(variable: Variable) -> bool:
    shares = variable.has(Attr.EQUIVALENCED) and variable.storage != "common"
    return shares or variable.has(Attr.POINTER, Attr.BIND, Attr.UNREADABLE) or variable.type.base == "procedure"


def _home(variable: Variable) -> str:
    """The name under which other calls can reach it, if they can. A COMMON block counts as one variable."""
    if variable.is_parameter:
        return ""
    if variable.storage in ("module", "common"):
        return f"{variable.owner}::{variable.name}" if variable.storage == "module" else f"/{variable.owner}/"
    is_static = variable.storage in ("local", "result") and (variable.has(Attr.SAVE) or _bytes(variable) > STACK_BYTES)
    return f"{variable.name} at {variable.at}" if is_static else ""


def _bytes(variable: Variable) -> int:
    """No less than it takes, if its size is constant."""
    if variable.is_indirect:
        return 64 + 24 * len(variable.dims)
    kind = variable.type
    if kind.derived:
        return (constant_size(variable) or 0) * sum(_bytes(component) + 16 for component in kind.derived.components)
    length = 1 + (kind.base == "complex") if isinstance(kind.length, str | None) else integer(kind.length) or 0
    return (constant_size(variable) or 0) * length * (kind.kind or 8)
