"""The demo's picture: orbits, the imposed potential, and the density that the electrons deposited."""

import os
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation
from scipy.constants import electron_mass, electron_volt, elementary_charge
from scipy.sparse import coo_array

from fortlane_apps.xgc.equilibrium import Equilibrium, Floats
from fortlane_apps.xgc.errors import InputError
from fortlane_apps.xgc.migration import Run
from fortlane_apps.xgc.orbit import follow_marker
from fortlane_apps.xgc.species import DEUTERON_MASS, Species
from fortlane_apps.xgc.tokamak import Tokamak

NODES_PER_SMOOTHING_PASS = 800  # so that the blur is about as wide on any mesh
ELECTRON, DEUTERON = Species(electron_mass, -elementary_charge), Species(DEUTERON_MASS, elementary_charge)
# Label, species, square root of the normalised flux at the start, pitch, colour.
ORBITS = (
    ("passing electron", ELECTRON, 0.25, 0.8, "#0072b2"),
    ("trapped electron", ELECTRON, 0.88, 0.55, "#009e73"),
    ("trapped deuteron", DEUTERON, 0.62, 0.5, "#d55e00"),
)


def check_picture_path(path: Path) -> None:
    """Fail before the run, and not after it."""
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(
            path, None, "this is not a kind of picture that can be saved.", "End it in .png, .pdf or .svg."
        )
    if path.is_dir() or not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(path, None, "cannot be written.", "Give --picture a file in a folder that you can write to.")


def save_picture(path: Path, run: Run, potential: Floats, density: Floats, toroidal_mode: int) -> None:
    """Sets the tokamak's potential to zero, for the orbits."""
    tokamak, equilibrium, mesh = run.tokamak, run.tokamak.equilibrium, run.tokamak.mesh
    triangulation = Triangulation(mesh.nodes[:, 0], mesh.nodes[:, 1], mesh.triangles)
    psin = tokamak.field(mesh.nodes)[1]
    boltzmann = 100 * potential[:, 0] / np.interp(psin, (0, 1), run.species.temperature_ev)
    response = (
        100 * _wave_on_first_plane(tokamak, density, toroidal_mode) / np.interp(psin, (0, 1), run.species.density)
    )

    figure = Figure(figsize=(12.5, 7), layout="compressed")
    figure.suptitle(
        f"{equilibrium.name}: {len(run.markers):,} electron markers after {run.steps * run.dt * 1e6:.2g} µs"
    )
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    panels[0].triplot(triangulation, color="0.8", linewidth=0.25)
    tokamak.set_potential(0.0)
    _draw_orbits(panels[0], tokamak)
    limit = np.abs(boltzmann).max()
    for panel, values in zip(panels[1:], (boltzmann, response), strict=True):
        colours = panel.tripcolor(triangulation, values, shading="gouraud", cmap="RdBu_r", vmin=-limit, vmax=limit)
    figure.colorbar(colours, ax=panels[2], label=r"per cent, on the plane $\varphi = 0$")
    titles = (
        "Mesh and orbits\nwith no electric field",
        "Imposed potential\n$e\\Phi/T_e$",
        f"Deposited density $\\delta n/n$\nharmonic {toroidal_mode}, smoothed",
    )
    for panel, title in zip(panels, titles, strict=True):
        _draw_outline(panel, equilibrium, mesh.nodes)
        panel.set(title=title, xlabel="R (m)")
    panels[0].set_ylabel("Z (m)")
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=130, bbox_inches="tight")


def _wave_on_first_plane(tokamak: Tokamak, density: Floats, mode: int) -> Floats:
    """One plane has too few markers to show the wave, so take its harmonic from all, and average over neighbours."""
    phase = np.cos(mode * np.linspace(0, 2 * np.pi, tokamak.planes, endpoint=False))
    triangles = tokamak.mesh.triangles
    pairs = np.repeat(triangles, 3, axis=1).ravel(), np.tile(triangles, 3).ravel()
    neighbours = coo_array((np.ones(len(pairs[0])), pairs)).tocsr()
    wave, volume = density @ phase / (phase @ phase), tokamak.node_volumes
    for _ in range(len(wave) // NODES_PER_SMOOTHING_PASS):
        wave = neighbours @ (wave * volume) / (neighbours @ volume)
    return np.asarray(wave)


def _draw_orbits(panel: Axes, tokamak: Tokamak) -> None:
    equilibrium = tokamak.equilibrium
    for label, species, rho, pitch, colour in ORBITS:
        r, z = equilibrium.surfaces(np.array([rho]))[0, 0]
        energy_ev = 1000.0 if species is ELECTRON else _wide_banana_energy(equilibrium, species)
        dt = 0.03 * r / np.sqrt(2 * energy_ev * electron_volt / species.mass)
        path = follow_marker(tokamak, species, energy_ev, pitch, r, z, dt, 6000)
        panel.plot(path[:, 0], path[:, 1], color=colour, linewidth=1.6, label=f"{label}, {energy_ev / 1000:g} keV")


def _wide_banana_energy(equilibrium: Equilibrium, species: Species) -> float:
    """An energy at which the orbit spans a like share of the flux in any machine, to one digit."""
    momentum = 0.2 * species.charge * (equilibrium.psi_edge - equilibrium.psi_axis) / equilibrium.axis[0]
    return float(f"{momentum**2 / (2 * species.mass * electron_volt):.0e}")


def _draw_outline(panel: Axes, equilibrium: Equilibrium, nodes: Floats) -> None:
    is_first = panel is panel.figure.axes[0]
    boundary = np.vstack([equilibrium.boundary, equilibrium.boundary[0]])
    panel.plot(*boundary.T, color="0.25", linewidth=0.8, linestyle="--", label="plasma boundary" * is_first)
    shown = [nodes, boundary]
    if equilibrium.wall is not None:
        panel.plot(*equilibrium.wall.T, color="black", linewidth=1.2, label="wall" * is_first)
        shown.append(equilibrium.wall)
    low, high = np.vstack(shown).min(axis=0), np.vstack(shown).max(axis=0)
    margin = 0.04 * (high - low).max()
    panel.set(aspect="equal", xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))
