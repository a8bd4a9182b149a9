"""The gather and the weight equation, seen through what they must conserve."""

import numpy as np
import pytest
from scipy.constants import electron_volt, elementary_charge
from scipy.integrate import cumulative_trapezoid

from fortlane_apps import xgc
from fortlane_apps.xgc.orbit import follow_marker
from fortlane_apps.xgc.species import DEUTERON_MASS

ENERGY_EV = 1000.0
FLAT = xgc.Species(density=(1e19, 1e19), temperature_ev=(500.0, 500.0))


def orbit_in(tokamak, potential, species, pitch, dt, steps):
    """The path, and along it the kinetic and potential energy in eV."""
    r, z = tokamak.mesh.nodes.T
    phi = np.linspace(0, 2 * np.pi, tokamak.planes, endpoint=False)
    tokamak.set_potential(potential(r[:, None], z[:, None], phi))
    path = follow_marker(tokamak, species, ENERGY_EV, pitch, 2.0, 0.0, dt, steps)
    assert len(path) == steps + 1
    strength = np.linalg.norm(tokamak.field(path[:, :2])[0], axis=1)
    parallel = species.mass * path[:, 3] ** 2 / (2 * electron_volt)
    kinetic = parallel + ENERGY_EV * (1 - pitch**2) * strength / strength[0]
    return path, kinetic, species.charge / elementary_charge * potential(*path[:, :3].T)


@pytest.fixture
def axisymmetric(tokamak):
    return xgc.Tokamak(tokamak.kernels, tokamak.equilibrium, tokamak.mesh, planes=1)


def tilted(r, z, phi):
    """Linear, so that the mesh holds it exactly."""
    return 300 * r + 200 * z


@pytest.mark.parametrize(("species", "dt"), [(FLAT, 2e-9), (xgc.Species(DEUTERON_MASS, elementary_charge), 1e-7)])
def test_total_energy_is_conserved_in_a_uniform_field(axisymmetric, species, dt):
    _, kinetic, potential = orbit_in(axisymmetric, tilted, species, 0.8, dt, 2000)
    assert np.ptp(potential) > 100
    assert np.ptp(kinetic + potential) < 1e-6 * ENERGY_EV


def test_total_energy_is_conserved_to_the_meshs_accuracy_in_a_smooth_potential(axisymmetric):
    _, kinetic, potential = orbit_in(
        axisymmetric, lambda r, z, phi: 100 * np.sin(3 * r) * np.cos(2 * z), FLAT, 0.8, 2e-9, 2000
    )
    assert np.ptp(kinetic + potential) < 0.01 * np.ptp(potential)


def test_total_energy_is_conserved_to_the_planes_accuracy_in_a_potential_that_varies_in_phi(tokamak):
    _, kinetic, potential = orbit_in(tokamak, lambda r, z, phi: 50 * r * np.cos(phi + z), FLAT, 0.8, 2e-9, 1000)
    assert np.ptp(kinetic + potential) < 0.03 * np.ptp(potential)


def test_a_zonal_potential_has_no_field_within_its_surfaces(tokamak):
    """So a trapped deuteron keeps its total energy whatever the mesh and the planes."""

    def zonal(psin):
        return 2000 * np.sin(3 * psin)

    species = xgc.Species(DEUTERON_MASS, elementary_charge)
    tokamak.set_potential(zonal(tokamak.node_flux)[:, None], zonal)
    path = follow_marker(tokamak, species, ENERGY_EV, 0.3, 2.0, 0.0, 1e-7, 2000)
    b, psin = tokamak.field(path[:, :2])
    strength = np.linalg.norm(b, axis=1)
    kinetic = DEUTERON_MASS * path[:, 3] ** 2 / (2 * electron_volt) + 0.91 * ENERGY_EV * strength / strength[0]
    assert np.ptp(zonal(psin)) > 20 and np.ptp(kinetic + zonal(psin)) < 1e-3 * np.ptp(zonal(psin))


def test_weight_follows_the_boltzmann_factor_in_flat_profiles(axisymmetric):
    path, _, potential = orbit_in(axisymmetric, tilted, FLAT, 0.8, 2e-9, 1000)
    assert 1 - path[:, 4] == pytest.approx(np.exp((potential - potential[0]) / FLAT.temperature_ev[0]), rel=1e-6)


@pytest.mark.parametrize(
    "species",
    [
        xgc.Species(density=(4e19, 1e19), temperature_ev=(5e4, 5e4)),
        xgc.Species(density=(1e19, 1e19), temperature_ev=(4e4, 1e4)),
        xgc.Species(density=(4e19, 1e19), temperature_ev=(400.0, 100.0)),
    ],
    ids=["density", "temperature", "both"],
)
def test_weight_tracks_the_background_as_the_marker_drifts_across_it(tokamak, species):
    """f is constant on an orbit, so 1 - w is f0 here over f0 at the start, but for the magnetic drift's part."""
    _, b_phi, b_z = tokamak.field([2.0, 0.0])[0][0]

    def along_the_field(r, z, phi):
        return 1500 * np.sin(phi - z * b_phi / (2.0 * b_z))

    def log_f0(psin):
        density, temperature = (np.interp(psin, (0, 1), ends) for ends in (species.density, species.temperature_ev))
        return np.log(density / temperature**1.5) - kinetic / temperature

    dt, h = 2e-9, 1e-6
    path, kinetic, _ = orbit_in(tokamak, along_the_field, species, 0.2, dt, 10_000)
    points = path[:, :2]
    b, psin = tokamak.field(points)
    strength = np.linalg.norm(b, axis=1)
    d_r, d_z = ((np.linalg.norm(tokamak.field(points + d)[0], axis=1) - strength) / h for d in h * np.eye(2))
    energy = species.mass * path[:, 3] ** 2 / 2 + kinetic * electron_volt
    drift = (energy * b[:, 1] / (species.charge * strength**3) * [d_z, -d_r]).T
    drift_part = (log_f0(tokamak.field(points + dt * drift)[1]) - log_f0(tokamak.field(points - dt * drift)[1])) / 2
    expected = log_f0(psin) - log_f0(psin)[0] - cumulative_trapezoid(drift_part, initial=0)
    assert np.ptp(psin) > 0.05
    assert np.abs(np.log1p(-path[:, 4]) - expected).max() < 1e-3 * np.ptp(expected)
