"""Statements. They compare by identity, so that analyses can keep facts about each.

Control flow is small: `cycle`, `exit` and `return` all leave a Block, and `do while` is a Repeat inside one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

from fortlane.compiler.ir.entities import NOWHERE, Variable, scratch
from fortlane.compiler.ir.expressions import Expr, ImpliedDo, Invoke, Ref, ref
from fortlane.compiler.ir.nodes import Action
from fortlane.compiler.ir.source_statements import SourceOnly
from fortlane.errors import Location, UnsafeKernelError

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
    OPERANDS: ClassVar[tuple[str, ...]] = ("test",)
    BODIES = ("then", "otherwise")
    test: Expr
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class TypeGuard(If):
    """A branch of a `select type`, whose `otherwise` holds the next. Its test is FALSE, as any opaque one is."""

    OPERANDS = ("test", "selector")
    selector: Ref
    name: Variable  # the associate name, with the type that the guard states
    is_default: bool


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
class SideExit(Stop):
    """Give this iteration to the original, after undoing it and all later ones. `code` is the loop's index."""

    refusal: UnsafeKernelError | None = None  # why the code that it stands for is not compiled
    # The variables that this code names, or None if it may jump anywhere, and the blocks that it may leave.
    mentions: frozenset[Variable] | None = frozenset()
    jumps: tuple[Label, ...] = ()
    changes: frozenset[Variable] = frozenset()  # those of the variables that it may write
    number: int = 0  # of its line, in a profile


@dataclass(frozen=True, eq=False)
class Require(Action):
    """A precondition. It is tested once, when the loop starts, and if it is false the original loop runs."""

    OPERANDS = ("test",)
    test: Expr
    refusal: tuple[str, str] | None = None  # the cause and the remedy, if it cannot be tested then


@dataclass(frozen=True, eq=False)
class Accumulate(Assign):
    """An update of a sum, an extreme or a flag that iterations share. Each back end makes it safe in its own way."""


@dataclass(frozen=True, eq=False)
class Atomic(Assign):
    """An update `target = operation(target, ...)` that no other thread can interrupt."""


@dataclass(frozen=True, eq=False)
class Defer(Action):
    """Log these values, for the statement numbered `site` to use later, in the serial order.

    Lanes log out of order, so their records are sorted by `moment`.
    """

    OPERANDS = ("values", "moment")
    site: int
    values: tuple[Expr, ...]
    moment: Expr | None = None


@dataclass(frozen=True, eq=False)
class Foreign(Action):
    """Statements that LLVM code cannot hold. Generated Fortran runs them, for one lane after another."""

    OPERANDS, BODIES = ("kept",), ("body",)
    body: Body
    reason: str
    kept: tuple[Ref, ...] = ()  # the variables that it writes, and whose values the lanes that are off still need


@dataclass(frozen=True, eq=False)
class Masked(Action):
    """Straight code for the lanes whose flag is true. It may be skipped if there is none."""

    OPERANDS, BODIES = ("flag",), ("body",)
    flag: Ref
    body: Body


@dataclass(frozen=True, eq=False)
class Lanes(Action):
    """A phase: a loop over the vectors of a block of iterations. The code between phases runs once for the block."""

    BODIES = ("body",)
    body: Body


@dataclass(frozen=True, eq=False)
class Packed(Action):
    """Code in which a Pack may move the lanes that are on to the front of the block. They move back at its end."""

    BODIES = ("body",)
    body: Body
    moved: tuple[Variable, ...]  # the flag first
    restored: tuple[Variable, ...]


@dataclass(frozen=True, eq=False)
class Pack(Action):
    """Shorten the block of the enclosing Packed, if that spares at least one vector in every `worth`."""

    worth: int


# The statements of each level of the IR. check.py holds each pass to its level.
_Common = Assign | If | Do | Repeat | Block | Exit | Call | Declare | Output | Stop
SourceStmt = _Common | SourceOnly
ScalarStmt = _Common | Require | Accumulate | Defer
LaneStmt = _Common | Accumulate | Atomic | Defer | Foreign | Masked | Lanes | Packed | Pack
PrintedStmt = _Common | Atomic | Defer
Stmt = SourceStmt | ScalarStmt | LaneStmt
Body = tuple[Stmt, ...]


def held(emitted: list[Stmt], at: Location, name: str, value: Expr, declared_at: Location = NOWHERE) -> Ref:
    """Append the statements that put a value in a new temporary, and return the temporary."""
    temporary = scratch(name, value.type, at=declared_at)
    emitted += Declare(at, (temporary,)), Assign(at, ref(temporary), value)
    return ref(temporary)
