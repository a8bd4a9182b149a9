"""Run a wave with ions and electrons from all legacy to all migrated, then a zonal flow against theory."""

import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import fortlane
from fortlane_apps.common import InputError, global_sum
from fortlane_apps.common.console import Check, Demo, run_demo, table
from fortlane_apps.xgc import zonal
from fortlane_apps.xgc.checkpoint import INDEX, load_checkpoint, save_checkpoint
from fortlane_apps.xgc.eqdsk import read_eqdsk
from fortlane_apps.xgc.mesh import generate_mesh
from fortlane_apps.xgc.migration import Migration
from fortlane_apps.xgc.options import IONS_PER_ELECTRON, KERNELS, parser, stages
from fortlane_apps.xgc.picture import save_picture
from fortlane_apps.xgc.simulation import Model, Simulation, State
from fortlane_apps.xgc.solovev import solovev_equilibrium
from fortlane_apps.xgc.species import DEUTERONS, ELECTRONS
from fortlane_apps.xgc.tokamak import Tokamak
from fortlane_apps.xgc.triangle_files import read_mesh
from fortlane_apps.xgc.wave import wave_state

# Sixty sub-cycles of 1e-8 s suit 1 keV electrons at R = 1.75 m; a smaller torus is circled sooner.
STEP_PER_METRE = 6e-7 / 1.75


@dataclass(frozen=True)
class Outcome:
    """Of one stage. `seconds` has the solves and the exchanges too, which `times` lacks."""

    state: State
    seconds: float
    times: fortlane.Profile
    reports: dict[str, list[fortlane.Report]]


def main(argv: list[str]) -> int:
    """Returns 0 if every check holds, 1 if one does not, and 2 for bad input."""
    return run_demo(parser(__doc__), argv, _run)


def _run(demo: Demo) -> int:
    options, plan = demo.options, stages(demo.options)
    model, start = _prepare(demo)
    outcomes: dict[str, Outcome] = {}
    flow, last = None, list(plan.values())[-1]
    with demo.progress() as progress:
        tasks = {name: progress.add_task(name, total=options.steps) for name in plan}
        for name, migration in plan.items():
            verified = {kernel for outcome in outcomes.values() for kernel in outcome.reports}
            new = [kernel for kernel in KERNELS if getattr(migration, kernel) and kernel not in verified]
            advance = partial(progress.advance, tasks[name])
            outcomes[name] = _run_stage(demo, model, start, migration, new, migration is last, advance)
        if not options.no_zonal:
            advance = partial(progress.advance, progress.add_task("zonal flow", total=zonal.STEPS))
            flow = zonal.zonal_flow(model.tokamak.kernels, options.zonal_markers, zonal.STEPS, last, demo.comm, advance)

    _show_stages(demo, outcomes)
    final = list(outcomes.values())[-1].state
    lost = global_sum(sum(np.count_nonzero(markers["gid"] < 0) for markers in final.species), demo.comm)
    demo.console.print(f"After step {final.steps}, {lost:,} markers have left the mesh.")
    status = demo.report(_checks(demo, start, outcomes, flow))
    if demo.is_root:
        save_picture(options.picture, model, final, flow)
    demo.console.print(f"Saved the picture in {options.picture}")
    return status


