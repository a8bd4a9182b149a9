"""The Universal Scalability Law: S(n) = n / (1 + sigma (n - 1) + lambda n (n - 1))."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares, nnls

from fortlane_apps.fem.mesh import Array


class Scalability(NamedTuple):
    """`sigma` is the contention, and `lambda_` the cost of coherence."""

    sigma: float
    lambda_: float
    r_squared: float = math.nan

    def speedup(self, threads: ArrayLike) -> Array:
        n = np.asarray(threads, float)
        return np.asarray(n / (1 + self.sigma * (n - 1) + self.lambda_ * n * (n - 1)))

    @property
    def peak(self) -> tuple[float, float]:
        """The greatest speed-up, and its threads. With no cost of coherence, they are only approached."""
        if self.sigma + self.lambda_ >= 1:
            return 1.0, 1.0
        if not self.lambda_:
            return 1 / self.sigma if self.sigma else math.inf, math.inf
        threads = math.sqrt((1 - self.sigma) / self.lambda_)
        return float(self.speedup(threads)), threads


def fit_scalability(threads: ArrayLike, speedups: ArrayLike) -> Scalability:
    """Least squares on S, with both constants non-negative. It starts from n/S - 1, which is linear in them."""
    n, s = np.asarray(threads, float), np.asarray(speedups, float)
    if n.ndim != 1 or n.shape != s.shape or not (np.isfinite(n + s) & (n >= 1) & (s > 0)).all():
        raise ValueError("a fit takes a list of thread counts from 1, and a positive speed-up for each.")
    if len(set(n[n > 1])) < 3:
        raise ValueError("a fit needs three different thread counts above 1.")
    start = nnls(np.stack([n - 1, n * (n - 1)], axis=1), n / s - 1)[0]
    # This method can end on a bound, so that a constant that should be 0 is.
    found = least_squares(
        lambda x: Scalability(*x).speedup(n) - s, start, bounds=(0, np.inf), method="dogbox", x_scale="jac"
    )
    spread = float(np.sum((s - s.mean()) ** 2))
    return Scalability(float(found.x[0]), float(found.x[1]), 1 - 2 * found.cost / spread if spread else math.nan)
