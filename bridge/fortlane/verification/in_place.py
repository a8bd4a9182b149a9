"""Verify a routine that calls MPI, which no forked copy of a process may do.

The routine runs once in this process, with every loop as the original. When it comes to a migrated loop, forked copies
each run just that loop, in one way or another, and are compared. So every rank sends the messages of one plain call.
"""

from __future__ import annotations

import ctypes
import time
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fortlane.abi.description import LoopResult, OpLoop
from fortlane.abi.layouts import WAYS, InPlace, LoopRecord, LoopVisit, Request, Settings, TrialSwitches, View
from fortlane.errors import Error, VerifyError
from fortlane.runtime.frames import Slot
from fortlane.runtime.memory import contiguous, view
from fortlane.runtime.profile.loops import LoopRow
from fortlane.verification.judgement import Verification
from fortlane.verification.processes import Crash, Fork, prepare_memory
from fortlane.verification.report import Comparison, Report
from fortlane.verification.runs import Outcome, Runner
from fortlane.verification.state import StateReader, Value
from fortlane.verification.subjects import Subject

EVERY_VISIT = 8  # the first runs of a loop are all checked, and then those whose number is a power of two


class _Resume(BaseException):
    """In a forked copy, leaves the check so that Fortran goes on with the loop."""

    def __init__(self, fork: Fork, finish: Callable[[], Outcome]) -> None:
        self.fork, self.finish = fork, finish


class _LoopRunner(Runner):
    """The runs of the loop at which Fortran is waiting. A driver only supplies their settings."""

    def __init__(self, subject: Subject, visit: LoopVisit) -> None:
        super().__init__(subject.dispatcher, subject.arguments, [], subject.mpi)
        self._visit, self._loop = visit, self.library.description.loops[visit.number]
        # Once a copy has gone on with the loop, Fortran no longer has the views and the reaches.
        self._results = [
            (found, self._slot(found), found.is_open and not self._reach(found)) for found in self._loop.results
        ]

    def _prepare(self) -> None:
        """Do nothing: the call is under way."""

    def _state(self, returned: Mapping[str, Any] | None = None) -> dict[str, Value]:
        """Return the loop's results. Where one has no known end, they include all that Python can see."""
        reader, found, unbounded = StateReader(self.load.types), dict[str, Value](), list[tuple[str, int]]()
        for result, slot, has_no_end in self._results:
            if has_no_end and slot.address:
                unbounded.append((result.name, slot.address))
            elif result.datum and self._is_readable(result):
                found.update(reader.variable(result.name, result.datum, slot))
            elif slot.address:
                found[result.name] = Value(view(slot, np.dtype(f"S{slot.length}"), None), slot.lower)
        found |= reader.everything(self.arguments) if unbounded else reader.followed()
        spans = [np.lib.array_utils.byte_bounds(value.array) for value in found.values() if value.array is not None]
        for name, address in unbounded:
            if not any(start <= address < end for start, end in spans):
                raise VerifyError(f"it writes `{name}`, whose size is not known")
        return found

    def _is_readable(self, result: LoopResult) -> bool:
        owner = self.library.description.types.get(result.datum.type) if result.datum else None
        return not owner or (bool(owner.symbol) and not owner.problem)

    def _reach(self, result: LoopResult) -> int:
        return ctypes.c_int64.from_address(self._visit.reaches + 8 * result.view).value

    def _slot(self, result: LoopResult) -> Slot:
        described = View.from_address(self._visit.views + ctypes.sizeof(View) * result.view)
        if not described.exists:
            return Slot()
        lower = tuple(described.lower[: described.rank])
        shape = tuple(max(last - first + 1, 0) for first, last in zip(lower, described.upper, strict=False))
        if result.is_open and shape:
            shape = *shape[:-1], max(self._reach(result), 0) // max(described.count, 1)
        return contiguous(described.address, described.bytes, shape)._replace(lower=lower)

    def run_driver(
        self, driver: Any, *_: Any, trial: TrialSwitches | None = None, replacements: bool = True
    ) -> Outcome:
        fork = Fork(self.mpi)
        if not fork.is_child:
            outcome: Outcome = fork.answer()
            return outcome
        with fork.reporting_errors():
            state = self._state()
            before = {name: value.digest() for name, value in state.items()}
            arrays = {name: value.array for name, value in state.items() if value.array is not None}
            prepare_memory(arrays, is_timed=trial is None)
            self._take_settings(driver._settings, trial or TrialSwitches())
        started = time.perf_counter()

        def finish() -> Outcome:
            seconds, after = time.perf_counter() - started, self._state()
            changed = {name: value.copy() for name, value in after.items() if value.digest() != before.get(name, ())}
            ran, team = _what_ran(self._loop, self._records())
            return Outcome({**changed, **dict.fromkeys(before.keys() - after.keys())}, seconds, ran, False, team)

        raise _Resume(fork, finish)

    def _records(self) -> ctypes.Array[LoopRecord]:
        start = self.library.counters.records + ctypes.sizeof(LoopRecord) * WAYS * self._visit.number
        return (LoopRecord * WAYS).from_address(start)

    def _take_settings(self, wanted: Settings, trial: TrialSwitches) -> None:
        settings = Settings.from_address(self._visit.settings)
        for name in ("backend", "threads", "scatter", "phases"):
            setattr(settings, name, getattr(wanted, name))
        self.set_switches(trial)
        self.library.trial.in_place = InPlace.COPY
        ctypes.memset(self._records(), 0, ctypes.sizeof(LoopRecord) * WAYS)


