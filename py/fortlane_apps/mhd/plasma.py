"""The state of a magnetised fluid, and the CIP-MOCCT step that advances it."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fortlane_apps.common import load_application
from fortlane_apps.mhd.grid import Floats, Grid

RHO, P, QUANTITIES = 3, 4, 5  # after the three components of the velocity
COURANT = 0.38  # the scheme needs less than 0.4
MAX_STEPS = 10**8  # of one run


class UnstableError(ArithmeticError):
    """A run has left the states that a gas can have, or its step has shrunk to nothing."""


@cache
def _default_kernels() -> Any:
    return load_application("mhd")


class Plasma:
    """rho and p broadcast to the grid's centres, and `velocity` and `field` to its faces. All are copied.

    The magnetic pressure is B^2/2, and eta is the resistivity. Derivatives start from centred differences, or with
    `smooth=False` from zero, which suits constant states between jumps. The kernels keep no state, so runs may share
    them.
    """

    def __init__(
        self,
        grid: Grid,
        gamma: float,
        rho: ArrayLike,
        p: ArrayLike,
        velocity: ArrayLike,
        field: ArrayLike,
        *,
        eta: float = 0.0,
        smooth: bool = True,
        kernels: Any = None,
    ) -> None:
        if not (1 < gamma < math.inf and 0 <= eta < math.inf):
            raise ValueError(f"gamma must be above 1 and eta at least 0, not {gamma} and {eta}")
        self.grid, self.gamma, self.eta, self.time, self.steps = grid, float(gamma), float(eta), 0.0, 0
        self._size = grid.extents
        self._f, self._u, self._b = self._zeros(QUANTITIES), self._zeros(QUANTITIES), self._zeros(3)
        self._g = [self._zeros(3) for _ in range(QUANTITIES)]
        self._q, self._b_star, self._electric = self._zeros(), self._zeros(2, 3), self._zeros(3)
        self._vector, self._spare_f, self._spare_g = self._zeros(3), self._zeros(2), (self._zeros(3), self._zeros(3))

        f, b = self._f[grid.interior], self._b[grid.interior]
        f[..., :3], f[..., RHO], f[..., P], b[...] = velocity, rho, p, field
        if not (np.isfinite(f).all() and np.isfinite(b).all() and f[..., RHO].min() > 0 and f[..., P].min() >= 0):
            raise ValueError("every value must be finite, the density positive and the pressure not negative")
        for d in range(3) if smooth else ():
            difference = (grid.following(f, d) - grid.following(f, d, -1)) / 2
            for n, g in enumerate(self._g):
                g[grid.interior][..., d] = difference[..., n]
        self.kernels = _default_kernels() if kernels is None else kernels
        self._fill(self._f)
        self._fill(self._b)

    @property
    def rho(self) -> Floats:
        return self._current(self._f, RHO)

    @property
    def p(self) -> Floats:
        return self._current(self._f, P)

    @property
    def velocity(self) -> Floats:
        """On the faces; `grid.centred` takes it to the centres."""
        return self._current(self._f, slice(3))

    @property
    def field(self) -> Floats:
        """B on the faces."""
        return self._current(self._b, slice(3))

    def energy(self) -> float:
        """Thermal, kinetic and magnetic, as a mean over the cells."""
        kinetic = self.rho * self.grid.centred(self.velocity**2).sum(axis=-1) / 2
        return float(np.mean(self.p / (self.gamma - 1) + kinetic + (self.field**2).sum(axis=-1) / 2))

    def stable_step(self) -> float:
        """The step that the fastest signal allows now. It is infinite if nothing moves."""
        fastest, unphysical = self.kernels.signal_speed(*self._size, self.gamma, self._f, self._b)
        if unphysical:
            raise UnstableError(
                f"at t = {self.time:.6g}, {unphysical:,} cell(s) have a negative density or pressure, or are not "
                "finite. Take shorter steps, or start further from a vacuum."
            )
        fastest += 2 * len(self._directions) * self.eta / self.grid.h
        return float(COURANT * self.grid.h / fastest) if fastest else math.inf

    def run(self, until: float, dt: float | None = None, stepped: Callable[[], object] = lambda: None) -> None:
        """Advance to that time, in steps of at most dt that follow the signal speed."""
        if not (self.time <= until < math.inf and (dt is None or dt > 0)):
            raise ValueError(f"cannot run from t = {self.time} to t = {until}{'' if dt is None else f' by {dt}'}")
        with self.kernels.resident():
            longest = self.stable_step()
            while self.time < until:
                left = until - self.time
                # Equal steps leave no sliver at the end, and the margin keeps rounding from adding one.
                steps = max(1, math.ceil(left / min(longest, dt or math.inf) - 1e-6))
                if steps > MAX_STEPS:
                    raise UnstableError(
                        f"at t = {self.time:.6g} the step is {left / steps:.1e}, so t = {until:g} is over "
                        f"{MAX_STEPS:.0e} steps away. Check the units, and whether the density has collapsed."
                    )
                self.step(left / steps)
                self.time = until if steps == 1 else self.time
                longest = self.stable_step()
                stepped()

    def step(self, dt: float) -> None:
        """One step of exactly dt, which is not checked against `stable_step`."""
        dt_h = dt / self.grid.h
        self._apply_forces(dt_h)
        for n in range(QUANTITIES):
            if n != P:  # which sits where rho does
                self.kernels.find_courant(*self._size, 0 if n == RHO else n + 1, dt_h, self._u, self._vector)
            self._advect(n)
        self._fill(self._f)
        self.time, self.steps = self.time + dt, self.steps + 1

    def _apply_forces(self, dt_h: float) -> None:
        """The non-advection phase, which takes f to u, and B to its new value."""
        k, size, f, u, b = self.kernels, self._size, self._f, self._u, self._b
        eta_h = self.eta / self.grid.h
        k.find_stress(*size, self.gamma, f, b, self._q, self._vector)
        k.accelerate(*size, dt_h, f, self._vector, u)
        self._fill(u, fields=3)
        for c in (1, 2, 3):
            k.trace_edges(*size, c, dt_h, eta_h, f, u, b, self._b_star, self._electric)
        for c in (1, 2, 3):
            k.add_tension(*size, c, dt_h, f, b, self._b_star, u)
        self._fill(u, fields=3)
        k.compress(*size, dt_h, self.gamma, f, self._q, u)
        for c in (1, 2, 3) if self.eta else ():
            k.add_ohmic_heat(*size, c, (self.gamma - 1) * eta_h * dt_h, b, u)
        self._fill(u[..., RHO:])
        k.induce(*size, dt_h, self._electric, b)
        self._fill(b)

    def _advect(self, n: int) -> None:
        """Takes quantity n from u back to f, through two spare sets of arrays in turn."""
        k, size, courant, directions = self.kernels, self._size, self._vector, self._directions
        source = self._u[..., n], self._spare_g[0]
        k.update_derivatives(*size, courant, self._f[..., n], source[0], self._g[n], source[1])
        self._fill(source[1])
        for sweep, d in enumerate(directions, 1):
            spare = self._spare_f[..., sweep % 2], self._spare_g[sweep % 2]
            target = (self._f[..., n], self._g[n]) if d == directions[-1] else spare
            k.advect(*size, d, n >= RHO, courant, *source, *target)
            source = target

    @property
    def _directions(self) -> list[int]:
        return [d for d, extent in enumerate(self._size, 1) if extent > 1] or [1]

    def _current(self, array: Floats, components: int | slice) -> Floats:
        """A copy without ghosts. During a run, the array may be on a GPU."""
        with self.kernels.resident() as held:
            held.release(array)
            return array[(*self.grid.interior, components)].copy()

    def _fill(self, array: Floats, fields: int | None = None) -> None:
        self.kernels.fill_ghosts(*self._size, fields or array.shape[3], *map(bool, self.grid.periodic), array)

    def _zeros(self, *components: int) -> Floats:
        return np.zeros((*self._size, *components), order="F")
