"""One run at three stages of its migration: all legacy, then the push migrated, then the deposition too."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.markers import Markers
from fortlane_apps.xgc.species import Species
from fortlane_apps.xgc.tokamak import Tokamak

SUB_CYCLES = 60
DENSITY_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Run:
    """What every stage starts from. Each step pushes by `dt` in SUB_CYCLES parts, then deposits."""

    tokamak: Tokamak
    species: Species
    markers: Markers
    dt: float
    steps: int


@dataclass
class Stopwatch:
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @contextmanager
    def __call__(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[part] += time.perf_counter() - start


@dataclass(frozen=True)
class Outcome:
    markers: Markers
    density: Floats
    seconds: dict[str, float]  # of "push", "deposit" and "convert"

    def differing_markers(self, original: "Outcome") -> int:
        """How many markers differ from the original's in any bit."""
        ours, theirs = (side.markers.view(np.uint8).reshape(len(side.markers), -1) for side in (self, original))
        return int((ours != theirs).any(axis=1).sum())

    def density_error(self, original: "Outcome") -> float:
        """The largest difference, over the largest value. Threads add the same terms in another order."""
        return float(np.abs(self.density - original.density).max() / (np.abs(original.density).max() or 1.0))

    def agrees_with(self, original: "Outcome") -> bool:
        return self.differing_markers(original) == 0 and self.density_error(original) <= DENSITY_TOLERANCE


def all_legacy(run: Run, step_done: Callable[[], object]) -> Outcome:
    """The code's own loops, on its own array of structures."""
    k, sp, timed = run.tokamak.kernels, run.tokamak.fortran_species(run.species), Stopwatch()
    ptl = _legacy_array(run)
    for _ in range(run.steps):
        with timed("push"):
            k.legacy_push(sp, run.dt, SUB_CYCLES)
        with timed("deposit"):
            k.clear_deposit()
            k.legacy_deposit()
        step_done()
    return Outcome(np.array(ptl), run.tokamak.density(), timed.seconds)


def push_migrated(run: Run, step_done: Callable[[], object]) -> Outcome:
    """The markers are converted around each push, since the deposition still wants the legacy array."""
    k, sp, timed = run.tokamak.kernels, run.tokamak.fortran_species(run.species), Stopwatch()
    ptl = _legacy_array(run)
    for _ in range(run.steps):
        with timed("convert"):
            electrons = k.electron.from_numpy(np.asarray(ptl))
        with timed("push"):
            k.push(electrons, sp, run.dt, SUB_CYCLES)
        with timed("convert"):
            ptl[:] = electrons.to_numpy()
        with timed("deposit"):
            k.clear_deposit()
            k.legacy_deposit()
        step_done()
    return Outcome(np.array(ptl), run.tokamak.density(), timed.seconds)


def all_migrated(run: Run, step_done: Callable[[], object]) -> Outcome:
    """Both kernels work on the container, so no step converts."""
    k, sp, timed = run.tokamak.kernels, run.tokamak.fortran_species(run.species), Stopwatch()
    electrons = k.electron.from_numpy(run.markers)
    for _ in range(run.steps):
        with timed("push"):
            k.push(electrons, sp, run.dt, SUB_CYCLES)
        with timed("deposit"):
            k.clear_deposit()
            k.deposit(electrons)
        step_done()
    return Outcome(electrons.to_numpy(), run.tokamak.density(), timed.seconds)


STAGES = {"all legacy": all_legacy, "push migrated": push_migrated, "deposition too": all_migrated}


def _legacy_array(run: Run) -> Any:
    k = run.tokamak.kernels
    k.allocate_markers(len(run.markers))
    ptl = k.modules.ptl_module.ptl
    ptl[:] = run.markers
    return ptl
