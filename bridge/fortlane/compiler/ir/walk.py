"""Visiting and rewriting the IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import wraps
from itertools import chain
from operator import is_
from typing import Any, TypeVar, cast, get_args

from fortlane.compiler.ir.entities import Dim, Variable
from fortlane.compiler.ir.expressions import (
    Apply,
    Array,
    Const,
    Expr,
    ImpliedDo,
    Internal,
    Invoke,
    Part,
    Path,
    ProcedureName,
    Ref,
)
from fortlane.compiler.ir.intrinsics import COMPLEX_PARTS
from fortlane.compiler.ir.statements import Assign, Block, Body, Call, Declare, Do, Exit, Label, Repeat, Stmt

Rewrite = Callable[[Expr], Expr]
STATUS_INQUIRIES = ("allocated", "associated", "present")
INQUIRIES = ("size", "lbound", "ubound", *STATUS_INQUIRIES)

_EXPRESSIONS = set(get_args(Expr))

N = TypeVar("N")
T = TypeVar("T")
S = TypeVar("S", bound=Stmt)


def remembered(compute: Callable[[N], T]) -> Callable[[N], T]:
    """Cache a function's result in the node that it is given. Nodes never change, and passes ask the same often.

    A result should not hold the node itself, since only the garbage collector could then free the two.
    """
    key = f"{compute.__module__}.{compute.__name__}"  # a bare name could be a field's, or another function's

    @wraps(compute)
    def cached(node: N) -> T:
        known: dict[str, T] = node.__dict__
        if key not in known:
            known[key] = compute(node)
        return known[key]

    return cached


def _within(value: Any) -> list[Expr]:
    found = []
    for item in value if type(value) is tuple else [getattr(value, name) for name in value.OPERANDS]:
        if type(item) in _EXPRESSIONS:
            found.append(item)
        elif item is not None:
            found += _within(item)
    return found


@remembered
def expressions(node: Stmt | Expr) -> tuple[Expr, ...]:
    """Return the direct operands of an expression, or of a statement without its bodies."""
    if isinstance(node, Declare):
        return tuple(bound for variable in node.variables for bound in variable.bounds if type(bound) is not Const)
    return tuple(_within(node))


def subexpressions(node: Stmt | Expr) -> tuple[Expr, ...]:
    """Return every expression within a node, at any depth, starting with the node itself if it is one."""
    return (cast(Expr, node), *_below(node)) if type(node) in _EXPRESSIONS else _below(node)


@remembered
def _below(node: Stmt | Expr) -> tuple[Expr, ...]:
    found: list[Expr] = []
    for child in expressions(node):
        found.append(child)
        found += _below(child)
    return tuple(found)


def _rebuilt(value: Any, change: Rewrite) -> Any:
    """Return a node or a tuple with `change` applied to its operands, or the same object if none of them changes."""
    is_tuple = type(value) is tuple
    names = () if is_tuple else value.OPERANDS
    old = value if is_tuple else [getattr(value, name) for name in names]
    new = [change(item) if type(item) in _EXPRESSIONS else item and _rebuilt(item, change) for item in old]
    if all(map(is_, old, new)):
        return value
    return tuple(new) if is_tuple else replace(value, **dict(zip(names, new, strict=True)))


def map_children(expr: Expr, change: Rewrite) -> Expr:
    return cast(Expr, _rebuilt(expr, change)) if expressions(expr) else expr


def map_expressions(stmt: Stmt, change: Rewrite) -> Stmt:
    return cast(Stmt, _rebuilt(stmt, change))


def rewrite(expr: Expr, change: Rewrite) -> Expr:
    """Apply `change` to every subexpression, the innermost first."""
    return change(_rebuilt(expr, lambda inner: rewrite(inner, change)) if expressions(expr) else expr)


def replacing(changes: Mapping[Expr, Expr]) -> Rewrite:
    """Return the rewrite that replaces each key of `changes` by its value."""
    return lambda expr: changes.get(expr, expr)


def bodies(stmt: Stmt) -> tuple[Body, ...]:
    return tuple(getattr(stmt, name) for name in stmt.BODIES) if stmt.BODIES else ()


def map_bodies(stmt: Stmt, change: Callable[[Body], Body]) -> Stmt:
    changed: dict[str, Any] = {name: change(getattr(stmt, name)) for name in stmt.BODIES}
    return replace(stmt, **changed) if changed else stmt


def header(stmt: Stmt) -> Stmt:
    """Return a statement with its bodies emptied, which does only what the statement itself does."""
    return map_bodies(stmt, lambda _: ())


def statements(body: Iterable[Stmt]) -> list[Stmt]:
    """Return every statement of a body, at any depth, in the order of the text."""
    found: list[Stmt] = []
    for stmt in body:
        found.append(stmt)
        if stmt.BODIES:
            found += _nested(stmt)
    return found


@remembered
def _nested(stmt: Stmt) -> list[Stmt]:
    return [inner for body in bodies(stmt) for inner in statements(body)]


def live_part(body: Body) -> Body:
    """Return a body up to its first jump that no test guards. What follows belongs to another ENTRY point."""
    return body[: next((place for place, stmt in enumerate(body, 1) if isinstance(stmt, Exit)), None)]


def live_statements(body: Body) -> list[Stmt]:
    """Return what `statements` does, for the live part of each body."""
    return [found for stmt in live_part(body) for found in (stmt, *chain(*map(live_statements, bodies(stmt))))]


def find_all(body: Iterable[Stmt], kind: type[S]) -> list[S]:
    """Return the statements of one class in a body, at any depth."""
    return [stmt for stmt in statements(body) if isinstance(stmt, kind)]


def loops_in(body: Iterable[Stmt]) -> list[Do | Repeat]:
    """Return the loops of both kinds in a body, at any depth."""
    return [stmt for stmt in statements(body) if isinstance(stmt, Do | Repeat)]


def expressions_in(body: Iterable[Stmt]) -> list[Expr]:
    """Return every subexpression of every statement of a body."""
    return [expr for stmt in statements(body) for expr in subexpressions(stmt)]


def transform(body: Body, change: Callable[[Stmt], Iterable[Stmt]]) -> Body:
    """Replace every statement by the statements that `change` gives, the innermost first."""
    return tuple(new for stmt in body for new in change(map_bodies(stmt, lambda inner: transform(inner, change))))


def replaced(body: Body, changes: Mapping[Stmt, Body]) -> Body:
    """Replace each statement that is a key of `changes`. Statements that hold no such one keep their identity."""

    def visit(stmt: Stmt) -> Body:
        if stmt in changes:
            return changes[stmt]
        holds = any(inner in changes for inner in statements([stmt]))
        return (map_bodies(stmt, lambda inner: replaced(inner, changes)) if holds else stmt,)

    return tuple(inner for stmt in body for inner in visit(stmt))


def rewrite_all(body: Body, change: Rewrite) -> Body:
    """Apply `change` to every subexpression of every statement."""
    return transform(body, lambda stmt: [map_expressions(stmt, lambda expr: rewrite(expr, change))])


def references(node: Stmt | Expr) -> tuple[Ref, ...]:
    return (node, *_references_below(node)) if isinstance(node, Ref) else _references_below(node)


@remembered
def _references_below(node: Stmt | Expr) -> tuple[Ref, ...]:
    return tuple(expr for expr in _below(node) if isinstance(expr, Ref))


def inputs(stmt: Stmt) -> list[Expr]:
    """Return the expressions whose values a statement needs. Of an assignment's target, those are the subscripts."""
    return [*expressions(stmt.target), stmt.value] if isinstance(stmt, Assign) else list(expressions(stmt))


