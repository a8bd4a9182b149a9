"""Lists of lanes, made from masks."""

from __future__ import annotations

from fortlane.compiler.lanes.target import BLOCK
from fortlane.compiler.llvm.functions import Cell, Function
from fortlane.compiler.llvm.values import Value

_PLACES = [int.from_bytes(bytes(bit for bit in range(8) if byte >> bit & 1), "little") for byte in range(256)]


class LaneList:
    """A list of lanes, one byte for each, that grows without a branch."""

    def __init__(self, code: Function) -> None:
        self._code, self._lanes, self.length = (
            code,
            code.slot("i8", count=2 * BLOCK + 8),
            Cell(code.constant(0, "i64")),
        )

    def extend(self, first: Value, bits: Value, lanes: int) -> None:
        """Add those lanes of a vector whose bits are set. The lowest bit is for the lane `first`."""
        table = self._code.table(_PLACES, "i64")
        for start in range(0, lanes, 8):
            byte, length = (bits >> start) & 255, self.length.get()
            self._lanes.at(length).store(table.at(byte, "i64").load("i64") + (first + start) * 0x0101010101010101)
            self.length.set(length + byte.intrinsic("ctpop"))

    def __getitem__(self, place: Value) -> Value:
        return self._lanes.at(place).load("i8").cast("zext", "i64")
