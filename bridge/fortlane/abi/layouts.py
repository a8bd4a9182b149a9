"""The one table of the limits, codes, structures and functions that Python, C and Fortran share.

build/bindings.py writes it into every project as `abi.h` and as the module `fortlane_abi`. A structure that Fortran
uses must have no padding, since the user's flags may include -fpack-derived.
"""

import ctypes
from collections.abc import Callable, Sequence, Sized
from ctypes import Structure
from enum import IntEnum
from typing import Annotated, NamedTuple

from fortlane.abi.declarations import CType, Function, shared

MAX_RANK = 15
DECLARED_RANK = -1  # as a slot's rank: the array has the shape that its dummy declares
NO_ENTRY = 2**31 - 1  # the `entry` of a thread that is outside any driver; not 0, since its sign is used
MAX_HOOKS = 1024
MAX_VARIANTS = 3  # the forms of one loop on lanes
MAX_EXITS = 32  # the lines of one loop whose side exits a profile counts apart; number 0 stands for any other
MAX_SAVED_LOCALS = 1024  # of callees, that the ops of one library use
KEY_BITS = 16  # of the keys by which iterations are sorted before they gather from large tables
TILE = 8  # lanes that a conversion moves together, so that the compiler can use vector loads or stores
MAX_STACK_BYTES = 2**21  # of all the arrays that a generated loop keeps on the stack
ENVIRONMENT_WORDS = 8  # 64-bit words that have room for a `fenv_t`
POISON = -416317  # as 32 bits, a large negative integer, and repeated, a NaN in either precision
OVERRUN_STATUS = 86  # the exit status of a process in which a guard zone has been written
FORBIDDEN_STATUS = 87  # that of one which has entered code that `fortlane_forbid` was given
FILE_ACCESS = "file access"  # the message of a statement that uses a file or runs a command during `verify`
SHIM_PREFIXES = ("fl_call_", "fl_method_", "fl_module_", "fl_common_", "fl_type_")
MPI_BLOCKS = ("mpi_fortran_", "mpipriv", "mpifcmb")  # how the names of MPI's COMMON blocks start
# The first words of the block that every GPU kernel takes by value.
LAUNCH_HEADER = (
    "first", "last", "step", "trips", "seed", "call", "ordered", "piece", "pieces", "copies", "room", "capacity",
)  # fmt: skip


class Backend(IntEnum):
    ORIGINAL = 0
    THREADS = 1
    LANES = 2
    AUTO = 3
    CUDA = 4


class Scatter(IntEnum):
    """How the terms of a sum reach their target."""

    AUTO = 0
    REPLICATED = 1  # straight into the target, or into the thread's copy of it
    ATOMIC = 2
    ORDERED = 3  # through a log, which is replayed in the serial order
    COLOURED = 4


class Way(IntEnum):
    """What ran a loop. Those before CUDA are reasons for the original, which profile/loops.py spells out."""

    ASKED = 0
    UNWANTED = 1
    NESTED = 2
    EMPTY = 3
    SMALL = 4
    ENVIRONMENT = 5
    LAYOUT = 6
    GUARD = 7
    OVERLAP = 8
    MEMORY = 9
    UNDO = 10
    CUDA = 11
    THREADS = 12
    LANES = 13  # its first variant. The others follow.
    EXIT = LANES + MAX_VARIANTS  # the original, after a side exit. The number of its line is added.


WAYS = Way.EXIT + MAX_EXITS


class Status(IntEnum):
    """How a call ended. The comments name fields of `fortlane_failure`."""

    BUSY = -1  # it has not started, since it would have had to wait
    OK = 0
    STOP = 1  # `stop` with no code or code 0
    ERROR = 2  # any other stop, or a run-time error
    EXCEPTION = 3  # Python raised `detail`
    SHAPE = 4  # `argument` needs `extent`
    LENGTH = 5  # `argument` needs strings of `extent[0]` characters
    UNCOVERED = 6  # the phases hold `extent[0]` iterations, and the loop `extent[1]`
    CLASH = 7  # the ranges with the numbers in `extent` update the same element


