"""What a kernel does with its pointer and procedure dummies, in itself and in the routines that it passes them to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from fortlane.compiler.frontend.read.text import NAME
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, Expr, Invoke, Procedure, ProcedureAttr, Ref, Variable, ref
from fortlane.compiler.ir.walk import statements, subexpressions


class Holder(NamedTuple):
    """A dummy through which the kernel's argument arrives. `calls` lead from the kernel to its procedure."""

    procedure: Procedure
    dummy: Variable
    calls: tuple[Invoke, ...] = ()


def invocations(program: Program, procedure: Procedure) -> Iterator[Invoke]:
    """Those of its internal procedures too."""
    inner = [program.procedure(unit) for unit in program.unit_of(procedure).children]
    for body in (callee.body or () for callee in (procedure, *inner)):
        found: Iterator[Expr] = (expr for stmt in statements(body) for expr in subexpressions(stmt))
        yield from (expr for expr in found if isinstance(expr, Invoke))


def holders(program: Program, procedure: Procedure, dummy: Variable) -> list[Holder]:
    """The dummy itself, then each dummy of the same sort that it is passed to whole."""
    found = [Holder(procedure, dummy)]
    for holder in found:
        for invoke in invocations(program, holder.procedure):
            callee = invoke.procedure
            if isinstance(callee, Procedure) and not callee.has(
                ProcedureAttr.SOURCELESS, ProcedureAttr.STATEMENT_FUNCTION
            ):
                for argument, inner in zip(invoke.args, callee.signature.dummies, strict=True):
                    is_passed = isinstance(argument, Ref) and argument == ref(holder.dummy)
                    is_alike = inner.type.base == "procedure" or inner.has(Attr.POINTER, Attr.TARGET)
                    if is_passed and is_alike and all(inner is not known.dummy for known in found):
                        found.append(Holder(callee, inner, (*holder.calls, invoke)))
    return found


def _matches(program: Program, holder: Holder, pattern: str) -> list[re.Match[str]]:
    """The IR has no statements for pointers, so they are recognised by their text."""
    unit = program.unit_of(holder.procedure)
    search = re.compile(pattern.replace("DUMMY", re.escape(holder.dummy.name))).search
    return [
        found for each in (unit, *unit.children) for statement in each.statements if (found := search(statement.key))
    ]


def may_reassociate(program: Program, procedure: Procedure, pointer: Variable) -> bool:
    if pointer.intent in ("in", "out"):
        return pointer.intent == "out"
    pattern = r"(^|\))DUMMY(\(.*\))?=>|(allocate|nullify|c_f_pointer)\((.*(,|::))?DUMMY(?![\w%])"
    return any(
        holder.dummy.has(Attr.POINTER)
        and holder.dummy.intent != "in"
        and (holder.procedure.body is None or _matches(program, holder, pattern))
        for holder in holders(program, procedure, pointer)
    )


def may_keep(program: Program, procedure: Procedure, dummy: Variable) -> bool:
    """Whether a pointer that outlives the call may be left referring to the dummy."""
    pattern = rf"(?:^|\))({NAME})[^=]*=>DUMMY(?![\w$])|=c_(?:fun)?loc\(DUMMY\)"
    for holder in holders(program, procedure, dummy):
        scope = program.scope_of(holder.procedure)
        for found in _matches(program, holder, pattern):
            if found[1] in ("associate", "selecttype", holder.dummy.name):
                continue
            pointer = scope.lookup(found[1]) if found[1] else None
            is_passing = isinstance(pointer, Variable) and pointer.storage == "local" and not pointer.has(Attr.SAVE)
            # A member may be reached through a local pointer, and a procedure is cheap to keep.
            if not is_passing or "%" in found[0].partition("=>")[0] or dummy.type.base == "procedure":
                return True
    return False
