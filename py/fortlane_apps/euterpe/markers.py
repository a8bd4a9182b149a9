"""The load: a Maxwellian, uniform in volume, from a Halton sequence."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

import fortlane
from fortlane_apps.euterpe.cylinder import Cylinder, Floats, Plasma

Perturbation = Callable[[Floats, Floats, Floats], Floats]
"""The first weights, from r, theta and z."""


def load_markers(
    kernels: fortlane.Kernels, cylinder: Cylinder, plasma: Plasma, ids: range, weight: Perturbation
) -> Any:
    """The markers with these numbers, from 0. Each is the same however the numbers are shared out.

    They come in pairs, a quarter of the length apart, so that no noise couples a wave of odd n to its conjugate.
    """
    numbers = np.arange(ids.start, ids.stop)
    pairs, first = numbers // 2, ids.start // 2
    sequence = qmc.Halton(5, scramble=False).fast_forward(1 + first)  # its first point is a corner
    parallel, area, energy, poloidal, axial = sequence.random(len(ids) // 2 + 1)[pairs - first].T
    r, theta = cylinder.radius * np.sqrt(area), 2 * np.pi * poloidal
    z = cylinder.length * ((axial + numbers % 2 / 4) % 1)
    ti = plasma.temperature(r)
    u = np.sqrt(ti) * ndtri(parallel)
    markers = kernels.ion(len(ids))
    markers["ph"] = np.column_stack([r * np.cos(theta), r * np.sin(theta), z, u, weight(r, theta, z)])
    markers["vperp"] = np.sqrt(-2 * ti * np.log(energy))
    markers["density"], markers["id"] = plasma.density(r), numbers
    return markers
