"""numba kernels on containers, and drivers inside `numba.njit`. numba is not imported until it is used."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fortlane.runtime.calls.drivers import Driver
from fortlane.runtime.data.records import Record
from fortlane.runtime.kernels import Kernels
from fortlane.runtime.particles.container import Particles

if TYPE_CHECKING:
    from fortlane.numba.ops import ParticleOp


def particle_op(kernel: Callable[..., Any]) -> ParticleOp:
    """Compile `kernel(particle, ...)` with numba, as a driver that takes a container in place of the particle."""
    from fortlane.numba.ops import ParticleOp

    return ParticleOp(kernel)


def _numba_type(value: Driver | Kernels | Particles | Record) -> object:
    from fortlane.numba.drivers import numba_type

    return numba_type(value)


for _class in (Driver, Kernels, Particles, Record):  # numba asks an object of an unknown class for this attribute
    _class._numba_type_ = property(_numba_type)  # type: ignore[union-attr]
