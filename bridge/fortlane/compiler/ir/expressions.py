"""Typed expressions. They compare by value."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from fortlane.compiler.ir.entities import INTEGER, LOGICAL, Procedure, Type, Variable

Path = tuple[Variable, ...]  # a variable and the components selected from it


@dataclass(frozen=True)
class Const:
    """A literal. A real one keeps its digits as text, so that only the compiler ever rounds it."""

    value: int | bool | str
    type: Type = INTEGER
    rank = 0


@dataclass(frozen=True)
class Range:
    """A subscript triplet. A missing part takes its default."""

    lower: Expr | None = None
    upper: Expr | None = None
    step: Expr | None = None


@dataclass(frozen=True)
class Part:
    """One step of a designator. An array without subscripts is the whole array."""

    variable: Variable
    subscripts: tuple[Expr | Range, ...] = ()

    @property
    def rank(self) -> int:
        if not self.subscripts:
            return len(self.variable.dims)
        return sum(1 if isinstance(subscript, Range) else subscript.rank for subscript in self.subscripts)


@dataclass(frozen=True)
class Ref:
    """A designator such as `x`, `a(i,:)` or `grid%nd(j,t)`."""

    parts: tuple[Part, ...]

    @cached_property
    def root(self) -> Variable:
        return self.parts[0].variable

    @property
    def type(self) -> Type:
        return self.parts[-1].variable.type

    @property
    def rank(self) -> int:
        return max(part.rank for part in self.parts)

    @cached_property
    def path(self) -> Path:
        return tuple(part.variable for part in self.parts)

    @property
    def is_indirect(self) -> bool:
        """Whether a member on its path lies outside its structure."""
        return any(variable.is_indirect for variable in self.path[1:])

    @cached_property
    def indices(self) -> tuple[Expr, ...]:
        """The subscripts of all its parts, once array syntax is gone."""
        return tuple(
            subscript for part in self.parts for subscript in part.subscripts if not isinstance(subscript, Range)
        )


@dataclass(frozen=True)
class Apply:
    """An operator (`+`, `==`, `.and.`, `neg`, `()`) or an intrinsic, with its arguments in their standard order.

    A `kind=` argument is folded into `type`. "substring" takes (string, first, last).
    """

    name: str
    args: tuple[Expr | None, ...]
    type: Type
    rank: int = 0

    @cached_property
    def _hash(self) -> int:
        return hash((self.name, self.args))

    def __hash__(self) -> int:
        return self._hash


@dataclass(frozen=True)
class Invoke:
    """A reference to a user's procedure. With an explicit interface, `args` lines up with its dummies.

    `procedure` is a Variable if it is a dummy or a pointer. A subroutine's type is "any".
    """

    procedure: Procedure | Variable
    args: tuple[Expr | ProcedureName | None, ...]
    type: Type
    rank: int = 0


@dataclass(frozen=True)
class ProcedureName:
    """A procedure that is passed as an argument."""

    procedure: Procedure


@dataclass(frozen=True)
class ImpliedDo:
    items: tuple[Expr | ImpliedDo, ...]
    index: Variable
    first: Expr
    last: Expr
    step: Expr


@dataclass(frozen=True)
class Array:
    """An array constructor."""

    items: tuple[Expr | ImpliedDo, ...]
    type: Type
    rank = 1


@dataclass(frozen=True)
class Structure:
    """A structure constructor, with a value or None for each component."""

    values: tuple[Expr | None, ...]
    type: Type
    rank = 0


Expr = Const | Ref | Apply | Invoke | Array | Structure
TRUE, FALSE = Const(True, LOGICAL), Const(False, LOGICAL)


def ref(variable: Variable, *subscripts: Expr | Range) -> Ref:
    return Ref((Part(variable, subscripts),))
