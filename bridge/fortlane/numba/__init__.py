"""numba kernels on containers, and drivers inside `numba.njit`. Nothing here is imported until it is used."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fortlane.numba.ops import ParticleOp


def particle_op(kernel: Callable[..., Any]) -> ParticleOp:
    """Compile `kernel(particle, ...)` with numba, as a driver that takes a container in place of the particle."""
    from fortlane.numba.ops import ParticleOp

    return ParticleOp(kernel)
