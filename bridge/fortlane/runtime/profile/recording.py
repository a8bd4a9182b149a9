"""`k.profile()`: where the time goes, what really ran, and what to migrate next."""

from __future__ import annotations

import ctypes
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from fortlane.abi.layouts import WAYS, LoopRecord, Way
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.profile.loops import CHECKS, REASONS, LoopRow, loop_columns
from fortlane.runtime.profile.tables import Displayed, Section, duration
from fortlane.runtime.public import Public

Activity = Literal["run", "convert", "transfer"]
OUTSIDE = "(Python)"  # the row of the conversions that an access from Python caused
SERIAL = ("original", "Python")
_IDLE = nullcontext()


@dataclass
class ProfileRow(Public):
    """The record of one driver in a profile, such as `times["push"]`.

    Attributes:
        calls: How often the driver was called.
        seconds: Its time in Fortran, less that of the drivers and replacements that it called.
        ran: The number of calls for each description of what ran.
        notes: Sentences, as the keys of a dictionary, that say why a loop went to the original or was reordered.
        conversions: How often it changed the layout of a container. The row `(Python)` has the changes that an access
            from Python caused.
        conversion_seconds: The time of those changes.
        transfers: How many copies it made to and from a GPU.
        transfer_seconds: The time of those copies.
    """

    _public = (
        "calls", "seconds", "backend", "ran", "notes", "loops",
        "conversions", "conversion_seconds", "transfers", "transfer_seconds",
    )  # fmt: skip
    name: str
    calls: int = 0
    seconds: float = 0.0
    conversions: int = 0
    conversion_seconds: float = 0.0
    transfers: int = 0
    transfer_seconds: float = 0.0
    team: int = 0
    ran: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)
    _loops: dict[int, LoopRow] = field(default_factory=dict, repr=False)  # by the number of their record

    @property
    def loops(self) -> list[LoopRow]:
        """A row for each loop of an op that the driver reached, and for each way in which that loop ran."""
        return [self._loops[number] for number in sorted(self._loops)]

    @property
    def total(self) -> float:
        return self.seconds + self.conversion_seconds + self.transfer_seconds

    @property
    def backend(self) -> str:
        """What really ran, such as `original` or `lanes on 8 threads`, with the number of calls if they differed."""
        return ", ".join(how if len(self.ran) == 1 else f"{how} ({n})" for how, n in self.ran.most_common())


@dataclass
class _Thread(threading.local):
    rows: list[ProfileRow] = field(default_factory=list)  # of the calls in progress
    recorded: float = 0.0


