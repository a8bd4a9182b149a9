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
from fortlane.runtime.profile.tables import Part, Shown, duration

Activity = Literal["run", "convert", "transfer"]
OUTSIDE = "(Python)"  # the row of the conversions that an access from Python caused
SERIAL = ("original", "Python")
_IDLE = nullcontext()


@dataclass
class Row:
    """One driver. Its seconds leave out the drivers and replacements that it calls. `ran` counts calls by back end."""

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
    rows: list[Row] = field(default_factory=list)  # of the calls in progress
    booked: float = 0.0


class Profile(Shown, Mapping[str, Row]):
    """The rows by name, the most costly first. It records inside a `with` block, and adds up over several."""

    def __init__(self, library: Library) -> None:
        self._library, self._rows, self._thread = library, dict[str, Row](), _Thread()
        self._tally = library.counters
        self._started = self.elapsed = 0.0

    def __enter__(self) -> Profile:
        with self._library:
            if self._library.profile is not None:
                raise RuntimeError("this library is being profiled already.")
            self._library.profile = self
            self._library.flags.watchers += 1
        self._started = time.perf_counter()
        return self

    def __exit__(self, *exception: object) -> None:
        self.elapsed += time.perf_counter() - self._started
        with self._library:
            self._library.profile = None
            self._library.flags.watchers -= 1

    def __getitem__(self, name: str) -> Row:
        return self._rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._rows, key=lambda name: -self._rows[name].total))

    def __len__(self) -> int:
        return len(self._rows)

    def _row(self, name: str) -> Row:
        return self._rows.setdefault(name, Row(name))

    @contextmanager
    def call(self, name: str, how: str) -> Iterator[None]:
        self._thread.rows.append(row := self._row(name))
        row.calls += 1
        try:
            with self.span("run", how) if how else _IDLE:
                yield
        finally:
            self._thread.rows.pop()

    @contextmanager
    def span(self, activity: Activity, how: str) -> Iterator[None]:
        """A run with no `how` is one in Fortran, which tells what its loops did. The caller then holds the lock."""
        thread, tally = self._thread, self._tally
        row, asks = thread.rows[-1] if thread.rows else self._row(OUTSIDE), activity == "run" and not how
        outer = _exchanged(tally, LoopCounters()) if asks else None
        booked, started = thread.booked, time.perf_counter()
        try:
            yield
        finally:
            own = time.perf_counter() - started - (thread.booked - booked)
            thread.booked += own
            if activity == "run":
                row.seconds += own
                row.ran[how if outer is None else _what_ran(_exchanged(tally, outer), row)] += 1
            elif activity == "convert":
                row.conversions, row.conversion_seconds = row.conversions + 1, row.conversion_seconds + own
            else:
                row.transfers, row.transfer_seconds = row.transfers + 1, row.transfer_seconds + own

    @property
    def migrate_next(self) -> str | None:
        """The most costly driver that ran serially, with the conversions that it caused."""
        return next((row.name for row in self.values() if any(how in SERIAL for how in row.ran)), None)

    def _parts(self) -> list[Part]:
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
        lines: list[Part] = [columns] if rows else ["No driver was called."]
        lines += [f"{row.name}: {note}." for row in rows for note in row.notes]
        if self.elapsed:
            lines.append(f"Outside these: {duration(max(self.elapsed - whole, 0))} of {duration(self.elapsed)}.")
        return [*lines, *[f"Migrate next: {self.migrate_next}"] * bool(self.migrate_next)]


def _counted(count: int, seconds: float) -> str:
    return f"{count:,} in {duration(seconds)}" if count else ""


def _exchanged(tally: LoopCounters, new: LoopCounters) -> LoopCounters:
    old = LoopCounters.from_buffer_copy(tally)
    new.work, new.bytes = old.work, old.bytes  # these are `fortlane tune`'s to clear
    memoryview(tally).cast("B")[:] = bytes(new)
    return old


def _what_ran(tally: LoopCounters, row: Row) -> str:
    row.team = max(row.team, tally.team)
    if tally.unsafe:
        row.notes["a run-time check sent a loop to the serial original"] = None
    if tally.small:
        row.notes['"auto" found the original faster for a loop of this size'] = None
    if tally.sorted:
        row.notes["iterations were visited in the order of their gathers; sorted data would spare that"] = None
    parallel = " and ".join(name for name in ("lanes", "threads") if getattr(tally, name))
    team = f"{parallel} on {tally.team} thread{'s' * (tally.team > 1)}"
    if tally.cuda:
        parallel = team = f"cuda and {team}" if parallel else "cuda"
    return "original" if not parallel else f"{team} and original" if tally.unsafe or tally.small else team


def called(library: Library, name: str, how: str = "") -> AbstractContextManager[None]:
    """What is spent inside goes to this row. With `how`, all of it counts as a run on that back end."""
    return _IDLE if library.profile is None else library.profile.call(name, how)


def spent(library: Library, activity: Activity, how: str = "") -> AbstractContextManager[None]:
    return _IDLE if library.profile is None else library.profile.span(activity, how)
