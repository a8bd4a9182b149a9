"""Meshes that need no file."""

from itertools import permutations

import numpy as np

from fortlane_apps.fem.mesh import Array, Mesh

JITTER = 0.15  # of a cube's side; too little to turn a tetrahedron inside out
AXLE_VOLUME = 6 * 0.5**2 + 2 * 0.5 * (2**2 - 0.5**2)


def voxel_mesh(filled: Array, side: float) -> Mesh:
    """Six tetrahedra in each cube that is true in `filled[x, y, z]`. Inner nodes are shifted, so no two are alike."""
    steps = np.eye(3, dtype=int)
    paths = np.array([np.cumsum([[0, 0, 0], *steps[list(order)]], axis=0) for order in permutations(range(3))])
    corners = (np.argwhere(filled)[:, None, None] + paths).reshape(-1, 3)
    shape = tuple(extent + 1 for extent in filled.shape)
    numbers, tets = np.unique(np.ravel_multi_index(tuple(corners.T), shape), return_inverse=True)
    points = np.stack(np.unravel_index(numbers, shape), axis=1).astype(float)
    is_inner = np.bincount(tets) == 24
    points[is_inner] += np.random.default_rng(0).uniform(-JITTER, JITTER, (is_inner.sum(), 3))
    return Mesh(side * points, tets.reshape(-1, 4))


def generate_mesh(fineness: int = 3) -> Mesh:
    """A square axle along x with two square wheels, so that its layers are uneven. It has 2,016 fineness^3 elements."""
    filled = np.zeros((24, 8, 8), bool)
    filled[:, 3:5, 3:5] = filled[5:7] = filled[17:19] = True
    return voxel_mesh(np.kron(filled, np.ones((fineness,) * 3, bool)), 0.25 / fineness)
