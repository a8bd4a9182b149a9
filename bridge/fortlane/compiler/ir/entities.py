"""What Fortran names stand for: types, variables and procedures. Entities compare by identity."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from fortlane.abi.names import storage_name
from fortlane.compiler.ir.attributes import Attr, Origin, ProcedureAttr, TypeAttr
from fortlane.compiler.ir.nodes import Node
from fortlane.errors import Location, UnsupportedError

if TYPE_CHECKING:
    from fortlane.compiler.ir.expressions import Expr, Ref
    from fortlane.compiler.ir.statements import Body

Base = Literal["integer", "real", "complex", "logical", "character", "derived", "procedure", "any", "c_ptr"]
Storage = Literal["local", "dummy", "result", "module", "common", "component"]
NOWHERE = Location("", 0)


@dataclass(frozen=True)
class Type:
    """A Fortran type, with its kind worked out."""

    base: Base  # "any" is `class(*)` or `type(*)`
    kind: int = 0
    length: Expr | Literal["*", ":"] | None = None
    derived: DerivedType | None = None
    polymorphic: bool = False
    interface: Procedure | None = None  # of a procedure dummy or pointer; None if it is a bare `external`
    result: Type | None = None  # of such a function with no interface, if its declaration states one

    def holds(self, value: int) -> bool:
        """Return whether an integer of this kind can hold both a value and its negation."""
        return bool(abs(value) < 2 ** (8 * self.kind - 1))


INTEGER = Type("integer", 4)
OFFSET = Type("integer", 8)
LOGICAL = Type("logical", 4)


@dataclass(frozen=True)
class Dim:
    """One dimension of an array. Constant bounds are folded to literals."""

    lower: Expr | None = None  # None for deferred shape, which an allocatable or a pointer has
    upper: Expr | None = None  # None unless the shape is explicit
    assumed_size: bool = False


@dataclass(frozen=True, eq=False)
class Variable(Node):
    """A variable, named constant or component."""

    name: str
    type: Type
    dims: tuple[Dim, ...] = ()
    storage: Storage = "local"
    owner: str = ""  # the name of the module or COMMON block that holds it; empty for blank COMMON
    attributes: frozenset[Attr] = frozenset()
    intent: Literal["", "in", "out", "inout"] = ""
    initial: Expr | None = None
    at: Location = NOWHERE
    selector: Ref | None = None  # the designator that it is another name for, as an associate name is
    origin: Origin = Origin.USER
    passed: str = ""  # the dummy that `pass(...)` names, of a procedure pointer that is a component

    @property
    def bounds(self) -> tuple[Expr, ...]:
        """The lower and upper bounds that its declaration states."""
        return tuple(bound for dim in self.dims for bound in (dim.lower, dim.upper) if bound)

    @property
    def sizes(self) -> tuple[Expr, ...]:
        """The bounds and the length that its declaration states."""
        return self.bounds if isinstance(self.type.length, str | None) else (*self.bounds, self.type.length)

    @property
    def global_name(self) -> str:
        """The name by which the run time knows its storage, if it lies in a module or a COMMON block."""
        if self.storage not in ("module", "common"):
            return ""
        return storage_name(self.owner, self.name, self.owner if self.storage == "common" else None)

    def has(self, *attributes: Attr) -> bool:
        """Return whether it has any of these attributes."""
        return not self.attributes.isdisjoint(attributes)

    @cached_property
    def is_scratch(self) -> bool:
        return self.origin is Origin.SCRATCH

    @property
    def is_given(self) -> bool:
        return self.origin in (Origin.GIVEN, Origin.JOB)

    @property
    def is_generated(self) -> bool:
        """Whether generated code holds it, so that the user's routine need not pass it."""
        return self.is_scratch or self.is_given or self.origin is Origin.OUTER

    @property
    def is_container(self) -> bool:
        return self.origin is Origin.CONTAINER

    @cached_property
    def is_parameter(self) -> bool:
        return Attr.PARAMETER in self.attributes

    @property
    def is_indirect(self) -> bool:
        """Whether its data lie elsewhere, as those of an allocatable or a pointer do."""
        return self.has(Attr.ALLOCATABLE, Attr.POINTER)

    def __repr__(self) -> str:
        return f"<{self.name}>"


def scratch(
    name: str, of: Type, dims: tuple[Dim, ...] = (), at: Location = NOWHERE, marks: Iterable[Attr] = ()
) -> Variable:
    """Make a variable of the generated code, which lives within one iteration."""
    return Variable(name, of, dims, attributes=frozenset(marks), at=at, origin=Origin.SCRATCH)


def given(name: str, of: Type, dims: tuple[Dim, ...] = ()) -> Variable:
    """Make a variable that the run time or the back end sets."""
    return Variable(name, of, dims, origin=Origin.GIVEN)


