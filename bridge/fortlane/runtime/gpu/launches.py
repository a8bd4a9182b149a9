"""The kernels of one run of one loop: how many threads, in what order, and with what memory of their own."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fortlane.abi.gpu_description import Loop, Operand
from fortlane.abi.layouts import LAUNCH_HEADER, LaunchRequest, LaunchStatus, View
from fortlane.errors import FortranError
from fortlane.runtime.gpu.devices import Allocation, KernelLauncher
from fortlane.runtime.gpu.mirrors import Transfers, host_bytes
from fortlane.runtime.memory import Array

OWN_BYTES = 1 << 28  # for the copies of threads and blocks; past it, fewer of them run
# An order pays for a kernel of this many processor cycles an item, whose tables outgrow the first-level cache.
ORDER_COST, ORDER_TABLE_BYTES = 2000, 1 << 16
# Neighbours drift apart within some ten sub-cycles of a push, and a new order costs about one.
PIECE_COST, MOST_PIECES = 20000, 16
_FIELDS = "trips", "ordered", "piece", "pieces", "copies", "room", "capacity"
TRIPS, ORDERED, PIECE, PIECES, COPIES, ROOM, CAPACITY = map(LAUNCH_HEADER.index, _FIELDS)
_, STOPPED, CODE, LOGGED, NEEDED, EXITED = LaunchStatus
Step = Callable[[], object]


def run_all(steps: list[Step]) -> None:
    for step in steps:
        step()


class LoopKernels:
    """A loop's kernels and what earlier runs have taught."""

    def __init__(self, loop: Loop, kernels: dict[str, KernelLauncher], blank: int) -> None:
        self.loop, self.kernels = loop, kernels
        self._blank = blank  # a kernel may load early, so no address is null
        self.grouped = [operand for operand in loop.operands if operand.grouped]
        self.private = [operand for operand in loop.operands if operand.kept or operand.private == "global"]
        self.must_group = any(operand.pinned == "replicated" for operand in self.grouped)
        self.reports = bool(loop.stops or loop.record or loop.heap_arrays)
        self.room, self.capacity, self.share = 1, 0, 0.9

    def pack(self, request: LaunchRequest, views: Sequence[View], skipped: int) -> Array:
        """Return the block without values, less `skipped` trips. `views` has that of each operand."""
        words = np.full(self.loop.words, self._blank)
        header = {"first": request.first + skipped * request.step, "trips": request.trips - skipped}
        header |= {"last": request.last, "step": request.step}
        words[: len(LAUNCH_HEADER)] = [header.get(name, 0) for name in LAUNCH_HEADER]
        for operand, view in zip(self.loop.operands, views, strict=True):
            bounds = *view.lower[: operand.rank], *view.upper[: operand.rank]
            words[operand.word : operand.value_word] = view.count, 0, view.exists, *bounds
        return words


