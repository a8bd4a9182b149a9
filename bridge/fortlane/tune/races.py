"""One call, timed under each choice of back end, threads and scatter. It leaves all state as it was."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

from fortlane.errors import VerifyError
from fortlane.runtime.calls.drivers import Driver
from fortlane.runtime.profile.recording import Profile
from fortlane.verification.runs import Runner
from fortlane.verification.subjects import subject_of
from fortlane.verification.verify import verify

ROUNDS, TURN_SECONDS, TURN_CALLS = 5, 0.01, 20
CHOICE_SECONDS = 1.0  # a choice that has been timed for this long gets no more than two rounds
HOPELESS = 2.0  # nor does one that is this much slower than the fastest
MARGIN = 0.9  # of the time of a simpler choice, which another must beat, so that noise decides nothing


class Choice(NamedTuple):
    """The arguments of `using`. None leaves a setting as the script has it."""

    backend: str | None = None
    threads: int | None = None
    scatter: str | None = None


AS_CALLED = Choice()


def choices(team: int) -> Iterator[Choice]:
    """Yield the choices on up to `team` threads, the simplest first. Atomic sums would not repeat, so none has any."""
    yield from (AS_CALLED, Choice("original"))
    for threads in sorted({team, *(1 << power for power in range(team.bit_length()))}):
        scatters = ("replicated", "ordered") if threads > 1 else (None,)
        yield from (Choice(backend, threads, scatter) for backend, scatter in product(("threads", "lanes"), scatters))


def fastest(seconds: dict[Choice, float]) -> Choice:
    """Return the fastest choice, where each must clearly beat those before it."""
    best = AS_CALLED
    for choice, taken in seconds.items():
        if taken < MARGIN * seconds[best]:
            best = choice
    return best


class Race:
    """A call that the script is about to make."""

    def __init__(self, driver: Driver, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.driver, self.args, self.kwargs = driver, args, kwargs

    def run(self) -> dict[Choice, float]:
        """Return the seconds of each choice, or none if the call reaches no loop of an op.

        Raise VerifyError if the call cannot be repeated, or if the fastest choice gives a wrong result.
        """
        subject = subject_of(self.driver, self.args, self.kwargs)
        if subject.mpi:
            raise VerifyError("it can call MPI, so a copy of the process cannot repeat it.", subject.mpi.at)
        seconds = Runner(subject.dispatcher, subject.arguments, subject.results).repeated(self._timed)
        winner = self.driver.using(**fastest(seconds)._asdict())
        if seconds and not (report := verify(winner, *self.args, **self.kwargs)):
            raise VerifyError(f"it does not verify.\n{report}")
        return seconds

    def _timed(self, restore: Callable[[], None]) -> dict[Choice, float]:
        with Profile(self.driver._dispatcher.load.profiler) as profile:
            self.driver(*self.args, **self.kwargs)
        if not any(row.loops for row in profile.values()):
            return {}
        self.driver._library.flags.watchers = 0  # so that the C entry takes these calls, as it will the script's
        drivers = {choice: self.driver.using(**choice._asdict()) for choice in choices(self.driver._options.team)}
        times = {choice: self._turn(driver, restore) for choice, driver in drivers.items()}
        for turn in range(1, ROUNDS):
            limit = HOPELESS * min(map(min, times.values()))
            for choice, driver in drivers.items():
                if turn < 2 or (sum(times[choice]) < CHOICE_SECONDS and min(times[choice]) < limit):
                    times[choice] += self._turn(driver, restore)
        return {choice: min(seconds) for choice, seconds in times.items()}

    def _turn(self, driver: Driver, restore: Callable[[], None]) -> list[float]:
        """Return the times of one turn. A short call is repeated, since the first also starts its threads."""
        times: list[float] = []
        while len(times) < TURN_CALLS and sum(times) < TURN_SECONDS:
            restore()
            started = time.perf_counter()
            driver(*self.args, **self.kwargs)
            times.append(time.perf_counter() - started)
        return times