class Request(IntEnum):
    """What a library asks of Python during a call. Each request comes with a number and an address."""

    POLL = 0  # run the handlers of signals
    FLUSH = 1  # flush Python's streams, since Fortran is about to print
    CALLBACK = 2
    HOOK = 3
    RAISE = 4  # raise what ended a call from numba
    WAIT = 5  # wait for all tasks
    RELAY = 6  # pass on what Fortran has printed
    LAUNCH = 7  # run a loop on the GPU
    END_RESIDENCE = 8
    VISIT = 9  # check the loop that is about to run, for `verify`
    END_VISIT = 10  # a copy of the process has come to the end of a loop


class InPlace(IntEnum):
    """Where `verify` is, as it checks loops where they stand."""

    NOWHERE = 0
    PROCESS = 1  # each loop is checked, and then runs as the original
    COPY = 2


class Operation(IntEnum):
    """What a probe is asked to do. The last three concern a whole object of a derived type."""

    DESCRIBE = 0
    ALLOCATE = 1
    DEALLOCATE = 2
    NULLIFY = 3
    BLANK = 4
    DESTROY = 5
    ASSIGN = 6


class LaunchStep(IntEnum):
    START = 0
    SERIAL = 1  # a run-time check has failed, so the original loop runs
    FINISH = 2  # the CPU has run its share


class LaunchStatus(IntEnum):
    """The words of the buffer in which a GPU kernel reports."""

    STOPPERS = 0
    STOPPED = 1
    CODE = 2
    LOGGED = 3
    NEEDED = 4
    EXITED = 5  # one more than the number of a side exit


INT32 = CType(ctypes.c_int32, "int32_t {}", "integer(c_int32_t)")
INT64 = CType(ctypes.c_int64, "int64_t {}", "integer(c_int64_t)")
POINTER = CType(ctypes.c_size_t, "void *{}", "type(c_ptr)")
Int16 = Annotated[int, CType(ctypes.c_int16, "int16_t {}", "integer(c_int16_t)")]
Int32 = Annotated[int, INT32]
Int64 = Annotated[int, INT64]
Real64 = Annotated[float, CType(ctypes.c_double, "double {}", "real(c_double)")]
Bool = Annotated[bool, CType(ctypes.c_bool, "bool {}", "logical(c_bool)")]
Pointer = Annotated[int, POINTER]
PerDimension = Annotated[Sequence[int], INT64, MAX_RANK]


@shared
class Slot(Structure):
    """One argument of a shim."""

    address: Pointer
    length: Int64  # the bytes of one element
    rank: Int64
    tag: Int64  # the dynamic type of an object, or the number of a callback or of a member
    extent: PerDimension
    lower: PerDimension
    stride: PerDimension


@shared
class View(Structure):
    """Where one variable of a loop or of a hook is. The user's routine fills it in."""

    address: Pointer
    count: Int64
    bytes: Int64  # of one element
    lower: PerDimension
    upper: PerDimension
    how: Int32  # a Scatter
    exists: Bool
    contiguous: Bool
    rank: Int16


@shared
class Settings(Structure):
    """The settings of the call that a thread works for."""

    backend: Int32
    threads: Int32
    scatter: Int32
    entry: Int32  # the number of the driver, negated while the original loop draws from a random stream
    phases: Pointer  # a PhaseTable, or null
    outcome: Pointer  # where a call that does not hold the library's lock records its failure


@shared
class PhaseTable(Structure):
    """The phases of a coloured scatter."""

    trips: Int64
    phases: Int64
    ends: Pointer  # 0, and then the number of ranges up to the end of each phase
    ranges: Pointer  # the start and the stop of each range, counted from 0


@shared
class TrialSwitches(Structure):
    """How `verify` makes loops run in one of its trials. All are 0 otherwise."""

    turns: Int64  # the threads take chunks of this size, and run one by one from the last
    in_order: Int64  # 1: every sum gets its terms in the serial order
    slack: Real64  # each such addition also adds this many times the most that it can round by
    colouring: Int64  # 1: one thread runs the phases, and notes which range updates each element
    checks: Int64  # 1: scratch is poisoned, and guard zones surround what a loop allocates
    in_place: Int64  # an InPlace


