"""`share=`: the GPU runs the last trips of a loop while the CPU runs the first, and then their results are merged."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

from fortlane.abi.gpu_description import Loop, Operand
from fortlane.errors import BackendError, FortranError
from fortlane.runtime.gpu.launches import KernelLaunch, LoopKernels
from fortlane.runtime.gpu.mirrors import Transfers, host_bytes
from fortlane.runtime.tasks.workers import Workers

_MERGES: dict[str, np.ufunc] = {"sum": np.add, "min": np.fmin, "max": np.fmax}
_MERGES |= {"and": np.logical_and, "or": np.logical_or, "iand": np.bitwise_and, "ior": np.bitwise_or}


def check_shareable(loop: Loop) -> None:
    mixed = next((operand.name for operand in loop.operands if operand.operation == "mixed"), None)
    if loop.record or mixed or loop.needs_its_end:
        what = f"accumulates into parts of `{mixed}`" if mixed else "appends to a list or makes updates in order"
        what = "uses a work array of unknown size" if loop.needs_its_end else what
        raise BackendError(
            f"this loop {what}, so it cannot be shared with the CPU.", loop.location, "Leave out `share`."
        )


def trips_left(program: LoopKernels, trips: int, share: float | str) -> int:
    """Return how many of `trips` the CPU gets. Under "auto" each side gets one, so that its rate stays known."""
    if isinstance(share, str):
        return min(max(round(trips * (1 - program.share)), 1), trips - 1)
    return min(round(trips * (1 - share)), trips - 1)


def split(link: Transfers, operand: Operand, host: int, copy: int, size: int) -> Callable[[], None]:
    """Fill the device's own `copy` of an `operand` that both sides write, and return what merges it back."""
    mine = host_bytes(host, size)
    if operand.operation == "sum":
        link.device.zero(copy, size)
    else:
        link.upload(copy, host, size)
    before = None if operand.operation else mine.copy()

    def merge() -> None:
        theirs = link.receive(copy, size)
        if before is None:
            total = mine.view(operand.dtype)
            total[...] = _MERGES[operand.operation](total, theirs.view(operand.dtype))
        else:  # no element belongs to iterations on both sides
            np.copyto(mine, theirs, where=theirs != before)

    return merge


_worker = Workers(1)


class SharedLaunch:
    """A launch that runs from a thread of its own, since sorting and reports wait for the device."""

    def __init__(self, launch: KernelLaunch, trips: int, left: int) -> None:
        self.launch, self.trips, self.left = launch, trips, left
        self._started = time.perf_counter()
        self._running = _worker.submit(self._run)

    def _run(self) -> tuple[FortranError | None, float]:
        failure = self.launch.run()
        self.launch.device.synchronize()
        return failure, time.perf_counter() - self._started

    def wait(self) -> FortranError | None:
        """Wait for the device once the CPU is done, and move the share of "auto" halfway to the measured balance."""
        on_host = self.left / (time.perf_counter() - self._started)
        failure, seconds = self._running.result()
        on_device, program = (self.trips - self.left) / seconds, self.launch.program
        program.share = (program.share + on_device / (on_device + on_host)) / 2
        return failure
