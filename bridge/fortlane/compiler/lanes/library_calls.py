"""Give each call of the maths library a statement of its own, so that one routine can make it for a whole block.

A result is used again while it is at hand, and one that is the same in every trip is computed before its loop.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import Apply, Assign, Body, Declare, Do, Expr, Foreign, Ref, Repeat, Stmt, held, ref, scratch
from fortlane.compiler.ir.walk import (
    bodies,
    declared,
    expressions,
    map_bodies,
    map_children,
    map_expressions,
    subexpressions,
    variables,
    written,
)
from fortlane.compiler.lanes.foreign import library_function
from fortlane.errors import Location

Known = dict[Expr, Ref]
_PARTNERS = {"sin": "cos", "cos": "sin"}


def with_library_calls_apart(body: Body, known: Known | None = None) -> Body:
    """Return a body in which the library's operands and results are temporaries."""
    result, known = list[Stmt](), dict(known or {})
    for place, stmt in enumerate(body):
        changed = written([stmt]) | declared([stmt])
        hoist = partial(_hoisted, at=stmt.at, known=known, before=result, ahead=body[place:])
        new = stmt if isinstance(stmt, Foreign) else map_expressions(stmt, hoist)
        if isinstance(stmt, Do | Repeat):
            for call in _calls(stmt.body):
                if variables(call).isdisjoint(changed) and is_safe(call):
                    hoist(call)
        after = {call: value for call, value in known.items() if changed.isdisjoint(variables(call))}
        within = partial(with_library_calls_apart, known=after if isinstance(stmt, Do | Repeat) else known)
        result.append(new if isinstance(new, Foreign) else map_bodies(new, within))
        known = after
    return tuple(result)


def _calls(body: Body) -> Iterator[Expr]:
    for stmt in body:
        if not isinstance(stmt, Foreign):
            yield from filter(library_function, subexpressions(stmt))
            yield from (call for inner in bodies(stmt) for call in _calls(inner))


def _hoisted(expr: Expr, at: Location, known: Known, before: list[Stmt], ahead: Body) -> Expr:
    inner = partial(_hoisted, at=at, known=known, before=before, ahead=ahead)
    if not isinstance(expr, Apply) or not (name := library_function(expr)):
        return map_children(expr, inner) if expressions(expr) else expr
    if expr not in known:
        operands = tuple(held(before, at, "operand", inner(operand)) for operand in expressions(expr))
        calls = [expr]
        # The sine and the cosine of one angle cost little more than one of them.
        if name in _PARTNERS and (partner := replace(expr, name=_PARTNERS[name])) in _calls(ahead):
            calls.append(partner)
        results = [scratch(call.name.replace("**", "power"), expr.type) for call in calls]
        before.append(Declare(at, tuple(results)))
        for call, result in zip(calls, results, strict=True):
            before.append(Assign(at, ref(result), replace(call, args=operands)))
            known[call] = ref(result)
    return known[expr]


def is_library_statement(stmt: Stmt) -> bool:
    return isinstance(stmt, Assign) and bool(library_function(stmt.value))
