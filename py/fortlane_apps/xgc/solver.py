"""The field solve: `-div(m_i n/(e B^2) grad Phi) + (e n/Te)(Phi - <Phi>) = dn`, with Phi = 0 on the wall."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.constants import elementary_charge
from scipy.interpolate import BSpline
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array, diags_array

from fortlane_apps.common import InputError, global_sum
from fortlane_apps.xgc.elements import Helmholtz
from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.species import Species
from fortlane_apps.xgc.tokamak import Tokamak

# Surfaces that are closer than this in rho are one ring of the mesh, whose nodes differ by rounding.
SAME_SURFACE = 2e-3


class FieldSolver:
    """Nodal values are [node, plane]. `surfaces` holds rho, the root of the normalised flux, where means are taken.

    <Phi> is the flux function nearest to Phi that is linear in rho between those surfaces. On a mesh whose rings are
    flux surfaces, that is each ring's mean by volume. On any other, means over bins would leave steps in
    Phi - <Phi> that outweigh the polarisation term.
    """

    def __init__(self, tokamak: Tokamak, ions: Species, electrons: Species) -> None:
        mesh = tokamak.mesh
        b, centroid_psin = tokamak.field(mesh.centroids)
        psin = tokamak.node_flux
        rho, closed = np.sqrt(psin), (psin < 1) & ~mesh.on_wall
        self.surfaces = _choose_surfaces(rho[closed])
        if len(self.surfaces) < 2:
            cause = f"too few of the mesh's inner nodes lie in the plasma of {tokamak.equilibrium.name} to solve on."
            raise InputError(mesh.name, None, cause, "Use a finer mesh of the same machine, or let one be generated.")

        # Where all surfaces are closed, the wall is the last of them.
        self._wall = [rho.max()] if (closed | mesh.on_wall).all() and rho.max() > self.surfaces[-1] else []
        self._temperature = electrons.temperature_at(psin)[:, None]
        screening = electrons.density_at(psin) / self._temperature[:, 0]
        polarisation = ions.mass * ions.density_at(centroid_psin) / (elementary_charge * (b * b).sum(axis=1))
        self._plane = Helmholtz(tokamak, polarisation, screening)

        knots = np.pad(self.surfaces, 1, mode="edge")
        self._hats = csr_array(diags_array(1.0 * closed) @ BSpline.design_matrix(rho, knots, 1, extrapolate=True))
        self._moments = self._hats.T @ diags_array(tokamak.node_volumes * screening)
        gram = (self._moments @ self._hats).toarray()
        self._gram = cho_factor(gram)
        # The term in <Phi> has the rank of the surfaces, so one factorisation and a Schur complement serve all planes.
        self._responses = self._plane.solve(screening[:, None] * self._hats.toarray())
        self._schur = cho_factor(gram - self._moments @ self._responses)

    def solve(self, density: Floats, comm: Any = None) -> Floats:
        """The potential in volts, from the charge over e. The ranks share the planes, and each gets them all."""
        mine = slice(None) if comm is None else slice(comm.rank, None, comm.size)
        potential = np.zeros(density.shape)
        potential[:, mine] = self._plane.solve(density[:, mine])
        potential = global_sum(potential, comm)
        means = cho_solve(self._schur, self._moments @ potential.mean(axis=1))
        return np.asarray(potential + (self._responses @ means)[:, None])

    def surface_means(self, potential: Floats) -> Floats:
        """<Phi> on each of `surfaces`."""
        return np.asarray(cho_solve(self._gram, self._moments @ potential.mean(axis=1)))

    def zonal(self, potential: Floats) -> Callable[[Floats], Floats]:
        """<Phi> as a function of the normalised flux. Past the last surface it is level, or 0 on the wall."""
        rho, means = [*self.surfaces, *self._wall], np.pad(self.surface_means(potential), (0, len(self._wall)))
        return lambda psin: np.interp(np.sqrt(psin), rho, means)

    def adiabatic_weight(self, potential: Floats) -> Floats:
        """e (Phi - <Phi>)/Te, where <Phi> is zero on open surfaces."""
        return np.asarray((potential - (self._hats @ self.surface_means(potential))[:, None]) / self._temperature)


def _choose_surfaces(rho: Floats) -> Floats:
    """About a node apart. Ring j of an even mesh has 6 j nodes, and the one of rank 3 j^2 is in its middle."""
    surfaces: list[float] = []
    for value in np.sort(rho)[3 * np.arange(np.sqrt(len(rho) / 3), dtype=int) ** 2]:
        if not surfaces or value > surfaces[-1] + SAME_SURFACE:
            surfaces.append(value)
    return np.array(surfaces)
