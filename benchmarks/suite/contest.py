"""One kernel on one input, ready to be raced."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

import fortlane
from harness import Entrant, Peer, race
from suite.agreement import close, same_bits, same_sum
from suite.catalogue import FORTRAN, Array, Kernel
from suite.holders import Holder, InArrays, InContainer, InModule

# Past this many kernels, one build of them all is quicker than a build of each.
FEW = 6
MOST_ROUNDS = 150


def load(kernels: Sequence[Kernel], **settings: Any) -> dict[str, Any]:
    """The library of each kernel. It runs on one thread unless a call asks for more."""
    if len(kernels) > FEW:
        return dict.fromkeys(
            (kernel.name for kernel in kernels), fortlane.load(FORTRAN / "all.h", threads=1, **settings)
        )
    return {kernel.name: fortlane.load(kernel.manifest, threads=1, **settings) for kernel in kernels}


@dataclass(frozen=True)
class Runner(Entrant):
    holder: Holder = field(kw_only=True)


def _twice(runners: Iterable[Runner]) -> list[Runner]:
    """Else only those that share a library with the runner before them would find the caches warm."""
    return [runner for runner in runners for _ in range(2)]


class Contest:
    """Setting a library up again frees its arrays, so a kernel's new contest ends the one before."""

    def __init__(self, kernel: Kernel, exact: Any, count: int, ordered: bool = False) -> None:
        self.kernel, self.exact, self.count = kernel, exact, count
        self.start: dict[str, Array] = {}
        self.module = InModule(exact, kernel, count, self.start)
        self.start |= {name: self.module.read(name).copy("F") for name in f"{kernel.arrays} {kernel.sums}".split()}
        if ordered:
            order = kernel.order(self.start)
            self.start |= {name: np.asfortranarray(self.start[name][..., order]) for name in kernel.arrays.split()}
        self.size = self.start[kernel.arrays].size if kernel.grid else count
        self._holders: dict[int, InModule | InContainer] = {}

    def _holder(self, k: Any) -> InModule | InContainer:
        if id(k) not in self._holders:
            module = self.module if k is self.exact else InModule(k, self.kernel, self.count, self.start)
            container = getattr(k, f"{self.kernel.name}_container", None)
            self._holders[id(k)] = InContainer(container, self.kernel.arrays, module) if container else module
        return self._holders[id(k)]

    def ours(self, label: str, k: Any = None, **settings: Any) -> Runner:
        """`k` is another build than the exact one. `settings` are those of `using`."""
        k = k or self.exact
        holder = self._holder(k)
        run = partial(getattr(k, self.kernel.name).using(**settings), *holder.arguments)
        return Runner(label, run, holder.restore, holder=holder)

    def _peer(self, peer: Peer) -> Runner:
        kernel, inside = self.kernel, f"{self.kernel.module}::"
        peer.call(f"{inside}setup", self.count)
        views = {
            name: peer.variable(inside + name, a.dtype, a.shape, heap=a.ndim > 0) for name, a in self.start.items()
        }
        arguments = (views.get(name, self.count) for name in kernel.arguments.split())
        run, holder = (
            peer.bind(kernel.name if kernel.external else inside + kernel.name, *arguments),
            InArrays(self.start, views),
        )
        return Runner(peer.label, run, holder.restore, holder=holder)

    def peers(self, builds: Iterable[Peer]) -> list[Runner]:
        return [self._peer(peer) for peer in builds]

    def port(self) -> Runner:
        from suite.ports import bind  # numba is slow to import

        holder = InArrays(self.start, {name: value.copy("F") for name, value in self.start.items()})
        return Runner("numba", bind(self.kernel, self.exact, holder.arrays), holder.restore, holder=holder)

    def _results(self, runner: Runner) -> dict[str, Array]:
        runner.reset()
        runner.run()
        return {name: runner.holder.read(name).copy() for name in self.start}

    @cached_property
    def _original(self) -> dict[str, Array]:
        return self._results(self.ours("original", backend="original"))

    def _agrees(self, runner: Runner, arrays: Callable[..., bool], sums: Callable[..., bool]) -> bool:
        tests = dict.fromkeys(self.start, arrays) | dict.fromkeys(self.kernel.sums.split(), sums)
        return all(tests[name](found, self._original[name]) for name, found in self._results(runner).items())

    def is_exact(self, runner: Runner) -> bool:
        return self._agrees(runner, same_bits, same_sum)

    def require_close(self, runners: Iterable[Runner]) -> None:
        """A contender that does other work would make its time meaningless."""
        for runner in runners:
            if not self._agrees(runner, close, close):
                raise SystemExit(f"{self.kernel.name}: the results of {runner.label!r} are not the original's.")

    def nanoseconds(self, runners: Iterable[Runner], rounds: int, cpu: bool = False) -> dict[str, float]:
        """For each particle or cell."""
        return {label: 1e9 * seconds / self.size for label, seconds in race(_twice(runners), rounds, cpu=cpu).items()}

    def seconds(self, runners: Sequence[Runner], budget: float) -> dict[str, float]:
        """Of a call, from as many rounds as fit the budget of seconds."""
        started = time.perf_counter()
        first = race(_twice(runners), 1)
        rest = race(_twice(runners), min(int(budget / (time.perf_counter() - started)), MOST_ROUNDS))
        return {label: min(best, rest.get(label, best)) for label, best in first.items()}
