"""Value numbering: each integer of an iteration as a polynomial in the index, invariants and symbols."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from fortlane.compiler.analysis.polynomial import Poly, polynomial_of_leaves
from fortlane.compiler.analysis.symbolic.facts import Facts
from fortlane.compiler.ir import INTEGER, Apply, Const, Expr, Origin, Ref, Variable, ref
from fortlane.compiler.ir.intrinsics import COMPARISONS
from fortlane.compiler.ir.walk import expressions, map_children, subexpressions, variables

_COMPUTED = "(value)"  # the name of a symbol that stands for an expression, and not for a variable
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "/=", "/=": "=="}


def is_unknown(atom: Expr) -> bool:
    """Return whether an atom stands for a value that is computed within the iteration."""
    return isinstance(atom, Ref) and atom.root.origin is Origin.SYMBOL


def is_computed(atom: Expr) -> bool:
    """Return whether a symbol stands for a load or an operation, as opposed to a counter or an inner loop's index."""
    return isinstance(atom, Ref) and atom.root.name == _COMPUTED


def division_in(atom: Expr) -> Apply | None:
    """Return the `/` or `mod` that a symbol stands for, if its operands hold only the index and invariants."""
    formula = atom.root.initial if isinstance(atom, Ref) and is_unknown(atom) else None
    return formula if isinstance(formula, Apply) else None


def implied(test: Expr, outcome: bool) -> Iterator[tuple[Expr, bool]]:
    """Yield a test with its outcome, and then each part of it whose outcome follows."""
    yield test, outcome
    if isinstance(test, Apply) and test.name in ("()", ".not.", ".and." if outcome else ".or."):
        for operand in expressions(test):
            yield from implied(operand, outcome != (test.name == ".not."))


@dataclass
class Point:
    """What is known of the variables at one point of an iteration."""

    values: dict[Variable, Poly]  # a value that is no integer is only a version
    facts: Facts


class Values:
    """Works out the values of expressions, in a body that writes the `changing` variables."""

    def __init__(self, changing: Collection[Variable], index: Variable | None) -> None:
        self._moving, self._index = {*changing, index}, index
        self._numbered: dict[object, Poly] = {}
        self._births: dict[Expr, int] = {}
        self.clock = 0  # counts the symbols

    def symbol(self, name: str, birth: int | None = None, formula: Expr | None = None) -> Poly:
        """Return a new symbol. Its `birth` is the time from which its value is settled, by default now."""
        self.clock += 1
        atom = ref(Variable(name, INTEGER, initial=formula, origin=Origin.SYMBOL))
        self._births[atom] = self.clock if birth is None else birth
        return Poly.atom(atom)

    def birth(self, *values: Poly) -> int:
        """Return the time from which all these values are settled."""
        return max((self._births.get(atom, 0) for value in values for atom in value.atoms), default=0)

    def of(self, expr: Expr, point: Point) -> Poly:
        """Return the value of an integer expression, and add the bounds of its parts to the point's facts."""

        def leaf(atom: Expr) -> Poly:
            if isinstance(atom, Ref) and not atom.indices and len(atom.parts) == 1:
                return point.values.get(atom.root) or Poly.atom(atom)
            fixed = self.invariant(atom, point)
            value = Poly.atom(fixed) if fixed else self._number(atom, point)
            point.facts = point.facts.adding(self._limits(atom, value, point))
            return value

        return polynomial_of_leaves(expr, leaf)

    def _limits(self, expr: Expr, value: Poly, point: Point) -> list[Poly]:
        match expr:
            case Apply("min" | "max" as name):
                sign = 1 if name == "max" else -1
                return [(value - self.of(operand, point)) * sign for operand in expressions(expr)]
            case Apply("modulo", (_, Const(int(period)))) if period > 0:
                return [value, value * -1 + (period - 1)]
        return []

    def _number(self, expr: Expr, point: Point) -> Poly:
        """Return the symbol that an expression shares with all others that apply the same operations to its values."""
        if not all(map(_is_plain, subexpressions(expr))):
            return self.symbol(_COMPUTED)
        key = self._key(expr, point)
        if key not in self._numbered:
            birth = self.birth(*filter(None, map(point.values.get, variables(expr))))
            self._numbered[key] = self.symbol(_COMPUTED, birth, self._division(expr, point))
        return self._numbered[key]

    def _key(self, expr: Expr, point: Point) -> object:
        operands = (self.of(part, point) if _is_integer(part) else self._key(part, point) for part in expressions(expr))
        if isinstance(expr, Ref):
            return expr.path, point.values.get(expr.root), *operands
        return (expr.name, expr.type, tuple(map(bool, expr.args)), *operands) if isinstance(expr, Apply) else expr

    def _division(self, expr: Expr, point: Point) -> Expr | None:
        if not isinstance(expr, Apply) or expr.name not in ("/", "mod"):
            return None
        settled = self._settled(expr, point)
        return settled if variables(settled) & self._moving == {self._index} else None

    def invariant(self, expr: Expr, point: Point) -> Expr | None:
        """Return an expression in terms of variables that no iteration changes, or None if it cannot be put so."""
        if self._moving.isdisjoint(variables(expr)):
            return expr
        if isinstance(expr, Ref) and expr.root in self._moving:
            held = point.values.get(expr.root) if expr.type.base == "logical" else None
            return held.atoms[0] if held and not is_unknown(held.atoms[0]) else None
        settled = self._settled(expr, point)
        return settled if self._moving.isdisjoint(variables(settled)) else None

    def _settled(self, expr: Expr, point: Point) -> Expr:
        """Return an expression with each operand replaced by its value, where that needs no symbol."""

        def child(operand: Expr) -> Expr:
            if not _is_integer(operand):
                return (self.invariant(operand, point) if operand.type.base == "logical" else None) or operand
            value = self.of(operand, point)
            return operand if any(map(is_unknown, value.atoms)) else value.expression(operand.type)

        return map_children(expr, child)

    def consequences(self, test: Expr, outcome: bool, point: Point) -> list[Poly]:
        """Return the values that are not negative if a comparison of integers has this outcome."""
        if not isinstance(test, Apply) or test.name not in COMPARISONS or not all(map(_is_integer, expressions(test))):
            return []
        left, right = (self.of(operand, point) for operand in expressions(test))
        gaps = {">": left - right, "<": right - left}
        relation = test.name if outcome else _OPPOSITES[test.name]
        if relation == "/=":
            return [gap - 1 for gap in gaps.values() if point.facts.at_most(Poly(), gap)]
        return list(gaps.values()) if relation == "==" else [gaps[relation[0]] - int(len(relation) == 1)]

    def assume(self, test: Expr, outcome: bool, point: Point) -> None:
        """Add what follows from the outcome of a test to the facts of a point."""
        for part, result in implied(test, outcome):
            learnt = self.consequences(part, result, point)
            point.facts = point.facts.adding(learnt)


def _is_integer(expr: Expr) -> bool:
    return expr.type.base == "integer" and not expr.rank


def _is_plain(expr: Expr) -> bool:
    if isinstance(expr, Ref):
        return all(part.indices == part.subscripts for part in expr.parts)
    return isinstance(expr, Const | Apply)
