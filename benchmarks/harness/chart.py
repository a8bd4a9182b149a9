"""Ratios as dots on a logarithmic axis."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

STYLES = {
    "exact": {"label": "fortlane, exact", "marker": "o", "color": "#0072b2"},
    "fast": {"label": "fortlane, fast", "marker": "D", "color": "#d55e00"},
    "flang": {"label": "flang", "marker": "x", "color": "#555555"},
    "numba": {"label": "numba", "marker": "+", "color": "#009e73"},
}


def draw_speeds(path: Path, speeds: Mapping[str, Mapping[str, float]], title: str) -> None:
    """A row for each key of `speeds`, and a dot for each of its labels."""
    rows = sorted(speeds, key=lambda row: speeds[row]["exact"])
    figure = Figure((7.5, 1.3 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for label in speeds[rows[0]]:
        axes.plot(
            [speeds[row][label] for row in rows],
            rows,
            linestyle="",
            **STYLES.get(label, {"label": label, "marker": "."}),
        )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    axes.set_xlabel(title)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    # With no date and fixed ids, the file changes only where the figures do.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fortlane"}):
        figure.savefig(path, metadata={"Date": None})
