"""Interleaved timing, so that a slow spell of the machine hits every entrant alike."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any


@dataclass(frozen=True)
class Entrant:
    """`reset` runs before each timing, and is not timed."""

    label: str
    run: Callable[[], object]
    reset: Callable[[], object] = lambda: None


def race(entrants: Iterable[Entrant], rounds: int, *, cpu: bool = False, calls: int = 1) -> dict[str, float]:
    """The best seconds of a call, by label. Entrants that share a label, as a peer's flag sets do, count as one.

    A timing makes `calls` calls after one reset. `cpu` takes the process's CPU time in place of the wall clock.
    """
    clock, field, best = time.process_time if cpu else time.perf_counter, list(entrants), dict[str, float]()
    for _ in range(rounds):
        for entrant in field:
            run, repeats = entrant.run, range(calls)
            entrant.reset()
            started = clock()
            for _ in repeats:
                run()
            seconds = (clock() - started) / calls
            best[entrant.label] = min(seconds, best.get(entrant.label, seconds))
    return best


def statement_seconds(statements: Sequence[str], names: dict[str, Any], rounds: int) -> list[float]:
    """For what takes nanoseconds. A round of each lasts a millisecond, so that some escape other processes."""
    timers = {statement: timeit.Timer(statement, globals=names) for statement in statements}
    counts = {statement: max(int(0.01 / min(timer.repeat(3, 10))), 1) for statement, timer in timers.items()}
    best = race((Entrant(statement, partial(timers[statement].timeit, n)) for statement, n in counts.items()), rounds)
    return [best[statement] / counts[statement] for statement in statements]
