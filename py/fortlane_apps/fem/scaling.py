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
FIT_CORES = 4  # a fit needs three counts above 1


class Scaling(NamedTuple):
    """The best time of a product and the imbalance, for each count of threads, on a machine with `cores`."""

    threads: Sequence[int]
    seconds: Array
    imbalances: list[float]
    cores: int

    @property
    def speedups(self) -> Array:
        return np.asarray(self.seconds[0] / self.seconds)

    @property
    def law(self) -> Scalability | None:
        """The fit through the counts that give each thread a core, as the law assumes, or None if they are too few."""
        fitted = np.asarray(self.threads) <= self.cores
        if fitted.sum() < FIT_CORES:
            return None
        return fit_scalability(np.asarray(self.threads)[fitted], self.speedups[fitted])


def thread_counts(most: int, cores: int) -> list[int]:
    """Return counts from 1 to `most`, and the few that a fit needs as far as there are `cores` for them."""
    spread = np.linspace(1, most, 7).round().astype(int).tolist()
    return sorted({*range(1, min(FIT_CORES, cores) + 1), *spread})


def measure_scaling(
    kernels: fortlane.Kernels, mesh: Mesh, scheme: str, backend: str, threads: Sequence[int], cores: int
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
    return Scaling(threads, seconds, [operator.schedule.imbalance for operator in operators], cores)
