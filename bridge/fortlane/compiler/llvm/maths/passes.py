"""The loops in which a function runs over its block, a vector at a time, and the tables that it reads."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from fortlane.build.processors import Machine
from fortlane.compiler.lanes.target import BLOCK
from fortlane.compiler.llvm.values import BYTES, Value, concatenated

Rows = Sequence[Sequence[float]]


def pieces(vector: Value, lanes: int) -> list[Value]:
    return [vector.shuffle(range(start, start + lanes)) for start in range(0, vector.lanes, lanes)]


class Passes(ExitStack):
    """A loop over the arrays `inputs` that can be split into several. `first` is the first lane of the present vector.

    A long chain of dependent operations fills the processor's queues, whereas the trips of a short loop overlap.
    """

    def __init__(self, machine: Machine, count: Value, inputs: Sequence[Value], real: str) -> None:
        super().__init__()
        self.machine, self._count, self._inputs, self._real = machine, count, inputs, real
        self.lanes = 64 // BYTES[real]
        self._arrays: dict[tuple[int, int], Value] = {}
        self.first = self.enter_context(count.code.count(count, self.lanes))

    def arguments(self) -> list[Value]:
        return [array.at(self.first, self._real).load(self._real, self.lanes) for array in self._inputs]

    def split(self, *values: Value) -> list[Value]:
        """End this loop and start the next. Return these values as it sees them; no other value survives."""
        places = self._stored(values)
        return [place.load(value.element, self.lanes) for place, value in zip(places, values, strict=True)]

    def _stored(self, values: Sequence[Value]) -> list[Value]:
        code = self._count.code
        arrays = []
        for place, value in enumerate(values):
            # Each split uses the same arrays again, which spares the cache.
            if (key := (place, BYTES[value.element])) not in self._arrays:
                self._arrays[key] = code.slot(value.element, count=BLOCK)
            self._arrays[key].at(self.first, value.element).store(value)
            arrays.append((self._arrays[key], value))
        self.close()
        self.first = self.enter_context(code.count(self._count, self.lanes))
        return [array.at(self.first, value.element) for array, value in arrays]

    def look_up(self, rows: Rows, index: Value, *kept: Value) -> list[Value]:
        """Return the columns of a table of doubles, followed by `kept`, since this may split the loop.

        The number of rows is a power of two, and the index wraps round.
        """
        columns = len(rows[0])
        if len(rows) == 16 and self.machine.register_bytes == 64:
            return [*(_permuted([row[column] for row in rows], index) for column in range(columns)), *kept]
        # Scalar loads of the offsets, and of two columns at once, are faster than a gather instruction.
        stride = columns + columns % 2
        table = index.code.table([number for row in rows for number in (*row, 0.0)[:stride]], "double")
        offsets, *places = self._stored([(index & len(rows) - 1) * (8 * stride), *kept])
        starts = [table.at(offsets.at(lane, "i64").load("i64")) for lane in range(self.lanes)]
        interleaved = [lane + side for lane in range(0, self.lanes, 2) for side in (0, self.lanes)]
        found = []
        for column in range(0, columns, 2):
            pairs = [start.at(column, "double").load("double", 2) for start in starts]
            even, odd = concatenated(pairs[::2]), concatenated(pairs[1::2])
            found += [even.shuffle([lane + half for lane in interleaved], odd) for half in (0, 1)]
        return found[:columns] + [
            place.load(value.element, self.lanes) for place, value in zip(places, kept, strict=True)
        ]


def _permuted(column: Sequence[float], index: Value) -> Value:
    low, high = (index.code.constants(half, "double") for half in (column[:8], column[8:]))
    permute = "llvm.x86.avx512.vpermi2var.pd.512"
    return concatenated([index.code.call(permute, [low, piece, high], "double", 8) for piece in pieces(index, 8)])
