"""Initial states: shock tubes, the circular Alfven wave and the Orszag-Tang vortex."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fortlane_apps.mhd.grid import Floats, Grid
from fortlane_apps.mhd.plasma import Plasma

BRIO_WU = (1.0, 1.0, 0.0, 0.0, 1.0), (0.125, 0.1, 0.0, 0.0, -1.0), 0.75, 2.0  # left, right, bx, gamma


def shock_tube(
    left: ArrayLike, right: ArrayLike, bx: float, gamma: float, cells: int, time: float, *, kernels: Any = None
) -> Floats:
    """Rows of (rho, p, vx, vy, by) at the cell centres of the unit interval, after two such states met at x = 0.5.

    The ends are open, and the step follows the fastest signal.
    """
    plasma = tube(left, right, bx, gamma, cells, kernels=kernels)
    plasma.run(time)
    return tube_profile(plasma)


def tube(
    left: ArrayLike,
    right: ArrayLike,
    bx: float,
    gamma: float,
    cells: int,
    axis: int = 0,
    width: int = 1,
    **options: Any,
) -> Plasma:
    """A shock tube along any axis, `width` cells across. Its x is that axis, and its y the next in cyclic order."""
    states = [np.asarray(each, dtype=float) for each in (left, right)]
    if any(each.shape != (5,) for each in states):
        raise ValueError(f"left and right must each be (rho, p, vx, vy, by), not {left!r} and {right!r}")
    if not isinstance(cells, int | np.integer) or cells < 2:
        raise ValueError(f"cells must be a whole number from 2 up, not {cells!r}")
    x, y, z = (d == axis for d in range(3))
    grid = Grid((cells if x else width, cells if y else width, cells if z else width), 1 / cells, (not x, not y, not z))

    def mean(values: list[Floats], lower_end: float) -> Floats:
        """Over a cell's length from that offset. A cell or face that holds the jump gets some of each side."""
        share = np.clip(cells / 2 - np.arange(cells) - lower_end, 0, 1).reshape(np.where([x, y, z], cells, 1))
        return np.asarray(share * values[0] + (1 - share) * values[1])

    rho, p, by = (mean([state[n] for state in states], 0) for n in (0, 1, 4))
    with np.errstate(all="ignore"):  # Plasma reports a bad state
        vx, vy = (
            mean([state[0] * state[n] for state in states], end) / mean([state[0] for state in states], end)
            for n, end in ((2, -0.5), (3, 0))
        )
    velocity, field = (np.roll(grid.vector(*pair, 0), axis, axis=-1) for pair in ((vx, vy), (bx, by)))
    return Plasma(grid, gamma, rho, p, velocity, field, smooth=False, **options)


def tube_profile(plasma: Plasma, axis: int = 0) -> Floats:
    """Rows of (rho, p, vx, vy, by) along a `tube`."""
    v, b = (np.roll(plasma.grid.centred(each), -axis, axis=-1) for each in (plasma.velocity, plasma.field))
    columns = np.stack([plasma.rho, plasma.p, v[..., 0], v[..., 1], b[..., 1]], axis=-1)
    return np.array(np.moveaxis(columns, axis, 0)[:, 0, 0])


def alfven_wave(cells: int, **options: Any) -> Plasma:
    """A circularly polarised wave along x. It is an exact solution, which is back where it began at t = 1."""
    grid = Grid((cells, 1, 1), 1 / cells)
    phase = 2 * np.pi * grid.centres()[0]
    by, bz = 0.1 * np.sin(phase), 0.1 * np.cos(phase)
    return Plasma(grid, 5 / 3, 1.0, 0.1, grid.vector(0, -by, -bz), grid.vector(1, by, bz), **options)


def orszag_tang(cells: int, layers: int = 1, **options: Any) -> Plasma:
    """The vortex on the periodic unit square. With several layers along z, their flow also varies along z."""
    grid = Grid((cells, cells, layers), 1 / cells)
    (x, y, _), (xc, yc, zc) = grid.edges(2), grid.centres()
    potential = (np.cos(2 * np.pi * y) / (2 * np.pi) + np.cos(4 * np.pi * x) / (4 * np.pi)) / math.sqrt(4 * np.pi)
    ripple = 0.2 * np.sin(2 * np.pi * zc / (layers * grid.h)) * (layers > 1)
    velocity = grid.vector(-(1 + ripple) * np.sin(2 * np.pi * yc), (1 + ripple) * np.sin(2 * np.pi * xc), ripple)
    field = grid.curl(grid.vector(0, 0, potential))
    return Plasma(grid, 5 / 3, 25 / (36 * np.pi), 5 / (12 * np.pi), velocity, field, **options)
