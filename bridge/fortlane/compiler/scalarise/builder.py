"""The builder, which collects the statements that inlining emits and makes their temporaries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from fortlane.compiler.analysis.polynomial import tidy
from fortlane.compiler.ir import (
    TRUE,
    Assign,
    Const,
    Declare,
    Dim,
    Do,
    Expr,
    If,
    Ref,
    Require,
    Stmt,
    Type,
    Variable,
    held,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, minus
from fortlane.compiler.scalarise.allocatables import Allocatables
from fortlane.errors import InlinedLocation, LimitError, Location, UnsafeKernelError, cannot_analyse

MAX_STATEMENTS = 20_000


class Builder:
    """The statements emitted so far for one op, and what inlining has noted on the way."""

    def __init__(self, at: Location, short_circuits: bool = True) -> None:
        self.calls: tuple[tuple[str, Location], ...] = ()  # those that are being inlined, as InlinedLocation has them
        self.at = at
        self.short_circuits = short_circuits  # whether gfortran skips the operand that `.and.` or `.or.` does not need
        self.emitted: list[Stmt] = []
        self.frozen: dict[Expr, Expr] = {}  # within one statement, equal values share a temporary
        self.required: list[Require] = []  # those of `when=`, which belong to no statement
        self.products: set[Location] = set()  # the lines that have a `matmul`
        self.regroups = False  # whether it spells out a sum as gfortran's front end does when it optimises
        self.unwritten: list[tuple[Location, Ref]] = []  # strings that stand for their values, and so must not change
        self.constants: dict[Expr, Variable] = {}  # a name for each constant expression that must stay whole
        self.allocatables = Allocatables()
        self.size = 0  # the statements and calls so far

    @property
    def at(self) -> Location:
        """The line of the user's source that is being lowered, with the calls that lead to it."""
        return self._at

    @at.setter
    def at(self, line: Location) -> None:
        self._at = InlinedLocation.of(line, self.calls) if self.calls and type(line) is Location else line

    @property
    def is_full(self) -> bool:
        return self.size > MAX_STATEMENTS

    def refuse(
        self, what: str, remedy: str = "Move it out of the loop, or list the routine as a ROUTINE."
    ) -> UnsafeKernelError:
        """Return the error for something at the current line that cannot be analysed."""
        what += "," * (", which " in what and not what.endswith(","))
        return cannot_analyse(f"{what} inside a parallel loop", self.at, remedy)

    def count(self, added: int = 1) -> None:
        """Count statements or calls against the limit."""
        self.size += added
        if self.is_full:
            error = self.refuse(
                f"over {MAX_STATEMENTS} statements, with all calls inlined,",
                "Leave out unused branches with `when=`, or split the kernel.",
            )
            raise LimitError(*error.args)

    def emit(self, stmt: Stmt) -> None:
        self.count()
        self.emitted.append(stmt)

    @contextmanager
    def collecting(self) -> Iterator[list[Stmt]]:
        """Collect what is emitted meanwhile in a separate list, for the caller to place or drop."""
        outer, frozen = self.emitted, self.frozen
        self.emitted, self.frozen = [], dict(frozen)
        try:
            with self.allocatables.aside():
                yield self.emitted
        finally:
            self.emitted, self.frozen = outer, frozen

    def temporary(self, name: str, of: Type, extents: Sequence[Expr] = ()) -> Ref:
        variable = scratch(name, of, tuple(Dim(ONE, self.bound(extent)) for extent in extents), self.at)
        self.emit(Declare(self.at, (variable,)))
        return ref(variable)

    def assign(self, target: Ref, value: Expr) -> None:
        self.emit(Assign(self.at, target, value))

    def freeze(self, value: Expr, name: str = "t") -> Expr:
        """Return a number or a logical as it is now, whatever later statements write."""
        return value if isinstance(value, Const) and value.type.base != "real" else self.held(value, name)

    def bound(self, value: Expr) -> Expr:
        """Return a bound for a new array: a constant, or a variable that nothing sets again."""
        return self.freeze(tidy(value), "bound")

    def held(self, value: Expr, name: str = "t") -> Expr:
        if value not in self.frozen:
            self.count(2)
            self.frozen[value] = held(self.emitted, self.at, name, value, self.at)
        return self.frozen[value]

    def when(self, test: Expr, action: Callable[[], object]) -> None:
        """Emit what `action` emits, under a test."""
        if test == TRUE:
            action()
            return
        with self.collecting() as body:
            action()
        self.emit(If(self.at, test, tuple(body)))

    def for_each(self, extents: Sequence[Expr], action: Callable[[tuple[Expr, ...]], object]) -> None:
        """Emit loops over the zero-based positions of an array, in element order."""
        indices = [scratch("k", tidy(extent).type, at=self.at) for extent in extents]
        with self.collecting() as body:
            action(tuple(map(ref, indices)))
        nest = tuple(body)
        for index, extent in zip(indices, extents, strict=True):
            nest = (Do(self.at, index, Const(0, index.type), tidy(minus(extent, ONE)), Const(1, index.type), nest),)
        for stmt in (Declare(self.at, tuple(indices)), *nest):
            self.emit(stmt)
