"""Particle species and their background profiles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.constants import electron_mass, elementary_charge

DEUTERON_MASS = 3.3435838e-27


@dataclass(frozen=True)
class Species:
    """Electrons by default. A profile is (on the axis, at the edge), and is linear in the normalised flux."""

    mass: float = electron_mass
    charge: float = -elementary_charge
    density: tuple[float, float] = (4e19, 1e19)
    temperature_ev: tuple[float, float] = (1000.0, 300.0)

    def density_at(self, psin: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(np.interp(psin, (0, 1), self.density))

    def temperature_at(self, psin: NDArray[np.float64]) -> NDArray[np.float64]:
        """In electronvolts."""
        return np.asarray(np.interp(psin, (0, 1), self.temperature_ev))


ELECTRONS, DEUTERONS = Species(), Species(DEUTERON_MASS, elementary_charge)
