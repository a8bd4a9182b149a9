"""The suite's kernels on one core, beside the same source under each compiler's best flags, and beside numba."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from harness import Options, flang, gfortran, options, print_table
from harness.peers import FLANG_COMMAND
from suite import KERNELS, Contest, Runner, load

COMPILERS = {"gfortran": gfortran, "flang": flang}
MATHS = ("exact", "fast")


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def parse() -> Options:
    parser, installed = argparse.ArgumentParser(), "flang,numba" if FLANG_COMMAND else "numba"
    parser.add_argument("names", nargs="*", metavar="KERNEL", help=f"of {', '.join(KERNELS)}; all by default")
    parser.add_argument("--particles", type=int)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--sorted", action="store_true", help="by cell; this leaves out kernels with no cells")
    parser.add_argument("--chart", type=Path, help="draw the gains into this SVG file")
    parser.add_argument("--peers", type=_words, default=installed, help="beside gfortran (default: %(default)s)")
    parser.add_argument("--maths", type=_words, default="exact,fast", help="(default: %(default)s)")
    parser.add_argument("--backends", type=_words, default="", help="further columns, such as threads,lanes")
    chosen = options(__doc__, parser)
    for given, known in ((chosen.names, KERNELS), (chosen.peers, ("flang", "numba")), (chosen.maths, MATHS)):
        if unknown := [word for word in given if word not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    return chosen


def main() -> None:
    chosen = parse()
    kernels = [KERNELS[name] for name in chosen.names or KERNELS if KERNELS[name].cell or not chosen.sorted]
    count = chosen.particles or (5000 if chosen.quick else 100_000)
    rounds = chosen.rounds or (1 if chosen.quick else 4)
    libraries = {math: load(kernels, math=math) for math in dict.fromkeys(["exact", *chosen.maths])}
    peers = ["gfortran", *chosen.peers]
    with_particles: list[dict[str, float]] = []
    wrong: list[str] = []
    speeds: dict[str, dict[str, float]] = {}

    def enter(contest: Contest) -> tuple[list[Runner], list[Runner]]:
        """Those that have to give the original's bits, and the others."""
        name, sources = contest.kernel.name, contest.kernel.sources
        others = contest.peers(build for peer in peers if peer in COMPILERS for build in COMPILERS[peer](sources))
        others += [contest.port()] if "numba" in peers else []
        others += [contest.ours("fast", libraries["fast"][name])] if "fast" in libraries else []
        return [*(contest.ours(each, backend=each) for each in chosen.backends), contest.ours("exact")], others

    def gains(times: dict[str, float]) -> list[float]:
        return [times["gfortran"] / times[math] for math in libraries]

    def lead(times: dict[str, float]) -> list[float]:
        return [min(times[peer] for peer in peers) / times[list(libraries)[-1]]] if chosen.peers else []

    def rows() -> Iterator[list[object]]:
        for kernel in kernels:
            contest = Contest(kernel, libraries["exact"][kernel.name], count, chosen.sorted)
            exact, others = enter(contest)
            contest.require_close(others)
            if not (same := all(map(contest.is_exact, exact))):
                wrong.append(kernel.name)
            times = contest.nanoseconds([*others, *exact], rounds, chosen.cpu)
            speeds[kernel.name] = {label: times["gfortran"] / times[label] for label in labels[1:]}
            if not kernel.grid:
                with_particles.append(times)
            figures = [*(times[label] for label in labels), *gains(times), *lead(times)]
            yield [f"`{kernel.name}`", *figures, "The same" if same else "**OTHERS**"]
        if with_particles:
            means = map(geometric_mean, zip(*(gains(times) + lead(times) for times in with_particles), strict=True))
            yield [f"**The {len(with_particles)} with particles**", *[None] * len(labels), *means, None]

    if chosen.build:
        for kernel in kernels:
            contest = Contest(kernel, libraries["exact"][kernel.name], 100)
            contest.require_close(enter(contest)[1])
        return
    labels = [*peers, *chosen.backends, *libraries]
    against = [f"Gain of {list(libraries)[-1]} over the best peer"] if chosen.peers else []
    print(f"Nanoseconds for each of {count:,} particles or cells. A gain is over gfortran, unless it says otherwise.\n")
    print_table(["Kernel", *labels, *(f"Gain, {math}" for math in libraries), *against, "Bits of exact"], rows())
    if chosen.chart:
        from harness.chart import draw_speeds  # matplotlib is slow to import

        draw_speeds(chosen.chart, speeds, "Speed over gfortran's best flags, on one core")
        print(f"\n![The gain of each kernel]({chosen.chart.name})")
    if wrong:
        raise SystemExit(f"Exact maths did not give the original's bits: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