@dataclass(frozen=True, eq=False)
class DerivedType:
    """A derived type. Its parts are resolved on first use, since a type may point to itself."""

    name: str
    module: str  # empty if it is declared in a procedure
    at: Location
    parent: DerivedType | None
    attributes: frozenset[TypeAttr]
    resolve_components: Callable[[], tuple[Variable, ...]] = field(repr=False)
    resolve_bindings: Callable[[], dict[str, Binding]] = field(repr=False)

    def has(self, *attributes: TypeAttr) -> bool:
        return not self.attributes.isdisjoint(attributes)

    @property
    def lineage(self) -> tuple[DerivedType, ...]:
        """The type itself, its parent, and so on."""
        return (self, *(self.parent.lineage if self.parent else ()))

    @cached_property
    def components(self) -> tuple[Variable, ...]:
        """All components in storage order, the inherited ones first."""
        return (self.parent.components if self.parent else ()) + self.resolve_components()

    @property
    def own_components(self) -> tuple[Variable, ...]:
        """The components that it does not inherit."""
        return self.components[len(self.parent.components) if self.parent else 0 :]

    @cached_property
    def as_parent(self) -> Variable:
        """The component by which an extension names the part that it inherits from this type."""
        of = Type("derived", derived=self)
        return Variable(self.name, of, storage="component", attributes=frozenset({Attr.PARENT}), at=self.at)

    @cached_property
    def bindings(self) -> dict[str, Binding]:
        """Type-bound procedures by name, the inherited ones included."""
        return (self.parent.bindings if self.parent else {}) | self.resolve_bindings()


@dataclass(frozen=True)
class Binding:
    """A type-bound procedure."""

    procedure: Procedure | None  # None for a generic binding
    passed: str | None  # the dummy that receives the object; None for `nopass`
    specifics: tuple[str, ...] = ()  # the names of the bindings that a generic one stands for
    private: bool = False


@dataclass(frozen=True)
class Signature:
    dummies: tuple[Variable, ...]
    result: Variable | None

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The dummies, and then the result if there is one."""
        return (*self.dummies, self.result) if self.result else self.dummies


@dataclass(frozen=True, eq=False)
class Procedure:
    """A subroutine, function or main program. Its parts are resolved on first use, and may raise UnsupportedError."""

    name: str
    module: str  # empty if it is external
    at: Location
    attributes: frozenset[ProcedureAttr]
    resolve_signature: Callable[[], Signature] = field(repr=False)
    resolve_body: Callable[[], Body] | None = field(repr=False)  # None if there is no source

    def has(self, *attributes: ProcedureAttr) -> bool:
        return not self.attributes.isdisjoint(attributes)

    @cached_property
    def signature(self) -> Signature:
        return self.resolve_signature()

    @cached_property
    def body(self) -> Body | None:
        return self.resolve_body() if self.resolve_body else None


def statement_function(name: str, signature: Signature, body: Body, at: Location) -> Procedure:
    attributes = frozenset({ProcedureAttr.FUNCTION, ProcedureAttr.INTERNAL, ProcedureAttr.STATEMENT_FUNCTION})
    return Procedure(name, "", at, attributes, lambda: signature, lambda: body)


def sourceless(name: str, module: str, at: Location) -> Procedure:
    """Make a procedure that has neither signature nor body."""

    def unknown() -> Signature:
        raise UnsupportedError(f"`{name}`, which has no source", None if at is NOWHERE else at)

    return Procedure(name, module, at, frozenset({ProcedureAttr.SOURCELESS}), unknown, None)


@dataclass(frozen=True, eq=False)
class Generic:
    """A generic name, which stands for several specific procedures."""

    name: str
    module: str
    at: Location
    specifics: tuple[Procedure, ...]  # with those of `outer`, which are tried last
    outer: Generic | None = None  # the host's generic of the same name


Entity = Variable | DerivedType | Procedure | Generic


def types_within(derived: DerivedType | None) -> Iterator[DerivedType]:
    """Yield a type, its parents, and the types of the components that it holds by value."""
    if derived:
        yield derived
        parts = (member.type.derived for member in derived.components if not member.is_indirect)
        for inner in (derived.parent, *parts):
            yield from types_within(inner)


def is_finalised(variable: Variable) -> bool:
    """Return whether a final subroutine runs when a variable goes out of scope."""
    return any(derived.has(TypeAttr.HAS_FINAL) for derived in types_within(variable.type.derived))


def has_bound_assignment(derived: DerivedType | None) -> bool:
    """Return whether assigning an object runs a type-bound procedure, of its own or of a member's."""
    return any("assignment(=)" in inner.bindings for inner in types_within(derived))


def specific_procedures(named: Procedure | Generic) -> tuple[Procedure, ...]:
    return named.specifics if isinstance(named, Generic) else (named,)
