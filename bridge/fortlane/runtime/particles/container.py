"""Containers: particles in an array of structures of arrays, in memory that Python owns."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fortlane.runtime.access import make_current
from fortlane.runtime.data.codecs import Codec
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.memory import Array, read_only
from fortlane.runtime.particles import edits, locks
from fortlane.runtime.particles.columns import Columns, is_table
from fortlane.runtime.particles.groups import Group
from fortlane.runtime.particles.layout import ParticleLayout, Place, leaf
from fortlane.runtime.particles.mpi import checkpoints, shifts
from fortlane.runtime.particles.previews import preview
from fortlane.runtime.particles.proxies import Member, Selector
from fortlane.runtime.particles.storage import Storage
from fortlane.runtime.public import Public


def copy_of(particles: object, layout: ParticleLayout, what: str) -> Particles:
    """Return a container of `layout` with a copy of anything that holds such particles."""
    if is_table(particles):
        columns = Columns(particles, layout, what)
        made = Particles(Storage(layout, columns.count))
        columns.fill(made._members)
        return made
    if isinstance(particles, Selection):
        particles = particles.copy()
        if particles._storage.layout is layout:
            return particles
    given = layout.record_type.accept(particles.to_numpy() if isinstance(particles, Particles) else particles, what)
    if given.ndim > 1:
        raise ValueError(f"{what} must have rank 1, not shape {given.shape}.")
    rows = np.asarray(given).reshape(-1)
    made = Particles(Storage(layout, len(rows)))
    made.fill(rows)
    return made


class Blocks(Public, dict[str, Any]):
    """What `p.blocks` gives: a dictionary with the memory of each member, as a NumPy array, by the member's name."""

    _public = ("keys",)

    def __init__(self, storage: Storage, members: dict[str, Any]) -> None:
        super().__init__(members)
        self._owner = storage

    def __setitem__(self, name: str, value: object) -> None:
        """Write into the member's memory, as `*=` needs."""
        if isinstance(self[name], Blocks):
            raise TypeError(f"`{name}` has members of its own. Assign one of them.")
        self._owner.use(partial(self[name].__setitem__, ..., value), True, value)


