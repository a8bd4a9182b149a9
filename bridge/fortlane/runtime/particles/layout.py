"""The layout of a container's particles, and the compiled copies that every rearrangement is made of."""

from __future__ import annotations

import ctypes
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from fortlane.abi.description import Container
from fortlane.abi.layouts import CopyColumn, CopyPlace
from fortlane.runtime.data.codecs import Codec, codec
from fortlane.runtime.data.records import RecordType, Types
from fortlane.runtime.memory import Array
from fortlane.runtime.particles import allocation
from fortlane.runtime.profile.recording import Profiler

SERIAL_BYTES = 1 << 21  # no copy of less takes a second thread
MakesContext = Callable[[], AbstractContextManager[None]]


class Place(NamedTuple):
    """Some particles of `memory`: those from `start` on, or those in `picks`, which only a source has.

    `memory` holds a container's structures, or else it is an array of the particle's type, with any stride.
    `picks` holds contiguous 64-bit integers.
    """

    memory: Array
    start: int = 0
    picks: Array | None = None


def leaf(array: Array, path: tuple[str, ...]) -> Array:
    for name in path:
        array = array[name]
    return array


class ParticleLayout:
    """How the particles of one PARTICLES entry, `container`, lie in memory, and the compiled code that moves them.

    `around_callbacks` is the load's list of the contexts that each callback runs in.
    """

    def __init__(
        self, container: Container, types: Types, profiler: Profiler, around_callbacks: list[MakesContext]
    ) -> None:
        self.container, self.name, self.lanes = container, container.name, container.lanes
        self.types, self.library, self.profiler, self.around_callbacks = (
            types,
            types.library,
            profiler,
            around_callbacks,
        )
        self._columns, self._member_columns = cache(self._make_columns), cache(self._make_member_columns)

    @cached_property
    def record_type(self) -> RecordType:
        return self.types[self.container.type]

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of one particle, as Fortran lays it out."""
        return self.record_type.dtype

    @cached_property
    def signature(self) -> np.dtype[Any]:
        """The dtype of one structure."""
        return self.types[self.container.vector_type].dtype

    @cached_property
    def leaves(self) -> dict[tuple[str, ...], Codec]:
        """The members of intrinsic type, by their paths."""

        def walk(kind: RecordType, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Codec]]:
            for name, datum in zip(kind.members.numbers, kind.owner.members, strict=True):
                if datum.type:
                    yield from walk(self.types[datum.type], (*path, name))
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
        """A number that is the same in every process where a particle has the same members in the same places."""
        return zlib.crc32(repr((self.dtype, self.fortran_types)).encode())

    def in_fortran_order(self, array: Array, path: tuple[str, ...]) -> Array:
        """Return the member at `path` of an `array` of particles, with its components in Fortran's order."""
        return leaf(array, path).transpose(self._fortran_axes(path))

    def _fortran_axes(self, path: tuple[str, ...]) -> list[int]:
        axes, dtype = [0], self.dtype
        for name in path:
            axes += reversed(range(len(axes), len(axes) + dtype[name].ndim))
            dtype = dtype[name].base
        return axes

    def scratch(self, count: int) -> Array:
        """Return zeroed, aligned structures for `count` particles."""
        return allocation.aligned(-(-count // self.lanes), self.signature)

    def store(self, count: int) -> Array:
        return allocation.allocate(count, self.lanes, self.signature)

    def convert(self, memory: Array, rows: Array, to_rows: bool) -> None:
        """Copy from the structures `memory` to `rows`, a contiguous array of as many particles, or back."""
        library = self.library
        sides = library.address(memory), memory.itemsize, self.lanes, library.address(rows), rows.itemsize, len(rows)
        with self.profiler.spent("convert"):
            library.function("convert_particles")(self._mover, *sides, to_rows, self._team(len(rows)))

    @cached_property
    def _mover(self) -> int:
        return self.library.symbol(self.container.converter)

    @cached_property
    def zeros(self) -> Place:
        """A source of as many zeroed particles as are needed, since its stride is 0."""
        return Place(np.broadcast_to(np.zeros(1, self.dtype), 2))

    def copy(self, source: Place, target: Place, count: int) -> None:
        """Copy `count` particles from `source` to `target`. Nothing checks a bound."""
        if count > 0:
            has_lanes = self._has_lanes(source.memory), self._has_lanes(target.memory)
            self._run(
                self._describe(source, has_lanes[0]),
                self._describe(target, has_lanes[1]),
                count,
                self._columns(*has_lanes),
            )

    def copy_member(self, source: Place, path: tuple[str, ...], target: Array) -> None:
        """Fill each row of bytes in `target` with one particle's member at `path`, as `p[name]` has it in C order."""
        has_lanes, rows = self._has_lanes(source.memory), self._describe(Place(target), False)
        self._run(self._describe(source, has_lanes), rows, len(target), self._member_columns(has_lanes, path))

    def _run(self, source: CopyPlace, target: CopyPlace, count: int, columns: ctypes.Array[CopyColumn]) -> None:
        address = ctypes.addressof
        self._copy(address(source), address(target), count, address(columns), len(columns), self._team(count))

    @cached_property
    def _copy(self) -> Callable[..., None]:
        return self.library.function("copy_particles")

    def _team(self, count: int) -> int:
        """Return the threads for a copy. To count the cores takes longer than a small one."""
        return 1 if count * self.dtype.itemsize < SERIAL_BYTES else self.library.options.team

    def _has_lanes(self, memory: Array) -> bool:
        return memory.dtype is self.signature or memory.dtype != self.dtype

    def _describe(self, place: Place, has_lanes: bool) -> CopyPlace:
        address, memory = self.library.address, place.memory
        return CopyPlace(
            address=address(memory),
            lanes=self.lanes if has_lanes else 1,
            structure_bytes=memory.strides[0],
            start=place.start,
            index=0 if place.picks is None else address(place.picks),
        )

    def _make_columns(self, from_lanes: bool, to_lanes: bool) -> ctypes.Array[CopyColumn]:
        sides = ([at for path in self.leaves for at in self._scalars(side, path)] for side in (from_lanes, to_lanes))
        return _columns((width, source, target) for (width, source), (_, target) in zip(*sides, strict=True))

    def _make_member_columns(self, from_lanes: bool, path: tuple[str, ...]) -> ctypes.Array[CopyColumn]:
        return _columns((width, at, n * width) for n, (width, at) in enumerate(self._scalars(from_lanes, path)))

    def _scalars(self, has_lanes: bool, path: tuple[str, ...]) -> Iterator[tuple[int, int]]:
        """Yield the width and the offset of each scalar of a member, in a structure or else in an array."""
        sample = np.zeros(1, self.signature if has_lanes else self.dtype)
        field = leaf(sample, path)[0, ..., 0] if has_lanes else leaf(sample, path)[0, ...]
        field = field.transpose([axis - 1 for axis in self._fortran_axes(path)[1:]])
        start = field.ctypes.data - sample.ctypes.data
        yield from ((field.itemsize, start + int(np.dot(at, field.strides))) for at in np.ndindex(field.shape))


def _columns(scalars: Iterable[tuple[int, int, int]]) -> ctypes.Array[CopyColumn]:
    """Return the columns of a copy, from the width of each scalar and its offsets in the source and the target."""
    columns = [CopyColumn(*scalar) for scalar in sorted(scalars)]
    return (CopyColumn * len(columns))(*columns)
