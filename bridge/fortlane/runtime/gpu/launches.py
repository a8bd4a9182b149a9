"""The kernels of one run of one loop: how many threads, in what order, and with what memory of their own."""

from __future__ import annotations

import ctypes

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
TRIPS, ORDERED, PIECE, PIECES, COPIES, ROOM, CAPACITY = map(
    LAUNCH_HEADER.index, ("trips", "ordered", "piece", "pieces", "copies", "room", "capacity")
)
_, STOPPED, CODE, LOGGED, NEEDED, EXITED = LaunchStatus
VIEW_WORDS = ctypes.sizeof(View) // 8
ADDRESS, COUNT, BYTES, LOWER, UPPER, FLAGS = (
    getattr(View, name).offset // 8 for name in ("address", "count", "bytes", "lower", "upper", "how")
)


class LoopKernels:
    """A loop's kernels, the recipe for the block of words that they take, and what earlier runs have taught."""

    def __init__(self, loop: Loop, kernels: dict[str, KernelLauncher], blank: int) -> None:
        self.loop, self.kernels = loop, kernels
        self.blank = dict.fromkeys(loop.pointers, blank)  # a kernel may load early, so no address is null
        self.grouped = [operand for operand in loop.operands if operand.grouped]
        self.private = [operand for operand in loop.operands if operand.kept or operand.private == "global"]
        self.must_group = any(operand.pinned == "replicated" for operand in self.grouped)
        self.reports = bool(loop.stops or loop.record or loop.heap_arrays)
        self.room, self.capacity, self.share = 1, 0, 0.9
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


