"""The plasma column and its grid. Lengths are in rho_s, times in 1/Omega_i, and m = e = B = Te = 1."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mode = tuple[int, int]
"""(m, n) stands for exp i (m theta + 2 pi n z / length), and for its conjugate."""

GUARDS = 2  # a cell's splines reach this many coefficients past its own
MAX_POINTS = 16  # as in types.f90
MAX_COEFFICIENTS = 2**26


@dataclass(frozen=True)
class Plasma:
    """The background: n = 1/(1 + kappa_n r**2/2) and Ti = ti/(1 + kappa_t r**2/2).

    If `flat`, both keep their values on the axis, but the weights feel n'/n = -kappa_n r and Ti'/Ti = -kappa_t r.
    That has a dispersion relation, and is for linear runs: in a nonlinear one it would not conserve particles.
    """

    ti: float = 1.0
    kappa_n: float = 0.0
    kappa_t: float = 1 / 200
    flat: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.ti < math.inf and 0 <= self.kappa_n < math.inf and 0 <= self.kappa_t < math.inf):
            raise ValueError(f"ti must be positive, and the profiles must not rise, unlike those of {self}.")

    def density(self, r: Floats) -> Floats:
        return self._profile(r, self.kappa_n)

    def temperature(self, r: Floats) -> Floats:
        return self.ti * self._profile(r, self.kappa_t)

    def _profile(self, r: Floats, kappa: float) -> Floats:
        return np.ones_like(r) if self.flat else 1 / (1 + kappa * r**2 / 2)


@dataclass(frozen=True)
class Cylinder:
    """It is periodic in z, with `nr` x `ntheta` x `nz` cells. One point on the gyro-ring means no gyro-average."""

    radius: float = 20.0
    length: float = 1000 * math.pi
    nr: int = 16
    ntheta: int = 32
    nz: int = 8
    points: int = 4

    def __post_init__(self) -> None:
        if not (0 < self.radius < math.inf and 0 < self.length < math.inf):
            raise ValueError(f"the radius and the length must be positive, not {self.radius} and {self.length}.")
        if min(self.cells) < GUARDS or math.prod(self.cells) > MAX_COEFFICIENTS:
            raise ValueError(f"a grid needs {GUARDS} cells each way, and {MAX_COEFFICIENTS:,} at most: {self.cells}.")
        if not 1 <= self.points <= MAX_POINTS:
            raise ValueError(f"a gyro-ring has 1 to {MAX_POINTS} points, not {self.points}.")

    @property
    def cells(self) -> tuple[int, int, int]:
        return self.nr, self.ntheta, self.nz

    @property
    def volume(self) -> float:
        return math.pi * self.radius**2 * self.length

    @property
    def ring(self) -> Floats:
        """Rows of (x, y), for a radius of 1."""
        angles = 2 * np.pi * np.arange(self.points) / self.points
        return np.column_stack([np.cos(angles), np.sin(angles)]) if self.points > 1 else np.zeros((1, 2))
