"""Typed expressions. They compare by value."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from fortlane.compiler.ir.attributes import Attr
from fortlane.compiler.ir.entities import INTEGER, LOGICAL, Procedure, Type, Variable
from fortlane.compiler.ir.nodes import Node

Path = tuple[Variable, ...]  # a variable and the components selected from it


@dataclass(frozen=True)
class Const(Node):
    """A literal. A real one keeps its digits as text, so that only the compiler ever rounds it."""

    value: int | bool | str
    type: Type = INTEGER
    rank = 0


@dataclass(frozen=True)
class Range(Node):
    """A subscript triplet. A missing part takes its default."""

    OPERANDS = ("lower", "upper", "step")
    lower: Expr | None = None
    upper: Expr | None = None
    step: Expr | None = None


@dataclass(frozen=True)
class Part(Node):
    """One step of a designator. An array without subscripts is the whole array."""

    OPERANDS = ("subscripts",)
    variable: Variable
    subscripts: tuple[Expr | Range, ...] = ()

    @property
    def indices(self) -> tuple[Expr, ...]:
        """Its subscripts that are not triplets, which is all of them once array syntax is gone."""
        return tuple(subscript for subscript in self.subscripts if not isinstance(subscript, Range))

    @property
    def rank(self) -> int:
        if not self.subscripts:
            return len(self.variable.dims)
        return sum(1 if isinstance(subscript, Range) else subscript.rank for subscript in self.subscripts)


@dataclass(frozen=True)
class Ref(Node):
    """A designator such as `x`, `a(i,:)` or `grid%nd(j,t)`."""

    OPERANDS = ("parts",)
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
        """Whether a component on its path is a pointer or an allocatable, and so lies outside its structure."""
        return any(variable.is_indirect for variable in self.path[1:])

    @cached_property
    def indices(self) -> tuple[Expr, ...]:
        """The subscripts of all its parts, once array syntax is gone."""
        return tuple(index for part in self.parts for index in part.indices)


@dataclass(frozen=True)
class Apply(Node):
    """An operator (`+`, `==`, `.and.`, `neg`, `()`) or a call of an intrinsic function."""

    OPERANDS = ("args",)
    name: str  # intrinsics.py lists every one
    args: tuple[Expr | None, ...]  # in their standard order, without `kind=`, which is folded into `type`
    type: Type
    rank: int = 0

    @cached_property
    def _hash(self) -> int:
        return hash((self.name, self.args))

    def __hash__(self) -> int:
        return self._hash


class Builtin(Enum):
    """An operation of the generated code that Fortran lacks."""

    HIDDEN = auto()  # its operand, whose value the optimiser must not see
    ZERO = auto()  # this and the next two are constants that the optimiser must not see
    ONE = auto()
    INFINITY = auto()
    UNIFORM = auto()  # the random number of a stream and a draw
    EXISTS = auto()  # whether a lane holds an iteration; the last vector of a block may not be full
    ANY = auto()  # whether a flag is true in some lane
    FIRST_LANE = auto()  # the operand's value in the first lane that is on
    DEVICE = auto()  # a function that only the GPU's emitter has


@dataclass(frozen=True)
class Internal(Node):
    """A builtin operation. It is never a constant expression."""

    OPERANDS = ("args",)
    operation: Builtin
    args: tuple[Expr, ...]
    type: Type
    symbol: str = ""  # for Builtin.DEVICE, the name of the function
    rank = 0


@dataclass(frozen=True)
class Invoke(Node):
    """A call of a user's function or subroutine."""

    OPERANDS = ("args", "chooser")
    procedure: Procedure | Variable  # a Variable if it is a dummy, a pointer or an overridden binding
    args: tuple[Expr | ProcedureName | None, ...]  # with an explicit interface, one for each dummy
    type: Type  # "any" for a subroutine
    rank: int = 0
    chooser: Ref | None = None  # the pointer that it goes through, or the object whose type chooses the binding


@dataclass(frozen=True)
class ProcedureName(Node):
    """A procedure that is passed as an argument."""

    procedure: Procedure


@dataclass(frozen=True)
class ImpliedDo(Node):
    """An implied loop in an array constructor or an output list."""

    OPERANDS = ("items", "first", "last", "step")
    items: tuple[Expr | ImpliedDo, ...]
    index: Variable
    first: Expr
    last: Expr
    step: Expr


@dataclass(frozen=True)
class Array(Node):
    """An array constructor."""

    OPERANDS = ("items",)
    items: tuple[Expr | ImpliedDo, ...]
    type: Type
    rank = 1


@dataclass(frozen=True)
class Structure(Node):
    """A structure constructor, with a value or None for each component."""

    OPERANDS = ("inherited", "values")
    values: tuple[Expr | None, ...]
    type: Type
    inherited: Expr | None = None  # the value of a parent component, which gives all of its components
    rank = 0


Expr = Const | Ref | Apply | Internal | Invoke | Array | Structure
TRUE, FALSE = Const(True, LOGICAL), Const(False, LOGICAL)


def ref(variable: Variable, *subscripts: Expr | Range) -> Ref:
    return Ref((Part(variable, subscripts),))


def selected(owner: Ref, part: Part) -> Ref:
    """Return a component of a structure. An inherited one has one path, whether or not its parent is named."""
    last = owner.path[-1]
    if last.has(Attr.PARENT) or (last.has(Attr.EXACT_TYPE) and _declares(owner.path[-2], part.variable)):
        return selected(Ref(owner.parts[:-1]), part)
    return Ref((*owner.parts, part))


def _declares(owner: Variable, component: Variable) -> bool:
    """Return whether the declared type of a variable has a component. Passes make copies of components."""
    declared = owner.type.derived.components if owner.type.derived else ()
    return any((other.name, other.at) == (component.name, component.at) for other in declared)


def declared_path(path: Path) -> Path:
    """Return a path from the variable that the user has declared, through associate names and captured components."""
    return (*declared_path(path[0].selector.path), *path[1:]) if path[0].selector else path


def path_name(path: Path) -> str:
    """Spell a path as the source does, such as `grid%nodes`."""
    return "%".join(variable.name for variable in path)


def is_builtin(expr: Expr | None, operation: Builtin) -> bool:
    return isinstance(expr, Internal) and expr.operation is operation
