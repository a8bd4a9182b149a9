"""The allocatables of a loop's own routine that each iteration allocates anew. They are locals of the iteration."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from fortlane.compiler.analysis.effects import named_in
from fortlane.compiler.ir import (
    LOGICAL,
    Allocate,
    Apply,
    Assign,
    Attr,
    Body,
    Call,
    Deallocate,
    Declare,
    Do,
    If,
    Invoke,
    Opaque,
    Procedure,
    Stmt,
    Variable,
    ref,
)
from fortlane.compiler.ir.walk import bodies, declared, escapes, map_bodies, references, statements, subexpressions


def with_own_allocatables(loop: Do, routine: Body, shared: Iterable[Variable]) -> tuple[Do, set[Variable]]:
    """Return a loop that declares such variables, and those of them that an assignment may find allocated.

    `shared` holds the variables that other procedures, or declarations, may use.
    """
    named = dict.fromkeys(variable for stmt in statements(loop.body) for variable in named_in(stmt))
    lasting = (Attr.SAVE, Attr.TARGET, Attr.IN_NAMELIST)
    own = [v for v in named if v.storage == "local" and v.has(Attr.ALLOCATABLE) and not v.has(*lasting)]
    starts: dict[Stmt, list[Variable]] = defaultdict(list)
    excluded = declared(routine).union(shared) if own else set()
    for variable in (variable for variable in own if variable not in excluded):
        inside, everywhere = _starts(loop.body, variable), _starts(routine, variable)
        if len(everywhere or ()) > 1 and any(_asks_before_allocating(stmt, variable) for stmt in inside or ()):
            continue  # another part of the routine may leave it allocated
        if inside and everywhere and {stmt.at for stmt in inside} <= {stmt.at for stmt in everywhere}:
            for stmt in inside:
                starts[stmt].append(variable)
    assigned = {variable for stmt, found in starts.items() if isinstance(stmt, Assign) for variable in found}
    return replace(loop, body=_declaring(loop.body, starts)), assigned


def _declaring(body: Body, starts: Mapping[Stmt, list[Variable]]) -> Body:
    def visit(stmt: Stmt) -> Body:
        changed = map_bodies(stmt, lambda inner: _declaring(inner, starts))
        return (Declare(stmt.at, tuple(starts[stmt])), changed) if stmt in starts else (changed,)

    return tuple(new for stmt in body for new in visit(stmt)) if starts else body


def _starts(body: Body, variable: Variable) -> list[Stmt] | None:
    """Return the statements that start a variable's life for the rest of their bodies, or None if a use is left."""
    found: list[Stmt] = []
    for place, stmt in enumerate(body):
        if _starts_life(stmt, variable) or (_asks_before_allocating(stmt, variable) and _frees(body[place:], variable)):
            return [*found, stmt]
        inner = [_starts(nested, variable) for nested in bodies(stmt)]
        if variable in named_in(stmt) or None in inner:
            return None
        found += [start for starts in inner for start in starts or ()]
    return found


def _asks_before_allocating(stmt: Stmt, variable: Variable) -> bool:
    """Return whether a statement is the test by which an `allocate` with `stat=` fails."""
    match stmt:
        case If(then=(Opaque(reason=Allocate.reason),), otherwise=()):
            return Apply("allocated", (ref(variable),), LOGICAL) in subexpressions(stmt)
    return False


def _frees(body: Body, variable: Variable) -> bool:
    """Return whether a body's last use of a variable is a `deallocate`, which no jump passes."""
    last = max(place for place, stmt in enumerate(body) if any(variable in named_in(s) for s in statements([stmt])))
    freed = body[last]
    return isinstance(freed, Deallocate) and ref(variable) in freed.objects and not escapes(body[:last])


def _starts_life(stmt: Stmt, variable: Variable) -> bool:
    """Return whether a statement leaves nothing of a variable's earlier value, whatever that was."""
    whole, uses = ref(variable), sum(found.root is variable for found in references(stmt))
    match stmt:
        case Assign():
            return stmt.target == whole and stmt.value.rank == whole.rank and uses == 1
        case Allocate():
            return uses == 1 and any(len(found.parts) == 1 and found.root is variable for found in stmt.objects)
        case If(test=Apply("allocated", (asked,)), then=(Deallocate() as freed,), otherwise=()):
            return asked == whole and freed.objects == (whole,)
        case Call(invoke=Invoke(Procedure() as callee, args)) if callee.resolve_body and uses == 1:
            pairs = zip(callee.signature.dummies, args, strict=False)
            return any(arg == whole and dummy.intent == "out" and dummy.has(Attr.ALLOCATABLE) for dummy, arg in pairs)
    return False
