"""`sort`, `remove`, `shift` and `save`, against NumPy, `Alltoallv` and h5py on a structured array."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

import fortlane
from harness import ROOT, Entrant, Options, figure, options, print_table, print_target, race

Array = NDArray[Any]
Row = tuple[str, int, float, float, float]  # the case, the particles, and the seconds of OURS, PLAIN and TUNED
MANIFEST = ROOT / "benchmarks/suite/containers.h"
OURS, PLAIN, TUNED = "fortlane", "Plain peer", "Tuned peer"
RANKS = 2


def electrons(k: fortlane.Kernels, count: int, first: int = 0) -> Array:
    a: Array = np.ones(count, k.electron.dtype)
    a["gid"] = np.arange(first, first + count)
    return a


def compared(
    k: fortlane.Kernels,
    a: Array,
    ours: Callable[[fortlane.Particles], object],
    peers: dict[str, Callable[[], Any]],
    opts: Options,
    meet: Callable[[], object] = lambda: None,
    large_rounds: int = 3,
) -> tuple[float, float, float]:
    """Each timing starts from the same particles. A peer that gives an array must give those that `ours` leaves."""
    p, ids = k.electron(0), {}

    def reset() -> None:
        p.resize(len(a))
        p.fill(a)
        meet()

    def peer(label: str) -> Entrant:
        def keep() -> None:
            ids[label] = peers[label]()

        return Entrant(label, keep, lambda: (ids.pop(label, None), meet()))

    entrants = [Entrant(OURS, lambda: ours(p), reset), *map(peer, peers)]
    best = race(entrants, large_rounds if len(a) > 10**6 else 3 if opts.quick else 15, cpu=opts.cpu)
    for label, found in ids.items():
        if found is not None and not np.array_equal(found["gid"], p["gid"]):
            raise SystemExit(f"{label} and fortlane disagree.")
    return best[OURS], best[PLAIN], best[TUNED]


def local_rows(k: fortlane.Kernels, count: int, opts: Options) -> Iterator[Row]:
    a, rng = electrons(k, count), np.random.default_rng(0)
    for name, keys in (("cell", rng.integers(0, count // 100, count, np.int32)), ("a real", rng.normal(size=count))):
        peers = {
            PLAIN: lambda keys=keys: a[np.argsort(keys, kind="stable")],
            TUNED: lambda keys=keys: a.take(np.argsort(keys, kind="stable")),
        }
        yield (
            f"`sort` by {name}",
            count,
            *compared(k, a, lambda p, keys=keys: p.sort(keys), peers, opts, large_rounds=1),
        )
    for share in (0.1, 0.5):
        mask = rng.random(count) < share
        peers = {PLAIN: lambda mask=mask: a[~mask], TUNED: lambda mask=mask: a.compress(~mask)}
        yield f"`remove` {share:.0%}", count, *compared(k, a, lambda p, mask=mask: p.remove(mask), peers, opts)
    with tempfile.TemporaryDirectory() as folder:

        def write(datasets: dict[str, Array]) -> None:
            with open(Path(folder, "peer.h5"), "w+b") as stream:
                with h5py.File(stream.name, "w") as file:
                    file.update(datasets)
                os.fsync(stream.fileno())

        peers = {PLAIN: lambda: write({name: a[name] for name in a.dtype.names}), TUNED: lambda: write({"all": a})}
        yield "`save`", count, *compared(k, a, lambda p: p.save(Path(folder, "ours.h5")), peers, opts, large_rounds=1)


def exchanged(rows: Array, counts: Array, comm: Any, stayers: int = 0) -> Array:
    """What arrives, after room for the stayers."""
    arriving = np.empty_like(counts)
    comm.Alltoall(counts, arriving)
    new = np.empty(stayers + arriving.sum(), rows.dtype)
    size = rows.itemsize
    comm.Alltoallv([rows.view(np.uint8), counts * size], [new[stayers:].view(np.uint8), arriving * size])
    return new


def plain_shift(a: Array, ranks: Array, comm: Any) -> None:
    """Its particles come in another order, so it gives none to compare."""
    exchanged(a[np.argsort(ranks, kind="stable")], np.bincount(ranks, minlength=comm.size), comm)


def tuned_shift(a: Array, ranks: Array, comm: Any) -> Array:
    """Only the leavers are sorted and sent, and the stayers are copied once."""
    leavers, stayers = np.flatnonzero(ranks != comm.rank), np.flatnonzero(ranks == comm.rank)
    targets = ranks.take(leavers)
    rows = a.take(leavers.take(np.argsort(targets, kind="stable")))
    new = exchanged(rows, np.bincount(targets, minlength=comm.size), comm, len(stayers))
    a.take(stayers, out=new[: len(stayers)], mode="clip")
    return new


def shift_rows(k: fortlane.Kernels, count: int, opts: Options, comm: Any) -> Iterator[Row]:
    own, rng = count // comm.size, np.random.default_rng(comm.rank)
    a = electrons(k, own, comm.rank * own)
    for share in (0.1, 0.5):
        ranks = np.where(rng.random(own) < share, (comm.rank + 1) % comm.size, comm.rank)
        peers = {PLAIN: partial(plain_shift, a, ranks, comm), TUNED: partial(tuned_shift, a, ranks, comm)}
        seconds = compared(k, a, partial(fortlane.Particles.shift, ranks=ranks, comm=comm), peers, opts, comm.Barrier)
        yield f"`shift` {share:.0%}", count, *np.max(comm.allgather(seconds), axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    opts, k = options(__doc__, parser), fortlane.load(MANIFEST)
    counts = (10**5,) if opts.quick else (10**5, 10**7)
    if opts.build:
        return
    if opts.as_rank:
        from mpi4py.MPI import COMM_WORLD

        rows = [row for count in counts for row in shift_rows(k, count, opts, COMM_WORLD)]
        if COMM_WORLD.rank == 0:
            print(json.dumps(rows))
        return
    rows = [row for count in counts for row in local_rows(k, count, opts)]
    command = ["mpiexec", "-n", str(RANKS), sys.executable, *sys.argv, "--as-rank"]
    rows += json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print_table(
        ["Operation", "Particles", f"{OURS}, ms", f"{PLAIN}, ms", "Speed-up", f"{TUNED}, ms", "Speed-up"],
        [
            (case, n, 1e3 * ours, 1e3 * plain, plain / ours, 1e3 * tuned, tuned / ours)
            for case, n, ours, plain, tuned in rows
        ],
    )
    for name, peer in (("sort", "NumPy"), ("remove", "NumPy"), ("shift", "a plain NumPy and `Alltoallv` version")):
        plain, tuned = (figure(min(row[n] / row[2] for row in rows if name in row[0])) for n in (3, 4))
        measured = f"at least {plain} times the plain peer, and {tuned} times the tuned one"
        print_target(float(plain) >= 2, f"`{name}` is twice as fast as {peer}", measured)


if __name__ == "__main__":
    main()
