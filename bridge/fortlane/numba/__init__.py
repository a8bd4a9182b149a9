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
    """Compile a Python kernel for one particle with numba, as an op that takes a whole container.

    The kernel works on the container's own memory. A member is a number, an array with indices from 0 in Fortran's
    order, or a nested type. Strings, kinds above 8 and arrays of nested types are not available, and indices are not
    checked.

    Args:
        kernel: A function `kernel(particle, ...)`, whose further parameters are plain ones. It is compiled at its first
            call.

    Returns:
        The op, which is called as `op(p, ...)` with a container or a range `p`.

    Raises:
        TypeError: `kernel` is not a function, has no parameter, or has `*args`, `**kwargs` or a keyword-only parameter.
    """
    from fortlane.numba.ops import ParticleOp

    return ParticleOp(kernel)


def _numba_type(value: Driver | Kernels | Particles | Record) -> object:
    from fortlane.numba.drivers import numba_type

    return numba_type(value)


for _class in (Driver, Kernels, Particles, Record):  # numba asks an object of an unknown class for this attribute
    _class._numba_type_ = property(_numba_type)  # type: ignore[union-attr]
