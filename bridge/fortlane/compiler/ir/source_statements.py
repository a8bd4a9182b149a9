"""The statements that only the front end makes. Inlining replaces or refuses each of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fortlane.compiler.ir.entities import Variable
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
class Opaque(Action):
    """A statement that the IR lacks. `reason` completes the sentence "fortlane cannot analyse ..."."""

    reason: str
    mentions: tuple[Variable, ...] = ()
    may_write: tuple[Variable, ...] = ()
    # If all that it does is to point, allocate (with these bounds) or free plain names: each, and its new target.
    rebinds: tuple[tuple[Ref, Ref | None], ...] = ()
    is_too_large: bool = False
    frees: bool = False  # it is a `deallocate`
    may_jump: bool = False  # to a label of its routine, as `err=` does
    is_flush: bool = False  # it changes nothing that a loop can see, and every call from Python ends with one


SourceOnly = Where | Associate | Opaque
