"""`fortlane demo xgc`: migrate an electron push and its deposition, and check each stage against the original."""

import argparse
import textwrap
import time
from functools import partial
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

import fortlane
from fortlane_apps.xgc.eqdsk import read_eqdsk
from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.errors import InputError
from fortlane_apps.xgc.markers import load_maxwellian
from fortlane_apps.xgc.mesh import generate_mesh
from fortlane_apps.xgc.migration import STAGES, SUB_CYCLES, Outcome, Run
from fortlane_apps.xgc.picture import check_picture_path, save_picture
from fortlane_apps.xgc.solovev import solovev_equilibrium
from fortlane_apps.xgc.species import Species
from fortlane_apps.xgc.tokamak import Tokamak, load_kernels
from fortlane_apps.xgc.triangle_files import read_mesh

# A sub-cycle of 1e-8 s suits 1 keV electrons at R = 1.75 m; a smaller torus is circled sooner.
SUB_CYCLE_PER_METRE = 1e-8 / 1.75
POLOIDAL_MODE, TOROIDAL_MODE, VOLTS = 4, 1, 10.0


def main(argv: list[str]) -> int:
    """Returns 0 if every stage agrees with the original, 1 if one does not, and 2 for bad input."""
    options = _parser().parse_args(argv)
    console = Console(highlight=False, markup=False, soft_wrap=True)
    try:
        check_picture_path(options.picture)
        run = _prepare(options, console)
    except InputError as error:
        Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True).print(f"error: {error}")
        return 2
    potential = helical_potential(run.tokamak)
    run.tokamak.set_potential(potential)

    outcomes, reports = {}, {}
    with Progress(console=console) as progress:
        tasks = {name: progress.add_task(name, total=run.steps + 1) for name in STAGES}
        for name, stage in STAGES.items():
            outcomes[name] = stage(run, partial(progress.advance, tasks[name]))
            if verify := outcomes[name].verify:
                reports[name] = verify()
            progress.advance(tasks[name])
    original, *_, final = outcomes.values()
    for name, outcome in outcomes.items():
        console.print(f"\n{name.capitalize()}", style="bold")
        console.print(textwrap.indent(str(outcome.times), "  "))
        if name in reports:
            console.print(textwrap.indent(f"\n{reports[name]}", "  "))
    console.print(_table(outcomes, reports))
    pushes = len(run.markers) * run.steps * SUB_CYCLES
    before, after = (1e9 * row.seconds / pushes for row in (original.times["legacy_push"], final.times["push"]))
    console.print(f"The push went from {before:.0f} to {after:.0f} ns per marker and sub-cycle.")
    console.print(f"{np.count_nonzero(final.markers['gid'] < 0):,} markers left the mesh.")

    save_picture(options.picture, run, potential, final.density, TOROIDAL_MODE)
    console.print(f"Saved the orbits and the density in {options.picture}")
    failed = [name for name, report in reports.items() if not report.ok]
    if failed:
        console.print(f"Not the original's results: {', '.join(failed)}.", style="bold red")
    return 1 if failed else 0


def helical_potential(tokamak: Tokamak) -> Floats:
    """A static wave at mid-radius. It winds against the field lines, so electrons cross it and respond quickly."""
    offset = tokamak.mesh.nodes - tokamak.equilibrium.axis
    b, psin = tokamak.field(tokamak.mesh.nodes)
    winding = np.sign(np.sum((offset[:, 0] * b[:, 2] - offset[:, 1] * b[:, 0]) * b[:, 1]))
    theta = np.arctan2(offset[:, 1], offset[:, 0])[:, None]
    phi = np.linspace(0, 2 * np.pi, tokamak.planes, endpoint=False)
    envelope = np.sin(np.pi * np.sqrt(np.maximum(psin, 0)))[:, None] ** 2
    return np.asarray(VOLTS * envelope * np.cos(POLOIDAL_MODE * theta + winding * TOROIDAL_MODE * phi))


def _prepare(options: argparse.Namespace, console: Console) -> Run:
    equilibrium = read_eqdsk(options.eqdsk) if options.eqdsk else solovev_equilibrium()
    mesh = read_mesh(options.mesh) if options.mesh else generate_mesh(equilibrium)
    console.print(f"Equilibrium: {equilibrium.name}")
    console.print(f"Mesh:        {mesh.name}, {len(mesh.triangles):,} triangles on each of {options.planes} planes")
    console.print(f"Electrons:   {options.markers:,} markers, {options.steps} x {SUB_CYCLES} RK4 sub-cycles")
    start = time.perf_counter()
    with console.status("Building the kernels (later runs take them from the cache)"):
        kernels = load_kernels(backend=options.backend, binding=options.binding, threads=options.threads)
    threads = f"{options.threads} thread(s)" if options.threads else "all cores"
    console.print(f"Kernels:     back end {options.backend}, {threads}, loaded in {time.perf_counter() - start:.1f} s")
    tokamak, electrons = Tokamak(kernels, equilibrium, mesh, options.planes), Species()
    dt = SUB_CYCLES * SUB_CYCLE_PER_METRE * float(equilibrium.axis[0])
    return Run(tokamak, electrons, load_maxwellian(tokamak, electrons, options.markers), dt, options.steps)


def _table(outcomes: dict[str, Outcome], reports: dict[str, fortlane.Report]) -> Table:
    table = Table("Stage", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ("Time (s)", "Speed-up", "Against the original"):
        table.add_column(heading, justify="right")
    seconds = {name: sum(row.total for row in outcome.times.values()) for name, outcome in outcomes.items()}
    for name, own in seconds.items():
        verdict = "" if name not in reports else "verified" if reports[name].ok else "DIFFERS"
        table.add_row(name, f"{own:.3f}", f"{next(iter(seconds.values())) / own:.2f}", verdict)
    return table


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fortlane demo xgc", description=__doc__)
    add = parser.add_argument
    add("--eqdsk", type=Path, metavar="FILE", help="a G-EQDSK equilibrium (default: a built-in analytic one)")
    add("--mesh", type=Path, metavar="FILE.node", help="a mesh in Triangle's format (default: a generated one)")
    add("--markers", type=_count, default=25_000, metavar="N", help="electron markers (default: %(default)s)")
    add("--steps", type=_count, default=3, metavar="N", help=f"steps of {SUB_CYCLES} sub-cycles (default: %(default)s)")
    add("--planes", type=_count, default=32, metavar="N", help="poloidal planes (default: %(default)s)")
    add("--backend", choices=("auto", "original", "threads", "lanes"), default="auto", help="of the migrated kernels")
    add("--binding", choices=("cffi", "f2py"), default="cffi", help="how Python calls Fortran")
    add("--threads", type=_count, metavar="N", help="for the migrated kernels (default: all cores)")
    add("--picture", type=Path, default=Path("xgc.png"), metavar="FILE", help="the output (default: %(default)s)")
    return parser


def _count(text: str) -> int:
    if not text.replace("_", "").isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {2**31 - 1:,}")
    return int(text)
