"""The built-in equilibrium: an exact solution of the Grad-Shafranov equation, with a lower X-point."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from fortlane_apps.xgc.equilibrium import Equilibrium, Floats

MAJOR_RADIUS = 1.7
VACUUM_FIELD = 2.0
PSI_SCALE = 7.0  # Wb/rad; it sets the plasma current
CURRENT_SHARE = 0.3  # of the current at the major radius, the part that comes from F F' and not from the pressure
# Points (R, Z) on the boundary: its three extremes and its corner.
INNER, OUTER, TOP, X_POINT = (1.15, 0.0), (2.25, 0.0), (1.5, 0.92), (1.42, -1.1)


def solovev_equilibrium() -> Equilibrium:
    """A plasma of about the size of DIII-D, sampled on a grid as an EFIT file would be."""
    r, z = np.linspace(0.84, 2.54, 129), np.linspace(-1.6, 1.6, 129)
    axis = minimize(lambda x: solovev_flux(*x), [MAJOR_RADIUS, 0], method="Nelder-Mead", tol=1e-10)
    psi_profile = np.linspace(axis.fun, 0, len(r))
    f = np.sqrt((MAJOR_RADIUS * VACUUM_FIELD) ** 2 - 2 * PSI_SCALE * CURRENT_SHARE / MAJOR_RADIUS**2 * psi_profile)
    psi = solovev_flux(*np.meshgrid(r, z, indexing="ij"))
    return Equilibrium("built-in Solov'ev", r, z, psi, f, float(axis.fun), 0.0, axis.x)


def solovev_flux(r: ArrayLike, z: ArrayLike) -> Floats:
    """psi, which is zero on the boundary. Complex arguments are valid, and give exact derivatives."""
    step = 1e-30j
    conditions = np.array(
        [_terms(*point) for point in (INNER, OUTER, TOP, X_POINT)]
        + [_terms(point[0] + step, point[1]).imag / step.imag for point in (TOP, X_POINT)]
        + [_terms(point[0], point[1] + step).imag / step.imag for point in (INNER, OUTER, X_POINT)]
    )
    weights = np.linalg.solve(conditions[:, 1:], -conditions[:, 0])
    return np.asarray(PSI_SCALE * np.tensordot([1, *weights], _terms(r, z), axes=1))


def _terms(r: ArrayLike, z: ArrayLike) -> Floats:
    """The solution for constant p' and F F', then nine vacuum solutions that shape the boundary."""
    x, y = np.broadcast_arrays(np.asarray(r) / MAJOR_RADIUS, np.asarray(z) / MAJOR_RADIUS)
    x2, y2, log = x * x, y * y, np.log(x)
    driven = (1 - CURRENT_SHARE) * x2 * x2 / 8 + CURRENT_SHARE * x2 * log / 2
    even = [np.ones_like(x), x2, y2 - x2 * log, x2 * x2 - 4 * x2 * y2]
    even.append(2 * y2 * y2 - 9 * y2 * x2 + 3 * x2 * (x2 - 4 * y2) * log)
    odd = [y, y * x2, y * (y2 - 3 * x2 * log), y * x2 * (3 * x2 - 4 * y2)]
    return np.array([driven, *even, *odd])
