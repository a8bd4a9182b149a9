"""Statements. They compare by identity, so that analyses can keep facts about each.

Control flow is small: `cycle`, `exit` and `return` all leave a Block, and `do while` is a Repeat inside one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from fortlane.compiler.ir.entities import NOWHERE, Variable, scratch
from fortlane.compiler.ir.expressions import Expr, ImpliedDo, Invoke, Ref, ref
from fortlane.compiler.ir.nodes import Action
from fortlane.compiler.ir.source_statements import SourceOnly
from fortlane.errors import Location

Strategy = Literal["", "replicated", "atomic"]


@dataclass(frozen=True, eq=False)
class Label:
    """The name of a Block."""

    name: str


@dataclass(frozen=True, eq=False)
class Assign(Action):
    OPERANDS = ("target", "value")
    target: Ref
    value: Expr
    pinned: Strategy = ""  # the strategy that a scatter macro in the source asks for


@dataclass(frozen=True, eq=False)
class If(Action):
    OPERANDS, BODIES = ("test",), ("then", "otherwise")
    test: Expr
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, eq=False)
class Do(Action):
    """A counted loop. Its bounds are evaluated once, and the index ends one step past the last trip."""

    OPERANDS, BODIES = ("first", "last", "step"), ("body",)
    index: Variable
    first: Expr
    last: Expr
    step: Expr
    body: Body

    @property
    def bounds(self) -> tuple[Expr, Expr, Expr]:
        return self.first, self.last, self.step


@dataclass(frozen=True, eq=False)
class Repeat(Action):
    """A loop that only an Exit ends."""

    BODIES = ("body",)
    body: Body


@dataclass(frozen=True, eq=False)
class Block(Action):
    BODIES = ("body",)
    label: Label
    body: Body


@dataclass(frozen=True, eq=False)
class Exit(Action):
    """A jump to the end of the enclosing Block with this label."""

    label: Label


@dataclass(frozen=True, eq=False)
class Call(Action):
    OPERANDS = ("invoke",)
    invoke: Invoke


@dataclass(frozen=True, eq=False)
class Declare(Action):
    """The start of the lifetime of some variables, which have no value yet. An array's bounds are fixed here."""

    variables: tuple[Variable, ...]


@dataclass(frozen=True, eq=False)
class Output(Action):
    """A `print` or `write` to an external unit. None stands for `*`."""

    OPERANDS = ("unit", "format", "items", "advance")
    unit: Expr | None
    format: Expr | None
    items: tuple[Expr | ImpliedDo, ...]
    advance: Expr | None = None
    indices: tuple[Variable, ...] = ()  # the variables that its implied loops change


@dataclass(frozen=True, eq=False)
class Stop(Action):
    OPERANDS = ("code",)
    code: Expr | None
    error: bool


@dataclass(frozen=True, eq=False)
class Require(Action):
    """A precondition. It is tested once, when the loop starts, and if it is false the original loop runs."""

    OPERANDS = ("test",)
    test: Expr


@dataclass(frozen=True, eq=False)
class Accumulate(Assign):
    """An update of a sum, an extreme or a flag that iterations share. Each back end makes it safe in its own way."""


@dataclass(frozen=True, eq=False)
class Atomic(Assign):
    """An update `target = operation(target, ...)` that no other thread can interrupt."""


@dataclass(frozen=True, eq=False)
class Defer(Action):
    """A record in the log, from which a deferred statement runs later, in the serial order."""

    OPERANDS = ("values", "lane")
    site: int  # the number of the deferred statement, from 1
    values: tuple[Expr, ...]  # its operands
    lane: Expr | None = None  # the iteration's place in its vector, if it has one


@dataclass(frozen=True, eq=False)
class Lanes(Action):
    """A loop over the lanes of one vector."""

    BODIES = ("body",)
    simd: bool
    body: Body
    private: tuple[Variable, ...] = ()  # the variables that live within one lane's trip
    register: int = 1  # the trip count is rounded up to a multiple of this many lanes
    reduction: tuple[str, Variable] | None = None  # an operator, and the variable in which it combines all lanes


# The statements of each level of the IR. check.py holds each pass to its level.
_Common = Assign | If | Do | Repeat | Block | Exit | Call | Declare | Output | Stop
SourceStmt = _Common | SourceOnly
ScalarStmt = _Common | Require | Accumulate | Defer
LaneStmt = _Common | Atomic | Defer | Lanes
Stmt = SourceStmt | ScalarStmt | LaneStmt
Body = tuple[Stmt, ...]


def held(emitted: list[Stmt], at: Location, name: str, value: Expr, declared_at: Location = NOWHERE) -> Ref:
    """Append the statements that put a value in a new temporary, and return the temporary."""
    temporary = scratch(name, value.type, at=declared_at)
    emitted += Declare(at, (temporary,)), Assign(at, ref(temporary), value)
    return ref(temporary)