def loads(expr: Expr) -> tuple[Ref, ...]:
    """Return the references whose values an expression needs. An inquiry about an array reads none of its elements."""
    return (expr, *_loads_below(expr)) if isinstance(expr, Ref) else _loads_below(expr)


@remembered
def _loads_below(expr: Expr) -> tuple[Ref, ...]:
    inquiry = isinstance(expr, Apply) and expr.name in INQUIRIES
    found: list[Ref] = []
    for place, child in enumerate(expressions(expr)):
        for inner in expressions(child) if inquiry and not place and isinstance(child, Ref) else (child,):
            found += loads(inner)
    return tuple(found)


def loads_of(stmt: Stmt) -> list[Ref]:
    """Return the references whose values a statement needs, not counting its bodies."""
    return [load for expr in inputs(stmt) for load in loads(expr)]


@remembered
def _roots(expr: Expr) -> frozenset[Variable]:
    return frozenset(found.root for found in loads(expr))


def variables(*exprs: Expr) -> frozenset[Variable]:
    """Return the variables whose values these expressions need."""
    return _roots(exprs[0]) if len(exprs) == 1 else frozenset().union(*map(_roots, exprs))


def has_calls(node: Stmt | Expr) -> bool:
    """Return whether a node calls a user's procedure."""
    return any(isinstance(expr, Invoke) for expr in subexpressions(node))


