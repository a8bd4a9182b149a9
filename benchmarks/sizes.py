"""Whether `auto` ever loses to the original, or two threads to one: each kernel of the suite, at each size."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import Any

from harness import options, print_table
from suite import KERNELS, Contest, Kernel, load

SIZES = [10**power for power in range(1, 8)]
LONGEST = 0.25  # seconds for a call of the original: larger sizes are left out
# A runner that looks slower than its rival here, by over 5% and a microsecond, is timed for longer.
PAIRS = [("one", "original"), ("two", "original"), ("two", "one")]
ALLOWED, GRACE = 1.05, 1e-6


def loss(times: dict[str, float]) -> float:
    return max((times[runner] - GRACE) / times[rival] for runner, rival in PAIRS)


def sweep(kernel: Kernel, k: Any, sizes: list[int], budget: float) -> Iterator[tuple[int, dict[str, float]]]:
    for size in sizes:
        contest = Contest(kernel, k, size)
        runners = [contest.ours("original", backend="original"), contest.ours("one"), contest.ours("two", threads=2)]
        times = contest.seconds(runners, budget)
        if loss(times) > ALLOWED:
            # A loss has to outlast more rounds, for all three.
            times = {label: min(best, times[label]) for label, best in contest.seconds(runners, 2 * budget).items()}
        yield size, times
        if 10 * times["original"] > LONGEST:
            break
    Contest(kernel, k, 1)  # frees the particles


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", metavar="KERNEL", choices=[[], *KERNELS], help="all by default")
    chosen = options(__doc__, parser)
    kernels = [KERNELS[name] for name in chosen.names or KERNELS]
    libraries = load(kernels)
    if chosen.build:
        return
    sizes, budget = (SIZES[:3], 0.01) if chosen.quick else (SIZES, 0.2)
    found = {kernel.name: dict(sweep(kernel, libraries[kernel.name], sizes, budget)) for kernel in kernels}

    def cell(times: dict[str, float] | None) -> str | None:
        return " / ".join(f"{times['original'] / times[label]:.2f}" for label in ("one", "two")) if times else None

    print("The speed of `auto` over that of `original`, on one thread / on two, by the wall clock.")
    print(f"A size is left out where the original would take over {LONGEST} s.\n")
    rows = ([f"`{name}`", *(cell(each.get(size)) for size in sizes)] for name, each in found.items())
    print_table(["Particles or cells", *(f"{size:,}" for size in sizes)], rows)


if __name__ == "__main__":
    main()
