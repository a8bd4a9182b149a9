"""One run at three stages of its migration: all legacy, then the push migrated, then the deposition too."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import fortlane
from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.markers import Markers
from fortlane_apps.xgc.species import Species
from fortlane_apps.xgc.tokamak import Tokamak

SUB_CYCLES = 60


@dataclass(frozen=True)
class Run:
    """What every stage starts from. Each step pushes by `dt` in SUB_CYCLES parts, then deposits."""

    tokamak: Tokamak
    species: Species
    markers: Markers
    dt: float
    steps: int

    @property
    def push_arguments(self) -> tuple[Any, float, int]:
        return self.tokamak.fortran_species(self.species), self.dt, SUB_CYCLES


@dataclass(frozen=True)
class Outcome:
    """`verify` checks the kernel that the stage has migrated, from the state that the run left."""

    markers: Markers
    density: Floats
    times: fortlane.Profile
    verify: Callable[[], fortlane.Report] | None = None


def all_legacy(run: Run, step_done: Callable[[], object]) -> Outcome:
    """The code's own loops, on its own array of structures."""
    k, ptl = run.tokamak.kernels, _legacy_array(run)
    times = _advance(run, k.legacy_push, k.legacy_deposit, step_done)
    return Outcome(np.array(ptl), run.tokamak.density(), times)


def push_migrated(run: Run, step_done: Callable[[], object]) -> Outcome:
    """The deposition still wants the legacy array, so fortlane converts that around each push."""
    k, ptl = run.tokamak.kernels, _legacy_array(run)
    times = _advance(run, partial(k.push, ptl), k.legacy_deposit, step_done)
    return Outcome(
        np.array(ptl), run.tokamak.density(), times, partial(fortlane.verify, k.push, ptl, *run.push_arguments)
    )


def all_migrated(run: Run, step_done: Callable[[], object]) -> Outcome:
    """Both kernels work on the container, so no step converts."""
    k = run.tokamak.kernels
    electrons = k.electron.from_numpy(run.markers)
    times = _advance(run, partial(k.push, electrons), partial(k.deposit, electrons), step_done)
    return Outcome(electrons.to_numpy(), run.tokamak.density(), times, partial(fortlane.verify, k.deposit, electrons))


STAGES = {"all legacy": all_legacy, "push migrated": push_migrated, "deposition too": all_migrated}


def _advance(
    run: Run, push: Callable[..., object], deposit: Callable[[], object], step_done: Callable[[], object]
) -> fortlane.Profile:
    k, arguments = run.tokamak.kernels, run.push_arguments
    with k.profile() as times:
        for _ in range(run.steps):
            push(*arguments)
            k.clear_deposit()
            deposit()
            step_done()
    return times


def _legacy_array(run: Run) -> Any:
    k = run.tokamak.kernels
    k.allocate_markers(len(run.markers))
    ptl = k.modules.ptl_module.ptl
    ptl[:] = run.markers
    return ptl
