"""The staggered grid: where each quantity sits, and the differences that keep div B zero."""

import math
import operator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

GHOSTS = 2
MAX_CELLS = 2**27  # with ghosts; 15 derivatives of each must be within reach of a 32-bit index


@dataclass(frozen=True)
class Grid:
    """Cubic cells of side h, from the origin. An end that is not periodic is open: the last cell repeats beyond it.

    Nothing varies along a direction that has one cell. Arrays are indexed [x, y, z], and vectors [x, y, z, component].
    """

    shape: tuple[int, int, int]
    h: float
    periodic: tuple[bool, bool, bool] = (True, True, True)

    def __post_init__(self) -> None:
        if len(self.shape) != 3 or len(self.periodic) != 3 or min(map(operator.index, self.shape)) < 1:
            raise ValueError(f"a grid needs three positive counts of cells and three periodic flags, not {self}")
        if not 0 < self.h < math.inf:
            raise ValueError(f"the cell size h must be positive, not {self.h}")
        if math.prod(self.extents) > MAX_CELLS:
            raise ValueError(f"a grid has at most {MAX_CELLS:,} cells with its ghosts, and {self.shape} has more")

    @property
    def extents(self) -> tuple[int, ...]:
        """Of the kernels' arrays, which have ghost cells."""
        return tuple(int(n) + 2 * GHOSTS if n > 1 else 1 for n in self.shape)

    @property
    def interior(self) -> tuple[slice, ...]:
        return tuple(slice(GHOSTS, -GHOSTS) if n > 1 else slice(None) for n in self.shape)

    def centres(self) -> tuple[Floats, ...]:
        """x, y and z of rho and p, which broadcast to the grid."""
        return self._places([0.5, 0.5, 0.5])

    def faces(self, d: int) -> tuple[Floats, ...]:
        """Those of V_d and B_d, with d from 0."""
        return self._places([0.0 if e == d else 0.5 for e in range(3)])

    def edges(self, d: int) -> tuple[Floats, ...]:
        """Those of component d of the vector potential."""
        return self._places([0.5 if e == d else 0.0 for e in range(3)])

    def vector(self, x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Floats:
        """Three components, each broadcast to the grid."""
        return np.stack([np.broadcast_to(np.asarray(each, float), self.shape) for each in (x, y, z)], axis=-1)

    def curl(self, potential: Floats) -> Floats:
        """From edges to faces, so that the result has no divergence."""
        rise = [self.following(potential, d) - potential for d in range(3)]
        return self.vector(*(rise[d][..., e] - rise[e][..., d] for d, e in ((1, 2), (2, 0), (0, 1)))) / self.h

    def divergence(self, field: Floats) -> Floats:
        """From faces to centres."""
        return np.asarray(sum(self.following(field[..., d], d) - field[..., d] for d in range(3)) / self.h)

    def centred(self, field: Floats) -> Floats:
        """From faces to centres, by plain means."""
        return self.vector(*((self.following(field[..., d], d) + field[..., d]) / 2 for d in range(3)))

    def following(self, values: Floats, d: int, step: int = 1) -> Floats:
        """The values `step` cells further along d."""
        return values.take(np.arange(self.shape[d]) + step, axis=d, mode="wrap" if self.periodic[d] else "clip")

    def _places(self, offsets: list[float]) -> tuple[Floats, ...]:
        return np.ix_(*((np.arange(n) + offset) * self.h for n, offset in zip(self.shape, offsets, strict=True)))
