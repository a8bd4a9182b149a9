"""Inequalities between integers, and what follows from them."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from fortlane.compiler.analysis.polynomial import Monomial, Poly
from fortlane.compiler.ir import Expr

MAX_STEPS = 48  # of one search; giving up only loses a proof


@dataclass(frozen=True)
class Facts:
    """Values that are known not to be negative."""

    values: tuple[Poly, ...] = ()  # in the order in which they were learnt, so that searches repeat

    def adding(self, values: Iterable[Poly]) -> Facts:
        fresh = [value for value in dict.fromkeys(values) if value.constant is None and value not in self._members]
        return Facts((*self.values, *fresh)) if fresh else self

    def shared_with(self, other: Facts) -> Facts:
        return self if self is other else Facts(tuple(value for value in self.values if value in other._members))

    @cached_property
    def _members(self) -> frozenset[Poly]:
        return frozenset(self.values)

    @cached_property
    def _by_term(self) -> dict[tuple[Monomial, bool], list[Poly]]:
        found = defaultdict(list)
        for value in reversed(self.values):
            for monomial, factor in value.terms.items():
                found[monomial, factor > 0].append(value)
        return found

    @cached_property
    def _decided(self) -> dict[tuple[Poly, Poly], bool]:
        return {}

    def at_most(self, a: Poly, b: Poly) -> bool:
        """Return whether `a <= b` is certain."""
        if a.symbolic == b.symbolic:
            return a.terms.get((), 0) <= b.terms.get((), 0)
        if not self.values:
            return False
        if (known := self._decided.get((a, b))) is None:
            lowest = self.bounds(b - a, -1, lambda _: True)
            known = self._decided[a, b] = any((bound.constant or 0) >= 0 for bound in lowest)
        return known

    def bounds(self, value: Poly, side: int, is_unwanted: Callable[[Expr], bool]) -> Iterator[Poly]:
        """Yield bounds of a value that hold no unwanted atom: lower ones if `side` is -1, and upper ones if it is 1."""
        pending, seen = deque([(value * -side, frozenset[Monomial]())]), set[Poly]()
        while pending and len(seen) < MAX_STEPS:
            least, removed = pending.popleft()
            if least in seen:
                continue
            seen.add(least)
            terms = least.part(is_unwanted).terms
            if not terms:
                yield least * -side
                continue
            choices = {monomial: self._by_term.get((monomial, terms[monomial] > 0), []) for monomial in terms}
            monomial = min(choices, key=lambda choice: len(choices[choice]))
            for fact in choices[monomial]:
                multiple, remainder = divmod(terms[monomial], fact.terms[monomial])
                if not remainder and removed.isdisjoint(fact.terms):
                    pending.append((least - fact * multiple, removed | {monomial}))


NO_FACTS = Facts()