class Profile(Displayed, Mapping[str, ProfileRow]):
    """What `k.profile()` returns: a read-only mapping from names to a `ProfileRow`, the most costly first.

    It records inside a `with` block, and adds up over several. Printing it gives a table of the drivers and one of
    their loops. Calls from `numba.njit` are not counted.

    Attributes:
        elapsed: The seconds inside the blocks that have ended.
    """

    _public = ("elapsed", "get", "items", "keys", "migrate_next", "values")

    def __init__(self, profiler: Profiler) -> None:
        self._profiler, self._library, self._rows, self._thread = (
            profiler,
            profiler.library,
            dict[str, ProfileRow](),
            _Thread(),
        )
        self._started = self.elapsed = 0.0

    def __enter__(self) -> Profile:
        with self._library:
            if self._profiler.profile is not None:
                raise RuntimeError("this library is being profiled already.")
            self._profiler.profile = self
            self._library.flags.watchers += 1
        self._started = time.perf_counter()
        return self

    def __exit__(self, *exception: object) -> None:
        self.elapsed += time.perf_counter() - self._started
        with self._library:
            self._profiler.profile = None
            self._library.flags.watchers -= 1

    def __getitem__(self, name: str) -> ProfileRow:
        return self._rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._rows, key=lambda name: -self._rows[name].total))

    def __len__(self) -> int:
        return len(self._rows)

    def _row(self, name: str) -> ProfileRow:
        return self._rows.setdefault(name, ProfileRow(name))

    @contextmanager
    def _call(self, name: str, how: str) -> Iterator[None]:
        self._thread.rows.append(row := self._row(name))
        row.calls += 1
        try:
            with self._span("run", how) if how else _IDLE:
                yield
        finally:
            self._thread.rows.pop()

    @contextmanager
    def _span(self, activity: Activity, how: str) -> Iterator[None]:
        """Record an activity. A run with no `how` is in Fortran, under the lock, whose records say what ran."""
        thread = self._thread
        row = thread.rows[-1] if thread.rows else self._row(OUTSIDE)
        with self._loops_of(row) if activity == "run" and not how else _IDLE:
            recorded, started = thread.recorded, time.perf_counter()
            try:
                yield
            finally:
                own = time.perf_counter() - started - (thread.recorded - recorded)
                thread.recorded += own
                if activity == "run":
                    row.seconds += own
                    row.ran.update([how] if how else [])
                elif activity == "convert":
                    row.conversions, row.conversion_seconds = row.conversions + 1, row.conversion_seconds + own
                else:
                    row.transfers, row.transfer_seconds = row.transfers + 1, row.transfer_seconds + own

    @contextmanager
    def _loops_of(self, row: ProfileRow) -> Iterator[None]:
        """Give `row` the loops that run in this block. The records of an outer call are set aside meanwhile."""
        counters, records = self._library.counters, self._profiler.records
        table = np.frombuffer(memoryview(records), LoopRecord)
        outer, outer_address, sorted_before = table.copy(), counters.records, counters.sorted
        table[:] = 0
        try:
            counters.records = ctypes.addressof(records)
            yield
        finally:
            counters.records, teams = outer_address, Counter[int]()
            for number in np.flatnonzero(table["calls"]).tolist():
                loop, way = divmod(number, WAYS)
                empty = LoopRow.of(self._library.description.loops[loop], way)
                row._loops.setdefault(number, empty)._add(records[number])
                teams[way] = max(teams[way], records[number].team)
            table[:] = outer
            row.ran[_what_ran(row, teams)] += 1
            if counters.sorted > sorted_before:
                counters.sorted = sorted_before  # so that an outer call does not get this note
                row.notes["iterations were sorted by their gathers before they ran"] = None

    @property
    def migrate_next(self) -> str | None:
        """The name of the most costly driver that ran serially, counting the conversions that it caused, or None."""
        return next((row.name for row in self.values() if _is_serial(row)), None)

    def _parts(self) -> list[Section]:
        rows, whole = list(self.values()), sum(row.total for row in self.values())
        columns = {
            "<Driver": [row.name for row in rows],
            "Calls": [f"{row.calls:,}" if row.calls else "" for row in rows],
            "Time": [duration(row.seconds) if row.calls else "" for row in rows],
            "Conversions": [_counted(row.conversions, row.conversion_seconds) for row in rows],
            "Transfers": [_counted(row.transfers, row.transfer_seconds) for row in rows],
            "Share": [f"{row.total / (whole or 1):.0%}" for row in rows],
            "<Back end": [row.backend for row in rows],
        }
        lines: list[Section] = [columns] if rows else ["No driver was called."]
        if loops := [(row.name, loop) for row in rows for loop in row.loops]:
            lines += ["", loop_columns(loops), ""]
        lines += [f"{row.name}: {note}." for row in rows for note in row.notes]
        if self.elapsed:
            lines.append(f"Outside these: {duration(max(self.elapsed - whole, 0))} of {duration(self.elapsed)}.")
        return [*lines, *[f"Migrate next: {self.migrate_next}"] * bool(self.migrate_next)]


def _is_serial(row: ProfileRow) -> bool:
    """Return whether a driver ran serially, other than as an op that has left its loops to the original."""
    return any(how in SERIAL for how in row.ran) and all(loop.reason == REASONS[Way.ASKED] for loop in row.loops)


def _counted(count: int, seconds: float) -> str:
    return f"{count:,} in {duration(seconds)}" if count else ""


def _what_ran(row: ProfileRow, teams: Mapping[int, int]) -> str:
    """Return what ran one call, from the largest team of each Way that its loops took, and add the row's notes."""
    team = max((size for way, size in teams.items() if Way.THREADS <= way < Way.EXIT), default=0)
    row.team = max(row.team, team)
    is_unsafe, is_small = not CHECKS.keys().isdisjoint(teams), Way.SMALL in teams
    if is_unsafe:
        row.notes["a run-time check sent a loop to the serial original"] = None
    if has_exits := any(way >= Way.EXIT for way in teams):
        row.notes["the original ran the iterations that took a side exit"] = None
    if is_small:
        row.notes['"auto" left a loop of this size to the original, by its fixed rule'] = None
    parallel = ["lanes"] * any(Way.LANES <= way < Way.EXIT for way in teams) + ["threads"] * (Way.THREADS in teams)
    parts = ["cuda"] * (Way.CUDA in teams)
    if parallel:
        parts.append(f"{' and '.join(parallel)} on {team} thread{'s' * (team > 1)}")
    if is_unsafe or is_small or has_exits or not parts:
        parts.append("original")
    return " and ".join(parts)


class Profiler:
    """The recorder of one library's calls, whose time goes to `profile` while there is one."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.profile: Profile | None = None

    @cached_property
    def records(self) -> ctypes.Array[LoopRecord]:
        """The table that the library fills during a profiled call. It outlives any call that may know its address."""
        return (LoopRecord * (WAYS * len(self.library.description.loops)))()

    def called(self, name: str, how: str = "") -> AbstractContextManager[None]:
        """Return a context whose time goes to the row `name`. With `how`, all of it is a run on that back end."""
        return _IDLE if self.profile is None else self.profile._call(name, how)

    def spent(self, activity: Activity) -> AbstractContextManager[None]:
        """Return a context whose time counts as `activity` of the call in progress."""
        return _IDLE if self.profile is None else self.profile._span(activity, "")
