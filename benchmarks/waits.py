"""What else users wait for: a load, and `verify`."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import fortlane
from harness import Entrant, figure, options, print_table, race
from suite import KERNELS, Contest

KERNEL = KERNELS["field_lines"]


def loads(manifest: Path, rounds: int) -> list[float]:
    """Each is a new process, and importing NumPy is taken off."""
    with tempfile.TemporaryDirectory() as cache:

        def process(label: str, script: str) -> Entrant:
            environment = os.environ | {"FORTLANE_CACHE": cache}
            return Entrant(label, partial(subprocess.run, [sys.executable, "-c", script], env=environment, check=True))

        load = process("load", f"import fortlane; fortlane.load({str(manifest)!r})")
        cold, warm = race([load], 1), race([load, process("numpy", "import numpy")], rounds)
    return [cold["load"] - warm["numpy"], warm["load"] - warm["numpy"]]


def verification(contest: Contest, rounds: int) -> dict[str, float]:
    op = contest.ours("op")

    def verify() -> None:
        report = fortlane.verify(contest.exact.field_lines, *op.run.args)
        assert report.ok, report

    return race([contest.ours("original", backend="original"), op, Entrant("verify", verify, op.reset)], rounds)


def main() -> None:
    chosen = options(__doc__)
    k: Any = fortlane.load(KERNEL.manifest, threads=1)
    if chosen.build:
        return
    count, rounds = (2000, 2) if chosen.quick else (100_000, 5)
    manifests = {f"`{KERNEL.name}`": KERNEL.manifest} | (
        {} if chosen.quick else {"xgc": Path(fortlane.get_include(), "xgc.h")}
    )
    print("A load in a new process, beyond the import of NumPy:\n")
    print_table(
        ["Manifest", "Cold (s)", "Cached (s)"], ([name, *loads(path, rounds)] for name, path in manifests.items())
    )
    contest = Contest(KERNEL, k, count)
    times = verification(contest, rounds)
    print(f"`verify` takes {figure(times['verify'])} s on {count:,} particles of `{KERNEL.name}`,", end=" ")
    print(f"where the original takes {figure(times['original'])} s and the op {figure(times['op'])} s.")


if __name__ == "__main__":
    main()
