"""Measure the frequency of the ion-temperature-gradient mode in a linear run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Integral

import numpy as np
from scipy.linalg import hankel
from scipy.special import jv

import fortlane
from fortlane_apps.common import load_application
from fortlane_apps.euterpe.cylinder import Cylinder, Floats, Plasma
from fortlane_apps.euterpe.ranks import Ranks
from fortlane_apps.euterpe.simulation import Execution, Simulation
from fortlane_apps.euterpe.splines import axes
from fortlane_apps.euterpe.theory import itg_root, radial_wavenumber

MARKERS, STEPS, MOST_STEPS = 65_536, 100, 200
MAX_M = 32
TOLERANCE = 0.05  # of a measured frequency, relative to the size of the dispersion relation's root
SLOW = 0.2, 100  # after more decay than this noise takes over, and after more growth the other roots do not matter


@dataclass(frozen=True)
class Wave:
    """J_m(kp r) exp i (m theta + k z) in a cylinder of one wavelength, with cells and a time step to suit it."""

    m: int
    k: float
    plasma: Plasma = Plasma(flat=True)  # noqa: RUF009
    points: int = 4

    def __post_init__(self) -> None:
        if not isinstance(self.m, Integral) or not 1 <= abs(self.m) <= MAX_M:
            raise ValueError(f"m must be a whole number of size 1 to {MAX_M}, not {self.m!r}.")
        if not 0 < abs(self.k) < math.inf:
            raise ValueError(f"k must be finite and not zero, since the cylinder's length is 2 pi / k. It is {self.k}.")

    @property
    def cylinder(self) -> Cylinder:
        nr, ntheta = max(16, 2 * abs(self.m)), max(32, 8 * abs(self.m))
        return Cylinder(length=2 * math.pi / abs(self.k), nr=nr, ntheta=ntheta, points=self.points)

    @property
    def dt(self) -> float:
        """A small part of the time in which an ion crosses the wave, or in which a strong drive turns it."""
        transit, drive = abs(self.k) * math.sqrt(self.plasma.ti), abs(self.m * self.plasma.kappa_t)
        return 0.08 / max(transit, (transit**2 * drive / 10) ** (1 / 3), abs(self.m * self.plasma.kappa_n) / 4)

    def profile(self, r: Floats) -> Floats:
        return np.asarray(jv(abs(self.m), radial_wavenumber(self.m, self.cylinder.radius) * r))

    def shape(self, r: Floats, theta: Floats, z: Floats) -> Floats:
        return self.profile(r) * np.cos(self.m * theta + self.k * z)

    def linear_run(
        self,
        kernels: fortlane.Kernels,
        count: int = MARKERS,
        ranks: Ranks | None = None,
        execution: Execution | None = None,
    ) -> Simulation:
        """Its weights start with the wave's shape, and its filter keeps this wave alone."""
        modes = [(self.m, 1 if self.k > 0 else -1)]
        return Simulation(
            kernels, self.cylinder, self.plasma, count, self.shape, modes=modes, ranks=ranks, execution=execution
        )

    def amplitudes(self, run: Simulation) -> Iterator[complex]:
        """Step the run, and give the wave's part in the potential before each step. A slow wave takes more steps."""
        r, theta, z = axes(run.cylinder)
        radial = self.profile(r.nodes)
        moments = (
            r.moments(r.nodes * radial) / (r.weights @ (r.nodes * radial**2)),
            theta.moments(np.exp(-1j * self.m * theta.nodes)) / np.pi,
            z.moments(np.exp(-1j * self.k * z.nodes)) / run.cylinder.length,
        )
        sizes: list[float] = []
        while len(sizes) < STEPS or (len(sizes) < MOST_STEPS and SLOW[0] < sizes[-1] / sizes[0] < SLOW[1]):
            amplitude = complex(np.einsum("ijk,i,j,k", run.step(self.dt).potential, *moments))
            sizes.append(abs(amplitude))
            yield amplitude


def fit_frequency(amplitudes: Sequence[complex], dt: float, order: int = 3) -> complex:
    """The omega of the strongest exp(-i omega t) in the second half, by the matrix pencil method.

    A fit of several terms takes no bias from the roots that have not yet died away.
    """
    signal = np.asarray(amplitudes[len(amplitudes) // 2 :])
    middle = len(signal) // 2
    basis = np.linalg.svd(hankel(signal[:middle], signal[middle - 1 :]))[0][:, :order]
    factors = np.linalg.eigvals(np.linalg.lstsq(basis[:-1], basis[1:])[0])
    terms = factors ** np.arange(len(signal))[:, None]
    terms /= np.linalg.norm(terms, axis=0)
    return complex(1j * np.log(factors[np.abs(np.linalg.lstsq(terms, signal)[0]).argmax()]) / dt)


@cache
def _kernels() -> fortlane.Kernels:
    """They have no state of their own, so all runs can share them."""
    return load_application("euterpe")


def itg_frequency(m: int, k: float, *, markers: int = MARKERS) -> complex:
    """The complex frequency that a linear run measures, in the cylinder of radius 20 and length 2 pi / k.

    The ions have Ti = Te, n' = 0 and Ti'/Ti = -r/200. The mode goes as exp i (m theta + k z - omega t).
    Raises ValueError if the run misses the root of the dispersion relation by more than TOLERANCE.
    """
    wave = Wave(m, k)
    found = fit_frequency(list(wave.amplitudes(wave.linear_run(_kernels(), markers))), wave.dt)
    root = itg_root(m, k, wave.plasma, wave.cylinder.radius)
    if not (error := abs(found - root) / abs(root)) <= TOLERANCE:
        is_damped = root.imag < -1e-6 * abs(root)
        cause = "a damped mode sinks into their noise" if is_damped else "the wall disturbs a mode with this drive"
        raise ValueError(
            f"the run for m = {m} and k = {k} has not converged: it measures {found:.4g}, which is {error:.0%} off the "
            f"dispersion relation's {root:.4g}. Either {markers} markers are too few, or {cause}. "
            "Give more markers, or take itg_root."
        )
    return found
