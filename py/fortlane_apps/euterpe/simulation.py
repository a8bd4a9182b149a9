"""The loop of pull, solve and push."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

import fortlane
from fortlane_apps.common import global_sum
from fortlane_apps.euterpe.cylinder import GUARDS, MAX_POINTS, Cylinder, Floats, Mode, Plasma
from fortlane_apps.euterpe.filters import FourierFilter
from fortlane_apps.euterpe.markers import Perturbation, load_markers
from fortlane_apps.euterpe.ranks import Ranks
from fortlane_apps.euterpe.solver import Solver

STAGES = (1, 2, 3, 4)


@dataclass(frozen=True)
class Execution:
    """How a run is carried out. None of it changes the result beyond rounding.

    `scatter` is the pull's strategy. The shares are the GPU's parts, for kernels loaded with `backend="cuda"`.
    `blocks` is the preconditioner's, in each domain. The markers are sorted by cell every `sort_every` steps.
    """

    scatter: str | None = None
    pull_share: float | str | None = None
    push_share: float | str | None = None
    blocks: int | None = None
    sort_every: int | None = None


@dataclass(frozen=True)
class Snapshot:
    """The state when a step began. Profiles have a value for each radial cell."""

    time: float
    potential: Floats  # its coefficients, [r, theta, z]
    field_energy: float
    weight_squared: Floats  # the mean of w**2
    heating: Floats  # the change of Ti, over Ti


class Simulation:
    """`count` markers in all, with the first weights that `weight` gives. `modes` are those that the filter keeps.

    Every rank of `ranks` must make the same calls.
    """

    def __init__(
        self,
        kernels: fortlane.Kernels,
        cylinder: Cylinder,
        plasma: Plasma,
        count: int,
        weight: Perturbation,
        *,
        modes: Iterable[Mode] | None = None,
        linear: bool = True,
        ranks: Ranks | None = None,
        execution: Execution | None = None,
    ) -> None:
        if count < 1:
            raise ValueError(f"a run needs at least one marker, not {count}.")
        if plasma.flat and not linear:
            raise ValueError("a flat plasma with gradients conserves no particles in a nonlinear run. Use flat=False.")
        self.kernels, self.cylinder, self.count = kernels, cylinder, count
        self.ranks, self.execution = ranks, execution = ranks or Ranks(), execution or Execution()
        self.time, self.steps = 0.0, 0
        self.solver = Solver(cylinder, plasma, ranks, execution.blocks)
        self._filter = None if modes is None else FourierFilter(cylinder, ranks, modes)
        self._pull = kernels.pull.using(scatter=execution.scatter, share=execution.pull_share)
        self._push = kernels.push.using(share=execution.push_share)
        self.grid = _fortran_grid(kernels, cylinder, ranks.slab(cylinder.nz))
        self.plasma = kernels.types.plasma_type(**vars(plasma), linear=linear)
        first, end = (count * rank // ranks.size for rank in (ranks.rank, ranks.rank + 1))
        self.markers = load_markers(kernels, cylinder, plasma, range(first, end), weight)
        self._shift()

    def pull(self) -> Floats:
        """The integral of dn_i times each spline of this domain, from the markers of all clones."""
        b = np.zeros([cells + GUARDS for cells in (self.grid.nr, self.grid.ntheta, self.grid.planes)], order="F")
        self._pull(self.markers, self.grid, b)
        return self.ranks.collected(b) * (self.cylinder.volume / self.count)

    def solve(self, b: Floats) -> Floats:
        return self.solver.solve(self._filter(b) if self._filter else b)

    def push(self, c: Floats, dt: float, stage: int) -> None:
        """One stage of RK4, in the potential with these coefficients."""
        self._push(self.markers, self.grid, self.plasma, self.ranks.with_guards(c), dt, stage)
        self._shift()

    def gather(self, c: Floats) -> Floats:
        """The gyro-averaged potential at each of this rank's markers."""
        self.kernels.gather(self.markers, self.grid, self.ranks.with_guards(c))
        return np.asarray(self.markers["phi"])

    def charges(self) -> Floats:
        """What each of this rank's markers adds to the integral of dn_i."""
        weights, densities = np.asarray(self.markers["ph"][:, 4]), np.asarray(self.markers["density"])
        return np.asarray(weights * densities * (self.cylinder.volume / self.count))

    def sort(self) -> None:
        """Neighbours in memory then share their coefficients."""
        self.kernels.locate(self.markers, self.grid)
        self.markers.sort(np.asarray(self.markers["cell"]))

    def step(self, dt: float) -> Snapshot:
        if self.execution.sort_every and self.steps % self.execution.sort_every == 0:
            self.sort()
        # The moments only read the markers, so they are summed beside the pull, the exchanges and the solve.
        sums = np.zeros((3, self.cylinder.nr), order="F")
        moments = self.kernels.moments.submit(self.markers, self.grid, self.plasma, sums)
        b = self.pull()
        c = self.solve(b)
        moments.result()
        snapshot = self._snapshot(b, c, global_sum(sums, self.ranks.comm))
        for stage in STAGES:
            self.push(c if stage == 1 else self.solve(self.pull()), dt, stage)
        self.time, self.steps = self.time + dt, self.steps + 1
        return snapshot

    def _snapshot(self, b: Floats, c: Floats, sums: Floats) -> Snapshot:
        energy = global_sum(float(np.vdot(b, c)) / 2, self.ranks.across_domains)
        weight_squared, heating = sums[1:] / np.where(sums[0] > 0, sums[0], 1)
        return Snapshot(self.time, self.ranks.whole(c), energy, weight_squared, heating)

    def _shift(self) -> None:
        if self.ranks.domains > 1:
            self.kernels.locate(self.markers, self.grid)
            self.markers.shift(np.asarray(self.markers["domain"]), self.ranks.across_domains)


def _fortran_grid(kernels: fortlane.Kernels, cylinder: Cylinder, slab: range) -> Any:
    ring = np.zeros((2, MAX_POINTS))
    ring[:, : cylinder.points] = cylinder.ring.T
    return kernels.types.grid_type(**vars(cylinder), ring=ring, first=slab.start, planes=len(slab))
