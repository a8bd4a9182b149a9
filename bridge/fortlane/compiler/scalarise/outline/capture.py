"""What a loop reaches outside itself becomes plain variables: `grid%map(:,t)` becomes an array of its own."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import Attr, Body, Const, Dim, Do, Expr, Origin, Part, Ref, Variable, path_name
from fortlane.compiler.ir.fold import ZERO, minus
from fortlane.compiler.ir.shapes import constant_size, has_unknown_size
from fortlane.compiler.ir.walk import declared, mentioned, references, rewrite_all, statements, substitute, variables
from fortlane.compiler.scalarise.arrays.values import offset_of, position_of, stored


@dataclass
class Captures:
    """`members` gives the designator behind each plain variable that stands for a component.

    `flat` gives the array behind each one that takes a single zero-based offset.
    """

    members: dict[Variable, Ref] = field(default_factory=dict)
    flat: dict[Variable, Variable] = field(default_factory=dict)

    def origin(self, variable: Variable) -> Variable:
        """The user's own variable that holds it."""
        variable = self.flat.get(variable, variable)
        return self.origin(self.members[variable].root) if variable in self.members else variable

    def flat_view(self, array: Variable) -> Variable:
        known = next((view for view, behind in self.flat.items() if behind is array), None)
        size = constant_size(array)
        dims = (Dim(ZERO, None if size is None else Const(size - 1), has_unknown_size(array)),)
        view = known or replace(array, attributes=array.attributes | {Attr.FLAT}, dims=dims)
        self.flat[view] = array
        return view


def capture(body: Body, changing: set[Variable]) -> tuple[Body, Captures]:
    """`changing` holds the variables that the loop writes, and its index."""
    captures = Captures()
    plain: dict[Ref, Variable] = {}

    def is_steady(part: Part) -> bool:
        subscripts = Ref((part,)).indices
        ranked = len(subscripts) == len(part.variable.dims)
        scratch = any(
            variable.is_scratch or variable in changing or variable in captures.members
            for variable in variables(*subscripts)
        )
        return ranked and not scratch and all(map(is_safe, subscripts))

    def detached(expr: Expr) -> Expr:
        if not isinstance(expr, Ref) or len(expr.parts) == 1 or (expr.root.is_scratch or expr.root.is_container):
            return expr
        cut = 0
        for place, part in enumerate(expr.parts[1:], 1):
            if not is_steady(expr.parts[place - 1]):
                break
            if part.variable.is_indirect or (cut == place - 1 and not expr.parts[cut].subscripts):
                cut = place
        if not cut:
            return expr
        member = expr.parts[cut].variable
        whole = Ref((*expr.parts[:cut], Part(member)))
        if whole not in plain:
            pointed = {Attr.POINTER} if any(variable.has(Attr.POINTER) for variable in whole.path) else set()
            attributes = member.attributes | pointed | (whole.root.attributes & {Attr.TARGET})
            plain[whole] = replace(
                member, name=path_name(whole.path), storage=whole.root.storage, attributes=attributes, selector=whole
            )
            captures.members[plain[whole]] = whole
        return Ref((Part(plain[whole], expr.parts[cut].subscripts), *expr.parts[cut + 1 :]))

    return _settle_offsets(rewrite_all(body, detached), captures), captures


def with_outer_values(loop: Do) -> tuple[Do, dict[Variable, Variable]]:
    """To an inner loop, the scratch variables of the iteration around it are shared ones."""
    fresh = declared(loop.body)
    around = (variable for variable in mentioned([loop]) if variable.is_scratch and variable not in fresh)
    outer = {variable: replace(variable, origin=Origin.OUTER) for variable in around}
    (twin,) = substitute((loop,), outer)
    assert isinstance(twin, Do)
    return twin, outer


def _is_offset(part: Part) -> bool:
    return len(part.subscripts) == 1 < len(part.variable.dims)


def _settle_offsets(body: Body, captures: Captures) -> Body:
    """An array that is ever reached by offset is always reached so, unless it is scratch or a component."""
    found = (element for stmt in statements(body) for element in references(stmt))
    flattened = {
        element.root
        for element in found
        if _is_offset(element.parts[0]) and not (element.root.is_scratch or element.root.is_parameter)
    }

    def settled(expr: Expr) -> Expr:
        if not isinstance(expr, Ref) or not (expr.root in flattened or any(map(_is_offset, expr.parts))):
            return expr
        parts: list[Part] = []
        for part in expr.parts:
            array, subscripts = stored(Ref((*parts, Part(part.variable)))), Ref((part,)).indices
            if not parts and part.variable in flattened and subscripts:
                position = [minus(expr, array.lower(n)) for n, expr in enumerate(subscripts)]
                offset = subscripts[0] if _is_offset(part) else offset_of(position, array.extents)
                parts.append(Part(captures.flat_view(part.variable), (offset,)))
            elif _is_offset(part):
                parts.append(array.reference(position_of(subscripts[0], array.extents)).parts[-1])
            else:
                parts.append(part)
        return Ref(tuple(parts))

    return rewrite_all(body, settled)
