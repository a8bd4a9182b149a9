"""`fortlane demo mhd`: the Brio-Wu shock tube, an Alfvén wave and the Orszag-Tang vortex, against their references."""

import time

from fortlane_apps.common import InputError
from fortlane_apps.common.console import Check, Demo, count, demo_parser, run_demo
from fortlane_apps.mhd import checks
from fortlane_apps.mhd.picture import save_picture

FEWEST_CELLS, MOST_CELLS = 128, 4096


def main(argv: list[str]) -> int:
    parser = demo_parser("mhd", __doc__)
    parser.add_argument("--cells", type=count, default=128, metavar="N", help="across the vortex (default: 128)")
    return run_demo(parser, argv, _show)


def _show(demo: Demo) -> int:
    cells = demo.options.cells
    if not FEWEST_CELLS <= cells <= MOST_CELLS:
        cause = f"the references hold from {FEWEST_CELLS} cells, and the demo takes at most {MOST_CELLS}."
        raise InputError("--cells", None, cause, "Choose a count in that range.")
    kernels = demo.load_kernels()
    with demo.progress() as progress:
        lines = progress.add_task("Brio-Wu, Alfvén wave, advection", total=3)
        plane = progress.add_task(f"Orszag-Tang on {cells} x {cells}", total=1)
        cube = progress.add_task("A step in 3D, against the original", total=1)
        profile, rows = checks.brio_wu(kernels)
        progress.advance(lines)
        errors = {}
        for name, problem in (("Alfvén wave", checks.alfven), ("CIP alone", checks.advection)):
            errors[name], more = problem(kernels)
            rows += more
            progress.advance(lines)
        start = time.perf_counter()
        vortex, more = checks.vortex(kernels, cells, lambda share: progress.update(plane, completed=share))
        seconds = time.perf_counter() - start
        verified = Check.all_verified(checks.verified_step(kernels))
        progress.advance(cube)
    status = demo.report([*rows, *more, verified])
    each = 1e9 * seconds / vortex.steps / cells**2
    demo.console.print(f"The vortex took {vortex.steps:,} steps in {seconds:.1f} s: {each:.0f} ns per cell and step.")
    if demo.is_root:
        save_picture(demo.options.picture, profile, errors, vortex)
    demo.console.print(f"Saved the shock tube, the errors and the vortex in {demo.options.picture}")
    return status
