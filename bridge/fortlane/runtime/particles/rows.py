"""Particles as an array of structures, for the legacy routines that want one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Array
from fortlane.runtime.profile.recording import spent

if TYPE_CHECKING:
    from fortlane.runtime.particles.container import ParticleType


def convert(kind: ParticleType, memory: Array, rows: Array, to_rows: bool) -> None:
    """Between a container's memory and a contiguous array of as many particles."""
    library, address = kind.library, kind.library.address
    sides = address(memory), memory.itemsize, kind.lanes, address(rows), rows.itemsize, len(rows)
    with spent(library, "convert"):
        kind.converter(*sides, to_rows, library.options.team)


def converter(library: Library, mover: str) -> Callable[..., None]:
    """`fortlane_convert_particles` for one container. It touches no Fortran state, so it needs no lock."""
    return partial(library.function("convert_particles"), library.symbol(mover))


class Rows:
    """Holds a container's particles between legacy calls. Its memory serves every later conversion too."""

    def __init__(self, kind: ParticleType, count: int) -> None:
        self.kind, self.array = kind, np.zeros(count, kind.dtype)
        self.calls = 0  # that are working on it now

    def fetch(self, memory: Array) -> None:
        convert(self.kind, memory, self.array, to_rows=False)

    def release(self) -> None:
        if self.calls:
            raise ValueError(
                f"these `{self.kind.name}` particles are with a Fortran routine, as an array of structures, "
                "so the container cannot be changed until it returns. Use the array that Fortran passes on."
            )
