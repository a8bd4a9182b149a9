"""What inlining knows of the allocatables that live within one iteration.

Each `allocate`, and each assignment that may allocate, makes a new scratch variable, called a storage.
A forward analysis follows which storages an allocatable may have. It runs along with inlining, since callees allocate
their dummies.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from fortlane.compiler.ir import Expr, Label, Ref, Variable, path_name
from fortlane.errors import Location


@dataclass(eq=False)
class Storage:
    """The memory that one statement gives to an allocatable."""

    number: int
    whole: Ref
    is_aliased: bool = False  # a pointer or an associate name may stand for it
    is_lost: bool = False  # it is not certain to hold the allocatable's value any more


@dataclass(eq=False)
class Allocatable:
    """An allocatable variable, or an allocatable component of a scalar structure."""

    handle: Ref  # what the names of a call are bound to; it never appears in code
    current: Ref  # holds the number of its storage, or 0
    lowers: set[tuple[Expr, ...]] = field(default_factory=set)  # those of all its storages so far
    keeps_lowers: bool = False  # an assignment may have kept those of a storage that is not known

    @property
    def name(self) -> str:
        return path_name(self.handle.path)


@dataclass(frozen=True)
class CarriedUse:
    """A use in a loop that took an allocatable to be the same in every trip."""

    allocatable: Allocatable
    allowed: State  # what a trip may leave
    at: Location


@dataclass(eq=False)
class Construct:
    """A statement, or the body of a callee. Its bodies are alternatives, which all start from the same states."""

    label: Label | None
    is_loop: bool
    start: States | None = None  # until its first body starts, None
    ends: list[States] = field(default_factory=list)
    carried: list[CarriedUse] = field(default_factory=list)
    after_trip: States | None = None  # of a loop that has ended


# None means unallocated. A loop stands for whatever its last trip may have left.
State = frozenset[Storage | Construct | None]
States = dict[Allocatable, State]
UNALLOCATED: State = frozenset({None})
LOST: State = frozenset({None, Storage(0, Ref(()), is_lost=True)})


class Allocatables:
    """The allocatables of one op, and the storages that each may have at the statement that is being inlined."""

    def __init__(self) -> None:
        self.by_handle: dict[Ref, Allocatable] = {}
        self.states: States = {}
        self.open: list[Construct] = []
        self.numbers = count(1)
        self.is_aliasing = False  # whether what is being evaluated gets another name
        # The variables that an assignment may find allocated by an earlier iteration, each with its lower bounds.
        self.outliving: dict[Variable, set[tuple[Expr, ...]]] = {}

    def state(self, allocatable: Allocatable) -> State:
        return self.states.get(allocatable, LOST)

    def storages(self, allocatable: Allocatable) -> list[Storage]:
        return storages_in(self.state(allocatable))

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Enclose code that may not run, or run often. Unless a Construct knows better, what it allocates is lost."""
        before = dict(self.states)
        try:
            yield
        finally:
            self.states.update((key, LOST) for key, state in before.items() if self.states.get(key) != state)

    @contextmanager
    def aliasing(self, is_aliasing: bool) -> Iterator[None]:
        outer, self.is_aliasing = self.is_aliasing, self.is_aliasing or is_aliasing
        try:
            yield
        finally:
            self.is_aliasing = outer

    def start_body(self) -> None:
        """Go back to the states at the start of the innermost construct."""
        if self.open:
            construct = self.open[-1]
            construct.start = dict(self.states) if construct.start is None else construct.start
            carried = frozenset([construct] if construct.is_loop else [])
            self.states = {key: state | carried for key, state in construct.start.items()}

    def reach_end(self, label: Label | None = None) -> None:
        """Note that control reaches the end of the block with this label, or else of the innermost construct."""
        constructs = (construct for construct in reversed(self.open) if label in (None, construct.label))
        if construct := next(constructs, None):
            construct.ends.append(dict(self.states))


def storages_in(state: State) -> list[Storage]:
    return sorted((item for item in state if isinstance(item, Storage)), key=lambda storage: storage.number)


def joined(allocatable: Allocatable, ends: list[States]) -> State:
    """Return the union of an allocatable's states, with each loop that has ended replaced by what its trips leave."""
    items = set[Storage | Construct | None]().union(*(end.get(allocatable, LOST) for end in ends))
    while loop := next((item for item in items if isinstance(item, Construct) and item.after_trip is not None), None):
        items = items - {loop} | (loop.after_trip or {}).get(allocatable, LOST)
    return frozenset(items)
