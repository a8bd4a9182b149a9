"""The kernels that the host launches. Each gives a thread its own memory, calls a task, and merges what that leaves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from fortlane.abi.gpu_description import Loop, Operand
from fortlane.abi.layouts import LAUNCH_HEADER
from fortlane.compiler.gpu.given import THREAD, THREADS
from fortlane.compiler.gpu.threads import BlockViews
from fortlane.compiler.ir import Variable
from fortlane.compiler.ir.shapes import alignment
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.llvm.device_operations import DeviceOperations, fetch_and
from fortlane.compiler.llvm.functions import Cell, Function, Module
from fortlane.compiler.llvm.values import BYTES, REALS, Value

ORDERED_REGISTERS = 128  # more warps help once their gathers agree
_SHARED = "addrspacecast (ptr addrspace(3) @fl_shared to ptr)"


class Entry:
    """One kernel of a loop. It takes the launch's block by value."""

    def __init__(self, module: Module, loop: Loop, name: str, views: BlockViews, target: Target) -> None:
        self.loop, self.name, self.views, self.operations = loop, name, views, DeviceOperations(target)
        block = f"ptr byval([{loop.words} x i64]) align 8"
        self.code = code = Function(module, f"{loop.name}_{name}", [block], loop.location)
        code.linkage, code.attributes = "ptx_kernel", f' "nvvm.maxnreg"="{ORDERED_REGISTERS}"' * bool(loop.carried)
        self.lane, self.width, self.block, blocks = (
            code.call(f"llvm.nvvm.read.ptx.sreg.{register}.x", [], "i32").cast("zext", "i64")
            for register in ("tid", "ntid", "ctaid", "nctaid")
        )
        self.thread, self.threads = self.block * self.width + self.lane, blocks * self.width
        self._own: dict[tuple[str, int], Value] = {}

    def _word(self, which: int | str) -> Value:
        number = which if isinstance(which, int) else LAUNCH_HEADER.index(which)
        return self.code.parameters[0].at(8 * number).load("i64")

    def _pointer(self, name: str, operand: Operand | None = None) -> Value:
        """Return an address from the block. The host aligns a table, so that neighbouring loads can be paired."""
        word = self.code.parameters[0].at(8 * self.loop.pointers[f"{name}{operand.view + 1}" if operand else name])
        is_table = name == "data" and operand and operand.passing == "read"
        aligned = f", !align {self.code.module.metadata('!{i64 16}')}" if is_table else ""
        return self.code.compute(f"load ptr, {word}{aligned}", "ptr")

    def _count(self, operand: Operand) -> Value:
        return self._word(operand.word) if operand.private != "local" else self.code.constant(operand.size or 0, "i64")

    def _if_exists(self, operand: Operand) -> AbstractContextManager[None]:
        return self.code.when(self._word(operand.word + 2).differs(0))

    def _copy_of(self, operand: Operand, owner: Value, name: str = "copies") -> Value:
        """Return the copy, or the rounds that wrote its elements, that a thread or a block has in global memory."""
        size = operand.element if name == "copies" else 4
        return self._pointer(name, operand).at(owner * self._word(operand.word) * size)

    def _private(self, operand: Operand, name: str = "copies") -> Value:
        if operand.private == "global":
            return self._copy_of(operand, self.thread, name)
        if (name, operand.view) not in self._own:
            size = (operand.size or 0) * (operand.element if name == "copies" else 4)
            self._own[name, operand.view] = self.code.slot("i8", count=max(size, 2))
        return self._own[name, operand.view]

    def _in_shared(self, operand: Operand) -> Value:
        self.code.module.declarations["fl_shared"] = "@fl_shared = external addrspace(3) global [0 x i8], align 16"
        return Value(self.code, _SHARED, "ptr").at(self._word(operand.word + 1))

    def _actual(self, variable: Variable, heap_arrays: Sequence[Variable]) -> Value:
        if variable in heap_arrays:
            number = heap_arrays.index(variable)
            return self._pointer(f"spare{number}").at(self.thread * self._word("room") * self.loop.heap_arrays[number])
        if variable in (THREAD.root, THREADS.root):
            (room := self.code.slot("i64")).store(self.thread if variable is THREAD.root else self.threads)
            return room
        if variable.is_given and variable.name in self.loop.pointers:
            return self._pointer(variable.name)
        operand = self.views.operand(variable)
        if operand.private and (self.name != "replay" or not operand.operation):
            return self._private(operand, "rounds" if self.views.kernel.stamped_by(variable) else "copies")
        if operand.grouped and self.name == "shared":
            return self._in_shared(operand)
        if operand.grouped:
            return self._copy_of(operand, self.block % self._word("copies"))
        return self._pointer("data", operand)

    def call(self, task: str, passed: Sequence[Variable], heap_arrays: Sequence[Variable]) -> None:
        """Call a task. For the loop itself, set up the copies of threads and blocks before, and merge them after."""
        operands = () if self.name in ("keys", "replay") else self.views.operands.items()
        private = [(variable, operand) for variable, operand in operands if operand.private]
        shared = [operand for _, operand in operands if operand.grouped and self.name == "shared"]
        for variable, operand in private:
            self._start_private(variable, operand)
        for operand in shared:
            with self._parts(operand, self.lane, self.width) as (offset, zero):
                self._in_shared(operand).at(offset).store(zero)
        self._barrier()
        self.code.call(task, [self.code.parameters[0], *(self._actual(v, heap_arrays) for v in passed)])
        self._barrier()
        for operand in shared:
            with self._parts(operand, self.lane, self.width) as (offset, zero):
                total = self._in_shared(operand).at(offset).load(zero.element)
                self._copy_of(operand, self.block).at(offset).store(total)
        for variable, operand in private:
            with self._if_exists(operand):
                if operand.operation:
                    self._reduce(operand)
                elif operand.kept:
                    self._offer_last_values(variable, operand)

    def _barrier(self) -> None:
        if self.name == "shared":  # not the aligned barrier, since LLVM may copy it into divergent branches
            self.code.call("llvm.nvvm.barrier.cta.sync.all", [self.code.constant(0, "i32")])

    @contextmanager
    def _parts(self, operand: Operand, first: Value | int = 0, step: Value | int = 1) -> Iterator[tuple[Value, Value]]:
        """Loop over the numbers in an operand, of which a complex one has two. Give each one's offset, and a zero."""
        parts = 2 if operand.dtype[0] == "c" else 1
        size = operand.element // parts
        zero = self.code.constant(-0.0, f"i{8 * size}" if operand.dtype[0] == "i" else REALS[size])
        with self.code.count(self._count(operand) * parts - first, step) as place:
            yield (place + first) * size, zero

    def _move(self, to: Value, source: Value, size: Value, variable: Variable) -> None:
        unit = f"i{8 * alignment(variable.type)}"
        with self.code.count(size, BYTES[unit]) as offset:
            to.at(offset).store(source.at(offset).load(unit))

    def _start_private(self, variable: Variable, operand: Operand) -> None:
        own, count = self._private(operand), self._count(operand)
        if operand.operation == "sum":
            with self._parts(operand) as (offset, zero):
                own.at(offset).store(zero)
        elif operand.passing == "value":
            self._move(own, self.code.parameters[0].at(8 * operand.value_word), count * operand.element, variable)
        elif operand.passing != "bounds":
            with self._if_exists(operand):
                self._move(own, self._pointer("data", operand), count * operand.element, variable)
        if operand.kept:
            with self.code.count(count) as place:
                self._private(operand, "rounds").at(place, "i32").store(self.code.constant(0, "i32"))

    def _reduce(self, operand: Operand) -> None:
        with self._parts(operand) as (offset, zero):
            total, own = self._pointer("data", operand).at(offset), self._private(operand).at(offset).load(zero.element)
            if operand.operation in ("and", "or"):
                with self.code.when(own.equals(0) if operand.operation == "and" else own.differs(0)):
                    total.store(own)
            else:
                self.operations.update(total, {"sum": "+"}.get(operand.operation, operand.operation), own)

    def _offer_last_values(self, variable: Variable, operand: Operand) -> None:
        """Raise each stamp to the last item, from 1, that wrote its element. The host takes that thread's copy."""
        with self.code.count(self._count(operand)) as place:
            last_round = self._private(operand, "rounds").at(place, "i32").load("i32").to("i64")
            stamp = self.thread + 1 + self.threads * (last_round - 1)
            latest, offset = self._pointer("stamps", operand).at(place, "i64"), place * operand.element
            with self.code.when(stamp > latest.load("i64")):
                fetch_and("max", latest, stamp)
                if operand.private == "local":
                    to, own = self._copy_of(operand, self.thread).at(offset), self._private(operand).at(offset)
                    self._move(to, own, place.like(operand.element), variable)

    def sum_copies(self) -> None:
        """Add the copies of the blocks to their targets."""
        for operand in (operand for operand in self.loop.operands if operand.grouped):
            with self._parts(operand, self.thread, self.threads) as (offset, zero):
                target = self._pointer("data", operand).at(offset)
                total = Cell(target.load(zero.element))
                with self.code.count(self._word("copies")) as copy:
                    total.set(total.get() + self._copy_of(operand, copy).at(offset).load(zero.element))
                target.store(total.get())
