"""A tokamak with circular, concentric flux surfaces, for which there is theory."""

import numpy as np

from fortlane_apps.xgc.equilibrium import Equilibrium


def circular_equilibrium(major_radius: float, minor_radius: float, field: float, q: float) -> Equilibrium:
    """The safety factor is q on every surface, and `field` is the toroidal field on the axis."""
    offsets = np.linspace(-1.1, 1.1, 65) * minor_radius
    f = field * major_radius
    psi = f / q * (major_radius - np.sqrt(major_radius**2 - offsets[:, None] ** 2 - offsets**2))
    edge = float(f / q * (major_radius - np.sqrt(major_radius**2 - minor_radius**2)))
    axis = np.array([major_radius, 0.0])
    return Equilibrium("circular", major_radius + offsets, offsets, psi, np.full(4, f), 0.0, edge, axis)
