import numpy as np
import pytest

import fortlane
from apps.mhd_reference import hll_shock_tube
from device.host import HostDevice
from fortlane.cli.main import main
from fortlane.runtime.gpu import devices
from fortlane_apps import mhd
from fortlane_apps.common import load_application
from fortlane_apps.mhd import checks
from helpers import assert_same_bytes

SOD = (1, 1, 0, 0, 0), (0.125, 0.1, 0, 0, 0), 0, 1.4


@pytest.fixture(scope="module")
def k():
    return load_application("mhd", threads=1)


def assert_all_hold(rows, count):
    assert len(rows) == count
    assert [row for row in rows if not row.ok] == []


def state(plasma):
    return np.concatenate([plasma.rho[..., None], plasma.p[..., None], plasma.velocity, plasma.field], axis=-1)


def test_brio_wu_has_the_exact_plateaus_and_mass_along_each_axis(k):
    assert_all_hold(checks.brio_wu(k)[1], 6)


def test_brio_wu_follows_the_exact_solution_with_a_fixed_step_and_with_its_own(k, data):
    exact = np.loadtxt(data / "reference/brio_wu_t0.1.csv", delimiter=",", skiprows=1)[:, 1:].reshape(200, 10, 5)
    for profile in (checks.brio_wu(k)[0], mhd.shock_tube(*mhd.BRIO_WU, 200, 0.1)):
        error = np.abs(profile - exact[:, 4:6].mean(axis=1))
        assert error[:, 0].mean() < 0.008 and error[:, 4].mean() < 0.016
        assert (error[[88, 104, 120, 146]].max(axis=1) < [0.05, 0.02, 0.02, 0.03]).all()
        assert profile[:, 0].mean() == pytest.approx(0.5625, rel=0.005)


@pytest.mark.parametrize("axis", range(3))
def test_a_thick_tube_is_the_same_as_a_line(k, axis):
    line, thick = mhd.tube(*mhd.BRIO_WU, 40, kernels=k), mhd.tube(*mhd.BRIO_WU, 40, axis, width=2, kernels=k)
    line.run(0.1), thick.run(0.1)
    np.testing.assert_allclose(mhd.tube_profile(thick, axis), mhd.tube_profile(line), rtol=0, atol=1e-12)


def test_the_alfven_wave_returns_with_errors_of_second_order(k):
    errors, rows = checks.alfven(k)
    assert_all_hold(rows, 2)
    np.testing.assert_allclose(list(errors.values()), [2.3e-3, 5.7e-4, 1.3e-4], rtol=0.05)


def test_cip_alone_has_the_reference_errors(k):
    np.testing.assert_allclose(list(checks.advection(k)[0].values()), [4.002e-4, 5.022e-5, 6.285e-6], rtol=0.01)


def test_orszag_tang_keeps_div_b_mass_energy_and_a_positive_pressure(k):
    vortex, rows = checks.vortex(k, 128, lambda _: None)
    assert_all_hold(rows, 4)
    assert (vortex.time, vortex.steps) == (0.5, 640)
    assert vortex.rho.max() > 4 * vortex.rho.min()


def test_an_alfven_wave_along_the_cubes_diagonal_converges_and_keeps_div_b(k):
    along, first = np.ones(3) / np.sqrt(3), np.array([1, -1, 0]) / np.sqrt(2)

    def wave(grid, places, shift=0):
        phases = [2 * np.pi * (sum(places(d)) - shift) for d in range(3)]
        second = np.cross(along, first)
        return 0.1 * grid.vector(*(first[d] * np.sin(phases[d]) + second[d] * np.cos(phases[d]) for d in range(3)))

    def error(cells):
        grid = mhd.Grid((cells,) * 3, 1 / cells)
        field = along + grid.curl(wave(grid, grid.edges) / (2 * np.pi * np.sqrt(3)))  # the wave is its own curl
        plasma = mhd.Plasma(grid, 5 / 3, 1, 0.1, -wave(grid, grid.faces), field, kernels=k)
        plasma.run(1 / (4 * np.sqrt(3)))
        assert grid.h * np.abs(grid.divergence(plasma.field)).max() < 1e-14
        return np.abs(plasma.field - along - wave(grid, grid.faces, 1 / 4)).mean() / 0.1

    coarse, fine = error(16), error(32)
    assert fine < 0.03 and fine < 0.6 * coarse


def test_resistivity_damps_a_force_free_field_and_heats_the_gas(k):
    grid = mhd.Grid((1, 64, 1), 1 / 64)
    phase = 2 * np.pi * grid.centres()[1]
    plasma = mhd.Plasma(grid, 5 / 3, 1, 0.1, 0, grid.vector(np.sin(phase), 0, np.cos(phase)), eta=0.05, kernels=k)
    field, energy = plasma.field, plasma.energy()
    plasma.run(0.3)
    np.testing.assert_allclose(plasma.field, field * np.exp(-0.05 * (2 * np.pi) ** 2 * 0.3), atol=1e-3)
    assert plasma.energy() == pytest.approx(energy, rel=2e-3)


def test_sod_has_the_exact_star_state(k):
    profile = mhd.shock_tube(*SOD, 401, 0.2, kernels=k)
    assert profile.shape == (401, 5)
    exact = [[0.42632, 0.30313, 0.92745, 0, 0], [0.26557, 0.30313, 0.92745, 0, 0]]
    np.testing.assert_allclose(profile[[235, 308]], exact, rtol=0.015)


