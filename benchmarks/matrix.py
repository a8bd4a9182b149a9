"""A light and a heavy kernel at every size, sorted and not, on one and two threads and on both bindings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from harness import Peer, gfortran, openmp, options, print_table
from suite import KERNELS, Contest, Kernel, load

CHOSEN = [KERNELS["deposit"], KERNELS["parcels"]]
SIZES = (10, 1000, 100_000, 1_000_000, 10_000_000)
OURS = {f"{binding}, {threads}": (binding, threads) for binding in ("cffi", "f2py") for threads in (1, 2)}


def fastest(contest: Contest, builds: list[Peer]) -> Peer:
    """Only one set of flags goes on to the large sizes, since each build holds all the particles."""
    return min(builds, key=lambda build: contest.nanoseconds(contest.peers([build]), 3)[build.label])


def rows(kernel: Kernel, bindings: dict[str, Any], sizes: tuple[int, ...], budget: float) -> Iterator[list[object]]:
    serial, threaded = gfortran(kernel.sources), openmp(kernel.sources)
    threaded[0].set_threads(2)
    for ordered in (False, True):
        peers = [fastest(Contest(kernel, bindings["cffi"], 50_000, ordered), builds) for builds in (serial, threaded)]
        for size in sizes:
            contest = Contest(kernel, bindings["cffi"], size, ordered)
            ours = [contest.ours(label, bindings[name], threads=threads) for label, (name, threads) in OURS.items()]
            times = contest.seconds([*contest.peers(peers), *ours], budget)
            yield [
                f"`{kernel.name}`",
                "Sorted" if ordered else "Random",
                size,
                *(1e9 * t / size for t in times.values()),
            ]


def main() -> None:
    chosen = options(__doc__)
    libraries = {binding: load(CHOSEN, binding=binding) for binding in ("cffi", "f2py")}
    if chosen.build:
        for kernel in CHOSEN:
            gfortran(kernel.sources), openmp(kernel.sources)
        return
    sizes, budget = (SIZES[:2], 0.01) if chosen.quick else (SIZES, 0.4)
    tables = (
        rows(kernel, {name: each[kernel.name] for name, each in libraries.items()}, sizes, budget) for kernel in CHOSEN
    )
    print("Nanoseconds for each particle, the call included. A heading's number is that of the threads.\n")
    print_table(
        ["Kernel", "Order", "Particles", "gfortran, 1", "OpenMP, 2", *OURS], (row for table in tables for row in table)
    )


if __name__ == "__main__":
    main()
