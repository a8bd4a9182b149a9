"""`fortlane demo dslash`: the Wilson and domain-wall operators, their solvers and the pion, against their references.

Under `mpiexec`, the ranks share each lattice.
"""

import time
from functools import partial

import numpy as np

from fortlane_apps.common import InputError
from fortlane_apps.common.console import Check, Demo, demo_parser, run_demo
from fortlane_apps.dslash import checks
from fortlane_apps.dslash.dirac import FLOPS_PER_SITE, PRECISIONS, Dirac
from fortlane_apps.dslash.gauge import plaquette, rough_field
from fortlane_apps.dslash.picture import save_picture
from fortlane_apps.dslash.solvers import pion_correlator

ACTIONS = {"Wilson": checks.WILSON, "Domain wall": checks.DOMAIN_WALL}
TIMED_SHAPE = (8, 8, 8, 8)


def main(argv: list[str]) -> int:
    return run_demo(demo_parser("dslash", __doc__), argv, _show)


def _show(demo: Demo) -> int:
    kernels, links = demo.load_kernels(), rough_field(checks.SHAPE)
    build = partial(Dirac, comm=demo.comm, kernels=kernels)
    try:
        layout = build(links, checks.WILSON).layout
    except ValueError:
        cause = f"{demo.comm.size} ranks cannot share the demo's small lattice."
        raise InputError("mpiexec", None, cause, "Start 1, 2, 3, 4, 6, 8, 12, 16, 24 or 32.") from None
    demo.console.print(f"Lattice:     4^3 x 8, in {layout.lanes} lanes on {layout.blocks.prod()} rank(s)")
    rows, correlators = [Check.near("Mean plaquette", plaquette(links), checks.PLAQUETTE, 1e-12, ".12f")], {}
    with demo.progress() as progress:
        tasks = {name: progress.add_task(f"{name}: symmetries and 12 solves", total=13) for name in ACTIONS}
        for name, action in ACTIONS.items():
            rows += checks.symmetries(name, build, links, action)
            advance = partial(progress.advance, tasks[name])
            advance()
            found, wanted = pion_correlator(build(links, action), advance, mixed=True), checks.CORRELATORS[action]
            rows.append(Check.near(f"{name}: pion C(0)", found[0], wanted[0], 1e-8, ".9f"))
            rows.append(Check.under(f"{name}: error of C(t)", np.abs(found / wanted - 1).max(), 1e-8))
            correlators[name] = found, np.array(wanted)
    histories, more = checks.solvers(build(links, checks.WILSON))
    verified = Check.all_verified(checks.verified_products(kernels, links))
    status = demo.report([*rows, *checks.free_spectrum(build), *more, verified])
    dirac = build(rough_field(TIMED_SHAPE), checks.DOMAIN_WALL)
    rates = " and ".join(f"{_gflops(dirac, precision):.1f} in {precision}" for precision in PRECISIONS)
    demo.console.print(f"The domain-wall operator on 8^4 x 8, in Gflop/s: {rates} precision.")
    if demo.is_root:
        save_picture(demo.options.picture, correlators, histories)
    demo.console.print(f"Saved the correlators and the residuals in {demo.options.picture}")
    return status


def _gflops(dirac: Dirac, precision: str) -> float:
    f, seconds = dirac.pack(checks.random_spinor(dirac), precision=precision), []
    for _ in range(8):
        start = time.perf_counter()
        dirac.full(f)
        seconds.append(time.perf_counter() - start)
    return float(FLOPS_PER_SITE * np.prod(dirac.spinor_shape[:-2]) / min(seconds) / 1e9)
