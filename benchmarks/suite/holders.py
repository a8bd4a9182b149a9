"""A kernel's data in each contender's own memory, behind one interface."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from suite.catalogue import Array, Kernel


class Holder(Protocol):
    def read(self, name: str) -> Array: ...

    def restore(self) -> None:
        """Put the input back."""


def _copy(source: Array, target: Array) -> None:
    # As bytes, since NumPy copies structures member by member.
    target.reshape(-1, order="F").view(np.uint8)[:] = source.reshape(-1, order="F").view(np.uint8)


class InModule:
    """The module's own variables, in a library of fortlane's."""

    def __init__(self, k: Any, kernel: Kernel, count: int, start: Mapping[str, Array]) -> None:
        getattr(k, f"{kernel.name}_setup")(count)
        self.module, self.start = getattr(k.modules, kernel.module), start
        self.arguments = [getattr(self.module, name) for name in kernel.arguments.split()]

    def read(self, name: str) -> Array:
        return np.asarray(getattr(self.module, name))

    def restore(self, but: str = "") -> None:
        for name, value in self.start.items():
            if not value.ndim:
                setattr(self.module, name, value.item())
            elif name != but:
                _copy(value, self.read(name))


class InContainer:
    """The particles of a PARTICLE_OP. What they add to stays in the module."""

    def __init__(self, container: Any, name: str, rest: InModule) -> None:
        self.name, self.rest, self.particles = name, rest, container.from_numpy(rest.start[name])
        self.blocks = {member: self.particles.blocks[member].copy() for member in rest.start[name].dtype.names or ()}
        self.arguments = [self.particles]

    def read(self, name: str) -> Array:
        return np.asarray(self.particles.to_numpy()) if name == self.name else self.rest.read(name)

    def restore(self) -> None:
        self.rest.restore(but=self.name)
        for member, value in self.blocks.items():
            self.particles.blocks[member][...] = value


@dataclass(frozen=True)
class InArrays:
    """Views of a peer's variables, or a port's own arrays."""

    start: Mapping[str, Array]
    arrays: Mapping[str, Array]

    def read(self, name: str) -> Array:
        return self.arrays[name]

    def restore(self) -> None:
        for name, value in self.start.items():
            _copy(value, self.arrays[name])
