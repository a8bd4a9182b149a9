"""Interleaved timing, so that a slow spell of the machine hits every entrant alike."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass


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
