"""Each euterpe kernel on each back end, beside the same source under gfortran's best flags."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fortlane_apps.common import load_application
from fortlane_apps.euterpe import Cylinder, Plasma, Simulation, Wave
from harness import ROOT, Entrant, Options, Peer, gfortran, options, print_table, race

CORES = len(os.sched_getaffinity(0))
WAVE, LARGE = Wave(4, 0.002), Cylinder(nr=64, ntheta=128, nz=64)
SETTINGS = {  # by column, with the maths
    **{f"`{name}`": ("exact", {"backend": name, "threads": 1}) for name in ("original", "threads", "lanes", "auto")},
    '`auto`, `math="fast"`': ("fast", {"threads": 1}),
    f"`lanes`, {CORES} thread{'s' * (CORES > 1)}": ("exact", {"backend": "lanes", "threads": CORES}),
}


@dataclass(frozen=True)
class Case:
    op: str
    note: str = ""
    cylinder: Cylinder = WAVE.cylinder
    is_sorted: bool = False
    scatter: str | None = None


CASES = [
    *(Case(op) for op in ("push", "pull", "gather", "locate", "moments")),
    *(Case(op, ", large grid", LARGE) for op in ("push", "pull")),
    *(Case(op, ", large grid, sorted", LARGE, is_sorted=True) for op in ("push", "pull")),
    Case("pull", ", atomics on several threads", scatter="atomic"),
]


def arguments(case: Case, run: Simulation) -> tuple[list[Any], Any]:
    """What follows the markers, and the array among that which the kernel adds to."""
    shape = [cells + 2 for cells in case.cylinder.cells]
    c = np.asfortranarray(np.random.default_rng(0).normal(size=shape) / 100)
    sums = np.zeros(shape if case.op == "pull" else (3, case.cylinder.nr), order="F")
    own = {"push": [run.plasma, c, 1.0, 1], "pull": [sums], "gather": [c], "locate": [], "moments": [run.plasma, sums]}
    return [run.grid, *own[case.op]], sums


def measure(case: Case, runs: dict[str, Simulation], peers: list[Peer], opts: Options) -> dict[str, float]:
    """Seconds by label. Every entrant's markers and sums are then checked against the original's."""
    exact, entrants, results = runs["exact"], [], []
    if case.is_sorted:  # these cases come after the others on their grid
        exact.sort()
    start = exact.markers.to_numpy()

    def enter(label: str, call: Any, markers: Any, fill: Any, sums: Any) -> None:
        entrants.append(Entrant(label, call, lambda: (fill(start), sums.fill(0))))
        results.append((label, markers, sums))

    for label, (math, settings) in SETTINGS.items():
        k, (rest, sums) = runs[math].kernels, arguments(case, runs[math])
        op, markers = getattr(k, case.op).using(scatter=case.scatter, **settings), k.ion(len(start))
        enter(label, partial(op, markers, *rest), markers, markers.fill, sums)
    for peer in peers:
        markers, (rest, sums) = start.copy(), arguments(case, exact)
        rest = [as_bytes(exact, each) if each is exact.grid or each is exact.plasma else each for each in rest]
        call = peer.bind(f"euterpe_loops::{case.op}", len(markers), markers, *rest)
        enter("gfortran", call, markers, partial(np.copyto, markers), sums)
    seconds = race(entrants, 1 if opts.quick else 5, cpu=opts.cpu)
    _, wanted, wanted_sums = results[0]
    for label, markers, sums in results:
        pairs = [(sums, wanted_sums), *((np.asarray(markers[name]), wanted[name]) for name in ("ph", "phi", "cell"))]
        if not all(np.allclose(found, np.asarray(right), rtol=1e-9, atol=1e-9) for found, right in pairs):
            raise SystemExit(f"{case.op}{case.note}: {label} does not give the original's results.")
    return seconds


def as_bytes(run: Simulation, value: Any) -> Any:
    """The grid or the plasma, as a peer takes it."""
    one = (run.kernels.types.grid_type if value is run.grid else run.kernels.types.plasma_type).array(1)
    one[0] = value
    return np.array(one)


def main() -> None:
    opts = options(__doc__)
    sources = [*sorted((ROOT / "fortran" / "euterpe").glob("*.f90")), ROOT / "benchmarks" / "euterpe_loops.f90"]
    peers = gfortran(sources)
    kernels = {math: load_application("euterpe", math=math) for math in ("exact", "fast")}
    if opts.build:
        return
    count, rows = 8192 if opts.quick else 65_536, []
    runs = {
        cylinder: {
            math: Simulation(k, cylinder, Plasma(), count, WAVE.shape, linear=False) for math, k in kernels.items()
        }
        for cylinder in (WAVE.cylinder, LARGE)
    }
    for case in CASES:
        seconds = measure(case, runs[case.cylinder], peers, opts)
        best, name = seconds.pop("gfortran"), f"`{case.op}`{case.note}"
        rows.append([name, 1e9 * best / count, *(best / each for each in seconds.values())])
    sizes = (" x ".join(map(str, cylinder.cells)) for cylinder in runs)
    print(f"{count:,} markers of a nonlinear run on {next(sizes)} cells, or {next(sizes)} on the large grid.")
    print("The other columns are speeds over that of gfortran's best flags, on one core if not stated.\n")
    print_table(["Kernel", "gfortran (ns per marker)", *SETTINGS], rows)


if __name__ == "__main__":
    main()
