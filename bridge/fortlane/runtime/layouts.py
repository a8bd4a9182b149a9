"""Particles as an array of structures, for the legacy routines that want one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fortlane.runtime.frames import Frame, Slot
from fortlane.runtime.memory import Array
from fortlane.runtime.profile import spent

if TYPE_CHECKING:
    from fortlane.runtime.particles import ParticleType


def convert(kind: ParticleType, memory: Array, rows: Array, to_rows: bool) -> None:
    """Between a container's memory and a contiguous array of as many particles."""
    library, address = kind.library, kind.library.host.address
    structures = Slot(address(memory), 0, (len(memory), len(rows)), tag=library.options.team)
    with spent(library, "convert"):
        library.call(
            kind.converter, Frame.of([structures, Slot(address(rows), rows.itemsize, rows.shape, tag=to_rows)])
        )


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
