"""One call under each choice of back end, threads and scatter. It leaves all state as it was."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

from fortlane.errors import VerifyError
from fortlane.runtime.calls.drivers import Driver, with_entry
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.options import Options
from fortlane.runtime.library.tuned import Choice, Size, Tuned, Winner
from fortlane.verification.runs import Runner
from fortlane.verification.subjects import subject_of
from fortlane.verification.verify import verify

ROUNDS, TURN_SECONDS, TURN_CALLS = 5, 0.01, 20
CHOICE_SECONDS = 1.0  # a choice that has been timed for this long gets no more than two rounds
HOPELESS = 2.0  # a choice that is this much slower than one with no more threads leaves the race
MARGIN = 0.95  # of the fixed rule's time, which a choice must beat, so that noise decides nothing
SAME_SIZE = 2.0


@dataclass
class Race:
    """The times of one call, with the `best` choice that verifies for each limit on threads, and how the last `ran`."""

    driver: str
    size: Size
    seconds: dict[Choice, float]
    best: dict[int, Choice] = field(default_factory=dict)
    ran: str = ""
    calls: int = 0

    @property
    def winners(self) -> list[Winner]:
        return [Winner(self.driver, limit, self.size, choice) for limit, choice in self.best.items()]

    @property
    def limit(self) -> int:
        return max(choice.threads for choice in self.seconds)

    @property
    def rule_seconds(self) -> float:
        return self.seconds[Choice("auto", self.limit)]

    @property
    def best_seconds(self) -> float:
        return self.seconds[self.best[self.limit]]


def taken_size(library: Library) -> Size:
    """Return the size of the heaviest loop of `library` since this was last asked."""
    counters = library.counters
    size, counters.work, counters.bytes = Size(counters.work, counters.bytes), 0, 0
    return size


def choices(team: int, size: Size) -> Iterator[Choice]:
    """Yield the choices for a loop of `size` on up to `team` threads. Atomic sums would not repeat, so none has any."""
    for threads in sorted({team, *(1 << power for power in range(team.bit_length()))}):
        yield Choice("auto", threads)
        scatters = ("replicated", "ordered") if size.bytes and threads > 1 else (None,)
        yield from (Choice(backend, threads, scatter) for backend, scatter in product(("threads", "lanes"), scatters))


class CallToTune:
    """A call that the script is about to make."""

    def __init__(self, driver: Driver, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.driver, self.args, self.kwargs = driver, args, kwargs
        self.library, self.name, self.team = driver._library, driver._callee.name, driver._options.team

    def race(self, known: Sequence[Size]) -> Race | None:
        """Time the choices, unless the call runs no parallel loop or has a `known` size. It may raise VerifyError."""
        subject = subject_of(self.driver, self.args, self.kwargs)
        race = Runner(subject.dispatcher, subject.arguments, subject.results).repeated(partial(self._timed, known))
        if race:
            self._judge(race)
        return race

    def _under(self, choice: Choice, size: Size) -> Driver:
        """Return the driver that "auto" would be with this choice stored."""
        tuned = Tuned([Winner(self.name, choice.threads, size, choice)])
        driver = self.driver
        return with_entry(
            Driver(driver._dispatcher, driver._callee, Options(threads=choice.threads), None, None, tuned)
        )

    def _timed(self, known: Sequence[Size], restore: Callable[[], None]) -> Race | None:
        taken_size(self.library)
        self._under(Choice("auto", self.team), Size(0, 0))(*self.args, **self.kwargs)
        size = taken_size(self.library)
        if not size.work or any(size.distance(other) <= SAME_SIZE for other in known):
            return None
        self.library.flags.watchers -= 1  # the recorder's, so that the C entry takes these calls
        drivers = {choice: self._under(choice, size) for choice in choices(self.team, size)}
        times: dict[Choice, list[float]] = {choice: [] for choice in drivers}
        for turn in range(ROUNDS):
            for choice, driver in drivers.items():
                if turn < 2 or (sum(times[choice]) < CHOICE_SECONDS and _has_hope(choice, times)):
                    times[choice] += self._turn(driver, restore)
        return Race(self.name, size, {choice: min(seconds) for choice, seconds in times.items()})

    def _turn(self, driver: Driver, restore: Callable[[], None]) -> list[float]:
        """Return the times of one turn. A short call is repeated, since the first also starts its threads."""
        times: list[float] = []
        while len(times) < TURN_CALLS and sum(times) < TURN_SECONDS:
            restore()
            started = time.perf_counter()
            driver(*self.args, **self.kwargs)
            times.append(time.perf_counter() - started)
        return times

    def _judge(self, race: Race) -> None:
        reports = {}
        for limit in sorted({choice.threads for choice in race.seconds}):
            rule = Choice("auto", limit)
            field = {choice: race.seconds[choice] / MARGIN for choice in race.seconds if choice.backend != "auto"}
            field[rule] = race.seconds[rule]
            for choice in sorted((choice for choice in field if choice.threads <= limit), key=field.__getitem__):
                if choice not in reports:
                    reports[choice] = verify(self._under(choice, race.size), *self.args, **self.kwargs)
                if reports[choice]:
                    race.best[limit], race.ran = choice, reports[choice].settings
                    break
                if choice == rule:
                    raise VerifyError(f"it does not verify.\n{reports[rule]}")


def _has_hope(choice: Choice, times: dict[Choice, list[float]]) -> bool:
    others = (min(seconds) for other, seconds in times.items() if other.threads <= choice.threads)
    return choice.backend == "auto" or min(times[choice]) < HOPELESS * min(others)
