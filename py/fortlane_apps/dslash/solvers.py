"""M x = b by conjugate gradients on the normal equations, and the pion correlator from twelve such solves."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fortlane_apps.common import ConvergenceError, checked_norm, conjugate_gradients
from fortlane_apps.dslash.dirac import EVEN, ODD, Dirac
from fortlane_apps.dslash.layout import Array

Operator = Callable[[Array], Array]
Dot = Callable[[Array, Array], float]
Monitor = Callable[[float], object]

SINGLE_TOLERANCE = 1e-5  # as far as a solve in single precision can be trusted to go


@dataclass(frozen=True)
class Solution:
    """`restarts` counts the corrections in double precision of a mixed solve."""

    x: Array
    iterations: int
    restarts: int = 0


def solve(
    dirac: Dirac,
    source: ArrayLike,
    *,
    tolerance: float = 1e-10,
    even_odd: bool = True,
    mixed: bool = False,
    monitor: Monitor = lambda _: None,
) -> Solution:
    """`tolerance` is the relative residual of the normal equations. `mixed` iterates in single precision.

    `monitor` gets that residual after each iteration.
    """
    if not 0 < tolerance < 1:
        raise ValueError(f"the tolerance must lie between 0 and 1, not {tolerance}")
    invert = partial(_single_inside_double if mixed else _in_double, dirac.dot, tolerance, monitor)
    if not even_odd:
        found = invert(_normal(dirac.full), dirac.full(dirac.pack(source), True))
        return Solution(dirac.unpack({None: found.x}), found.iterations, found.restarts)
    even, odd = dirac.pack(source, EVEN), dirac.pack(source, ODD)
    reduced = odd - dirac.hopping(ODD, odd)(dirac.invert_site_term(even))
    found = invert(_normal(dirac.schur), dirac.schur(reduced, True))
    x_even = dirac.invert_site_term(even - dirac.hopping(EVEN, even)(found.x))
    return Solution(dirac.unpack({EVEN: x_even, ODD: found.x}), found.iterations, found.restarts)


def point_source(dirac: Dirac, spin: int, colour: int) -> Array:
    """A unit source at the origin. Of a domain wall, the upper spins enter at s = 0 and the lower at the other end."""
    source = np.zeros(dirac.spinor_shape, dtype=complex)
    source[0, 0, 0, 0].reshape(-1, 4, 3)[0 if spin < 2 else -1, spin, colour] = 1
    return source


def pion_correlator(dirac: Dirac, solved: Callable[[], object] = lambda: None, **options: Any) -> Array:
    """C(t), the sum of |x|^2 over each time slice and the twelve point sources. The options are those of `solve`."""
    correlator = np.zeros(dirac.layout.shape[3])
    for spin, colour in np.ndindex(4, 3):
        solution = solve(dirac, point_source(dirac, spin, colour), **options)
        x = solution.x.reshape(*dirac.layout.shape, -1, 4, 3)
        quark = np.concatenate([x[..., -1, :2, :], x[..., 0, 2:, :]], axis=-2)
        correlator += np.sum(np.abs(quark) ** 2, axis=(0, 1, 2, 4, 5))
        solved()
    return correlator


def _normal(operator: Callable[[Array, bool], Array]) -> Operator:
    return lambda f: operator(operator(f, False), True)


def _in_double(dot: Dot, tolerance: float, monitor: Monitor, operator: Operator, b: Array) -> Solution:
    return Solution(*conjugate_gradients(operator, b, tolerance=tolerance, dot=dot, monitor=monitor))


def _single_inside_double(dot: Dot, tolerance: float, monitor: Monitor, operator: Operator, b: Array) -> Solution:
    """Each round solves for the true residual, scaled to unit length so that it suits single precision."""
    x, residual, iterations, restarts = np.zeros_like(b), b, 0, 0
    size = checked_norm(b, dot)
    goal = tolerance * size

    def overall(relative: float) -> None:
        monitor(relative * size / goal * tolerance)

    while size > goal:
        unit, inner = (residual / size).astype(np.float32), max(SINGLE_TOLERANCE, goal / size / 2)
        correction, count = conjugate_gradients(operator, unit, tolerance=inner, dot=dot, monitor=overall)
        x += size * correction.astype(np.float64)
        residual = b - operator(x)
        before, size, iterations, restarts = size, math.sqrt(dot(residual, residual)), iterations + count, restarts + 1
        if not (size <= goal or size < before / 2):
            raise ConvergenceError(
                f"single precision gains nothing beyond a relative residual of {before / goal * tolerance:.1e}. "
                "Loosen the tolerance, or solve with mixed=False."
            )
    return Solution(x, iterations, restarts)
