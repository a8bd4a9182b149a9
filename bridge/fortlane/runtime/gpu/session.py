"""A library's use of its device: every call from Python passes through here, and so does every loop that it runs."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from fortlane.abi.description import Callee, Datum
from fortlane.abi.gpu_description import Touches, read_image
from fortlane.abi.kinds import STORAGE
from fortlane.abi.layouts import LaunchRequest, LaunchStep, Request, Way
from fortlane.errors import BackendError
from fortlane.runtime.access import arrays_in, resident_devices
from fortlane.runtime.calls.arguments import CallArgument
from fortlane.runtime.calls.caller import Caller
from fortlane.runtime.calls.dispatch import Offload
from fortlane.runtime.calls.load import Load
from fortlane.runtime.data.records import Record, Records, Types
from fortlane.runtime.frames import Frame
from fortlane.runtime.gpu import devices
from fortlane.runtime.gpu.call_memory import ArgumentMemory, DeviceArgument, GpuCall
from fortlane.runtime.gpu.launches import LoopKernels
from fortlane.runtime.gpu.loops import LoopRun
from fortlane.runtime.gpu.mirrors import DeviceCopy, Mirror, Mirrors, Transfers
from fortlane.runtime.gpu.read_only import ReadOnlyArrays
from fortlane.runtime.gpu.repeats import RepeatedCall, RepeatedLaunch
from fortlane.runtime.gpu.work_split import check_shareable
from fortlane.runtime.host.extension import set_in_all
from fortlane.runtime.library.options import Options
from fortlane.runtime.memory import Array, extent_of, root_of
from fortlane.runtime.particles.container import Particles
from fortlane.runtime.particles.storage import Storage

BLANK_BYTES = 1 << 16
EVERYTHING = Touches(everything=True)


class GpuSession:
    """The device of one `load`, with the memory that it holds. Its methods expect the library's lock to be held."""

    def __init__(self, load: Load, offload: Offload) -> None:
        self.load, self.offload, self.device = load, offload, devices.open_device()
        self.library = library = load.library
        folder = library.find_image(self.device.capability)
        self.image = read_image(folder)
        self._kernel = self.device.load(folder)
        self._blank = self.device.allocate(BLANK_BYTES)
        self.device.zero(self._blank.ptr, BLANK_BYTES)
        self.mirrors = Mirrors(Transfers(load.profiler, self.device))
        self._programs: dict[int, LoopKernels] = {}
        self._calls: list[GpuCall] = []
        self._shared: LoopRun | None = None
        self._repeated_calls: dict[tuple[Caller, Options], RepeatedCall] = {}
        self._repeated_launches: dict[int, RepeatedLaunch] = {}
        self._has_placed = False
        self._read_only, self.is_watching = ReadOnlyArrays(), False
        self._level = ctypes.CFUNCTYPE(ctypes.c_int)(library.symbol("omp_get_level"))
        library.handlers |= {Request.LAUNCH: self._serve, Request.END_RESIDENCE: lambda *_: self.end_residence()}

    def check(self, callee: Callee, options: Options) -> None:
        """Raise BackendError if one of the loops of `callee` cannot run on the GPU with `options`."""
        entry = self.image.entries.get(callee.name)
        for loop in (self.image.loops[number] for number in (entry.loops if entry else ())):
            if loop.problem:
                raise loop.problem.refusal()
            if options.share not in (None, 1):
                check_shareable(loop)

    def call(self, callee: Callee, options: Options, caller: Caller, given: dict[int, Any], settings: int) -> Any:
        """Make a call as `caller.call` does, and move the data that its host code and its loops need."""
        repeated = self._repeated_calls.get((caller, options))
        is_alike = repeated and repeated.version == self.mirrors.version and not self._calls
        if repeated and is_alike and self.load.profiler.profile is None and (frame := repeated.frame_for(given)):
            return self._repeat(repeated.call, caller, frame, settings)
        entry = self.image.entries.get(callee.name) if callee.entry else None
        offloads = options.backend == "cuda" and not callee.serial and not self._level()
        if offloads:
            self.check(callee, options)
        touches = EVERYTHING if entry is None else entry.serial if offloads else entry.whole
        call = GpuCall(
            entry, touches, options, list(given.values()), self.offload.depth > 0 and not self._calls, self.load.kept
        )
        foreign: list[DeviceArgument] = []
        _pinned = self.mirrors.pin()
        for slot, value in given.items():
            if isinstance(value, np.ndarray) and caller.routine.slots[slot].written:
                self._read_only.inherit(value)
        self._read_only.open()
        self._calls.append(call)
        try:
            self.mirrors.evict(lambda mirror: any(user() is None for user in mirror.users))
            admitted = {n: self._admit(call, caller, n, value, foreign, offloads) for n, value in given.items()}
            result = caller.call(admitted, settings, session=self)
            if call.touches.everything:  # it may have freed an object that another call was given
                self._forget()
            elif offloads and call.keeps_data and RepeatedCall.is_possible(call, given, len(caller.routine.slots)):
                self._repeated_calls[caller, options] = RepeatedCall(call, given, self.mirrors.version)
            return result
        finally:
            self._calls.pop()
            self._leave(call, foreign)

    def _repeat(self, call: GpuCall, caller: Caller, frame: Frame, settings: int) -> None:
        self._calls.append(call)
        self._has_placed = False
        try:
            self.library.call(caller.shim, frame.address, settings)
        finally:
            self._calls.pop()
            if self._has_placed:
                self._read_only.open()
                self._close()
                self._leave(call, [])

    def _forget(self) -> None:
        self._repeated_calls.clear()
        self._repeated_launches.clear()

    def _admit(
        self, call: GpuCall, caller: Caller, slot: int, value: Any, foreign: list[DeviceArgument], offloads: bool
    ) -> Any:
        datum = caller.routine.slots[slot]
        if isinstance(value, Particles):
            if offloads and datum.base == "particles" and value._storage.layout.name == datum.type:
                call.container = value._storage
            return value
        if isinstance(value, Record):  # an array of which it is an element comes back, and its own arrays stay
            start, size = value._address, value._type.bytes.itemsize
            self.mirrors.evict(lambda mirror: mirror.element >= size and mirror.overlaps(start, size))
            return value
        if (
            datum.rank
            and not isinstance(value, np.ndarray)
            and (interface := getattr(value, "__cuda_array_interface__", None))
        ):
            made = DeviceArgument(value, interface, caller.labels[slot], datum.written)
            if made.mirror.size and (place := self.device.why_out_of_reach(made.address)):
                raise ValueError(f"{made.label} is {place}. Copy it to the GPU of this load.")
            for other in foreign:
                made.check_disjoint(other)
            if datum.kept or datum.dynamic:
                raise TypeError(f"{made.label} is a pointer or allocatable, so it cannot be an array on the device.")
            if made.has_own_stream:
                self.device.synchronize()
            foreign.append(made)
            self.mirrors += [made.mirror] * bool(made.mirror.size)
            value = made.stand_in
        for array in arrays_in(value) if self.mirrors else ():
            if not isinstance(value, np.ndarray | Records) or not _is_taken_as_it_is(array, datum, self.load.types):
                self.mirrors.evict_range(*extent_of(array))
        return value

    def holds(self, storage: Storage) -> bool:
        """Return whether the call in progress takes `storage` on the device."""
        return bool(self._calls) and self._calls[-1].container is storage

    def enter(self, arguments: Mapping[int, CallArgument], stack: ExitStack) -> None:
        """Take back what host code may touch of `arguments`. `stack` ends before converted copies go back."""
        call, address = self._calls[-1], self.library.address
        call.arguments, call.spans = arguments, []
        for argument in arguments.values():
            if (stored := argument.stored) is not None and (argument.datum.rank or argument.datum.type):
                start, is_touched = address(stored), argument.datum.name in call.touches.dummies
                own = next((value for value in call.values if call.keeps_data and _can_stay(value, start)), None)
                array, is_fortrans = own if isinstance(own, np.ndarray) else None, not root_of(stored).flags.owndata
                is_touched |= argument.datum.kept
                call.spans.append(ArgumentMemory(start, stored.nbytes, is_touched, own is not None, is_fortrans, array))
        self.mirrors.evict(call.reaches)
        stack.callback(self._close)

    def _close(self) -> None:
        """Take back what cannot outlast the call. After a `stop` on the CPU, first collect the device's share."""
        try:
            self._finish_shared()
        finally:
            self.mirrors.evict(lambda mirror: not mirror.lasting and not mirror.is_foreign)

    def _leave(self, call: GpuCall, foreign: list[DeviceArgument]) -> None:
        for argument in foreign:
            if argument.mirror in self.mirrors:
                self.mirrors.remove(argument.mirror)
            elif argument.written and argument.mirror.size:
                self.mirrors.link.upload(argument.address, argument.mirror.start, argument.mirror.size)
        if self.load.profiler.profile is not None or any(argument.has_own_stream for argument in foreign):
            self.device.synchronize()
        if (storage := call.container) and isinstance(storage.replica, DeviceCopy):
            if self._calls:  # the caller may be working on its host memory
                storage.host_memory()
            else:
                storage.set_replica(storage.replica, False)
        if self.mirrors or self._repeated_calls or self.is_watching:
            self._guard(call.values)

    def _guard(self, values: list[object]) -> None:
        """Make resident arrays read-only, and keep calls from bypassing this session while there are any."""
        if not self._calls:
            self.mirrors.poison_stale()
            self._read_only.close(values, self.mirrors)
        must_watch = bool(self.mirrors or self._repeated_calls)
        if must_watch != self.is_watching:
            (resident_devices.append if must_watch else resident_devices.remove)(self)
            set_in_all("any_resident", bool(resident_devices))
        self.is_watching = self.library.flags.resident = must_watch

    def release_array(self, array: Array, writes: bool) -> None:
        """Give `array` to the host, with its whole base if that `writes`. Lock the library only if there is work."""
        root = root_of(array)
        start, size = extent_of(root if writes and root.flags.owndata else array)
        if any(mirror.overlaps(start, size) for mirror in self.mirrors[:]):
            with self.library:
                if writes:
                    self._read_only.inherit(array)
                self._take_back(lambda mirror: mirror.overlaps(start, size))

    def release_fortran_memory(self) -> None:
        """Give the host all that may be one of Fortran's variables."""
        self._forget()
        self._take_back(lambda mirror: bool(mirror.variables))

    def end_residence(self) -> None:
        self._forget()
        self._take_back(lambda mirror: mirror.lasting)

    def _take_back(self, is_chosen: Callable[[Mirror], bool]) -> None:
        self._read_only.open()
        try:
            self.mirrors.evict(is_chosen)
        finally:
            self._guard([])

    def _serve(self, number: int, address: int) -> None:
        request = LaunchRequest.from_address(address)
        if not self._calls:
            raise BackendError("a loop asked for the GPU outside a call from Python.", remedy='Use backend="auto".')
        call, repeated = self._calls[-1], self._repeated_launches.get(request.loop)
        if repeated and not request.stage and repeated.started(call, request, self.mirrors.version):
            return
        self._has_placed, _pinned = True, self.mirrors.pin()
        if request.stage == LaunchStep.FINISH:
            self._finish_shared()
            return
        if request.stage == LaunchStep.START:
            request.way = self._launch(self._program(request.loop), call, request)
        if request.stage == LaunchStep.SERIAL or request.way != Way.CUDA:
            call.touches = EVERYTHING
            self.mirrors.evict(lambda _: True)
            if call.container:
                call.container.host_memory()

    def _launch(self, program: LoopKernels, call: GpuCall, request: LaunchRequest) -> int:
        """Start a loop. Return Way.CUDA, or the reason why the original must run it instead."""
        if request.may_exit and "trial" not in program.kernels:
            return Way.UNDO
        run = LoopRun(program, self.mirrors, call, request)
        request.left, self._shared = run.left, run if run.left else None
        if not run.left:
            run.finish()
            if call.keeps_data and run.is_repeatable:
                self._repeated_launches[request.loop] = RepeatedLaunch(run, request, self.mirrors.version)
        return Way.EXIT + run.launch.exit - 1 if run.launch.exit else Way.CUDA

    def _finish_shared(self) -> None:
        run, self._shared = self._shared, None
        if run:
            run.finish()

    def _program(self, number: int) -> LoopKernels:
        if number not in self._programs:
            if not (loop := self.image.loops.get(str(number))):
                raise BackendError("the device code is not that of this library.", remedy="Build and load it again.")
            if loop.problem:
                raise loop.problem.refusal()
            kernels = {name: self._kernel(f"{loop.name}_{name}") for name in loop.kernels}
            self._programs[number] = LoopKernels(loop, kernels, self._blank.ptr)
        return self._programs[number]


def _is_taken_as_it_is(array: np.ndarray[Any, Any], datum: Datum, types: Types) -> bool:
    """Return whether Fortran gets the array itself. Otherwise it is read on the host, to be converted."""
    if datum.dynamic or not datum.rank or not (array.flags.f_contiguous and array.flags.aligned):
        return False
    if datum.type:
        return not array.dtype.names or bool(array.dtype == types[datum.type].dtype)
    return datum.base in ("integer", "real", "complex") and array.dtype == STORAGE[datum.base, datum.kind]


def _can_stay(value: object, start: int) -> bool:
    """Return whether the memory at `start` is this value's, and is guarded by its accessors or by NumPy's flag."""
    if isinstance(value, Records):
        return value.raw.ctypes.data == start
    return isinstance(value, np.ndarray) and value.ctypes.data == start and root_of(value).flags.owndata
