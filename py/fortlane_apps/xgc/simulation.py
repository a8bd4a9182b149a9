"""The closed loop: ions, sub-cycled electrons and their field."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.constants import elementary_charge

import fortlane
from fortlane_apps.common import global_sum
from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.markers import Markers
from fortlane_apps.xgc.migration import Drivers, Migration
from fortlane_apps.xgc.solver import FieldSolver
from fortlane_apps.xgc.species import Species
from fortlane_apps.xgc.tokamak import Tokamak

ALL_MIGRATED = Migration()


@dataclass(frozen=True, eq=False)
class Model:
    """What stays fixed in a run. `dt` is the ions' step. With `harmonic`, the field keeps only that toroidal mode."""

    tokamak: Tokamak
    ions: Species
    electrons: Species
    dt: float
    sub_cycles: int = 60
    harmonic: int | None = None

    def __post_init__(self) -> None:
        if not 0 < self.dt < np.inf or self.sub_cycles < 1:
            raise ValueError(f"dt and sub_cycles must be positive, not {self.dt} and {self.sub_cycles}")
        if self.harmonic is not None and not 0 <= 2 * self.harmonic < self.tokamak.planes:
            planes = self.tokamak.planes
            raise ValueError(f"harmonic must be 0 to {(planes - 1) // 2} on {planes} planes, not {self.harmonic}")

    @cached_property
    def solver(self) -> FieldSolver:
        return FieldSolver(self.tokamak, self.ions, self.electrons)


@dataclass(frozen=True, eq=False)
class State:
    """All that the next step depends on. The markers are one rank's, and the fields the whole torus's."""

    steps: int
    ions: Markers
    electrons: Markers | None  # None if they are adiabatic
    potential: Floats
    dn_h: Floats

    @property
    def species(self) -> list[Markers]:
        return [self.ions] if self.electrons is None else [self.ions, self.electrons]


class Simulation:
    """Goes on from a copy of `state`. Under MPI, every rank of `comm` makes the same calls."""

    def __init__(self, model: Model, state: State, migration: Migration = ALL_MIGRATED, comm: Any = None) -> None:
        self.model, self.comm, self._solver = model, comm, model.solver
        self._drivers = Drivers(model.tokamak.kernels, migration)
        self._ion, self._electron = map(model.tokamak.fortran_species, (model.ions, model.electrons))
        self.steps, self.potential, self.dn_h = state.steps, state.potential, state.dn_h
        self.ions = self._drivers.store(state.ions)
        self.electrons = None if state.electrons is None else self._drivers.store(state.electrons)

    @classmethod
    def start(
        cls,
        model: Model,
        ions: Markers,
        electrons: Markers | None = None,
        migration: Migration = ALL_MIGRATED,
        comm: Any = None,
    ) -> "Simulation":
        """From the ions' weights, with h = 0. Each rank gives its own markers, which may lie in any sector."""
        zero = np.zeros((len(model.tokamak.mesh.nodes), model.tokamak.planes))
        run = cls(model, State(0, ions, electrons, zero, zero), migration, comm)
        run.ions = run._drivers.shift(run.ions, comm)
        run.potential = run._solve(run._ion_density(run.ions))
        if run.electrons is not None:
            run.electrons = run._drivers.shift(run.electrons, comm)
            weight = run._solver.adiabatic_weight(run.potential)
            model.tokamak.kernels.make_adiabatic(len(run.electrons), run.electrons, weight)
        return run

    def step(self) -> None:
        model, drivers = self.model, self._drivers
        # Ions that felt the field of the step's start would pump every wave, so a trial finds that of its middle.
        trial = copy.copy(self.ions)
        self._push(trial, self._ion, self.potential, model.dt / 2, 1)
        self._push(self.ions, self._ion, self._solve(self._ion_density(trial) - self.dn_h), model.dt, 1)
        self.ions = drivers.shift(self.ions, self.comm)
        dn_i = self._ion_density(self.ions)
        self.potential = self._solve(dn_i)

        if self.electrons is not None:
            # Electrons never feel their own dn_h, which would make a wave far too fast for this step.
            self._push(self.electrons, self._electron, self.potential, model.dt, model.sub_cycles)
            self.electrons = drivers.shift(self.electrons, self.comm)
            model.tokamak.kernels.clear_deposit()
            drivers.deposit_h(self.electrons, self._solver.adiabatic_weight(self.potential))
            self.dn_h = self._deposited()
            self.potential = self._solve(dn_i - self.dn_h)
        self.steps += 1

    def state(self) -> State:
        """A copy."""
        electrons = None if self.electrons is None else np.array(self.electrons)
        return State(self.steps, np.array(self.ions), electrons, self.potential.copy(), self.dn_h.copy())

    def verify(self, kernel: str) -> list[fortlane.Report]:
        """Compare the ops of "push", "deposit" or "shift" with their originals, on this rank's present markers."""
        model, k, ranks = self.model, self.model.tokamak.kernels, 1 if self.comm is None else self.comm.size
        self._set_field(self.potential)
        k.clear_deposit()
        calls: dict[str, list[tuple[Any, ...]]] = {
            "push": [
                (k.push, self.ions, self._ion, model.dt, 1),
                (k.push, self.electrons, self._electron, model.dt, model.sub_cycles),
            ],
            "deposit": [
                (k.deposit, self.ions),
                (k.deposit_h, self.electrons, self._solver.adiabatic_weight(self.potential)),
            ],
            "shift": [(k.find_sector, self.ions, ranks)],
        }
        return [fortlane.verify(*call) for call in calls[kernel] if call[1] is not None]

    def _set_field(self, potential: Floats) -> None:
        """Nothing screens the zonal part, so it is so large that the mesh's error in it would make the weights grow."""
        self.model.tokamak.set_potential(potential, self._solver.zonal(potential))

    def _push(self, markers: Any, species: Any, potential: Floats, dt: float, cycles: int) -> None:
        self._set_field(potential)
        self._drivers.push(markers, species, dt, cycles)

    def _ion_density(self, ions: Any) -> Floats:
        """Their charge, over e."""
        self.model.tokamak.kernels.clear_deposit()
        self._drivers.deposit(ions)
        return np.asarray(self.model.ions.charge / elementary_charge * self._deposited())

    def _deposited(self) -> Floats:
        density, harmonic = global_sum(self.model.tokamak.density(), self.comm), self.model.harmonic
        if harmonic is None:
            return density
        spectrum = np.fft.rfft(density)
        return np.fft.irfft(spectrum * (np.arange(spectrum.shape[1]) == harmonic), density.shape[1])

    def _solve(self, density: Floats) -> Floats:
        return self._solver.solve(density, self.comm)
