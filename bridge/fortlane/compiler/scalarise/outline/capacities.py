"""Scratch arrays whose sizes differ between iterations but are bounded. With the largest size, they can have lanes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.analysis.polynomial import polynomial, tidy
from fortlane.compiler.analysis.speculation import is_invariant
from fortlane.compiler.ir import (
    OFFSET,
    Apply,
    Assign,
    Body,
    Call,
    Const,
    Declare,
    Dim,
    Do,
    Expr,
    Ref,
    Repeat,
    Stmt,
    Type,
    Variable,
    ref,
)
from fortlane.compiler.ir.fold import ONE, ZERO, apply, chain, convert, integer, minus, plus
from fortlane.compiler.ir.shapes import constant_size, has_varying_size
from fortlane.compiler.ir.walk import (
    bodies,
    declared,
    expressions,
    is_constant,
    mentioned,
    passed_by_address,
    substitute,
    with_bounds,
    written,
)

MAX_CAPACITY = 4096  # elements; a larger bound may be far from the true size
Span = tuple[Expr | None, Expr | None]  # the least and the greatest value, each None if it is unknown


def with_capacities(loop: Do) -> Do:
    """Widen each array of varying size to bounds that no iteration changes, where those are known."""
    arrays = [array for array in mentioned(loop.body) if has_varying_size(array)]
    if not arrays:
        return loop
    spans = _Spans(loop)
    by_address = {path[0] for path in passed_by_address(loop.body)}
    widened: dict[Variable, Variable] = {}
    for array in arrays:
        ends = [(spans.of(dim.lower or ONE)[0], spans.of(dim.upper or ONE)[1]) for dim in array.dims]
        dims = tuple(Dim(tidy(lower), tidy(upper)) for lower, upper in ends if lower and upper)
        if len(dims) == len(array.dims) and array not in by_address:
            wide = replace(array, dims=dims)
            widened |= {array: wide} if _is_modest(wide, array) else {}
    return replace(loop, body=without_dead_code(substitute(loop.body, widened))) if widened else loop


def _is_modest(wide: Variable, array: Variable) -> bool:
    """Return whether a widened array cannot be vast. A count of neighbours may have all the particles as its bound."""
    if (size := constant_size(wide)) is not None:
        return size <= MAX_CAPACITY
    is_open = [not (isinstance(dim.lower, Const) and isinstance(dim.upper, Const)) for dim in wide.dims]
    has_grown = (is_it and new != old for is_it, new, old in zip(is_open, wide.dims, array.dims, strict=True))
    return sum(is_open) == 1 or not any(has_grown)


def with_all_declared(loop: Do) -> Do:
    """Declare the scratch whose `allocate` stood in a branch that has been left out. Its uses never run."""
    created = declared(loop.body) | {loop.index}
    missing = (variable for variable in mentioned(loop.body) if variable.is_scratch and variable not in created)
    stand_ins = {
        variable: with_bounds(variable, lambda bound: bound if is_constant(bound) else ONE) for variable in missing
    }
    if not stand_ins:
        return loop
    return replace(loop, body=(Declare(loop.at, tuple(stand_ins.values())), *substitute(loop.body, stand_ins)))


class _Spans:
    """The ranges of the integers of one iteration, from all their definitions, in whatever order those run."""

    def __init__(self, loop: Do) -> None:
        self._changing = written([loop])
        self._definitions: dict[Variable, list[tuple[Stmt, tuple[Stmt, ...]]]] = defaultdict(list)
        self._known: dict[Variable, Span] = {}
        for stmt, loops in _with_loops(loop.body, ()):
            for variable in written([stmt]) if isinstance(stmt, Assign | Call) else ():
                self._definitions[variable].append((stmt, loops))
            if isinstance(stmt, Do):
                self._definitions[stmt.index].append((stmt, loops))
        # Any other variable may still have its value from before the iteration.
        self._set_first = {
            path[0]
            for path, accesses in Accesses(loop.body, set(self._definitions)).by_path.items()
            if not any(access.is_exposed for access in accesses)
        }

    def of(self, expr: Expr) -> Span:
        if expr.type.base != "integer":
            return None, None
        if is_invariant(expr, self._changing):
            return expr, expr
        if isinstance(expr, Ref):
            return self._of_variable(expr.root) if expr == ref(expr.root) else (None, None)
        if not isinstance(expr, Apply):
            return None, None
        operands = expressions(expr)
        lows, highs = zip(*map(self.of, operands), strict=True)
        constant = integer(operands[-1])
        match expr.name:
            case "()" | "int" if operands[0].type.kind <= expr.type.kind or _fits(expr.type, lows[0], highs[0]):
                return lows[0], highs[0]
            case "+":
                return _all("+", lows), _all("+", highs)
            case "-":
                return _all("-", (lows[0], highs[1])), _all("-", (highs[0], lows[1]))
            case "*" | "/" if (constant or 0) > 0:
                return _all(expr.name, lows), _all(expr.name, highs)
            case "*" if (integer(operands[0]) or 0) > 0:
                return _all("*", lows), _all("*", highs)
            case "merge":
                return _all("min", lows[:2]), _all("max", highs[:2])
            case "min":
                return _all("min", lows), _any_constant("min", highs) or _all("min", highs)
            case "max":
                return _any_constant("max", lows) or _all("max", lows), _all("max", highs)
            case "abs":
                return ZERO, _all("max", (highs[0], _all("-", (ZERO, lows[0]))))
            case "mod" | "modulo" if constant and constant > 0:
                return Const(1 - constant if expr.name == "mod" else 0, expr.type), Const(constant - 1, expr.type)
            case "iand" if constant is not None and constant >= 0:
                return ZERO, operands[-1]
        return None, None

    def _of_variable(self, variable: Variable) -> Span:
        if variable not in self._known:
            self._known[variable] = None, None  # for one that depends on itself, other than by counting
            if variable in self._definitions and (variable.is_scratch or variable in self._set_first):
                self._known[variable] = self._from_definitions(variable)
        return self._known[variable]

    def _from_definitions(self, variable: Variable) -> Span:
        values: list[Span] = []
        steps: list[Span] = []
        for stmt, loops in self._definitions[variable]:
            if isinstance(stmt, Do):
                # The index ends one step past the last trip.
                values += self.of(stmt.first), self.of(apply("+", stmt.last, stmt.step))
            elif not isinstance(stmt, Assign):
                return None, None
            elif polynomial(stmt.value).slope(ref(variable)) == 1 and stmt.value.type.base == "integer":
                low, high = self.of((polynomial(stmt.value) - polynomial(ref(variable))).expression(variable.type))
                count = _all("*", [ONE, *map(self._most_trips, loops)])
                steps.append(
                    (_all("*", (count, _all("min", (low, ZERO)))), _all("*", (count, _all("max", (high, ZERO)))))
                )
            else:
                values.append(self.of(convert(stmt.value, variable.type)))
        lows, highs = ([span[side] for span in values] for side in (0, 1))
        return (
            _all("+", [_all("min", lows), *(low for low, _ in steps)]),
            _all("+", [_all("max", highs), *(high for _, high in steps)]),
        )

    def _most_trips(self, loop: Stmt) -> Expr | None:
        if not isinstance(loop, Do) or (integer(loop.step) or 0) < 1:
            return None
        return _all("max", (ZERO, self.of(plus(minus(loop.last, loop.first), ONE))[1]))


def _with_loops(body: Body, loops: tuple[Stmt, ...]) -> Iterator[tuple[Stmt, tuple[Stmt, ...]]]:
    for stmt in body:
        yield stmt, loops
        for inner in bodies(stmt):
            yield from _with_loops(inner, (*loops, stmt) if isinstance(stmt, Do | Repeat) else loops)


def _all(name: str, ends: Sequence[Expr | None]) -> Expr | None:
    """Combine some ends of ranges, in a kind that cannot overflow, unless one of them is unknown."""
    known = [convert(end, OFFSET) for end in ends if end]
    if not known or len(known) < len(ends):
        return None
    return chain(name, dict.fromkeys(known) if name in ("min", "max") else known)


def _any_constant(name: str, ends: Sequence[Expr | None]) -> Expr | None:
    return _all(name, [end for end in ends if isinstance(end, Const)])


def _fits(of: Type, lower: Expr | None, upper: Expr | None) -> bool:
    return all(value is not None and of.holds(value) for value in map(integer, (lower, upper)))
