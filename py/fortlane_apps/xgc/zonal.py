"""The zonal flow of Rosenbluth and Hinton: a radial field rings as a geodesic acoustic mode, and leaves a residual."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.constants import electron_volt, elementary_charge
from scipy.optimize import curve_fit
from scipy.special import j0

from fortlane import Kernels
from fortlane_apps.xgc.circular import circular_equilibrium
from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.markers import load_maxwellian, share_of
from fortlane_apps.xgc.mesh import generate_mesh
from fortlane_apps.xgc.migration import Migration
from fortlane_apps.xgc.simulation import ALL_MIGRATED, Model, Simulation
from fortlane_apps.xgc.species import DEUTERON_MASS, Species
from fortlane_apps.xgc.tokamak import Tokamak

# Lengths are over the major radius R0, and times over R0/v, with v = sqrt(T/m).
Q, MINOR_RADIUS, GYRO_RADIUS, RINGS = 1.4, 0.36, 0.004, 24
MARKERS, STEPS, DT, FIT_AFTER = 100_000, 300, 0.1, 3.0
# Each is theory's value and how far a run may lie from it: Sugama and Watanabe's, and Xiao and Catto's.
FREQUENCY, RESIDUAL = (2.74, 0.07 * 2.74), (0.10, 0.03)

MAJOR_RADIUS = 1.7  # in metres; no result depends on it, or on these profiles
ELECTRONS = Species(density=(1e19, 1e19), temperature_ev=(1000.0, 1000.0))
IONS = replace(ELECTRONS, mass=DEUTERON_MASS, charge=elementary_charge)


@dataclass(frozen=True, eq=False)
class ZonalFlow:
    """E_r at half the minor radius over its first value, and the fit of a damped wave to it."""

    times: Floats
    field: Floats

    def fit(self) -> tuple[float, float, Floats]:
        """The frequency, the residual, and the fitted curve at `times`."""
        late = self.times > FIT_AFTER
        times, field = self.times[late], self.field[late]
        # The guess comes from the signal's own spectrum, so that the fit cannot lean on the theory.
        spectrum = np.abs(np.fft.rfft(field - field.mean(), 16 * len(field)))
        guess = field.mean(), field.std(), 0.0, 0.0, 2 * np.pi * np.fft.rfftfreq(16 * len(field), DT)[spectrum.argmax()]
        best = curve_fit(_damped_wave, times, field, guess)[0]
        return abs(float(best[-1])), float(best[0]), _damped_wave(self.times, *best)


def zonal_flow(
    kernels: Kernels,
    markers: int = MARKERS,
    steps: int = STEPS,
    migration: Migration = ALL_MIGRATED,
    comm: Any = None,
    step_done: Callable[[], object] = lambda: None,
) -> ZonalFlow:
    """Run it with ions on one plane, and adiabatic electrons. It fills the tables of `kernels` anew."""
    speed, a = np.sqrt(IONS.temperature_ev[0] * electron_volt / IONS.mass), MINOR_RADIUS * MAJOR_RADIUS
    b0 = IONS.mass * speed / (IONS.charge * GYRO_RADIUS * MAJOR_RADIUS)
    equilibrium = circular_equilibrium(MAJOR_RADIUS, a, b0, Q)
    tokamak = Tokamak(kernels, equilibrium, generate_mesh(equilibrium, RINGS), planes=1, mirror=True)
    model = Model(tokamak, IONS, ELECTRONS, DT * MAJOR_RADIUS / speed)

    ions = share_of(load_maxwellian(tokamak, IONS, markers, edge=1.0), comm)
    ions["ph"][:, 4] = 1e-6 * j0(3.8317 * np.linalg.norm(ions["ph"][:, :2] - equilibrium.axis, axis=1) / a)
    run = Simulation.start(model, ions, None, migration, comm)

    either_side = equilibrium.axis + np.outer([0.5 - 1 / RINGS, 0.5 + 1 / RINGS], [a, 0])
    rho = np.sqrt(equilibrium.normalised_flux(either_side))

    def drop() -> float:
        inner, outer = np.interp(rho, model.solver.surfaces, model.solver.surface_means(run.potential))
        return float(inner - outer)

    drops = [drop()]
    for _ in range(steps):
        run.step()
        drops.append(drop())
        step_done()
    return ZonalFlow(DT * np.arange(steps + 1, dtype=np.float64), np.array(drops) / drops[0])


def _damped_wave(t: Floats, residual: float, cosine: float, sine: float, damping: float, frequency: float) -> Floats:
    return np.asarray(residual + np.exp(-damping * t) * (cosine * np.cos(frequency * t) + sine * np.sin(frequency * t)))