def _prepare(demo: Demo) -> tuple[Model, State]:
    options, say = demo.options, demo.console.print
    highest = (options.planes - 1) // 2
    mode = min(1, highest) if options.mode is None else options.mode
    if not 0 <= mode <= highest:
        cause = f"{options.planes} planes hold the modes 0 to {highest}, and not {mode}."
        raise InputError("--mode", None, cause, "Ask for a lower mode, or for more planes.")
    equilibrium = read_eqdsk(options.eqdsk) if options.eqdsk else solovev_equilibrium()
    mesh = read_mesh(options.mesh) if options.mesh else generate_mesh(equilibrium)
    saved_to, restart = options.checkpoint, options.restart
    if saved_to and (saved_to / INDEX).exists() and not (restart and restart.resolve() == saved_to.resolve()):
        remedy = f"Go on from it with --restart {saved_to}, or give --checkpoint another folder."
        raise InputError(saved_to, None, "holds a checkpoint, which this run would replace.", remedy)
    say(f"Equilibrium: {equilibrium.name}")
    say(f"Mesh:        {mesh.name}, {len(mesh.triangles):,} triangles on each of {options.planes} planes")
    tokamak = Tokamak(demo.load_kernels(), equilibrium, mesh, options.planes)
    dt = STEP_PER_METRE * float(equilibrium.axis[0])
    model = Model(tokamak, DEUTERONS, ELECTRONS, dt, harmonic=None if options.no_filter else mode)
    if restart:
        start = load_checkpoint(restart, model, demo.comm)
    else:
        start = wave_state(model, options.ions or IONS_PER_ELECTRON * options.markers, options.markers, mode, demo.comm)
    ions, electrons = (
        global_sum(0 if each is None else len(each), demo.comm) for each in (start.ions, start.electrons)
    )
    say(f"Markers:     {ions:,} ions and {electrons:,} electrons, on {demo.comm.size if demo.comm else 1} rank(s)")
    say(f"Steps:       {options.steps} from step {start.steps}, each with {model.sub_cycles} electron sub-cycles")
    if saved_to:
        save_checkpoint(saved_to, model, start, demo.comm)  # to fail now, and not in the last stage
    return model, start


def _run_stage(
    demo: Demo,
    model: Model,
    start: State,
    migration: Migration,
    to_verify: list[str],
    is_last: bool,
    step_done: Callable[[], object],
) -> Outcome:
    run, seconds = Simulation(model, start, migration, demo.comm), 0.0
    with model.tokamak.kernels.profile() as times:
        for _ in range(demo.options.steps):
            began = time.perf_counter()
            run.step()
            seconds += time.perf_counter() - began
            if is_last and demo.options.checkpoint:
                save_checkpoint(demo.options.checkpoint, model, run.state(), demo.comm)
            step_done()
    reports = {kernel: global_sum(run.verify(kernel), demo.comm) for kernel in to_verify}
    return Outcome(run.state(), seconds, times, reports)


def _show_stages(demo: Demo, outcomes: dict[str, Outcome]) -> None:
    summary, first = table("Stage", "Time (s)", "Speed-up"), next(iter(outcomes.values()))
    for name, outcome in outcomes.items():
        demo.console.print(f"\n{name.capitalize()}", style="bold")
        failures = [report for reports in outcome.reports.values() for report in reports if not report]
        demo.console.print(textwrap.indent("\n\n".join(map(str, [outcome.times, *failures])), "  "))
        summary.add_row(name, f"{outcome.seconds:.2f}", f"{first.seconds / outcome.seconds:.2f}")
    demo.console.print(summary)


def _checks(demo: Demo, start: State, outcomes: dict[str, Outcome], flow: zonal.ZonalFlow | None) -> list[Check]:
    checks = [
        Check.verified(f"Migrated {kernel}", reports)
        for outcome in outcomes.values()
        for kernel, reports in outcome.reports.items()
    ]
    first, *others = (outcome.state for outcome in outcomes.values())
    if others:
        error = np.abs([state.potential - first.potential for state in others]).max() / np.abs(first.potential).max()
        checks.append(Check.under("Potential of the stages, against all legacy", error, 1e-9))

    def ids(state: State) -> list[int]:
        return sorted(global_sum([int(gid) for markers in state.species for gid in np.abs(markers["gid"])], demo.comm))

    before, after = ids(start), [ids(state) for state in (first, *others)]
    kept = all(each == before for each in after)
    checks.append(Check("Markers' ids after the shifts", f"{len(after[-1]):,}", f"the same {len(before):,}", kept))
    weights = [np.abs(markers["ph"][:, 4]).max(initial=0) for markers in (first, *others)[-1].species]
    checks.append(Check.under("Largest weight, df/f", float(np.max(global_sum(weights, demo.comm))), 1))
    if flow:
        frequency, residual, curve = flow.fit()
        checks.append(Check.near("Zonal flow: frequency (v/R0)", frequency, *zonal.FREQUENCY, style=".2f"))
        checks.append(Check.near("Zonal flow: residual", residual, *zonal.RESIDUAL, style=".3f"))
        # Noise rings at the same frequency, so those two can hold by chance.
        misfit = np.std((flow.field - curve)[flow.times > zonal.FIT_AFTER])
        checks.append(Check.under("Zonal flow: scatter about the fit", float(misfit), 0.1))
    return checks
