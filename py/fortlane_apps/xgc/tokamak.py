"""The Fortran side of a run: its kernels, and the tables that they read."""

from collections.abc import Callable
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.constants import electron_volt

import fortlane
from fortlane_apps.common import InputError, load_application
from fortlane_apps.xgc.equilibrium import Equilibrium, Floats
from fortlane_apps.xgc.mesh import Mesh
from fortlane_apps.xgc.species import Species

# For each load, a token of the Tokamak whose tables it holds.
_HELD: WeakKeyDictionary[fortlane.Kernels, object] = WeakKeyDictionary()


def load_kernels(**options: Any) -> fortlane.Kernels:
    """Build or fetch the xgc kernels, with Fortran state of their own. The options are those of `fortlane.load`."""
    return load_application("xgc", **options)


class Tokamak:
    """Fills the tables of `kernels`, in place of what they held. The potential starts at zero.

    One plane means axisymmetry. Points are rows of (R, Z), and nodal values are indexed [node, plane].
    With `mirror`, a marker that leaves the mesh is not flagged, but put back at -Z.
    """

    def __init__(
        self, kernels: fortlane.Kernels, equilibrium: Equilibrium, mesh: Mesh, planes: int, mirror: bool = False
    ) -> None:
        if planes < 1:
            raise ValueError(f"planes must be at least 1, not {planes}")
        _check_fit(equilibrium, mesh)
        flux = equilibrium.normalised_flux
        if mirror and not np.allclose(flux(mesh.nodes), flux(mesh.nodes * (1, -1)), atol=1e-6):
            raise ValueError(f"mirror needs flux surfaces that are symmetric in Z, unlike those of {equilibrium.name}")
        self._token = _HELD[kernels] = object()
        self.kernels, self.equilibrium, self.mesh = kernels, equilibrium, mesh
        self.planes, self.mirror = planes, mirror
        psi, f = equilibrium.psi_coefficients(), equilibrium.f_coefficients()
        boxes = equilibrium.grid_box.ravel(), equilibrium.core_box.ravel()
        kernels.setup_equilibrium(
            *psi.shape[2:], f.shape[1], psi, f, *boxes, equilibrium.psi_axis, equilibrium.psi_edge
        )
        kernels.setup_grid(len(mesh.nodes), len(mesh.triangles), planes, mesh.nodes.T, mesh.triangles.T + 1, mirror)
        self.set_potential(0.0)
        kernels.clear_deposit()

    @property
    def node_volumes(self) -> Floats:
        """Each node's volume on one plane."""
        return np.array(self.kernels.modules.grid_module.grid.node_vol)

    @cached_property
    def node_flux(self) -> Floats:
        """Each node's normalised flux."""
        return np.maximum(self.field(self.mesh.nodes)[1], 0)

    def set_potential(self, volts: ArrayLike, zonal: Callable[[Floats], Floats] | None = None) -> None:
        """Set the electric field from a potential that broadcasts to [node, plane].

        `zonal` gives a part of that potential as a function of the normalised flux. This part bypasses the mesh.
        """
        if _HELD[self.kernels] is not self._token:
            raise ValueError("a later Tokamak has filled the tables of these kernels. Give each its own load_kernels()")
        shape = len(self.mesh.nodes), self.planes
        nodal = np.broadcast_to(np.asarray(volts, dtype=float), shape)
        self.kernels.set_potential(*shape, nodal - zonal(self.node_flux)[:, None] if zonal else nodal)
        if zonal:
            self.kernels.set_zonal_potential(zonal(np.linspace(0, 1, self.kernels.modules.efield_module.nflux + 1)))

    def density(self) -> Floats:
        """What has been deposited since `kernels.clear_deposit()`, in particles per cubic metre."""
        return np.asarray(self.kernels.modules.deposit_module.deposited / self.node_volumes[:, None])

    def field(self, points: ArrayLike) -> tuple[Floats, Floats]:
        """Rows of (B_R, B_phi, B_Z), and the normalised flux, which is 1 everywhere outside the plasma."""
        x = np.asarray(points, dtype=float).reshape(-1, 2)
        b, psin = np.empty((len(x), 3)), np.empty(len(x))
        self.kernels.sample_field(len(x), x.T, b.T, psin)
        return b, psin

    def search(self, points: ArrayLike, guess: ArrayLike = -1) -> tuple[NDArray[np.int32], Floats]:
        """Each point's triangle (-1 outside the mesh) and barycentric weights. `guess` is tried first."""
        x = np.asarray(points, dtype=float).reshape(-1, 2)
        triangles, weights = np.full(len(x), np.add(guess, 1), dtype=np.int32), np.empty((len(x), 3))
        self.kernels.search_points(len(x), x.T, triangles, weights.T)
        return triangles - 1, weights

    def fortran_species(self, species: Species) -> Any:
        """The `species_type` that the push takes."""
        sp = self.kernels.types.species_type()
        sp.mass, sp.charge = species.mass, species.charge
        sp.den_axis, sp.den_edge = species.density
        sp.temp_axis, sp.temp_edge = (value * electron_volt for value in species.temperature_ev)
        return sp


def _check_fit(equilibrium: Equilibrium, mesh: Mesh) -> None:
    outside = ~equilibrium.covers(mesh.nodes)
    if outside.any():
        (left, bottom), (right, top) = equilibrium.grid_box
        r, z = mesh.nodes[outside.argmax()]
        cause = (
            f"the node at ({r:.3f}, {z:.3f}) is outside the grid of {equilibrium.name}, "
            f"which spans R = {left:.3f} to {right:.3f} and Z = {bottom:.3f} to {top:.3f} m."
        )
        raise InputError(mesh.name, None, cause, "Use a mesh of the same machine, in metres, or let one be generated.")
