"""A library's use of its device: every call from Python passes through here, and so does every loop that it runs."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np
from numpy.lib.array_utils import byte_bounds

from fortlane.errors import BackendError
from fortlane.runtime.cuda import devices
from fortlane.runtime.cuda.calls import Call, Span
from fortlane.runtime.cuda.containers import DeviceCopy
from fortlane.runtime.cuda.description import Image, Touches
from fortlane.runtime.cuda.foreign import Foreign
from fortlane.runtime.cuda.launches import Program
from fortlane.runtime.cuda.locks import Locks
from fortlane.runtime.cuda.loops import Run
from fortlane.runtime.cuda.regions import Link, Regions
from fortlane.runtime.cuda.repeats import RepeatedCall, RepeatedLaunch
from fortlane.runtime.cuda.requests import LAUNCH, RECLAIM, Packer, Phase, Request
from fortlane.runtime.cuda.sharing import check_shareable
from fortlane.runtime.description import Callee, Datum
from fortlane.runtime.frames import Frame
from fortlane.runtime.library import Library
from fortlane.runtime.options import Options
from fortlane.runtime.particles import Particles
from fortlane.runtime.residence import Residence

if TYPE_CHECKING:
    from fortlane.runtime.arguments import Argument
    from fortlane.runtime.calls import Caller

BLANK_BYTES = 1 << 16
EVERYTHING = Touches(everything=True)


class Session:
    """Its methods expect the library's lock to be held."""

    def __init__(self, library: Library) -> None:
        self.library, self.device = library, devices.open_device()
        folder = library.find_image(self.device.capability)
        self.image = Image.read(folder)
        self._kernel = self.device.load(folder)
        self._blank = self.device.allocate(BLANK_BYTES)
        self.device.zero(self._blank.ptr, BLANK_BYTES)
        self.regions = Regions(Link(library, self.device))
        self._programs: dict[int, tuple[Program, Packer]] = {}
        self._calls: list[Call] = []
        self._shared: Run | None = None
        self._repeated_calls: dict[tuple[Caller, Options], RepeatedCall] = {}
        self._repeated_launches: dict[int, RepeatedLaunch] = {}
        self._has_placed = False
        self._locks, self._lagging, self.is_watching = Locks(), WeakSet[Residence](), False
        self._level = ctypes.CFUNCTYPE(ctypes.c_int)(library.host.symbol("omp_get_level"))
        self._is_resident = ctypes.c_int.from_address(library.host.symbol("fortlane_resident"))
        library.callbacks |= {LAUNCH: self._serve, RECLAIM: lambda _: self.end_residence()}

    def check(self, callee: Callee, options: Options) -> None:
        """Raises BackendError if one of its own loops cannot run so."""
        entry = self.image.entries.get(callee.name)
        for loop in (self.image.loops[number] for number in (entry.loops if entry else ())):
            if loop.problem:
                raise loop.problem.refusal()
            if options.share not in (None, 1):
                check_shareable(loop)

    def call(self, callee: Callee, options: Options, caller: Caller, given: dict[int, Any], settings: int) -> Any:
        repeated = self._repeated_calls.get((caller, options))
        is_alike = repeated and repeated.version == self.regions.version and not self._calls
        if repeated and is_alike and self.library.profile is None and (frame := repeated.frame_for(given)):
            return self._repeat(repeated.call, caller, frame, settings)
        entry = self.image.entries.get(callee.name) if callee.entry else None
        offloads = options.backend == "cuda" and not callee.serial and not self._level()
        if offloads:
            self.check(callee, options)
        touches = EVERYTHING if entry is None else entry.serial if offloads else entry.whole
        call = Call(entry, touches, options, list(given.values()), self.library.resident > 0 and not self._calls)
        foreign: list[Foreign] = []
        self._locks.open()
        self._calls.append(call)
        try:
            admitted = {n: self._admit(call, caller, n, value, foreign, offloads) for n, value in given.items()}
            result = caller.call(admitted, settings)
            if call.touches.everything:  # it may have freed an object that another call was given
                self._forget()
            elif offloads and call.lags and RepeatedCall.is_possible(call, given, len(caller.routine.slots)):
                self._repeated_calls[caller, options] = RepeatedCall(call, given, self.regions.version)
            return result
        finally:
            self._calls.pop()
            self._leave(call, foreign)

    def _repeat(self, call: Call, caller: Caller, frame: Frame, settings: int) -> None:
        self._calls.append(call)
        self._has_placed = False
        try:
            self.library.call(caller.shim, frame, settings)
        finally:
            self._calls.pop()
            if self._has_placed:
                self._locks.open()
                self._close()
                self._leave(call, [])

    def _forget(self) -> None:
        self._repeated_calls.clear()
        self._repeated_launches.clear()

    def _admit(self, call: Call, caller: Caller, slot: int, value: Any, foreign: list[Foreign], offloads: bool) -> Any:
        datum = caller.routine.slots[slot]
        if isinstance(value, Particles):
            if offloads and datum.base == "particles" and value.kind.name == datum.type:
                call.container = value.residence
            return value
        if not datum.rank and datum.base != "particles":
            return value
        if (
            datum.rank
            and not isinstance(value, np.ndarray)
            and (interface := getattr(value, "__cuda_array_interface__", None))
        ):
            made = Foreign(value, interface, caller.labels[slot], datum.written)
            for other in foreign:
                made.check_apart(other)
            if datum.kept or datum.dynamic:
                raise TypeError(f"{made.label} is a pointer or allocatable, so it cannot be an array on the device.")
            if made.has_own_stream:
                self.device.synchronize()
            foreign.append(made)
            self.regions += [made.region] * bool(made.region.size)
            value = made.stand_in
        array = getattr(value, "raw", value)
        if self.regions and isinstance(array, np.ndarray) and not _is_taken_as_it_is(array, datum, self.library):
            start, end = byte_bounds(array)
            self.regions.evict_range(start, end - start)
        return value

    def holds(self, residence: Residence) -> bool:
        """Whether the call in progress takes this container on the device."""
        return bool(self._calls) and self._calls[-1].container is residence

    def enter(self, arguments: Mapping[int, Argument], stack: ExitStack) -> None:
        """Fortran is about to get these. `stack` is left before any converted copy goes back to the caller."""
        call, address = self._calls[-1], self.library.host.address
        call.arguments, call.spans = arguments, []
        for each in arguments.values():
            if (stored := each.stored) is not None and (each.datum.rank or each.datum.type):
                start, is_touched = address(stored), each.datum.name in call.touches.dummies
                is_direct = call.lags and any(_is_memory_of(value, start) for value in call.values)
                is_fortrans = not _is_numpys(stored)
                call.spans.append(Span(start, stored.nbytes, is_touched or each.datum.kept, is_direct, is_fortrans))
        self.regions.evict(call.reaches)
        stack.callback(self._close)

    def _close(self) -> None:
        """After a `stop` on the CPU, the device's share of the loop is still to be collected."""
        try:
            self._finish_shared()
        finally:
            self.regions.evict(lambda each: not each.lasting and not each.is_foreign)

    def _leave(self, call: Call, foreign: list[Foreign]) -> None:
        for each in foreign:
            if each.region in self.regions:
                self.regions.remove(each.region)
            elif each.written and each.region.size:
                self.regions.link.upload(each.address, each.region.start, each.region.size)
        if self.library.profile is not None or any(each.has_own_stream for each in foreign):
            self.device.synchronize()
        if (residence := call.container) and isinstance(residence.holder, DeviceCopy):
            if self._calls:  # the caller may be working on its host memory
                residence.home()
            elif call.lags:
                self._lagging.add(residence)
            else:
                residence.settle(residence.holder, False)
        if self.regions or self._repeated_calls or self.is_watching:
            self._guard(call.values)

    def _guard(self, values: list[object]) -> None:
        """While memory is resident, its arrays are read-only, and calls cannot bypass this session."""
        self._locks.close(values, self.regions)
        must_watch = bool(self.regions or self._repeated_calls)
        self.library.watchers.value += must_watch - self.is_watching
        self.is_watching = self._is_resident.value = must_watch

    def reclaim(self, start: int | None = None, size: int = 0) -> None:
        """Python is about to touch this memory, or any of Fortran's."""
        if start is None:
            self._forget()
        self._locks.open()
        try:
            self.regions.evict(lambda each: bool(each.homes) if start is None else each.overlaps(start, size))
        finally:
            self._guard([])

    def end_residence(self) -> None:
        self._forget()
        self._locks.open()
        try:
            self.regions.evict(lambda each: each.lasting)
        finally:
            self._guard([])
            while self._lagging:
                if holder := (residence := self._lagging.pop()).holder:
                    residence.settle(holder, False)

    def _serve(self, address: int) -> None:
        request = Request.from_address(address)
        if not self._calls:
            raise BackendError("a loop asked for the GPU outside a call from Python.", remedy='Use backend="auto".')
        call, repeated = self._calls[-1], self._repeated_launches.get(request.loop)
        if repeated and not request.phase and repeated.started(call, request, self.regions.version):
            return
        self._has_placed = True
        if request.phase == Phase.FINISH:
            self._finish_shared()
        elif request.phase == Phase.SERIAL:
            call.touches = EVERYTHING
            self.regions.evict(lambda _: True)
            if call.container:
                call.container.home()
        else:
            run = Run(*self._program(request.loop), self.regions, call, request)
            request.left, self._shared = run.left, run if run.left else None
            if not run.left:
                run.finish()
                if call.lags and run.is_repeatable:
                    self._repeated_launches[request.loop] = RepeatedLaunch(run, request, self.regions.version)

    def _finish_shared(self) -> None:
        run, self._shared = self._shared, None
        if run:
            run.finish()

    def _program(self, number: int) -> tuple[Program, Packer]:
        if number not in self._programs:
            if not (loop := self.image.loops.get(str(number))):
                raise BackendError("the device code is not that of this library.", remedy="Build and load it again.")
            if loop.problem:
                raise loop.problem.refusal()
            kernels = {name: self._kernel(f"{loop.name}_{name}") for name in loop.kernels}
            self._programs[number] = Program(loop, kernels, self._blank.ptr), Packer(loop)
        return self._programs[number]


def _is_taken_as_it_is(array: np.ndarray[Any, Any], datum: Datum, library: Library) -> bool:
    """Otherwise it is read on the host, to be converted."""
    if datum.dynamic or not datum.rank or not (array.flags.f_contiguous and array.flags.aligned):
        return False
    if datum.type:
        return not array.dtype.names or bool(array.dtype == library.types[datum.type].dtype)
    letter = {"integer": "i", "real": "f", "complex": "c"}.get(datum.base)
    size = datum.kind * (1 + (letter == "c"))
    return array.dtype.kind == letter and array.itemsize == size and array.dtype.isnative


def _is_numpys(array: np.ndarray[Any, Any]) -> bool:
    return array.flags.owndata or (isinstance(array.base, np.ndarray) and _is_numpys(array.base))


def _is_memory_of(value: object, start: int) -> bool:
    array = getattr(value, "raw", value)
    return isinstance(array, np.ndarray) and array.ctypes.data == start
