"""What a launch gives to device code, as variables that the passes can use. The templates declare them."""

from __future__ import annotations

from fortlane.compiler.ir import INTEGER, OFFSET, Dim, Origin, Type, Variable, given, ref
from fortlane.compiler.ir.fold import ZERO

GIVEN: list[Variable] = []


def _given(name: str, of: Type = OFFSET, rank: int = 0) -> Variable:
    GIVEN.append(given(name, of, (Dim(ZERO, None, True),) * rank))
    return GIVEN[-1]


TRIPS, ORDERED, PIECE, PIECES, ROOM, SEED, CALL = (
    ref(Variable(name, OFFSET, origin=Origin.JOB))
    for name in ("trips", "ordered", "piece", "pieces", "room", "seed", "call")
)
THREAD, THREADS = ref(_given("fl_thread")), ref(_given("fl_threads"))
# `fl_item` numbers the iterations of the whole nest from 0, and `fl_round` those of this thread from 1.
ITEM, ITEMS, ROUND = ref(_given("fl_item")), ref(_given("fl_items")), ref(_given("fl_round", INTEGER))
STATUS, ORDER, KEYS, INTEGERS = (_given(f"fl_{name}", rank=1) for name in ("status", "order", "keys", "integers"))
REALS = _given("fl_reals", Type("real", 8), 1)
