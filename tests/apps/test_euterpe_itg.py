"""The ion-temperature-gradient mode against its dispersion relation, and the demo."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.special import j0, jn_zeros

from fortlane_apps.common import load_application
from fortlane_apps.euterpe import Plasma, Wave, demo, fit_frequency, itg_frequency, itg_root

REFERENCE, WITHOUT_RING = -0.003838 + 0.001760j, -0.002976 + 0.001780j


def assert_near(found, wanted):
    assert found.real == pytest.approx(wanted.real, rel=0.04) and found.imag == pytest.approx(wanted.imag, rel=0.08)


def test_the_roots_are_those_of_the_reference():
    assert itg_root(4, 0.002, Plasma(), 20) == pytest.approx(REFERENCE, abs=1e-6)
    assert itg_root(4, 0.002, Plasma(), 20, gyro_average=False) == pytest.approx(WITHOUT_RING, abs=1e-6)


def test_a_root_solves_the_integral_over_velocities():
    m, k, plasma = 6, 0.003, Plasma(ti=0.8, kappa_n=0.0004, kappa_t=0.006)
    omega, kp = itg_root(m, k, plasma, 20), jn_zeros(m, 1)[0] / 20
    (across, weights), s = np.polynomial.laguerre.laggauss(30), np.linspace(-9, 9, 1801)[:, None]
    u, drive = s * np.sqrt(0.8), m * (0.0004 + 0.006 * (s**2 / 2 + across - 1.5))
    response = j0(kp * np.sqrt(1.6 * across)) ** 2 * (k * u / 0.8 + drive) / (omega - k * u) * np.exp(-(s**2) / 2)
    assert response.sum(axis=0) @ weights * 0.01 / np.sqrt(2 * np.pi) == pytest.approx(1 + kp**2, abs=1e-8)


def test_the_fit_finds_the_strongest_of_several_waves():
    t = np.arange(100) * 40
    assert fit_frequency(np.exp(-1j * REFERENCE * t) + 20 * np.exp(-0.004j * t), 40) == pytest.approx(REFERENCE)


@pytest.mark.parametrize(("m", "k"), [(6, 0.003), (-2, 0.001)])
@pytest.mark.slow
def test_few_markers_find_the_frequency_of_other_waves(m, k):
    assert_near(itg_frequency(m, k, markers=4096), itg_root(m, k, Plasma(), 20))


@pytest.mark.slow
def test_the_reference_mode():
    assert_near(itg_frequency(4, 0.002), REFERENCE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "wave",
    [Wave(4, 0.002, points=1), Wave(3, 0.004), Wave(5, -0.002, Plasma(0.6, 0.0005, 0.005, flat=True))],
    ids=["no gyro-average", "slow growth", "cold ions and a density gradient"],
)
def test_other_plasmas_follow_the_dispersion_relation(wave):
    amplitudes = list(wave.amplitudes(wave.linear_run(load_application("euterpe"), 16_384)))
    assert_near(fit_frequency(amplitudes, wave.dt), itg_root(wave.m, wave.k, wave.plasma, 20, wave.points > 1))


@pytest.mark.parametrize(("k", "cause"), [(0.0002, "the wall"), (0.02, "a damped mode")])
def test_a_run_that_misses_the_root_is_refused(k, cause):
    with pytest.raises(ValueError, match=f"has not converged.*{cause}"):
        itg_frequency(4, k, markers=4096)


@pytest.mark.parametrize(("m", "k"), [(0, 0.002), (2.5, 0.002), (33, 0.002), (4, 0), (4, np.nan)])
def test_a_wave_that_cannot_be_measured_is_refused(m, k):
    with pytest.raises(ValueError, match="must be"):
        itg_frequency(m, k)


@pytest.mark.parametrize(
    "options", [["--domains", "2"], ["--blocks", "3"], ["--push-share", "0.5"], ["--threads", "5000"]]
)
def test_the_demo_names_options_that_do_not_fit(options, tmp_path, capsys):
    assert demo.main([*options, "--picture", str(tmp_path / "a.png")]) == 2
    assert "--help" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [None, 2])
def test_the_demo_meets_theory_and_draws(ranks, tmp_path):
    load_application("euterpe")
    launcher = [shutil.which("mpiexec"), "-n", str(ranks)] if ranks else []
    hidden = "" if ranks else "sys.modules['mpi4py'] = None; "
    program = f"import sys; {hidden}from fortlane.cli.main import main; sys.exit(main())"
    command = [*launcher, sys.executable, "-c", program, "demo", "euterpe", "--markers", "4096", "--steps", "4"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" ok") == 6 and f"{ranks or 1} domain(s)" in done.stdout
    assert imread(tmp_path / "euterpe.png").std() > 0.05
