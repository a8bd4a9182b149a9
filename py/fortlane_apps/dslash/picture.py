"""The demo's picture: the pion correlators, and how each solver converges."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fortlane_apps.dslash.layout import Array

COLOURS = ("#0072b2", "#d55e00", "#009e73")


def save_picture(path: Path, correlators: dict[str, tuple[Array, Array]], histories: dict[str, list[float]]) -> None:
    """Each correlator comes with its reference."""
    figure = Figure(figsize=(11.5, 5), layout="constrained")
    pion, residuals = figure.subplots(1, 2)
    for (name, (found, reference)), colour in zip(correlators.items(), COLOURS, strict=False):
        pion.semilogy(reference, color=colour, linewidth=1, label=f"{name}, from sparse matrices")
        pion.semilogy(found, "o", color=colour, label=f"{name}, computed")
    pion.set(title=r"Pion correlator on $4^3 \times 8$, with mass 0.1", xlabel="t", ylabel="C(t)")
    for (name, history), colour, style in zip(histories.items(), COLOURS, ("-", "-", "--"), strict=True):
        iterations = np.arange(1, len(history) + 1)
        residuals.semilogy(iterations, history, style, color=colour, label=f"{name}: {len(history)} iterations")
    residuals.set(title="Wilson operator, one point source", xlabel="iteration", ylabel="relative residual")
    for panel in (pion, residuals):
        panel.legend(frameon=False)
    figure.savefig(path, dpi=130)
