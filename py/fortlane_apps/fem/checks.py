"""What theory and the assembled matrix say of an operator. Each error is relative, and should be near rounding."""

import zlib
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import cg
from threadpoolctl import threadpool_limits

from fortlane_apps.fem.assembly import element_matrices
from fortlane_apps.fem.mesh import Array, Mesh
from fortlane_apps.fem.operators import Operator
from fortlane_apps.fem.schemes import Schedule
from fortlane_apps.fem.stretch import TOLERANCE, boundary_values


class Reference(NamedTuple):
    """Of a public mesh. `energies` are u.K u for Laplace's equation and for elasticity."""

    volume: float
    layers: int
    energies: tuple[float, float]


_PUBLIC = {
    0x448C974F: Reference(0.1581325388, 55, (0.008375086333, 0.008381116088)),  # wheelset.vtk
    0xF299886C: Reference(1.0, 19, (1.0, 1.068675475)),  # cube_cylinder.mesh
}


def reference_of(mesh: Mesh) -> Reference | None:
    return _PUBLIC.get(zlib.crc32(mesh.points.tobytes() + mesh.tets.tobytes()))


def shared_nodes(mesh: Mesh, schedule: Schedule) -> int:
    """How often a node belongs to two ranges that run together."""
    tets = mesh.tets[schedule.order]
    nodes = ([np.unique(tets[part.start : part.stop]) for part in phase] for phase in schedule.phases)
    return sum(int((np.bincount(np.concatenate(each)) > 1).sum()) for each in nodes)


def product_error(operator: Operator, matrix: Any) -> float:
    p = np.random.default_rng(0).normal(size=operator.shape)
    wanted = matrix @ p.ravel()
    return float(np.abs(operator(p).ravel() - wanted).max() / np.abs(wanted).max())


def rigid_motion_error(operator: Operator) -> float:
    """The largest force from three shifts and three turns of an elastic body, over max|K_e| max|p|."""
    points = operator.mesh.points
    motions = [each for axis in np.eye(3) for each in (np.broadcast_to(axis, points.shape), np.cross(axis, points))]
    stiffest = max(np.abs(matrices).max() for _, matrices in element_matrices(operator.mesh, operator.material))
    return float(max(np.abs(operator(p)).max() / np.abs(p).max() for p in motions) / stiffest)


def patch_error(operator: Operator) -> float:
    """The largest force inside, over the largest on the surface, when p is linear."""
    mesh, slopes = operator.mesh, np.random.default_rng(0).normal(size=(3, *operator.shape[1:]))
    forces = np.abs(operator((mesh.points - mesh.points[mesh.used].mean(axis=0)) @ slopes))
    outer: Array = np.unique(mesh.surface[0])
    return float(np.delete(forces, outer, axis=0).max(initial=0) / forces[outer].max())


def assembled_energy(operator: Operator, matrix: Any) -> float:
    """u.K u of the stretched body, by SciPy's own solver on the assembled matrix. NaN if that does not converge."""
    u, free = (each.ravel() for each in boundary_values(operator.mesh, operator.shape))
    if free.any():
        inner = matrix[free][:, free]
        with threadpool_limits(1, "blas"):  # as in `stretch`
            u[free], failed = cg(inner, -(matrix @ u)[free], rtol=TOLERANCE, M=diags_array(1 / inner.diagonal()))
        if failed:
            return np.nan
    return float(u @ (matrix @ u))
