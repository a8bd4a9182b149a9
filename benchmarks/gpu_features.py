"""What the op cases leave out, against the original. gpu.py runs these on the kernels of tests/device/sources.

python gpu_features.py BUNDLE [CHECK]
"""

from __future__ import annotations

import platform
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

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
    import cupy

    x, y, axpy = cupy.asarray(np.arange(N + 1.0))[1:], cupy.asarray(np.ones(N)), k.axpy.using(**settings)
    for step in range(6):
        axpy(N - step // 4, 0.3 * step, x, y)
        x, y = y, x
    with cupy.cuda.Stream(non_blocking=True):
        y += 1
        axpy(N, 0.3, x, y)
        return x.get(), y.get()


def extremes(k: Any, **settings: Any) -> tuple[Any, ...]:
    rng = np.random.default_rng(6)
    sizes = [0, 5e-324, 1e-42, 0.5, 2**31 - 0.5, 2**31, 2**63, 3e38, 1e308, np.inf, np.nan]
    special = [complex(*parts) for parts in product([*sizes, *np.negative(sizes)], repeat=2)]
    z = np.concatenate([special, np.ldexp(rng.uniform(-2, 2, 2 * N), rng.integers(-40, 40, 2 * N)).view(complex)])
    results = [np.zeros((rows, len(z)), of, "F") for rows, of in ((10, np.int64), (2, complex), (2, np.complex64))]
    with np.errstate(over="ignore"):
        k.extremes.using(**settings)(len(z), z, z.astype(np.complex64), *results)
    parts = (result.T.view(result.real.dtype).T for result in results[1:])
    return results[0], *(np.where(np.isnan(part), np.nan, part) for part in parts)


def rarities(k: Any, **settings: Any) -> tuple[Any, ...]:
    rng, results = np.random.default_rng(7), (np.zeros((8, N), np.int32, "F"), np.zeros((6, N), complex, "F"))
    k.rarities.using(**settings)(
        N, rng.integers(-7, 8, N).astype(np.int32), rng.normal(size=2 * N).view(complex), *results
    )
    return results


def subnormals(k: Any, **settings: Any) -> tuple[Any, ...]:
    cell, rho = np.arange(N, dtype=np.int32) % 300 + 1, np.zeros(300, np.float32)
    w = np.full(N, np.finfo(np.float32).smallest_subnormal, np.float32)
    return k.trickle.using(**settings)(N, cell, w, rho, 0.0), rho


def reductions(k: Any, **settings: Any) -> tuple[Any, ...]:
    x = np.random.default_rng(8).integers(-5, 100, N).astype(float)
    return tuple(k.survey.using(**settings)(N, x, 0.5, 50.0, 3, True, False, -1.0))


def nests(k: Any, **settings: Any) -> tuple[Any, ...]:
    u, v = (np.asfortranarray(field) for field in np.random.default_rng(9).normal(size=(2, 902, 702)))
    return *k.relax.using(**settings)(900, 700, 3, u, v, -1, -1), u, v


def exits(k: Any, **settings: Any) -> tuple[Any, ...]:
    """The iterations after the exit would read far outside the table."""
    follow, cell, x = k.follow.using(**settings), np.arange(N, dtype=np.int32) % 5 + 1, np.zeros(N)
    whole = follow(N, 5, cell, np.arange(5.0), np.ones(3), x, 0.0)
    cell[N // 2], cell[N // 2 + 1 :] = 0, 10**9
    return whole, follow(N, 5, cell, np.arange(5.0), np.ones(3), x, 0.0), x


def stops(k: Any, **settings: Any) -> tuple[Any, ...]:
    import fortlane

    try:
        k.checked.using(**settings)(N, np.where(np.arange(N) % 1000 == 999, -5.0, 0))
    except fortlane.FortranError as error:
        return ("STOP 7" in str(error),)
    return (False,)


def compare(run: Callable[..., tuple[Any, ...]], k: Any, tolerance: float = 0, **settings: Any) -> None:
    """Raise AssertionError, with the first differences, unless the GPU gives the original's results."""
    for number, pair in enumerate(zip(run(k, **settings), run(k, backend="original"), strict=True)):
        got, wanted = map(np.atleast_1d, pair)
        np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=f"result {number}")
        assert tolerance or got.tobytes() == wanted.tobytes(), f"the signs of zeros differ in result {number}"


CHECKS: dict[str, Callable[[Any], None]] = {
    "real and complex arithmetic, with the same bits": partial(compare, arithmetic),
    "conversions and complex roots of any argument": partial(compare, extremes),
    "constants, bits and long powers": partial(compare, rarities),
    "the maths library": partial(compare, library, tolerance=1e-6),
    "atomics": partial(compare, partial(scatter, 100)),
    "atomic sums of subnormals": partial(compare, subnormals),
    'scatter="group" in shared memory': partial(compare, partial(scatter, 100), scatter="group"),
    'scatter="group" in global memory': partial(compare, partial(scatter, 50_000), scatter="group"),
    "reductions and last values": partial(compare, reductions),
    "nests": partial(compare, nests),
    "a resident time loop with random numbers": partial(compare, time_loop),
    "share=0.9": partial(compare, time_loop, share=0.9),
    'share="auto"': partial(compare, time_loop, share="auto"),
    "automatic arrays and module scratch": partial(compare, scratch),
    "appends": partial(compare, appends),
    "side exits": partial(compare, exits),
    "stop": partial(compare, stops),
    "CuPy arrays": partial(compare, cupy_arrays),
}


def main(bundle: str, name: str = "") -> None:
    """Run one check. With none, describe the machine, and fill the caches of the driver and of CuPy."""
    import cupy

    import fortlane
    from fortlane.runtime.host.processor import processor

    started = time.perf_counter()
    k = fortlane.load(bundle, backend="cuda")
    if name:
        CHECKS[name](k)
        print("passed")
        return
    device, driver = k._dispatcher.gpu.session.device, cupy.cuda.runtime.driverGetVersion()
    print(f"{device.name}, sm_{device.capability}, driver {driver}, CuPy {cupy.__version__}, NumPy {np.__version__}")
    print(f"Python {platform.python_version()}, {' '.join(platform.libc_ver())}, {processor().model}")
    print(f"The first load took {time.perf_counter() - started:.1f} s.")
    device.argsort(device.allocate(16), 2)


if __name__ == "__main__":
    main(*sys.argv[1:])
