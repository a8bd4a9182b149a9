"""Solve Laplace's equation and elasticity on tetrahedra with no matrix, and fit each scheme's scaling over threads."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import fortlane
from fortlane_apps import fem
from fortlane_apps.common import ConvergenceError, InputError
from fortlane_apps.common.console import Check, Demo, demo_parser, run_demo, table
from fortlane_apps.fem import checks
from fortlane_apps.fem.generation import AXLE_VOLUME
from fortlane_apps.fem.picture import draw
from fortlane_apps.fem.scaling import FIT_CORES, Scaling, measure_scaling, thread_counts
from fortlane_apps.fem.stretch import TOLERANCE, boundary_values

MAX_ELEMENTS = 2_000_000  # the assembled reference then takes about 2 GB
CHECKED_THREADS = 4  # the schemes are checked on at least this many, with or without cores for them
PROBLEMS = {"Laplace": None, "Elasticity": fem.Material()}


def main(argv: Sequence[str]) -> int:
    parser = demo_parser("fem", __doc__)
    parser.add_argument("--mesh", type=Path, metavar="FILE", help="tetrahedra in a format that meshio reads")
    parser.add_argument("--scheme", choices=fem.SCHEMES, default="ev+bal", help="of the solves (default: %(default)s)")
    return run_demo(parser, argv, _run)


def _run(demo: Demo) -> int:
    options, cores = demo.options, len(os.sched_getaffinity(0))
    mesh = _read(options.mesh) if options.mesh else fem.generate_mesh()
    sizes = f"{len(mesh.points):,} nodes, {len(mesh.tets):,} tetrahedra in {mesh.layers.max() + 1} layers"
    demo.console.print(f"Mesh:        {options.mesh or 'a built-in axle with two wheels'}: {sizes}")
    kernels, counts = demo.load_kernels(), thread_counts(options.threads or cores, cores)
    checked = sorted({*range(1, CHECKED_THREADS + 1), *counts})
    rows, reference = list(_mesh_checks(mesh, not options.mesh, checked)), checks.reference_of(mesh)
    for number, (name, material) in enumerate(PROBLEMS.items()):
        operator = fem.Operator(kernels, mesh, options.scheme, material, threads=options.threads)
        solution = _solve(demo, name, operator)
        with demo.console.status(f"{name}: checking against the assembled matrix"):
            energy = reference.energies[number] if reference else None
            rows += _operator_checks(name, kernels, operator, solution, energy, checked[-1])
    # "auto" would choose its own number of threads, and the others have none.
    backend = "threads" if options.backend == "threads" else "lanes"
    with demo.progress() as progress:
        schemes = progress.track(fem.SCHEMES, description="Timing the schemes")
        scalings = {scheme: measure_scaling(kernels, mesh, scheme, backend, counts, cores) for scheme in schemes}
    _show_scaling(demo, scalings, backend, cores)
    draw(options.picture, mesh, solution.u, scalings, cores)
    demo.console.print(f"Picture:     {options.picture}")
    return demo.report(rows)


def _read(path: Path) -> fem.Mesh:
    mesh = fem.read_mesh(path)
    if len(mesh.tets) > MAX_ELEMENTS:
        cause = f"has {len(mesh.tets):,} tetrahedra, and the demo takes {MAX_ELEMENTS:,}."
        raise InputError(path, None, cause, "Use fortlane_apps.fem.Operator, which assembles nothing.")
    try:
        boundary_values(mesh, (len(mesh.points),))
    except ValueError as error:
        raise InputError(path, None, str(error), "The demo holds one end, and moves the other.") from None
    return mesh


def _solve(demo: Demo, name: str, operator: fem.Operator) -> fem.Solution:
    with demo.progress() as progress:
        task = progress.add_task(f"{name:<11}", total=1)

        def show(residual: float) -> None:
            progress.update(task, completed=max(math.log(max(residual, TOLERANCE), TOLERANCE), 0))

        try:
            return fem.stretch(operator, show)
        except ConvergenceError as error:
            raise InputError(demo.options.mesh, None, str(error), "Look for very flat elements.") from None


def _mesh_checks(mesh: fem.Mesh, is_built_in: bool, counts: Sequence[int]) -> Iterator[Check]:
    reference = checks.reference_of(mesh)
    if reference or is_built_in:
        yield Check.near("Volume", mesh.volumes.sum(), reference.volume if reference else AXLE_VOLUME, 1e-9, ".10g")
    if reference:
        layers = mesh.layers.max() + 1
        yield Check("Layers", str(layers), str(reference.layers), layers == reference.layers)
    schedules = (fem.schedule(mesh, scheme, count) for scheme in fem.LAYER_SCHEMES for count in counts)
    shared = sum(checks.shared_nodes(mesh, each) for each in schedules)
    yield Check("Nodes shared by parts that run together", str(shared), "0", not shared)


def _operator_checks(
    name: str,
    kernels: fortlane.Kernels,
    operator: fem.Operator,
    solution: fem.Solution,
    energy: float | None,
    most: int,
) -> Iterator[Check]:
    mesh, material = operator.mesh, operator.material
    matrix = fem.assemble(mesh, material)
    others = (fem.Operator(kernels, mesh, scheme, material, threads=most) for scheme in fem.SCHEMES)
    worst = max(checks.product_error(each, matrix) for each in others)
    yield Check.under(f"{name}: schemes against the matrix", worst, 1e-13)
    if material:
        yield Check.under(f"{name}: six rigid motions", checks.rigid_motion_error(operator), 1e-11)
    yield Check.under(f"{name}: patch test", checks.patch_error(operator), 1e-11)
    energy = checks.assembled_energy(operator, matrix) if energy is None else energy
    # A body in two pieces has no energy, but for rounding.
    within = max(1e-7 * abs(energy), 1e-13 * matrix.diagonal().max())
    yield Check.near(f"{name}: u.Ku, {solution.iterations:,} iterations", solution.energy, energy, within, ".10g")
    yield Check.verified(f"{name}: both ops", operator.verify(solution.u))


def _show_scaling(demo: Demo, scalings: Mapping[str, Scaling], backend: str, cores: int) -> None:
    most = next(iter(scalings.values())).threads[-1]
    fit_columns = ("sigma", "lambda", "R^2", "Peak S / n") if cores >= FIT_CORES else ()
    rows = table("Scheme", "1 thread", "Best S / n", f"Imbalance, {most}", *fit_columns)
    for scheme, each in scalings.items():
        law, best = each.law, int(each.speedups.argmax())
        fit = (*(f"{value:.2g}" for value in law), "{:.2f} / {:.1f}".format(*law.peak)) if law else ()
        rows.add_row(
            scheme,
            f"{1e3 * each.seconds[0]:.3g} ms",
            f"{each.speedups[best]:.2f} / {each.threads[best]}",
            f"{each.imbalances[-1]:.1%}" if scheme in fem.LAYER_SCHEMES else "",
            *fit,
        )
    demo.console.print(f"The elastic product on the back end {backend}, and its speed-up S on n threads.")
    demo.console.print(rows)
    if not fit_columns:
        demo.console.print(f"No law is fitted: that needs {FIT_CORES} cores, and this process has {cores}.")
    elif most > cores:
        demo.console.print(f"The fit leaves out the counts above {cores}, whose threads share cores.")