class Particles(Public):
    """A container, which holds particles as an array of structures of arrays. A `ParticleType` makes one.

    `len(p)` is the number of particles, and `p["name"]` is a `Member`, with the particle index first. `p[a:b]` is a
    range, which ops accept, and `p[i]`, `p[mask]` and `p[indices]` are a `Selection`.

    Each operation is made wholly or not at all, so a bad argument or a `MemoryError` leaves the particles as they were.
    A callback cannot change the length or the order of a container that a call is working on, and gets a `ValueError`.
    """

    _public = (
        "append", "bin", "blocks", "copy", "fill", "keys", "permute", "remove", "resize", "save", "shift", "sort",
        "to_numpy",
    )  # fmt: skip
    _storage: Storage

    def __init__(self, storage: Storage) -> None:
        vars(self).update(_storage=storage, _title=f"a container of `{storage.layout.name}` particles")

    def __len__(self) -> int:
        return self._storage.count

    # The C entry reads these and takes their lock with no Python code in between, so no other thread can act.
    _fast_call_args = property(attrgetter("_storage.fast_call_args"))

    def _numba_args(self) -> tuple[int, int, int, locks.SharedUse, Array]:
        """Return the address and sizes for numba, and what it holds to keep the particles in place and current."""
        storage = self._storage

        def take() -> tuple[int, int, int, locks.SharedUse, Array]:
            share, view = storage.share(writes=True), storage.export(lambda buffer: buffer)
            return storage.layout.library.address(view), len(view), len(self), share, view

        make_current(storage, writes=True)
        return locks.run_locked({storage.lock: True}, take, joins=True)

    def _tree(self, make: Callable[[Selector, Codec, str], Any], wrap: Callable[[dict[str, Any]], Any]) -> Any:
        """Return the members nested by name. `make` gets what selects each leaf: (structure, lane, component...)."""

        def branch(path: tuple[str, ...], dtype: np.dtype[Any], axes: list[int]) -> Any:
            if path in self._storage.layout.leaves:
                order = (0, len(axes), *(axis for axis in axes if axis != len(axes)))
                return make(
                    lambda store: leaf(store, path).transpose(order), self._storage.layout.leaves[path], "%".join(path)
                )
            after = len(axes) + 1
            inner = {name: range(after, after + dtype[name].ndim)[::-1] for name in dtype.names or ()}
            return wrap({name: branch((*path, name), dtype[name].base, [*axes, *own]) for name, own in inner.items()})

        return branch((), self._storage.layout.signature, [])

    @property
    def blocks(self) -> Any:
        """The memory of each member by name, without a copy, as an array of shape (structure, component..., lane).

        The last structure has padding lanes. Such a raw view takes no lock and waits for no task. It keeps its shape,
        so take it again to reach particles that were added.
        """

        def block(view: Selector, coder: Codec, _: str) -> Array:
            own = self._storage.export(lambda buffer: np.moveaxis(view(buffer), 1, -1))
            return own if own.dtype.kind == "V" else coder.expose(own)

        return self._storage.use(partial(self._tree, block, partial(Blocks, self._storage)), True)

    @cached_property
    def _members(self) -> Group:
        group: Group = self._tree(
            lambda view, coder, name: Member._whole(view, coder, f"`{name}`", self._storage), Group
        )
        return group

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            members = self._members._members
            return members[key] if key in members else self._members[key]
        if type(key) is int and -len(self) <= key < len(self):
            return self._members._took(key, Selection(self, self._members, (key,)))
        part = ParticleRange(self, self._members, ())[key]
        return self._members._took(key, part) if isinstance(key, int) else part

    def __setitem__(self, key: Any, value: object) -> None:
        self._members[key] = value

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f'members are assigned by index: p["{name}"] = value.')

    def keys(self) -> list[str]:
        """Return the names of the members.

        Returns:
            The names in the order of their declarations. A member of a nested type is reached as `p["origin"]["zone"]`.
        """
        return self._members.keys()

    def to_numpy(self) -> Array:
        """Copy the particles into a structured array.

        Returns:
            A new array, laid out as a Fortran array of their type.
        """
        return self._storage.use(self._storage.to_numpy, False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a container has no view as an array of structures. Use to_numpy() or `blocks`.")
        return self.to_numpy() if copy else read_only(self.to_numpy())

    def fill(self, particles: Array) -> None:
        """Overwrite all the particles.

        Args:
            particles: A structured array with the length and the dtype that `to_numpy()` gives.

        Raises:
            ValueError: `particles` has another length or dtype.
        """
        self._storage.use(lambda: uninterrupted(partial(self._storage.fill, particles)), True, particles)

    def copy(self) -> Particles:
        """Copy the container.

        Returns:
            Another container with the same particles.
        """
        return ParticleRange(self, self._members, ()).copy()

    def resize(self, count: int) -> None:
        """Change the length, by dropping the last particles or by adding zeroed ones.

        Args:
            count: The new number of particles.

        Raises:
            TypeError: `count` is not an integer.
            ValueError: `count` is negative.
            BufferError: The container would have to move while a raw view of it is alive.
        """
        self._storage.use(partial(edits.resize, self._storage, count), True, count)

    def append(self, particles: Any) -> None:
        """Add a copy of `particles` at the end.

        Args:
            particles: A container, a range or a selection of one, one object, or whatever else `from_numpy` takes.

        Raises:
            TypeError: The values are not of this container's type.
            ValueError: The array has more than one dimension, or the columns do not fit the type.
            BufferError: The container would have to move while a raw view of it is alive.
        """
        is_alike = isinstance(particles, Particles) and particles._storage.layout is self._storage.layout
        new = particles if is_alike else copy_of(particles, self._storage.layout, "the argument of append()")
        self._storage.use(partial(edits.append, self._storage, new._storage), True, new)

    def remove(self, mask: ArrayLike) -> None:
        """Drop the particles where `mask` is true. The others keep their order.

        Args:
            mask: A boolean for each particle.

        Raises:
            TypeError: `mask` is not boolean.
            ValueError: `mask` has another length than the container.
        """
        self._storage.use(partial(edits.remove, self._storage, mask), True, mask)

    def permute(self, order: ArrayLike) -> None:
        """Rearrange the particles, so that particle `i` becomes the one that was at `order[i]`.

        Args:
            order: Each index from 0 to `len(p) - 1`, once.

        Raises:
            TypeError: `order` does not hold integers.
            ValueError: `order` is not such a permutation.
        """
        self._storage.use(partial(edits.permute, self._storage, order), True, order)

    def sort(self, keys: ArrayLike) -> Array:
        """Sort the particles by `keys`. The sort is stable, NaNs come last, and the two zeros are equal.

        Args:
            keys: An integer or a real for each particle. It may be a member, such as `p["x"][:, 0]`.

        Returns:
            The order that was applied, which is `numpy.argsort(keys, kind="stable")`.

        Raises:
            TypeError: The keys are not integers or reals.
            ValueError: There is not one key for each particle.
        """
        return self._storage.use(partial(edits.sort, self._storage, keys), True, keys)

    def bin(self, keys: ArrayLike, cells: int | None = None) -> Array:
        """Sort the particles by cell, and say where each cell starts. Those of one cell keep their order.

        Args:
            keys: The cell of each particle, as a whole number from 0.
            cells: The number of cells. By default, the largest key is the last cell.

        Returns:
            An array of `cells + 1` offsets. Cell `c` has the particles `p[offsets[c]:offsets[c + 1]]`.

        Raises:
            TypeError: The keys are not numbers, or `cells` is not an integer.
            ValueError: There is not one key for each particle, a key is no cell, or there are too many cells.
        """
        return self._storage.use(partial(edits.bin_by, self._storage, keys, cells), True, keys, cells)

    def shift(self, ranks: ArrayLike, comm: Any) -> None:
        """Send particle `i` to the MPI rank `ranks[i]`. This needs the extra `mpi`.

        Those that stay keep their order. The arrivals follow, by their old rank and in their order there. If any rank
        fails, every rank raises and nothing moves.

        Args:
            ranks: The new rank of each particle.
            comm: An mpi4py communicator, all of whose ranks call this, also those with no particles. None is a run of
                one rank.

        Raises:
            TypeError: `ranks` does not hold integers, or `comm` is not a communicator.
            ValueError: There is not one valid rank for each particle, the ranks hold different types, or 2**31
                particles or more would leave or reach one rank.
        """
        shifts.shift(self._storage, ranks, comm)

    def save(self, path: str | os.PathLike[str], comm: Any = None) -> None:
        """Write an HDF5 checkpoint, which `ParticleType.load` reads. This needs the extra `hdf5`.

        Args:
            path: The file to write. It is replaced in one step, so a kill or a full disk leaves the last checkpoint
                whole.
            comm: An mpi4py communicator, all of whose ranks call this with the same path. With None, only the caller's
                particles are written.

        Raises:
            OSError: The file cannot be written.
            CheckpointError: With no communicator, it would replace what another rank has saved alone.
        """
        checkpoints.save(self._storage, path, comm)

    def __copy__(self) -> Particles:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Particles:
        return self.copy()

    def __repr__(self) -> str:
        return f"<{len(self)} `{self._storage.layout.name}` particles: {', '.join(self.keys())}>"

    def _repr_html_(self) -> str:
        return preview(f"{len(self):,} `{self._storage.layout.name}` particles", self._members.leaves(), len(self))


class Selection(Group):
    """Some particles of a container, as `p[i]`, `p[mask]` or `p[indices]` gives them.

    Members are read and assigned by name, as in the container. No op takes a selection, unless it is a range.
    """

    _public = ("copy", "keys", "to_numpy")
    whole: Particles

    def __init__(self, whole: Particles, members: Group, path: tuple[Any, ...]) -> None:
        vars(self).update(_members=members._members, _path=path, whole=whole)

    @property
    def _title(self) -> str:
        return f"a selection of `{self._storage.layout.name}` particles, which is not a range"

    def __len__(self) -> int:
        if (count := self.picked()) is None:
            raise TypeError("a single particle has no length.")
        return count

    def __bool__(self) -> bool:
        return self.is_one() or len(self) > 0

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._member(key, self._path)
        found = super().__getitem__(key)
        part = Selection(self.whole, found, found._path)
        return self._took(key, part) if isinstance(key, int) else part

    def copy(self) -> Particles:
        """Copy these particles into a container of their own.

        Returns:
            The new container.
        """
        return self._storage.use(self._copy, False)

    def _copy(self) -> Particles:
        made = Particles(Storage(self._storage.layout, 1 if self.is_one() else len(self)))
        made[:] = self
        return made

    def to_numpy(self) -> Array:
        """Copy these particles into a structured array.

        Returns:
            A new array, laid out as a Fortran array of their type.
        """
        return self.copy().to_numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.copy().__array__(dtype, copy).reshape(() if self.is_one() else -1)


class ParticleRange(Selection):
    """A range of a container, `p[a:b]`, which an op takes in place of the container.

    The slice applies to the container as it is at each use. A range that starts at a multiple of `vec_len` is used in
    place, and any other, or one with a step, is copied before a call and back after it.
    """

    @property
    def _title(self) -> str:
        return f"a range of `{self._storage.layout.name}` particles"

    @property
    def rows(self) -> range:
        rows = range(len(self.whole))
        for key in self._path:
            rows = rows[key]
        return rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            part = ParticleRange(self.whole, self, (*self._path, key))
            len(part)  # a bad slice fails here
            return part
        return super().__getitem__(key)

    def _copy(self) -> Particles:
        made, rows = Storage(self._storage.layout, len(self)), self.rows
        index = None if rows.step == 1 else np.arange(rows.start, rows.stop, rows.step)
        source = Place(self._storage.host_memory(writes=False), rows.start, index)
        made.layout.copy(source, Place(made.host_memory()), len(rows))
        return Particles(made)

    def __repr__(self) -> str:
        return f"<{self.rows} of {self.whole!r}>"


def whole_of(value: Any) -> Any:
    """Return the container that `value` is a range of, or else `value` itself."""
    return value.whole if isinstance(value, ParticleRange) else value
