"""`k.profile()`: where the time goes, what really ran, and what to migrate next."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Literal

from fortlane.abi.layouts import LoopCounters
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.profile.tables import Displayed, Section, duration
from fortlane.runtime.public import Public

Activity = Literal["run", "convert", "transfer"]
OUTSIDE = "(Python)"  # the row of the conversions that an access from Python caused
SERIAL = ("original", "Python")
_IDLE = nullcontext()


@dataclass
class ProfileRow(Public):
    """The record of one driver. Its seconds leave out the drivers and replacements that it calls."""

    _public = (
        "calls", "seconds", "backend", "ran", "notes",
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

    @property
    def total(self) -> float:
        return self.seconds + self.conversion_seconds + self.transfer_seconds

    @property
    def backend(self) -> str:
        return ", ".join(how if len(self.ran) == 1 else f"{how} ({n})" for how, n in self.ran.most_common())


@dataclass
class _Thread(threading.local):
    rows: list[ProfileRow] = field(default_factory=list)  # of the calls in progress
    recorded: float = 0.0


class Profile(Displayed, Mapping[str, ProfileRow]):
    """The rows by name, the most costly first. It records inside a `with` block, and adds up over several."""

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
        """Record an activity. A run with no `how` is in Fortran, under the lock, whose counters say what ran."""
        thread, counters = self._thread, self._library.counters
        row, asks = thread.rows[-1] if thread.rows else self._row(OUTSIDE), activity == "run" and not how
        outer = _exchanged(counters, LoopCounters()) if asks else None
        recorded, started = thread.recorded, time.perf_counter()
        try:
            yield
        finally:
            own = time.perf_counter() - started - (thread.recorded - recorded)
            thread.recorded += own
            if activity == "run":
                row.seconds += own
                row.ran[how if outer is None else _what_ran(_exchanged(counters, outer), row)] += 1
            elif activity == "convert":
                row.conversions, row.conversion_seconds = row.conversions + 1, row.conversion_seconds + own
            else:
                row.transfers, row.transfer_seconds = row.transfers + 1, row.transfer_seconds + own

    @property
    def migrate_next(self) -> str | None:
        """The most costly driver that ran serially, with the conversions that it caused."""
        return next((row.name for row in self.values() if any(how in SERIAL for how in row.ran)), None)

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
        lines += [f"{row.name}: {note}." for row in rows for note in row.notes]
        if self.elapsed:
            lines.append(f"Outside these: {duration(max(self.elapsed - whole, 0))} of {duration(self.elapsed)}.")
        return [*lines, *[f"Migrate next: {self.migrate_next}"] * bool(self.migrate_next)]


def _counted(count: int, seconds: float) -> str:
    return f"{count:,} in {duration(seconds)}" if count else ""


def _exchanged(counters: LoopCounters, new: LoopCounters) -> LoopCounters:
    old = LoopCounters.from_buffer_copy(counters)
    new.work, new.bytes = old.work, old.bytes  # these are `fortlane tune`'s to clear
    memoryview(counters).cast("B")[:] = bytes(new)
    return old


def _what_ran(counters: LoopCounters, row: ProfileRow) -> str:
    row.team = max(row.team, counters.team)
    if counters.unsafe:
        row.notes["a run-time check sent a loop to the serial original"] = None
    if counters.small:
        row.notes['"auto" found the original faster for a loop of this size'] = None
    if counters.sorted:
        row.notes["iterations were visited in the order of their gathers; sorted data would spare that"] = None
    parallel = " and ".join(name for name in ("lanes", "threads") if getattr(counters, name))
    team = f"{parallel} on {counters.team} thread{'s' * (counters.team > 1)}"
    if counters.cuda:
        parallel = team = f"cuda and {team}" if parallel else "cuda"
    return "original" if not parallel else f"{team} and original" if counters.unsafe or counters.small else team


class Profiler:
    """The recorder of one library's calls, whose time goes to `profile` while there is one."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.profile: Profile | None = None

    def called(self, name: str, how: str = "") -> AbstractContextManager[None]:
        """Return a context whose time goes to the row `name`. With `how`, all of it is a run on that back end."""
        return _IDLE if self.profile is None else self.profile._call(name, how)

    def spent(self, activity: Activity) -> AbstractContextManager[None]:
        """Return a context whose time counts as `activity` of the call in progress."""
        return _IDLE if self.profile is None else self.profile._span(activity, "")
