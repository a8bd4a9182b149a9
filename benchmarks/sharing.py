"""Teams of threads beside a busy process, and short loops with pauses between them, under each way of waiting."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fortlane_apps import fem
from fortlane_apps.fem.operators import load_kernels
from harness import options, print_table

WAITS = {"fortlane's": {}, "libgomp's": {"GOMP_SPINCOUNT": "300000"}, "passive": {"OMP_WAIT_POLICY": "passive"}}


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def products(operator: fem.Operator, seconds: float) -> list[float]:
    """Return the microseconds of each product within that time."""
    vector, stamps = np.ones(operator.shape), [time.perf_counter()]
    while stamps[-1] < stamps[0] + seconds:
        operator(vector)
        stamps.append(time.perf_counter())
    return list(1e6 * np.diff(stamps))


def measure(seconds: float) -> list[float]:
    kernels, mesh = load_kernels(), fem.generate_mesh()
    operators = [fem.Operator(kernels, mesh, "ev+bal", material) for material in (None, fem.Material())]
    alone = [float(np.median(products(operator, seconds))) for operator in operators]
    with busy_process():
        return [*alone, *(float(np.mean(products(operator, seconds))) for operator in operators)]


def main() -> None:
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(float(sys.argv[2]))))
        return
    chosen = options(__doc__)
    load_kernels()
    if chosen.build:
        return
    command = [sys.executable, __file__, "--measure", "0.1" if chosen.quick else "1"]
    print(f"Microseconds for a product of the fem demo, on {len(os.sched_getaffinity(0))} cores:\n")
    print_table(
        ["Waiting", "Laplace", "Elasticity", "Laplace, beside a busy process", "Elasticity, beside it"],
        ([name, *json.loads(subprocess.check_output(command, env=os.environ | wait))] for name, wait in WAITS.items()),
    )


if __name__ == "__main__":
    main()
