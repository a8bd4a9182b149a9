"""The description of a built library, which the compiler writes and the run time reads."""

from __future__ import annotations

from dataclasses import field
from typing import Literal

from fortlane.abi.serialisation import serialisable
from fortlane.errors import Location, UnsupportedError


@serialisable
class Problem:
    """Why something cannot be bound. It is raised only when that thing is used."""

    cause: str
    file: str = ""
    line: int = 0
    text: str = ""
    remedy: str = ""

    def error(self, subject: str) -> UnsupportedError:
        at = Location(self.file, self.line, self.text) if self.file else None
        return UnsupportedError(f"{subject} is not available: {self.cause}", at, self.remedy)


@serialisable
class Datum:
    """A variable, member, dummy or result. `base` is a Fortran type, "any", "procedure" or "particles"."""

    name: str
    base: str = ""
    kind: int = 0
    rank: int = 0
    length: int | None = None  # of a string, where it is a constant
    deferred_length: bool = False
    type: str = ""  # the key of a derived type, or the name of a container
    polymorphic: bool = False
    dynamic: Literal["", "allocatable", "pointer"] = ""
    access: Literal["", "parameter", "protected"] = ""
    common: str | None = None  # the block that a module's variable lies in
    problem: Problem | None = None
    unlimited: bool = False  # it is `class(*)` or `type(*)`. Its base is "any" until a value is known.
    interface: str = ""  # the key of a procedure pointer's interface
    receiver: str = ""  # of such a component, the dummy that takes the object
    # Only dummies and results have these.
    any_rank: bool = False  # its rank is assumed
    tag: int = 0  # of one of any type or rank, the tag of its type once a call's value has settled both
    target: int = 0  # in a call through a procedure pointer, this slot's tag is that address
    declaration: str = ""
    explicit: bool = False  # an array whose declaration gives its shape, or all of that but the last extent
    assumed_size: bool = False
    optional: bool = False
    passed: bool = False
    written: bool = False
    returned: bool = False
    handed_over: bool = False  # the shim reports afterwards where the value is
    may_alias: str = ""  # of a container: an array of its particles' type that the kernel reaches by name
    kept: bool = False  # a pointer may still refer to it after the call
    callback: Routine | None = None
    # Only the arrays of a bare `external` have these.
    whole: bool = False  # it may be one of the driver's own arrays
    element: bool = False  # it is passed as one element, which may be the first of many
    extents: list[int] | None = None  # the part of the callback's slot with its shape; of a map, one result's shape
    count: int | None = None  # the callback's argument that gives its size


@serialisable
class Footprint:
    """What a routine may touch besides its arguments: `module::name`, `/block/`, static locals and the streams."""

    reads: list[str]
    writes: list[str]
    prints: bool = False
    has_hooks: bool = False


@serialisable
class Routine:
    """A shim, or the interface of a callback. `slots` holds the dummies, then a function's result."""

    name: str
    symbol: str = ""
    slots: list[Datum] = field(default_factory=list)
    is_function: bool = False
    is_program: bool = False
    is_elemental: bool = False
    origin: str = ""
    comment: str = ""
    receiver: str = ""  # of a method, the dummy that takes the object
    lasting_effect: Problem | None = None  # a call that it can reach, whose effect outlives the process
    calls_mpi: Problem | None = None
    irreversible: Problem | None = None  # why `verify` could not undo a run that calls MPI
    hidden_state: Problem | None = None  # state that it can reach, which no probe sees
    footprint: Footprint | None = None  # None if it may touch anything
    keeps_thread: bool = False  # it may use state that each thread has for itself
    keeps: bool = False  # of a callback, that Fortran may hold on to it. `symbol` then gives its trampoline's address.
    problem: Problem | None = None
    # Only the routines of a MAP_OP and the elemental ones of a ROUTINE have these.
    maps: list[MapCall] = field(default_factory=list)
    map_problem: Problem | None = None  # why it cannot take arrays
    is_ordered: bool = False  # it is impure elemental, so it takes the points in array element order


@serialisable
class MapCall:
    """A generated loop over the points of arrays, which passes the dummies at the `shared` slots on as they are."""

    callee: Callee
    shared: list[int]


@serialisable
class Callee:
    """A manifest entry or a method. A generic one has a routine for each specific procedure."""

    name: str
    routines: list[Routine] = field(default_factory=list)
    is_generic: bool = False
    entry: int = 0
    serial: bool = False  # it is always called on the back end "original"
    kind: str = "ROUTINE"
    promises: list[str] = field(default_factory=list)
    hook: int = 0  # its number among the hooks
    replacement: Routine | None = None

    @property
    def is_op(self) -> bool:
        return self.kind.endswith("_OP")


@serialisable
class Owner:
    """A module, COMMON block or derived type, with the probe that finds its members."""

    name: str
    symbol: str = ""
    members: list[Datum] = field(default_factory=list)
    problem: Problem | None = None
    private: list[Datum] = field(default_factory=list)  # what only `verify` looks at
    private_symbol: str = ""
    # Only modules have these: the public names that `use` statements list, as [module, name there],
    # and the modules that are used whole, each with the names that do not pass through.
    renames: dict[str, list[str]] = field(default_factory=dict)
    passes: dict[str, list[str]] = field(default_factory=dict)
    # Only derived types have these.
    plain: bool = True  # it has no allocatable or pointer member, at any depth
    hides: bool = False  # it has private members
    listed: bool = True
    extensible: bool = False  # it is neither `sequence` nor bind(C)
    assigns: bool = False  # a defined assignment takes it, or copies one of its members
    ancestors: list[str] = field(default_factory=list)
    methods: list[Callee] = field(default_factory=list)
    operators: list[Callee] = field(default_factory=list)  # each named by its Fortran symbol


@serialisable
class PointerInterface:
    """What some procedure pointers may point at. Without a declared interface, there is no `call` or `callback`."""

    targets: dict[str, str]  # the symbols of the drivers that fit, each with that of a shim that gives its address
    alike: list[str] = field(default_factory=list)  # the interfaces whose pointers may be given its targets
    call: Routine | None = None
    callback: Routine | None = None


@serialisable
class Container:
    """A PARTICLES entry. It has the keys of the particle's type and of a structure's, and its converter's symbol."""

    name: str
    type: str
    vector_type: str
    lanes: int
    converter: str


@serialisable
class LoopResult:
    """A variable that a loop changes, by the number of its view. Without a `datum`, it is only bytes."""

    view: int
    name: str
    datum: Datum | None
    is_open: bool  # its size is not known


@serialisable
class OpLoop:
    """A loop of an op, with its file and line, the names of its forms on lanes, and the lines of its side exits."""

    place: str
    variants: list[str]
    exits: list[str]
    results: list[LoopResult] = field(default_factory=list)  # only in a library that calls MPI


@serialisable
class Description:
    """All that Python can reach in one library. `fast` says that it was built with fast maths."""

    manifest: str
    drivers: list[Callee]
    modules: list[Owner]
    commons: list[Owner]
    types: dict[str, Owner]
    containers: list[Container]
    default_integer: int
    loops: list[OpLoop]
    fast: bool = False
    state: str = ""  # a State as JSON, which only a pickle needs
    interfaces: dict[str, PointerInterface] = field(default_factory=dict)
