"""Ten legacy kernels on each back end, beside the same source under gfortran's best flags. Run it when idle."""

from __future__ import annotations

import argparse
import ctypes
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from rich.console import Console
from rich.table import Table

import fortlane

SUITE = Path(__file__).resolve().parent / "suite"
NAMES = re.findall(r"LOOP_OP\((\w+)", (SUITE / "kernels.h").read_text())
NATIVE = ["-O3", "-march=native", "-mprefer-vector-width=512", "-funroll-loops"]
PEER_FLAGS = [NATIVE, [*NATIVE, "-ffast-math"]]


@dataclass(eq=False)
class Runner:
    setup: Callable[[int], object]
    run: Callable[[], object]
    best: float = float("inf")

    def time(self, particles: int) -> None:
        self.setup(particles)
        start = time.perf_counter()
        self.run()
        self.best = min(self.best, 1e9 * (time.perf_counter() - start) / particles)


def compiled(folder: Path, flags: list[str]) -> ctypes.CDLL:
    folder.mkdir()
    sources = [str(SUITE / name) for name in ("state.f90", "kernels.f90")]
    subprocess.run(["gfortran", "-fPIC", "-fno-semantic-interposition", *flags, "-c", *sources], cwd=folder, check=True)
    subprocess.run(["gfortran", "-shared", "-o", "peer.so", "state.o", "kernels.o"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "peer.so"))


def peer(library: ctypes.CDLL, name: str) -> Runner:
    setup = library["__state_MOD_setup"]
    return Runner(lambda n: setup(ctypes.byref(ctypes.c_int(n))), library[f"__kernels_MOD_{name}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--particles", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("names", nargs="*", default=NAMES)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        peers = [compiled(Path(scratch, str(number)), flags) for number, flags in enumerate(PEER_FLAGS)]
    exact, fast = (fortlane.load(SUITE / "kernels.h", math=math, threads=args.threads) for math in ("exact", "fast"))
    backends = ("original", "threads", "lanes", "auto")
    table = Table("ns per particle", "gfortran", *backends, "auto, fast", "exact gain", "fast gain", "bits")
    gains = []
    for name in args.names:
        ours = [Runner(exact.setup, getattr(exact, name).using(backend=backend)) for backend in backends]
        ours.append(Runner(fast.setup, getattr(fast, name)))
        theirs = [peer(library, name) for library in peers]
        bits = set()
        for round_number in range(args.rounds):
            for runner in (*theirs, *ours):
                runner.time(args.particles)
                bits |= {exact.checksum()} if runner in ours[:-1] and not round_number else set()
        best = min(runner.best for runner in theirs)
        gains.append((best / ours[-2].best, best / ours[-1].best))
        times = (f"{each:.1f}" for each in (best, *(runner.best for runner in ours)))
        table.add_row(name, *times, *(f"{gain:.2f}" for gain in gains[-1]), "same" if len(bits) == 1 else "DIFFER")
    table.add_row("geometric mean", *[""] * 6, *(f"{geometric_mean(each):.2f}" for each in zip(*gains, strict=True)))
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
