"""In a resident time loop, a call is much like the one before. What was worked out for that one is used again.

Fortran still runs its own code and checks. Only the conversion of arguments and the placing of data are skipped.
"""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from fortlane.abi.layouts import LAUNCH_HEADER, LaunchRequest
from fortlane.runtime.frames import SLOT_BYTES, Frame
from fortlane.runtime.gpu.call_memory import GpuCall
from fortlane.runtime.gpu.launches import VIEW_WORDS
from fortlane.runtime.gpu.loops import LoopRun
from fortlane.runtime.gpu.mirrors import host_bytes

CALL = LAUNCH_HEADER.index("call")
SEED = LAUNCH_HEADER.index("seed")


class RepeatedCall:
    """The frame of a call, which fits another with the same objects and integers. Reals of kind 8 may differ."""

    def __init__(self, call: GpuCall, given: dict[int, Any], version: int) -> None:
        arguments = call.arguments
        self.call, self.given, self.version = call, given, version
        self._memory = call.container and call.container.buffer  # another one once its length has changed
        self._reals = {
            slot: argument.stored
            for slot, argument in arguments.items()
            if argument.stored is not None and type(given.get(slot)) is float and argument.stored.dtype == np.float64
        }
        self._frame = Frame.of([arguments[slot].slot for slot in range(len(arguments))])
        self._slots = ctypes.string_at(self._frame.address, SLOT_BYTES * len(arguments))

    @staticmethod
    def is_possible(call: GpuCall, given: dict[int, Any], slots: int) -> bool:
        """Return whether `call` returns nothing, and has copied nothing that its caller can change."""
        for slot, argument in call.arguments.items():
            datum, value = argument.datum, given.get(slot)
            if datum.returned or datum.handed_over or datum.dynamic or datum.kept or argument.copy_back:
                return False
            if datum.base == "particles":
                is_steady = call.container is not None
            elif datum.rank:
                span = call.span_at(argument.slot.address)
                is_steady = span is not None and span.is_direct and not span.is_touched
            else:
                is_steady = type(value) in (int, float, bool, type(None)) or hasattr(value, "_members")
            if not is_steady:
                return False
        return len(call.arguments) == slots and not call.touches.everything

    def frame_for(self, given: dict[int, Any]) -> Frame | None:
        before, reals = self.given, self._reals
        if len(given) != len(before) or (self.call.container and self.call.container.buffer is not self._memory):
            return None
        for slot, value in given.items():
            old = before.get(slot, self)
            if slot in reals and type(value) is float:
                reals[slot][()] = value
            elif value is not old and not (type(value) is type(old) is int and value == old):
                return None
        ctypes.memmove(self._frame.address, self._slots, len(self._slots))  # a shim may have changed the extents
        return self._frame


class RepeatedLaunch:
    """One kernel that needed no memory of its own and no transfer. It fits a request with the same views."""

    def __init__(self, run: LoopRun, request: LaunchRequest, version: int) -> None:
        launch = run.launch
        self.version, self._call, self._writes = version, run.call, run.writes_container
        self._holder = run.call.container.replica if run.call.container else None
        self._view_bytes = 8 * VIEW_WORDS * run.loop.views
        self._key = self._key_of(request)
        self._kernel, self._blocks, self._words = launch.program.kernels["run"], launch.blocks, launch.words
        values = run.values or [(0, self._words.ctypes.data, 1)]
        # One gather fetches every value, wherever in the address space it lies.
        sources = np.array([start + n for _, start, size in values for n in range(size)])
        self._places = np.array([place + n for place, _, size in values for n in range(size)])
        lowest = int(sources.min())
        self._memory, self._sources = host_bytes(lowest, int(sources.max()) - lowest + 1), sources - lowest
        self._bytes = self._words.view(np.uint8)

    def _key_of(self, request: LaunchRequest) -> tuple[object, ...]:
        views = ctypes.string_at(request.views, self._view_bytes)
        return views, request.first, request.last, request.step, request.cost, request.may_exit

    def started(self, call: GpuCall, request: LaunchRequest, version: int) -> bool:
        storage = call.container
        if call is not self._call or version != self.version or self._key_of(request) != self._key:
            return False
        if storage:
            if storage.replica is not self._holder or not self._holder:
                return False
            storage.set_replica(self._holder, self._writes, lazily=True)
        self._bytes[self._places] = self._memory[self._sources]
        self._words[SEED], self._words[CALL] = request.seed, request.call
        self._kernel(self._blocks, 0, self._words)
        return True
