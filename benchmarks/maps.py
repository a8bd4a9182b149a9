"""A MAP_OP against `numba.vectorize` of the same scalar model, on one core."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import numba
import numpy as np

import fortlane
from harness import ROOT, Entrant, options, print_table, race
from models import ports

FEW = 10
# numba races under each of these settings of `fastmath` that gives the same bits.
FAST_MATHS = (False, {"nnan", "ninf", "nsz"}, True)
TABLES = {"look_up": (len(ports.KNOTS), ports.KNOTS, ports.VALUES)}


def inputs(count: int) -> dict[str, tuple[Any, ...]]:
    """Return the arguments of each model: random values, and a plain number where users would pass one."""
    between = partial(np.random.default_rng(1).uniform, size=count)
    return {
        "vapour": (between(220, 310),),
        "sea_water": (between(-2, 40), between(-2, 32), np.maximum(between(-100, 600), 0)),
        "kepler": (between(0, 2 * np.pi), between(0, 0.95)),
        "cross_section": (10 ** between(-2, 6), 26.0),
        "look_up": (10 ** between(-2.5, 4.5),),
        "spline": (between(0, 2.5), between(0.8, 1.2)),
    }


def layouts(count: int) -> dict[str, tuple[Any, ...]]:
    """Return arguments of `sea_water` that do not simply lie side by side."""
    s, t, p = inputs(count)["sea_water"]
    rows = count // 1000
    return {
        "A number for `p`": (s, t, 120.0),
        "A column for `p`": (s.reshape(rows, -1), t.reshape(rows, -1), p[:rows, None]),
        "An outer product": (s[:rows, None], t[:1000], 120.0),
        "Columns of one table": tuple(np.column_stack([s, t, p]).T),
        "`t` transposed": (s.reshape(rows, -1), t.reshape(-1, rows).T, p.reshape(rows, -1)),
    }


def ufuncs(name: str, arguments: tuple[Any, ...], expected: Any) -> Iterator[Callable[..., Any]]:
    signature = numba.float64(*[numba.float64] * len(arguments))
    for flags in FAST_MATHS:
        ufunc = numba.vectorize([signature], fastmath=flags)(getattr(ports, name))
        if ufunc(*arguments).tobytes() == expected.tobytes():
            yield ufunc
        elif not flags:
            raise SystemExit(f"The port of `{name}` does not give the bits of the Fortran.")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help="models; all by default")
    chosen = options(__doc__, parser)
    k = fortlane.load(ROOT / "benchmarks/models/kernels.h", threads=1)
    if chosen.build:
        return
    count, rounds = (10**5, 3) if chosen.quick else (10**6, 15)

    def times(name: str, theirs: list[Callable[..., Any]], arguments: tuple[Any, ...], calls: int = 1) -> list[float]:
        ours, shared = getattr(k, name), TABLES.get(name, ())
        if ours(*arguments, *shared).tobytes() != theirs[0](*arguments).tobytes():
            raise SystemExit(f"The op `{name}` does not give the bits of the original.")
        field = [Entrant("numba", partial(ufunc, *arguments)) for ufunc in theirs]
        best = race([*field, Entrant("ours", partial(ours, *arguments, *shared))], rounds, cpu=chosen.cpu, calls=calls)
        return [1e9 * best["numba"], 1e9 * best["ours"]]

    rows: list[list[Any]] = []
    peers, few = {}, inputs(FEW)
    for name, arguments in inputs(count).items():
        if name in (chosen.names or [name]):
            original = getattr(k, name).using(backend="original")(*arguments, *TABLES.get(name, ()))
            peers[name] = list(ufuncs(name, arguments, original))
            theirs, ours = times(name, peers[name], arguments)
            rows.append([f"`{name}`", theirs / count, ours / count, theirs / ours])
            rows[-1] += times(name, peers[name], few[name], calls=300)
    rows.append(["**Geometric mean**", None, None, geometric_mean(row[3] for row in rows), None, None])
    print(f"On one core, with the same bits: nanoseconds for each of {count:,} points, and for a call with {FEW}.\n")
    print_table(["Model", "numba", "fortlane", "Gain", f"numba, {FEW} points", f"fortlane, {FEW} points"], rows)
    if "sea_water" in peers:
        laid_out = ((label, times("sea_water", peers["sea_water"], given)) for label, given in layouts(count).items())
        rows = [[label, theirs / count, ours / count, theirs / ours] for label, (theirs, ours) in laid_out]
        print_table(["`sea_water(s, t, p)`", "numba", "fortlane", "Gain"], rows)


if __name__ == "__main__":
    main()
