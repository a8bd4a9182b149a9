"""The description of a library's GPU code, which the compiler writes and the run time reads."""

from __future__ import annotations

from dataclasses import field
from pathlib import Path
from typing import Any, Literal

from fortlane.abi.serialisation import loads, serialisable
from fortlane.errors import BackendError, Location

INDEX, PTX = "device.json", "device.ptx"
# An operand's variable is "module::name", "/block/", any memory of Fortran's, or a component of an unknown object.
ANYWHERE, COMPONENT = "?", "?%"


@serialisable
class Note:
    """A text that belongs to a line of the user's source."""

    text: str
    at: list[Any]
    remedy: str = ""

    @property
    def location(self) -> Location:
        return Location(*self.at)

    def refusal(self) -> BackendError:
        return BackendError(self.text, self.location, self.remedy)


@serialisable
class Operand:
    """One variable of a loop. From the word `word`, the block has its count, the offset of its copy in shared memory,
    whether it exists, its lower and upper bounds, and its value, if any.
    """

    name: str
    view: int
    rank: int
    word: int
    passing: Literal["bounds", "value", "read", "written"]
    element: int  # bytes
    size: int | None  # elements, if that is a constant
    variable: str  # empty for a local variable
    in_argument: bool  # it lies in the memory that a dummy stands for
    open_ended: bool  # Fortran does not know its last extent
    dtype: str = ""
    operation: str = ""  # of an accumulated one
    grouped: bool = False  # each block of threads can sum into a copy
    pinned: str = ""
    private: Literal["", "local", "global"] = ""  # where each thread's copy is
    kept: bool = False  # the last value of its copies matters

    @property
    def value_word(self) -> int:
        return self.word + 3 + 2 * self.rank


@serialisable
class Loop:
    """A loop's kernels. Each takes one block of `words` 64-bit words. `pointers` gives the word of each address."""

    name: str
    at: list[Any]
    problem: Note | None = None
    views: int = 0
    words: int = 0
    pointers: dict[str, int] = field(default_factory=dict)
    kernels: list[str] = field(default_factory=list)
    operands: list[Operand] = field(default_factory=list)
    stops: list[Note] = field(default_factory=list)  # "{}" stands for the code
    width: int | None = 1  # threads for each trip of the outermost loop; None if only the device knows
    reduces: bool = False  # each thread ends with an atomic update, so few should run
    needs_its_end: bool = False  # its last iteration does more than the others
    heap_arrays: list[int] = field(default_factory=list)  # the element size of each that is too large for a stack
    record: int = 0  # bytes
    tables: list[int] = field(default_factory=list)  # the views whose entries decide the order of the visit
    carried: int = 0  # words that an iteration keeps between pieces; 0 if it cannot be cut

    @property
    def location(self) -> Location:
        return Location(*self.at)


@serialisable
class Touches:
    """The arrays that host code may read or write during a call."""

    variables: list[str] = field(default_factory=list)
    dummies: list[str] = field(default_factory=list)
    everything: bool = False


@serialisable
class GpuEntry:
    """A driver's loops, and what its host code touches when they run on the GPU (`serial`) and if not (`whole`)."""

    loops: list[str]
    serial: Touches
    whole: Touches


@serialisable
class Image:
    """The code for one GPU architecture: `loops` by the number that Fortran gives, and `entries` by driver name."""

    architecture: str
    loops: dict[str, Loop]
    entries: dict[str, GpuEntry]


def read_image(folder: Path) -> Image:
    return loads((folder / INDEX).read_text("utf-8"), Image)