def is_constant(expr: Expr) -> bool:
    """Return whether an expression holds only literals, named constants and the indices of its own implied loops."""
    return _open_variables(expr) == frozenset()


@remembered
def _open_variables(expr: Expr) -> frozenset[Variable] | None:
    """Return the variables that keep an expression from being constant, or None if it calls a procedure."""
    if isinstance(expr, Invoke | Internal):
        return None
    found = {expr.root} if isinstance(expr, Ref) and not expr.root.is_parameter else set()
    for inner in map(_open_variables, expressions(expr)):
        if inner is None:
            return None
        found |= inner
    return frozenset(found.difference(implied_indices(expr.items) if isinstance(expr, Array) else ()))


def implied_indices(items: Iterable[Expr | ImpliedDo]) -> list[Variable]:
    """Return the indices of the implied loops among these items of a constructor."""
    loops = (item for item in items if isinstance(item, ImpliedDo))
    return [index for loop in loops for index in (loop.index, *implied_indices(loop.items))]


def designated(expr: Expr | ProcedureName | None) -> Ref | None:
    """Return the variable that an expression names, or names a substring or a complex part of."""
    if isinstance(expr, Apply) and (expr.name == "substring" or expr.name in COMPLEX_PARTS):
        return designated(expr.args[0])
    return expr if isinstance(expr, Ref) else None


def is_designator(expr: Expr) -> bool:
    return designated(expr) is not None


@remembered
def reads(stmt: Stmt) -> frozenset[Variable]:
    """Return the variables that a statement reads, not counting its bodies."""
    return variables(*inputs(stmt))


def target_of(stmt: Stmt) -> Ref | None:
    """Return the target of an assignment or the index of a loop, and None for any other statement."""
    return stmt.target if isinstance(stmt, Assign) else Ref((Part(stmt.index),)) if isinstance(stmt, Do) else None


def written(body: Iterable[Stmt]) -> set[Variable]:
    """Return the variables that a body may write: targets, loop indices, and scratch that is passed to a subroutine."""
    found: set[Variable] = set()
    for stmt in statements(body):
        if target := target_of(stmt):
            found.add(target.root)
        elif isinstance(stmt, Call):
            found.update(arg.root for arg in stmt.invoke.args if isinstance(arg, Ref) and arg.root.is_scratch)
    return found


def declared(body: Iterable[Stmt]) -> set[Variable]:
    """Return the variables that come into being within a body."""
    return {variable for stmt in find_all(body, Declare) for variable in stmt.variables}


