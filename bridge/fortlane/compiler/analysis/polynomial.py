"""Integer expressions in a canonical form, so that subscripts can be compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product

from fortlane.compiler.ir import INTEGER, Apply, Const, Expr, Ref, Type
from fortlane.compiler.ir.fold import ZERO, apply, chain, convert, fold_node, plus
from fortlane.compiler.ir.walk import remembered

Monomial = tuple[Expr, ...]
MAX_TERMS = 64


@dataclass(frozen=True)
class Poly:
    """A sum of products of atoms. An atom is any integer expression that is not itself a sum or product."""

    terms: dict[Monomial, int] = field(default_factory=dict)

    @classmethod
    def of(cls, terms: Iterable[tuple[Monomial, int]]) -> Poly:
        total: dict[Monomial, int] = {}
        for monomial, factor in terms:
            total[monomial] = total.get(monomial, 0) + factor
        return cls({monomial: factor for monomial, factor in total.items() if factor})

    @staticmethod
    @lru_cache(1024)
    def number(value: int) -> Poly:
        return Poly({(): value} if value else {})

    @classmethod
    def atom(cls, expr: Expr) -> Poly:
        return cls({(expr,): 1})

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.terms.items()))

    @cached_property
    def symbolic(self) -> frozenset[tuple[Monomial, int]]:
        """Its terms apart from the constant one."""
        return frozenset(term for term in self.terms.items() if term[0])

    def __hash__(self) -> int:
        return self._hash

    def __add__(self, other: Poly | int) -> Poly:
        return Poly.of([*self.terms.items(), *_lifted(other).terms.items()])

    def __sub__(self, other: Poly | int) -> Poly:
        negated = ((monomial, -factor) for monomial, factor in _lifted(other).terms.items())
        return Poly.of([*self.terms.items(), *negated])

    def __mul__(self, other: Poly | int) -> Poly:
        if isinstance(other, int):
            return Poly({monomial: factor * other for monomial, factor in self.terms.items()} if other else {})
        pairs = product(self.terms.items(), other.terms.items())
        return Poly.of((tuple(sorted(x + y, key=repr)) if x and y else x or y, a * b) for (x, a), (y, b) in pairs)

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def atoms(self) -> list[Expr]:
        return list(dict.fromkeys(atom for monomial in self.terms for atom in monomial))

    def part(self, wanted: Callable[[Expr], bool]) -> Poly:
        """Return the terms that hold a wanted atom."""
        return Poly({monomial: factor for monomial, factor in self.terms.items() if any(map(wanted, monomial))})

    def linear(self, atom: Expr) -> tuple[Poly, Poly] | None:
        """Return the slope and the rest, if this is linear in `atom`."""
        holding = self.part(lambda expr: expr == atom)
        if any(monomial.count(atom) > 1 for monomial in holding.terms):
            return None
        slope = Poly.of((tuple(a for a in monomial if a != atom), factor) for monomial, factor in holding.terms.items())
        return slope, self - holding

    def slope(self, atom: Expr) -> int | None:
        """Return the factor of an atom, if this is linear in it and that factor is a constant."""
        return line[0].constant if (line := self.linear(atom)) else None

    def divided(self, divisor: Poly) -> tuple[Poly, Poly]:
        """Return a quotient and a remainder. The divisor's leading term divides no term of the remainder, as a rule."""
        quotient, rest = Poly(), self
        leading = max(divisor.terms, key=len, default=None)
        for _ in range(MAX_TERMS) if leading is not None else ():
            assert leading is not None
            needed, size = Counter(leading), divisor.terms[leading]
            whole = (monomial for monomial in rest.terms if needed <= Counter(monomial))
            if (found := next((monomial for monomial in whole if not rest.terms[monomial] % size), None)) is None:
                break
            term = Poly({tuple((Counter(found) - needed).elements()): rest.terms[found] // size})
            quotient, rest = quotient + term, rest - term * divisor
        return quotient, rest

    def expression(self, of: Type | None = None) -> Expr:
        """Return this as an expression of the type `of`, which by default is that of its widest atom."""
        of = of or max([INTEGER, *(atom.type for atom in self.atoms)], key=lambda candidate: candidate.kind)

        def number(value: int) -> Const:
            return Const(value, of if of.holds(value) else Type("integer", 8))

        total: Expr | None = None
        for monomial, factor in sorted(self.terms.items(), key=lambda term: term[1] < 0):
            if monomial:
                term = chain("*", [number(abs(factor)), *(convert(atom, of) for atom in monomial)])
                signed = apply("neg", term) if factor < 0 else term
                total = signed if total is None else apply("+" if factor > 0 else "-", total, term)
        shift = number(self.terms.get((), 0))
        return shift if total is None else total if shift == ZERO else plus(total, shift)


def _lifted(value: Poly | int) -> Poly:
    return Poly.number(value) if isinstance(value, int) else value


@remembered
def polynomial(expr: Expr) -> Poly:
    """Return an integer expression as a polynomial. Whatever is not a sum, a product or a constant is an atom."""
    return _combined(expr, polynomial, Poly.atom)


def polynomial_of_leaves(expr: Expr, leaf: Callable[[Expr], Poly]) -> Poly:
    """Return an integer expression as a polynomial, in which `leaf` gives the value of each atom."""
    return _combined(expr, lambda operand: polynomial_of_leaves(operand, leaf), leaf)


def _combined(expr: Expr, operand: Callable[[Expr], Poly], leaf: Callable[[Expr], Poly]) -> Poly:
    match fold_node(expr):
        case Const(int(value)):
            return Poly.number(value)
        case Apply("()" | "neg" | "int" as name, (inner,)) if inner and inner.type.base == "integer":
            if inner.type.kind <= expr.type.kind:
                return operand(inner) * (-1 if name == "neg" else 1)
        case Apply("+" | "-" | "*" as name, (left, right)) if left and right:
            a, b = operand(left), operand(right)
            if len(a.terms) * len(b.terms) <= MAX_TERMS:
                return a + b if name == "+" else a - b if name == "-" else a * b
    return leaf(expr)


def differ_by_constant(first: Iterable[Poly], second: Iterable[Poly]) -> bool:
    """Return whether two lists of subscripts are certain to name different elements. Those of two ranks never are."""
    a, b = list(first), list(second)
    return len(a) == len(b) and any((x - y).constant for x, y in zip(a, b, strict=True))


def tidy(expr: Expr) -> Expr:
    """Gather the like terms of an integer expression. It keeps its kind wherever a narrower one could overflow."""
    if isinstance(expr, Ref) or (isinstance(expr, Const) and expr.type == INTEGER):
        return expr
    gathered = polynomial(expr)
    weight = sum(abs(factor) * len(monomial) for monomial, factor in gathered.terms.items())
    narrow = gathered.expression()
    return narrow if weight <= 1 or narrow.type.kind >= expr.type.kind else gathered.expression(expr.type)
