"""The demo's picture: the layers, the solution, and each scheme's speed-up with its predicted peak."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from fortlane_apps.fem.mesh import Array, Mesh
from fortlane_apps.fem.scaling import Scaling

VIEW = Rotation.from_euler("yx", [-28, 18], degrees=True).as_matrix()
REACH = 16  # the curves go on to at most this many times the threads that were timed


def draw(path: Path, mesh: Mesh, displacement: Array, scalings: Mapping[str, Scaling], cores: int) -> None:
    figure = Figure(figsize=(13, 7), layout="constrained")
    axes = figure.subplot_mosaic([["layers", "scaling"], ["solution", "scaling"]])
    faces, elements = mesh.surface
    _body(axes["layers"], mesh, mesh.layers[elements] % 2, "Paired")
    axes["layers"].set_title(f"{mesh.layers.max() + 1} layers: odd and even")
    figure.colorbar(_body(axes["solution"], mesh, displacement[faces, 0].mean(axis=1), "viridis"), shrink=0.8)
    axes["solution"].set_title("Displacement along x")
    _curves(axes["scaling"], scalings, cores)
    figure.savefig(path, dpi=130)


def _body(axes: Any, mesh: Mesh, values: Array, colours: str) -> PolyCollection:
    """The surface, from back to front."""
    corners = (mesh.points @ VIEW.T)[mesh.surface[0]]
    order = np.argsort(corners[:, :, 2].mean(axis=1))
    triangles = PolyCollection(
        list(corners[order, :, :2]), array=values[order], cmap=colours, edgecolors=(0, 0, 0, 0.3), linewidths=0.15
    )
    axes.add_collection(triangles)
    axes.autoscale_view()
    axes.set(aspect="equal")
    axes.set_axis_off()
    return triangles


def _curves(axes: Any, scalings: Mapping[str, Scaling], cores: int) -> None:
    laws = {scheme: law for scheme, each in scalings.items() if (law := each.law)}
    timed = max(max(each.threads) for each in scalings.values())
    last = min(REACH * timed, 1.5 * max([timed, *(law.peak[1] for law in laws.values())]))
    threads = np.geomspace(1, last, 200)
    for scheme, each in scalings.items():
        (dots,) = axes.plot(each.threads, each.speedups, "o", label=scheme)
        if law := laws.get(scheme):
            speedup, at = law.peak
            dots.set_label(
                f"{scheme}: " + (f"peak {speedup:.2f} at {at:.1f} threads" if np.isfinite(at) else "no peak")
            )
            axes.plot(threads, law.speedup(threads), color=dots.get_color())
            if at <= last:
                axes.plot(at, speedup, "*", color=dots.get_color(), markersize=16, markeredgecolor="black")
    axes.axvline(cores, color="grey", linestyle=":", label=f"this machine's {cores} core(s)")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Threads", ylabel="Speed-up of the elastic product", ylim=(0, None))
    fit = "the Universal Scalability Law, and its peak (stars)" if laws else "with too few cores to fit a law"
    axes.set_title(f"Measured (dots), {fit}")
    axes.legend()
