"""What `fortlane tune` found for one library, as the tables that plans.f90 reads."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable
from typing import NamedTuple

from fortlane.abi.layouts import TunedChoice
from fortlane.runtime.library.options import BACKENDS, SCATTERS, Options


class Size(NamedTuple):
    """Of a call's heaviest loop: its estimated cycles, and the bytes that each further thread would copy."""

    work: int
    bytes: int

    def distance(self, other: Size) -> float:
        """The factor between two sizes."""
        return max((max(pair) + 1) / (min(pair) + 1) for pair in zip(self, other, strict=True))


class Choice(NamedTuple):
    """With the back end "auto", the fixed rule."""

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
    """While `measuring`, every driver has a table, if only an empty one, so that a small loop reports its size too."""

    def __init__(self, winners: Iterable[Winner] = (), measuring: bool = False) -> None:
        self._default = _table([]) if measuring else None
        rows: dict[tuple[str, int], list[TunedChoice]] = {}
        for driver, limit, size, (backend, threads, scatter) in winners:
            row = TunedChoice(**size._asdict(), backend=BACKENDS[backend], threads=threads, scatter=SCATTERS[scatter])
            rows.setdefault((driver, limit), []).append(row)
        self._tables = {key: _table(choices) for key, choices in rows.items()}

    def address(self, driver: str, options: Options) -> int:
        """Of the driver's table, which lasts as long as this object. It is 0 where the caller has chosen."""
        is_open = (self._tables or self._default) and options.backend == "auto" and options.scatter is None
        table = self._tables.get((driver, options.team), self._default) if is_open else None
        return ctypes.addressof(table) if table else 0


def _table(rows: list[TunedChoice]) -> ctypes.Array[TunedChoice]:
    return (TunedChoice * (len(rows) + 1))(*rows)
