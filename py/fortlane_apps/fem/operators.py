"""The stiffness matrix of a mesh, as a product that never builds it."""

import os
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import fortlane
from fortlane_apps.common import load_application
from fortlane_apps.fem.mesh import Array, Mesh
from fortlane_apps.fem.schemes import schedule


@cache
def load_kernels(**options: Any) -> fortlane.Kernels:
    """Options go to `fortlane.load`. The kernels have no state, so callers share a load."""
    return load_application("fem", **options)


@dataclass(frozen=True)
class Material:
    young: float = 1.0
    poisson: float = 0.3

    def __post_init__(self) -> None:
        if not (0 < self.young < np.inf and -1 < self.poisson < 0.5):
            raise ValueError(f"{self} needs a positive Young's modulus, and a Poisson's ratio between -1 and 0.5.")

    @property
    def lame(self) -> tuple[float, float]:
        mu = self.young / (2 * (1 + self.poisson))
        return 2 * mu * self.poisson / (1 - 2 * self.poisson), mu


class Operator:
    """`operator(p)` is K p: of Laplace's equation for p of the shape (nodes,), or with a material, (nodes, 3).

    `backend` and `threads` default to those of the kernels. `arguments` are what each op takes before its vectors.
    """

    def __init__(
        self,
        kernels: fortlane.Kernels,
        mesh: Mesh,
        scheme: str = "ev+bal",
        material: Material | None = None,
        *,
        backend: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.mesh, self.material = mesh, material
        self.schedule = schedule(mesh, scheme, len(os.sched_getaffinity(0)) if threads is None else threads)
        self.shape = (len(mesh.points), 3) if material else (len(mesh.points),)
        tets = mesh.tets[self.schedule.order] + 1
        self.arguments = (len(mesh.points), len(tets), mesh.points.T, tets.T, *(material.lame if material else ()))
        scatter = (
            {"scatter": "coloured", "phases": self.schedule.phases} if self.schedule.phases else {"scatter": scheme}
        )
        self._product, self._diagonal = (
            getattr(kernels, f"{'elastic' if material else 'laplace'}_{op}").using(
                backend=backend, threads=threads, **scatter
            )
            for op in ("product", "diagonal")
        )

    def __call__(self, p: ArrayLike) -> Array:
        q = np.zeros(self.shape)
        self._product(*self.arguments, self._checked(p).T, q.T)
        return q

    def diagonal(self) -> Array:
        diagonal = np.zeros(self.shape)
        self._diagonal(*self.arguments, diagonal.T)
        return diagonal

    def verify(self, p: ArrayLike) -> list[fortlane.Report]:
        """Both ops against their originals. That also checks the scheme's phases."""
        target = np.zeros(self.shape).T
        return [
            fortlane.verify(self._product, *self.arguments, self._checked(p).T, target),
            fortlane.verify(self._diagonal, *self.arguments, target),
        ]

    def _checked(self, p: ArrayLike) -> Array:
        p = np.asarray(p)
        if p.shape != self.shape or p.dtype.kind not in "fiub":
            raise ValueError(f"p must be real, with the shape {self.shape}, not {p.dtype} {p.shape}.")
        return np.ascontiguousarray(p, np.float64)


def laplace_product(
    points: ArrayLike, tets: ArrayLike, p: ArrayLike, scheme: str = "ev+bal", *, threads: int | None = None
) -> Array:
    """K p for Laplace's equation. `tets` count from 0, in either orientation. For many products, keep an `Operator`."""
    return Operator(load_kernels(), Mesh(points, tets), scheme, threads=threads)(p)
