"""Which of a routine's locals may be read after one of its loops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fortlane.compiler.analysis.effects import named_in
from fortlane.compiler.frontend.read.directives import constructs
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import (
    Apply,
    Assign,
    Attr,
    Body,
    Do,
    If,
    Opaque,
    Procedure,
    ProcedureAttr,
    Range,
    Rebinding,
    Ref,
    Stmt,
    Variable,
    Where,
    ref,
)
from fortlane.compiler.ir.entities import has_bound_assignment, is_finalised
from fortlane.compiler.ir.walk import (
    INQUIRIES,
    bodies,
    find_all,
    loops_in,
    reads,
    references,
    statements,
    subexpressions,
)
from fortlane.compiler.scalarise.inline.statics import Statics
from fortlane.errors import Location


def read_elsewhere(procedure: Procedure, scope: Scope, part: Iterable[Stmt]) -> set[Variable]:
    """Return the variables that may be read outside a part of the routine.

    A read does not count if the variable has plainly been set since the part. Where the routine has jumps that the IR
    cannot follow, or constructs with copies of their own, that must be in a loop around the read.
    """
    inside = set(statements(part))
    statics = Statics(scope.program)
    repeated = set(statements(loops_in(procedure.body or ())))

    def exposed(body: Body, known: set[Variable] | None) -> set[Variable]:
        found: set[Variable] = set()
        for stmt in body:
            if not inside.isdisjoint(statements([stmt])):
                known = None if known is None else set()
            if stmt in inside:
                continue
            found |= _needed_by(stmt) - (known or set())
            set_first = {stmt.index} if isinstance(stmt, Do) and _is_separate(stmt, inside) else None
            is_choice = isinstance(stmt, If) and known is not None and stmt not in repeated
            holding = [side for side in bodies(stmt) if is_choice and inside and inside <= set(statements(side))]
            for inner in bodies(stmt):
                within = (known or set()) | set_first if set_first else None if known is None else set(known)
                read = exposed(inner, None if isinstance(stmt, Where) else within)
                is_apart = holding and inner not in holding  # so it can follow the part only in a later call
                found.update(
                    variable for variable in read if not is_apart or statics.keeps_its_value(variable, procedure)
                )
            if known is not None and isinstance(stmt, Assign) and _is_whole(stmt.target):
                known.add(stmt.target.root)
        return found

    owners = (scope, *map(scope.program.scope, scope.unit.children))
    named = (entity for owner in owners for entity in owner.entities.values() if isinstance(entity, Procedure))
    texts = [inner.body or () for inner in (procedure, *map(scope.program.procedure, scope.unit.children))]
    texts += [function.body or () for function in list(named) if function.has(ProcedureAttr.STATEMENT_FUNCTION)]
    is_plain = not any(constructs(unit) for unit in (scope.unit, *scope.unit.children))
    found = set().union(*(exposed(body, set() if is_plain and not _may_jump(body) else None) for body in texts))
    return found | _declared_with(scope, {stmt.at for stmt in inside})


def _is_whole(target: Ref) -> bool:
    """Return whether a target is all of a variable. `a(:)` is, unless `a` is allocatable or a pointer."""
    root = target.root
    if target == ref(root):
        return True
    is_full = len(target.parts) == 1 and all(subscript == Range() for subscript in target.parts[0].subscripts)
    return is_full and not root.has(Attr.ALLOCATABLE, Attr.POINTER)


def _is_separate(loop: Do, part: set[Stmt]) -> bool:
    """Return whether a loop lies outside a part of the routine, and has no jump that the IR cannot follow."""
    return part.isdisjoint(statements(loop.body)) and not _may_jump(loop.body)


def _may_jump(body: Body) -> bool:
    return any(isinstance(stmt, Opaque) and stmt.may_jump for stmt in statements(body))


def may_run_again(procedure: Procedure, loop: Do) -> bool:
    """Return whether one call of a routine may come to one of its loops a second time."""
    body = procedure.body or ()
    is_nested = any(inner.at == loop.at for outer in loops_in(body) for inner in find_all(outer.body, Do))
    return is_nested or _may_jump(body)


def outlives_its_routine(variable: Variable) -> bool:
    """Return whether something other than the statements of its routine may read a variable."""
    is_lasting = variable.has(
        Attr.SAVE, Attr.TARGET, Attr.POINTER, Attr.EQUIVALENCED, Attr.IN_NAMELIST, Attr.ASSOCIATE_NAME
    )
    # A final subroutine may read it when it goes out of scope.
    return variable.storage != "local" or is_lasting or variable.has(Attr.LISTED) or is_finalised(variable)


def asked_elsewhere(procedure: Procedure, scope: Scope, loop: Do) -> set[Variable]:
    """Return the variables that the routine refers to outside a loop, if only to ask for their status or bounds."""
    inside = set(statements(loop.body))
    internal = (stmt for child in scope.unit.children for stmt in scope.program.procedure(child).body or ())
    outside = (stmt for stmt in statements((*(procedure.body or ()), *internal)) if stmt not in inside)
    asked = (expr for stmt in outside for expr in subexpressions(stmt) if isinstance(expr, Apply))
    return {found.root for expr in asked if expr.name in INQUIRIES for found in references(expr)}


def host_variables(scope: Scope) -> list[Variable]:
    """Return the variables of a routine's host that have been resolved so far."""
    return [entity for entity in scope.host.entities.values() if isinstance(entity, Variable)] if scope.host else []


def shared_variables(scope: Scope) -> Iterator[Variable]:
    """Yield a routine's variables that more than its statements may use, and those of its host."""
    yield from host_variables(scope)
    functions = [entity for entity in scope.entities.values() if isinstance(entity, Procedure)]
    inner = [function for function in functions if function.has(ProcedureAttr.STATEMENT_FUNCTION)]
    for procedure in (*inner, *map(scope.program.procedure, scope.unit.children)):
        yield from (variable for stmt in statements(procedure.body or ()) for variable in named_in(stmt))
    yield from _declared_with(scope, set())


def _declared_with(scope: Scope, in_loop: set[Location]) -> set[Variable]:
    """Return the variables in the declarations of internal procedures, and of blocks outside the loop."""
    hosts = [scope, *(scope.program.scope(child) for child in scope.unit.children)]
    inner = (pair for host in hosts for pair in host.inner_scopes.items())
    blocks = [block for opener, block in inner if block.opener is opener and opener.at not in in_loop]
    found = (owner.find(name) for owner in (*hosts[1:], *blocks) for name in owner.names_in_declarations())
    return {entity for entity in found if isinstance(entity, Variable)}


def _needed_by(stmt: Stmt) -> frozenset[Variable]:
    if isinstance(stmt, Assign) and has_bound_assignment(stmt.target.type.derived):
        return reads(stmt) | {stmt.target.root}  # the procedure may read the left side
    return frozenset(named_in(stmt)) if isinstance(stmt, Opaque | Rebinding) else reads(stmt)
