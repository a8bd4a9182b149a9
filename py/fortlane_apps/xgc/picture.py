"""The demo's picture: orbits, the wave's potential, the electrons' departure from it, and the zonal flow."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation
from scipy.constants import electron_volt
from scipy.sparse import coo_array

from fortlane_apps.xgc.equilibrium import Equilibrium, Floats
from fortlane_apps.xgc.orbit import follow_marker
from fortlane_apps.xgc.simulation import Model, State
from fortlane_apps.xgc.species import DEUTERONS, ELECTRONS, Species
from fortlane_apps.xgc.tokamak import Tokamak
from fortlane_apps.xgc.zonal import FIT_AFTER, FREQUENCY, RESIDUAL, ZonalFlow

NODES_PER_SMOOTHING_PASS = 800  # so that the blur is about as wide on any mesh
# Label, species, square root of the normalised flux at the start, pitch, colour.
ORBITS = (
    ("passing electron", ELECTRONS, 0.25, 0.8, "#0072b2"),
    ("trapped electron", ELECTRONS, 0.88, 0.55, "#009e73"),
    ("trapped deuteron", DEUTERONS, 0.62, 0.5, "#d55e00"),
)


def save_picture(path: Path, model: Model, state: State, flow: ZonalFlow | None) -> None:
    """Fills the tables of the model's kernels anew, for the orbits."""
    equilibrium, mesh = model.tokamak.equilibrium, model.tokamak.mesh
    tokamak = Tokamak(model.tokamak.kernels, equilibrium, mesh, planes=1)
    triangulation = Triangulation(mesh.nodes[:, 0], mesh.nodes[:, 1], mesh.triangles)
    psin = tokamak.field(mesh.nodes)[1]
    potential = state.potential[:, 0] / model.electrons.temperature_at(psin)
    dn_h = _smoothed(tokamak, state.dn_h[:, 0]) / model.electrons.density_at(psin)

    figure = Figure(figsize=(13, 10 if flow else 6.8), layout="constrained")
    rows = figure.add_gridspec(2, height_ratios=(6.8, 3.2)) if flow else figure.add_gridspec()
    top = figure.add_subfigure(rows[0])
    top.suptitle(f"{equilibrium.name}: ions and electrons after {state.steps * model.dt * 1e6:.2g} µs")
    panels = top.subplots(1, 3, sharex=True, sharey=True)
    panels[0].triplot(triangulation, color="0.8", linewidth=0.25)
    _draw_orbits(panels[0], tokamak)
    for panel, values in zip(panels[1:], (100 * potential, 100 * dn_h), strict=True):
        limit = np.abs(values).max()
        colours = panel.tripcolor(triangulation, values, shading="gouraud", cmap="RdBu_r", vmin=-limit, vmax=limit)
        top.colorbar(colours, ax=panel, shrink=0.7)
    titles = (
        "Mesh and orbits\nwith no electric field",
        "The wave's own potential\n$e\\Phi/T_e$ in per cent, at $\\varphi = 0$",
        "Non-adiabatic electrons\n$\\delta n_h/n$ in per cent, smoothed",
    )
    for panel, title in zip(panels, titles, strict=True):
        _draw_outline(panel, equilibrium, mesh.nodes)
        panel.set(title=title, xlabel="R (m)")
    panels[0].set_ylabel("Z (m)")
    top.legend(loc="outside lower center", ncols=5, frameon=False)
    if flow:
        _draw_zonal_flow(figure.add_subfigure(rows[1]).subplots(), flow)
    figure.savefig(path, dpi=130)


def _smoothed(tokamak: Tokamak, density: Floats) -> Floats:
    """There are too few electron markers for the mesh, so average over neighbours."""
    pairs, volume = tokamak.mesh.node_pairs, tokamak.node_volumes
    neighbours = coo_array((np.ones(len(pairs[0])), pairs)).tocsr()
    for _ in range(len(density) // NODES_PER_SMOOTHING_PASS):
        density = neighbours @ (density * volume) / (neighbours @ volume)
    return density


def _draw_zonal_flow(panel: Axes, flow: ZonalFlow) -> None:
    frequency, residual, curve = flow.fit()
    late, (level, within) = flow.times > FIT_AFTER, RESIDUAL
    panel.axhspan(
        level - within, level + within, color="0.85", label=f"theory: $\\omega$ = {FREQUENCY[0]}, residual {level:.2f}"
    )
    panel.plot(flow.times, flow.field, color="#0072b2", label="run")
    fitted = f"fit: $\\omega$ = {frequency:.2f}, residual {residual:.2f}"
    panel.plot(flow.times[late], curve[late], color="#d55e00", linestyle="--", linewidth=1, label=fitted)
    panel.set(title="Zonal flow in a circular tokamak", xlabel="$t\\,v/R_0$", ylabel="$E_r(a/2)$ over its first value")
    panel.margins(x=0)
    panel.legend(ncols=3, frameon=False, loc="upper right")


def _draw_orbits(panel: Axes, tokamak: Tokamak) -> None:
    equilibrium = tokamak.equilibrium
    for label, species, rho, pitch, colour in ORBITS:
        r, z = equilibrium.surfaces(np.array([rho]))[0, 0]
        energy_ev = 1000.0 if species is ELECTRONS else _wide_banana_energy(equilibrium, species)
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
