"""What Fortran names stand for: types, variables and procedures. Entities compare by identity."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from fortlane.errors import Location

if TYPE_CHECKING:
    from fortlane.compiler.ir.expressions import Expr, Ref
    from fortlane.compiler.ir.statements import Body

Base = Literal["integer", "real", "complex", "logical", "character", "derived", "procedure", "any", "c_ptr"]
Storage = Literal["local", "dummy", "result", "module", "common", "component"]
NOWHERE = Location("", 0)


@dataclass(frozen=True)
class Type:
    """A type with its kind worked out. The base "any" is `class(*)` or `type(*)`."""

    base: Base
    kind: int = 0
    length: Expr | Literal["*", ":"] | None = None
    derived: DerivedType | None = None
    polymorphic: bool = False
    interface: Procedure | None = None  # of a procedure dummy or pointer; None if it is a bare `external`


INTEGER = Type("integer", 4)
OFFSET = Type("integer", 8)
LOGICAL = Type("logical", 4)


@dataclass(frozen=True)
class Dim:
    """One dimension. Constant bounds are folded to literals.

    Explicit shape has both bounds. Assumed shape has a lower one, and assumed size is marked too.
    Deferred shape (allocatable or pointer) has neither.
    """

    lower: Expr | None = None
    upper: Expr | None = None
    assumed_size: bool = False


@dataclass(frozen=True, eq=False)
class Variable:
    """A variable, named constant or component.

    `attributes` holds lower-case Fortran attributes (allocatable, pointer, target, optional, value, parameter,
    save, private, protected, contiguous, volatile, external), and "equivalenced".
    `owner` is the name of the module or COMMON block (empty for the blank one) that holds it.
    `selector` is the designator that it is another name for, as an associate name is.
    """

    name: str
    type: Type
    dims: tuple[Dim, ...] = ()
    storage: Storage = "local"
    owner: str = ""
    attributes: frozenset[str] = frozenset()
    intent: Literal["", "in", "out", "inout"] = ""
    initial: Expr | None = None
    at: Location = NOWHERE
    selector: Ref | None = None

    @property
    def bounds(self) -> tuple[Expr, ...]:
        """The lower and upper bounds that its declaration states."""
        return tuple(bound for dim in self.dims for bound in (dim.lower, dim.upper) if bound)

    def has(self, *attributes: str) -> bool:
        """Whether it has any of these attributes."""
        return not self.attributes.isdisjoint(attributes)

    def __repr__(self) -> str:
        return f"<{self.name}>"


def scratch(name: str, of: Type, dims: tuple[Dim, ...] = (), at: Location = NOWHERE) -> Variable:
    """A variable of the generated code, which lives within one iteration."""
    return Variable(name, of, dims, attributes=frozenset({"scratch"}), at=at)


@dataclass(frozen=True, eq=False)
class DerivedType:
    """A derived type. Its parts are resolved on first use, since a type may point to itself."""

    name: str
    module: str  # empty if it is declared in a procedure
    at: Location
    parent: DerivedType | None
    attributes: frozenset[str]  # sequence, bind, abstract, private, final, bound (it has type-bound procedures)
    resolve_components: Callable[[], tuple[Variable, ...]] = field(repr=False)
    resolve_bindings: Callable[[], dict[str, Binding]] = field(repr=False)

    @cached_property
    def components(self) -> tuple[Variable, ...]:
        """All components in storage order, the inherited ones first."""
        return (self.parent.components if self.parent else ()) + self.resolve_components()

    @cached_property
    def bindings(self) -> dict[str, Binding]:
        """Type-bound procedures by name, the inherited ones included."""
        return (self.parent.bindings if self.parent else {}) | self.resolve_bindings()


@dataclass(frozen=True)
class Binding:
    """A type-bound procedure. A generic one lists other bindings by name, and has no procedure."""

    procedure: Procedure | None
    passed: str | None  # the dummy that receives the object; None for `nopass`
    specifics: tuple[str, ...] = ()
    private: bool = False


@dataclass(frozen=True)
class Signature:
    dummies: tuple[Variable, ...]
    result: Variable | None


@dataclass(frozen=True, eq=False)
class Procedure:
    """A subroutine, function or main program. Its parts are resolved on first use, and may raise UnsupportedError."""

    name: str
    module: str  # empty if it is external
    at: Location
    attributes: frozenset[str]  # function, program, pure, elemental, recursive, bind, private, internal, interface
    resolve_signature: Callable[[], Signature] = field(repr=False)
    resolve_body: Callable[[], Body] | None = field(repr=False)  # None if there is no source

    @cached_property
    def signature(self) -> Signature:
        return self.resolve_signature()

    @cached_property
    def body(self) -> Body | None:
        return self.resolve_body() if self.resolve_body else None


@dataclass(frozen=True, eq=False)
class Generic:
    """A generic name. `specifics` includes those of `outer`, the host's generic of that name, which are tried last."""

    name: str
    module: str
    at: Location
    specifics: tuple[Procedure, ...]
    outer: Generic | None = None


Entity = Variable | DerivedType | Procedure | Generic
