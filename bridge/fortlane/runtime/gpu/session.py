"""A library's use of its device: every call from Python passes through here, and so does every loop that it runs."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack
from typing import Any
from weakref import ref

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
from fortlane.runtime.gpu import devices
from fortlane.runtime.gpu.call_memory import ArgumentMemory, DeviceArgument, GpuCall
from fortlane.runtime.gpu.call_plans import CallPlan, key_of
from fortlane.runtime.gpu.launches import LoopKernels
from fortlane.runtime.gpu.loops import ON_GPU, LoopPlan
from fortlane.runtime.gpu.mirrors import DeviceCopy, Mirror, Mirrors, Transfers
from fortlane.runtime.gpu.read_only import ReadOnlyArrays
from fortlane.runtime.gpu.work_split import check_shareable
from fortlane.runtime.host.extension import set_in_all
from fortlane.runtime.library.failures import ArgumentMismatch
from fortlane.runtime.library.options import Options
from fortlane.runtime.memory import Array, extent_of, root_of
from fortlane.runtime.particles.container import Particles
from fortlane.runtime.particles.storage import Storage

BLANK_BYTES, MOST_PLANS = 1 << 16, 128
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
        self._calls: list[CallPlan] = []  # those in progress
        self._shared: LoopPlan | None = None
        self._plans: dict[Hashable, CallPlan] = {}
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
        key, mirrors = (caller, id(options), not self.offload.depth, key_of(given)), self.mirrors
        plan = self._plans.get(key)
        is_plain = not self._calls and self.load.profiler.profile is None
        if not (plan and is_plain and plan.version == mirrors.version and (frame := plan.frame_for(given))):
            return self._first_call(callee, options, caller, given, settings, key)
        call = plan.call
        call.values, self._has_placed = [*given.values()], False
        try:
            self._calls.append(plan)
            for argument in call.foreign:
                argument.mirror.is_newer = True
                self._take_foreign(argument)
            self.library.call(caller.shim, frame, settings)
            return plan.results(caller)
        except ArgumentMismatch:
            pass  # nothing has run, and the long way words the complaint
        finally:
            self._calls.pop()
            if self._has_placed:
                self._read_only.open()
                try:
                    self._close()
                finally:
                    self._leave(plan)
            else:
                self._give_back(call)
        return self._first_call(callee, options, caller, given, settings, key)

    def _first_call(
        self, callee: Callee, options: Options, caller: Caller, given: dict[int, Any], settings: int, key: Hashable
    ) -> Any:
        """Make a call that has no plan, and keep its plan if that can serve again."""
        entry = self.image.entries.get(callee.name) if callee.entry else None
        offloads = options.backend == "cuda" and not callee.serial and not self._level()
        if offloads:
            self.check(callee, options)
        touches = EVERYTHING if entry is None else entry.serial if offloads else entry.whole
        keeps_data = self.offload.depth > 0 and not self._calls
        call = GpuCall(entry, touches, options, [*given.values()], keeps_data, self.load.kept)
        plan, _pinned = CallPlan(call), self.mirrors.pin()
        for slot, value in given.items():
            if isinstance(value, np.ndarray) and caller.routine.slots[slot].written:
                self._read_only.inherit(value)
        self._read_only.open()
        self._calls.append(plan)
        try:
            self.mirrors.evict(lambda mirror: any(user() is None for user in mirror.users))
            admitted = {slot: self._admit(call, caller, slot, value, offloads) for slot, value in given.items()}
            result = caller.call(admitted, settings, session=self)
            if offloads and len(self._calls) == 1 and plan.keep(caller, given, lambda _: self._plans.pop(key, None)):
                self._plans[key] = plan
            return result
        finally:
            self._calls.pop()
            self._leave(plan)

    def _admit(self, call: GpuCall, caller: Caller, slot: int, value: Any, offloads: bool) -> Any:
        datum = caller.routine.slots[slot]
        if isinstance(value, Particles):
            if offloads and datum.base == "particles" and value._storage.layout.name == datum.type:
                call.container = value._storage
            return value
        if isinstance(value, Record):  # an array of which it is an element comes back, and its own arrays stay
            start, size = value._address, value._type.bytes.itemsize
            self.mirrors.evict(lambda mirror: mirror.element >= size and mirror.overlaps(start, size))
            return value
        may_be_foreign = datum.rank and not isinstance(value, np.ndarray)
        if may_be_foreign and (interface := getattr(value, "__cuda_array_interface__", None)):
            made = DeviceArgument(value, interface, caller.labels[slot], datum.written)
            if made.mirror.size and (place := self.device.why_out_of_reach(made.address)):
                raise ValueError(f"{made.label} is {place}. Copy it to the GPU of this load.")
            for other in call.foreign:
                made.check_disjoint(other)
            if datum.kept or datum.dynamic:
                raise TypeError(f"{made.label} is a pointer or allocatable, so it cannot be an array on the device.")
            call.foreign.append(made)
            self._take_foreign(made)
            value = made.stand_in
        for array in arrays_in(value) if self.mirrors else ():
            if not isinstance(value, np.ndarray | Records) or not _is_taken_as_it_is(array, datum, self.load.types):
                self.mirrors.evict_range(*extent_of(array))
        return value

    def _take_foreign(self, argument: DeviceArgument) -> None:
        if argument.has_own_stream:
            self.device.synchronize()
        if argument.mirror.size:
            self.mirrors.append(argument.mirror)

    def holds(self, storage: Storage) -> bool:
        """Return whether the call in progress takes `storage` on the device."""
        return bool(self._calls) and self._calls[-1].call.container is storage

    def enter(self, arguments: Mapping[int, CallArgument], stack: ExitStack) -> None:
        """Take back what host code may touch of `arguments`. `stack` ends before converted copies go back."""
        call, address = self._calls[-1].call, self.library.address
        call.arguments, call.spans = arguments, []
        for argument in arguments.values():
            if (stored := argument.stored) is not None and (argument.datum.rank or argument.datum.type):
                start, is_touched = address(stored), argument.datum.name in call.touches.dummies
                own = next((value for value in call.values if call.keeps_data and _can_stay(value, start)), None)
                array = ref(own) if isinstance(own, np.ndarray) else None
                is_fortrans = not root_of(stored).flags.owndata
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

    def _give_back(self, call: GpuCall) -> None:
        """End the call's use of its device arrays and of its container."""
        for argument in call.foreign:
            if argument.mirror in self.mirrors:
                self.mirrors.remove(argument.mirror)
            elif argument.written and argument.mirror.size:
                self.mirrors.link.upload(argument.address, argument.mirror.start, argument.mirror.size)
            if argument.has_own_stream:
                self.device.synchronize()
        storage, call.container, call.values = call.container, None, []
        if storage and isinstance(storage.replica, DeviceCopy):
            if self._calls:  # the caller may be working on its host memory
                storage.host_memory()
            else:
                storage.set_replica(storage.replica, False)

    def _leave(self, plan: CallPlan) -> None:
        """End a call that may have moved data, and drop the plans that this has outdated."""
        call, values, mirrors = plan.call, plan.call.values, self.mirrors
        self._give_back(call)
        if self.load.profiler.profile is not None:
            self.device.synchronize()
        if call.touches.everything or len(self._plans) > MOST_PLANS:  # it may have freed an object of another call's
            self._plans.clear()
        if mirrors or self._plans or self.is_watching:
            self._guard(values)
        if not self._calls:
            plan.version, mirrors.passing = mirrors.version, 0
            plan.loops = {place: loop for place, loop in plan.loops.items() if loop.is_current}
            for key, kept in self._plans.copy().items():  # the end of an argument may remove one at any time
                if kept.version != mirrors.version:
                    self._plans.pop(key, None)

    def _guard(self, values: list[object]) -> None:
        """Make resident arrays read-only, and keep calls from bypassing this session while there are any."""
        if not self._calls:
            self.mirrors.watch()
            self._read_only.close(values, self.mirrors)
        must_watch = bool(self.mirrors or (self._plans and self.offload.depth))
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
        self._take_back(lambda mirror: bool(mirror.variables))

    def end_residence(self) -> None:
        self._take_back(lambda mirror: mirror.lasting)

    def _take_back(self, is_chosen: Callable[[Mirror], bool]) -> None:
        self._plans.clear()
        self._read_only.open()
        try:
            self.mirrors.evict(is_chosen)
        finally:
            self._guard([])

    def _serve(self, number: int, address: int) -> None:
        if not self._calls:
            raise BackendError("a loop asked for the GPU outside a call from Python.", remedy='Use backend="auto".')
        plan = self._calls[-1]
        call, loop = plan.call, plan.loops.get((number, address))
        if is_new := not loop or not loop.fits(call):
            self._has_placed, _pinned = True, self.mirrors.pin()
            plan.loops.pop((number, address), None)
            loop = self._plan_loop(call, number, LaunchRequest.from_address(address))
        if loop:
            loop.start()
            if loop.left:
                self._shared, LaunchRequest.from_address(address).left = loop, loop.left
            elif (way := loop.finish()) != ON_GPU:
                self._leave_to_host(call, LaunchRequest.from_address(address), way)
            elif is_new and loop.is_worth_keeping:
                plan.loops[number, address] = loop

    def _plan_loop(self, call: GpuCall, number: int, request: LaunchRequest) -> LoopPlan | None:
        """Return the plan for a request, or None if it needs no launch."""
        if request.stage == LaunchStep.FINISH:
            self._finish_shared()
        elif request.stage == LaunchStep.SERIAL or (request.may_exit and "trial" not in self._program(number).kernels):
            self._leave_to_host(call, request, Way.UNDO)
        else:
            return LoopPlan(self._program(number), self.mirrors, call, request)
        return None

    def _leave_to_host(self, call: GpuCall, request: LaunchRequest, way: int) -> None:
        """Bring all data back, for the original to run the loop."""
        self._has_placed, call.touches, request.way = True, EVERYTHING, way
        self.mirrors.evict(lambda _: True)
        if call.container:
            call.container.host_memory()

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
