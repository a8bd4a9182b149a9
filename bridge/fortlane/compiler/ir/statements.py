"""Statements. They compare by identity, so that analyses can keep facts about each.

Control flow is small: `cycle`, `exit` and `return` all leave a Block, and `do while` is a Repeat inside one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from fortlane.compiler.ir.entities import Variable
from fortlane.compiler.ir.expressions import Expr, ImpliedDo, Invoke, Ref
from fortlane.errors import Location

Strategy = Literal["", "replicated", "atomic"]


@dataclass(frozen=True, eq=False)
class Label:
    """The name of a Block."""

    name: str


@dataclass(frozen=True, eq=False)
class Assign:
    at: Location
    target: Ref
    value: Expr
    pinned: Strategy = ""  # by a scatter macro


@dataclass(frozen=True, eq=False)
class If:
    at: Location
    test: Expr
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, eq=False)
class Do:
    at: Location
    index: Variable
    first: Expr
    last: Expr
    step: Expr
    body: Body


@dataclass(frozen=True, eq=False)
class Repeat:
    """A loop that only an Exit ends."""

    at: Location
    body: Body


@dataclass(frozen=True, eq=False)
class Block:
    at: Location
    label: Label
    body: Body


@dataclass(frozen=True, eq=False)
class Exit:
    at: Location
    label: Label


@dataclass(frozen=True, eq=False)
class Call:
    at: Location
    invoke: Invoke


@dataclass(frozen=True, eq=False)
class Where:
    at: Location
    mask: Expr
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, eq=False)
class Associate:
    at: Location
    names: tuple[tuple[Variable, Expr], ...]
    body: Body


@dataclass(frozen=True, eq=False)
class Declare:
    """These variables come into being here, with no value. The bounds of an array are read here, and then stay."""

    at: Location
    variables: tuple[Variable, ...]


@dataclass(frozen=True, eq=False)
class Output:
    """A `print` or `write` to an external unit. None stands for `*`."""

    at: Location
    unit: Expr | None
    format: Expr | None
    items: tuple[Expr | ImpliedDo, ...]
    advance: Expr | None = None
    indices: tuple[Variable, ...] = ()  # the variables that its implied loops change


@dataclass(frozen=True, eq=False)
class Stop:
    at: Location
    code: Expr | None
    error: bool


@dataclass(frozen=True, eq=False)
class Opaque:
    """A statement that the IR lacks. `reason` completes the sentence "fortlane cannot analyse ..."."""

    at: Location
    reason: str
    mentions: tuple[Variable, ...] = ()
    may_write: tuple[Variable, ...] = ()
    # If all that it does is to point, allocate (with these bounds) or free plain names: each, and its new target.
    rebinds: tuple[tuple[Ref, Ref | None], ...] = ()
    is_too_large: bool = False
    frees: bool = False  # it is a `deallocate`
    may_jump: bool = False  # to a label of its routine, as `err=` does
    is_flush: bool = False  # it changes nothing that a loop can see, and every call from Python ends with one


@dataclass(frozen=True, eq=False)
class Defer:
    """Log these values, for the statement numbered `site` to use later, in the serial order.

    `lane` gives the iteration's place in its vector, if it has one.
    """

    at: Location
    site: int
    values: tuple[Expr, ...]
    lane: Expr | None = None


@dataclass(frozen=True, eq=False)
class Lanes:
    """A loop over the lanes of one vector. `private` holds the variables that live within one lane's trip."""

    at: Location
    simd: bool
    body: Body
    private: tuple[Variable, ...] = ()
    register: int = 1  # it runs on to a multiple of this many lanes
    reduction: tuple[str, Variable] | None = None  # an operator, and the variable in which it combines all lanes


_Written = Assign | If | Do | Repeat | Block | Exit | Call | Where | Associate | Declare | Output | Stop | Opaque
Stmt = _Written | Defer | Lanes
Body = tuple[Stmt, ...]
