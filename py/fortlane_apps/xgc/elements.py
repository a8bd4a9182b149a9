"""Linear finite elements on one poloidal plane, with the weight R."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import splu

from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.tokamak import Tokamak


class Helmholtz:
    """`-(1/R) div(R diffusion grad u) + screening u = f`, with u given on the wall. It is factored once.

    `diffusion` has a value for each triangle, and `screening` for each node. The mass is lumped into the nodes'
    volumes, so that a deposited density is the right-hand side as it stands.
    """

    def __init__(self, tokamak: Tokamak, diffusion: Floats | float, screening: Floats | float) -> None:
        grid, mesh = tokamak.kernels.modules.grid_module.grid, tokamak.mesh
        two = grid.mapping[:, :2].T
        gradients = np.concatenate([two, -two.sum(axis=1, keepdims=True)], axis=1)  # [triangle, corner, R or Z]
        weights = grid.delta_phi * grid.area * mesh.centroids[:, 0] * diffusion
        local = np.einsum("t,tix,tjx->tij", weights, gradients, gradients)
        self._volumes, self._wall = tokamak.node_volumes, mesh.on_wall
        matrix = (coo_array((local.ravel(), mesh.node_pairs)) + diags_array(self._volumes * screening)).tocsr()
        rows = matrix[~self._wall]
        self._to_wall = rows[:, self._wall]
        self._factors = splu(rows[:, ~self._wall].tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)

    def solve(self, f: Floats, wall: ArrayLike = 0.0) -> Floats:
        """f and the answer are [node, any]. `wall` broadcasts to that, and counts only on the wall's nodes."""
        u = np.array(np.broadcast_to(wall, f.shape), dtype=float)
        load = (self._volumes[:, None] * f)[~self._wall] - self._to_wall @ u[self._wall]
        u[~self._wall] = self._factors.solve(load)
        return u