@shared
class LoopVisit(Structure):
    """A loop at which Fortran waits for `verify`."""

    number: Int64
    loop: Pointer
    views: Pointer
    reaches: Pointer  # for each view of unknown size, how many elements the loop may touch, or 0
    settings: Pointer


@shared
class LoopRecord(Structure):
    """The runs of one loop that went one Way."""

    calls: Int64
    races: Int64  # those in which the loop's forms took turns
    team: Int64  # the most threads of any
    timed: Int64
    nanoseconds: Int64


@shared
class LoopCounters(Structure):
    """What a profile learns of the loops of a call."""

    records: Pointer  # WAYS LoopRecords for each loop, or null outside a profile
    sorted: Int64  # how many were visited in the order of their gathers


@shared
class StreamState(Structure):
    seed: Int64
    counter: Int64


@shared
class HostFlags(Structure):
    """What the C glue needs to know of Python's state."""

    watchers: Int32  # while it is not 0, the C entry leaves every call to Python
    any_resident: Int32  # it does so too while any load keeps memory on a GPU between calls
    resident: Int32  # this load does
    has_tasks: Int32  # submitted calls are pending, in any load
    calls_back: Int32  # Fortran has been given a Python function to keep
    verifying: Int32
    relayed: Annotated[list[int], INT32, 3]  # by file descriptor: Python's stream leads somewhere else


@shared
class LaunchRequest(Structure):
    """A loop that Fortran hands over to run on the GPU."""

    stage: Int64  # a LaunchStep
    loop: Int64
    views: Pointer
    first: Int64
    last: Int64
    step: Int64
    trips: Int64
    cost: Int64
    may_exit: Int64  # whether an iteration may print or take a side exit
    seed: Int64
    call: Int64
    left: Int64  # Python's answer: how many of the first trips the CPU must run
    way: Int64  # and the Way, which is CUDA unless the original must run instead


@shared
class FastCallRule(Structure):
    """What the C entry accepts for one dummy, or a C variable as its value. Python keeps its objects alive."""

    name: Pointer
    type: Pointer  # the dtype, or the description of the derived type or container
    code: Int64  # NumPy's kind of dtype, or 'o' for an object or a container
    bytes: Int64  # of one element; -1 for a string of any length
    rank: Int64
    optional: Int64
    passed: Int64
    written: Int64
    returned: Int64
    aliases: Pointer  # the set of the module arrays that the routine also reaches, and that this must not be; or null
    make: Pointer  # what makes a result of a derived type, or null
    assumed_size: Int64
    polymorphic: Int64
    receiver: Int64  # it takes the object whose method is called
    tag: Int64  # what its slot's tag must be, if not 0. With no `code`, the slot holds nothing else.


@shared
class FastVariable(Structure):
    """Where a C variable finds its value."""

    is_member: Int64  # of an object, whose address comes first
    offset: Int64  # of a scalar
    probe: Int64  # which is asked for the place of an array, or 0 if that never changes
    number: Int64
    is_pointer: Int64


class FastCallArgs(NamedTuple):
    """The tuple in which an object or a container tells the C entry where it is. Only a container has a lock."""

    type: object
    address: int
    bytes: int = 0
    structures: int = 0
    particles: int = 0
    acquire: Callable[[bool], bool] | None = None
    release: Callable[[], None] | None = None
    shares: Sized | None = None
    block: int | None = None  # the address of an allocation that Fortran must not have freed
    tag: int = 0
    ancestors: tuple[object, ...] = ()  # the types that it extends


@shared
class CopyPlace(Structure):
    """One side of a copy of particles: those from `start` on, or those that `index` lists. Both count from 0."""

    address: Int64
    lanes: Int64
    structure_bytes: Int64
    start: Int64
    index: Int64  # 0 in a target


