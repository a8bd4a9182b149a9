"""One CIP-MOCCT step in three dimensions on one core, beside gfortran, numba and the memory's bandwidth."""

from functools import partial

import numpy as np

from fortlane_apps import mhd
from fortlane_apps.common import load_application
from grids import mhd_loops
from harness import ROOT, Entrant, gfortran, options, print_table, race

MODULES = {
    "grid": ["fill_ghosts"],
    "fluid": ["find_stress", "accelerate", "compress"],
    "characteristics": ["trace_edges"],
    "field": ["add_tension", "induce"],
    "advection": ["find_courant", "update_derivatives", "advect"],
}
# The arrays that each op reads or writes, times its calls in a step, in the order above. Ghost cells are left out.
BYTES_PER_CELL = 8 * (12 + 10 + 8 + 3 * 8 + 3 * 7 + 9 + 4 * 6 + 5 * 11 + 15 * 9)


class Compiled:
    """One of gfortran's builds, in the place of fortlane's kernels."""

    def __init__(self, peer):
        for module, names in MODULES.items():
            for name in names:
                setattr(self, name, partial(peer.call, f"mhd_{module}::{name}"))


@mhd_loops.jit
def triad(a, b, c):
    for n in range(len(a)):
        a[n] = b[n] + 3 * c[n]


def require_agreement(contenders):
    """On a state with no symmetry, since the upwind side of a speed of zero hangs on rounding."""
    grid, own, results = mhd.Grid((12, 7, 5), 0.1), contenders[0][1], []
    values = np.random.default_rng(0).uniform(-0.5, 0.5, (*grid.shape, 8))
    for label, kernels in contenders:
        plasma = mhd.Plasma(
            grid, 5 / 3, 1 + values[..., 0], 1 + values[..., 1], values[..., 2:5], values[..., 5:], kernels=own
        )
        plasma.kernels = kernels
        for _ in range(3):
            plasma.step(0.002)
        plasma.kernels = own
        results.append(np.concatenate([each.ravel() for each in (plasma.rho, plasma.p, plasma.velocity, plasma.field)]))
        np.testing.assert_allclose(results[-1], results[0], rtol=0, atol=1e-12, err_msg=label)


def main():
    opts = options(__doc__)
    exact, fast = (load_application("mhd", threads=1, math=math) for math in ("exact", "fast"))
    peers = [("gfortran, best flags", Compiled(peer)) for peer in gfortran((ROOT / "fortran/mhd").glob("*.f90"))]
    contenders = [("fortlane, exact", exact), ("fortlane, fast", fast), *peers, ("numba", mhd_loops)]
    require_agreement(contenders)
    if opts.build:
        return
    side, rounds = (40, 2) if opts.quick else (96, 4)
    plasma = mhd.orszag_tang(side, side, kernels=exact)
    for _ in range(3):
        plasma.step(plasma.grid.h / 10)

    def step(kernels):
        plasma.kernels = kernels
        plasma.step(plasma.grid.h / 10)

    streams = [np.ones(2**24) for _ in range(3)]
    entrants = [Entrant(label, partial(step, kernels)) for label, kernels in contenders]
    seconds = race([*entrants, Entrant("triad", partial(triad, *streams))], rounds, cpu=opts.cpu)
    bandwidth = sum(each.nbytes for each in streams) / seconds.pop("triad")
    best_peer = min(seconds["gfortran, best flags"], seconds["numba"])
    gains = {label: best_peer / own for label, own in seconds.items()}
    shares = {label: BYTES_PER_CELL * side**3 / own / bandwidth for label, own in seconds.items()}
    print(
        f"One step of a vortex on {side}^3 cells, on one core. Its loops must move {BYTES_PER_CELL:,} bytes a cell. "
        f"A triad on arrays of 128 MiB moves {bandwidth / 1e9:.1f} GB/s, counted in the same way.\n"
    )
    print_table(
        ["Code", "ns per cell", "Times the better peer", "Share of the bandwidth"],
        [(label, 1e9 * own / side**3, gains[label], f"{shares[label]:.0%}") for label, own in seconds.items()],
    )


if __name__ == "__main__":
    main()
