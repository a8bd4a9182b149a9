"""What a pickle must know of a library's Fortran state: which routines may read it, and where it holds addresses."""

from __future__ import annotations

from dataclasses import field
from typing import Literal

from fortlane.abi.description import Problem
from fortlane.abi.serialisation import serialisable

STREAMS = "random streams"  # the name of the state behind `random=`
ENVIRONMENT = "floating-point environment"  # the name of the modes and flags, which any routine may use
BOUND, EQUIVALENCED = "bind", "equiv"  # the names of all data with a binding label, and of all in EQUIVALENCE groups
POINTED = "=>"  # stands for the symbol of any routine that a procedure pointer may refer to
WORD = 8
# An array's descriptor has its address, an offset, the bytes of an element, its rank and type, and the span.
# Then each dimension has its stride, lower bound and upper bound.
DESCRIPTOR_WORDS, DIMENSION_WORDS = 5, 3


@serialisable
class Reference:
    """A part of a variable or an object that holds addresses.

    A "part" is `count` objects that are stored in place.
    """

    name: str
    kind: Literal["allocatable", "pointer", "procedure", "c_ptr", "part"]
    offset: int = 0
    rank: int = 0
    count: int = 1
    bytes: int = 0  # of one element, or 0 if only the run time knows
    type: str = ""  # the key of the elements' derived type
    polymorphic: bool = False  # the address of its type's table follows its own address or descriptor


@serialisable
class Storage:
    """The layout of a variable or a derived type. If that is not known, it has no `bytes`."""

    bytes: int = 0
    references: list[Reference] = field(default_factory=list)


@serialisable
class Node:
    """A procedure, with the `names` of the static data that it mentions, and the nodes that it may call."""

    names: list[str]
    calls: list[int]
    foreign: Problem | None = None  # a use of code or data without source
    draws: Problem | None = None  # a use of the compiler's random number generator
    transfers: Problem | None = None  # input or output on a unit that is not a standard one
    reads_argv: bool = False
    hook: int = 0


@serialisable
class State:
    """The static data of a library. Modules' variables go by their own names, and COMMON blocks as `/block/`."""

    sources: str  # a digest, which is the same on any machine that builds the same Fortran
    nodes: list[Node]
    entries: dict[str, list[int]]  # the nodes that each routine starts from, by its symbol
    seeded: list[str]  # the routines whose random numbers depend on no earlier call
    modules: list[str]
    commons: list[str]
    externals: list[str]  # the symbols of procedures outside modules, in lower case and without trailing underscores
    labels: list[str]  # the symbols of data with the `bind` attribute, in lower case
    prefixed: list[str]  # the names of the user's that start with `fl_`, as those of generated variables do
    holders: dict[str, list[Storage]]  # the variables that hold addresses: `module::name`, `/block/` or a local's name
    types: dict[str, Storage]
