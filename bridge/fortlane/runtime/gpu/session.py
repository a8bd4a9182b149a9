"""A library's use of its device: every call from Python passes through here, and so does every loop that it runs."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from fortlane.abi.description import Callee, Datum
from fortlane.abi.gpu_description import Touches, read_image
from fortlane.abi.layouts import LaunchRequest, LaunchStep, Request
from fortlane.errors import BackendError
from fortlane.runtime.data.records import Record, Records
from fortlane.runtime.frames import Frame
from fortlane.runtime.gpu import devices
from fortlane.runtime.gpu.call_memory import Call, Span
from fortlane.runtime.gpu.containers import DeviceCopy
from fortlane.runtime.gpu.foreign import Foreign
from fortlane.runtime.gpu.launches import Program
from fortlane.runtime.gpu.loops import Run
from fortlane.runtime.gpu.mirrors import Link, Region, Regions
from fortlane.runtime.gpu.read_only import Locks
from fortlane.runtime.gpu.repeats import RepeatedCall, RepeatedLaunch
from fortlane.runtime.gpu.requests import Packer
from fortlane.runtime.gpu.work_split import check_shareable
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.options import Options
from fortlane.runtime.library.registry import arrays_in, set_holding
from fortlane.runtime.memory import Array, extent_of, root_of
from fortlane.runtime.particles.container import Particles
from fortlane.runtime.particles.residence import Residence

if TYPE_CHECKING:
    from fortlane.runtime.calls.arguments import Argument
    from fortlane.runtime.calls.caller import Caller

BLANK_BYTES = 1 << 16
EVERYTHING = Touches(everything=True)


class Session:
    """Its methods expect the library's lock to be held."""

    def __init__(self, library: Library) -> None:
        self.library, self.device = library, devices.open_device()
        folder = library.find_image(self.device.capability)
        self.image = read_image(folder)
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
        self._locks, self.is_watching = Locks(), False
        self._level = ctypes.CFUNCTYPE(ctypes.c_int)(library.symbol("omp_get_level"))
        library.handlers |= {Request.LAUNCH: self._serve, Request.END_RESIDENCE: lambda *_: self.end_residence()}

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
        _pinned = self.regions.pin()
        for slot, value in given.items():
            if isinstance(value, np.ndarray) and caller.routine.slots[slot].written:
                self._locks.inherit(value)
        self._locks.open()
        self._calls.append(call)
        try:
            self.regions.evict(lambda each: any(user() is None for user in each.users))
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
            self.library.call(caller.shim, frame.address, settings)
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
        if isinstance(value, Record):  # an array of which it is an element comes back, and its own arrays stay
            start, size = value._address, value._type.bytes.itemsize
            self.regions.evict(lambda each: each.element >= size and each.overlaps(start, size))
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
        for array in arrays_in(value) if self.regions else ():
            if not isinstance(value, np.ndarray | Records) or not _is_taken_as_it_is(array, datum, self.library):
                self.regions.evict_range(*extent_of(array))
        return value

    def holds(self, residence: Residence) -> bool:
        """Whether the call in progress takes this container on the device."""
        return bool(self._calls) and self._calls[-1].container is residence

    def enter(self, arguments: Mapping[int, Argument], stack: ExitStack) -> None:
        """Fortran is about to get these. `stack` is left before any converted copy goes back to the caller."""
        call, address = self._calls[-1], self.library.address
        call.arguments, call.spans = arguments, []
        for each in arguments.values():
            if (stored := each.stored) is not None and (each.datum.rank or each.datum.type):
                start, is_touched = address(stored), each.datum.name in call.touches.dummies
                own = next((value for value in call.values if call.lags and _can_stay(value, start)), None)
                array, is_fortrans = own if isinstance(own, np.ndarray) else None, not root_of(stored).flags.owndata
                is_touched |= each.datum.kept
                call.spans.append(Span(start, stored.nbytes, is_touched, own is not None, is_fortrans, array))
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
            else:
                residence.settle(residence.holder, False)
        if self.regions or self._repeated_calls or self.is_watching:
            self._guard(call.values)

    def _guard(self, values: list[object]) -> None:
        """While memory is resident, its arrays are read-only, and calls cannot bypass this session."""
        if not self._calls:
            self.regions.spoil_stale()
            self._locks.close(values, self.regions)
        must_watch = bool(self.regions or self._repeated_calls)
        if must_watch != self.is_watching:
            set_holding(self.library, must_watch)
        self.is_watching = self.library.flags.resident = must_watch

    def give_back(self, array: Array, writes: bool) -> None:
        """The host is about to use this array. It takes the library's lock, and only if there is work to do."""
        root = root_of(array)
        start, size = extent_of(root if writes and root.flags.owndata else array)
        if any(each.overlaps(start, size) for each in self.regions[:]):
            with self.library:
                if writes:
                    self._locks.inherit(array)
                self._take_back(lambda each: each.overlaps(start, size))

    def reclaim(self) -> None:
        """Python is about to touch any of Fortran's memory."""
        self._forget()
        self._take_back(lambda each: bool(each.variables))

    def end_residence(self) -> None:
        self._forget()
        self._take_back(lambda each: each.lasting)

    def _take_back(self, is_chosen: Callable[[Region], bool]) -> None:
        self._locks.open()
        try:
            self.regions.evict(is_chosen)
        finally:
            self._guard([])

    def _serve(self, number: int, address: int) -> None:
        request = LaunchRequest.from_address(address)
        if not self._calls:
            raise BackendError("a loop asked for the GPU outside a call from Python.", remedy='Use backend="auto".')
        call, repeated = self._calls[-1], self._repeated_launches.get(request.loop)
        if repeated and not request.stage and repeated.started(call, request, self.regions.version):
            return
        self._has_placed, _pinned = True, self.regions.pin()
        if request.stage == LaunchStep.FINISH:
            self._finish_shared()
        elif request.stage == LaunchStep.SERIAL:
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


def _can_stay(value: object, start: int) -> bool:
    """Whether the memory at `start` is this value's, and is guarded: by its accessors, or by NumPy's flag."""
    if isinstance(value, Records):
        return value.raw.ctypes.data == start
    return isinstance(value, np.ndarray) and value.ctypes.data == start and root_of(value).flags.owndata
