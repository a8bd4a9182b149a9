"""Conjugate gradients. SciPy's takes no inner product, and so cannot span ranks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[Any]


class ConvergenceError(RuntimeError):
    """A solver did not reach its tolerance."""


def inner_product(a: Vector, b: Vector) -> float:
    """Of two arrays of one layout, which it does not copy. For complex ones, the real part."""
    return float(np.vdot(a.ravel("K"), b.ravel("K")).real)


def checked_norm(b: Vector, dot: Callable[[Vector, Vector], float]) -> float:
    """|b| of a right-hand side. A residual whose square underflows would look converged, so a tiny b is refused."""
    norm, limits = math.sqrt(dot(b, b)), np.finfo(b.dtype)
    if not math.isfinite(norm):
        raise ConvergenceError("the right-hand side of conjugate gradients is not finite, or its square is not.")
    if norm < math.sqrt(limits.tiny) / float(limits.eps) and dot(b, np.sign(b)):
        raise ConvergenceError(f"the right-hand side is too small to square in {b.dtype}. Scale it up.")
    return norm


def conjugate_gradients(
    operator: Callable[[Vector], Vector],
    b: Vector,
    *,
    tolerance: float = 1e-10,
    precondition: Callable[[Vector], Vector] | None = None,
    dot: Callable[[Vector, Vector], float] = inner_product,
    guess: Vector | None = None,
    limit: int = 100_000,
    monitor: Callable[[float], object] | None = None,
) -> tuple[Vector, int]:
    """Solve `operator(x) = b` until `|residual| <= tolerance |b|`, and give x and the number of iterations.

    The operator and the preconditioner are positive definite, and may each return the same buffer every time.
    All vectors have b's shape, type and layout. `monitor` gets the relative residual after each iteration.
    """

    def like_b(vector: Vector) -> Vector:
        copy = np.empty_like(b)
        copy[...] = vector
        return copy

    scale = checked_norm(b, dot)
    x, r, p = np.zeros_like(b), like_b(b), np.zeros_like(b)
    if guess is not None and scale > 0:
        x[...] = guess
        r -= operator(x)
    r_r, previous, iterations = dot(r, r), math.inf, 0
    while not math.sqrt(r_r) <= tolerance * scale:
        if iterations == limit:
            raise ConvergenceError(
                f"conjugate gradients reached a relative residual of {math.sqrt(r_r) / scale:.1e} in {limit:,} "
                f"iterations, and not {tolerance:.1e}. The system is singular, or needs a looser tolerance."
            )
        z = r if precondition is None else like_b(precondition(r))
        r_z = r_r if precondition is None else dot(r, z)
        p *= r_z / previous
        p += z
        q = operator(p)
        curvature = dot(p, q if q.strides == p.strides else like_b(q))
        if not curvature > 0:
            raise ConvergenceError(
                f"the operator is not positive definite: p.Ap is {curvature:.1e} in iteration {iterations + 1}."
            )
        x += r_z / curvature * p
        r -= r_z / curvature * q
        r_r, previous, iterations = dot(r, r), r_z, iterations + 1
        if monitor:
            monitor(math.sqrt(r_r) / scale)
    return x, iterations
