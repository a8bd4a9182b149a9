"""The statements that only the front end makes. Inlining replaces or refuses each of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from fortlane.compiler.ir.entities import Procedure, Variable
from fortlane.compiler.ir.expressions import Expr, Ref
from fortlane.compiler.ir.nodes import Action

if TYPE_CHECKING:
    from fortlane.compiler.ir.statements import Body


@dataclass(frozen=True, eq=False)
class Where(Action):
    OPERANDS, BODIES = ("mask",), ("then", "otherwise")
    mask: Expr
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, eq=False)
class Associate(Action):
    OPERANDS, BODIES = ("names",), ("body",)
    names: tuple[tuple[Variable, Expr], ...]
    body: Body


@dataclass(frozen=True, eq=False)
class Rebinding(Action):
    """A statement that changes which memory its pointers or allocatables stand for. Refusals call it `reason`."""

    OPERANDS: ClassVar[tuple[str, ...]] = ("objects",)
    reason: ClassVar[str]
    objects: tuple[Ref, ...]

    @property
    def is_simple(self) -> bool:
        """Whether it changes only variables, and no components."""
        return all(len(changed.parts) == 1 for changed in self.objects)


@dataclass(frozen=True, eq=False)
class PointerAssign(Rebinding):
    """`pointer => target`, where None stands for `null()`. Any subscripts of its one object are new bounds."""

    OPERANDS, reason = ("objects", "target"), "a pointer assignment"
    target: Ref | None

    @property
    def is_simple(self) -> bool:
        return super().is_simple and not self.objects[0].parts[0].subscripts


class Allocate(Rebinding):
    """An `allocate` with no type and no options. The last subscripts of each object are its bounds."""

    reason = "`allocate`"


class Deallocate(Rebinding):
    reason = "`deallocate`"


class Nullify(Rebinding):
    reason = "`nullify`"


@dataclass(frozen=True, eq=False)
class Opaque(Action):
    """A statement that the IR lacks, with all that it may do. `reason` completes "fortlane cannot analyse ..."."""

    reason: str
    mentions: tuple[Variable, ...] = ()
    may_write: tuple[Variable, ...] = ()
    procedures: tuple[Procedure, ...] = ()  # those that it names, of the ones that are declared
    may_reassociate: tuple[Variable, ...] = ()  # the pointers that it may point elsewhere, allocate or free
    may_point_at: tuple[Variable, ...] = ()  # the variables whose addresses it may store
    may_jump: bool = False  # to a label of its routine, as `err=` does
    is_too_large: bool = False
    is_flush: bool = False  # it changes nothing that a loop can see, and every call from Python ends with one
    is_entry: bool = False  # an ENTRY statement, which does nothing when control passes it
    opens_guards: bool = False  # a `select type`, which does nothing but what the TypeGuard after it says


SourceOnly = Where | Associate | Rebinding | Opaque
