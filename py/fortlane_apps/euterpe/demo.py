"""`fortlane demo euterpe`: grow an ion-temperature-gradient mode, compare it with theory, and let it saturate."""

import argparse
import math

import numpy as np

import fortlane
from fortlane_apps.common import InputError, global_sum
from fortlane_apps.common.console import Check, Demo, count, demo_parser, run_demo
from fortlane_apps.euterpe.checks import solver_error, transpose_error
from fortlane_apps.euterpe.cylinder import Floats, Plasma
from fortlane_apps.euterpe.itg import MARKERS, STEPS, Wave, fit_frequency
from fortlane_apps.euterpe.picture import save_picture
from fortlane_apps.euterpe.ranks import Ranks
from fortlane_apps.euterpe.simulation import Execution, Simulation
from fortlane_apps.euterpe.theory import itg_root

WAVE = Wave(4, 0.002)
# Of the nonlinear run.
PROFILES = Plasma(kappa_n=0.0005, kappa_t=0.007)
MODES = [(m, n) for m in range(9) for n in (-1, 0, 1)]
SEED_WEIGHT = 1e-3


def main(argv: list[str]) -> int:
    """Returns 0 if every check holds, 1 if one does not, and 2 for bad input."""
    return run_demo(_parser(), argv, _run)


def _run(demo: Demo) -> int:
    options, cylinder, kernels = demo.options, WAVE.cylinder, demo.load_kernels()
    linear, nonlinear = _prepare(demo, kernels)
    demo.console.print(f"Grid:        {' x '.join(map(str, cylinder.cells))} quadratic B-splines in r, theta and z")
    demo.console.print(f"Ranks:       {linear.ranks.domains} domain(s) x {linear.ranks.clones} clone(s)")
    with demo.progress() as progress:
        steps = progress.track(WAVE.amplitudes(linear), STEPS, description=f"linear, {linear.count:,} markers")
        amplitudes = list(steps)
        numbers = progress.track(range(options.steps), description=f"nonlinear, {nonlinear.count:,} markers")
        history = [nonlinear.step(WAVE.dt) for _ in numbers]
    demo.console.print(f"The last solve took {nonlinear.solver.iterations} iterations of conjugate gradients.")

    found, theory = fit_frequency(amplitudes, WAVE.dt), itg_root(WAVE.m, WAVE.k, WAVE.plasma, cylinder.radius)
    kept = global_sum(len(nonlinear.markers), demo.comm)
    checks = [
        Check.near("ITG frequency", found.real, theory.real, 0.04 * abs(theory.real)),
        Check.near("ITG growth rate", found.imag, theory.imag, 0.08 * theory.imag),
        Check.over("Order of the solver", math.log2(solver_error(16) / solver_error(32)), 2.7),
        Check.under("Pull against the gather's transpose", transpose_error(nonlinear), 1e-12),
        Check("Markers after the nonlinear run", f"{kept:,}", f"{nonlinear.count:,}", kept == nonlinear.count),
        Check.verified("Pull and push", _verify(kernels, history[-1].potential)),
    ]
    if demo.is_root:
        save_picture(options.picture, WAVE, theory, amplitudes, history)
        demo.console.print(f"Saved the mode and its saturation in {options.picture}")
    return demo.report(checks)


def _prepare(demo: Demo, kernels: fortlane.Kernels) -> tuple[Simulation, Simulation]:
    options, size = demo.options, 1 if demo.comm is None else demo.comm.size
    execution = Execution(options.scatter, options.pull_share, options.push_share, options.blocks, options.sort_every)
    try:
        ranks = Ranks(demo.comm, options.domains or 2 - size % 2)
        return WAVE.linear_run(kernels, options.markers, ranks, execution), Simulation(
            kernels,
            WAVE.cylinder,
            PROFILES,
            2 * options.markers,
            _seed,
            modes=MODES,
            linear=False,
            ranks=ranks,
            execution=execution,
        )
    except ValueError as error:
        raise InputError("the options", None, str(error), "See fortlane demo euterpe --help.") from None


def _seed(r: Floats, theta: Floats, z: Floats) -> Floats:
    """Several unstable waves, out of phase."""
    waves = (Wave(m, WAVE.k * (-1) ** m).shape(r, theta + m, z) for m in range(2, 8))
    return np.asarray(SEED_WEIGHT * sum(waves))


def _verify(kernels: fortlane.Kernels, potential: Floats) -> list[fortlane.Report]:
    """On a few markers, which each rank has for itself."""
    run = Simulation(kernels, WAVE.cylinder, PROFILES, 4096, _seed, linear=False)
    c = run.ranks.with_guards(potential)
    return [
        fortlane.verify(kernels.pull, run.markers, run.grid, np.zeros_like(c)),
        fortlane.verify(kernels.push, run.markers, run.grid, run.plasma, c, WAVE.dt, 1),
    ]


def _parser() -> argparse.ArgumentParser:
    parser = demo_parser("euterpe", __doc__)
    add = parser.add_argument
    add("--markers", type=count, default=MARKERS, metavar="N", help="twice this when nonlinear (default: %(default)s)")
    add("--steps", type=count, default=150, metavar="N", help="of the nonlinear run (default: %(default)s)")
    add("--domains", type=count, metavar="N", help="slabs in z, each with as many clones (default: 2 on even ranks)")
    add("--scatter", choices=("replicated", "atomic", "group", "ordered"), help="the pull's strategy")
    add("--blocks", type=count, metavar="N", help="of the preconditioner, in each domain (default: one a plane)")
    add("--sort-every", type=count, metavar="N", help="steps between sorts of the markers (default: none)")
    for kernel in ("pull", "push"):
        add(f"--{kernel}-share", type=share, metavar="PART", help="the GPU's, with --backend cuda: up to 1, or auto")
    return parser


def share(text: str) -> float | str:
    return text if text == "auto" else float(text)
