"""The suite's kernels on two threads, beside one thread and beside plain OpenMP."""

from __future__ import annotations

from harness import openmp, options, print_table
from suite import KERNELS, Contest, load


def main() -> None:
    chosen, kernels = options(__doc__), list(KERNELS.values())
    libraries, builds = load(kernels), {kernel.name: openmp(kernel.sources) for kernel in kernels}
    if chosen.build:
        return
    count, rounds = (5000, 1) if chosen.quick else (200_000, 3)
    rows = []
    for kernel in kernels:
        contest = Contest(kernel, libraries[kernel.name], count)
        builds[kernel.name][0].set_threads(2)
        runners = [contest.ours("one"), contest.ours("two", threads=2), *contest.peers(builds[kernel.name])]
        contest.require_close(runners[1:])
        times = contest.nanoseconds(runners, rounds)
        one, two, plain = times["one"], times["two"], times["OpenMP"]
        rows.append([f"`{kernel.name}`", one, two, plain, one / two, plain / two])
    print(f"Nanoseconds for each of {count:,} particles or cells, by the wall clock. fortlane's maths is exact.\n")
    print_table(
        ["Kernel", "One thread", "Two threads", "OpenMP, two threads", "Gain over one", "Gain over OpenMP"], rows
    )


if __name__ == "__main__":
    main()
