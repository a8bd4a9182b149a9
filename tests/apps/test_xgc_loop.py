"""The closed loop against theory."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.constants import electron_volt, elementary_charge
from scipy.special import j1, jn_zeros

from apps.xgc_runs import advance, small_model
from fortlane_apps import xgc
from fortlane_apps.xgc import zonal
from fortlane_apps.xgc.circular import circular_equilibrium

TI, TE = 250.0, 1000.0


def sound_wave_in_theory(times):
    """dn(t)/dn(0) with Boltzmann electrons, for times in 1/(k v): free streaming, and the answer to earlier fields."""
    fine, step = np.linspace(0, times[-1], 2001, retstep=True)
    density = np.exp(-(fine**2) / 2)
    memory = TE / TI * fine * density * step
    for n in range(1, len(fine)):
        density[n] -= memory[n:0:-1] @ density[:n] - memory[n] * density[0] / 2
    return np.interp(times, fine, density)


@pytest.mark.parametrize("electron_markers", [0, 3000], ids=["adiabatic electrons", "sub-cycled electrons"])
@pytest.mark.slow
def test_an_ion_sound_wave_follows_kinetic_theory(kernels, electron_markers):
    """In a torus so thin that nothing is trapped, and a field so strong that nothing drifts."""
    r0, a, q = 100.0, 0.1, 2.0
    equilibrium = circular_equilibrium(r0, a, 10.0, q)
    tokamak = xgc.Tokamak(kernels, equilibrium, xgc.generate_mesh(equilibrium, rings=8), planes=48)
    ions = xgc.Species(xgc.DEUTERONS.mass, elementary_charge, (1e19, 1e19), (TI, TI))
    electrons = xgc.Species(density=(1e19, 1e19), temperature_ev=(TE, TE))

    def wave(points, phi):
        """Field lines turn clockwise as phi grows, so its parallel wave number is (1 - 1/q)/R0."""
        x, z = (points - equilibrium.axis).T[:, :, None]
        return j1(jn_zeros(1, 1) * np.hypot(x, z) / a) * np.cos(np.arctan2(z, x) + phi)

    times = 0.1 * np.arange(26)
    dt = times[1] * r0 / (1 - 1 / q) / np.sqrt(TI * electron_volt / ions.mass)
    model = xgc.Model(tokamak, ions, electrons, dt, harmonic=1)
    markers = xgc.load_maxwellian(tokamak, ions, 80_000, edge=1.0)
    markers["ph"][:, 4:] = 1e-8 * wave(markers["ph"][:, :2], markers["ph"][:, 2:3])
    kinetic = xgc.load_maxwellian(tokamak, electrons, electron_markers, edge=1.0) if electron_markers else None
    run = xgc.Simulation.start(model, markers, kinetic)

    shape = wave(tokamak.mesh.nodes, np.arange(48) * 2 * np.pi / 48)
    projection = shape * tokamak.node_volumes[:, None] / np.sum(shape**2 * tokamak.node_volumes[:, None])
    heights = [np.sum(projection * run.potential)]
    for _ in times[1:]:
        run.step()
        heights.append(np.sum(projection * run.potential))
    theory = sound_wave_in_theory(times)
    assert theory.min() < -0.5
    assert heights[0] == pytest.approx(1e-8 * TE, rel=0.04)
    assert np.abs(np.array(heights) / heights[0] - theory).max() < 0.06


@pytest.fixture
def frozen_ions(tokamak):
    """Their mass holds the wave still, and their low density keeps its polarisation as it was."""
    ions = replace(xgc.DEUTERONS, mass=1e6 * xgc.DEUTERONS.mass, density=(4e13, 1e13))
    model = xgc.Model(tokamak, ions, xgc.ELECTRONS, dt=6e-7, harmonic=1)
    return model, xgc.wave_state(model, 30_000, 3000, mode=1)


def test_electrons_start_with_no_h(frozen_ions):
    model, start = frozen_ions
    k, totals = model.tokamak.kernels, []
    for adiabatic in (model.solver.adiabatic_weight(start.potential), 0 * start.potential):
        k.clear_deposit()
        k.deposit_h(start.electrons, adiabatic)
        totals.append(np.abs(model.tokamak.density()).sum())
    assert totals[0] < 1e-14 * totals[1]


@pytest.mark.slow
def test_electrons_with_no_weight_approach_the_boltzmann_response_and_the_field_feels_what_they_lack(frozen_ions):
    model, start = frozen_ions
    start.electrons["ph"][:, 4] = 0
    end, tokamak = advance(model, start, 3), model.tokamak
    density = model.electrons.density_at(tokamak.field(tokamak.mesh.nodes)[1])[:, None]
    boltzmann = density * model.solver.adiabatic_weight(start.potential)
    projection = tokamak.node_volumes[:, None] * start.potential
    lack = -np.sum(projection * end.dn_h) / np.sum(projection * boltzmann)
    rise = np.sum(projection * density * model.solver.adiabatic_weight(end.potential)) / np.sum(projection * boltzmann)
    # Trapped electrons never leave their part of the wave, so the response stays short of the whole.
    assert 0 < lack < 0.3
    assert rise == pytest.approx(1 + lack, abs=0.03)


def test_the_zonal_field_does_not_make_the_weights_grow(kernels):
    """Taken through the mesh, it has a part along B, which feeds them."""
    tokamak = small_model(kernels, rings=12, planes=1).tokamak
    ions = replace(xgc.DEUTERONS, density=(3e19, 3e19), temperature_ev=(700.0, 700.0))
    model = xgc.Model(tokamak, ions, replace(ions, mass=xgc.ELECTRONS.mass, charge=-ions.charge), dt=6e-7)
    early = advance(model, xgc.wave_state(model, 15_000, 1000, mode=0), 20)
    late = advance(model, early, 30)
    assert late.ions["ph"][:, 4].std() < 2 * early.ions["ph"][:, 4].std()


def test_the_fit_recovers_a_damped_wave():
    times = zonal.DT * np.arange(301)
    flow = zonal.ZonalFlow(times, 0.17 + 0.8 * np.exp(-0.2 * times) * np.cos(1.9 * times + 0.4))
    assert flow.fit()[:2] == pytest.approx((1.9, 0.17), rel=1e-6)


@pytest.mark.slow
def test_the_zonal_flow_rings_at_the_known_frequency_and_leaves_the_known_residual(kernels):
    frequency, residual, _ = xgc.zonal_flow(kernels, markers=100_000, steps=300).fit()
    assert frequency == pytest.approx(2.74, rel=0.07)
    assert residual == pytest.approx(0.10, abs=0.03)


@pytest.mark.parametrize("wrong", [{"dt": 0.0}, {"dt": np.nan}, {"sub_cycles": 0}, {"harmonic": 3}, {"harmonic": -1}])
def test_a_bad_setting_is_named(kernels, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        replace(small_model(kernels), **wrong)


def test_a_run_whose_tables_a_later_tokamak_took_is_stopped(kernels):
    model = small_model(kernels)
    run = xgc.Simulation(model, xgc.wave_state(model, 100, 10, mode=1))
    small_model(kernels)
    with pytest.raises(ValueError, match="a later Tokamak"):
        run.step()
