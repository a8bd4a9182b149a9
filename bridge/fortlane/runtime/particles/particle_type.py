"""What makes the containers of one PARTICLES entry: empty, from arrays or columns, or from a checkpoint."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from fortlane.runtime.particles import edits
from fortlane.runtime.particles.columns import is_table
from fortlane.runtime.particles.container import Particles, copy_of
from fortlane.runtime.particles.layout import ParticleLayout
from fortlane.runtime.particles.mpi import checkpoints
from fortlane.runtime.particles.storage import Storage
from fortlane.runtime.public import Public


class ParticleType(Public):
    """A PARTICLES entry of the manifest, such as `k.electron`, which makes containers."""

    _public = ("dtype", "from_numpy", "load")

    def __init__(self, layout: ParticleLayout) -> None:
        self._layout = layout

    @property
    def dtype(self) -> np.dtype[Any]:
        """The structured dtype of one particle, as Fortran lays it out."""
        return self._layout.dtype

    def __call__(self, count: int | Mapping[str, Any]) -> Particles:
        """Make a container of zeroed particles, or one with a copy of some columns.

        Args:
            count: The number of particles, or else columns as `from_numpy` takes them.

        Returns:
            The new container.

        Raises:
            TypeError: `count` is neither an integer nor columns.
            ValueError: The number is negative, or the columns do not fit the type.
        """
        if is_table(count):
            return copy_of(count, self._layout, "the table")
        return Particles(Storage(self._layout, edits.whole_number(count, "the number of particles")))

    def from_numpy(self, particles: Any) -> Particles:
        """Make a container with a copy of `particles`.

        Args:
            particles: A structured array of this `dtype`, an array of objects, a container, or columns. Columns are a
                data frame, or a dictionary with an array for each member. A number stands for all particles, and a
                member that is left out is zero. The column `"x[0]"` gives one element of a member, and `"hit.at"` a
                member of a nested type.

        Returns:
            The new container.

        Raises:
            TypeError: The values are not of this type.
            ValueError: The array has more than one dimension, a column is no member, or the columns differ in length.
        """
        return copy_of(particles, self._layout, "the argument of from_numpy()")

    def load(self, path: str | os.PathLike[str], comm: Any = None) -> Particles:
        """Make a container with the particles of a checkpoint that `save` wrote. This needs the extra `hdf5`.

        Args:
            path: The checkpoint's file.
            comm: An mpi4py communicator, all of whose ranks call this with the same path. On as many ranks as saved the
                file, each gets back its own particles, and otherwise they get equal consecutive shares. With None, the
                caller gets the whole file.

        Returns:
            The new container, with this rank's particles.

        Raises:
            CheckpointError: The file is damaged, is of a later version, holds another type, or is open for writing in
                another process.
            OSError: The file cannot be opened.
        """
        return Particles(checkpoints.load(self._layout, path, comm))

    def __repr__(self) -> str:
        layout = self._layout
        return f"<particles `{layout.name}` of {layout.record_type.members.title}, {layout.lanes} lanes>"
