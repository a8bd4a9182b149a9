import numpy as np
import pytest
from scipy.constants import mu_0
from scipy.integrate import solve_ivp
from scipy.optimize import brentq, root

from apps.xgc_reference import exact_field, read_raw
from fortlane_apps import xgc
from fortlane_apps.xgc.mesh import rectangle_mesh
from fortlane_apps.xgc.solovev import X_POINT, solovev_flux


def field_of(kernels, equilibrium):
    return xgc.Tokamak(kernels, equilibrium, rectangle_mesh(equilibrium.grid_box), planes=1).field


def poloidal_null(field, guess):
    return root(lambda x: field(x)[0][0, [0, 2]], guess).x


def traced_q(field, equilibrium, psin):
    """Toroidal turns of a field line for one poloidal turn."""
    r0, z0 = equilibrium.axis
    start = brentq(lambda r: field([r, z0])[1][0] - psin, r0, equilibrium.core_box[1, 0])

    def by_poloidal_angle(_, y):
        b_r, b_phi, b_z = field(y[:2])[0][0]
        x, h = y[0] - r0, y[1] - z0
        return np.array([b_r, b_z, b_phi / y[0]]) * (x * x + h * h) / (x * b_z - h * b_r)

    return abs(solve_ivp(by_poloidal_angle, (0, 2 * np.pi), [start, z0, 0], rtol=1e-8, atol=1e-8).y[2, -1]) / 2 / np.pi


@pytest.mark.parametrize(("guess", "null"), [((1.7, 0), (1.74609, -0.00882)), ((1.35, -1.2), (1.30444, -1.22246))])
def test_d3d_axis_and_x_point(kernels, d3d, guess, null):
    assert np.linalg.norm(poloidal_null(field_of(kernels, d3d), guess) - null) < 1e-3


def test_d3d_field_on_the_outer_midplane(kernels, d3d):
    assert field_of(kernels, d3d)([2, 0])[0][0] == pytest.approx([0.00007, -1.59048, -0.30890], abs=1e-4)


@pytest.mark.parametrize(("psin", "q"), [(0.25, 1.3034), (0.5, 1.8824), (0.75, 2.4781)])
def test_d3d_safety_factor(kernels, d3d, psin, q):
    assert traced_q(field_of(kernels, d3d), d3d, psin) == pytest.approx(q, rel=1e-3)


def test_field_lines_give_the_files_own_q(kernels, real_file):
    equilibrium, raw = xgc.read_eqdsk(real_file), read_raw(real_file)
    assert traced_q(field_of(kernels, equilibrium), equilibrium, 0.5) == pytest.approx(raw.qpsi[raw.nx // 2], rel=5e-3)


def test_amperes_law_gives_the_files_current_with_its_sign(kernels, real_file):
    equilibrium = xgc.read_eqdsk(real_file)
    loop, ahead = equilibrium.boundary, np.roll(equilibrium.boundary, -1, axis=0)
    b = field_of(kernels, equilibrium)((loop + ahead) / 2)[0]
    # phi points into the (R, Z) plane, so its current circles clockwise.
    assert -np.sum(b[:, [0, 2]] * (ahead - loop)) / mu_0 == pytest.approx(read_raw(real_file).cpasma, rel=0.02)


def test_built_in_field_is_the_analytic_one(kernels, solovev):
    points = solovev.surfaces(np.linspace(0.05, 0.99, 10)).reshape(-1, 2)
    assert np.abs(field_of(kernels, solovev)(points)[0] - exact_field(*points.T).T).max() < 1e-5


def test_built_in_x_point_is_where_it_was_put(kernels, solovev):
    assert poloidal_null(field_of(kernels, solovev), (1.45, -1.05)) == pytest.approx(X_POINT, abs=1e-5)
    assert solovev.x_points == pytest.approx(np.array([X_POINT]), abs=1e-5)


def test_built_in_flux_solves_the_grad_shafranov_equation(solovev):
    r, z, h = np.linspace(1.3, 2.1, 9), np.linspace(-0.3, 0.3, 9), 1e-3
    right, left, up, down = (solovev_flux(r + a, z + b) for a, b in ((h, 0), (-h, 0), (0, h), (0, -h)))
    source = (right + left + up + down - 4 * solovev_flux(r, z)) / h**2 - (right - left) / (2 * h * r)
    ff_prime = (solovev.f[-1] ** 2 - solovev.f[0] ** 2) / (2 * (solovev.psi_edge - solovev.psi_axis))
    pressure_term = (source + ff_prime) / r**2
    assert pressure_term == pytest.approx(np.full(9, pressure_term[0]), rel=1e-5)


@pytest.mark.parametrize("name", ["solovev", "d3d"])
def test_f_keeps_its_edge_value_outside_the_plasma_and_below_the_x_point(request, kernels, name):
    equilibrium = request.getfixturevalue(name)
    points = np.array([equilibrium.x_points[0] - [0.03, 0.12], [2.4, 0.0]])
    private, scrape_off = equilibrium.normalised_flux(points)
    assert private < 1 < scrape_off
    assert points[:, 0] * field_of(kernels, equilibrium)(points)[0][:, 1] == pytest.approx(
        [equilibrium.f[-1]] * 2, 1e-14
    )
