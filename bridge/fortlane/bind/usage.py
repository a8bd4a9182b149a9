"""What a kernel does with its pointer and procedure dummies, in itself and in the routines that it passes them to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from fortlane.ir import Expr, Invoke, Procedure, Ref, Variable, ref
from fortlane.ir.walk import statements, subexpressions
from fortlane.resolve.program import Program


class Holder(NamedTuple):
    """A dummy through which the kernel's argument arrives. `calls` lead from the kernel to its procedure."""

    procedure: Procedure
    dummy: Variable
    calls: tuple[Invoke, ...] = ()


def invocations(program: Program, procedure: Procedure) -> Iterator[Invoke]:
    """Those of its internal procedures too."""
    inner = [program.procedure(unit) for unit in program.unit_of(procedure).children]
    for body in (each.body or () for each in (procedure, *inner)):
        found: Iterator[Expr] = (expr for stmt in statements(body) for expr in subexpressions(stmt))
        yield from (expr for expr in found if isinstance(expr, Invoke))


def holders(program: Program, procedure: Procedure, dummy: Variable) -> list[Holder]:
    """The dummy itself, then each dummy of the same sort that it is passed to whole."""
    found = [Holder(procedure, dummy)]
    for holder in found:
        for invoke in invocations(program, holder.procedure):
            callee = invoke.procedure
            if isinstance(callee, Procedure) and not callee.attributes & {"sourceless", "statement"}:
                for argument, inner in zip(invoke.args, callee.signature.dummies, strict=True):
                    is_passed = isinstance(argument, Ref) and argument == ref(holder.dummy)
                    is_alike = inner.type.base == "procedure" or inner.has("pointer")
                    if is_passed and is_alike and all(inner is not known.dummy for known in found):
                        found.append(Holder(callee, inner, (*holder.calls, invoke)))
    return found


def _is_written_as(program: Program, holder: Holder, pattern: str) -> bool:
    """The IR has no statements for pointers, so they are recognised by their text."""
    unit = program.unit_of(holder.procedure)
    search = re.compile(pattern.replace("NAME", re.escape(holder.dummy.name))).search
    return any(search(statement.key) for each in (unit, *unit.children) for statement in each.statements)


def may_reassociate(program: Program, procedure: Procedure, pointer: Variable) -> bool:
    if pointer.intent in ("in", "out"):
        return pointer.intent == "out"
    pattern = r"(^|\))NAME(\(.*\))?=>|(allocate|nullify|c_f_pointer)\((.*(,|::))?NAME(?![\w%])"
    return any(
        holder.dummy.intent != "in" and (holder.procedure.body is None or _is_written_as(program, holder, pattern))
        for holder in holders(program, procedure, pointer)
    )


def may_keep(program: Program, procedure: Procedure, callback: Variable) -> bool:
    """Whether a procedure pointer may still refer to the callback after the call."""
    pattern = r"=>NAME$|c_funloc\(NAME\)"
    return any(_is_written_as(program, holder, pattern) for holder in holders(program, procedure, callback))
