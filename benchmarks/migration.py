"""Layout conversions against memcpy, numba kernels against loops written by hand, and a call from numba."""

from __future__ import annotations

import ctypes
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from rich.console import Console
from rich.table import Table

import fortlane

SOURCE = """
module markers
  type :: marker
    real(8) :: ph(5), mu, share
    integer(8) :: gid
    integer :: itr(2)
  end type
contains
  subroutine legacy(p)
    type(marker), intent(inout) :: p(:)
  end subroutine
  subroutine add(n, x, y)
    integer, intent(in) :: n
    real(8), intent(in) :: x
    real(8), intent(inout) :: y(n)
    y(n) = y(n) + x
  end subroutine
end module
"""
MANIFEST = 'SOURCES("markers.f90") PARTICLES(electron, marker) ROUTINE(legacy, legacy) ROUTINE(add, add)'
CORES, ROUNDS, CELLS = len(os.sched_getaffinity(0)), 15, 1024


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def conversions(manifest: Path) -> Table:
    table = Table("Particles", "Threads", "memcpy (GB/s)", "To an array", "To a container", title="Speed over memcpy's")
    for count in (10_000, 200_000, 4_000_000):
        for threads in sorted({1, CORES}):
            k = fortlane.load(manifest, threads=threads)
            p = k.electron(count)
            source, target = np.ones((2, p.nbytes), np.uint8)
            rounds = []
            for _ in range(ROUNDS):
                with k.profile() as times:
                    k.legacy(p)
                    p["mu"][0] = 1
                copying = seconds(lambda: ctypes.memmove(target.ctypes.data, source.ctypes.data, source.nbytes))  # noqa: B023
                rounds.append((copying, times["legacy"].conversion_seconds, times["(Python)"].conversion_seconds))
            copying, *ours = np.min(rounds, axis=0)
            ratios = (f"{copying / each:.2f}" for each in ours)
            table.add_row(f"{count:,}", str(threads), f"{p.nbytes / copying / 1e9:.1f}", *ratios)
    return table


@fortlane.particle_op
def push(particle: Any, dt: float) -> None:
    particle.ph[3] -= dt * particle.mu * particle.ph[0]
    particle.ph[0] += dt * particle.ph[3]


def push_by_hand(ph: Any, mu: Any, count: int, dt: float) -> None:
    lanes = mu.shape[1]
    for s in numba.prange(len(mu)):
        for lane in range(min(lanes, count - s * lanes)):
            ph[s, 3, lane] -= dt * mu[s, lane] * ph[s, 0, lane]
            ph[s, 0, lane] += dt * ph[s, 3, lane]


@fortlane.particle_op
def deposit(particle: Any, rho: Any) -> None:
    rho[particle.gid] += particle.share * particle.ph[4]


def deposit_by_hand(ph: Any, share: Any, gid: Any, count: int, rho: Any, threads: int) -> None:
    lanes, copies = share.shape[1], np.zeros((threads, len(rho)))
    for thread in numba.prange(threads):
        for s in range(len(share) * thread // threads, len(share) * (thread + 1) // threads):
            for lane in range(min(lanes, count - s * lanes)):
                copies[thread, gid[s, lane]] += share[s, lane] * ph[s, 4, lane]
    for thread in range(threads):
        rho += copies[thread]


def kernels(k: fortlane.Kernels, count: int = 4_000_000) -> Table:
    table = Table("Kernel", "Threads", "By hand (ns)", "particle_op (ns)", "Time over by hand", title="numba kernels")
    p, rho = k.electron(count), np.zeros(CELLS)
    p["ph"], p["mu"], p["share"], p["gid"] = 1.0, 1.0, 1.0, np.random.default_rng(0).integers(0, CELLS, count)
    raw = p.blocks
    for threads in sorted({1, CORES}):
        cases = [
            (push, (p, 1e-3), push_by_hand, (raw["ph"], raw["mu"], count, 1e-3)),
            (deposit, (p, rho), deposit_by_hand, (raw["ph"], raw["share"], raw["gid"], count, rho, threads)),
        ]
        for op, ours, loop, theirs in cases:
            op_on_threads, by_hand = op.using(threads=threads), numba.njit(loop, parallel=threads > 1)
            rounds = []
            for _ in range(ROUNDS):
                rounds.append((seconds(lambda: by_hand(*theirs)), 0.0))  # noqa: B023
                time.sleep(0.02)  # numba's idle threads spin for a while
                rounds[-1] = (rounds[-1][0], seconds(lambda: op_on_threads(*ours)))  # noqa: B023
                time.sleep(0.02)
            hand, own = np.min(rounds, axis=0) / count * 1e9
            table.add_row(op.__name__, str(threads), f"{hand:.2f}", f"{own:.2f}", f"{own / hand:.2f}")
    return table


def call_from_numba(k: fortlane.Kernels, calls: int = 100_000) -> str:
    @numba.njit
    def many(y: Any) -> None:
        for _ in range(calls):
            k.add(len(y), 1.0, y)

    y = np.zeros(4)
    best = min(seconds(lambda: many(y)) for _ in range(ROUNDS))
    assert y[-1] == ROUNDS * calls
    return f"A driver with two scalars and an array, called inside njit: {best / calls * 1e9:.1f} ns"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "markers.f90").write_text(SOURCE)
        (manifest := Path(folder, "kernels.h")).write_text(MANIFEST)
        k = fortlane.load(manifest)
        Console().print(conversions(manifest), kernels(k), call_from_numba(k))


if __name__ == "__main__":
    main()
