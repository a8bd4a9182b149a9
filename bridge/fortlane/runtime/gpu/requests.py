"""The block of words that a GPU kernel takes by value, made from what Fortran hands over."""

from __future__ import annotations

import ctypes

import numpy as np

from fortlane.abi.gpu_description import Loop
from fortlane.abi.layouts import LAUNCH_HEADER, LaunchRequest, View
from fortlane.runtime.memory import Array

VIEW_WORDS = ctypes.sizeof(View) // 8
ADDRESS, COUNT, BYTES, LOWER, UPPER, FLAGS = (
    getattr(View, name).offset // 8 for name in ("address", "count", "bytes", "lower", "upper", "how")
)


class Packer:
    """The recipe by which the block of a launch of `loop` is made from its views."""

    def __init__(self, loop: Loop) -> None:
        self._views = ctypes.c_int64 * (loop.views * VIEW_WORDS)
        self._sources = np.zeros(loop.words, np.intp)
        for operand in loop.operands:
            words = [COUNT, COUNT, FLAGS, *range(LOWER, LOWER + operand.rank), *range(UPPER, UPPER + operand.rank)]
            self._sources[operand.word : operand.value_word] = [operand.view * VIEW_WORDS + word for word in words]
        self._heads = np.array(
            [[operand.view * VIEW_WORDS + n for n in (ADDRESS, COUNT, BYTES)] for operand in loop.operands]
        )

    def pack(self, request: LaunchRequest, skipped: int) -> tuple[Array, list[list[int]]]:
        """Return the block without values, less `skipped` trips, and each operand's address, count and element size."""
        views = np.zeros(1, np.int64)  # for a loop that touches nothing
        if len(self._heads):
            views = np.frombuffer(memoryview(self._views.from_address(request.views)), np.int64)
        words, first = views.take(self._sources), request.first + skipped * request.step
        header = {"first": first, "trips": request.trips - skipped}
        header |= {name: getattr(request, name) for name in ("last", "step", "seed", "call")}
        words[: len(LAUNCH_HEADER)] = [header.get(name, 0) for name in LAUNCH_HEADER]
        return words, views.take(self._heads).tolist() if len(self._heads) else []
