"""A costly value is computed once. The compiler does that for scalar code, but not from one lane loop to the next."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import (
    Apply,
    Assign,
    Block,
    Body,
    Builtin,
    Const,
    Do,
    Expr,
    If,
    Invoke,
    Ref,
    Repeat,
    Stmt,
    Variable,
    held,
    is_builtin,
)
from fortlane.compiler.ir.intrinsics import is_library_call
from fortlane.compiler.ir.walk import (
    INQUIRIES,
    declared,
    expressions,
    has_calls,
    is_constant,
    map_bodies,
    map_children,
    mentioned,
    passed_by_address,
    subexpressions,
    variables,
    written,
)
from fortlane.errors import Location

Available = dict[Expr, int]  # each value that is at hand, by the number of the place that computed it


def with_values_reused(body: Body) -> Body:
    """The first walk finds the values that are needed again, and the second keeps them."""
    tables = {variable for variable in mentioned(body) if variable.dims and not variable.is_scratch} - written(body)
    first = _Walk(tables, ())
    first.sequence(body, {})
    return _Walk(tables, first.reused).sequence(body, {}) if first.reused else body


@dataclass
class _Walk:
    tables: Collection[Variable]
    wanted: Collection[int]
    reused: set[int] = field(default_factory=set)
    kept: dict[int, Ref] = field(default_factory=dict)
    count: int = 0

    def sequence(self, body: Body, known: Available) -> Body:
        result, available = list[Stmt](), dict(known)
        for stmt in body:
            changed, new = _changed(stmt), stmt
            if isinstance(stmt, Assign):
                new = replace(stmt, value=self.value(stmt.at, stmt.value, available, result))
            elif isinstance(stmt, If):
                new = replace(stmt, test=self.value(stmt.at, stmt.test, available, result))
            elif isinstance(stmt, Do | Repeat):
                for operand in _invariants(stmt.body, changed):
                    self.value(stmt.at, operand, available, result)
            after = {expr: n for expr, n in available.items() if changed.isdisjoint(variables(expr))}
            within = after if isinstance(stmt, Do | Repeat) else available
            result.append(map_bodies(new, partial(self.sequence, known=within)))
            available = after
        return tuple(result)

    def value(self, at: Location, expr: Expr, available: Available, before: list[Stmt], angle: bool = False) -> Expr:
        """`sin` and `cos` become one call only if their `angle` is one variable."""
        if expr in available:
            self.reused.add(available[expr])
            return self.kept.get(available[expr], expr)
        if isinstance(expr, Invoke) or (isinstance(expr, Apply) and expr.name in INQUIRIES):
            return expr
        turns = isinstance(expr, Apply) and expr.name in ("sin", "cos")
        new = map_children(expr, lambda operand: self.value(at, operand, available, before, turns))
        gathers = isinstance(expr, Ref) and expr.root in self.tables and any(map(_is_own, variables(*expr.indices)))
        if not (_is_costly(expr) or gathers or (angle and expressions(expr))) or not _is_repeatable(expr):
            return new
        self.count += 1
        available[expr] = self.count
        if self.count not in self.wanted:
            return new
        self.kept[self.count] = held(before, at, "shared", new)
        return self.kept[self.count]


def _changed(stmt: Stmt) -> set[Variable]:
    return {*written([stmt]), *declared([stmt]), *(path[0] for path in passed_by_address((stmt,)))}


def _is_own(variable: Variable) -> bool:
    return variable.is_scratch


def _is_costly(expr: Expr) -> bool:
    if not isinstance(expr, Apply) or expr.type.base != "real":
        return False
    square = expr.name == "**" and isinstance(expr.args[1], Const) and expr.args[1].type.base == "integer"
    return not square and (expr.name in ("/", "sqrt", "**", "mod", "modulo") or is_library_call(expr))


def _is_repeatable(expr: Expr) -> bool:
    """The compiler must still see a constant as one, since it rounds those in its own way."""
    draws = any(is_builtin(operand, Builtin.UNIFORM) for operand in subexpressions(expr))
    return not (draws or has_calls(expr) or expr.rank or is_constant(expr))


def _invariants(body: Body, changed: Collection[Variable]) -> Iterator[Expr]:
    """The costly values that are the same in every trip, apart from those under a branch."""
    for stmt in body:
        if isinstance(stmt, Block):
            yield from _invariants(stmt.body, changed)
        for expr in subexpressions(stmt.value) if isinstance(stmt, Assign) else ():
            if _is_costly(expr) and _is_repeatable(expr) and variables(expr).isdisjoint(changed) and is_safe(expr):
                yield expr
