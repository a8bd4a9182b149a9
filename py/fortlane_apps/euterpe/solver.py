"""Quasi-neutrality with adiabatic electrons, n (Phi - <Phi>) - div_perp(n grad_perp Phi) = dn_i, in Galerkin form.

The matrix is `plane x axial - mean x (1 1^T) dz/nz`: the first factors act in r and theta, and the second ones in z.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded

from fortlane_apps.common import conjugate_gradients, global_sum, inner_product
from fortlane_apps.euterpe.cylinder import GUARDS, Cylinder, Floats, Plasma
from fortlane_apps.euterpe.ranks import Ranks
from fortlane_apps.euterpe.splines import axes

MAX_FACTOR_BYTES = 2**31


class Solver:
    """Conjugate gradients, preconditioned by `blocks` diagonal blocks in each domain. The default is one a plane.

    Arrays are indexed [r, theta, own planes], without guards. `iterations` is the count of the last solve.
    """

    def __init__(
        self, cylinder: Cylinder, plasma: Plasma, ranks: Ranks, blocks: int | None = None, tolerance: float = 1e-10
    ) -> None:
        self.ranks, self.tolerance, self.iterations = ranks, tolerance, 0
        planes = len(ranks.slab(cylinder.nz))
        self.blocks = planes if blocks is None else blocks
        if self.blocks < 1 or planes % self.blocks:
            raise ValueError(f"the {planes} planes of a domain do not make {blocks} equal blocks.")
        depth = planes // self.blocks
        if 8 * 3 * cylinder.nr * (cylinder.ntheta * depth) ** 2 > MAX_FACTOR_BYTES:
            raise ValueError(f"the factor of a block of {depth} plane(s) would take over 2 GiB. Use smaller blocks.")

        r, theta, z = axes(cylinder)
        n = plasma.density(r.nodes)
        mass, self._expand = r.products(n * r.nodes), _boundary_conditions(cylinder)
        plane = sparse.kron(mass + r.products(n * r.nodes, derivative=1), theta.products())
        plane += sparse.kron(r.products(n / r.nodes), theta.products(derivative=1))
        self._plane = sparse.csr_array(self._expand.T @ plane @ self._expand)
        # The mean has the rank of r alone, so it is applied through the sums over theta and z.
        self._sums = sparse.kron(sparse.eye_array(r.size), np.ones((1, theta.size)), "csr") @ self._expand
        self._mean = mass * (theta.step / theta.size * z.step / z.size)
        self._stencil = z.step * np.array([1, 26, 66, 26, 1]) / 120  # the overlaps of the splines in z

        # All blocks are alike. With r as the slowest index, they are banded in spite of the mean.
        block = sparse.kron(self._plane, z.products()[:depth, :depth])
        block -= sparse.kron(self._sums.T @ self._mean @ self._sums, np.ones((depth, depth)))
        self._factor = cholesky_banded(_lower_band(block), lower=True)

    def solve(self, b: Floats) -> Floats:
        """The potential's coefficients, for the integrals of dn_i times each spline."""
        y, self.iterations = conjugate_gradients(
            self._times,
            self._expand.T @ b.reshape(-1, b.shape[2]),
            tolerance=self.tolerance,
            precondition=self._precondition,
            dot=lambda u, v: global_sum(inner_product(u, v), self.ranks.across_domains),
        )
        return np.asarray(self._expand @ y).reshape(b.shape)

    def _times(self, y: Floats) -> Floats:
        wide = np.hstack([self.ranks.before(y), y, self.ranks.after(y)])
        along = np.lib.stride_tricks.sliding_window_view(wide, 2 * GUARDS + 1, axis=1) @ self._stencil
        sums = global_sum(self._sums @ y.sum(axis=1), self.ranks.across_domains)
        return np.asarray(self._plane @ along - (self._sums.T @ (self._mean @ sums))[:, None])

    def _precondition(self, residual: Floats) -> Floats:
        unknowns = len(residual)
        columns = residual.reshape(unknowns, self.blocks, -1).swapaxes(1, 2).reshape(-1, self.blocks)
        solved = cho_solve_banded((self._factor, True), columns, check_finite=False)
        return np.asarray(solved).reshape(unknowns, -1, self.blocks).swapaxes(1, 2).reshape(residual.shape)


def _boundary_conditions(cylinder: Cylinder) -> sparse.csr_array:
    """From a plane's unknowns, which are Phi on the axis and the rings 1 to nr, to all its coefficients.

    At either end Phi is the mean of two rings, so the outer of them follows from the inner.
    """
    rings = sparse.eye_array(cylinder.nr + GUARDS, cylinder.nr, k=-1, format="lil")
    rings[0, 0] = rings[-1, -1] = -1
    axis = np.zeros(((cylinder.nr + GUARDS) * cylinder.ntheta, 1))
    axis[: cylinder.ntheta] = 2
    return sparse.csr_array(sparse.hstack([axis, sparse.kron(rings, sparse.eye_array(cylinder.ntheta))]))


def _lower_band(matrix: sparse.sparray) -> Floats:
    lower = sparse.coo_array(sparse.tril(matrix))
    lower.eliminate_zeros()
    band = np.zeros(((lower.row - lower.col).max() + 1, matrix.shape[0]))
    band[lower.row - lower.col, lower.col] = lower.data
    return band
