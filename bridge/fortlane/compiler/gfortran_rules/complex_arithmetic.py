"""Turn complex arithmetic into real arithmetic on the two parts, with the operations that gfortran would use."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache

from fortlane.compiler.ir import (
    Apply,
    Assign,
    Body,
    Const,
    Declare,
    Expr,
    Invoke,
    Part,
    Path,
    Ref,
    Stmt,
    Type,
    Variable,
    held,
    ref,
)
from fortlane.compiler.ir.fold import apply, convert, integer
from fortlane.compiler.ir.walk import expressions, map_children, map_expressions, subexpressions, transform
from fortlane.errors import Location

Pair = tuple[Expr, Expr]


def with_complex_parts(body: Body, private: Collection[Variable], fast: bool) -> Body:
    """Split each complex variable in `private` into two, and store to any other by its parts."""
    halves = {
        variable: [
            replace(variable, name=f"{variable.name}_{part}", type=Type("real", variable.type.kind))
            for part in ("re", "im")
        ]
        for variable in private
        if _splits(variable.type)
    }
    return transform(body, lambda stmt: _Parts(stmt.at, halves, fast).statement(stmt))


@cache
def _component(kind: int, is_imaginary: bool) -> Variable:
    return Variable("im" if is_imaginary else "re", Type("real", kind), storage="component")


def part_of(whole: Ref, is_imaginary: bool) -> Ref:
    """Return the designator `z%re` or `z%im`."""
    return Ref((*whole.parts, Part(_component(whole.type.kind, is_imaginary))))


def whole_path(element: Ref) -> Path:
    """Return the path of an element, less any `%re` or `%im`."""
    return element.path[:-1] if element.path[1:] and element.path[-2].type.base == "complex" else element.path


def _splits(of: Type) -> bool:
    return of.base == "complex" and of.kind <= 8


@dataclass
class _Parts:
    """Rewrites one statement in terms of real and imaginary parts."""

    at: Location
    halves: dict[Variable, list[Variable]]
    fast: bool
    before: list[Stmt] = field(default_factory=list)  # the statements that set its temporaries

    def statement(self, stmt: Stmt) -> list[Stmt]:
        if isinstance(stmt, Declare):
            return [Declare(self.at, tuple(new for old in stmt.variables for new in self.halves.get(old, [old])))]
        if isinstance(stmt, Assign) and _splits(stmt.target.type):
            values = self.pair(stmt.value, stmt.target.type.kind)
            if type(stmt) is Assign:  # an update must still show its target
                values = self.held(values[0], always=True), self.held(values[1], always=True)
            parts = zip(self.refs(stmt.target), values, strict=True)
            return [*self.before, *(replace(stmt, target=target, value=value) for target, value in parts)]
        if not any(expr.type.base == "complex" for expr in subexpressions(stmt)):
            return [stmt]
        changed = map_expressions(stmt, self.whole)
        return [*self.before, changed]

    def refs(self, element: Ref) -> list[Ref]:
        if element.root not in self.halves:
            whole = map_children(element, self.whole)
            assert isinstance(whole, Ref)
            return [part_of(whole, False), part_of(whole, True)]
        return [ref(variable, *map(self.whole, element.indices)) for variable in self.halves[element.root]]

    def held(self, value: Expr, always: bool = False) -> Expr:
        if isinstance(value, Const) or (isinstance(value, Ref) and not always):
            return value
        return held(self.before, self.at, "part", value)

    def whole(self, expr: Expr) -> Expr:
        """Return an expression of any type in terms of the parts."""
        match expr:
            case Ref() if expr.root in self.halves:
                return Apply("cmplx", tuple(self.refs(expr)), expr.type)
            case Apply("real" | "int" | "aimag" as name, (inner,)) if inner and _splits(inner.type):
                return convert(self.pair(inner, inner.type.kind)[name == "aimag"], expr.type)
            case Apply("abs", (inner,)) if inner and _splits(inner.type):
                return apply("hypot", *self.pair(inner, inner.type.kind))
        return map_children(expr, self.whole)

    def pair(self, expr: Expr, kind: int) -> Pair:
        of = Type("real", kind)
        if expr.type.base != "complex":
            return convert(self.whole(expr), of), _zero(of)
        re, im = self._arithmetic(expr) or self._opaque(expr)
        return convert(re, of), convert(im, of)

    def _opaque(self, expr: Expr) -> Pair:
        value, of = map_children(expr, self.whole), Type("real", expr.type.kind)
        value = self.held(value) if isinstance(value, Apply | Invoke) else value
        return self.held(Apply("real", (value,), of)), self.held(Apply("aimag", (value,), of))

    def _arithmetic(self, expr: Expr) -> Pair | None:
        if isinstance(expr, Ref) and _splits(expr.type) and not expr.root.is_parameter:
            parts = self.refs(expr)
            return parts[0], parts[1]
        if not isinstance(expr, Apply) or not _splits(expr.type):
            return None
        kind, args = expr.type.kind, expressions(expr)
        match expr.name:
            case "cmplx":
                given = [self.pair(arg, kind) for arg in args]
                return given[0] if len(given) == 1 else (given[0][0], given[1][0])
            case "()" | "neg" | "conjg":
                re, im = self.pair(args[0], kind)
                return (re, apply("neg", im)) if expr.name == "conjg" else (apply(expr.name, re), apply(expr.name, im))
            case "+" | "-":
                (a, b), (c, d) = (self.pair(arg, kind) for arg in args)
                return apply(expr.name, a, c), apply(expr.name, b, d)
            case "*":
                return self._product(*(self._held_pair(arg, kind) for arg in args))
            case "**" if integer(args[1]) == 2:
                return self._product(base := self._held_pair(args[0], kind), base)
            case "/":
                return self._quotient(*(self._held_pair(arg, kind) for arg in args))
            case "exp" if self.fast:
                re, im = self._held_pair(args[0], kind)
                size = self.held(apply("exp", re))
                return apply("*", size, apply("cos", im)), apply("*", size, apply("sin", im))
        return None

    def _held_pair(self, expr: Expr, kind: int) -> Pair:
        re, im = self.pair(expr, kind)
        return self.held(re), self.held(im)

    def _product(self, left: Pair, right: Pair) -> Pair:
        (a, b), (c, d) = (right, left) if self._is_real(left) else (left, right)
        if self._is_real((c, d)):
            return apply("*", a, c), apply("*", b, c)
        return apply("-", apply("*", a, c), apply("*", b, d)), apply("+", apply("*", a, d), apply("*", b, c))

    def _quotient(self, top: Pair, bottom: Pair) -> Pair:
        """Divide by Smith's method, as `expand_complex_div_wide` of GCC does."""
        (a, b), (c, d) = top, bottom
        if self._is_real(bottom):
            return apply("/", a, c), apply("/", b, c)
        is_steep = apply("<", apply("abs", c), apply("abs", d))

        def chosen(steep: Expr, flat: Expr) -> Expr:
            return self.held(apply("merge", self.held(steep), self.held(flat), is_steep))

        small, large = chosen(c, d), chosen(d, c)
        ratio = self.held(apply("/", small, large))
        divisor = self.held(apply("+", apply("*", small, ratio), large))
        a_ratio, b_ratio = (self.held(apply("*", expr, ratio)) for expr in top)
        re = chosen(apply("+", a_ratio, b), apply("+", b_ratio, a))
        im = chosen(apply("-", b_ratio, a), apply("-", b, a_ratio))
        return apply("/", re, divisor), apply("/", im, divisor)

    def _is_real(self, pair: Pair) -> bool:
        """Return whether to drop a zero imaginary part. Exact maths keeps it, since it decides the signs of zeros."""
        return self.fast and pair[1] == _zero(pair[1].type)


def _zero(of: Type) -> Const:
    return Const("0.0", of)
