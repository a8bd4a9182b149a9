"""Run the script at each vector length, store the winners, and say what they are."""

from __future__ import annotations

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from fortlane.build.cache import DEFAULT_LANES, CacheEntry, Variant, cache_folder
from fortlane.build.toolchain import Toolchain
from fortlane.build.tuning import Stored, forget, write
from fortlane.errors import Error
from fortlane.runtime.profile.tables import duration, table
from fortlane.tune.recorder import Findings

LENGTHS = (16, 32, 128)
MARGIN = 0.9  # of the default length's time. Lengths are timed in separate runs, which differ more.


def tune(manifest: Path, script: Sequence[str], lengths: Sequence[int] | None) -> None:
    """Tune `manifest` on `script`, a path with its arguments, trying these `lengths` of vectors beside the default."""
    if not script or not Path(script[0]).is_file():
        cause = f"there is no script {script[0]}." if script else "no script is named."
        raise Error(cause, remedy="Name a Python file: fortlane tune MANIFEST -- SCRIPT [ARGS]")
    print(f"Running {script[0]}, and timing its calls on copies.", flush=True)
    first = _run(manifest, script, None)
    if first is None:
        raise Error(f"{script[0]} failed, so nothing is stored.", remedy="Make it run with `python` first.")
    if not first:
        raise Error(f"{script[0]} never loads {manifest}.", remedy="Name the manifest that it passes to fortlane.load.")
    if not any(findings.races for findings in first.values()):
        reasons = [line for findings in first.values() for line in _skipped(findings)]
        remedy = "\n".join(reasons) or "Let it call an op, from Python."
        raise Error(f"{script[0]} made no call that can be tuned.", remedy=remedy)
    runs = [first]
    if any(asked.vec_len is None and findings.races for asked, findings in first.items()):
        for length in sorted(set(lengths or LENGTHS) - {DEFAULT_LANES}):
            print(f"Running it again with vec_len={length}.", flush=True)
            if run := _run(manifest, script, length):
                runs.append(run)
            else:
                print(f"It failed, so vec_len={length} is left out.")
    forget(manifest, cache_folder())
    for asked in sorted(first, key=lambda variant: variant.vec_len is not None):
        _conclude(manifest, [run[asked] for run in (runs[:1] if asked.vec_len else runs) if asked in run])


def _run(manifest: Path, script: Sequence[str], vec_len: int | None) -> dict[Variant, Findings] | None:
    """Return what a run of the script finds, or None if it fails. Only the first run's output is shown."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "findings")
        command = [sys.executable, "-m", "fortlane.tune.session", str(manifest), str(vec_len or 0), str(out), *script]
        done = subprocess.run(command, stdout=subprocess.DEVNULL if vec_len else None, check=False)
        return pickle.loads(out.read_bytes()) if done.returncode == 0 and out.exists() else None


def total_seconds(findings: Findings, first: Findings) -> float | None:
    """Return what the calls of `first` would take under `findings`, or None if some are missing or wrong there."""
    if any(len(findings.races.get(name, ())) < len(races) for name, races in first.races.items()):
        return None
    if findings.skipped.keys() - first.skipped.keys():
        return None
    pairs = (pair for name, races in first.races.items() for pair in zip(races, findings.races[name], strict=False))
    return sum(max(wanted.calls, 1) * race.best_seconds for wanted, race in pairs)


def fastest(runs: Sequence[Findings]) -> Findings:
    """Return the fastest of `runs`. The first has the default length, which the others must clearly beat."""
    totals = [(total_seconds(run, runs[0]), run) for run in runs]
    scores = [(total * (MARGIN if run is runs[0] else 1), run) for total, run in totals if total is not None]
    return min(scores, key=lambda pair: pair[0])[1]


def _conclude(manifest: Path, runs: Sequence[Findings]) -> None:
    best, toolchain = fastest(runs), Toolchain.find()
    for run in runs:
        trusted = (races for name, races in run.races.items() if name not in run.skipped)
        winners = [winner for races in trusted for race in races for winner in race.winners]
        instead = best.built.vec_len if run is runs[0] and run is not best else None
        write(CacheEntry(manifest, run.built, toolchain), run.inputs, Stored(winners, instead))
    races = [race for name, driver_races in best.races.items() if name not in best.skipped for race in driver_races]
    columns = {
        "<Driver": [race.driver for race in races],
        "Calls": [f"{race.calls:,}" for race in races],
        "Fixed rule": [duration(race.rule_seconds) for race in races],
        "Tuned": [duration(race.best_seconds) for race in races],
        "<Back end": [race.ran.partition(";")[0] for race in races],
        "<Scatter": [race.best[race.limit].scatter or "" for race in races],
    }
    totals = {run.built.lanes: total_seconds(run, runs[0]) for run in runs}
    shown = (f"{length} {'is left out' if total is None else duration(total)}" for length, total in totals.items())
    print("", table(columns), *_skipped(best), f"All these calls, by vec_len: {', '.join(shown)}.", sep="\n")
    print(f'Stored for backend="auto", math="{best.built.math}", with vec_len={best.built.lanes}.')


def _skipped(findings: Findings) -> list[str]:
    return [f"{name} is not tuned: {reason}" for name, reason in findings.skipped.items()]