class KernelLaunch:
    """A loop's kernels on the block `words`, as steps that can run again. The caller adds the data and `written`."""

    def __init__(self, program: LoopKernels, link: Transfers, words: Array, run: LaunchRequest, groups: bool) -> None:
        self.program, self.link, self.device, self.words, self.cost = program, link, link.device, words, run.cost
        self.may_exit, self.exit = run.may_exit, 0  # one more than the number of a side exit that has undone the run
        self.groups = bool(program.grouped) and (groups or program.must_group) and not self.may_exit
        self.written: list[tuple[int, int]] = []  # device addresses and sizes
        self.blocks, self._room = 0, program.room
        self._reports = program.reports or self.may_exit
        self.memory: dict[str, tuple[Allocation, int]] = {}  # with its size
        self._steps: list[Step] = []
        self._undo: list[Step] = []
        self._status = (ctypes.c_int64 * len(LaunchStatus))()

    def bytes_of(self, operand: Operand) -> int:
        return int(self.words[operand.word]) * operand.element

    def point(self, name: str, address: int) -> None:
        self.words[self.program.loop.pointers[name]] = address

    def _address(self, name: str) -> int:
        return int(self.words[self.program.loop.pointers[name]])

    def reserve(self, name: str, size: int) -> int:
        """Return the address of new device memory. If the kernels take one of this name, they get it."""
        self.memory[name] = (memory := self.device.allocate(size)), size
        if name in self.program.loop.pointers:
            self.point(name, memory.ptr)
        return memory.ptr

    def _zeroing(self, name: str, size: int) -> Step:
        return partial(self.device.zero, self.reserve(name, size), size)

    def _kernel(self, name: str, blocks: int, shared: int = 0) -> Step:
        return self.program.kernels[name](blocks, shared, self.words)

    def run(self) -> FortranError | None:
        """Start the kernels, and return the error of a `stop`. Wait only if they may have something to report."""
        run_all(self._steps or self._plan())
        return self._report() if self._reports else None

    def _report(self) -> FortranError | None:
        program, loop, status = self.program, self.program.loop, self._status
        has_ended = status[STOPPED] or status[EXITED]
        if not has_ended and (status[NEEDED] > self.words[ROOM] or status[LOGGED] > self.words[CAPACITY]):
            # Without room, no iteration has run. With a full log, all are undone.
            self._room = max(self._room, status[NEEDED])
            program.capacity = max(program.capacity, status[LOGGED] + status[LOGGED] // 4)
            run_all(self._undo)
            self._steps = []
            return self.run()
        if status[LOGGED] and not has_ended:
            run_all([self._sorting(status[LOGGED]), self._kernel("replay", 1)])
            if loop.stops or "trial" in loop.kernels:
                self._steps[-1]()
        self.exit = status[EXITED]
        if self.exit:  # a `stop` may have come after it, so only the original can tell
            run_all(self._undo)
        if self.exit or not status[STOPPED]:
            return None
        note = loop.stops[status[STOPPED] - 1]
        return FortranError(note.text.format(status[CODE]), note.location, note.remedy)

    def _sorting(self, count: int) -> Step:
        """Return the step that sorts the keys. It does not refer to this launch, whose memory must go at once."""
        device, memory, words, word = self.device, self.memory, self.words, self.program.loop.pointers["order"]

        def sort() -> None:
            memory["order"] = (order := device.argsort(memory["keys"][0], count)), 8 * count
            words[word] = order.ptr

        return sort

    def _count_blocks(self, items: int) -> int:
        program, device = self.program, self.device
        blocks = -(-items // device.width) or 4 * device.blocks
        if program.loop.reduces or program.private or program.loop.heap_arrays or self.groups:
            each_thread = self._room * sum(program.loop.heap_arrays)
            each_thread += sum(int(self.words[operand.word]) * (operand.element + 4) for operand in program.private)
            blocks = max(1, min(blocks, device.blocks, OWN_BYTES // max(each_thread * device.width, 1)))
        return min(blocks, 2**31 - 1)

    def _plan(self) -> list[Step]:
        """Reserve the memory of a run, and return its steps. If it reports, the last one fetches the status."""
        program, loop, words, device = self.program, self.program.loop, self.words, self.device
        steps, items, self._undo = list[Step](), int(words[TRIPS]) * (loop.width or 0), []
        program.capacity = max(program.capacity, items // 4) if loop.record else 0
        self.blocks = self._count_blocks(items)
        threads = self.blocks * device.width
        words[ROOM], words[CAPACITY], words[PIECES], words[COPIES] = self._room, program.capacity, 1, 1
        for number, (address, size) in enumerate(self.written if loop.record or self.may_exit else ()):
            steps.append(partial(device.copy, saved := self.reserve(f"saved{number}", size), address, size))
            self._undo.append(partial(device.copy, address, saved, size))
        for number, element in enumerate(loop.heap_arrays):
            self.reserve(f"spare{number}", threads * self._room * element)
        program.room = self._room  # only once the device has shown that it has so much
        for operand in program.private:
            number, count = operand.view + 1, int(words[operand.word])
            self.reserve(f"copies{number}", threads * count * operand.element)
            if operand.kept:
                steps.append(self._zeroing(f"stamps{number}", 8 * count))
            if operand.kept and operand.private == "global":
                self.reserve(f"rounds{number}", 4 * threads * count)
        if loop.record:
            self.reserve("keys", 8 * program.capacity)
            self.reserve("log", loop.record * program.capacity)
        steps += self._in_order(items, self._piece())
        if self._reports:
            size = ctypes.sizeof(self._status)
            steps.insert(0, self._zeroing("status", size))
            steps.append(partial(device.download, ctypes.addressof(self._status), self._address("status"), size))
        self._steps = steps
        return steps

    def _in_order(self, items: int, piece: list[Step]) -> list[Step]:
        """Return the steps of all pieces, each after a sort. Where sorting does not pay, there is one, unsorted."""
        loop, words, device = self.program.loop, self.words, self.device
        cost = self.cost // (loop.width or 1)
        tables = sum(self.bytes_of(operand) for operand in loop.operands if operand.view in loop.tables)
        is_light = cost < ORDER_COST or items < device.blocks * device.width or tables < ORDER_TABLE_BYTES
        if is_light or not loop.tables or self.may_exit:
            return piece
        pieces = max(1, min(cost // PIECE_COST, MOST_PIECES)) if loop.carried else 1
        for name in ("integers", "reals") if pieces > 1 else ():
            self.reserve(name, 8 * loop.carried * items)
        self.reserve("keys", 8 * items)
        words[ORDERED], words[PIECES] = 1, pieces
        piece = [self._kernel("keys", self.blocks), self._sorting(items), *piece]
        numbering: list[Step] = [partial(words.put, PIECE, number) for number in range(pieces)]
        return [step for first in numbering for step in (first, *piece)]

    def _piece(self) -> list[Step]:
        grouped, words = self.program.grouped, self.words
        if not self.groups:
            for operand in grouped:  # the one copy is the target itself
                self.point(f"copies{operand.view + 1}", self._address(f"data{operand.view + 1}"))
            return [self._kernel("trial" if self.may_exit else "run", self.blocks)]
        size = 0
        for operand in grouped:
            words[operand.word + 1] = size
            size += -(-self.bytes_of(operand) // 16) * 16
        fits = size <= self.device.shared_bytes
        words[COPIES] = copies = self.blocks if fits else max(1, min(self.blocks, OWN_BYTES // size))
        zeroing = [self._zeroing(f"copies{operand.view + 1}", copies * self.bytes_of(operand)) for operand in grouped]
        work = [self._kernel("shared", self.blocks, size)] if fits else [*zeroing, self._kernel("run", self.blocks)]
        largest = max(int(words[operand.word]) for operand in grouped)
        return [*work, self._kernel("sum", max(1, -(-largest // self.device.width)))]

    def store_last_values(self, operand: Operand, host: int) -> None:
        """Store in `operand`, at `host`, each element from the thread that ran the last iteration to write it."""
        number, size = operand.view + 1, self.bytes_of(operand)
        if not size or not self.blocks:
            return
        stamps = self.link.receive(self._address(f"stamps{number}"), 8 * size // operand.element).view(np.int64)
        threads = np.where(stamps > 0, (stamps - 1) % (self.blocks * self.device.width), -1)
        elements = host_bytes(host, size).reshape(-1, operand.element)
        for thread in set(threads.tolist()) - {-1}:
            copy = self.link.receive(self._address(f"copies{number}") + thread * size, size)
            elements[threads == thread] = copy.reshape(elements.shape)[threads == thread]
