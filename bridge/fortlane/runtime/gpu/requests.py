"""What Fortran hands over when a loop should run on the device. fortran/runtime/offload.f90 has the same layout."""

from __future__ import annotations

import ctypes
import enum

import numpy as np

from fortlane.abi.gpu_description import HEADER, Loop
from fortlane.runtime.calls.frames import MAX_RANK
from fortlane.runtime.data.memory import Array

LAUNCH, RECLAIM = -1, -2  # callbacks that belong to no procedure
# The words of an `fl_view`.
ADDRESS, COUNT, BYTES, LOWER, UPPER, FLAGS, VIEW_WORDS = 0, 1, 2, 3, 3 + MAX_RANK, 3 + 2 * MAX_RANK, 4 + 2 * MAX_RANK


class Phase(enum.IntEnum):
    START = 0
    SERIAL = 1  # a run-time check has failed, so the original loop runs
    FINISH = 2  # the host has run its share


class Request(ctypes.Structure):
    """The host answers START in `left`, with the trips that it leaves to the CPU. They are the first ones."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in ("phase", "loop", "views", "first", "last", "step", "trips", "cost", "seed", "call", "left")
    )


class Packer:
    """Makes a launch's block from the views of one loop."""

    def __init__(self, loop: Loop) -> None:
        self._views = ctypes.c_int64 * (loop.views * VIEW_WORDS)
        self._sources = np.zeros(loop.words, np.intp)
        for each in loop.operands:
            words = [COUNT, COUNT, FLAGS, *range(LOWER, LOWER + each.rank), *range(UPPER, UPPER + each.rank)]
            self._sources[each.word : each.value_word] = [each.view * VIEW_WORDS + word for word in words]
        self._heads = np.array(
            [[each.view * VIEW_WORDS + n for n in (ADDRESS, COUNT, BYTES)] for each in loop.operands]
        )

    def pack(self, request: Request, skipped: int) -> tuple[Array, list[list[int]]]:
        """The block without its values, and each operand's address, count and element size."""
        views = np.zeros(1, np.int64)  # for a loop that touches nothing
        if len(self._heads):
            views = np.frombuffer(memoryview(self._views.from_address(request.views)), np.int64)
        words, first = views.take(self._sources), request.first + skipped * request.step
        given = first, request.last, request.step, request.trips - skipped, request.seed, request.call
        words[: len(HEADER)] = given + (0,) * (len(HEADER) - len(given))
        return words, views.take(self._heads).tolist() if len(self._heads) else []
