"""A mesh of tetrahedra, with its layers and its surface."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csgraph, csr_array

Array = NDArray[Any]
NEAR = 1e-6  # a node this close to the least or greatest x lies on that end
MAX_COUNT = 2**31 // 4  # the kernels count in default integers
FLAT = 1e-14  # of the product of three edges: a volume that rounding could have made
FACES = [[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]]


class Mesh:
    """`points` is (nodes, 3). `tets` is (elements, 4), counted from 0, in either orientation. Both are copied."""

    def __init__(self, points: ArrayLike, tets: ArrayLike) -> None:
        points, tets = np.asarray(points), np.asarray(tets)
        if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "fiu":
            raise ValueError(f"points must be real, with the shape (nodes, 3), not {points.dtype} {points.shape}.")
        if tets.ndim != 2 or tets.shape[1] != 4 or tets.dtype.kind not in "iu":
            raise ValueError(f"tets must be integers, with the shape (elements, 4), not {tets.dtype} {tets.shape}.")
        if not 0 < len(tets) < MAX_COUNT or len(points) >= MAX_COUNT:
            raise ValueError(f"a mesh has at least one tetrahedron, and fewer than {MAX_COUNT:,} of them or of nodes.")
        if (outside := np.argwhere((tets < 0) | (tets >= len(points)))).size:
            raise ValueError(
                f"tetrahedron {outside[0, 0]} has the node {tets[tuple(outside[0])]}, "
                f"but the nodes count from 0 to {len(points) - 1}."
            )
        if not np.isfinite(points).all():
            raise ValueError(f"node {np.argwhere(~np.isfinite(points))[0, 0]} is not at a finite place.")
        self.points: Array = np.array(points, np.float64, order="C")
        self.tets: Array = np.array(tets, np.int32, order="C")
        self.points.flags.writeable = self.tets.flags.writeable = False
        edges = self.points[self.tets[:, 1:]] - self.points[self.tets[:, :1]]
        self.volumes: Array = np.abs(np.vecdot(edges[:, 0], np.cross(edges[:, 1], edges[:, 2]))) / 6
        if (flat := np.flatnonzero(~(self.volumes > FLAT * np.linalg.norm(edges, axis=2).prod(axis=1)))).size:
            nodes, count = self.tets[flat[0]].tolist(), f"{len(flat):,} of {len(tets):,} are flat"
            raise ValueError(f"tetrahedron {flat[0]}, of the nodes {nodes}, has no volume ({count}).")

    @cached_property
    def used(self) -> Array:
        """Whether each node belongs to an element."""
        return np.bincount(self.tets.ravel(), minlength=len(self.points)) > 0

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """Whether each node lies at the least x, and at the greatest."""
        x = self.points[:, 0]
        return self.used & (x <= x[self.used].min() + NEAR), self.used & (x >= x[self.used].max() - NEAR)

    @cached_property
    def layers(self) -> Array:
        """Each element's layer, from 0. It shares nodes only with its own layer and the two beside it.

        The first layer touches the least x. Each piece of a mesh that is in pieces starts at its own.
        """
        x, (one, other) = self.points[:, 0], np.triu_indices(4, 1)
        pairs = self.tets[:, one].ravel(), self.tets[:, other].ravel()
        edges = csr_array((np.ones(len(pairs[0])), pairs), shape=(len(x), len(x)))
        pieces, piece = csgraph.connected_components(edges, directed=False)
        least = np.full(pieces, np.inf)
        np.minimum.at(least, piece, x)
        starts = np.flatnonzero(x <= least[piece] + NEAR)
        steps: Array = csgraph.dijkstra(edges, directed=False, indices=starts, unweighted=True, min_only=True)
        return np.asarray(steps[self.tets].min(axis=1), np.intp)

    @cached_property
    def surface(self) -> tuple[Array, Array]:
        """The triangles that only one element has, and that element."""
        faces = self.tets[:, FACES].reshape(-1, 3)
        _, first, counts = np.unique(np.sort(faces, axis=1), axis=0, return_index=True, return_counts=True)
        return faces[first[counts == 1]], first[counts == 1] // 4
