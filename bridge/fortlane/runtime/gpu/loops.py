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
from fortlane.runtime.data.records import Record, Records
from fortlane.runtime.data.spans import overlaps
from fortlane.runtime.gpu.call_memory import Call
from fortlane.runtime.gpu.containers import DeviceCopy
from fortlane.runtime.gpu.launches import Launch, Program, check_layout
from fortlane.runtime.gpu.mirrors import DOUBLE_POISON, SINGLE_POISON, Region, Regions
from fortlane.runtime.gpu.requests import Packer
from fortlane.runtime.gpu.work_split import Share, check_shareable, split, trips_left
from fortlane.runtime.memory import is_lent, root_of

TABLE_ALIGNMENT = 16  # as the kernels' entries promise


class Run:
    """Making one starts it. `left` is the number of trips that the CPU must run before `finish`."""

    def __init__(self, program: Program, packer: Packer, regions: Regions, call: Call, request: LaunchRequest) -> None:
        self.regions, self.link, self.call, self.loop = regions, regions.link, call, program.loop
        self.is_own = call.entry is not None and str(request.loop) in call.entry.loops
        self.left = 0
        if call.options.share not in (None, 1):
            check_shareable(self.loop)
            self.left = trips_left(program, request.trips, call.options.share or 1)
        words, heads = packer.pack(request, self.left)
        self.launch = Launch(program, self.link, words, request.cost, call.options.scatter in ("group", "replicated"))
        self._afterwards: list[Callable[[], None]] = []
        self.values: list[tuple[int, int, int]] = []  # the place in the block, the address and the size of each
        self.writes_container, self._is_steady = False, not self.left
        places = [
            (each, head[0], self._size(each, *head)) for each, head in zip(self.loop.operands, heads, strict=True)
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
        self._share = Share(self.launch, request.trips, self.left) if self.left else None

    def _size(self, operand: Operand, start: int, count: int, element: int) -> int:
        if not count or (operand.passing == "bounds" and not operand.private):
            return 0
        if element != operand.element:
            check_layout(operand, element, self.loop)
        if operand.open_ended:
            if not (span := self.call.span_at(start)):
                if any(each.start == start for each in self.call.spans):
                    self.launch.words[operand.word] = 0
                    return 0
                cause = f"the size of the assumed-size array `{operand.name}` is not known, so it cannot go to the GPU."
                raise BackendError(cause, self.loop.location, "Declare its last extent, or pass it from Python.")
            self.launch.words[operand.word] = count = (span.start + span.size - start) // element
        return count * element

    def _settle(self, operand: Operand, start: int, size: int) -> set[str] | None:
        """Makes the host current where it must be. Gives the variables of a variable that can stay on the device."""
        regions, writes = self.regions, operand.passing == "written"
        if operand.kept or (self.left and (writes or operand.private)):
            regions.evict_range(start, size)
            return None
        if operand.passing == "value" or self.left:
            regions.fetch(start, size)
        if operand.passing in ("value", "bounds"):
            return None
        variables = self.call.variables_of(operand, start, size, self.is_own)
        region = regions.find(start, size)
        # A device array that host code never touches needs no home.
        if region is None or (variables is None and not region.is_foreign):
            regions.evict_range(start, size)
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
        elif region := self.regions.find(start, size) or (variables is not None and self._adopt(operand, start, size)):
            self._is_steady &= region.lasting
            self.regions.version += region.lasting and (
                writes > region.ahead or not region.variables >= (variables or set())
            )
            region.variables |= variables or set()
            region.ahead |= writes
            address = region.address + start - region.start
            launch.held.append(region.keep)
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

    def _adopt(self, operand: Operand, start: int, size: int) -> Region | None:
        """None if it overlaps a region, which another variable of this loop reads."""
        if any(each.overlaps(start, size) for each in self.regions):
            return None
        span = self.call.span_at(start)
        copy = self.link.send(start, size)
        array = span.array if span else None
        objects = [each for each in self.call.values if isinstance(each, Record | Records)] if array is None else []
        region = Region(operand.name, start, size, copy.ptr, (copy, [each._block for each in objects]))
        region.element = operand.element
        region.users = [ref(each) for each in objects if each._block and each._block.destroy]
        region.lasting = self.call.lags and (span is None or span.is_direct) and not self._is_in_view(start, size)
        if region.lasting and array is not None:
            region.owner = ref(root_of(array))
            is_single = array.dtype in (np.float32, np.complex64)
            region.poison = SINGLE_POISON if is_single else DOUBLE_POISON
        region.checksum = region.host_checksum() if region.lasting else None
        self.regions.append(region)
        self.regions.version += region.lasting
        return region

    def _is_in_view(self, start: int, size: int) -> bool:
        """Whether the user can touch it unseen: through a view of Fortran's memory, or as a pointer's target."""
        return is_lent(start, size) or overlaps(start, size, self.link.library.kept)

    def _container(self, operand: Operand, start: int) -> int:
        """In a shared run, only the CPU's structures go to the host and back."""
        assert self.call.container
        residence, writes = self.call.container, operand.passing == "written"
        is_there = isinstance(residence.holder, DeviceCopy)
        copy = DeviceCopy.of(self.link, residence)
        residence.settle(copy, writes, lag=True)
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
        """What was written before a `stop` comes back too."""
        failure = self._share.wait() if self._share else self.launch.run()
        for step in self._afterwards:
            step()
        if failure:
            raise failure