class KernelLaunch:
    """One run of a loop's kernels on the block `words`. The caller fills in the `data` addresses and `written`."""

    def __init__(
        self, program: LoopKernels, link: Transfers, words: Array, cost: int, groups: bool, may_exit: bool
    ) -> None:
        self.program, self.link, self.device, self.words, self.cost = program, link, link.device, words, cost
        self.may_exit, self.exit = may_exit, 0  # one more than the number of a side exit that has undone the run
        self.addresses = program.blank.copy()
        self.groups = bool(program.grouped) and (groups or program.must_group) and not may_exit
        self.written: list[tuple[int, int]] = []  # device addresses and sizes
        self.held: list[object] = []
        self.blocks, self.is_plain = 0, not self.groups  # a plain one is one kernel, with no memory of its own

    def bytes_of(self, operand: Operand) -> int:
        return int(self.words[operand.word]) * operand.element

    def _reserve(self, name: str, size: int, zeroed: bool = False) -> Allocation:
        self.is_plain = False
        self.held.append(memory := self.device.allocate(size))
        self.addresses[name] = memory.ptr
        if zeroed and size:
            self.device.zero(memory.ptr, size)
        return memory

    def _start(self, kernel: str, blocks: int, shared: int = 0) -> None:
        self.words[-len(self.addresses) :] = list(self.addresses.values())
        self.program.kernels[kernel](blocks, shared, self.words)

    def run(self) -> FortranError | None:
        """Start the kernels, and return the error of a `stop`. Wait only if they may have something to report."""
        program, loop = self.program, self.program.loop
        items = int(self.words[TRIPS]) * (loop.width or 0)
        if not program.reports and not self.may_exit:
            self._attempt(items)
            return None
        undoable = self.written if loop.record or self.may_exit else []
        saved = [(address, self.device.allocate(size), size) for address, size in undoable]
        for address, copy, size in saved:
            self.device.copy(copy.ptr, address, size)
        program.capacity = max(program.capacity, items // 4) if loop.record else 0
        while True:
            self._reserve("status", 8 * len(LaunchStatus), zeroed=True)
            keys = self._attempt(items)
            status = self._status()
            has_ended = status[STOPPED] or status[EXITED]
            if has_ended or (status[NEEDED] <= program.room and status[LOGGED] <= program.capacity):
                break
            # Without room, no iteration has run. With a full log, all are undone.
            program.room = max(program.room, status[NEEDED])
            program.capacity = max(program.capacity, status[LOGGED] + status[LOGGED] // 4)
            self._restore(saved)
        if keys and status[LOGGED] and not has_ended:
            self.held.append(order := self.device.argsort(keys, status[LOGGED]))
            self.addresses["order"], self.words[CAPACITY] = order.ptr, status[LOGGED]
            self._start("replay", 1)
            status = self._status() if loop.stops or "trial" in loop.kernels else status
        self.exit = status[EXITED]
        if self.exit:  # a `stop` may have come after it, so only the original can tell
            self._restore(saved)
        if self.exit or not status[STOPPED]:
            return None
        note = loop.stops[status[STOPPED] - 1]
        return FortranError(note.text.format(status[CODE]), note.location, note.remedy)

    def _restore(self, saved: list[tuple[int, Allocation, int]]) -> None:
        for address, copy, size in saved:
            self.device.copy(address, copy.ptr, size)

    def _status(self) -> list[int]:
        status = np.empty(len(LaunchStatus), np.int64)
        self.device.download(status.ctypes.data, self.addresses["status"], status.nbytes)
        words: list[int] = status.tolist()
        return words

    def _count_blocks(self, items: int) -> int:
        program, device = self.program, self.device
        blocks = -(-items // device.width) or 4 * device.blocks
        if program.loop.reduces or program.private or program.loop.heap_arrays or self.groups:
            each_thread = program.room * sum(program.loop.heap_arrays)
            each_thread += sum(int(self.words[operand.word]) * (operand.element + 4) for operand in program.private)
            blocks = max(1, min(blocks, device.blocks, OWN_BYTES // max(each_thread * device.width, 1)))
        return min(blocks, 2**31 - 1)

    def _attempt(self, items: int) -> Allocation | None:
        """Start the kernels once, and return the keys of the log, if there is one."""
        program, loop, words = self.program, self.program.loop, self.words
        self.blocks = self._count_blocks(items)
        threads = self.blocks * self.device.width
        words[ROOM], words[CAPACITY], words[PIECES], words[COPIES] = program.room, program.capacity, 1, 1
        for number, element in enumerate(loop.heap_arrays):
            self._reserve(f"spare{number}", threads * program.room * element)
        for operand in program.private:
            number, count = operand.view + 1, int(words[operand.word])
            self._reserve(f"copies{number}", threads * count * operand.element)
            if operand.kept:
                self._reserve(f"stamps{number}", 8 * count, zeroed=True)
            if operand.kept and operand.private == "global":
                self._reserve(f"rounds{number}", 4 * threads * count)
        keys = self._reserve("keys", 8 * program.capacity) if loop.record else None
        if keys:
            self._reserve("log", loop.record * program.capacity)
        if not loop.tables or self.may_exit or not self._run_in_order(items):
            self._run_piece()
        return keys

    def _run_in_order(self, items: int) -> bool:
        loop, words, device = self.program.loop, self.words, self.device
        cost = self.cost // (loop.width or 1)
        tables = sum(self.bytes_of(operand) for operand in loop.operands if operand.view in loop.tables)
        if cost < ORDER_COST or items < device.blocks * device.width or tables < ORDER_TABLE_BYTES:
            return False
        pieces = max(1, min(cost // PIECE_COST, MOST_PIECES)) if loop.carried else 1
        for name in ("integers", "reals") if pieces > 1 else ():
            self._reserve(name, 8 * loop.carried * items)
        keys = self._reserve("keys", 8 * items)
        words[ORDERED], words[PIECES] = 1, pieces
        for piece in range(pieces):
            words[PIECE] = piece
            self._start("keys", self.blocks)
            order = device.argsort(keys, items)
            self.addresses["order"] = order.ptr
            self._run_piece()
        return True

    def _run_piece(self) -> None:
        grouped, words = self.program.grouped, self.words
        if not self.groups:
            for operand in grouped:  # the one copy is the target itself
                self.addresses[f"copies{operand.view + 1}"] = self.addresses[f"data{operand.view + 1}"]
            self._start("trial" if self.may_exit else "run", self.blocks)
            return
        size = 0
        for operand in grouped:
            words[operand.word + 1] = size
            size += -(-self.bytes_of(operand) // 16) * 16
        fits = size <= self.device.shared_bytes
        words[COPIES] = copies = self.blocks if fits else max(1, min(self.blocks, OWN_BYTES // size))
        held = len(self.held)
        for operand in grouped:
            self._reserve(f"copies{operand.view + 1}", copies * self.bytes_of(operand), zeroed=not fits)
        self._start(*(("shared", self.blocks, size) if fits else ("run", self.blocks, 0)))
        largest = max(int(words[operand.word]) for operand in grouped)
        self._start("sum", max(1, -(-largest // self.device.width)))
        del self.held[held:]

    def store_last_values(self, operand: Operand, host: int) -> None:
        """Store in `operand`, at `host`, each element from the thread that ran the last iteration to write it."""
        number, size = operand.view + 1, self.bytes_of(operand)
        if not size or not self.blocks:
            return
        stamps = self.link.receive(self.addresses[f"stamps{number}"], 8 * size // operand.element).view(np.int64)
        threads = np.where(stamps > 0, (stamps - 1) % (self.blocks * self.device.width), -1)
        elements = host_bytes(host, size).reshape(-1, operand.element)
        for thread in set(threads.tolist()) - {-1}:
            copy = self.link.receive(self.addresses[f"copies{number}"] + thread * size, size)
            elements[threads == thread] = copy.reshape(elements.shape)[threads == thread]
