"""The schemes that keep threads from adding to one node at the same time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fortlane_apps.fem.mesh import Array, Mesh

LAYER_SCHEMES = ("bl", "ev", "ev+bal")
SCHEMES = (*LAYER_SCHEMES, "atomic", "replicated")


@dataclass(frozen=True)
class Schedule:
    """`order` lists the elements. Each phase has a range of that list for each thread; only layer schemes have any."""

    order: Array
    phases: list[list[range]]
    threads: int

    @property
    def imbalance(self) -> float:
        """How much longer the busiest threads take than an even share would: 0.1 is 10%."""
        longest = sum(max(map(len, phase)) for phase in self.phases)
        return longest * self.threads / len(self.order) - 1 if self.phases else 0.0


def schedule(mesh: Mesh, scheme: str, threads: int) -> Schedule:
    """Ranges that run together have a whole layer between them, so they are safe at any pace."""
    if scheme not in SCHEMES:
        raise ValueError(f"the scheme {scheme!r} is unknown; it is one of {', '.join(map(repr, SCHEMES))}.")
    if threads < 1:
        raise ValueError(f"threads={threads} is less than 1.")
    if scheme in ("ev", "ev+bal"):
        return _by_parity(mesh.layers, threads, balanced=scheme == "ev+bal")
    order = np.argsort(mesh.layers, kind="stable")
    return Schedule(order, _half_blocks(mesh.layers[order], threads) if scheme == "bl" else [], threads)


def _half_blocks(layers: Array, threads: int) -> list[list[range]]:
    """Equal blocks of the sorted list: first halves, then second halves. Few or thick layers allow fewer blocks."""
    for blocks in range(min(threads, len(layers) // 2), 1, -1):
        cuts = np.arange(2 * blocks + 1) * len(layers) // (2 * blocks)
        if (layers[cuts[2:-1]] - layers[cuts[1:-2] - 1] >= 2).all():
            halves = [range(*pair) for pair in pairwise(cuts.tolist())]
            return [halves[0::2], halves[1::2]]
    return [[range(len(layers))]]


def _by_parity(layers: Array, threads: int, balanced: bool) -> Schedule:
    """Every other layer, then the rest. Threads get equal numbers of layers, or else of elements, largest first."""
    sizes = np.bincount(layers)
    part = np.zeros(len(sizes), np.intp)
    for parity in (0, 1):
        own = np.arange(parity, len(sizes), 2)
        owners = _largest_first(sizes[own], threads) if balanced else np.arange(len(own)) * threads // max(len(own), 1)
        part[own] = parity * threads + owners
    cuts = np.cumsum([0, *np.bincount(part[layers], minlength=2 * threads)])
    parts = [range(*pair) for pair in pairwise(cuts.tolist())]
    return Schedule(np.lexsort((layers, part[layers])), [parts[:threads], parts[threads:]], threads)


def _largest_first(sizes: Array, threads: int) -> Array:
    loads, owners = np.zeros(threads, np.intp), np.zeros(len(sizes), np.intp)
    for layer in np.argsort(-sizes, kind="stable"):
        owners[layer] = loads.argmin()
        loads[owners[layer]] += sizes[layer]
    return owners