@pytest.mark.parametrize(
    "problem",
    [
        pytest.param((*SOD, 0.5), id="waves that have left"),
        pytest.param(((1, 1, 0, 0, 1), (0.2, 0.1, 0, 0, 0), 1, 5 / 3, 0.15), id="switch-on shock"),
        pytest.param(((1, 1000, 0, 0, 1), (0.125, 0.1, 0, 0, -1), 0, 2, 0.012), id="fast signals"),
        pytest.param(((1, 20, 10, 0, 1.41), (1, 1, -10, 0, 1.41), 1.41, 5 / 3, 0.08), id="collision"),
        pytest.param(((1, 0.4, -2, 0, 0), (1, 0.4, 2, 0, 0), 0, 1.4, 0.15), id="near a vacuum"),
        pytest.param(((1, 1, 1, 0, 0), (0.01, 1, 1, 0, 0), 0, 1.4, 0.2), id="steep contact"),
        pytest.param(((1, 1, 0, 1, 0), (1, 1, 0, -1, 0), -1, 5 / 3, 0.2), id="shear"),
    ],
)
def test_other_states_agree_with_a_conservative_scheme(k, problem):
    *states, time = problem
    found, wanted = mhd.shock_tube(*states, 400, time, kernels=k), hll_shock_tube(*states, 400, time)
    assert (np.abs(found - wanted).mean(axis=0) <= [0.02, 0.02, 0.03, 0.05, 0.02] * np.abs(wanted).max(axis=0)).all()


def test_a_tube_at_time_zero_or_with_no_signal_is_its_first_state(k):
    first = mhd.shock_tube(*SOD, 3, 0, kernels=k)
    np.testing.assert_allclose(first, [SOD[0], np.mean(SOD[:2], axis=0), SOD[1]])
    dust = (2, 0, 0, 0, 0), (1, 0, 0, 0, 0)
    assert np.array_equal(mhd.shock_tube(*dust, 0, 1.4, 2, 5.0, kernels=k), dust)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"left": (1, 1, 0, 0)}, "rho, p, vx, vy, by"),
        ({"left": (0, 1, 0, 0, 0)}, "density positive"),
        ({"right": (1, -1, 0, 0, 0)}, "pressure not negative"),
        ({"left": np.array(SOD[0]) + 1j}, "a real"),
        ({"bx": np.nan}, "finite"),
        ({"bx": (1, 2)}, "same on both sides"),
        ({"gamma": 1}, "gamma must be above 1"),
        ({"cells": 0}, "from 2 up"),
        ({"cells": 10.5}, "whole number"),
        ({"time": -1}, "not negative"),
        ({"time": 1e9}, "fewer cells or an earlier time"),
    ],
)
def test_a_bad_shock_tube_is_refused(k, change, cause):
    arguments = dict(zip(("left", "right", "bx", "gamma"), SOD, strict=True)) | {"cells": 10, "time": 0.1} | change
    with pytest.raises(ValueError, match=cause):
        mhd.shock_tube(**arguments, kernels=k)


@pytest.mark.parametrize(("dt", "cause"), [(0.48, "steps away"), (np.nan, "not finite")])
def test_a_run_that_has_blown_up_raises(k, dt, cause):
    plasma = mhd.tube(*SOD, 20, kernels=k)
    plasma.step(dt)
    plasma.time = 0
    with pytest.raises(mhd.UnstableError, match=cause):
        plasma.run(10)


@pytest.mark.parametrize("backend", ["threads", "lanes"])
def test_every_op_has_its_originals_bits(k, backend):
    reports = checks.verified_step(k, backend=backend, threads=2).reports
    assert set(reports) == {name for name in dir(k) if isinstance(getattr(k, name), fortlane.Driver)}
    assert [name for name, each in reports.items() if not all(report.same_bits for report in each)] == []


def short_run(kernels):
    plasma = mhd.orszag_tang(9, 4, eta=1e-3, kernels=kernels)
    plasma.run(0.05)
    return state(plasma)


@pytest.mark.slow
def test_f2py_gives_the_same_bits(k):
    assert_same_bytes(short_run(load_application("mhd", binding="f2py", backend="lanes")), short_run(k))


@pytest.mark.slow
def test_the_device_has_the_same_bits_and_keeps_the_state_between_steps(k, monkeypatch):
    monkeypatch.setattr(devices, "open_device", HostDevice)
    on_device = load_application("mhd", backend="cuda", threads=1)
    assert not [loop.problem for loop in on_device._dispatcher.gpu.session.image.loops.values() if loop.problem]
    assert_same_bytes(short_run(on_device), short_run(k))
    plasma, counts, seen = mhd.orszag_tang(8, 4, kernels=on_device), on_device._dispatcher.gpu.session.device.counts, []
    with on_device.profile() as times:
        plasma.run(0.1, stepped=lambda: seen.append(counts["uploads"]))
    assert len(seen) > 3 and {row.backend for name, row in times.items() if name != "(Python)"} == {"cuda"}
    assert seen[-1] - seen[0] <= 2 * len(seen)  # the two results of signal_speed
    plasma.run(0.15, stepped=lambda: seen.append(plasma.rho.mean()))
    assert seen[-1] == plasma.rho.mean()


@pytest.mark.slow
def test_the_demo_passes_its_checks_and_draws(tmp_path, capsys):
    assert main(["demo", "mhd", "--picture", str(tmp_path / "mhd.png"), "--threads", "1"]) == 0
    assert capsys.readouterr().out.count(" ok") == 16
    assert (tmp_path / "mhd.png").stat().st_size > 100_000


def test_the_demo_refuses_a_grid_too_coarse_for_its_references(tmp_path, capsys):
    assert main(["demo", "mhd", "--cells", "16", "--picture", str(tmp_path / "mhd.png")]) == 2
    assert "from 128 cells" in capsys.readouterr().err
