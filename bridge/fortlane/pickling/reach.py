"""The state that some routines may read, or the reason why another process cannot have it."""

from __future__ import annotations

from functools import cache

from fortlane.abi.description import Callee, Problem
from fortlane.abi.state_description import ENVIRONMENT, Node
from fortlane.pickling.symbols import Static, symbols_of
from fortlane.runtime.calls.dispatch import dispatchers
from fortlane.runtime.library.loaded import Library

STRIPPED = Problem(
    "its library has been stripped of the symbols by which its variables are found.",
    remedy="Use the bundle as `fortlane build` wrote it.",
)


class Reach:
    """All that the routine behind `symbol` may call in `library`."""

    def __init__(self, library: Library, symbol: str) -> None:
        self._library, symbols = library, symbols_of(library)
        state = symbols.state
        numbers = list(state.entries.get(symbol, ()))
        seen = set(numbers)
        for number in numbers:
            fresh = [callee for callee in state.nodes[number].calls if callee not in seen]
            seen.update(fresh)
            numbers += fresh
        nodes: list[Node] = [state.nodes[number] for number in numbers]
        names = {name for node in nodes for name in node.names}
        self.statics: list[Static] = [
            static for static in symbols.statics.values() if static.name in names or static.name == ENVIRONMENT
        ]
        self.reads_argv = any(node.reads_argv for node in nodes)
        self._hooks = {node.hook for node in nodes}
        self._transfers = next((node.transfers for node in nodes if node.transfers), None)
        draws = () if symbol in state.seeded else (node.draws for node in nodes)
        self._problem = next(filter(None, [*(node.foreign for node in nodes), *draws]), None)
        if names and symbols.is_stripped:
            self._problem = STRIPPED

    def replaced_hook(self) -> Problem | None:
        for number, (name, *_) in dispatchers[self._library].load.hooks.replaced.items():
            if number in self._hooks:
                cause = f"it may call the hook `{name}`, which a Python function has replaced in this process."
                return Problem(cause, remedy="Restore the original with replace(None), or load the code where it runs.")
        return None

    def problem(self) -> Problem | None:
        """Return why the routine would act otherwise in another process, even with its variables."""
        if hook := self.replaced_hook():
            return hook
        if self._transfers and self._library.function("has_open_units")():
            return self._transfers
        return self._problem


reach_of = cache(Reach)


def symbols_in(callee: Callee) -> list[str]:
    """Return the symbols of the routines of a driver or a method, and of the loops that are generated for them."""
    loops = (loop.callee for routine in callee.routines for loop in routine.maps)
    return [routine.symbol for each in (callee, *loops) for routine in each.routines]


def reaches(library: Library, callee: Callee) -> list[Reach]:
    return [reach_of(library, symbol) for symbol in symbols_in(callee)]


def explained(subject: str, problem: Problem) -> str:
    place = f"\n  {problem.file}:{problem.line}: {problem.text.strip()}" if problem.file else ""
    return f"{subject}: {problem.cause}{place}\n{problem.remedy}".rstrip()


def first_problem(library: Library, callee: Callee) -> Problem | None:
    return next(filter(None, (reach.problem() for reach in reaches(library, callee))), None)
