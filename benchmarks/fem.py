"""The element products on one core, beside the same Fortran under gfortran, a numba loop, and SciPy's matrix."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

import numba
import numpy as np

from fortlane_apps import fem
from harness import ROOT, Entrant, gfortran, options, print_table, race

compiled = numba.njit(fastmath=True, error_model="numpy")
inlined = numba.njit(fastmath=True, error_model="numpy", forceinline=True)


# Vectors are tuples, which numba keeps in registers.
@inlined
def edge(values, one, other):
    return values[one, 0] - values[other, 0], values[one, 1] - values[other, 1], values[one, 2] - values[other, 2]


@inlined
def dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a, b, by):
    return by * (a[1] * b[2] - a[2] * b[1]), by * (a[2] * b[0] - a[0] * b[2]), by * (a[0] * b[1] - a[1] * b[0])


@inlined
def mix(weights, a, b, c):
    return dot(weights, (a[0], b[0], c[0])), dot(weights, (a[1], b[1], c[1])), dot(weights, (a[2], b[2], c[2]))


@inlined
def shape_gradients(points, i, j, k, m):
    a, b, c = edge(points, j, i), edge(points, k, i), edge(points, m, i)
    det = dot(a, cross(b, c, 1.0))
    by = 1 / det
    return cross(b, c, by), cross(c, a, by), cross(a, b, by), abs(det) / 6


@compiled
def numba_laplace(points, tets, p, q):
    for e in range(len(tets)):
        i, j, k, m = tets[e, 0], tets[e, 1], tets[e, 2], tets[e, 3]
        gj, gk, gm, volume = shape_gradients(points, i, j, k, m)
        flux = mix((p[j] - p[i], p[k] - p[i], p[m] - p[i]), gj, gk, gm)
        fj, fk, fm = volume * dot(gj, flux), volume * dot(gk, flux), volume * dot(gm, flux)
        q[i] -= fj + fk + fm
        q[j] += fj
        q[k] += fk
        q[m] += fm


@compiled
def numba_elastic(points, tets, lam, mu, p, q):
    for e in range(len(tets)):
        i, j, k, m = tets[e, 0], tets[e, 1], tets[e, 2], tets[e, 3]
        gj, gk, gm, volume = shape_gradients(points, i, j, k, m)
        uj, uk, um = edge(p, j, i), edge(p, k, i), edge(p, m, i)
        hx = mix((gj[0], gk[0], gm[0]), uj, uk, um)
        hy = mix((gj[1], gk[1], gm[1]), uj, uk, um)
        hz = mix((gj[2], gk[2], gm[2]), uj, uk, um)
        shear, bulk = volume * mu, volume * lam * (hx[0] + hy[1] + hz[2])
        xy, xz, yz = shear * (hx[1] + hy[0]), shear * (hx[2] + hz[0]), shear * (hy[2] + hz[1])
        sx, sy, sz = (
            (2 * shear * hx[0] + bulk, xy, xz),
            (xy, 2 * shear * hy[1] + bulk, yz),
            (xz, yz, 2 * shear * hz[2] + bulk),
        )
        fj, fk, fm = mix(gj, sx, sy, sz), mix(gk, sx, sy, sz), mix(gm, sx, sy, sz)
        add(q, i, (-(fj[0] + fk[0] + fm[0]), -(fj[1] + fk[1] + fm[1]), -(fj[2] + fk[2] + fm[2])))
        add(q, j, fj)
        add(q, k, fk)
        add(q, m, fm)


@inlined
def add(q, node, force):
    q[node, 0] += force[0]
    q[node, 1] += force[1]
    q[node, 2] += force[2]


PROBLEMS = {
    "Laplace": ("laplace", "laplace_product", numba_laplace, None),
    "Elasticity": ("elasticity", "elastic_product", numba_elastic, fem.Material()),
}


def main() -> None:
    opts = options(__doc__)
    peers = gfortran((ROOT / "fortran/fem").glob("*.f90"))
    exact, fast = (fem.load_kernels(math=math, threads=1) for math in ("exact", "fast"))
    if opts.build:
        return
    mesh, times = fem.generate_mesh(2 if opts.quick else 4), {}
    for name, (module, op, by_numba, material) in PROBLEMS.items():
        operator, matrix = fem.Operator(exact, mesh, "replicated", material), fem.assemble(mesh, material)
        p, q = np.random.default_rng(0).normal(size=operator.shape), np.zeros(operator.shape)
        arguments = (*operator.arguments, p.T, q.T)
        tets = mesh.tets[operator.schedule.order].astype(np.uint32)  # unsigned, so numba tests no index's sign
        runs: list[tuple[str, Callable[[], object]]] = [
            *(("gfortran", peer.bind(f"{module}::{op}", *arguments)) for peer in peers),
            ("numba", partial(by_numba, mesh.points, tets, *(material.lame if material else ()), p, q)),
            ("fortlane", partial(getattr(exact, op), *arguments)),
            ("fortlane, fast", partial(getattr(fast, op), *arguments)),
        ]
        assembled = partial(matrix.dot, p.ravel())
        for label, run in runs:
            q.fill(0)
            run()
            if not np.abs(q.ravel() - assembled()).max() < 1e-12 * np.abs(q).max():
                sys.exit(f"{name}: the product of {label} is wrong.")
        entrants = [Entrant(label, run, partial(q.fill, 0)) for label, run in [*runs, ("SciPy, assembled", assembled)]]
        found = race(entrants, 5 if opts.quick else 40, cpu=opts.cpu)
        times[name] = {label: 1e9 * seconds / len(mesh.tets) for label, seconds in found.items()}
    gains = {name: min(each["gfortran"], each["numba"]) / each["fortlane"] for name, each in times.items()}
    print(f"One core, and {len(mesh.tets):,} tetrahedra listed by layer. The gain is with exact maths.\n")
    print_table(
        ["ns per element", *times["Laplace"], "Gain over gfortran and numba"],
        ([name, *each.values(), gains[name]] for name, each in times.items()),
    )


if __name__ == "__main__":
    main()
