"""The yardstick's own race, then its push beside the peers that the race leaves out."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import fortlane
from harness import ROOT, Entrant, Peer, flang, gfortran, openmp, options, print_table, race
from harness.peers import NATIVE

FOLDER = ROOT / "benchmarks/yardstick"
SUB_CYCLES = 60


def own_race(particles: int, rounds: int) -> None:
    arguments = f"--particles {particles} --rounds {rounds}"
    done = subprocess.run(
        [sys.executable, FOLDER / "race.py", *arguments.split()], stdout=subprocess.PIPE, text=True, check=False
    )
    if not re.search(r"fortlane: \S+x the best peer, same bits", done.stdout):
        raise SystemExit(f"The yardstick's race failed:\n{done.stdout}")
    rows = re.findall(r"^(.+?) +(\S+) ns +(\S+)x best peer +(\w+) bits", done.stdout, re.MULTILINE)
    print(f"`race.py {arguments}`, on one core:\n")
    print_table(["", "ns per particle and sub-cycle", "Speed over the best peer's", "Bits"], rows)


def build_peers() -> list[Peer]:
    legacy = sorted(FOLDER.glob("legacy/*.f90"))
    port = [*legacy, FOLDER / "reference/export.f90", FOLDER / "reference/port.cpp"]
    threaded = openmp(legacy, directives=[("push_all", "do i", "parallel do")])
    threaded[0].set_threads(2)
    cpp = replace(gfortran(port, sets=[f"-O3 {NATIVE} -ffast-math -flto"])[0], label="C++ port")
    return [*gfortran(legacy), *flang(legacy), cpp, *(replace(each, label="OpenMP, two threads") for each in threaded)]


def entrants(peers: list[Peer], builds: dict[str, Any], start: Any) -> Iterator[Entrant]:
    for peer in peers:
        peer.call("setup_module::setup", len(start))
        particles = peer.variable("ptl_module::ptl", start.dtype, start.shape, heap=True)
        push = peer.library["push_port"] if peer.label == "C++ port" else peer.bind("push_module::push_all")
        yield Entrant(peer.label, push, partial(np.copyto, particles, start))
    for name, k in builds.items():
        k.setup(len(start))
        reset = partial(np.copyto, np.asarray(k.modules.ptl_module.ptl), start)
        yield Entrant(f"**fortlane, {name}**", k.push_all.using(threads=1), reset)
        yield Entrant(f"**fortlane, {name}, two threads**", k.push_all.using(threads=2), reset)


def main() -> None:
    chosen = options(__doc__)
    settings: dict[str, dict[str, Any]] = {"exact": {}, "exact, f2py": {"binding": "f2py"}, "fast": {"math": "fast"}}
    builds, peers = (
        {name: fortlane.load(FOLDER / "kernels.h", **each) for name, each in settings.items()},
        build_peers(),
    )
    if chosen.build:
        return
    own_race(*((500, 1) if chosen.quick else (200_000, 2)))
    k: Any = builds["exact"]
    k.setup(count := 300 if chosen.quick else 10_000)
    loaded = np.array(k.modules.ptl_module.ptl)
    by_cell = loaded[np.lexsort(np.floor(32 * loaded["ph"].T[:2]))]
    times = [race(entrants(peers, builds, start), 2) for start in (loaded, by_cell)]
    print(f"\nThe same loop on {count:,} particles, in ns per particle and sub-cycle. Sorting is not in the times.\n")
    rows = ([label, *(1e9 * each[label] / (count * SUB_CYCLES) for each in times)] for label in times[0])
    print_table(["", "As loaded", "Sorted by cell"], rows)


if __name__ == "__main__":
    main()