def mentioned(body: Iterable[Stmt]) -> list[Variable]:
    """Return every variable that a body reads or writes, in a repeatable order."""
    found: dict[Variable, None] = {}
    for stmt in statements(body):
        if isinstance(stmt, Do):
            found[stmt.index] = None
        found.update(dict.fromkeys(expr.root for expr in references(stmt)))
    return list(found)


def needed_by(body: Body) -> list[Variable]:
    """Return the variables that a body mentions, and those in the bounds of its automatic arrays."""
    own = mentioned(body)
    bounds = (bound for variable in own if variable.is_scratch for bound in variable.bounds)
    return list(dict.fromkeys([*own, *(found.root for bound in bounds for found in references(bound))]))


def escapes(body: Iterable[Stmt]) -> set[Label]:
    """Return the labels of the enclosing blocks that a body may exit."""
    inside = statements(body)
    return {s.label for s in inside if isinstance(s, Exit)} - {s.label for s in inside if isinstance(s, Block)}


def redeclared(body: Body, change: Callable[[Variable], Iterable[Variable]]) -> Body:
    """Replace each variable in every Declare by those that `change` gives for it."""

    def visit(stmt: Stmt) -> list[Stmt]:
        if not isinstance(stmt, Declare):
            return [stmt]
        return [Declare(stmt.at, tuple(new for old in stmt.variables for new in change(old)))]

    return transform(body, visit)


def substitute(body: Body, variables: Mapping[Variable, Variable]) -> Body:
    """Replace variables by others, in references, in declarations and as loop indices."""

    def renamed(expr: Expr) -> Expr:
        if isinstance(expr, Ref) and expr.root in variables:
            return Ref((Part(variables[expr.root], expr.parts[0].subscripts), *expr.parts[1:]))
        return expr

    def rebound(stmt: Stmt) -> list[Stmt]:
        if any(found.root in variables for found in references(stmt)):
            stmt = map_expressions(stmt, lambda expr: rewrite(expr, renamed))
        if isinstance(stmt, Declare):
            return [replace(stmt, variables=tuple(variables.get(variable, variable) for variable in stmt.variables))]
        return [replace(stmt, index=variables.get(stmt.index, stmt.index)) if isinstance(stmt, Do) else stmt]

    return transform(body, rebound)


def with_copies(body: Body, copies: Mapping[Variable, Variable]) -> Body:
    """Replace variables by scratch copies. Whether one exists is still asked of the variable itself."""
    originals = replacing({Ref((Part(copy),)): Ref((Part(variable),)) for variable, copy in copies.items()})

    def restored(expr: Expr) -> Expr:
        return map_children(expr, originals) if isinstance(expr, Apply) and expr.name in STATUS_INQUIRIES else expr

    body = substitute(body, copies)
    return rewrite_all(body, restored) if any(map(_asks_status, statements(body))) else body


@remembered
def _asks_status(stmt: Stmt) -> bool:
    return any(isinstance(expr, Apply) and expr.name in STATUS_INQUIRIES for expr in subexpressions(stmt))


def relabelled(body: Body) -> Body:
    """Return a copy, with new statements and labels, that may stand beside it in one routine."""
    labels = {stmt.label: Label(stmt.label.name) for stmt in statements(body) if isinstance(stmt, Block)}
    return transform(
        body, lambda s: [replace(s, label=labels.get(s.label, s.label)) if isinstance(s, Block | Exit) else replace(s)]
    )


def passed_by_address(body: Body) -> set[Path]:
    """Return the arguments of procedures that were not inlined. Those may go past the element that they are given."""
    calls = (expr for expr in expressions_in(body) if isinstance(expr, Invoke))
    return {arg.path for call in calls for arg in call.args if isinstance(arg, Ref)}


def with_bounds(array: Variable, change: Rewrite) -> Variable:
    """Return a new variable like an array, with `change` applied to each of its declared bounds."""
    dims = (Dim(dim.lower and change(dim.lower), dim.upper and change(dim.upper)) for dim in array.dims)
    return replace(array, dims=tuple(dims))
