"""Time a scheme's product over thread counts."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import fortlane
from fortlane_apps.fem.mesh import Array, Mesh
from fortlane_apps.fem.operators import Material, Operator
from fortlane_apps.fem.scalability import Scalability, fit_scalability

ROUNDS, CALLS = 4, 4  # the first call of a round also starts the threads


class Scaling(NamedTuple):
    """The best time of a product and the imbalance, for each count of threads."""

    threads: Sequence[int]
    seconds: Array
    imbalances: list[float]

    @property
    def speedups(self) -> Array:
        return np.asarray(self.seconds[0] / self.seconds)

    @property
    def law(self) -> Scalability:
        return fit_scalability(self.threads, self.speedups)


def thread_counts(most: int) -> list[int]:
    """From 1 to `most`, but at least to 4, since a fit needs three counts above 1."""
    return sorted({1, 2, 3, 4, *np.linspace(1, max(most, 4), 7).round().astype(int).tolist()})


def measure_scaling(
    kernels: fortlane.Kernels, mesh: Mesh, scheme: str, backend: str, threads: Sequence[int]
) -> Scaling:
    """Of the elastic product. The counts take turns, so that a slow spell of the machine hits them alike."""
    operators = [Operator(kernels, mesh, scheme, Material(), backend=backend, threads=count) for count in threads]
    seconds = np.full(len(threads), np.inf)
    for _ in range(ROUNDS):
        for number, operator in enumerate(operators):
            for _ in range(CALLS):
                started = time.perf_counter()
                operator(mesh.points)
                seconds[number] = min(seconds[number], time.perf_counter() - started)
    return Scaling(threads, seconds, [operator.schedule.imbalance for operator in operators])
