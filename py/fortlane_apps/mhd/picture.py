"""The demo's picture: the shock tube, the convergence of smooth waves, and the vortex."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fortlane_apps.mhd.checks import PLATEAUS
from fortlane_apps.mhd.grid import Floats
from fortlane_apps.mhd.plasma import Plasma


def save_picture(path: Path, profile: Floats, errors: dict[str, dict[int, float]], vortex: Plasma) -> None:
    figure = Figure(figsize=(14, 7.2), layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=(1, 1.08))
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    panels = left.subplots(3, 2).ravel()
    left.suptitle(f"Brio-Wu shock tube at t = 0.1, on {len(profile)} cells")
    x = (np.arange(len(profile)) + 0.5) / len(profile)
    starts, ends, states = zip(*PLATEAUS, strict=True)
    for n, label in enumerate((r"$\rho$", "$p$", "$V_x$", "$V_y$", "$B_y$")):
        exact = [state[n] for state in states]
        panels[n].hlines(exact, starts, ends, color="#e69f00", linewidth=4, alpha=0.6, label="exact plateaus")
        panels[n].plot(x, profile[:, n], ".-", color="#0072b2", markersize=2.5, linewidth=0.6, label="computed")
        panels[n].set(xlabel="x", ylabel=label, xlim=(0, 1))
    panels[0].legend(frameon=False, fontsize="small")
    _draw_errors(panels[5], errors)
    right.suptitle(f"Orszag-Tang vortex at t = {vortex.time:g}: density and magnetic field lines")
    _draw_vortex(right.subplots(), vortex)
    figure.savefig(path, dpi=120)


def _draw_errors(panel: Axes, errors: dict[str, dict[int, float]]) -> None:
    for (name, by_cells), colour in zip(errors.items(), ("#009e73", "#d55e00"), strict=True):
        cells, values = list(by_cells), list(by_cells.values())
        order = -np.polyfit(np.log(cells), np.log(values), 1)[0]
        panel.loglog(cells, values, "o-", color=colour, label=f"{name}: order {order:.1f}")
    panel.set_xticks(cells, map(str, cells))
    panel.set_xticks([], minor=True)
    panel.set(xlabel="cells", ylabel="smooth wave: error in a period", ylim=(3e-7, None))
    panel.legend(frameon=False, fontsize="small", loc="lower left")


def _draw_vortex(panel: Axes, vortex: Plasma) -> None:
    b, h = vortex.field[:, :, 0], vortex.grid.h
    image = panel.imshow(vortex.rho[:, :, 0].T, origin="lower", extent=(0, 1, 0, 1), cmap="magma")
    # Field lines are the contours of A_z, which the faces' fluxes give at the corners.
    along_x = np.concatenate([[0], -h * np.cumsum(b[:-1, 0, 1])])
    potential = along_x[:, None] + h * (np.cumsum(b[..., 0], axis=1) - b[..., 0])
    corners = h * np.arange(len(b))
    panel.contour(corners, corners, potential.T, 14, colors="white", linewidths=0.5, linestyles="solid", alpha=0.7)
    panel.set(xlabel="x", ylabel="y")
    panel.figure.colorbar(image, ax=panel, label=r"$\rho$", shrink=0.8)
