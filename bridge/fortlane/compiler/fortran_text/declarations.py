"""Declarations for self-contained code: its own copies of the user's constants, types and interfaces."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from fortlane.compiler.fortran_text.expressions import expression, type_name
from fortlane.compiler.fortran_text.names import Namer
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import (
    Array,
    Attr,
    DerivedType,
    Expr,
    ImpliedDo,
    Invoke,
    Procedure,
    ProcedureAttr,
    Ref,
    Type,
    Variable,
)
from fortlane.compiler.ir.fold import constant_bounds
from fortlane.compiler.ir.shapes import has_open_length
from fortlane.compiler.ir.walk import implied_indices, subexpressions
from fortlane.errors import UnsupportedError


def deferred_shape(variable: Variable) -> str:
    return f"({', '.join(':' * len(variable.dims))})" if variable.dims else ""


class Declarations:
    """The declarations of one generated module, which grow as its code asks for them."""

    def __init__(self, program: Program, names: Namer, entered: Collection[str]) -> None:
        self.program, self.names = program, names
        self.entered = entered  # the components through which the code reaches other objects
        self.lines: list[str] = []  # each follows those that it depends on
        self._done: set[object] = set()
        self._pointed_to: list[DerivedType] = []

    def _is_new(self, thing: object) -> bool:
        new = thing not in self._done
        self._done.add(thing)
        return new

    def type_of(self, of: Type) -> str:
        """Return the text of a type, and declare the derived types that it needs."""
        if of.derived:
            self._derived(of.derived)
            while self._pointed_to:
                self._derived(self._pointed_to.pop())
        return self._spelt(of)

    def _spelt(self, of: Type) -> str:
        if of.derived:
            return f"type({self.names.of(of.derived, of.derived.name)})"
        if has_open_length(of):
            raise UnsupportedError("a string whose length is not a constant")
        return type_name(of)

    def needs(self, exprs: Iterable[Expr | None]) -> None:
        """Declare the constants, procedures and implied-loop indices that these expressions use."""
        for expr in (inner for whole in exprs if whole for inner in subexpressions(whole)):
            if isinstance(expr, Invoke) and isinstance(expr.procedure, Procedure):
                self._external(expr.procedure, expr.type)
            elif isinstance(expr, Array):
                self._indices(expr.items)
            elif isinstance(expr, Ref) and expr.root.is_parameter:
                self._constant(expr.root)

    def _indices(self, items: Iterable[Expr | ImpliedDo]) -> None:
        for index in filter(self._is_new, implied_indices(items)):
            self.lines.append(f"{type_name(index.type)} :: {self.names(index)}")

    def shape(self, variable: Variable) -> str:
        """Return the bracketed bounds of an explicit-shape array, or "" for a scalar."""
        self.needs(variable.bounds)
        spans = []
        for dim in variable.dims:
            lower, upper = (expression(expr, self.names) if expr else "" for expr in (dim.lower, dim.upper))
            spans.append(upper if lower == "1" else f"{lower}:{upper}")
        return f"({', '.join(spans)})" if spans else ""

    def _constant(self, constant: Variable) -> None:
        if not self._is_new(constant):
            return
        has_length = not has_open_length(constant.type)
        if constant.initial is None or constant.type.derived or not (has_length or constant.type.length == "*"):
            raise UnsupportedError(f"the value of the constant `{constant.name}`", constant.at)
        self.needs([constant.initial])
        value, bounds = expression(constant.initial, self.names), constant_bounds(constant)
        if bounds and len(bounds) > constant.initial.rank == 1:  # DATA lists the elements in order
            value = f"reshape({value}, [{', '.join(str(upper - lower + 1) for lower, upper in bounds)}])"
        of = self.type_of(constant.type) if has_length else "character(len=*)"
        declared = f"{of}, parameter :: {self.names(constant)}{self.shape(constant)}"
        self.lines.append(f"{declared} = {value}")

    def _derived(self, derived: DerivedType) -> None:
        """Declare a copy of a type. The same components give the same layout, whose size is checked at run time."""
        if not self._is_new(derived):
            return
        name, parent = self.names.of(derived, derived.name), derived.parent
        if parent:
            self._derived(parent)
        extends = f", extends({self.names.of(parent, parent.name)})" if parent else ""
        members = [f"  {self._component(variable)}" for variable in derived.own_components]
        self.lines += [f"type{extends} :: {name}", *members, f"end type {name}"]

    def _component(self, component: Variable) -> str:
        of = component.type
        if component.has(Attr.UNREADABLE) or (of.base == "character" and of.kind != 1):
            raise UnsupportedError(f"the declaration of the component `{component.name}`", component.at)
        if of.base == "procedure":
            return f"integer(8) :: {component.name}"  # the address of its target
        indirect = next((word for word in (Attr.ALLOCATABLE, Attr.POINTER) if component.has(word)), None)
        if of.derived and indirect == "pointer" and component.name in self.entered:
            self._pointed_to.append(of.derived)  # it may hold this type, and so must follow it
        elif of.derived and (not indirect or component.name in self.entered):
            self._derived(of.derived)
        if not indirect:
            return f"{self._spelt(of)} :: {component.name}{self.shape(component)}"
        if of.base == "any" or of.length == ":":
            spelt = "class(*)" if of.base == "any" else "character(len=:)"
        else:
            spelt = "type(fl_opaque)" if of.derived and component.name not in self.entered else self._spelt(of)
        spelt = spelt.replace("type(", "class(") if of.polymorphic else spelt
        return f"{spelt}, {indirect} :: {component.name}{deferred_shape(component)}"

    def _external(self, procedure: Procedure, result: Type) -> None:
        if not self._is_new(procedure):
            return
        name = procedure.name
        if procedure.has(ProcedureAttr.SOURCELESS):
            typed = "" if result.base == "any" else f"{type_name(result)}, "
            self.lines.append(f"{typed}external :: {name}")
            return
        header = self.program.way_into(procedure).header.text
        binding = re.search(r"""bind\s*\(\s*c\s*(,\s*name\s*=\s*(['"])\w*\2\s*)?\)""", header, re.IGNORECASE)
        kind, dummies = "subroutine" if result.base == "any" else "function", procedure.signature.dummies
        lines = [f"{kind} {name}({', '.join(dummy.name for dummy in dummies)}) {binding[0] if binding else ''}"]
        for dummy in dummies:
            of = "character(len=*)" if dummy.type.base == "character" and not binding else type_name(dummy.type)
            lines.append(f"  {of}{', value' * dummy.has(Attr.VALUE)} :: {dummy.name}{'(*)' * bool(dummy.dims)}")
        if kind == "function":
            lines.append(f"  {type_name(result)} :: {name}")
        self.lines += ["interface", *(f"  {line}" for line in (*lines, f"end {kind}")), "end interface"]