@shared
class CopyColumn(Structure):
    """One scalar of a particle: its bytes, and the offset of its first lane on each side of a copy."""

    width: Int64
    source: Int64
    target: Int64


# Each library has one of each. C calls them `fortlane_NAME`, and Fortran `fl_NAME`, as they do the functions.
VARIABLES = {"flags": HostFlags, "trial": TrialSwitches, "counters": LoopCounters, "random_state": StreamState}


def _array(c: str, fortran: str, intent: str = "inout") -> CType:
    return CType(ctypes.c_size_t, f"{c} *{{}}", f"{fortran}, intent({intent}), dimension(*)")


def _integers(names: str) -> dict[str, CType]:
    return dict.fromkeys(names.split(), INT64)


SLOTS, VIEWS = _array("fortlane_slot", "type(fl_slot)"), _array("fortlane_view", "type(fl_view)")
WORDS, CONSTANT_WORDS = _array("void", INT64.fortran), _array("const int64_t", INT64.fortran, "in")
WORK = CType(ctypes.c_size_t, "void (*{})(void *)", "type(c_funptr)")
MOVER = CType(ctypes.c_size_t, "void (*{})(void *, void *, int64_t, int64_t, int64_t)", "type(c_funptr)")

# What the cffi and f2py bindings expose. Addresses are integers here, since f2py has no pointers.
BOUND_FUNCTIONS = {
    **dict.fromkeys(("call", "call_unlocked"), Function(INT64, _integers("shim slots settings"))),
    **dict.fromkeys(("lock", "unlock", "holds_lock"), Function(INT64, {})),
    **dict.fromkeys(("pin", "unpin", "is_freed", "is_mapped", "release"), Function(INT64, _integers("address"))),
    "allocate": Function(INT64, _integers("bytes")),
}
# Those that are declared pure may be called from the user's pure routines.
FUNCTIONS = BOUND_FUNCTIONS | {
    "call_compiled": Function(INT64, _integers("shim slots settings caller")),
    "ask_host": Function(None, {"request": INT32, "number": INT64, "subject": POINTER}),
    "callback": Function(None, {"number": INT64, "slots": POINTER}),
    "end_visit": Function(None, {"loop": POINTER}, is_pure=True),
    "hook": Function(None, {"number": INT64, "views": VIEWS}, is_pure=True),
    "require_shape": Function(
        None, {"slots": SLOTS, **_integers("argument rank"), "extent": CONSTANT_WORDS, "open": INT64}
    ),
    "require_length": Function(None, {"slots": SLOTS, **_integers("argument length")}),
    **dict.fromkeys(("protect", "attempt"), Function(INT32, {"work": WORK, "argument": POINTER})),
    "refuse": Function(None, {"status": INT32, **_integers("first second")}),
    "interrupted": Function(INT32, {}),
    **dict.fromkeys(("rethrow", "abandon", "end_program"), Function(None, {})),
    "adopt_default_settings": Function(None, {}, is_pure=True),
    "nanoseconds": Function(INT64, {}, is_pure=True),
    "add_to_record": Function(None, _integers("number calls races team started"), is_pure=True),
    "needs_original": Function(INT32, {"on_gpu": INT32}),
    "has_open_units": Function(INT64, {}),
    "team": Function(INT64, _integers("wanted")),
    "get_environment": Function(None, {"environment": WORDS}),
    "join_team": Function(None, {"callers": WORDS, "own": WORDS}),
    "leave_team": Function(INT32, {"own": WORDS}),
    "raise_flags": Function(None, {"flags": INT32}),
    "prefetch": Function(None, _integers("start bytes")),
    "prefetch_rows": Function(None, _integers("rows row_bytes index count")),
    "convert_particles": Function(
        None,
        {"mover": MOVER, "blocks": POINTER, **_integers("block_bytes lanes"), "rows": POINTER}
        | _integers("row_bytes count to_rows threads"),
    ),
    "copy_particles": Function(None, _integers("source target count columns column_count threads")),
    "fletcher32": Function(INT64, _integers("words count")),
    "stable_order": Function(None, _integers("keys order scratch count is_real threads")),
}
