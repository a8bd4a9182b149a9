"""The domain-wall operator on one core, beside scalar code in the scalar layout and the core's peak."""

from functools import partial

import numpy as np

from fortlane_apps import dslash
from fortlane_apps.common import load_application
from fortlane_apps.dslash.checks import DOMAIN_WALL, random_spinor
from fortlane_apps.dslash.dirac import FLOPS_PER_SITE, PRECISIONS
from grids import dslash_loops
from harness import ROOT, Entrant, gfortran, options, print_table, race

SHAPE, TRIPS = (8, 8, 8, 8), 200_000
FLOPS = FLOPS_PER_SITE * np.prod(SHAPE) * DOMAIN_WALL.ls
BAGEL = {"double": "28%", "single": "41%"}
PEERS = ("gfortran, best flags", "numba")


def scalar_entrants(builds, scalar, spinor, precision, check):
    """They take the tables of the layout that has one lane, whose pairs of reals are complex numbers."""
    f = scalar.pack(spinor, precision=precision)
    hop = scalar.hopping(None, f)
    masses = [f.dtype.type(each) for each in (DOMAIN_WALL.diagonal, DOMAIN_WALL.wall)]
    sizes, arrays = f.shape[4:], [np.asfortranarray(each[:1]) for each in (hop.links, f, f)]
    out = arrays[-1]
    runs = [peer.bind("scalar_layout::domain_wall", *sizes, *masses, hop.neighbours, *arrays) for peer in builds]
    entrants = [Entrant(PEERS[0], run) for run in runs]
    as_complex = [each.T[..., 0].view(np.result_type(f.dtype, 1j)) for each in arrays]
    entrants.append(
        Entrant(PEERS[1], partial(dslash_loops.domain_wall, *masses, hop.neighbours.T.reshape(-1, 8), *as_complex))
    )
    for entrant in entrants:
        out[...] = 0
        entrant.run()
        check(scalar.unpack({None: out}), err_msg=entrant.label)
    return entrants


def measure(precision, loads, opts):
    """Gflop/s by label, and the peak."""
    real, links = PRECISIONS[precision], dslash.rough_field(SHAPE)
    kind = np.dtype(real).itemsize
    builds = gfortran([ROOT / "benchmarks/grids" / name for name in ("domain_wall.F90", "peak.F90")], f"-DWP={kind}")
    scalar = dslash.Dirac(links, DOMAIN_WALL, lanes=1, kernels=loads["exact"])
    spinor = random_spinor(scalar)
    check = partial(np.testing.assert_allclose, desired=scalar.apply(spinor), rtol=0, atol=np.finfo(real).eps)
    entrants = []
    for math, kernels in loads.items():
        dirac = dslash.Dirac(links, DOMAIN_WALL, kernels=kernels)
        check(dirac.apply(spinor, precision=precision), err_msg=math)
        entrants.append(Entrant(f"fortlane, {math}", partial(dirac.full, dirac.pack(spinor, precision=precision))))
    entrants += scalar_entrants(builds, scalar, spinor, precision, check)
    if opts.build:
        return {}, 0
    widths = {f"peak {n}": n for n in (384 // kind, 768 // kind)}
    for label, n in widths.items():
        entrants += [
            Entrant(label, peer.bind("peak::multiply_add", n, TRIPS, real(0.5), np.ones(n, real))) for peer in builds
        ]
    seconds = race(entrants, 4 if opts.quick else 25, cpu=opts.cpu, calls=2)
    peak = max(2 * n * TRIPS / seconds.pop(label) for label, n in widths.items())
    return {label: FLOPS / own / 1e9 for label, own in seconds.items()}, peak / 1e9


def main():
    opts = options(__doc__)
    loads = {math: load_application("dslash", threads=1, math=math) for math in ("exact", "fast")}
    results = {precision: measure(precision, loads, opts) for precision in BAGEL}
    if opts.build:
        return
    peaks = " and ".join(f"{peak:.0f} Gflop/s in {precision}" for precision, (_, peak) in results.items())
    print(
        f"The whole operator on 8^4 x 8, on one core, at {FLOPS_PER_SITE:,} flops for each site and slice. "
        f"Multiply-adds in registers reach {peaks} precision. Bagel's share is that of a whole solver, "
        "and of a peak that allows for the mix of operations.\n"
    )
    rows, gains = [], {}
    for precision, (rates, peak) in results.items():
        gains[precision] = {label: rate / max(rates[each] for each in PEERS) for label, rate in rates.items()}
        rows += [
            (precision, label, rate, gains[precision][label], f"{rate / peak:.0%}") for label, rate in rates.items()
        ]
        rows.append((precision, "Bagel, on BlueGene/Q", None, None, BAGEL[precision]))
    print_table(["Precision", "Code", "Gflop/s", "Times the better peer", "Share of the peak"], rows)


if __name__ == "__main__":
    main()
