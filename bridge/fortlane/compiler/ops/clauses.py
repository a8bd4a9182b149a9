"""Find what the OpenMP directives on a migrated loop say of its variables."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, partial

from fortlane.compiler.analysis.effects import named_in
from fortlane.compiler.frontend.read.directives import (
    Clauses,
    Construct,
    constructs,
    loop_ends,
    synchronised_lines,
    threadprivate_names,
)
from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import NAME
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import Do, Variable
from fortlane.compiler.ir.walk import statements, variables
from fortlane.compiler.ops.directives import asks_thread_number
from fortlane.compiler.ops.privatised import changed_within, statements_within
from fortlane.errors import InlinedLocation, Location


def clauses_of(loop: Do, header: Statement, scope: Scope) -> Clauses | None:
    """Return the clauses of a loop that the code's own build shares out among threads, or None for any other loop."""
    unit, program = scope.unit, scope.program
    every = constructs(unit) if unit.source.dialect.enabled("openmp") else []
    around = [construct for construct in every if header.first in construct.lines]
    own = next(
        (found for found in reversed(around) if found.shares_iterations and _governs(found, header, scope)), None
    )
    if not own or not all(_is_always_parallel(construct, loop) for construct in around):
        return None
    named = {variable for stmt in statements(loop.body) for variable in named_in(stmt)}
    visible = {variable for variable in named if scope.at(header).find(variable.name) is variable}

    def private_in(construct: Construct) -> set[object]:
        listed = (variable for variable in visible if construct.privatises(variable.name, variable.owner))
        return set(map(_identity, listed))

    private = set().union(*map(private_in, around))
    undefined = private_in(own) - {_identity(variable) for variable in visible if own.copies_in(variable.name)}
    region = min(around, key=lambda construct: construct.lines.start)
    in_loop = set(statements([loop]))
    before = [stmt for stmt in statements_within(region, scope) if in_loop.isdisjoint(statements([stmt]))]
    varying = private & set(map(_identity, changed_within(before)))
    reduced = {name for construct in around for name in construct.reductions}
    is_threadprivate = cache(partial(_is_threadprivate, scope))
    # In an op each thread has the number 0, so elements that the number picks are no longer a thread's own.
    asks_number = cache(partial(asks_thread_number, own.statements(unit), scope))
    is_in_section = partial(_is_synchronised, cache(partial(_synchronised, program)))
    places = {statement.at for statement in own.statements(unit)}
    return Clauses(
        unit.source.lines[own.lines.start],
        _shared_loops(loop, own, header, scope),
        lambda variable: _identity(variable) in private or is_threadprivate(variable),
        lambda variable: _identity(variable) in undefined,
        lambda variable: _identity(variable) in varying or is_threadprivate(variable),
        lambda variable: variable.name in reduced,
        lambda at: asks_number() or is_in_section(places, at),
    )


def _identity(variable: Variable) -> object:
    """Return what tells a variable from others, and stays the same in the copies that passes make of it."""
    return variable.name, variable.at


def _governs(construct: Construct, header: Statement, scope: Scope) -> bool:
    """Return whether a loop is among those that a construct shares out."""
    return header in _headers(construct, scope)


def _headers(construct: Construct, scope: Scope) -> list[Statement]:
    ends = loop_ends(scope.unit)
    return [statement for statement in construct.statements(scope.unit) if statement in ends][: construct.depth]


def _shared_loops(loop: Do, construct: Construct, header: Statement, scope: Scope) -> frozenset[tuple[Location, str]]:
    headers = _headers(construct, scope)
    nest = [stmt for stmt in statements([loop]) if isinstance(stmt, Do)][: len(headers) - headers.index(header)]
    return frozenset((inner.at, inner.index.name) for inner in nest)


def _is_always_parallel(construct: Construct, loop: Do) -> bool:
    """Return whether threads run a construct whenever it has enough work. Its `if` may ask whether that is safe."""
    test = re.search(r"if\((?:\w+:)?(.*)", construct.text)
    condition = set(re.findall(NAME, test[1].partition(")")[0])) if test else set()
    counts_work = not condition.isdisjoint(variable.name for variable in variables(*loop.bounds))
    return (not test or counts_work) and not re.search(r"num_threads\(1\)|ordered\(", construct.text)


def _is_threadprivate(scope: Scope, variable: Variable) -> bool:
    program = scope.program
    if variable.storage == "common":
        return any(f"/{variable.owner}/" in threadprivate_names(unit) for unit in program.units())
    if variable.storage == "module":
        return variable.owner in program.modules and variable.name in threadprivate_names(
            program.modules[variable.owner].unit
        )
    units = (scope.unit, scope.unit.parent) if variable.storage == "local" else ()
    return any(unit and variable.name in threadprivate_names(unit) for unit in units)


def _synchronised(program: Program) -> set[Location]:
    return set().union(*map(synchronised_lines, program.sources))


def _is_synchronised(find_lines: Callable[[], set[Location]], in_loop: set[Location], at: Location) -> bool:
    """Return whether a line may run in a `critical` or the like. One of a callee may, if its calls are not known."""
    lines = find_lines()
    calls = [call for _, call in at.calls] if isinstance(at, InlinedLocation) else []
    return not lines.isdisjoint([at, *calls]) or (bool(lines) and not calls and at not in in_loop)
