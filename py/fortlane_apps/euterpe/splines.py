"""The kernels' quadratic B-splines along one coordinate, with the Gauss rule for integrals of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.interpolate import BSpline

from fortlane_apps.euterpe.cylinder import GUARDS, Cylinder, Floats

GAUSS_POINTS = 4


class Axis:
    """Cell i has the splines i, i + 1 and i + 2. A periodic axis wraps them, so that it has one for each cell."""

    def __init__(self, extent: float, cells: int, periodic: bool) -> None:
        self.step, self.size = extent / cells, cells if periodic else cells + GUARDS
        wrap = np.eye(self.size)[np.arange(cells + GUARDS) % self.size]
        self._splines = BSpline(np.arange(-2, cells + 3) * self.step, wrap, 2)
        nodes, weights = np.polynomial.legendre.leggauss(GAUSS_POINTS)
        self.nodes = ((np.arange(cells)[:, None] + (nodes + 1) / 2) * self.step).ravel()
        self.weights = np.tile(weights * self.step / 2, cells)

    def values(self, x: ArrayLike, derivative: int = 0) -> Floats:
        """Indexed [point, spline]."""
        return np.asarray(self._splines(x, derivative))

    def moments(self, f: NDArray[Any]) -> NDArray[Any]:
        """The integral of each spline times f, which is given at the nodes."""
        return np.asarray((self.weights * f) @ self.values(self.nodes))

    def products(self, f: Floats | float = 1.0, derivative: int = 0) -> sparse.csr_array:
        """The integral of each pair of splines, or of their derivatives, times f."""
        values = sparse.csr_array(self.values(self.nodes, derivative))
        return sparse.csr_array(values.T @ sparse.diags_array(self.weights * f) @ values)


def axes(cylinder: Cylinder) -> tuple[Axis, Axis, Axis]:
    """Those of r, theta and z."""
    return (
        Axis(cylinder.radius, cylinder.nr, periodic=False),
        Axis(2 * np.pi, cylinder.ntheta, periodic=True),
        Axis(cylinder.length, cylinder.nz, periodic=True),
    )
