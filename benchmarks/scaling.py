"""Whether time and memory grow linearly, from one to ten million particles."""

from __future__ import annotations

import ctypes
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from harness import Entrant, options, print_table, race
from suite import KERNELS, load

NAMES = ("boris", "esirkepov", "parcels", "collisions")
SAMPLE = 1024


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(name: str, count: int, cpu: bool) -> tuple[float, float]:
    """Nanoseconds for a particle, and the growth of the peak memory over the particles' own size."""
    k = load(list(KERNELS.values()))[name]
    setup, op, module = getattr(k, f"{name}_setup"), getattr(k, name), getattr(k.modules, KERNELS[name].module)
    setup(SAMPLE)
    sample = [np.array(getattr(module, array)) for array in KERNELS[name].arrays.split()]
    # Give back what setting the tables up has freed, and forget its peak.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_bytes()
    if container := getattr(k, f"{name}_container", None):
        p, few = container(count), container.from_numpy(sample[0])

        def fill() -> None:
            for member in sample[0].dtype.names or ():
                p.blocks[member][...] = few.blocks[member][0]

        entrant = Entrant(name, partial(op, p), fill)
    else:
        entrant = Entrant(name, op, partial(setup, count))
    seconds = race([entrant], 2, cpu=cpu)[name]
    return 1e9 * seconds / count, (peak_bytes() - before) / count / sum(array.nbytes / SAMPLE for array in sample)


def main() -> None:
    chosen = options(__doc__)
    sizes = (20_000, 200_000) if chosen.quick else (1_000_000, 10_000_000)
    # Each measurement has a process of its own, whose heap holds nothing freed.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        pool.submit(measure, NAMES[0], SAMPLE, chosen.cpu).result()  # builds, if need be
        if chosen.build:
            return
        found = {name: [pool.submit(measure, name, size, chosen.cpu).result() for size in sizes] for name in NAMES}
    print("On one thread. Memory is the growth of the process's peak, set-up included, over the particles' own size.\n")
    columns = [f"{what}, {size:,}" for what in ("ns a particle", "Memory") for size in sizes]
    print_table(["Kernel", *columns], ([f"`{name}`", a[0], b[0], a[1], b[1]] for name, (a, b) in found.items()))


if __name__ == "__main__":
    main()
