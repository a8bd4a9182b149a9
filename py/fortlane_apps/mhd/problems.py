"""Initial states: shock tubes, the circular Alfven wave and the Orszag-Tang vortex."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fortlane_apps.mhd.grid import Floats, Grid
from fortlane_apps.mhd.plasma import COURANT, Plasma

BRIO_WU = (1.0, 1.0, 0.0, 0.0, 1.0), (0.125, 0.1, 0.0, 0.0, -1.0), 0.75, 2.0  # left, right, bx, gamma
MAX_UPDATES = 10**11  # cells times steps of a shock tube, which is hours


def shock_tube(
    left: ArrayLike, right: ArrayLike, bx: float, gamma: float, cells: int, time: float, *, kernels: Any = None
) -> Floats:
    """Rows of (rho, p, vx, vy, by) at the cell centres of the unit interval, after two such states met at x = 0.5.

    The step follows the fastest signal. The tube goes on beyond the interval, so that no echo of its ends comes back.
    """
    if not 0 <= time < math.inf:
        raise ValueError(f"time must be finite and not negative, not {time}")
    _check_cells(cells)
    # The solution depends on x/t alone, so a short and coarse run shows its fastest signal.
    pilot = tube(left, right, bx, gamma, 64, kernels=kernels)
    for _ in range(60 if pilot.stable_step() < math.inf else 0):
        pilot.step(pilot.stable_step())
    crossed = cells * time * COURANT * pilot.grid.h / pilot.stable_step()
    margin = max(0.0, 0.6 * crossed - cells / 4 + 8)
    if (cells + 2 * margin) * crossed / COURANT > MAX_UPDATES:
        raise ValueError(
            f"a signal crosses {crossed:.2g} cells by t = {time:g}, which would take over {MAX_UPDATES:.0e} updates. "
            "Use fewer cells or an earlier time: the solution depends only on (x - 0.5)/t."
        )
    beyond = math.ceil(margin)
    plasma = tube(left, right, bx, gamma, cells + 2 * beyond, kernels=kernels)
    plasma.run(time * (cells / (cells + 2 * beyond)))
    return tube_profile(plasma)[beyond : beyond + cells]


def _check_cells(cells: int) -> None:
    if not isinstance(cells, int | np.integer) or cells < 2:
        raise ValueError(f"cells must be a whole number from 2 up, not {cells!r}")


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
    """A shock tube of unit length with open ends, along any axis and `width` cells across.

    Its x is that axis, and its y the next in cyclic order.
    """
    if any(np.shape(each) != (5,) or np.iscomplexobj(each) for each in (left, right)):
        raise ValueError(f"left and right must each be a real (rho, p, vx, vy, by), not {left!r} and {right!r}")
    if np.ndim(bx) or np.iscomplexobj(bx):
        raise ValueError(f"bx must be one real number, since div B = 0 makes it the same on both sides, not {bx!r}")
    states = [np.asarray(each, dtype=float) for each in (left, right)]
    _check_cells(cells)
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
    velocity, field = (np.roll(grid.vector(a, b, 0), axis, axis=-1) for a, b in ((vx, vy), (bx, by)))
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
