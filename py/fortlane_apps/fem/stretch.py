"""The boundary-value problem: hold one end of a body, and move the other by 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from fortlane_apps.common import conjugate_gradients, inner_product
from fortlane_apps.fem.mesh import NEAR, Array, Mesh
from fortlane_apps.fem.operators import Operator

TOLERANCE = 1e-10


class Solution(NamedTuple):
    u: Array
    energy: float  # u.K u
    iterations: int


def boundary_values(mesh: Mesh, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """u with only its fixed values set, and whether each unknown is free."""
    held, moved = mesh.ends
    if (held & moved).any():
        raise ValueError(f"the mesh's two ends in x are within {2 * NEAR:g} of each other. Scale it up.")
    u, free = np.zeros(shape), np.zeros(shape, bool)
    u.reshape(len(u), -1)[moved, 0] = 1
    free[mesh.used & ~held & ~moved] = True
    return u, free


def stretch(operator: Operator, monitor: Callable[[float], object] | None = None) -> Solution:
    """u is 0 at the least x, and 1 or (1, 0, 0) at the greatest. Jacobi CG finds the rest, with the ends masked."""
    u, free = boundary_values(operator.mesh, operator.shape)
    weights = np.divide(1, operator.diagonal(), out=np.zeros_like(u), where=free)
    with threadpool_limits(1, "blas"):  # its threads spin between dot products, on the cores that the op's team needs
        inside, iterations = conjugate_gradients(
            lambda p: free * operator(p),
            free * -operator(u),
            tolerance=TOLERANCE,
            precondition=lambda r: weights * r,
            monitor=monitor,
        )
    u += inside
    return Solution(u, inner_product(u, operator(u)), iterations)
