from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.constants import electron_mass, electron_volt, elementary_charge
from scipy.interpolate import CubicSpline

from apps.xgc_reference import exact_orbit, spline_field
from fortlane_apps import xgc

ELECTRON, DEUTERON = (electron_mass, -elementary_charge), (3.3435838e-27, elementary_charge)
# From R = 2, Z = 0 in DIII-D, by adaptive Runge-Kutta: the period, R at the other crossing, and phi after a period.
ORBITS = {
    "trapped electron": ((*ELECTRON, 1e3, 0.3), (2.88751e-6, 1.99980, -0.001941)),
    "passing electron": ((*ELECTRON, 1e3, 0.8), (1.01112e-6, 1.45538, -8.4468)),
    "slow deuteron": ((*DEUTERON, 1e3, 0.3), (1.75577e-4, 2.01235, 0.11780)),
    "fast deuteron": ((*DEUTERON, 1e4, 0.3), (5.60430e-5, 2.03925, 0.36806)),
}
each_orbit = pytest.mark.parametrize(("particle", "expected"), ORBITS.values(), ids=ORBITS)


@each_orbit
def test_d3d_orbit_has_the_known_period_width_and_precession(d3d_file, particle, expected):
    period, other_r, phi = expected
    dt = period / 400
    path = xgc.trace_orbit(d3d_file, *particle, 2.0, 0.0, dt, 440)
    times = dt * np.arange(len(path))
    crossings = CubicSpline(times, path[:, 1]).roots(extrapolate=False)
    half, whole = crossings[crossings > dt]
    orbit = CubicSpline(times, path)
    assert whole == pytest.approx(period, rel=1e-3)
    assert orbit(half)[0] == pytest.approx(other_r, abs=2e-4)
    assert orbit(whole)[2] == pytest.approx(phi, rel=1e-2)


@each_orbit
@pytest.mark.parametrize("file", ["solovev_file", "d3d_file"])
def test_energy_and_toroidal_momentum_are_conserved(request, file, particle, expected):
    path = request.getfixturevalue(file)
    mass, charge, energy_ev, pitch = particle
    r, z, _, u = xgc.trace_orbit(path, *particle, 2.0, 0.0, expected[0] / 400, 2000).T
    equilibrium = xgc.read_eqdsk(path)
    psi, field = spline_field(equilibrium)
    b = field(r, z)
    strength = np.linalg.norm(b, axis=0)
    energy = mass * u**2 / (2 * energy_ev * electron_volt) + (1 - pitch**2) * strength / strength[0]
    momentum = mass * u * r * b[1] / strength - charge * psi(r, z)
    assert np.abs(energy - 1).max() < 1e-6
    assert np.abs(momentum - momentum[0]).max() < 2e-7 * abs(charge * (equilibrium.psi_edge - equilibrium.psi_axis))


@each_orbit
def test_built_in_orbit_follows_an_adaptive_integration_of_the_exact_field(solovev_file, particle, expected):
    dt = expected[0] / 400
    path = xgc.trace_orbit(solovev_file, *particle, 2.0, 0.0, dt, 400)
    exact = exact_orbit(*particle, 2.0, 0.0, dt * np.arange(401))
    assert np.abs(path[:, :3] - exact[:, :3]).max() < 1e-5
    assert np.abs(path[:, 3] - exact[:, 3]).max() < 1e-5 * exact[0, 3]


def test_a_call_is_not_affected_by_those_before_or_beside_it(solovev_file, tmp_path, kernels, solovev, generated_mesh):
    reversed_current = tmp_path / "reversed.geqdsk"
    reversed_current.write_text(solovev_file.read_text().replace(" 0.100000000E+07", "-0.100000000E+07"))
    calls = [(solovev_file, *ELECTRON), (reversed_current, *ELECTRON), (solovev_file, *DEUTERON)]

    def trace(call):
        return xgc.trace_orbit(*call, 1e3, 0.8, 2.0, 0.0, 1e-8, 3000)

    first = [trace(call) for call in calls]
    tokamak = xgc.Tokamak(kernels, solovev, generated_mesh, planes=4)
    tokamak.set_potential(1e3 * generated_mesh.nodes[:, :1])
    with ThreadPoolExecutor(3) as pool:
        again = list(pool.map(trace, calls * 2))
    assert first[0][1, 1] * first[1][1, 1] < 0
    assert np.array_equal(again, first * 2)
    assert tokamak.search([2.5, 1.5])[0] == -1


def test_an_orbit_outside_the_plasma_is_traced_until_it_leaves_the_grid(solovev_file):
    start = (solovev_file, *ELECTRON, 1e3, 1.0, 2.3, 0.0, 1e-9)
    path = xgc.trace_orbit(*start, 100)
    assert path.shape == (101, 4)
    assert path[-1, 1] < -0.1
    with pytest.raises(ValueError, match=r"leaves the grid of solovev.geqdsk .* Ask for at most \d+ steps"):
        xgc.trace_orbit(*start, 100_000)


def test_no_steps_gives_the_start(solovev_file):
    speed = np.sqrt(2e3 * electron_volt / electron_mass)
    path = xgc.trace_orbit(str(solovev_file), *ELECTRON, 1000, -1, 2, 0, 1e-9, 0)
    assert path == pytest.approx(np.array([[2, 0, 0, -speed]]))


@pytest.mark.parametrize(
    "wrong", [{"mass": 0}, {"charge": 0}, {"energy_ev": -1}, {"pitch": 1.1}, {"dt": np.nan}, {"steps": -1}, {"z": 9}]
)
def test_a_bad_argument_is_named(solovev_file, wrong):
    good = {"mass": 1e-27, "charge": 1e-19, "energy_ev": 1, "pitch": 0, "r": 2, "z": 0, "dt": 1e-9, "steps": 1}
    with pytest.raises(ValueError, match=r"start .* is outside" if "z" in wrong else f"{next(iter(wrong))} must be"):
        xgc.trace_orbit(solovev_file, **good | wrong)
