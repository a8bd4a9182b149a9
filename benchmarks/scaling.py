"""A push on one and two threads, the memory of ten million particles, and a cold build. Run it on an idle machine.

It takes a manifest with `setup`, `electron` and `push`, whose particles are `ptl` of `ptl_module`: the yardstick's.
"""

from __future__ import annotations

import argparse
import os
import resource
import tempfile
import time
from typing import Any

import fortlane

ROUNDS = 9


def seconds(k: Any, particles: Any, threads: int) -> float:
    p, push = k.electron.from_numpy(particles), k.push.using(threads=threads)
    start = time.perf_counter()
    push(p, k.modules.grid_class.grid)
    return time.perf_counter() - start


def peak_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    manifest = parser.parse_args().manifest
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FORTLANE_CACHE"] = cache
        start = time.perf_counter()
        k = fortlane.load(manifest)
        print(f"Cold build: {time.perf_counter() - start:.1f} s")

    k.setup(20_000)
    particles = k.modules.ptl_module.ptl
    rounds = [(seconds(k, particles, 1), seconds(k, particles, 2)) for _ in range(ROUNDS)]
    one, two = map(min, zip(*rounds, strict=True))
    print(f"Two threads over one: {one / two:.2f}")

    sample, count, before = k.electron.from_numpy(particles).to_numpy()[0], 10_000_000, peak_bytes()
    p = k.electron(count)
    for name in sample.dtype.names:
        p[name][:] = sample[name]
    k.modules.sml_module.sml_ncycle = 1
    k.push(p, k.modules.grid_class.grid)
    k.deposit(p, k.modules.grid_class.grid)
    share = (peak_bytes() - before) / (count * sample.nbytes)
    print(f"Ten million particles, pushed and deposited: {share:.3f} of their size")


if __name__ == "__main__":
    main()
