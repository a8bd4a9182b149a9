"""Triangle meshes of the poloidal plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.path import Path as Polygon
from numpy.typing import NDArray
from scipy.spatial import Delaunay

from fortlane_apps.xgc.equilibrium import Equilibrium, Floats


@dataclass(frozen=True, eq=False)
class Mesh:
    name: str
    nodes: Floats  # (node, 2): R and Z
    triangles: NDArray[np.int32]  # (triangle, 3): nodes, counted from 0

    @property
    def centroids(self) -> Floats:
        return np.asarray(self.nodes[self.triangles].mean(axis=1))

    @property
    def node_pairs(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The rows and columns of each triangle's 3 x 3 entries in a matrix over the nodes."""
        return np.repeat(self.triangles, 3, axis=1).ravel(), np.tile(self.triangles, 3).ravel()

    @cached_property
    def on_wall(self) -> NDArray[np.bool_]:
        """For each node, whether it ends an edge that only one triangle has."""
        edges = np.sort(self.triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2))
        distinct, uses = np.unique(edges, axis=0, return_counts=True)
        return np.isin(np.arange(len(self.nodes)), distinct[uses == 1])


def generate_mesh(equilibrium: Equilibrium, rings: int = 40) -> Mesh:
    """Nodes on flux surfaces out to the plasma's boundary, about as far apart along a ring as the rings are."""
    surfaces = equilibrium.surfaces(np.arange(1, rings + 1) / rings)
    loops = [_spread(surface, 6 * ring) for ring, surface in enumerate(surfaces, start=1)]
    nodes = np.vstack([equilibrium.axis, *loops])
    triangles = Delaunay(nodes).simplices
    # Delaunay fills the convex hull, and a diverted plasma need not be convex.
    inside = Polygon(loops[-1]).contains_points(nodes[triangles].mean(axis=1))
    return Mesh("generated mesh", nodes, triangles[inside])


def rectangle_mesh(box: Floats) -> Mesh:
    """Two triangles between a lower and an upper corner."""
    (left, bottom), (right, top) = box
    nodes = np.array([[left, bottom], [right, bottom], [right, top], [left, top]])
    return Mesh("rectangle", nodes, np.array([[0, 1, 2], [0, 2, 3]], dtype=np.int32))


def _spread(curve: Floats, count: int) -> Floats:
    """Evenly spaced points on a closed curve. The first is its lowest, so that a lower X-point gets a node."""
    closed = np.vstack([curve, curve[0]])
    length = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1))])
    wanted = (length[curve[:, 1].argmin()] + np.arange(count) * length[-1] / count) % length[-1]
    return np.column_stack([np.interp(wanted, length, coordinate) for coordinate in closed.T])
