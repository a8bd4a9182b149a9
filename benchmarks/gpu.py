"""The checks that need a real GPU.

  python benchmarks/gpu.py build FOLDER   here: needs gfortran, flang, nvcc and ../shared, but no GPU
  python FOLDER/gpu.py run                there: needs Python 3.11 or later, NumPy and CuPy, but no compiler

The folder holds fortlane itself, so nothing has to be installed. `run` fails unless every check and target is met.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def build(folder: Path, shared: Path, architecture: str) -> int:
    root = HERE.parent
    copies = {root / name: name for name in ("bridge", "fortran", "include")} | {shared / "cases": "cases"}
    for source, name in copies.items():
        shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    for script in HERE.glob("gpu*.py"):
        shutil.copy(script, folder)
    nvcc = ["nvcc", f"-arch={architecture}", "-O3", "-cubin", shared / "yardstick/reference/port.cu"]
    for registers in (255, 128):
        subprocess.run([*nvcc, f"-maxrregcount={registers}", "-o", folder / f"port-{registers}.cubin"], check=True)
    manifests = {path.parent.name: path for path in sorted(shared.glob("cases/ops/*/kernels.h"))}
    manifests |= {"yardstick": shared / "yardstick/kernels.h", "features": root / "tests/device/sources/kernels.h"}
    for name, manifest in manifests.items():
        command = [sys.executable, "-m", "fortlane", "build", manifest, "--out", folder / "bundles" / name]
        options = ["--binding", "cffi", "--cuda", architecture, "--march", "x86-64-v3"]  # the GPU has another host
        done = subprocess.run(
            [*command, *options], env=_environment(folder), capture_output=True, text=True, check=False
        )
        is_refused = done.stderr.startswith("UnsafeKernelError")
        if done.returncode and not is_refused:
            sys.exit(done.stderr)
        print(f"{name}: refused as unsafe, so it has no bundle" if is_refused else done.stdout.strip())
    return 0


def _environment(folder: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(folder / "bridge"), "CASE_BUNDLES": str(folder / "bundles")}


def run(particles: int) -> int:
    sys.path[:0] = [str(HERE / "bridge"), str(HERE)]
    import fortlane

    try:
        k = fortlane.load(HERE / "bundles/features", backend="cuda")
    except fortlane.Error as error:
        sys.exit(f"{type(error).__name__}: {error}")
    from gpu_features import check_features
    from gpu_race import race

    cases = [sys.executable, HERE / "cases/run.py", "--backends", "cuda", HERE / "cases/ops"]
    results = {"the op cases": subprocess.run(cases, env=_environment(HERE), check=False).returncode == 0}
    results |= check_features(k)
    results |= race(fortlane.load(HERE / "bundles/yardstick", backend="cuda"), sorted(HERE.glob("*.cubin")), particles)
    for name, is_met in results.items():
        print(f"{'ok    ' if is_met else 'FAILED'} {name}")
    return int(not all(results.values()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    building, running = commands.add_parser("build"), commands.add_parser("run")
    building.add_argument("folder", type=Path)
    building.add_argument("--shared", type=Path, default=HERE.parents[1] / "shared", help="has cases/ and yardstick/")
    building.add_argument("--cuda", default="sm_90", help="the GPU's own architecture")
    running.add_argument("--particles", type=int, default=2_000_000)
    given = parser.parse_args()
    if given.command == "run":
        return run(given.particles)
    return build(given.folder.resolve(), given.shared.resolve(), given.cuda)


if __name__ == "__main__":
    sys.exit(main())
