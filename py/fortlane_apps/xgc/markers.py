"""Loading markers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.constants import electron_volt
from scipy.special import ndtri
from scipy.stats import qmc

from fortlane import Kernels
from fortlane_apps.common import InputError
from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.species import Species
from fortlane_apps.xgc.tokamak import Tokamak

Markers = NDArray[np.void]

BATCH = 1 << 15


def empty_markers(kernels: Kernels, count: int) -> Markers:
    """Zeroed markers with the ids 1 to `count`, laid out as Fortran's `ptl_type`."""
    markers: Markers = np.zeros(count, kernels.types.ptl_type.dtype)
    markers["gid"] = np.arange(1, count + 1)
    return markers


def load_maxwellian(tokamak: Tokamak, species: Species, count: int, edge: float = 0.95) -> Markers:
    """A local Maxwellian with zero weights, spread evenly over the meshed volume within the normalised flux `edge`."""
    draws, volume = _fill_volume(tokamak, count, edge)
    b, psin = tokamak.field(draws[:, :2])
    temperature = species.temperature_at(psin) * electron_volt
    markers = empty_markers(tokamak.kernels, count)
    markers["ph"][:, :2] = draws[:, :2]
    markers["ph"][:, 2] = 2 * np.pi * draws[:, 2]
    markers["ph"][:, 3] = np.sqrt(temperature / species.mass) * ndtri(draws[:, 3])
    markers["mu"] = -temperature * np.log1p(-draws[:, 4]) / np.linalg.norm(b, axis=1)
    markers["share"] = species.density_at(psin) * volume / count
    return markers


def share_of(markers: Markers, comm: Any) -> Markers:
    """This rank's part of markers that every rank has loaded alike."""
    return markers if comm is None else markers[comm.rank :: comm.size].copy()


def _fill_volume(tokamak: Tokamak, count: int, edge: float) -> tuple[Floats, float]:
    """Rows of R, Z and three uniform numbers from a Halton sequence, and the volume that they fill."""
    (left, bottom), (right, top) = tokamak.equilibrium.core_box
    halton = qmc.Halton(5, scramble=False).fast_forward(1)
    batches: list[Floats] = []
    while sum(map(len, batches)) < count:
        draws = halton.random(BATCH)
        # The volume element is R dR, so R squared is what must be uniform.
        draws[:, 0] = np.sqrt(left**2 + (right**2 - left**2) * draws[:, 0])
        draws[:, 1] = bottom + (top - bottom) * draws[:, 1]
        kept = (tokamak.field(draws[:, :2])[1] < edge) & (tokamak.search(draws[:, :2])[0] >= 0)
        if not kept.any():
            cause = f"the mesh does not overlap the plasma of {tokamak.equilibrium.name}."
            raise InputError(tokamak.mesh.name, None, cause, "Use a mesh of the same machine, or let one be generated.")
        batches.append(draws[kept])
    accepted = np.concatenate(batches)
    box_volume = np.pi * (right**2 - left**2) * (top - bottom)
    return accepted[:count], box_volume * len(accepted) / (len(batches) * BATCH)
