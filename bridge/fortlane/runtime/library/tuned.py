"""What `fortlane tune` found for one library, as the tables that plans.f90 reads."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable
from typing import NamedTuple

from fortlane.abi.layouts import TunedChoice
from fortlane.runtime.library.options import BACKENDS, SCATTERS, Options


class Size(NamedTuple):
    """The size of a call's heaviest loop: its estimated cycles, and the bytes that each further thread would copy."""

    work: int
    bytes: int

    def distance(self, other: Size) -> float:
        """Return the factor between this size and `other`."""
        return max((max(pair) + 1) / (min(pair) + 1) for pair in zip(self, other, strict=True))


class Choice(NamedTuple):
    """A way to run a loop. With the back end "auto", it is the fixed rule."""

    backend: str
    threads: int
    scatter: str | None = None


class Winner(NamedTuple):
    """The choice for a driver's loops of about this size, where the call may use `limit` threads."""

    driver: str
    limit: int
    size: Size
    choice: Choice


class Tuned:
    """The tables of these `winners`. While `measuring`, every driver has one, so that small loops report sizes too."""

    def __init__(self, winners: Iterable[Winner] = (), measuring: bool = False) -> None:
        self._default = _table([]) if measuring else None
        rows: dict[tuple[str, int], list[TunedChoice]] = {}
        for driver, limit, size, (backend, threads, scatter) in winners:
            row = TunedChoice(**size._asdict(), backend=BACKENDS[backend], threads=threads, scatter=SCATTERS[scatter])
            rows.setdefault((driver, limit), []).append(row)
        self._tables = {key: _table(choices) for key, choices in rows.items()}

    def address(self, driver: str, options: Options) -> int:
        """Return where the table of `driver` is while this object lives, or 0 if `options` leave nothing open."""
        is_open = (self._tables or self._default) and options.backend == "auto" and options.scatter is None
        table = self._tables.get((driver, options.team), self._default) if is_open else None
        return ctypes.addressof(table) if table else 0


def _table(rows: list[TunedChoice]) -> ctypes.Array[TunedChoice]:
    return (TunedChoice * (len(rows) + 1))(*rows)
