"""One run of a driver from the present state, which it leaves as it was."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from fortlane.abi.layouts import FILE_ACCESS, TrialSwitches
from fortlane.errors import FortranError, VerifyError
from fortlane.runtime.calls.dispatch import Dispatcher
from fortlane.runtime.particles.container import Particles
from fortlane.runtime.profile.recording import Profile
from fortlane.verification.processes import MPILibrary, in_fork, prepare_memory
from fortlane.verification.state import Snapshot, StateReader, Value

T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    """What one run `changed`, with None for what is gone, how it `ran` by its profile, and its largest `team`."""

    changed: dict[str, Value | None]
    seconds: float
    ran: str
    reallocates: bool
    team: int


@dataclass
class Runner:
    """The runs of a call in the load of `dispatcher`. `arguments` and `results` name what goes in and comes back."""

    dispatcher: Dispatcher
    arguments: Mapping[str, Any]
    results: list[str]
    mpi: MPILibrary | None = None  # which the copies are kept from
    _unchanged: dict[str, Value | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.load, self.library = self.dispatcher.load, self.dispatcher.load.library
        self._prepare()

    def _prepare(self) -> None:
        gpu = self.dispatcher.gpu
        if gpu.depth and gpu.session:
            raise VerifyError("verify() needs all data on the host.", remedy="Call it outside `with k.resident():`.")
        self.containers = {name: value for name, value in self.arguments.items() if isinstance(value, Particles)}
        for container in self.containers.values():
            container._storage.host_memory(writes=False)
        for routine in ("fortlane_fix_generator", "fortlane_flush_files"):  # or each copy might write the buffers again
            self.library.call(self.library.symbol(routine))

    def _state(self, returned: Mapping[str, Any] | None = None) -> dict[str, Value]:
        return StateReader(self.load.types).everything({**self.arguments, **(returned or {})})

    def _take_over(self, is_timed: bool = True) -> tuple[dict[str, Value], Callable[[], None]]:
        """Return the state, in a forked copy, and a function that makes its memory the copy's own."""
        self.dispatcher.gpu.session = None  # a copy of the process cannot reach a device
        self.library.glue.fortlane_unlock()  # the threads of a numba kernel may call drivers
        memory = {name: container._storage.buffer for name, container in self.containers.items()}
        state = self._state()
        memory |= {name: value.array for name, value in state.items() if value.array is not None}
        return state, lambda: prepare_memory(memory, is_timed)

    def run_driver(
        self,
        driver: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        *,
        trial: TrialSwitches | None = None,
        replacements: bool = True,
    ) -> Outcome:
        return self.run(partial(driver, *args, **kwargs), trial, replacements)

    def set_switches(self, trial: TrialSwitches) -> None:
        ctypes.memmove(ctypes.addressof(self.library.trial), bytes(trial), ctypes.sizeof(TrialSwitches))

    def run(self, call: Callable[[], Any], trial: TrialSwitches | None = None, replacements: bool = True) -> Outcome:
        """Run `call` in a forked copy, under the switches `trial`, and with or without the `replacements` of hooks."""

        def work() -> Outcome:
            state, prepare = self._take_over(is_timed=trial is None)
            if not replacements:
                self.load.hooks.switch_all_off()
            self.set_switches(trial or TrialSwitches())
            return self._observe(call, state, prepare)

        return in_fork(work, self.mpi)

    def run_here(self, call: Callable[[], Any]) -> Outcome:
        """Run `call` in this process, which alone can reach a GPU. The caller has made sure that only values change."""
        state = self._state()
        snapshot = Snapshot(state, self.containers.values())
        try:
            return self._observe(call, state, lambda: None)
        finally:
            snapshot.restore()

    def run_and_undo(self, call: Callable[[], object], may_undo: bool) -> bool:
        """Run `call` in this process, and put the values back if no array has moved. Return whether they are back."""
        state = self._state() if may_undo else {}
        snapshot, places = Snapshot(state, self.containers.values() if may_undo else ()), _places(state)
        try:
            with self._guarded(), Profile(self.load.profiler):
                call()
        finally:
            is_undone = may_undo and not _has_moved(places, self._state())
            if is_undone:
                snapshot.restore()
        return is_undone

    def repeated(self, calls: Callable[[Callable[[], None]], T]) -> T:
        """Run `calls(restore)` in a copy of the process. `restore` puts the values back for the next call."""

        def work() -> T:
            state, prepare = self._take_over()
            snapshot, places = Snapshot(state, self.containers.values()), _places(state)
            others = {name: value for name, value in self.arguments.items() if name not in self.containers}

            def restore() -> None:
                if _has_moved(places, StateReader(self.load.types).everything(others)):
                    raise VerifyError("it allocates data that outlives the call, so the call cannot be repeated.")
                snapshot.restore()

            prepare()
            with self._guarded():
                return calls(restore)

        return in_fork(work)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Make any use of a file or a shell fail before it acts, and hide the runs from the user's profile."""
        library, profiler = self.library, self.load.profiler
        outer, profiler.profile, library.flags.verifying = profiler.profile, None, 1
        try:
            yield
        except FortranError as error:
            if error.cause != FILE_ACCESS:
                raise
            remedy = "Verify the routines that it calls, or switch this statement off for the test."
            cause = "verify() cannot undo this statement, which uses a file or runs a command."
            raise VerifyError(cause, error.at, remedy) from None
        finally:
            profiler.profile, library.flags.verifying = outer, 0

    def _observe(self, call: Callable[[], Any], state: dict[str, Value], prepare: Callable[[], None]) -> Outcome:
        before, places = {name: value.digest() for name, value in state.items()}, _places(state)
        prepare()
        with self._guarded(), Profile(self.load.profiler) as profile:
            started = time.perf_counter()
            answer = call()
            seconds = time.perf_counter() - started
        returned = dict(zip(self.results, answer if len(self.results) > 1 else [answer], strict=False))
        after = self._state(returned)
        changed = {n: v.copy() for n, v in after.items() if n in returned or v.digest() != before.get(n, ())}
        ran = [f"{row.backend}{''.join(f'; {note}' for note in row.notes)}" for row in profile.values() if row.ran]
        gone = dict.fromkeys(before.keys() - after.keys())
        team = max((row.team for row in profile.values()), default=0)
        seconds = sum(row.total for row in profile.values()) or seconds
        return Outcome({**changed, **gone}, seconds, "; ".join(ran), _has_moved(places, after), team)

    def values(self, outcome: Outcome, names: Collection[str]) -> dict[str, Value | None]:
        """Return what the variables `names` held after the run with this `outcome`."""
        if missing := [name for name in names if name not in outcome.changed and name not in self._unchanged]:
            self._unchanged |= in_fork(lambda: _picked(self._state(), missing))
        return {name: (outcome.changed if name in outcome.changed else self._unchanged)[name] for name in names}


def _picked(state: Mapping[str, Value], names: list[str]) -> dict[str, Value | None]:
    return {name: state[name].copy() if name in state else None for name in names}


def _has_moved(places: Mapping[str, object], state: Mapping[str, Value]) -> bool:
    return any(places.get(name, place) != place for name, place in _places(state).items())


def _places(state: Mapping[str, Value]) -> dict[str, object]:
    """Return where Fortran's own arrays are. The others are made anew at each reading of the state."""
    return {
        name: value.array is not None and (value.array.shape, value.array.flags.owndata or value.array.ctypes.data)
        for name, value in state.items()
        if value.array is None or value.lower
    }
