"""One run of one loop: its variables go to the device, its kernels run, and what must come back does."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import partial
from weakref import ref

import numpy as np

from fortlane.abi.gpu_description import Operand
from fortlane.abi.layouts import LaunchRequest
from fortlane.errors import BackendError
from fortlane.runtime.data.records import Objects
from fortlane.runtime.gpu.call_memory import GpuCall
from fortlane.runtime.gpu.launches import KernelLaunch, LoopKernels
from fortlane.runtime.gpu.mirrors import DOUBLE_POISON, SINGLE_POISON, DeviceCopy, Mirror, Mirrors
from fortlane.runtime.gpu.work_split import SharedLaunch, check_shareable, split, trips_left
from fortlane.runtime.memory import has_user_view, overlaps, root_of

TABLE_ALIGNMENT = 16  # as the kernels' entries promise


class LoopRun:
    """One run of a loop, with its data placed. `left` is the number of trips that the CPU must run before `finish`."""

    def __init__(self, program: LoopKernels, mirrors: Mirrors, call: GpuCall, request: LaunchRequest) -> None:
        self.mirrors, self.link, self.call, self.loop = mirrors, mirrors.link, call, program.loop
        self.is_own = call.entry is not None and str(request.loop) in call.entry.loops
        self.left = 0
        if call.options.share not in (None, 1):
            check_shareable(self.loop)
            self.left = 0 if request.may_exit else trips_left(program, request.trips, call.options.share or 1)
        words, heads = program.pack(request, self.left)
        groups = call.options.scatter in ("group", "replicated")
        self.launch = KernelLaunch(program, self.link, words, request.cost, groups, bool(request.may_exit))
        self._afterwards: list[Callable[[], None]] = []
        self.values: list[tuple[int, int, int]] = []  # the place in the block, the address and the size of each
        self.writes_container, self._is_steady = False, not self.left
        places = [
            (operand, head[0], self._size(operand, *head))
            for operand, head in zip(self.loop.operands, heads, strict=True)
        ]
        places = [place for place in places if place[2]]
        # Taking one variable back may take part of another with it, so none has an address until all are settled.
        chosen = [self._settle(*place) for place in places]
        block = words.ctypes.data
        for (operand, start, size), variables in zip(places, chosen, strict=True):
            if operand.passing == "value":
                self.values.append((8 * operand.value_word, start, min(size, (operand.size or 0) * operand.element)))
                ctypes.memmove(block + 8 * operand.value_word, start, self.values[-1][2])
            elif operand.passing != "bounds":
                self._place(operand, start, size, variables)
            if operand.kept:
                self._afterwards.append(partial(self.launch.store_last_values, operand, start))
        self._share = SharedLaunch(self.launch, request.trips, self.left) if self.left else None

    def _size(self, operand: Operand, start: int, count: int, element: int) -> int:
        if not count or (operand.passing == "bounds" and not operand.private):
            return 0
        if element != operand.element:
            sizes = f"{element} bytes on the host and {operand.element} on the device"
            cause = f"an element of `{operand.name}` takes {sizes}."
            raise BackendError(cause, self.loop.location, "Remove the flags that pack derived types.")
        if operand.open_ended:
            if not (span := self.call.span_at(start)):
                if any(argument.start == start for argument in self.call.spans):
                    self.launch.words[operand.word] = 0
                    return 0
                cause = f"the size of the assumed-size array `{operand.name}` is not known, so it cannot go to the GPU."
                raise BackendError(cause, self.loop.location, "Declare its last extent, or pass it from Python.")
            self.launch.words[operand.word] = count = (span.start + span.size - start) // element
        return count * element

    def _settle(self, operand: Operand, start: int, size: int) -> set[str] | None:
        """Make the host current where it must be. Return the variables that an operand may be, if it can stay."""
        mirrors, writes = self.mirrors, operand.passing == "written"
        if operand.kept or (self.left and (writes or operand.private)):
            mirrors.evict_range(start, size)
            return None
        if operand.passing == "value" or self.left:
            mirrors.fetch(start, size)
        if operand.passing in ("value", "bounds"):
            return None
        variables = self.call.variables_of(operand, start, size, self.is_own)
        mirror = mirrors.find(start, size)
        # A device array that host code never touches may be any variable.
        if mirror is None or (variables is None and not mirror.is_foreign):
            mirrors.evict_range(start, size)
        return variables

    def _place(self, operand: Operand, start: int, size: int, variables: set[str] | None) -> None:
        launch, link, writes = self.launch, self.link, operand.passing == "written"
        container = self.call.container
        if container and start == container.buffer.ctypes.data:
            address = self._container(operand, start)
        elif self.left and writes:
            copy, address, merge = split(link, operand, start, size)
            launch.held.append(copy)
            self._afterwards.append(merge)
        elif mirror := self.mirrors.find(start, size) or (variables is not None and self._adopt(operand, start, size)):
            self._is_steady &= mirror.lasting
            self.mirrors.version += mirror.lasting and (
                writes > mirror.is_newer or not mirror.variables >= (variables or set())
            )
            mirror.variables |= variables or set()
            mirror.is_newer |= writes
            address = mirror.address + start - mirror.start
            launch.held.append(mirror.keep)
        else:
            self._is_steady = False
            launch.held.append(own := link.send(start, size))
            address = own.ptr
            self._afterwards += [partial(link.download, start, address, size)] * writes
        if writes:
            launch.written.append((address, size))
        elif address % TABLE_ALIGNMENT:
            self._is_steady = False
            launch.held.append(own := link.device.allocate(size))
            link.device.copy(own.ptr, address, size)
            address = own.ptr
        launch.addresses[f"data{operand.view + 1}"] = address

    def _adopt(self, operand: Operand, start: int, size: int) -> Mirror | None:
        """Send an operand to the device as a new mirror. Return None if it overlaps one that this loop reads."""
        if any(mirror.overlaps(start, size) for mirror in self.mirrors):
            return None
        span = self.call.span_at(start)
        copy = self.link.send(start, size)
        array = span.array if span else None
        objects = [value for value in self.call.values if isinstance(value, Objects)] if array is None else []
        mirror = Mirror(operand.name, start, size, copy.ptr, (copy, [owner._block for owner in objects]))
        mirror.element = operand.element
        mirror.users = [ref(owner) for owner in objects if owner._block and owner._block.destroy]
        mirror.lasting = self.call.keeps_data and (span is None or span.is_direct) and not self._is_in_view(start, size)
        if mirror.lasting and array is not None:
            mirror.owner = ref(root_of(array))
            is_single = array.dtype in (np.float32, np.complex64)
            mirror.poison = SINGLE_POISON if is_single else DOUBLE_POISON
        mirror.checksum = mirror.host_checksum() if mirror.lasting else None
        self.mirrors.append(mirror)
        self.mirrors.version += mirror.lasting
        return mirror

    def _is_in_view(self, start: int, size: int) -> bool:
        """Return whether the user can touch this memory unnoticed, through a view or as a pointer's target."""
        return has_user_view(start, size) or overlaps(start, size, self.call.kept)

    def _container(self, operand: Operand, start: int) -> int:
        """Return the container's address on the device. In a shared run, only the CPU's structures travel."""
        assert self.call.container
        storage, writes = self.call.container, operand.passing == "written"
        copy = storage.replica
        is_there = isinstance(copy, DeviceCopy)
        if not isinstance(copy, DeviceCopy):
            copy = DeviceCopy(self.link, storage.host_memory(writes=False))
        storage.set_replica(copy, writes, lazily=True)
        self.writes_container = writes
        address, head = copy.allocation.ptr, self.left * operand.element
        if head and is_there:
            self.link.download(start, address, head)
        if head and writes:
            self._afterwards.append(partial(self.link.upload, address, start, head))
        self.launch.held.append(copy)
        return address

    @property
    def is_repeatable(self) -> bool:
        """Whether it was one kernel on data that stays where it is."""
        return self._is_steady and not self._afterwards and self.launch.is_plain

    def finish(self) -> None:
        """Run or await the kernels, and bring back what must come back, also after a `stop`, but not an exit."""
        failure = self._share.wait() if self._share else self.launch.run()
        for step in () if self.launch.exit else self._afterwards:
            step()
        if failure:
            raise failure
