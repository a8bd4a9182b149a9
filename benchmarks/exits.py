"""What a side exit costs. Each loop of benchmarks/codes gets a first line that cannot be compiled, under a test."""

from __future__ import annotations

import argparse
import re
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import fortlane
from harness import ROOT, Entrant, options, print_table, race

CODES = ROOT / "benchmarks/codes"
NEVER, ALWAYS = "< -1", "> -1"  # of the loop's index


def with_exit(folder: Path, test: str) -> Path:
    """Write a copy of a code whose loop reads the clock if its index passes `test`, and return the manifest."""
    manifest = (folder / "kernels.h").read_text()
    ((routine, index),) = re.findall(r"LOOP_OP\(step, (\w+), over=(\w+)", manifest)
    header = rf"^[ \d]*(\w+: *)?do[ \d]+{index} *=.*?\n"
    start = re.compile(rf"subroutine {routine}\b((?!end subroutine).)*?{header}", re.I | re.S | re.M)
    copy = ROOT / "build/benchmarks/exits" / f"{folder.name}-{'never' if test == NEVER else 'always'}"
    copy.mkdir(parents=True, exist_ok=True)
    for file in folder.iterdir():
        text = start.sub(rf"\g<0>      if ({index} {test}) call system_clock()\n", file.read_text(), count=1)
        if not (copy / file.name).exists() or (copy / file.name).read_text() != text:
            (copy / file.name).write_text(text)
    if not any("call system_clock()" in file.read_text() for file in copy.iterdir()):
        raise SystemExit(f"The loop over `{index}` was not found in `{routine}` of {folder.name}.")
    return copy / "kernels.h"


def entrant(label: str, manifest: Path, count: int, **settings: Any) -> Entrant:
    k = fortlane.load(manifest, threads=1, **settings)
    return Entrant(label, k.step, partial(k.setup, count))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help="folders of benchmarks/codes; all by default")
    chosen, rows = options(__doc__, parser), []
    for folder in [CODES / name for name in chosen.names] or sorted(path.parent for path in CODES.glob("*/n")):
        count, always = int((folder / "n").read_text()), with_exit(folder, ALWAYS)
        field = [
            entrant("none", folder / "kernels.h", count),
            entrant("never", with_exit(folder, NEVER), count),
            entrant("always", always, count),
            entrant("original", always, count, backend="original"),
        ]
        if not chosen.build:
            best = race(field, 2 if chosen.quick else 8, cpu=chosen.cpu)
            ratios = best["never"] / best["none"], best["always"] / best["original"]
            rows.append([f"`{folder.name}`", 1e9 * best["none"] / count, *ratios])
    if rows:
        rows.append(["**Geometric mean**", None, *(geometric_mean(row[n] for row in rows) for n in (2, 3))])
        print("On one thread. The second column is the op without an exit, in nanoseconds for each element.\n")
        print_table(["Loop", "No exit", "Never taken: time over no exit", "Always taken: time over the original"], rows)


if __name__ == "__main__":
    main()
