"""The plan of one loop: its variables go to the device, its kernels run, and what must come back does."""

from __future__ import annotations

import ctypes
from functools import partial
from weakref import ref

import numpy as np

from fortlane.abi.gpu_description import Operand
from fortlane.abi.layouts import LAUNCH_HEADER, LaunchRequest, View, Way
from fortlane.errors import BackendError
from fortlane.runtime.data.records import Objects
from fortlane.runtime.gpu.call_memory import GpuCall
from fortlane.runtime.gpu.launches import KernelLaunch, LoopKernels, Step, run_all
from fortlane.runtime.gpu.mirrors import DOUBLE_POISON, SINGLE_POISON, DeviceCopy, Mirror, Mirrors, host_bytes
from fortlane.runtime.gpu.work_split import SharedLaunch, check_shareable, split, trips_left
from fortlane.runtime.memory import has_user_view, overlaps, root_of
from fortlane.runtime.particles.storage import Storage

TABLE_ALIGNMENT = 16  # as the kernels' entries promise
KEPT_BYTES = 1 << 22  # of its own, for a plan that is kept. With more, planning is quick beside the kernels.
ON_GPU = Way.CUDA.value
_STEADY_BYTES = vars(LaunchRequest)["seed"].offset  # the fields from here on may differ between the runs of one plan


