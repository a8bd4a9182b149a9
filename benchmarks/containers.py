"""Members, `sort`, `remove`, `shift` and `save`, against NumPy, `Alltoallv` and h5py on a structured array."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

import fortlane
from fortlane.runtime.host.atomic_files import replacing
from harness import ROOT, Entrant, Options, options, print_table, race, statement_seconds

Array = NDArray[Any]
Row = tuple[str, int, float, float, float]  # the case, the particles, and the seconds of OURS, PLAIN and TUNED
MANIFEST = ROOT / "benchmarks/suite/containers.h"
OURS, PLAIN, TUNED = "fortlane", "Plain peer", "Tuned peer"
RANKS = 2
LARGE = 3 * 10**6  # particles, which no cache holds
# `{p}` is a container, or a structured array.
ONE = ('{p}["gid"][7]', '{p}["gid"][7] = 7', '{p}["ph"][7, 1]', '{p}[7]["gid"]')
WHOLE = ('{p}["ph"][:, 0] *= 1.0', '{p}["gid"] *= 1', '{p}["gid"] = ids', 'np.array({p}["gid"])', '{p}["gid"] < 0')


def electrons(k: fortlane.Kernels, count: int, first: int = 0) -> Array:
    a: Array = np.ones(count, k.electron.dtype)
    a["gid"] = np.arange(first, first + count)
    return a


def member_rows(k: fortlane.Kernels, count: int, statements: Sequence[str], opts: Options) -> Iterator[Row]:
    a = electrons(k, count)
    names = {"np": np, "a": a, "p": k.electron.from_numpy(a), "ids": np.arange(count)}
    for statement in statements:
        pair = [statement.format(p=name) for name in "pa"]
        if count == LARGE:
            best = race([Entrant(each, partial(exec, each, names)) for each in pair], 3, cpu=opts.cpu)
            ours, plain = best.values()
        else:
            ours, plain = statement_seconds(pair, names, 5 if opts.quick else 50)
        yield f"`{pair[0]}`", count, ours, plain, plain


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
            *compared(k, a, lambda p, keys=keys: p.sort(keys), peers, opts, large_rounds=2),
        )
    for share in (0.1, 0.5):
        mask = rng.random(count) < share
        peers = {PLAIN: lambda mask=mask: a[~mask], TUNED: lambda mask=mask: a.compress(~mask)}
        yield f"`remove` {share:.0%}", count, *compared(k, a, lambda p, mask=mask: p.remove(mask), peers, opts)
    with tempfile.TemporaryDirectory() as folder:

        def write(datasets: dict[str, Array], is_checked: bool) -> None:
            """As `save` does, this replaces the last file in one step, and flushes the file and its folder."""
            with replacing(str(Path(folder, "peer.h5"))) as new, h5py.File(new, "w", rdcc_nbytes=0) as file:
                for name, data in datasets.items():
                    chunk = (min(2**20 // data[:1].nbytes, len(data)), *data.shape[1:])
                    file.create_dataset(name, data=data, fletcher32=is_checked, chunks=chunk if is_checked else None)

        for case, is_checked in (("`save`", True), ("The same, if the peers have no checksums", False)):
            peers = {
                PLAIN: partial(write, {name: a[name] for name in a.dtype.names}, is_checked),
                TUNED: partial(write, {"all": a}, is_checked),
            }
            save = partial(fortlane.Particles.save, path=Path(folder, "ours.h5"))
            yield case, count, *compared(k, a, save, peers, opts, large_rounds=3)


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
    counts = (10**5,) if opts.quick else (10**5, LARGE)
    if opts.build:
        return
    if opts.as_rank:
        from mpi4py.MPI import COMM_WORLD

        rows = [row for count in counts for row in shift_rows(k, count, opts, COMM_WORLD)]
        if COMM_WORLD.rank == 0:
            print(json.dumps(rows))
        return
    members = list(member_rows(k, 1000, (*ONE, '{p}["ph"][7]', *WHOLE), opts))
    members += [row for count in counts for row in member_rows(k, count, WHOLE, opts)]
    print_table(
        ["Statement", "Particles", f"{OURS}, µs", "NumPy, µs", "Over NumPy"],
        [(case, n, 1e6 * ours, 1e6 * plain, ours / plain) for case, n, ours, plain, _ in members],
    )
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


if __name__ == "__main__":
    main()
