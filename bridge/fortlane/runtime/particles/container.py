"""Containers: particles in an array of structures of arrays, in memory that Python owns."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from fortlane.abi.description import Container
from fortlane.runtime.data.codecs import Codec, codec
from fortlane.runtime.data.records import RecordType
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Array, read_only
from fortlane.runtime.particles import allocation, edits, locks
from fortlane.runtime.particles.copier import Copier, leaf
from fortlane.runtime.particles.groups import Group
from fortlane.runtime.particles.mpi import checkpoints, shifts
from fortlane.runtime.particles.previews import preview
from fortlane.runtime.particles.proxies import Member, View
from fortlane.runtime.particles.ranges import Part, Range
from fortlane.runtime.particles.residence import Residence
from fortlane.runtime.particles.rows import Rows, convert, converter


class ParticleType:
    """A PARTICLES entry. Calling it with a count makes a zeroed container."""

    def __init__(self, library: Library, container: Container) -> None:
        self.library, self.name, self.lanes, self.container = library, container.name, container.lanes, container

    @cached_property
    def record_type(self) -> RecordType:
        return self.library.types[self.container.type]

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of one particle, as Fortran lays it out."""
        return self.record_type.dtype

    @cached_property
    def signature(self) -> np.dtype[Any]:
        """The dtype of one structure."""
        return self.library.types[self.container.vector_type].dtype

    def signature_in(self, library: Library) -> np.dtype[Any] | None:
        """That of the container with this name in another load."""
        return library.containers[self.name].signature if self.name in library.containers else None

    @cached_property
    def leaves(self) -> dict[tuple[str, ...], Codec]:
        """The members of intrinsic type, by their paths."""

        def walk(kind: RecordType, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Codec]]:
            for name, datum in zip(kind.members.numbers, kind.owner.members, strict=True):
                if datum.type:
                    yield from walk(self.library.types[datum.type], (*path, name))
                else:
                    yield (*path, name), codec(datum.base, datum.kind)

        return dict(walk(self.record_type, ()))

    @cached_property
    def fortran_types(self) -> dict[tuple[str, ...], str]:
        sample = np.zeros(0, self.dtype)
        return {
            path: f"character({leaf(sample, path).itemsize})" if coder.base == "character" else coder.declared
            for path, coder in self.leaves.items()
        }

    @cached_property
    def fingerprint(self) -> int:
        """The same in every process where a particle has the same members in the same places."""
        return zlib.crc32(repr((self.dtype, self.fortran_types)).encode())

    def in_fortran_order(self, array: Array, path: tuple[str, ...]) -> Array:
        """A member of an array of particles, with its components in Fortran's order."""
        axes = [0]
        for name in path:
            array = array[name]
            axes += reversed(range(len(axes), array.ndim))
        return array.transpose(axes)

    @cached_property
    def copier(self) -> Copier:
        return Copier(self)

    @cached_property
    def converter(self) -> Callable[..., None]:
        return converter(self.library, self.container.converter)

    def scratch(self, count: int) -> Array:
        """Zeroed, aligned structures for this many particles."""
        return allocation.aligned(-(-count // self.lanes), self.signature)

    def store(self, count: int) -> Array:
        return allocation.allocate(count, self.lanes, self.signature)

    def __call__(self, count: int) -> Particles:
        return Particles(self, count)

    def from_numpy(self, particles: Any) -> Particles:
        """A container with a copy of a structured array, or of an array of the particle's type."""
        return self.holding(particles, "the argument of from_numpy()")

    def holding(self, particles: Any, what: str) -> Particles:
        if isinstance(particles, Part):
            if particles.whole.kind is self:
                return particles.copy()
            particles = particles.copy()
        given = self.record_type.accept(particles.to_numpy() if isinstance(particles, Particles) else particles, what)
        if given.ndim > 1:
            raise ValueError(f"{what} must have rank 1, not shape {given.shape}.")
        rows = np.asarray(given).reshape(-1)
        made = Particles(self, len(rows))
        made.fill(rows)
        return made

    def load(self, path: str | os.PathLike[str], comm: Any = None) -> Particles:
        """The particles that `save` wrote. With a communicator, all its ranks call this, and each gets a share.

        On as many ranks as saved the file, each gets back its own.
        """
        return checkpoints.load(self, path, comm)

    def __repr__(self) -> str:
        return f"<particles `{self.name}` of {self.record_type.members.title}, {self.lanes} lanes>"


class Blocks(dict[str, Any]):
    def __init__(self, residence: Residence, members: dict[str, Any]) -> None:
        super().__init__(members)
        self._owner = residence

    def __setitem__(self, name: str, value: object) -> None:
        """Writes into the member's memory, as `*=` needs."""
        if isinstance(self[name], Blocks):
            raise TypeError(f"`{name}` has members of its own. Assign one of them.")
        self._owner.use(partial(self[name].__setitem__, ..., value), True, value)


class Particles:
    """`p["name"]` is a member with the particle index first. `p.blocks["name"]` is its memory as it lies."""

    def __init__(self, kind: ParticleType, count: int, store: Array | None = None) -> None:
        count = edits.whole_number(count, "the number of particles")
        self.kind, self.record_type, self._title = kind, kind.record_type, f"a container of `{kind.name}` particles"
        self.residence = Residence(kind.container, kind.store(count) if store is None else store, count)

    def __len__(self) -> int:
        return self.residence.count

    @property
    def structures(self) -> int:
        return len(self.residence.buffer)

    # The C entry reads these and takes their lock with no Python code in between, so no other thread can act.
    _fast_call_args = property(attrgetter("residence.fast_call_args"))
    _residence = property(attrgetter("residence"))

    @property
    def _numba_type_(self) -> Any:
        from fortlane.numba.particles import container_type

        return container_type(self.kind)

    def _lease(self) -> tuple[int, int, int, locks.Share, Array]:
        """Return what numba needs, and what it holds to keep the particles in place and current."""
        residence = self.residence

        def take() -> tuple[int, int, int, locks.Share, Array]:
            share = residence.share(writes=True)
            view = residence.lend(lambda buffer: buffer)
            return self.kind.library.address(view), self.structures, len(self), share, view

        residence.wait(writes=True)
        return locks.holding({residence.guard: True}, take, joins=True)

    @property
    def nbytes(self) -> int:
        return self.residence.buffer.nbytes

    @property
    def memory(self) -> Array:
        """A raw view of the structures."""
        return self.residence.use(partial(self.residence.lend, lambda buffer: buffer), True)

    def _tree(self, make: Callable[[View, Codec, str], Any], wrap: Callable[[dict[str, Any]], Any]) -> Any:
        """Nested by member name. `make` gets each leaf's view: (structure, lane, component...), in Fortran's order."""

        def branch(path: tuple[str, ...], dtype: np.dtype[Any], axes: list[int]) -> Any:
            if path in self.kind.leaves:
                order = (0, len(axes), *(axis for axis in axes if axis != len(axes)))
                return make(lambda store: leaf(store, path).transpose(order), self.kind.leaves[path], "%".join(path))
            after = len(axes) + 1
            inner = {name: range(after, after + dtype[name].ndim)[::-1] for name in dtype.names or ()}
            return wrap({name: branch((*path, name), dtype[name].base, [*axes, *own]) for name, own in inner.items()})

        return branch((), self.kind.signature, [])

    @property
    def blocks(self) -> Any:
        """The memory of each member, without a copy: (structure, component..., lane). Padding lanes are included."""

        def block(view: View, coder: Codec, _: str) -> Array:
            own = self.residence.lend(lambda buffer: np.moveaxis(view(buffer), 1, -1))
            return own if own.dtype.kind == "V" else coder.expose(own)

        return self.residence.use(partial(self._tree, block, partial(Blocks, self.residence)), True)

    @cached_property
    def _members(self) -> Group:
        group: Group = self._tree(
            lambda view, coder, name: Member(view, None, coder, f"`{name}`", self.residence), Group
        )
        return group

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._members[key]
        part = Range(self, self._members, ())[key]
        return self._members._took(key, part) if isinstance(key, int) else part

    def __setitem__(self, key: Any, value: object) -> None:
        self._members[key] = value

    def __setattr__(self, name: str, value: object) -> None:
        if "residence" in vars(self):
            raise AttributeError(f'members are assigned by index: p["{name}"] = value.')
        super().__setattr__(name, value)

    def keys(self) -> list[str]:
        return self._members.keys()

    def rows(self) -> Array:
        """The particles as an array of structures, for a call inside `in_rows`. They are converted only if need be."""
        rows = self._rows
        if self.residence.holder is not rows:
            convert(self.kind, self.residence.home(), rows.array, to_rows=True)
        return rows.array

    @property
    def _rows(self) -> Rows:
        self.residence.rows = self.residence.rows or Rows(self.kind, len(self))
        return self.residence.rows

    @contextmanager
    def in_rows(self, written: bool) -> Iterator[None]:
        """The particles stay in that layout afterwards, until something needs them in the container."""
        self.residence.settle(self._rows, written, lag=True)
        self._rows.calls += 1
        self.kind.library.in_rows.append(shown := partial(self.residence.shown, self._rows, written))
        try:
            yield
        finally:
            self.kind.library.in_rows.remove(shown)
            self._rows.calls -= 1
            self.residence.settle(self._rows, written, lag=self._rows.calls > 0)

    def to_numpy(self) -> Array:
        """A structured array with a copy of the particles, laid out as a Fortran array of their type."""
        return self.residence.use(self._to_numpy, False)

    def _to_numpy(self) -> Array:
        particles, holder = np.zeros(len(self), self.kind.dtype), self.residence.holder
        if isinstance(holder, Rows):
            particles.view(np.uint8)[...] = holder.array.view(np.uint8)
        else:
            convert(self.kind, self.residence.home(writes=False), particles, to_rows=True)
        return particles

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a container has no view as an array of structures. Use to_numpy() or `blocks`.")
        return self.to_numpy() if copy else read_only(self.to_numpy())

    def fill(self, particles: Array) -> None:
        """Overwrite the particles from a structured array of the same length."""
        self.residence.use(lambda: uninterrupted(partial(self._fill, particles)), True, particles)

    def _fill(self, particles: Array) -> None:
        if particles.dtype != self.kind.dtype or particles.shape != (len(self),):
            raise ValueError(f"fill() takes {len(self)} particles with the dtype that to_numpy() gives.")
        convert(self.kind, self.residence.home(), np.ascontiguousarray(particles), to_rows=False)
        for path, coder in self.kind.leaves.items():
            own = leaf(self.residence.buffer, path)
            if coder.base in ("character", "logical"):  # NumPy pads with zeros, and its true is any other number
                own[...] = own != 0 if coder.base == "logical" else coder.encode(own, None, "")

    def copy(self) -> Particles:
        """Another container with the same particles."""
        return Range(self, self._members, ()).copy()

    def resize(self, count: int) -> None:
        """Drop the last particles, or add zeroed ones."""
        self.residence.use(partial(edits.resize, self, count), True, count)

    def append(self, particles: Any) -> None:
        """Add a copy of these at the end: a container, some of one, or whatever else `from_numpy` takes."""
        is_alike = isinstance(particles, Particles) and particles.kind is self.kind
        new = particles if is_alike else self.kind.holding(particles, "the argument of append()")
        self.residence.use(partial(edits.append, self, new), True, new)

    def remove(self, mask: ArrayLike) -> None:
        """Drop the particles where `mask` is true. The others keep their order."""
        self.residence.use(partial(edits.remove, self, mask), True, mask)

    def permute(self, order: ArrayLike) -> None:
        """Particle `i` becomes the one that was at `order[i]`."""
        self.residence.use(partial(edits.permute, self, order), True, order)

    def sort(self, keys: ArrayLike) -> Array:
        """Sort by one number for each particle, and return the order: `numpy.argsort(keys, kind="stable")`."""
        return self.residence.use(partial(edits.sort, self, keys), True, keys)

    def bin(self, keys: ArrayLike, cells: int | None = None) -> Array:
        """Sort by cell, and return offsets: cell `c` then has the particles `offsets[c]:offsets[c + 1]`.

        Cells count from 0. Without `cells`, the last one is the largest key.
        """
        return self.residence.use(partial(edits.bin_by, self, keys, cells), True, keys, cells)

    def shift(self, ranks: ArrayLike, comm: Any) -> None:
        """Send each particle to its rank of an mpi4py communicator. All ranks call this.

        Those that stay keep their order. Then come the arrivals, by their old rank and in their order there.
        """
        shifts.shift(self, ranks, comm)

    def save(self, path: str | os.PathLike[str], comm: Any = None) -> None:
        """Write an HDF5 checkpoint, which replaces `path` in one step. With a communicator, all ranks call this."""
        checkpoints.save(self, path, comm)

    def __copy__(self) -> Particles:
        return self.copy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a container belongs to its load, and cannot be pickled. Use to_numpy(), save() or shift().")

    def __deepcopy__(self, memo: object) -> Particles:
        return self.copy()

    def __repr__(self) -> str:
        return f"<{len(self)} `{self.kind.name}` particles: {', '.join(self.keys())}>"

    def _repr_html_(self) -> str:
        return preview(f"{len(self):,} `{self.kind.name}` particles", self._members.leaves(), len(self))
