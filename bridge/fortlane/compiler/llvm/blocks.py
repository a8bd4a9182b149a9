"""What works on a whole block between its phases: the routines of the maths library, and work lists."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fortlane.compiler.ir import Assign, Packed, Ref, Variable, ref
from fortlane.compiler.ir.walk import expressions
from fortlane.compiler.lanes.foreign import library_function
from fortlane.compiler.lanes.target import LANES
from fortlane.compiler.llvm.expressions import Evaluator
from fortlane.compiler.llvm.lane_lists import LaneList
from fortlane.compiler.llvm.maths import symbol
from fortlane.compiler.llvm.numbers import in_memory
from fortlane.compiler.llvm.values import Value


def call_library(evaluator: Evaluator, calls: Sequence[Assign]) -> tuple[str, int]:
    """Emit one call, or a sine and a cosine of one angle, for the block. Return the routine's name and kind."""
    code, address, value = evaluator.code, evaluator.homes.address, calls[0].value
    name, kind = "sincos" if calls[1:] else library_function(value), value.type.kind
    on = address(evaluator.flag.root) if evaluator.flag else Value(code, "null", "ptr")
    results = [call.target for call in sorted(calls, key=lambda call: library_function(call.value), reverse=True)]
    arrays = [address(array.root) for array in (*expressions(value), *results) if isinstance(array, Ref)]
    code.call(symbol(name, kind), [evaluator.value(ref(LANES)), on, *arrays])
    return name, kind


class WorkList:
    """The swaps that have moved the lanes that are on to the front of the block."""

    def __init__(self, evaluator: Evaluator, region: Packed) -> None:
        self.evaluator, self.region, self.code = evaluator, region, evaluator.code
        # The block gets shorter by at least one lane for each swap, so the lists have room for all.
        self._movers, self._holes = LaneList(self.code), LaneList(self.code)

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """Undo the swaps after the region, and give the block its length again."""
        length = self.evaluator.homes.address(LANES)
        before = length.load("i32")
        yield
        length.store(before)
        swaps = self._movers.length.get()
        with self.code.count(swaps) as undone:
            self._swap(self.region.restored, swaps - undone - 1)

    def pack(self, worth: int) -> None:
        code, width, length = self.code, self.evaluator.width, self.evaluator.homes.address(LANES)
        on, before = self.evaluator.flags(ref(self.region.moved[0])), length.load("i32")
        after = (on.intrinsic("ctpop").to("i32") + (width - 1)) & -width
        spared = ((before + (width - 1)) & -width) - after
        with code.when((spared * worth >= before) & (after > 0)):
            flags, done = self.evaluator.homes.address(self.region.moved[0]), self._movers.length.get()
            for lanes, start, stop in ((self._holes, after.like(0), after), (self._movers, after, before)):
                with code.count((stop - start).to("i64"), width) as passed:
                    is_on = flags.at(first := start.to("i64") + passed).load("i8", width).differs(0)
                    lanes.extend(first, (is_on if lanes is self._movers else ~is_on).as_integer(), width)
            self._holes.length.set(self._movers.length.get())
            with code.count(self._movers.length.get() - done) as swap:
                self._swap(self.region.moved, done + swap)
            length.store(after)

    def _swap(self, variables: Sequence[Variable], number: Value) -> None:
        homes, one, other = self.evaluator.homes, self._holes[number], self._movers[number]
        for variable in variables:
            kind = in_memory(homes.type_in_memory(variable))
            first, second = (homes.address(variable).at(lane, kind) for lane in (one, other))
            was_first, was_second = first.load(kind), second.load(kind)
            first.store(was_second)
            second.store(was_first)
