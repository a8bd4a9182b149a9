"""What else users wait for: a load, access to data, and `verify`."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import fortlane
from harness import Entrant, figure, options, print_table, race, statement_seconds
from suite import KERNELS, Contest

KERNEL = KERNELS["field_lines"]
# What is done, the statement, and the same with NumPy's structured array or a plain object.
ACCESSES = [
    ("Read a module's scalar", "m.tol", "plain.tol"),
    ("Assign it", "m.tol = 1e-5", "plain.tol = 1e-5"),
    ("Take a view of a module's array", "m.cspl", "plain.cspl"),
    ("Read a member of one element of an array", "m.lines[7].phi", "a[7]['phi']"),
    ("Read one particle's member in a container", "p['phi'][7]", "a['phi'][7]"),
    ("Copy a member of all particles out", "np.asarray(p['phi'])", "a['phi'].copy()"),
    ("Assign it", "p['phi'] = values", "a['phi'] = values"),
    ("Scale it in place", "p['phi'] *= 1.0", "a['phi'] *= 1.0"),
]


def loads(manifest: Path, rounds: int) -> list[float]:
    """Each is a new process, and importing NumPy is taken off."""
    with tempfile.TemporaryDirectory() as cache:

        def process(label: str, script: str) -> Entrant:
            environment = os.environ | {"FORTLANE_CACHE": cache}
            return Entrant(label, partial(subprocess.run, [sys.executable, "-c", script], env=environment, check=True))

        load = process("load", f"import fortlane; fortlane.load({str(manifest)!r})")
        cold, warm = race([load], 1), race([load, process("numpy", "import numpy")], rounds)
    return [cold["load"] - warm["numpy"], warm["load"] - warm["numpy"]]


def accesses(k: Any, rounds: int) -> Iterator[list[object]]:
    m = k.modules.field_lines_module
    a, plain = np.array(m.lines), SimpleNamespace(tol=m.tol, cspl=m.cspl)
    names = {
        "np": np,
        "m": m,
        "a": a,
        "p": k.field_lines_container.from_numpy(a),
        "plain": plain,
        "values": a["h"].copy(),
    }
    for title, *statements in ACCESSES:
        yield [title, f"`{statements[0]}`", *(1e6 * each for each in statement_seconds(statements, names, rounds))]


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
    print(f"Access to data, with {count:,} particles, beside a plain object or NumPy's structured array:\n")
    print_table(["", "Statement", "fortlane (µs)", "Plain (µs)"], accesses(k, 10 * rounds))
    times = verification(contest, rounds)
    print(f"`verify` takes {figure(times['verify'])} s on those particles,", end=" ")
    print(f"where the original takes {figure(times['original'])} s and the op {figure(times['op'])} s.")


if __name__ == "__main__":
    main()
