"""Run the original and the candidate, and judge the differences."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fortlane.abi.layouts import TrialSwitches
from fortlane.errors import FortranError, VerifyError
from fortlane.runtime.library.phases import Clash
from fortlane.verification.processes import Crash
from fortlane.verification.report import Comparison, Report, compare, numbers
from fortlane.verification.runs import Outcome, Runner
from fortlane.verification.subjects import TEAM, Subject, Trial

LAST_ROUNDINGS = 16  # allowed for the arithmetic that follows a sum
UNTESTED = "No migrated loop ran on threads or lanes, so this call tests none."


class Verification:
    """The comparison of a call, or of one loop, with its original. `runner` makes the runs of both."""

    def __init__(self, subject: Subject, runner: Runner, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.subject, self.runner, self.args, self.kwargs = subject, runner, args, kwargs
        self.original = runner.run_driver(subject.original, args, kwargs, replacements=False)

    def _run(self, driver: Callable[..., Any], trial: TrialSwitches | None = None) -> Outcome:
        return self.runner.run_driver(driver, self.args, self.kwargs, trial=trial)

    def report(self, driver: Callable[..., Any]) -> Report:
        subject, seconds = self.subject, self.original.seconds
        if subject.on_device and self.original.reallocates:
            cause = f"`{subject.name}` allocates data that outlives the call, which verify() cannot undo on a GPU."
            raise VerifyError(cause, remedy='Verify it with backend="lanes".')
        try:
            call = partial(driver, *self.args, **self.kwargs)
            outcome = self.runner.run_here(call) if subject.on_device else self._run(driver)
        except (Crash, FortranError) as error:
            return Report(subject.name, "failed", {}, [f"Only the candidate failed: {error}"], seconds, 0.0)
        variables = self._judged(outcome)
        if clash := self._clash():
            problems = [clash]
        elif all(variable.ok for variable in variables.values()):
            problems = self._promise_problems() or self._memory_problems(outcome)
        else:
            problems = self._suspects() if outcome.team or subject.on_device else []
        is_untested = subject.checked and not outcome.team and not subject.dispatcher.load.hooks.replaced
        notes = [UNTESTED] if is_untested else []
        return Report(subject.name, outcome.ran, variables, problems, seconds, outcome.seconds, notes)

    def _compared(self, reference: Outcome, outcome: Outcome) -> dict[str, Comparison]:
        names = dict.fromkeys([*reference.changed, *outcome.changed])
        wanted, got = (self.runner.values(run, names) for run in (reference, outcome))
        return {name: compare(name, wanted[name], got[name]) for name in names}

    def _try(self, trial: Trial | None) -> Outcome | None:
        try:
            return self._run(*trial) if trial else None
        except (Crash, FortranError):
            return None

    @cached_property
    def _sums(self) -> dict[str, float] | None:
        """How far the order of the terms may move each variable, or None if the order does not explain it.

        With exact maths, a run that adds in the serial order must give the same bits. Two more differ only in that
        each addition of one also adds a bound on its rounding error, which so reaches all that follows from the sum.
        """
        subject = self.subject
        if subject.is_exact:
            ordered = self._try(subject.ordered)
            if ordered is None or not all(
                variable.same_bits for variable in self._compared(self.original, ordered).values()
            ):
                return None
        plain, widened = self._try(subject.plain), self._try(subject.widened)
        if plain is None or widened is None:  # the code's own check of a sum may not have allowed the slack
            return {} if plain else None
        moved = self._compared(plain, widened)
        return {name: variable.error for name, variable in moved.items() if 0 < variable.error < np.inf} or None

    def _judged(self, outcome: Outcome) -> dict[str, Comparison]:
        variables = self._compared(self.original, outcome)
        differing = [name for name, variable in variables.items() if variable.differing]
        for name, value in self.runner.values(self.original, differing).items():
            assert value is not None and value.array is not None
            if self.subject.is_exact and not variables[name].error:
                continue  # only zeros differ, in their signs, which no order of a sum's terms changes
            if value.array.dtype.kind in "fcV" and (real := numbers(value.array)) is not None:
                epsilon, scale = float(np.finfo(real.dtype).eps), variables[name].scale
                tolerance = 0.0 if self.subject.is_exact else epsilon**0.5 * scale
                if variables[name].error >= tolerance and self._sums is not None:
                    tolerance += self._sums.get(name, 0.0) + LAST_ROUNDINGS * epsilon * scale
                variables[name] = replace(variables[name], tolerance=tolerance)
        return variables

    def _clash(self) -> str:
        """Return why the phases are false, if they are. One thread runs them, since a race may not show in one run."""
        if not self.subject.coloured:
            return ""
        trial, phases = self.subject.coloured
        try:
            return "" if self._try(trial) else "With its phases on one thread, it fails."
        except Clash as clash:
            return phases.describe(clash)

    def _suspects(self) -> list[str]:
        return [f"This promise may be false: {text}" for text in self.subject.promises]

    def _promise_problems(self) -> list[str]:
        """Return what goes wrong in other, fixed orders of the iterations, since a race may not show in one run."""
        for driver, switches in self.subject.shuffled:
            problems, team = self._run_again((driver, switches), "With its iterations in another order")
            if problems or (switches.turns and team < TEAM):
                return problems
        return []

    def _memory_problems(self, outcome: Outcome) -> list[str]:
        """Repeat a run that drove a loop with poison and guard zones, since a fault of memory may change no result."""
        if not self.subject.checked or not outcome.team:
            return []
        return self._run_again(self.subject.checked, "With its scratch poisoned and its heap checked")[0]

    def _run_again(self, trial: Trial, how: str) -> tuple[list[str], int]:
        """Return the ways in which another run departs from the original, and the size of its largest team."""
        try:
            outcome = self._run(*trial)
        except (Crash, FortranError) as error:
            return [f"{how}, it fails: {error}", *self._suspects()], 0
        wrong = [variable for variable in self._judged(outcome).values() if not variable.ok]
        lines = [
            f"{how}, {variable.name} {variable.verdict}; largest error {variable.error:.2e}." for variable in wrong
        ]
        return [*lines, *self._suspects()] if lines else [], outcome.team
