"""What a launch gives to device code, as variables that the passes can use."""

from __future__ import annotations

from fortlane.abi.layouts import LAUNCH_HEADER
from fortlane.compiler.analysis.dependence import FIRST, LAST, STEP
from fortlane.compiler.ir import INTEGER, OFFSET, Dim, Type, Variable, given, ref
from fortlane.compiler.ir.fold import ZERO
from fortlane.compiler.llvm.expressions import CALL_NUMBER, SEED


def array_of(name: str, of: Type = OFFSET) -> Variable:
    """Make an array that starts at 0, and whose size only the host knows."""
    return given(name, of, (Dim(ZERO, None, True),))


_SHARED_WITH_LANES = {"first": FIRST, "last": LAST, "step": STEP, "seed": SEED, "call": CALL_NUMBER}
HEADER = {name: _SHARED_WITH_LANES.get(name) or given(name, OFFSET) for name in LAUNCH_HEADER}
TRIPS, ROOM, CAPACITY = (ref(HEADER[name]) for name in ("trips", "room", "capacity"))
ORDERED, PIECE, PIECES = (ref(HEADER[name]) for name in ("ordered", "piece", "pieces"))
WORDS, FLAGS = array_of("words"), array_of("flags", Type("logical", 8))  # the launch's block, in two guises
THREAD, THREADS = ref(given("thread", OFFSET)), ref(given("threads", OFFSET))
# ITEM numbers the iterations of the whole nest from 0, and ROUND those of this thread from 1.
ITEM, ITEMS, ROUND = ref(given("item", OFFSET)), ref(given("items", OFFSET)), ref(given("round", INTEGER))
STATUS, ORDER, KEYS, INTEGERS = map(array_of, ("status", "order", "keys", "integers"))
REALS = array_of("reals", Type("real", 8))
