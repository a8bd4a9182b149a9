"""The state that a routine may use outside the variables that Python can see: files, other processes and its thread."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from fortlane.abi.description import Problem
from fortlane.compiler.analysis.call_graph import CallSearch
from fortlane.compiler.analysis.effects import effects_of, written_variables
from fortlane.compiler.frontend.read.directives import has_threadprivate
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.named_calls import CallIndex, NamedCalls
from fortlane.compiler.ir import Apply, Array, Assign, Attr, Call, Opaque, Procedure, Rebinding, Stmt, Variable
from fortlane.compiler.ir.walk import designated, subexpressions
from fortlane.errors import UnsupportedError

# Calls that act outside the process. Input and output statements are caught as they run.
_LASTING_SUBROUTINE = re.compile(
    r"mpi_file_(open|delete|i?write\w*|set_size|preallocate)|h5\w+_f|adios\w+|unlink|rename|symlnk|chmod|fputc|fseek"
)
_COMMANDS = ("system", "execute_command_line")  # the intrinsic ones are caught as they run too, but C's is not
_LASTING_FUNCTION = re.compile(r"nf(90)?_(create|open|put|def|sync|close)\w*")
_MPI = re.compile(r"p?mpi_\w+")
_CHANGES_MPI = re.compile(r"mpi_(init|init_thread|(comm|type|op|win|request|group)_free)")
_STARTS_REQUEST = re.compile(r"mpi_(i(?!probe|nfo|nitialized|ntercomm|s_)\w+|\w+_init|start\w*)")
_MAY_REBIND = re.compile(r"allocate\(|move_alloc|=>|nullify|=\[|=\(/|pack\(")
# Calls whose state belongs to the calling thread, as that of gfortran's generator does.
_PER_THREAD = ("random_", "omp_set_", "ieee_", "mpi_")


class OutsideState:
    """What `verify` and the scheduler of tasks must know about all that a routine can reach."""

    def __init__(self, index: CallIndex) -> None:
        self._index, self._search = index, CallSearch()

    def lasting_effect(self, unit: Unit) -> Problem | None:
        """Return the nearest call whose effect outlives the process."""
        return self._search.first(self._index.calls_of(unit), _lasting_effect)

    def uncaught_effect(self, unit: Unit) -> Problem | None:
        """Return the nearest of those calls that the run time cannot stop before it acts."""
        return self._search.first(self._index.calls_of(unit), _uncaught_effect)

    def mpi_call(self, unit: Unit) -> Problem | None:
        """Return the nearest call of the MPI library. A stub in the sources is like any other routine."""
        return self._search.first(self._index.calls_of(unit), self._mpi_call)

    def _mpi_call(self, calls: NamedCalls) -> Problem | None:
        names = (name for name in (*calls.subroutines, *calls.functions(_MPI)) if _MPI.fullmatch(name))
        name = next((name for name in names if not self._index.units.get(name)), None)
        return Problem(f"verify() cannot undo this call of `{name}`.", *calls.place_of(name)) if name else None

    def irreversible(self, unit: Unit) -> Problem | None:
        """Return the nearest change that putting values back would not undo. All ranks get the same answer."""
        return self._search.first(self._index.calls_of(unit), self._irreversible)

    def _irreversible(self, calls: NamedCalls) -> Problem | None:
        for name in calls.subroutines:
            if name.startswith("random_") or _CHANGES_MPI.fullmatch(name):
                return Problem(f"the state that `{name}` changes cannot be put back.", *calls.place_of(name))
        program, unit = self._index.program, calls.unit
        may_rebind = any(_MAY_REBIND.search(statement.key) for statement in unit.statements)
        may_start = any(map(_STARTS_REQUEST.fullmatch, calls.subroutines))
        if not (may_rebind or may_start or calls.saved_at or unit.source.dialect.saves_locals):
            return None
        try:
            return next(_lasting_changes(program.procedure(unit)), None)
        except UnsupportedError:
            return Problem("what this routine changes is not known.", *unit.header.at)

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
    return _cannot_undo(calls, [name for name in calls.subroutines if name in _COMMANDS]) or _uncaught_effect(calls)


def _uncaught_effect(calls: NamedCalls) -> Problem | None:
    subroutines = filter(_LASTING_SUBROUTINE.fullmatch, calls.subroutines)
    commands = (name for name in _COMMANDS if calls.calls_external(name))
    return _cannot_undo(calls, [*subroutines, *calls.functions(_LASTING_FUNCTION), *commands])


def _cannot_undo(calls: NamedCalls, names: list[str]) -> Problem | None:
    return Problem(f"verify() cannot undo this call of `{names[0]}`.", *calls.place_of(names[0])) if names else None


def _lasting_changes(procedure: Procedure) -> Iterator[Problem]:
    """Yield what a procedure's own statements change besides the values of variables that Python can see."""
    for variable in sorted(written_variables(procedure), key=lambda variable: variable.name):
        if variable.storage == "local" and variable.has(Attr.SAVE):
            yield Problem(f"the saved variable `{variable.name}` cannot be put back.", *variable.at)
    for stmt in effects_of(procedure).statements:
        if moved := next(filter(_outlives_call, _moved_by(stmt)), None):
            yield Problem(f"the memory or the request that `{moved.name}` stands for cannot be put back.", *stmt.at)


def _moved_by(stmt: Stmt) -> Iterable[Variable]:
    """Return the variables that a statement may allocate, point elsewhere, or give a pending request."""
    if isinstance(stmt, Opaque):
        return stmt.may_reassociate or (stmt.may_write if _MAY_REBIND.search(stmt.at.text.lower()) else ())
    if isinstance(stmt, Rebinding):
        return [changed.root for changed in stmt.objects]
    if isinstance(stmt, Assign) and stmt.target.path[-1].has(Attr.ALLOCATABLE) and not stmt.target.parts[-1].subscripts:
        parts = subexpressions(stmt.value)
        is_resized = any(isinstance(part, Array) or (isinstance(part, Apply) and part.name == "pack") for part in parts)
        return [stmt.target.root] * is_resized
    name = stmt.invoke.procedure.name if isinstance(stmt, Call) else ""
    if isinstance(stmt, Call) and (name == "move_alloc" or _STARTS_REQUEST.fullmatch(name)):
        return [whole.root for whole in map(designated, stmt.invoke.args[-2:]) if whole]
    return ()


def _outlives_call(variable: Variable) -> bool:
    return variable.storage not in ("local", "result") or variable.has(Attr.SAVE, Attr.ASSOCIATE_NAME)


def _hidden_state(calls: NamedCalls) -> Problem | None:
    draws = (calls.place_of(name) for name in calls.subroutines if name.startswith("random_"))
    at = calls.saved_at or next(draws, None)
    return Problem("verify() cannot put this state back after a run on a GPU.", *at) if at else None


def _uses_thread(calls: NamedCalls) -> bool:
    return any(name.startswith(_PER_THREAD) and name != "mpi_abort" for name in calls.subroutines) or bool(
        _lasting_effect(calls)
    )


def _may_use_thread(calls: NamedCalls) -> bool:
    return _uses_thread(calls) or calls.has_unknown_callee
