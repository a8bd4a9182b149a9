"""The checks that need a real GPU.

  python benchmarks/gpu.py build FOLDER   here: needs gfortran, nvcc and ../shared, but no GPU
  python FOLDER/gpu.py run                there: needs Python 3.11 or later, NumPy and CuPy, but no compiler

The folder holds fortlane itself, so nothing has to be installed. `run` fails unless every check and target is met.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECK_SECONDS, RACE_SECONDS, PROCESSES = 40, 70, 12


def build(folder: Path, shared: Path, architecture: str) -> int:
    root = HERE.parent
    copies = {root / name: name for name in ("bridge", "fortran", "include")} | {shared / "cases": "cases"}
    for source, name in copies.items():
        shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    for script in HERE.glob("gpu*.py"):
        shutil.copy(script, folder)
    nvcc = ["nvcc", f"-arch={architecture}", "-O3", "-cubin", HERE / "yardstick/reference/port.cu"]
    for registers in (255, 128):
        subprocess.run([*nvcc, f"-maxrregcount={registers}", "-o", folder / f"port-{registers}.cubin"], check=True)
    manifests = {path.parent.name: path for path in sorted(shared.glob("cases/ops/*/kernels.h"))}
    manifests |= {"yardstick": HERE / "yardstick/kernels.h", "features": root / "tests/device/sources/kernels.h"}
    for name, manifest in manifests.items():
        command = [sys.executable, "-m", "fortlane", "build", manifest, "--out", folder / "bundles" / name]
        options = ["--binding", "cffi", "--cuda", architecture, "--march", "x86-64-v3"]  # the GPU has another host
        done = subprocess.run(
            [*command, *options], env=_environment(folder), capture_output=True, text=True, check=False
        )
        is_refused = "UnsafeKernelError: " in done.stderr
        if done.returncode and not is_refused:
            sys.exit(done.stderr)
        print(f"{name}: refused as unsafe, so it has no bundle" if is_refused else done.stdout.strip())
    return 0


def _environment(folder: Path) -> dict[str, str]:
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([str(folder / "bridge"), *sys.path[1:]]),
        "CASE_BUNDLES": str(folder / "bundles"),
    }


def _outcome(seconds: int, *arguments: object) -> tuple[bool, str]:
    """Run a script in a process of its own, since an illegal address spoils a process's use of the GPU."""
    command = [sys.executable, "-u", "-X", "faulthandler", *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        done = subprocess.run(command, env=_environment(HERE), timeout=seconds, check=False, **streams)
    except subprocess.TimeoutExpired as late:
        return False, f"{(late.stdout or b'').decode(errors='replace')}\nNo end after {seconds} s."
    return done.returncode == 0, done.stdout.decode(errors="replace")


def run(particles: int) -> int:
    from gpu_features import CHECKS

    started = time.perf_counter()
    has_gpu, printed = _outcome(CHECK_SECONDS, HERE / "gpu_features.py", HERE / "bundles/features")
    print(printed, flush=True)
    if not has_gpu:
        return 1
    checks = {name: [HERE / "gpu_features.py", HERE / "bundles/features", name] for name in CHECKS}
    for case in (path.parent for path in sorted(HERE.glob("cases/ops/*/case.py"))):
        if (HERE / "bundles" / case.name).is_dir():
            checks[f"the case {case.name}"] = [HERE / "cases/run.py", "--here", "cffi", "cuda", case]
    failures = 0
    with ThreadPoolExecutor(min(PROCESSES, len(os.sched_getaffinity(0)))) as pool:
        outcomes = pool.map(lambda command: _outcome(CHECK_SECONDS, *command), checks.values())
        for name, (ended_well, printed) in zip(checks, outcomes, strict=True):
            is_met = ended_well and "passed\n" in printed
            failures += not is_met
            print(f"ok     {name}" if is_met else f"FAILED {name}\n{printed[-2000:]}", flush=True)
    print(
        f"{len(checks) - failures} of {len(checks)} checks pass, after {time.perf_counter() - started:.0f} s.\n",
        flush=True,
    )
    is_fast, printed = _outcome(RACE_SECONDS, HERE / "gpu_race.py", HERE, particles)
    print(f"{printed}\nAll took {time.perf_counter() - started:.0f} s.")
    return int(bool(failures) or not is_fast)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    building, running = commands.add_parser("build"), commands.add_parser("run")
    building.add_argument("folder", type=Path)
    building.add_argument("--shared", type=Path, default=HERE.parents[1] / "shared", help="the folder that has cases/")
    building.add_argument("--cuda", default="sm_90", help="the GPU's own architecture")
    running.add_argument("--particles", type=int, default=2_000_000)
    given = parser.parse_args()
    if given.command == "run":
        return run(given.particles)
    return build(given.folder.resolve(), given.shared.resolve(), given.cuda)


if __name__ == "__main__":
    sys.exit(main())
