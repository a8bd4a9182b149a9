"""Single guiding-centre orbits, traced by the push kernel."""

import math
import operator
import os
import threading
from functools import cache

import numpy as np
from scipy.constants import electron_volt

from fortlane import Kernels
from fortlane_apps.xgc.eqdsk import read_eqdsk
from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.mesh import rectangle_mesh
from fortlane_apps.xgc.species import Species
from fortlane_apps.xgc.tokamak import Tokamak, load_kernels

_TABLES_IN_USE = threading.Lock()


def trace_orbit(
    eqdsk: str | os.PathLike[str],
    mass: float,
    charge: float,
    energy_ev: float,
    pitch: float,
    r: float,
    z: float,
    dt: float,
    steps: int,
) -> Floats:
    """Trace a guiding centre from (r, z) at phi = 0, with no electric field, in SI units.

    `pitch` is the parallel speed over the speed. Returns `steps + 1` rows of R, Z, unwrapped phi and parallel speed.
    Raises ValueError if the orbit leaves the file's grid.
    """
    for name, value, valid, wanted in (
        ("mass", mass, mass > 0, "positive, in kilograms"),
        ("charge", charge, charge != 0, "non-zero, in coulombs"),
        ("energy_ev", energy_ev, energy_ev >= 0, "zero or more"),
        ("pitch", pitch, abs(pitch) <= 1, "between -1 and 1"),
        ("r", r, r > 0, "positive, in metres"),
        ("dt", dt, True, "finite"),
        ("steps", steps, operator.index(steps) >= 0, "zero or more"),
    ):
        if not (valid and math.isfinite(value)):
            raise ValueError(f"{name} must be {wanted}, not {value}")
    equilibrium = read_eqdsk(eqdsk)
    (left, bottom), (right, top) = equilibrium.grid_box
    grid = f"the grid of {equilibrium.name} (R = {left:g} to {right:g}, Z = {bottom:g} to {top:g} m)"
    if not equilibrium.covers(np.array([r, z])):
        raise ValueError(f"the start ({r}, {z}) is outside {grid}")

    with _TABLES_IN_USE:
        tokamak = Tokamak(_private_kernels(), equilibrium, rectangle_mesh(equilibrium.grid_box), planes=1)
        path = follow_marker(tokamak, Species(mass, charge), energy_ev, pitch, r, z, dt, steps)
    if len(path) <= steps:
        raise ValueError(
            f"the orbit leaves {grid} in step {len(path)}, from ({path[-1, 0]:.4f}, {path[-1, 1]:.4f}). "
            f"Ask for at most {len(path) - 1} steps, or a smaller dt."
        )
    return path[:, :4].copy()


def follow_marker(
    tokamak: Tokamak, species: Species, energy_ev: float, pitch: float, r: float, z: float, dt: float, steps: int
) -> Floats:
    """Rows of R, Z, phi, parallel speed and weight in the tokamak's fields, for as long as the mesh holds the orbit."""
    energy = energy_ev * electron_volt
    mu = energy * (1 - pitch**2) / np.linalg.norm(tokamak.field([r, z])[0])
    path = np.zeros((steps + 1, 5))
    path[0, :4] = r, z, 0, pitch * math.sqrt(2 * energy / species.mass)
    taken = tokamak.kernels.trace_marker(tokamak.fortran_species(species), mu, dt, steps, path.T)
    return path[: taken + 1]


@cache
def _private_kernels() -> Kernels:
    """One load serves every call, since each call fills all of its tables anew."""
    return load_kernels()