class LoopPlan:
    """A loop with its data placed. It can run again while the request, the views and the mirrors stay the same.

    `left` is the number of trips that the CPU must run between `start` and `finish`.
    """

    def __init__(self, program: LoopKernels, mirrors: Mirrors, call: GpuCall, request: LaunchRequest) -> None:
        self.mirrors, self.link, self.loop, self.left = mirrors, mirrors.link, program.loop, 0
        if call.options.share not in (None, 1):
            check_shareable(self.loop)
            self.left = 0 if request.may_exit else trips_left(program, request.trips, call.options.share or 1)
        all_views = (View * self.loop.views).from_address(request.views)
        views = [all_views[operand.view] for operand in self.loop.operands]
        words = program.pack(request, views, self.left)
        groups = call.options.scatter in ("group", "replicated")
        self.launch = KernelLaunch(program, self.link, words, request, groups)
        self._before: list[Step] = []
        self._afterwards: list[Step] = []
        self._held: list[object] = []
        self._container: tuple[ref[DeviceCopy], bool] | None = None  # and whether the loop writes it
        self._share: SharedLaunch | None = None
        self._trips, self._is_reusable = request.trips, call.options.share in (None, 1)
        pairs = zip(self.loop.operands, views, strict=True)
        places = [(operand, view.address, size) for operand, view in pairs if (size := self._size(call, operand, view))]
        # Taking one variable back may take part of another with it, so none has an address until all are settled.
        is_own = call.entry is not None and str(request.loop) in call.entry.loops
        chosen = [self._settle(call, *place, is_own) for place in places]
        values = [(8 * LAUNCH_HEADER.index("seed"), ctypes.addressof(request) + _STEADY_BYTES, 16)]  # and `call`
        for (operand, start, size), variables in zip(places, chosen, strict=True):
            if operand.passing == "value":
                values.append((8 * operand.value_word, start, min(size, (operand.size or 0) * operand.element)))
            elif operand.passing != "bounds":
                self._place(call, operand, start, size, variables)
            if operand.kept:
                self._afterwards.append(partial(self.launch.store_last_values, operand, start))
        # One gather fetches every value, wherever in the address space it lies.
        self._places, sources = np.concatenate([np.add.outer(ends, np.arange(size)) for *ends, size in values], axis=1)
        lowest = int(sources.min())
        self._memory, self._sources = host_bytes(lowest, int(sources.max()) - lowest + 1), sources - lowest
        self._block = words.view(np.uint8)
        self._request = (ctypes.c_char * _STEADY_BYTES).from_buffer(request)
        self._views = (ctypes.c_char * ctypes.sizeof(all_views)).from_buffer(all_views)
        self._first_request, self._first_views = self._request.raw, self._views.raw
        self._state = mirrors.version, mirrors.passing

    @property
    def is_worth_keeping(self) -> bool:
        return self._is_reusable and sum(size for _, size in self.launch.memory.values()) <= KEPT_BYTES

    @property
    def is_current(self) -> bool:
        return self._state == (self.mirrors.version, self.mirrors.passing)

    def fits(self, call: GpuCall) -> bool:
        """Return whether it serves the request that now lies where its own did. If so, mark the container as used."""
        if self._request.raw != self._first_request or self._views.raw != self._first_views or not self.is_current:
            return False
        if self._container and call.container:
            if not (copy := self._container[0]()) or call.container.replica is not copy:
                return False
            call.container.set_replica(copy, self._container[1], lazily=True)
        return True

    def _size(self, call: GpuCall, operand: Operand, view: View) -> int:
        start, count, element = view.address, view.count, view.bytes
        if not count or (operand.passing == "bounds" and not operand.private):
            return 0
        if element != operand.element:
            sizes = f"{element} bytes on the host and {operand.element} on the device"
            cause = f"an element of `{operand.name}` takes {sizes}."
            raise BackendError(cause, self.loop.location, "Remove the flags that pack derived types.")
        if operand.open_ended:
            if not (span := call.span_at(start)):
                if any(argument.start == start for argument in call.spans):
                    self.launch.words[operand.word] = 0
                    return 0
                cause = f"the size of the assumed-size array `{operand.name}` is not known, so it cannot go to the GPU."
                raise BackendError(cause, self.loop.location, "Declare its last extent, or pass it from Python.")
            self.launch.words[operand.word] = count = (span.start + span.size - start) // element
        return count * element

    def _settle(self, call: GpuCall, operand: Operand, start: int, size: int, is_own: bool) -> set[str] | None:
        """Make the host current where it must be. Return the variables that an operand may be, if it can stay."""
        mirrors, writes = self.mirrors, operand.passing == "written"
        if operand.kept or (self.left and (writes or operand.private)):
            mirrors.evict_range(start, size)
            return None
        if operand.passing == "value" or self.left:
            mirrors.fetch(start, size)
        if operand.passing in ("value", "bounds"):
            return None
        variables = call.variables_of(operand, start, size, is_own)
        mirror = mirrors.find(start, size)
        # A device array that host code never touches may be any variable.
        if mirror is None or (variables is None and not mirror.is_foreign):
            mirrors.evict_range(start, size)
        return variables

    def _place(self, call: GpuCall, operand: Operand, start: int, size: int, variables: set[str] | None) -> None:
        launch, link, writes, name = self.launch, self.link, operand.passing == "written", f"data{operand.view + 1}"
        may_stay, variables = variables is not None, variables or set()
        if call.container and start == call.container.buffer.ctypes.data:
            address = self._place_container(call.container, operand, start)
        elif self.left and writes:
            self._afterwards.append(split(link, operand, start, address := launch.reserve(name, size), size))
        elif mirror := self.mirrors.find(start, size) or (may_stay and self._adopt(call, operand, start, size)):
            if writes > mirror.is_newer or not mirror.variables >= variables:
                mirror.variables |= variables
                mirror.is_newer |= writes
                self.mirrors.note_change(mirror)
            address = mirror.address + start - mirror.start
            self._held.append(mirror.keep)
        else:
            self._before.append(partial(link.upload, address := launch.reserve(name, size), start, size))
            self._afterwards += [partial(link.download, start, address, size)] * writes
        if writes:
            launch.written.append((address, size))
        elif address % TABLE_ALIGNMENT:
            self._before.append(partial(link.device.copy, aligned := launch.reserve(name, size), address, size))
            address = aligned
        launch.point(name, address)

    def _adopt(self, call: GpuCall, operand: Operand, start: int, size: int) -> Mirror | None:
        """Send an operand to the device as a new mirror. Return None if it overlaps one that this loop reads."""
        if any(mirror.overlaps(start, size) for mirror in self.mirrors):
            return None
        span, copy = call.span_at(start), self.link.send(start, size)
        array = span.array() if span and span.array else None
        objects = [value for value in call.values if isinstance(value, Objects)] if array is None else []
        mirror = Mirror(operand.name, start, size, copy.ptr, (copy, [owner._block for owner in objects]))
        mirror.element = operand.element
        mirror.users = [ref(owner) for owner in objects if owner._block and owner._block.destroy]
        # The user can touch memory unnoticed through a view, or as a pointer's target.
        is_in_view = has_user_view(start, size) or overlaps(start, size, call.kept)
        mirror.lasting = call.keeps_data and (span is None or span.is_direct) and not is_in_view
        if mirror.lasting and array is not None:
            mirror.owner = ref(root_of(array))
            is_single = array.dtype in (np.float32, np.complex64)
            mirror.poison = SINGLE_POISON if is_single else DOUBLE_POISON
        self.mirrors.append(mirror)
        self.mirrors.note_change(mirror)
        return mirror

    def _place_container(self, storage: Storage, operand: Operand, start: int) -> int:
        """Return the container's address on the device. In a shared run, only the CPU's structures travel."""
        writes, copy = operand.passing == "written", storage.replica
        is_there = isinstance(copy, DeviceCopy)
        if not isinstance(copy, DeviceCopy):
            copy = DeviceCopy(self.link, storage.host_memory(writes=False))
        storage.set_replica(copy, writes, lazily=True)
        self._container = ref(copy), writes
        address, head = copy.allocation.ptr, self.left * operand.element
        if head and is_there:
            self.link.download(start, address, head)
        if head and writes:
            self._afterwards.append(partial(self.link.upload, address, start, head))
        self._held += [copy] * bool(self.left)
        return address

    def start(self) -> None:
        """Give the kernels the current values. In a shared run, start them too."""
        self._block[self._places] = self._memory[self._sources]
        run_all(self._before)
        if self.left:
            self._share = SharedLaunch(self.launch, self._trips, self.left)

    def finish(self) -> int:
        """Run or await the kernels, and bring back what must come back, also after a `stop`. Return the Way."""
        failure = self._share.wait() if self._share else self.launch.run()
        if self.launch.exit:
            return Way.EXIT + self.launch.exit - 1
        run_all(self._afterwards)
        if failure:
            raise failure
        return ON_GPU
