"""The lines of a profile that say how each loop of an op has run."""

from __future__ import annotations

from dataclasses import dataclass

from fortlane.abi.description import OpLoop
from fortlane.abi.layouts import LoopRecord, Way
from fortlane.runtime.profile.tables import Columns, duration
from fortlane.runtime.public import Public

CHECKS = {
    Way.ENVIRONMENT: "floating-point modes are set, or the sources read the flags",
    Way.LAYOUT: "an array is not contiguous, or has other bounds or another type than was compiled for",
    Way.GUARD: "a test at the call failed, of those that `fortlane check` lists",
    Way.OVERLAP: "two of its variables share memory",
    Way.MEMORY: "there was no memory for the threads' copies",
    Way.UNDO: "it may print or take a side exit, which this scatter or back end cannot undo",
}
REASONS = {
    Way.ASKED: 'the back end is "original"',
    Way.UNWANTED: "it belongs to another driver, or only the original adds in the order that was asked for",
    Way.NESTED: "it is inside an OpenMP region, or inside another loop with `random=`",
    Way.EMPTY: "it has no iterations",
    Way.SMALL: 'the fixed rule of "auto" expects no gain at this size',
    **CHECKS,
}

OTHER_EXIT = "side exit at a `stop`, a fault or a subscript out of bounds"


@dataclass
class LoopRow(Public):
    """The runs of one loop that went the same way, such as `times["push"].loops[0]`.

    Attributes:
        place: The file and line of the loop, or of a container's kernel.
        calls: How often it ran this way.
        seconds: The time of those runs, with all that the loop calls. It is None if one could not be timed, as on a
            GPU.
        backend: What ran: `original`, `threads`, `lanes` or `cuda`.
        variant: Whether lanes went over the `outer` loop, an `inner` one, or `groups` of iterations that share a cell.
        team: The most threads of any run.
        races: The number of runs in which the loop's forms took turns, to be timed.
        reason: Why the original ran, if it did.
    """

    _public = ("place", "calls", "seconds", "backend", "variant", "team", "races", "reason")
    place: str
    backend: str
    variant: str = ""
    reason: str = ""
    calls: int = 0
    seconds: float | None = 0.0
    team: int = 0
    races: int = 0

    @classmethod
    def of(cls, loop: OpLoop, way: int) -> LoopRow:
        """Return an empty row for the runs of `loop` that go this `way`."""
        if way >= Way.EXIT:
            line = loop.exits[way - Way.EXIT - 1] if way > Way.EXIT else ""
            return cls(loop.place, "original", reason=f"side exit at {line}" if line else OTHER_EXIT)
        if way >= Way.LANES:
            return cls(loop.place, "lanes", loop.variants[way - Way.LANES])
        if reason := REASONS.get(Way(way)):
            return cls(loop.place, "original", reason=reason)
        return cls(loop.place, Way(way).name.lower())

    def _add(self, record: LoopRecord) -> None:
        self.calls, self.races = self.calls + record.calls, self.races + record.races
        self.team = max(self.team, record.team)
        if self.seconds is not None:
            self.seconds = self.seconds + record.nanoseconds / 1e9 if record.timed == record.calls else None


def loop_columns(rows: list[tuple[str, LoopRow]]) -> Columns:
    """Return the table of these loops, each of which comes with the name of the driver that reached it."""
    return {
        "<Driver": [driver for driver, _ in rows],
        "<Loop": [row.place for _, row in rows],
        "Calls": [f"{row.calls:,}" for _, row in rows],
        "Time": ["" if row.seconds is None else duration(row.seconds) for _, row in rows],
        "<Back end": [f"{row.backend} ({row.variant})" if row.variant else row.backend for _, row in rows],
        "Team": [str(row.team or "") for _, row in rows],
        "Races": [f"{row.races:,}" if row.races else "" for _, row in rows],
        "<Reason": [row.reason for _, row in rows],
    }
