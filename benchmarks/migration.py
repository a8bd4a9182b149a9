"""Layout conversions against memcpy, numba kernels against loops written by hand, and a call from numba."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numba
import numpy as np

import fortlane
from harness import Entrant, options, print_table, race, write_project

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
MANIFEST = 'SOURCES("migration.f90") PARTICLES(electron, marker) ROUTINE(legacy, legacy) ROUTINE(add, add)'
CELLS = 1024


def conversions(k: Any, count: int, rounds: int) -> list[float]:
    """The speed of memcpy in GB/s, then that of each direction over it."""
    p, found = k.electron(count), []
    source, target = np.ones((2, count * k.electron.dtype.itemsize), np.uint8)
    copy = Entrant("memcpy", partial(ctypes.memmove, target.ctypes.data, source.ctypes.data, source.nbytes))
    for _ in range(rounds):
        with k.profile() as times:
            k.legacy(p)
            p["mu"][0] = 1
        found.append(
            (race([copy], 1)["memcpy"], times["legacy"].conversion_seconds, times["(Python)"].conversion_seconds)
        )
    copying, *ours = np.min(found, axis=0)
    return [source.nbytes / copying / 1e9, *(copying / each for each in ours)]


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


def kernels(k: Any, count: int, rounds: int) -> Iterator[list[object]]:
    p, rho = k.electron(count), np.zeros(CELLS)
    p["ph"], p["mu"], p["share"], p["gid"] = 1.0, 1.0, 1.0, np.random.default_rng(0).integers(0, CELLS, count)
    raw, settle = p.blocks, partial(time.sleep, 0.02)  # idle threads spin for a while
    for threads in (1, 2):
        numba.set_num_threads(threads)
        cases = [
            (push, (p, 1e-3), push_by_hand, (raw["ph"], raw["mu"], count, 1e-3)),
            (deposit, (p, rho), deposit_by_hand, (raw["ph"], raw["share"], raw["gid"], count, rho, threads)),
        ]
        for op, ours, loop, theirs in cases:
            by_hand = Entrant("by hand", partial(numba.njit(loop, parallel=threads > 1), *theirs), settle)
            hand, own = race(
                [by_hand, Entrant("op", partial(op.using(threads=threads), *ours), settle)], rounds
            ).values()
            yield [op.__name__, threads, 1e9 * hand / count, 1e9 * own / count, own / hand]


def call_from_numba(k: Any, rounds: int, calls: int = 100_000) -> float:
    @numba.njit
    def many(y: Any) -> None:
        for _ in range(calls):
            k.add(len(y), 1.0, y)

    y = np.zeros(4)
    best = race([Entrant("calls", partial(many, y))], rounds)["calls"]
    assert y[-1] == rounds * calls
    return 1e9 * best / calls


def main() -> None:
    chosen, manifest = options(__doc__), write_project("migration", MANIFEST, SOURCE)
    k = {threads: fortlane.load(manifest, threads=threads) for threads in (1, 2)}
    if chosen.build:
        return
    sizes, rounds = ((10_000,), 2) if chosen.quick else ((10_000, 200_000, 4_000_000), 10)
    print("The speed of a conversion, over that of `memcpy`:\n")
    rows = ([size, threads, *conversions(k[threads], size, rounds)] for size in sizes for threads in k)
    print_table(["Particles", "Threads", "`memcpy` (GB/s)", "To an array", "To a container"], rows)
    print("A `particle_op`, beside the same loop written by hand in numba:\n")
    columns = ["Kernel", "Threads", "By hand (ns)", "`particle_op` (ns)", "Time over that by hand"]
    print_table(columns, kernels(k[1], sizes[-1], rounds))
    print(f"A driver with two scalars and an array takes {call_from_numba(k[1], rounds):.0f} ns from inside `njit`.")


if __name__ == "__main__":
    main()
