"""Answers that owe nothing to the Fortran: the exact built-in field, SciPy's splines and integrators, brute force."""

import warnings

import numpy as np
from freeqdsk import geqdsk
from scipy.constants import electron_volt
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline, RectBivariateSpline

from fortlane_apps.xgc import solovev


def read_raw(path):
    with path.open() as file, warnings.catch_warnings(action="ignore"):
        return geqdsk.read(file)


def exact_field(r, z):
    """(B_R, B_phi, B_Z) of the built-in equilibrium, inside its plasma."""
    step = 1e-30
    psi_r, psi_z = (solovev.solovev_flux(r + a, z + b).imag / step for a, b in ((1j * step, 0), (0, 1j * step)))
    ff_prime = -solovev.PSI_SCALE * solovev.CURRENT_SHARE / solovev.MAJOR_RADIUS**2
    f = np.sqrt((solovev.MAJOR_RADIUS * solovev.VACUUM_FIELD) ** 2 + 2 * ff_prime * solovev.solovev_flux(r, z))
    return np.array([psi_z, f, -psi_r]) / r


def spline_field(equilibrium):
    """Functions of (r, z) for psi and for B, inside the plasma."""
    psi = RectBivariateSpline(equilibrium.r, equilibrium.z, equilibrium.psi).ev
    f = CubicSpline(np.linspace(equilibrium.psi_axis, equilibrium.psi_edge, len(equilibrium.f)), equilibrium.f)
    return psi, lambda r, z: np.array([psi(r, z, dy=1), f(psi(r, z)), -psi(r, z, dx=1)]) / r


def exact_orbit(mass, charge, energy_ev, pitch, r, z, times):
    """Rows of R, Z, phi and u in the exact field, with curl b and grad |B| by finite differences."""
    energy, h = energy_ev * electron_volt, 1e-5
    mu = energy * (1 - pitch**2) / np.linalg.norm(exact_field(r, z))

    def rates(_, y):
        r, z, _, u = y
        field = exact_field(r + h * np.array([0, 1, -1, 0, 0]), z + h * np.array([0, 0, 0, 1, -1]))
        strength = np.linalg.norm(field, axis=0)
        values = np.vstack([field / strength, strength])
        d_r, d_z = (values[:, 1] - values[:, 2]) / (2 * h), (values[:, 3] - values[:, 4]) / (2 * h)
        b = values[:3, 0]
        b_star = field[:, 0] + mass * u / charge * np.array([-d_z[1], d_z[0] - d_r[2], d_r[1] + b[1] / r])
        force = -mu * np.array([d_r[3], 0, d_z[3]])
        v = (u * b_star + np.cross(force / charge, b)) / (b @ b_star)
        return v[0], v[2], v[1] / r, b_star @ force / (mass * (b @ b_star))

    start = [r, z, 0, pitch * np.sqrt(2 * energy / mass)]
    return solve_ivp(rates, (0, times[-1]), start, "DOP853", times, rtol=1e-9, atol=1e-9).y.T


def follow_field_lines(field, points, dphi):
    """Where the field lines through the points are after their own dphi."""

    def slopes(_, y):
        r, z = y.reshape(2, -1)
        b = field(r, z)
        return (dphi * r * b[[0, 2]] / b[1]).ravel()

    return solve_ivp(slopes, (0, 1), points.T.ravel(), rtol=1e-9, atol=1e-9).y[:, -1].reshape(2, -1).T


def brute_force_search(mesh, points):
    """Each point's triangle, or -1, and its barycentric weights, by trying every triangle."""
    corners = np.concatenate([np.ones((len(mesh.triangles), 3, 1)), mesh.nodes[mesh.triangles]], axis=2)
    inverse = np.linalg.inv(corners).transpose(1, 2, 0).copy()
    triangles, weights = [], []
    for r, z in points:
        candidates = inverse[0] + r * inverse[1] + z * inverse[2]
        best = candidates.min(axis=0).argmax()
        triangles.append(best if candidates[:, best].min() >= 0 else -1)
        weights.append(candidates[:, best].copy())
    return np.array(triangles), np.array(weights)
