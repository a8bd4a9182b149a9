"""How a lattice is shared out: into one sub-lattice for each lane, and that into one block for each rank.

Every rank holds the same block of every lane's sub-lattice. So ranks exchange whole vectors of lanes, and a hop
changes lane only where it wraps round the sub-lattice.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fortlane_apps.common import global_sum

Array = NDArray[Any]

CACHE_LINE = 64
STEPS = np.stack([np.eye(4, dtype=int), -np.eye(4, dtype=int)], axis=1)  # [mu, forward or backward, coordinate]


@dataclass(frozen=True, eq=False)
class Sites:
    """Rows of (x, y, z, t) in the sub-lattice. The first `interior` have all their neighbours on this rank."""

    places: Array
    interior: int

    def __len__(self) -> int:
        return len(self.places)


class Layout:
    """`lanes` is a power of two: each factor halves a side that is a multiple of four, so that parity survives.

    A field is `f[lane, re/im, colour, spin, s, site]` in Fortran order, on the sites of one parity or on all.
    It has room for the `width` lanes that the kernels were built for, and holds zeros in those that are not used.
    """

    def __init__(self, shape: tuple[int, ...], width: int, lanes: int | None = None, comm: Any = None) -> None:
        self.shape, self.width, self.comm = shape, width, comm
        self.rank: int = 0 if comm is None else comm.rank
        divisible = sorted((mu for mu in (3, 2, 1, 0) if shape[mu] % 4 == 0), key=lambda mu: -shape[mu])
        possible = [2**bits for bits in range(len(divisible) + 1) if 2**bits <= width]
        if lanes is not None and lanes not in possible:
            raise ValueError(
                f"a lattice of {shape} can have {possible} lanes, not {lanes}: each factor of two halves a side that "
                f"is a multiple of four, and the kernels have room for {width}"
            )
        self.lanes = possible[-1] if lanes is None else int(lanes)
        self.lane_bits = np.zeros(4, dtype=int)
        for bit, mu in enumerate(divisible[: possible.index(self.lanes)]):
            self.lane_bits[mu] = 2**bit
        self.sides = np.array(shape) // np.where(self.lane_bits, 2, 1)
        self.blocks = _blocks(self.sides, 1 if comm is None else comm.size)
        self._sites: dict[int | None, Sites] = {}

    def sites(self, parity: int | None = None) -> Sites:
        """This rank's sites, with x running fastest."""
        if parity is not None and any(side % 2 for side in self.shape):
            raise ValueError(f"even and odd sites need even sides, not {self.shape}. Solve with even_odd=False.")
        if parity not in self._sites:
            block = np.unravel_index(self.rank, tuple(self.blocks))
            spans = [
                np.flatnonzero(np.arange(side) * count // side == mine)
                for side, count, mine in zip(self.sides, self.blocks, block, strict=True)
            ]
            places = np.stack([each.ravel("F") for each in np.meshgrid(*spans, indexing="ij")], axis=-1)
            places = places if parity is None else places[places.sum(axis=1) % 2 == parity]
            on_face = (self.owner(self.neighbours(places)) != self.rank).any(axis=(1, 2))
            self._sites[parity] = Sites(places[np.argsort(on_face, kind="stable")], int(np.sum(~on_face)))
        return self._sites[parity]

    def neighbours(self, places: Array) -> Array:
        """[site, mu, side, coordinate]"""
        return np.asarray((places[:, None, None] + STEPS) % self.sides)

    def flips(self, places: Array) -> Array:
        """[site, mu, side]: the bit by which the neighbour's lane differs, or 0."""
        wraps = np.stack([places == self.sides - 1, places == 0], axis=-1)
        return np.asarray(wraps * self.lane_bits[:, None])

    def owner(self, places: Array) -> Array:
        return _numbered(places * self.blocks // self.sides, self.blocks)

    def key(self, places: Array) -> Array:
        """A number for each site, on which all ranks agree. Those of one owner are adjacent."""
        return np.asarray(self.owner(places) * math.prod(self.sides) + _numbered(places, self.sides))

    def in_lattice(self, sites: Sites) -> Array:
        """[site, lane, coordinate] in the whole lattice."""
        in_upper_half = (np.arange(self.lanes)[:, None] & self.lane_bits) > 0
        return np.asarray(sites.places[:, None] + in_upper_half * self.sides)

    def pack(self, spinor: Array, parity: int | None, dtype: DTypeLike) -> Array:
        """This rank's field, from `spinor[x, y, z, t, s, spin, colour]`."""
        return self.as_reals(at(spinor, self.in_lattice(self.sites(parity))), dtype)

    def as_reals(self, values: Array, dtype: DTypeLike) -> Array:
        """Complex `values[site, lane, a, ..., z]` as `f[lane, re/im, z, ..., a, site]`."""
        values = np.moveaxis(values, 1, -1).T
        reals = aligned((self.width, 2, *values.shape[1:]), dtype)
        reals[: self.lanes, 0], reals[: self.lanes, 1], reals[self.lanes :] = values.real, values.imag, 0
        return reals

    def unpack(self, fields: dict[int | None, Array]) -> Array:
        """The whole `spinor[x, y, z, t, s, spin, colour]` on every rank, from the fields of some parities."""
        ls = next(iter(fields.values())).shape[4]
        spinor = np.zeros((*self.shape, ls, 4, 3), dtype=complex)
        for parity, field in fields.items():
            values = np.moveaxis((field[: self.lanes, 0] + 1j * field[: self.lanes, 1]).T, -1, 1)
            spinor[tuple(np.moveaxis(self.in_lattice(self.sites(parity)), -1, 0))] = values
        return global_sum(spinor, self.comm)


def at(array: Array, places: Array) -> Array:
    """The entries of a lattice's array at rows of (x, y, z, t)."""
    return np.asarray(array[tuple(np.moveaxis(places, -1, 0))])


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An empty array in Fortran order, in which no vector of lanes straddles two cache lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape, order="F")


def _numbered(places: Array, sides: Array) -> Array:
    return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), tuple(sides)))


def _blocks(sides: Array, ranks: int) -> Array:
    """The count of blocks along each side that cuts the fewest links, of those with the smallest largest block."""
    divisors = [n for n in range(1, ranks + 1) if ranks % n == 0]
    triples = ((x, y, z) for x in divisors for y in divisors for z in divisors if ranks % (x * y * z) == 0)
    grids = [np.array([*each, ranks // math.prod(each)]) for each in triples]
    fitting = [grid for grid in grids if (grid <= sides).all()]
    if not fitting:
        raise ValueError(
            f"{ranks} ranks cannot share sub-lattices of {tuple(sides.tolist())}. "
            "Use other ranks, fewer lanes or a larger lattice."
        )
    return min(fitting, key=lambda grid: (math.prod(-(-sides // grid)), np.sum((grid > 1) * grid / sides)))
