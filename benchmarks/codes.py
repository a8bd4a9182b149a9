"""Whole loops in the styles of legacy codes, on one core, beside the compilers' best flags.

A code is a folder with one source, a manifest with the drivers `setup`, `step` and `checksum`, its size in `n`, and a
`main.f90` that prints the best of three steps' times and then the checksum.
"""

from __future__ import annotations

import math
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import fortlane
from harness import ROOT, SHARED, options, print_table

FOLDERS = (ROOT / "benchmarks/codes", SHARED / "kernels")
NATIVE = "-O3 -march=native"
PEERS = {
    "gfortran": ["-O2", f"{NATIVE} -flto", f"{NATIVE} -ffast-math -flto", f"{NATIVE} -ffast-math -funroll-loops"],
    "flang-22": [f"{NATIVE} -ffast-math -fveclib=libmvec -fstack-arrays"],
}
TOLERANCES = {"exact": 1e-8, "fast": 1e-5}  # of the checksum, against that of the first build
CONTENDERS = (*PEERS, *TOLERANCES)
STEPS = 3  # as in each main.f90


def programs(folder: Path, scratch: str) -> Iterator[tuple[str, Path]]:
    """Yield a compiler's name and its program, for each set of flags of the compilers that are installed."""
    (source,) = (path for path in folder.glob("*.f*") if path.name != "main.f90")
    for compiler in filter(shutil.which, PEERS):
        for flags in PEERS[compiler]:
            own = tempfile.mkdtemp(dir=scratch)
            subprocess.run([compiler, "-w", *flags.split(), source, folder / "main.f90", "-lm"], cwd=own, check=True)
            yield compiler, Path(own, "a.out")


def load(folder: Path) -> dict[str, fortlane.Kernels]:
    return {mode: fortlane.load(folder / "kernels.h", threads=1, math=mode) for mode in TOLERANCES}


def race(folder: Path, rounds: int) -> dict[str, float]:
    """Return the nanoseconds for each element, by contender."""
    count, loads, times, checksums = int((folder / "n").read_text()), load(folder), defaultdict(list), []
    with tempfile.TemporaryDirectory() as scratch:
        peers = list(programs(folder, scratch))
        for _ in range(rounds):
            for compiler, program in peers:
                seconds, checksum = map(float, subprocess.check_output([program, str(count)]).split())
                times[compiler].append(seconds)
                checksums.append(checksum)
            for mode, k in loads.items():
                k.setup(count)
                for _ in range(STEPS):
                    started = time.perf_counter()
                    k.step()
                    times[mode].append(time.perf_counter() - started)
                if not abs(k.checksum() / checksums[0] - 1) < TOLERANCES[mode]:
                    raise SystemExit(f"{folder.name}: the checksum of {mode} maths is not the original's.")
    return {name: 1e9 * min(seconds) / count for name, seconds in times.items()}


def rows(folders: list[Path], rounds: int) -> Iterator[list[object]]:
    gains = []
    for folder in folders:
        times = race(folder, rounds)
        best_peer = min(times.get(peer, math.inf) for peer in PEERS)
        gains.append((times["gfortran"] / times["exact"], best_peer / times["fast"]))
        yield [f"`{folder.name}`", *map(times.get, CONTENDERS), *gains[-1]]
    yield ["**Geometric mean**", *(None for _ in CONTENDERS), *map(geometric_mean, zip(*gains, strict=True))]


def main() -> None:
    chosen = options(__doc__)
    folders = sorted((size.parent for top in FOLDERS for size in top.glob("*/n")), key=lambda folder: folder.name)
    folders = folders[:1] if chosen.quick else folders
    if chosen.build:
        for folder in folders:
            load(folder)
        return
    print("Nanoseconds for each element, on one core.\n")
    print_table(["Kernel", *CONTENDERS, "Gain, exact", "Gain, fast"], rows(folders, 1 if chosen.quick else 3))


if __name__ == "__main__":
    main()
