"""The standard problems, each against its exact solution or its invariants."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from fortlane_apps.common import Verifying
from fortlane_apps.common.console import Check
from fortlane_apps.mhd.grid import GHOSTS, Floats
from fortlane_apps.mhd.plasma import Plasma
from fortlane_apps.mhd.problems import BRIO_WU, alfven_wave, orszag_tang, tube, tube_profile

# The constant states of Brio and Wu's exact solution at t = 0.1: where each starts and ends, and (rho, p, vx, vy, by).
PLATEAUS = (
    (0.0, 0.3208, BRIO_WU[0]),
    (0.4162, 0.4700, (0.6764, 0.4575, 0.6365, -0.2333, 0.5851)),
    (0.4851, 0.5599, (0.6969, 0.5158, 0.5987, -1.5832, -0.5341)),
    (0.5599, 0.6428, (0.2354, 0.5158, 0.5987, -1.5832, -0.5341)),
    (0.6428, 0.8324, (0.1170, 0.0876, -0.2400, -0.1670, -0.9024)),
    (0.8684, 1.0, BRIO_WU[1]),
)
PROBES = {0.44: 0.05, 0.52: 0.02, 0.60: 0.02, 0.73: 0.03}  # a place on each inner plateau, and the error allowed there
ADVECTION_ERRORS = {32: 4.002e-4, 64: 5.022e-5, 128: 6.285e-6}


def brio_wu(kernels: Any) -> tuple[Floats, list[Check]]:
    """Also gives the profile, on 200 cells."""
    runs = []
    for axis in range(3):
        plasma = tube(*BRIO_WU, 200, axis, kernels=kernels)
        for _ in range(200):
            plasma.step(plasma.grid.h / 10)
        runs.append(tube_profile(plasma, axis))
    checks, centres = [], (np.arange(200) + 0.5) / 200
    for (x, allowed), (_, _, exact) in zip(PROBES.items(), PLATEAUS[1:-1], strict=True):
        error = np.abs([np.interp(x, centres, column) for column in runs[0].T] - np.array(exact)).max()
        checks.append(Check.under(f"Brio-Wu: largest error at x = {x:.2f}", error, allowed))
    checks.append(Check.near("Brio-Wu: mass", runs[0][:, 0].mean(), 0.5625, 0.005 * 0.5625, ".4f"))
    checks.append(Check.under("Brio-Wu: along x, y and z, difference", np.ptp(runs, axis=0).max(), 1e-12))
    return runs[0], checks


def alfven(kernels: Any) -> tuple[dict[int, float], list[Check]]:
    """Also gives the mean error of By after one period, by the count of cells."""
    errors = {}
    for cells in (32, 64, 128):
        plasma = alfven_wave(cells, kernels=kernels)
        start = plasma.field
        plasma.run(1, plasma.grid.h / 4)
        errors[cells] = float(np.abs(plasma.field - start)[..., 1].mean())
    orders = {fine: np.log2(errors[coarse] / errors[fine]) for coarse, fine in pairwise(errors)}
    return errors, [Check.over(f"Alfvén wave: order, up to {n} cells", order, 1.8) for n, order in orders.items()]


def advection(kernels: Any) -> tuple[dict[int, float], list[Check]]:
    """CIP alone carries a sine and its exact slope once round, at a Courant number of 1/4. Also gives the errors."""
    errors = {}
    for cells in ADVECTION_ERRORS:
        size, phase = (cells + 2 * GHOSTS, 1, 1), 2 * np.pi * np.arange(-GHOSTS, cells + GHOSTS) / cells
        old, new, courant = (np.zeros((*size, n), order="F") for n in (4, 4, 3))
        old[:, 0, 0, 0], old[:, 0, 0, 1], courant[..., 0] = np.sin(phase), 2 * np.pi / cells * np.cos(phase), 1 / 4
        for _ in range(4 * cells):
            kernels.advect(*size, 1, False, courant, old[..., 0], old[..., 1:], new[..., 0], new[..., 1:])
            kernels.fill_ghosts(*size, 4, True, True, True, new)
            old, new = new, old
        errors[cells] = float(np.abs(old[:, 0, 0, 0] - np.sin(phase)).max())
    return errors, [
        Check.near(f"CIP alone: error on {cells} points", errors[cells], exact, exact / 100, ".3e")
        for cells, exact in ADVECTION_ERRORS.items()
    ]


def vortex(kernels: Any, cells: int, advanced: Callable[[float], object]) -> tuple[Plasma, list[Check]]:
    """Orszag and Tang's, to t = 0.5. `advanced` gets the share of the run that is done."""
    plasma = orszag_tang(cells, kernels=kernels)
    grid, mass, energy, divergences, pressures = plasma.grid, plasma.rho.mean(), plasma.energy(), [], []
    for share in np.arange(1, 21) / 20:
        plasma.run(share / 2, grid.h / 10)
        divergences.append(grid.h * np.abs(grid.divergence(plasma.field)).max())
        pressures.append(plasma.p.min())
        advanced(share)
    return plasma, [
        Check.under("Orszag-Tang: h |div B|", max(divergences), 1e-13),
        Check.over("Orszag-Tang: least pressure", min(pressures), 0),
        Check.near("Orszag-Tang: mass, over the first", plasma.rho.mean() / mass, 1, 0.01),
        Check.near("Orszag-Tang: energy, over the first", plasma.energy() / energy, 1, 0.03),
    ]


def verified_step(kernels: Any, **settings: Any) -> Verifying:
    """Verifies every call of one resistive step in three dimensions, once the flow has lost its symmetry."""
    plasma = orszag_tang(19, 5, eta=1e-3, kernels=kernels)
    plasma.run(0.05)
    plasma.kernels = verifying = Verifying(kernels, **settings)
    plasma.step(plasma.stable_step())
    return verifying
