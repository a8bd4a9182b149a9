"""Quasi-neutrality: the order of the splines, and conjugate gradients against a direct solve."""

import numpy as np
import pytest
from scipy.linalg import null_space

from fortlane_apps.euterpe import Cylinder, Plasma, Ranks, Solver
from fortlane_apps.euterpe.checks import solver_error
from fortlane_apps.euterpe.filters import FourierFilter

CYLINDER, PLASMA = Cylinder(radius=5.0, length=30.0, nr=4, ntheta=6, nz=6), Plasma(kappa_n=0.1)


def test_the_solution_converges_at_third_order():
    errors = np.array([solver_error(nr) for nr in (8, 16, 32)])
    assert np.all(np.log2(errors[:-1] / errors[1:]) > 2.7)
    np.testing.assert_allclose(errors, [2.3e-3, 2.6e-4, 3.1e-5], rtol=0.05)


def sampled(extent, cells, size):
    """Gauss points and weights, and each spline's value and slope there, from the formulae of one cell."""
    t, weights = np.polynomial.legendre.leggauss(4)
    t, step = (t + 1) / 2, extent / cells
    values, slopes = np.zeros((2, cells, 4, size))
    for cell in range(cells):
        own = (cell + np.arange(3)) % size
        values[cell, :, own] = (1 - t) ** 2 / 2, 0.75 - (t - 0.5) ** 2, t**2 / 2
        slopes[cell, :, own] = np.array([t - 1, 1 - 2 * t, t]) / step
    points = (np.arange(cells)[:, None] + t).ravel() * step
    return points, np.tile(weights * step / 2, cells), values.reshape(-1, size), slopes.reshape(-1, size)


@pytest.fixture(scope="module")
def direct():
    """A right-hand side, and its solution from the dense matrix of the three-dimensional Gauss rule."""
    (r, dr, sr, dsr), (_, dt, st, dst), (_, dz, sz, _) = sampled(5, 4, 6), sampled(2 * np.pi, 6, 6), sampled(30, 6, 6)
    measure = np.einsum("a,b,c->abc", r * dr / (1 + 0.05 * r**2), dt, dz).reshape(-1, 1)
    mean = np.tile(dt @ st / (2 * np.pi), (24, 1)), np.tile(dz @ sz / 30, (24, 1))
    value, zonal, by_r, by_theta = (
        np.kron(a, np.kron(b, c)) for a, b, c in [(sr, st, sz), (sr, *mean), (dsr, st, sz), (sr / r[:, None], dst, sz)]
    )
    matrix = (measure * value).T @ (value - zonal) + (measure * by_r).T @ by_r + (measure * by_theta).T @ by_theta
    on_wall = np.kron([[0, 0, 0, 0, 1, 1]], np.eye(36))
    round_axis = np.kron([[1, 1, 0, 0, 0, 0]], np.kron(np.diff(np.eye(6), axis=0), np.eye(6)))
    allowed, b = null_space(np.vstack([on_wall, round_axis])), np.random.default_rng(0).normal(size=216)
    return b.reshape(6, 6, 6), (allowed @ np.linalg.solve(allowed.T @ matrix @ allowed, allowed.T @ b)).reshape(6, 6, 6)


@pytest.mark.parametrize("blocks", [1, 2, 3, None])
def test_conjugate_gradients_match_a_direct_solve(direct, blocks):
    (b, wanted), solver = direct, Solver(CYLINDER, PLASMA, Ranks(), blocks)
    assert np.abs(solver.solve(b) - wanted).max() < 1e-9 * np.abs(wanted).max()
    assert (solver.iterations == 1) == (blocks == 1)


def test_the_filter_keeps_the_wanted_modes_and_their_conjugates():
    b, kept = np.random.default_rng(1).normal(size=(6, 6, 6)), np.zeros((6, 6))
    modes = [(2, 1), (-1, 2), (0, 1), (0, 0)]
    for m, n in modes:
        kept[m, n] = kept[-m, -n] = 1
    wanted = np.fft.ifft2(np.fft.fft2(b) * kept)
    np.testing.assert_allclose(FourierFilter(CYLINDER, Ranks(), modes)(b), wanted, atol=1e-14)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Cylinder(nz=1), "2 cells each way"),
        (lambda: Cylinder(length=np.inf), "must be positive"),
        (lambda: Cylinder(points=17), "1 to 16 points"),
        (lambda: Plasma(ti=0), "must be positive"),
        (lambda: Ranks(domains=2), "cannot make 2 domains"),
        (lambda: Solver(CYLINDER, PLASMA, Ranks(), blocks=4), "4 equal blocks"),
        (lambda: Solver(Cylinder(ntheta=512, nz=64), PLASMA, Ranks(), blocks=1), "smaller blocks"),
        (lambda: FourierFilter(CYLINDER, Ranks(), [(3, 0)]), "over 6 cells in theta"),
    ],
)
def test_an_impossible_set_up_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
