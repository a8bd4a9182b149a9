"""The walk of the call graph, from which every question about a routine and its callees is answered."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from fortlane.compiler.frontend.resolve.named_calls import NamedCalls

N = TypeVar("N")
T = TypeVar("T")


def reachable(start: N, successors: Callable[[N], Iterable[N]]) -> Iterator[N]:
    """Yield `start` and all that it leads to, the nearest first. A caller that stops early pays for no more."""
    seen, pending = {start}, [start]
    for node in pending:
        yield node
        fresh = [successor for successor in dict.fromkeys(successors(node)) if successor not in seen]
        seen.update(fresh)
        pending += fresh


class CallSearch:
    """Searches of all that a routine may call. They lower no body, so they suit a program of any size."""

    def __init__(self) -> None:
        self._fruitless: dict[object, set[NamedCalls]] = defaultdict(set)  # what reaches no answer, by question

    def first(self, start: NamedCalls, question: Callable[[NamedCalls], T]) -> T | None:
        """Return the nearest answer that is true, or None. No callee is searched in vain twice."""
        fruitless, searched = self._fruitless[question], []
        for calls in reachable(start, lambda caller: (callee for callee in caller.callees if callee not in fruitless)):
            if answer := question(calls):
                return answer
            searched.append(calls)
        fruitless.update(searched)
        return None
