"""Try the random kernels of a range of seeds. Run it in the folder `tests`: python -m fuzz FIRST COUNT."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from fortlane.build.toolchain import Toolchain
from fuzz.batches import Build, write_sources
from fuzz.kernels import random_kernel
from fuzz.shrinking import shrink
from fuzz.trial import kernels_of, try_kernels

BATCH = 100
# Batches take these in turn, so a seed is always built in the same way. The flags are those of the user's own code,
# which is mostly not optimised, to save time. The generated loops always have the product's flags.
BUILDS = [
    Build(("-O2",)),
    *(Build(("-O0",), vec_len) for vec_len in (None, 16, 3, None, 8, None)),
    Build(("-O1",), vec_len=8),
    *(Build(("-O0",), vec_len) for vec_len in (None, 32, 4, None, 5, None)),
    Build(("-O0",), vec_len=4, debug=True),
]
# The width and the variant of the lanes. The number of these has no factor in common with that of the builds.
PASSES = ["", "4 outer", "16 inner", "8 groups", "16 outer", "4 inner", "8 outer", "16 groups", "8 inner", "4 groups"]
PASSES += ["no-split_live_ranges no-spell_out_subscripts no-compact_lanes"]
LOAD_EVERY = 100  # one batch in so many is built by `fortlane.load`, which takes several times as long


def build_of(seed, sanitize):
    batch = seed // BATCH
    build = replace(BUILDS[batch % len(BUILDS)], passes=PASSES[batch % len(PASSES)], short_waves=batch % 4 < 3)
    if batch % LOAD_EVERY == LOAD_EVERY - 1:
        build = Build(by_load=True)
    return replace(build, flags=(*build.flags, "-fsanitize=address")) if sanitize else build


def preload_sanitizer():
    """Start this command again with AddressSanitizer's library, which must be the first that a process loads."""
    library = str(Toolchain.find().file("libasan.so"))
    if os.environ.pop("LD_PRELOAD", None) != library:  # the compilers should not inherit it
        settings = {"LD_PRELOAD": library, "ASAN_OPTIONS": "detect_leaks=0"}
        os.execve(sys.executable, sys.orig_argv, os.environ | settings)


def save(verdict, build, folder):
    """Write a failing kernel as a project of its own, with what went wrong."""
    kernel = verdict.kernel
    write_sources([random_kernel(kernel.seed, "kernel", kernel.omitted)], build, folder)
    (folder / "failure.txt").write_text(f"{verdict.outcome} with {build}\n{verdict.detail}\n")
    print(f"seed {kernel.seed}: {verdict.outcome}: {verdict.detail.splitlines()[0][:200]} ({folder})", flush=True)


def core_seconds():
    return sum(os.times()[:4])


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--failures", type=Path, default="fuzz-failures", help="the folder for failing kernels")
    parser.add_argument("--work", type=Path, help="a folder to build in, which spares the next run some seconds")
    parser.add_argument("--shrink", action="store_true", help="make each failing kernel minimal")
    parser.add_argument("--sanitize", action="store_true", help="run under AddressSanitizer")
    args = parser.parse_args()
    if args.sanitize:
        preload_sanitizer()
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # the teams may have more threads than there are cores
    counts, causes, failed = Counter(), Counter(), False
    with tempfile.TemporaryDirectory() as temporary:
        work = (args.work or Path(temporary)).absolute()
        os.environ["FORTLANE_CACHE"] = str(work / "cache")
        for _, (*seeds,) in groupby(range(args.first, args.first + args.count), lambda seed: seed // BATCH):
            build = build_of(seeds[0], args.sanitize)
            attempt = partial(try_kernels, build=build, folder=work)
            for verdict in attempt(kernels_of(seeds)):
                counts[verdict.outcome] += 1
                counts.update({"with compaction": verdict.has_compaction, "sorted": verdict.was_sorted})
                causes.update([verdict.cause] if verdict.outcome == "refused" else [])
                if verdict.failed:
                    failed = True
                    save(
                        shrink(verdict, attempt) if args.shrink else verdict,
                        build,
                        args.failures / str(verdict.kernel.seed),
                    )
            rate = core_seconds() / (seeds[-1] + 1 - args.first)
            shown = ", ".join(f"{count} {name}" for name, count in counts.most_common())
            print(f"to seed {seeds[-1]}: {shown}; {rate:.3f} core-seconds a kernel", flush=True)
    print(*(f"{count:6} refused: {cause}" for cause, count in causes.most_common()), sep="\n")
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
