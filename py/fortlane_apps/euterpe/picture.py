"""The demo's picture: the linear mode against theory, and the turbulence that it grows into."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fortlane_apps.euterpe.cylinder import Cylinder, Floats
from fortlane_apps.euterpe.itg import Wave
from fortlane_apps.euterpe.simulation import Snapshot
from fortlane_apps.euterpe.splines import axes

TIME, RADIUS = r"t ($1/\Omega_i$)", r"r ($\rho_s$)"


def save_picture(
    path: Path, wave: Wave, theory: complex, amplitudes: Sequence[complex], history: Sequence[Snapshot]
) -> None:
    """`amplitudes` are those of the linear run, and `history` is the nonlinear one, in the same cylinder."""
    figure = Figure(figsize=(11, 8.5), layout="constrained")
    (growth, energy), (section, heating) = figure.subplots(2, 2)
    _growth(growth, wave, theory, np.asarray(amplitudes))

    times, energies = np.array([(each.time, each.field_energy / wave.cylinder.volume) for each in history]).T
    energy.semilogy(times, energies, label="field energy per volume")
    energy.semilogy(times, [each.weight_squared.mean() for each in history], label=r"mean of $w^2$")
    energy.set(title="Nonlinear run: growth and saturation", xlabel=TIME)
    energy.legend()

    _section(section, wave.cylinder, history[-1].potential)
    centres = (np.arange(wave.cylinder.nr) + 0.5) * wave.cylinder.radius / wave.cylinder.nr
    for each in history[:: -max(len(history) // 4, 1)][3::-1]:
        heating.plot(centres, each.heating, label=f"t = {each.time:,.0f}")
    heating.set(title="Nonlinear run: heat moves outwards", xlabel=RADIUS, ylabel=r"$\delta T_i / T_i$")
    heating.legend()
    figure.savefig(path, dpi=110)


def _growth(panel: Axes, wave: Wave, theory: complex, amplitudes: Floats) -> None:
    times, anchor = wave.dt * np.arange(len(amplitudes)), len(amplitudes) * 3 // 4
    line = amplitudes[anchor] * np.exp(-1j * theory * (times - times[anchor]))
    panel.semilogy(times, np.abs(amplitudes), label="amplitude")
    panel.semilogy(times, np.abs(amplitudes.real), ".", label="its real part")
    panel.semilogy(times, np.abs(line.real), "k--", linewidth=1, label="theory")
    panel.set(title=f"Linear run: m = {wave.m}, k = {wave.k:g}", xlabel=TIME, ylabel=r"$|\Phi|$ (any unit)")
    panel.set_ylim(bottom=np.abs(amplitudes).min() / 5)
    panel.legend()


def _section(panel: Axes, cylinder: Cylinder, potential: Floats) -> None:
    radii, angles = np.linspace(0, cylinder.radius, 81), np.linspace(0, 2 * np.pi, 181)
    r, theta, z = axes(cylinder)
    waves = potential - potential.mean(axis=(1, 2), keepdims=True)
    values = r.values(radii) @ (waves @ z.values(0.0)) @ theta.values(angles).T
    x, y, limit = np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles)), np.abs(values).max()
    mesh = panel.pcolormesh(x, y, values, shading="gouraud", cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True)
    panel.figure.colorbar(mesh, label=r"$e \Phi / T_e$")
    panel.set(title="The last potential at z = 0, less its zonal part", aspect="equal")
    panel.set(xlabel=r"x ($\rho_s$)", ylabel=r"y ($\rho_s$)")
