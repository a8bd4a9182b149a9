"""The state that a routine may use outside the variables that Python can see: files, other processes and its thread."""

from __future__ import annotations

import re
from functools import cached_property

from fortlane.abi.description import Problem
from fortlane.compiler.analysis.call_graph import CallSearch
from fortlane.compiler.frontend.read.directives import has_threadprivate
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.named_calls import CallIndex, NamedCalls

# Calls that act outside the process. Input and output statements are caught as they run.
_LASTING_SUBROUTINE = re.compile(
    r"mpi_(?!abort)\w+|h5\w+_f|adios\w+|system|execute_command_line|unlink|rename|symlnk|chmod|fputc|fseek"
)
_LASTING_FUNCTION = re.compile(r"nf(90)?_(create|open|put|def|sync|close)\w*")
# Calls whose state belongs to the calling thread, as that of gfortran's generator does.
_PER_THREAD = ("random_", "omp_set_", "ieee_")


class OutsideState:
    """What `verify` and the scheduler of tasks must know about all that a routine can reach."""

    def __init__(self, index: CallIndex) -> None:
        self._index, self._search = index, CallSearch()

    def lasting_effect(self, unit: Unit) -> Problem | None:
        """Return the nearest call whose effect outlives the process."""
        return self._search.first(self._index.calls_of(unit), _lasting_effect)

    def hidden_state(self, unit: Unit) -> Problem | None:
        """Return the nearest use of state that no probe can see."""
        return self._search.first(self._index.calls_of(unit), _hidden_state)

    def needs_callers_thread(self, unit: Unit, has_footprint: bool) -> bool:
        """Return whether it may use state that each thread has for itself. Code that cannot be seen may do so.

        A routine with a footprint reaches no such code.
        """
        if self._has_threadprivate or self._search.first(self._index.calls_of(unit), _uses_thread):
            return True
        return not has_footprint and (self._implied_calls_may_use_thread or self._may_use_thread(unit))

    def _may_use_thread(self, unit: Unit) -> bool:
        return bool(self._search.first(self._index.calls_of(unit), _may_use_thread))

    @cached_property
    def _implied_calls_may_use_thread(self) -> bool:
        return any(not units or any(map(self._may_use_thread, units)) for units in self._index.implied())

    @cached_property
    def _has_threadprivate(self) -> bool:
        return any(map(has_threadprivate, self._index.program.sources))


def _lasting_effect(calls: NamedCalls) -> Problem | None:
    names = (*filter(_LASTING_SUBROUTINE.fullmatch, calls.subroutines), *calls.functions(_LASTING_FUNCTION))
    return Problem(f"verify() cannot undo this call of `{names[0]}`.", *calls.place_of(names[0])) if names else None


def _hidden_state(calls: NamedCalls) -> Problem | None:
    draws = (calls.place_of(name) for name in calls.subroutines if name.startswith("random_"))
    at = calls.saved_at or next(draws, None)
    return Problem("verify() cannot put this state back after a run on a GPU.", *at) if at else None


def _uses_thread(calls: NamedCalls) -> bool:
    return any(name.startswith(_PER_THREAD) for name in calls.subroutines) or bool(_lasting_effect(calls))


def _may_use_thread(calls: NamedCalls) -> bool:
    return _uses_thread(calls) or calls.has_unknown_callee
