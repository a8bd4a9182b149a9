"""Containers: particles in an array of structures of arrays, in memory that Python owns."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np

from fortlane.runtime.codecs import Codec, codec
from fortlane.runtime.description import Container
from fortlane.runtime.layouts import Rows, convert, converter
from fortlane.runtime.library import Library
from fortlane.runtime.loads import bring_home
from fortlane.runtime.memory import Array, read_only
from fortlane.runtime.proxies import Group, Member
from fortlane.runtime.records import RecordType
from fortlane.runtime.residence import Residence

ALIGNMENT = 64


class ParticleType:
    """A PARTICLES entry. Calling it with a count makes a zeroed container."""

    def __init__(self, library: Library, container: Container) -> None:
        self.library, self.name, self.lanes, self._container = library, container.name, container.lanes, container

    @cached_property
    def record_type(self) -> RecordType:
        return self.library.types[self._container.type]

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of one particle, as Fortran lays it out."""
        return self.record_type.dtype

    @cached_property
    def signature(self) -> np.dtype[Any]:
        """The dtype of one structure."""
        return self.library.types[self._container.vector_type].dtype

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
    def converter(self) -> Callable[..., None]:
        return converter(self.library, self._container.converter)

    def scratch(self, count: int) -> Array:
        """Zeroed, aligned structures for this many particles."""
        size = -(-count // self.lanes) * self.signature.itemsize
        padded = np.zeros(size + ALIGNMENT, np.uint8)
        start = -self.library.host.address(padded) % ALIGNMENT
        return padded[start : start + size].view(self.signature)

    def __call__(self, count: int) -> Particles:
        return Particles(self, count)

    def from_numpy(self, particles: Any) -> Particles:
        """A container with a copy of a structured array, or of an array of the particle's type."""
        if isinstance(particles, Particles):
            particles = particles.to_numpy()
        given = self.record_type.accept(particles, "the argument of from_numpy()")
        if given.ndim != 1:
            raise ValueError(f"from_numpy() takes an array of rank 1, not one of shape {given.shape}.")
        made = Particles(self, len(given))
        made.fill(np.asarray(given))
        return made

    def __repr__(self) -> str:
        return f"<particles `{self.name}` of {self.record_type.members.title}, {self.lanes} lanes>"


class Blocks(dict[str, Any]):
    def __setitem__(self, name: str, value: object) -> None:
        """Writes into the member's memory, as `*=` needs."""
        if isinstance(self[name], Blocks):
            raise TypeError(f"`{name}` has members of its own. Assign one of them.")
        bring_home(value)
        self[name][...] = value


class Particles:
    """`p["name"]` is a member with the particle index first. `p.blocks["name"]` is its memory as it lies."""

    def __init__(self, kind: ParticleType, count: int) -> None:
        try:
            self._count = operator.index(count)
        except TypeError:
            raise TypeError(f"the number of particles must be an integer, not {type(count).__name__}.") from None
        if self._count < 0:
            raise ValueError(f"the number of particles cannot be {count}.")
        self.kind, self.record_type, self._title = kind, kind.record_type, f"a container of `{kind.name}` particles"
        self.structures = -(-self._count // kind.lanes)
        memory = kind.scratch(self._count)
        passport = kind._container, kind.library.host.address(memory), memory.nbytes, self.structures, self._count
        self.residence = Residence(memory, passport)
        # Each is (structure, component..., lane), with the components in NumPy's order.
        self._fields = {path: _field(memory, path) for path in kind.leaves}

    def __len__(self) -> int:
        return self._count

    @property
    def _passport(self) -> tuple[object, ...] | None:
        return self.residence.passport

    @property
    def _numba_type_(self) -> Any:
        from fortlane.jit.particles import container_type

        return container_type(self.kind)

    def _lease(self) -> tuple[int, int, int, Array]:
        """What numba needs, and a raw view for it to hold."""
        return self.kind.library.host.address(self.residence.buffer), self.structures, self._count, self.memory

    @property
    def nbytes(self) -> int:
        return self.residence.buffer.nbytes

    @property
    def memory(self) -> Array:
        """A raw view of the structures."""
        return self.residence.lend(self.residence.buffer)

    def _tree(self, make: Callable[[Array, Codec, str], Any], wrap: Callable[[dict[str, Any]], Any]) -> Any:
        """Nested by member name. `make` gets each leaf as (structure, component..., lane) in Fortran's order."""

        def branch(path: tuple[str, ...], dtype: np.dtype[Any], axes: list[int]) -> Any:
            if path in self._fields:
                field = self._fields[path]
                stored = field.transpose(0, *(axis for axis in axes if axis != field.ndim - 1), -1)
                return make(stored, self.kind.leaves[path], f"`{'%'.join(path)}`")
            after = len(axes) + 1
            inner = {name: range(after, after + dtype[name].ndim)[::-1] for name in dtype.names or ()}
            return wrap({name: branch((*path, name), dtype[name].base, [*axes, *own]) for name, own in inner.items()})

        return branch((), self.kind.signature, [])

    @property
    def blocks(self) -> Any:
        """The memory of each member, without a copy: (structure, component..., lane). Padding lanes are included."""
        lend = self.residence.lend
        return self._tree(lambda own, coder, _: lend(own) if own.dtype.kind == "V" else coder.expose(lend(own)), Blocks)

    @cached_property
    def _members(self) -> Group:
        rows = range(self._count)
        group: Group = self._tree(
            lambda stored, coder, name: Member(np.moveaxis(stored, -1, 1), rows, coder, name, self.residence), Group
        )
        return group

    def __getitem__(self, key: Any) -> Any:
        return self._members[key]

    def __setitem__(self, key: Any, value: object) -> None:
        self._members[key] = value

    def __setattr__(self, name: str, value: object) -> None:
        if "_fields" in vars(self):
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

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self.kind, self._count)

    @contextmanager
    def in_rows(self, written: bool) -> Iterator[None]:
        """The particles stay in that layout afterwards, until something needs them in the container."""
        self.residence.settle(self._rows, written, lag=True)
        self._rows.calls += 1
        self.kind.library.in_rows.append(partial(self.residence.shown, self._rows, written))
        try:
            yield
        finally:
            self.kind.library.in_rows.pop()
            self._rows.calls -= 1
            self.residence.settle(self._rows, written, lag=self._rows.calls > 0)

    def to_numpy(self) -> Array:
        """A structured array with a copy of the particles, laid out as a Fortran array of their type."""
        particles, holder = np.zeros(self._count, self.kind.dtype), self.residence.holder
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
        if particles.dtype != self.kind.dtype or particles.shape != (self._count,):
            raise ValueError(f"fill() takes {self._count} particles with the dtype that to_numpy() gives.")
        bring_home(particles)
        convert(self.kind, self.residence.home(), np.ascontiguousarray(particles), to_rows=False)
        for path, coder in self.kind.leaves.items():
            own = self._fields[path]
            if coder.base in ("character", "logical"):  # NumPy pads with zeros, and its true is any other number
                own[...] = own != 0 if coder.base == "logical" else coder.encode(own, None, "")

    def __copy__(self) -> Particles:
        made = Particles(self.kind, self._count)
        made.residence.home()[...] = self.residence.home(writes=False)
        return made

    def __deepcopy__(self, memo: object) -> Particles:
        return self.__copy__()

    def __repr__(self) -> str:
        return f"<{self._count} `{self.kind.name}` particles: {', '.join(self.keys())}>"


def _field(array: Array, path: tuple[str, ...]) -> Array:
    for name in path:
        array = array[name]
    return array
