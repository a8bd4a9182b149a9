"""The views of a kernel. A view is the descriptor by which the run time hands one variable to generated code."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable
from dataclasses import dataclass

from fortlane.abi.declarations import fields_of
from fortlane.abi.layouts import View
from fortlane.compiler.ir import Attr, Const, DerivedType, Dim, Expr, Part, Ref, Type, Variable, given
from fortlane.compiler.ir.addresses import address_of_type
from fortlane.compiler.ir.entities import NOWHERE
from fortlane.compiler.ir.fold import ONE, ZERO, minus, plus
from fortlane.compiler.ir.walk import variables
from fortlane.compiler.scalarise.outline.kernel import Kernel

_FIELDS = {
    name: Variable(
        name,
        Type("logical" if of.ctype is ctypes.c_bool else "integer", ctypes.sizeof(of.ctype)),
        (Dim(ONE, Const(size)),) if size else (),
        "component",
    )
    for name, of, size in fields_of(View)
}
_VIEW = DerivedType("fl_view", "", NOWHERE, None, frozenset(), lambda: tuple(_FIELDS.values()), dict)
VIEWS = given("fl_views", Type("derived", derived=_VIEW), (Dim(ONE, None, True),))


@dataclass
class Views:
    """The variables of one kernel that have a view, in the order of their numbers."""

    kernel: Kernel
    roots: list[Variable]  # the user's own variables
    members: list[Variable]  # the captured components of those
    stamps: list[Variable]
    starts: list[Variable]  # the values that the launch itself holds

    @classmethod
    def of(cls, kernel: Kernel, used: Iterable[Variable]) -> Views:
        """Return the views that are needed for these variables, and for all that their designators use."""
        captures, made = kernel.captures, {*kernel.stamps.values(), *kernel.starts}
        found: dict[Variable, None] = {}

        def add(variable: Variable) -> None:
            variable = captures.unflattened(variable)
            if variable in captures.members:
                for needed in sorted(variables(captures.members[variable]), key=lambda root: root.name):
                    add(needed)
                for typed in captures.members[variable].path:
                    if typed.has(Attr.EXACT_TYPE) and typed.type.derived:
                        add(address_of_type(typed.type.derived))
            if not (variable.is_generated or variable.is_parameter) and variable not in made:
                found[variable] = None

        for variable in used:
            add(variable)
        members = [variable for variable in found if variable in captures.members]
        roots = [variable for variable in found if variable not in members]
        return cls(kernel, roots, members, list(kernel.stamps.values()), list(kernel.starts))

    @property
    def all(self) -> list[Variable]:
        return [*self.roots, *self.members, *self.stamps, *self.starts]

    def number(self, variable: Variable) -> int:
        return self.all.index(self.kernel.captures.unflattened(variable)) + 1

    def field(self, variable: Variable, name: str, *subscripts: Expr) -> Ref:
        """Return the designator of a field of a variable's view."""
        return Ref((Part(VIEWS, (Const(self.number(variable)),)), Part(_FIELDS[name], subscripts)))

    def bounds(self, array: Variable) -> list[tuple[Expr, Expr]]:
        """Return the bounds that an array has in generated code. Those that are declared as constants stay so."""
        if (self.kernel.stamped_by(array) or array) in self.kernel.captures.flat:
            return [(ZERO, minus(self.field(array, "count"), ONE))]
        bounds: list[tuple[Expr, Expr]] = []
        for number, dim in enumerate(array.dims, 1):
            lower, upper = (self.field(array, end, Const(number)) for end in ("lower", "upper"))
            if isinstance(dim.lower, Const):
                last = dim.upper if isinstance(dim.upper, Const) else plus(minus(upper, lower), dim.lower)
                bounds.append((dim.lower, last))
            else:
                bounds.append((lower, upper))
        return bounds
