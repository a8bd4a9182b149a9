"""What `verify` needs to know of the thing that it tests."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from fortlane.abi.description import Problem
from fortlane.abi.layouts import TrialSwitches
from fortlane.errors import Location, VerifyError
from fortlane.runtime.calls.dispatch import Dispatcher
from fortlane.runtime.calls.drivers import Driver
from fortlane.runtime.data.records import Objects
from fortlane.runtime.library.phases import Phases
from fortlane.runtime.particles.container import Particles, whole_of
from fortlane.verification.processes import MPILibrary

SLACK = 2.0  # in units of epsilon: two orders of a sum each round by half of one, and the rest is margin
TEAM = 16
Trial = tuple[Callable[..., Any], TrialSwitches]


@dataclass(frozen=True)
class Subject:
    """A call to verify, with its `original` and its trials, each of which is a driver and switches to run it under.

    `ordered` adds in the serial order. `widened` is `plain` with slack in its sums. `shuffled` tests promises, and
    `coloured` phases. `checked` has poisoned scratch, and guard zones around what the loops allocate.
    """

    name: str
    dispatcher: Dispatcher
    arguments: dict[str, Any]
    results: list[str]
    original: Callable[..., Any]
    ordered: Trial | None = None
    plain: Trial | None = None
    widened: Trial | None = None
    shuffled: list[Trial] = field(default_factory=list)
    is_exact: bool = True
    on_device: bool = False
    promises: list[str] = field(default_factory=list)
    coloured: tuple[Trial, Phases] | None = None
    checked: Trial | None = None
    mpi: MPILibrary | None = None  # if the call can reach it
    lasting: VerifyError | None = None  # why a call that reaches MPI cannot be undone


def subject_of(driver: Driver, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Subject:
    library, callee, backend = driver._library, driver._callee, driver._options.backend
    caller, given = driver._bind(args, kwargs)
    routine, on_device = caller.routine, backend == "cuda"
    _refuse(routine.lasting_effect, "Verify the routines that it calls.")
    if on_device and not any(datum.base == "particles" for datum in routine.slots):
        _refuse(routine.hidden_state, 'Verify it with backend="lanes", or verify the routines that it calls.')
    description = library.description
    own = callee.promises if callee.is_op else []
    promises = own or [text for other in description.drivers for text in other.promises]
    is_exact = not (description.fast or on_device)

    def threaded(threads: int, backend: str = "threads") -> Driver:
        return driver.using(backend=backend, threads=threads, scatter="replicated")

    # Two iterations differ in a highest digit, and the trial that deals them out by that digit swaps them.
    turns = [(threaded(TEAM), TrialSwitches(turns=TEAM**digit)) for digit in range(8)]
    shuffled = [(threaded(1, "lanes"), TrialSwitches()), *turns]
    is_migrated = backend != "original" and not callee.serial
    phases = driver._options.phases if is_migrated else None
    return Subject(
        driver.__name__,
        driver._dispatcher,
        {
            caller.names[index]: whole_of(value)
            for index, value in given.items()
            if routine.slots[index].written or _is_watched(whole_of(value))
        },
        [caller.names[index] for index in caller.outputs],
        driver.using(backend="original"),
        (driver, TrialSwitches(in_order=1)) if is_migrated else None,
        (threaded(1), TrialSwitches(in_order=1)) if is_migrated else None,
        (threaded(1), TrialSwitches(in_order=1, slack=SLACK)) if is_migrated else None,
        list(shuffled) if promises and is_migrated else [],
        is_exact or not is_migrated,
        on_device,
        promises,
        ((driver.using(backend="threads"), TrialSwitches(colouring=1)), phases) if phases else None,
        (driver, TrialSwitches(checks=1)) if is_migrated and not on_device else None,
        MPILibrary(_error(routine.calls_mpi), library.symbol("fortlane_forbid")) if routine.calls_mpi else None,
        _error(routine.irreversible) if routine.irreversible else None,
    )


def _is_watched(value: Any) -> bool:
    """Return whether a value may change though it is only read: a container by moving, an object through pointers."""
    return isinstance(value, Particles) or (isinstance(value, Objects) and not value._type.owner.plain)


def _refuse(problem: Problem | None, remedy: str) -> None:
    if problem:
        raise _error(problem, remedy)


def _error(problem: Problem, remedy: str = "") -> VerifyError:
    return VerifyError(problem.cause, Location(problem.file, problem.line, problem.text), remedy)
