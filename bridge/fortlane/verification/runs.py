"""One run of a driver from the present state, which it leaves as it was."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fortlane.abi.layouts import FILE_ACCESS, TrialSwitches
from fortlane.errors import FortranError, VerifyError
from fortlane.runtime.calls.hooks import restore_all
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.particles.container import Particles
from fortlane.runtime.profile.recording import Profile
from fortlane.verification.processes import apart, prepare_memory
from fortlane.verification.state import Snapshot, Value, Walk

T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    """`changed` holds None for what is gone. `ran` is what a profile says of the run, and `team` its most threads."""

    changed: dict[str, Value | None]
    seconds: float
    ran: str
    reallocates: bool
    team: int


@dataclass
class Bench:
    """`arguments` and `results` name what goes in and what comes back."""

    library: Library
    arguments: Mapping[str, Any]
    results: list[str]
    _unchanged: dict[str, Value | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.library.resident and self.library.session:
            raise VerifyError("verify() needs all data on the host.", remedy="Call it outside `with k.resident():`.")
        self.containers = {name: each for name, each in self.arguments.items() if isinstance(each, Particles)}
        for container in self.containers.values():
            container.residence.home(writes=False)
        for routine in ("fortlane_fix_generator", "fortlane_flush_files"):  # or each copy might write the buffers again
            self.library.call(self.library.symbol(routine))

    def _state(self, returned: Mapping[str, Any] | None = None) -> dict[str, Value]:
        return Walk(self.library).everything({**self.arguments, **(returned or {})})

    def _take_over(self) -> tuple[dict[str, Value], Callable[[], None]]:
        """In a copy of the process: the state, and what makes its memory the copy's own."""
        self.library.session = None  # a copy of the process cannot reach a device
        self.library.glue.fortlane_unlock()  # the threads of a numba kernel may call drivers
        memory = {name: each.residence.buffer for name, each in self.containers.items()}
        state = self._state()
        memory |= {name: each.array for name, each in state.items() if each.array is not None}
        return state, lambda: prepare_memory(memory)

    def run(self, call: Callable[[], Any], trial: TrialSwitches | None = None, replacements: bool = True) -> Outcome:
        def work() -> Outcome:
            state, prepare = self._take_over()
            if not replacements:
                restore_all(self.library)
            ctypes.memmove(
                ctypes.addressof(self.library.trial), bytes(trial or TrialSwitches()), ctypes.sizeof(TrialSwitches)
            )
            return self._observe(call, state, prepare)

        return apart(work)

    def run_here(self, call: Callable[[], Any]) -> Outcome:
        """For a device, which only this process can reach. The caller has made sure that values alone change."""
        state = self._state()
        snapshot = Snapshot(state, self.containers.values())
        try:
            return self._observe(call, state, lambda: None)
        finally:
            snapshot.restore()

    def repeated(self, calls: Callable[[Callable[[], None]], T]) -> T:
        """Run `calls(restore)` in a copy of the process. `restore` puts the values back for the next call."""

        def work() -> T:
            state, prepare = self._take_over()
            snapshot, places = Snapshot(state, self.containers.values()), _places(state)
            others = {name: each for name, each in self.arguments.items() if name not in self.containers}

            def restore() -> None:
                if _has_moved(places, Walk(self.library).everything(others)):
                    raise VerifyError("it allocates data that outlives the call, so the call cannot be repeated.")
                snapshot.restore()

            prepare()
            with self._guarded():
                return calls(restore)

        return apart(work)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Inside, a statement that uses a file fails before it acts, and the user's profile sees nothing."""
        library = self.library
        outer, library.profile, library.flags.verifying = library.profile, None, 1
        try:
            yield
        except FortranError as error:
            if error.cause != FILE_ACCESS:
                raise
            remedy = "Verify the routines that it calls, or switch this statement off for the test."
            raise VerifyError("verify() cannot undo this statement, which uses a file.", error.at, remedy) from None
        finally:
            library.profile, library.flags.verifying = outer, 0

    def _observe(self, call: Callable[[], Any], state: dict[str, Value], prepare: Callable[[], None]) -> Outcome:
        before, places = {name: each.digest() for name, each in state.items()}, _places(state)
        prepare()
        with self._guarded(), Profile(self.library) as profile:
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
        """What these variables held after a run."""
        if missing := [name for name in names if name not in outcome.changed and name not in self._unchanged]:
            self._unchanged |= apart(lambda: _picked(self._state(), missing))
        return {name: (outcome.changed if name in outcome.changed else self._unchanged)[name] for name in names}


def _picked(state: Mapping[str, Value], names: list[str]) -> dict[str, Value | None]:
    return {name: state[name].copy() if name in state else None for name in names}


def _has_moved(places: Mapping[str, object], state: Mapping[str, Value]) -> bool:
    return any(places.get(name, place) != place for name, place in _places(state).items())


def _places(state: Mapping[str, Value]) -> dict[str, object]:
    """Where Fortran's own arrays are. The other arrays are made anew for each walk."""
    return {
        name: each.array is not None and (each.array.shape, each.array.flags.owndata or each.array.ctypes.data)
        for name, each in state.items()
        if each.array is None or each.lower
    }