def _what_ran(loop: OpLoop, records: ctypes.Array[LoopRecord]) -> tuple[str, int]:
    """Return the back ends that ran a loop, and the size of its largest team."""
    teams = [(LoopRow.of(loop, way).backend, record.team) for way, record in enumerate(records) if record.calls]
    team = max((size for backend, size in teams if backend != "original"), default=0)
    backends = " and ".join(dict.fromkeys(backend for backend, _ in teams))
    return f"{backends} on {team} thread{'s' * (team > 1)}" if team else backends, team


class InPlaceVerification:
    """One call of a routine, with a check at each loop that it reaches."""

    def __init__(self, subject: Subject, driver: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.subject, self.driver, self.args, self.kwargs = subject, driver, args, kwargs
        self.library = subject.dispatcher.load.library
        self._visits = Counter[int]()
        self._reports: list[tuple[int, int, Report]] = []  # each with the numbers of its loop and of the visit
        self._failures: dict[int, Exception] = {}  # why a visit of a loop could not be checked
        self._resumed: tuple[_Resume, int] | None = None  # in a copy: its run, and the address of its loop

    def report(self) -> Report:
        subject, library = self.subject, self.library
        assert subject.mpi
        if subject.on_device or subject.dispatcher.load.hooks.replaced:
            what, remedy = "on a GPU", 'Verify it with backend="lanes".'
            if not subject.on_device:
                what, remedy = "with a replacement", "Restore the originals, and verify each HOOK by its own driver."
            raise VerifyError(f"verify() cannot check a call of MPI {what}.", subject.mpi.at, remedy)
        library.handlers |= {Request.VISIT: self._visit, Request.END_VISIT: self._end}
        try:
            is_undone = self._run()
        except Error as error:
            if subject.lasting:
                error.add_note(f"What `{subject.name}` had changed by then has not been put back.")
            raise
        finally:
            del library.handlers[Request.VISIT], library.handlers[Request.END_VISIT]
        notes = [f"It calls MPI, so its loops were checked where they stand. Runs checked: {len(self._reports)}."]
        notes += [f"For some runs, {self._unchecked(number).cause}" for number in self._failures]
        if not is_undone:
            why = f" {subject.lasting.at}: {subject.lasting.cause}" if subject.lasting else " It has allocated data."
            notes.append(f"The call of `{subject.name}` has taken effect, as that of the original would.{why}")
            warnings.warn(notes[-1], stacklevel=3)
        for number in self._failures.keys() - {number for number, *_ in self._reports}:
            raise self._unchecked(number)
        return replace(self._merged(), notes=notes)

    def _run(self) -> bool:
        """Make the call, and return whether all that it has changed has been put back."""
        runner = Runner(self.subject.dispatcher, self.subject.arguments, self.subject.results)
        return runner.run_and_undo(self._call, not self.subject.lasting)

    def _call(self) -> None:
        self.library.trial.in_place = InPlace.PROCESS
        try:
            self.driver(*self.args, **self.kwargs)
            if self._resumed:
                raise VerifyError("it is left by a jump, or shares its last statement with the loop around it")
        except BaseException as error:
            if self._resumed:
                self._resumed[0].fork.fail(error)
            raise
        finally:
            self.library.trial.in_place = InPlace.NOWHERE

    def _visit(self, _: int, address: int) -> None:
        """Check the loop that is about to run. No failure of a check may end the call, since other ranks would wait."""
        visit = LoopVisit.from_buffer_copy(LoopVisit.from_address(address))
        self._visits[visit.number] += 1
        count = self._visits[visit.number]
        if count > EVERY_VISIT and count & (count - 1):
            return
        try:
            report = Verification(self.subject, _LoopRunner(self.subject, visit), (), {}).report(self.driver)
            self._reports.append((visit.number, count, report))
        except _Resume as resumed:
            self._resumed = resumed, visit.loop
        except (Error, Crash, OSError) as error:
            self._failures.setdefault(visit.number, error)

    def _end(self, _: int, loop: int) -> None:
        """In a copy, send the outcome of the loop that has just ended, unless that is another one within it."""
        if self._resumed and self._resumed[1] == loop:
            self._resumed[0].fork.reply(self._resumed[0].finish)

    def _unchecked(self, number: int) -> VerifyError:
        error, place = self._failures[number], self.library.description.loops[number].place
        why = error.cause.rstrip(".") if isinstance(error, Error) else str(error)
        why = f"a copy of the process {why} before it came to the end of the loop" if isinstance(error, Crash) else why
        cause = f"verify() cannot check the loop at {place} where it stands: {why}."
        return VerifyError(cause, remedy="Verify a routine that holds the loop and no call of MPI.")

    def _merged(self) -> Report:
        """Return one report, with the worst comparison of each variable and the first failure of each loop."""
        variables: dict[str, Comparison] = {}
        problems: dict[int, list[str]] = {}
        for number, count, report in self._reports:
            for name, found in report.variables.items():
                variables[name] = max(variables.get(name, found), found, key=_badness)
            if not report.ok:
                heading = f"The loop at {self.library.description.loops[number].place} fails its run number {count}."
                problems.setdefault(number, [heading, *report.problems])
        reports = [report for *_, report in self._reports]
        return Report(
            self.subject.name,
            "; ".join(dict.fromkeys(report.settings for report in reports)) or "original",
            variables,
            [line for lines in problems.values() for line in lines],
            sum(report.original_seconds for report in reports),
            sum(report.candidate_seconds for report in reports),
        )


def _badness(variable: Comparison) -> tuple[bool, bool, float]:
    return not variable.ok, not variable.same_bits, variable.error
