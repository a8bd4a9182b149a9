"""What the op cases leave out, against the original. gpu.py runs these on the kernels of tests/device/sources."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import numpy as np

N = 300_000


def arithmetic(k: Any, **settings: Any) -> tuple[Any, ...]:
    rng = np.random.default_rng(1)
    x, y, a, b = rng.uniform(-4, 4, (4, N))
    r, c = np.zeros((24, N), order="F"), np.zeros((7, N), complex, order="F")
    k.exact.using(**settings)(N, x, y, rng.integers(-7, 8, N).astype(np.int32), a + 1j * b, r, c)
    return r, c


def library(k: Any, **settings: Any) -> tuple[Any, ...]:
    x, y, a, b = np.random.default_rng(2).uniform(0.1, 2, (4, N))
    r, c = np.zeros((12, N), order="F"), np.zeros((8, N), complex, order="F")
    k.library.using(**settings)(N, x, y, a + 1j * b, r, c)
    return r, c


def scatter(m: int, k: Any, **settings: Any) -> tuple[Any, ...]:
    rng = np.random.default_rng(m)
    targets = np.full(m, 0.5), np.ones(m, np.complex64), np.ones(m, np.int32), np.full(m, -3.0)
    cell, w = rng.integers(1, m + 1, N).astype(np.int32), rng.integers(-9, 9, N).astype(float)
    k.spread_out.using(**settings)(N, m, cell, w, *targets)
    return targets


def time_loop(k: Any, **settings: Any) -> tuple[Any, ...]:
    k.prepare()
    k.random_state, p, mesh = (7, 0), k.marker(N), k.modules.plasma.mesh
    p["x"], p["id"] = np.random.default_rng(3).uniform(1000, 9000, N), 1
    jiggle, orbit, deposit = (each.using(**settings) for each in (k.jiggle, k.orbit, k.deposit))
    with k.resident():
        for _ in range(4):
            jiggle(p)
            orbit(p, mesh)
            deposit(p)
    return *(np.asarray(p[name]) for name in ("x", "v", "id")), k.modules.plasma.density.copy()


def scratch(k: Any, **settings: Any) -> tuple[Any, ...]:
    k.prepare()
    x = np.asfortranarray(np.random.default_rng(4).normal(size=(700, 5000)))
    k.smooth.using(**settings)(5000, 700, x)
    return x, k.modules.plasma.work.copy()


def appends(k: Any, **settings: Any) -> tuple[Any, ...]:
    copies, found = np.random.default_rng(5).integers(0, 4, N).astype(np.int32), np.zeros(4 * N, np.int32)
    return k.leavers.using(**settings)(N, len(found), copies, 0, found), found


def cupy_arrays(k: Any, **settings: Any) -> tuple[Any, ...]:
    x, y = cupy.asarray(np.arange(N + 1.0))[1:], cupy.asarray(np.ones(N))
    k.axpy.using(**settings)(N, 0.3, x, y)
    return (y.get(),)


def check_features(k: Any) -> dict[str, bool]:
    def agrees(run: Callable[..., tuple[Any, ...]], tolerance: float = 0, **settings: Any) -> bool:
        pairs = zip(run(k, **settings), run(k, backend="original"), strict=True)
        return all(np.allclose(got, wanted, tolerance, tolerance) for got, wanted in pairs)

    return {
        "real and complex arithmetic, with the same bits": agrees(arithmetic),
        "the maths library": agrees(library, 1e-6),
        "atomics": agrees(partial(scatter, 100)),
        'scatter="group" in shared memory': agrees(partial(scatter, 100), scatter="group"),
        'scatter="group" in global memory': agrees(partial(scatter, 50_000), scatter="group"),
        "a resident time loop with random numbers": agrees(time_loop),
        "share=0.9": agrees(time_loop, share=0.9),
        'share="auto"': agrees(time_loop, share="auto"),
        "automatic arrays and module scratch": agrees(scratch),
        "appends": agrees(appends),
        "CuPy arrays": agrees(cupy_arrays),
    }
