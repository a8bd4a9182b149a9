"""Capture the components that a loop uses as plain variables, so that `grid%map(:,t)` is an array of its own."""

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
    """The variables that capturing has made, and what each stands for."""

    members: dict[Variable, Ref] = field(default_factory=dict)  # each captured component, with its designator
    flat: dict[Variable, Variable] = field(default_factory=dict)  # each one-dimensional view, with its array

    def unflattened(self, variable: Variable) -> Variable:
        """Return the array behind a flat view, and any other variable as it is."""
        return self.flat.get(variable, variable)

    def origin(self, variable: Variable) -> Variable:
        """Return the user's own variable that holds a captured one."""
        variable = self.unflattened(variable)
        return self.origin(self.members[variable].root) if variable in self.members else variable

    def flat_view(self, array: Variable) -> Variable:
        """Return the view of an array that takes one zero-based offset, and make it if there is none yet."""
        known = next((view for view, behind in self.flat.items() if behind is array), None)
        size = constant_size(array)
        dims = (Dim(ZERO, None if size is None else Const(size - 1), has_unknown_size(array)),)
        view = known or replace(array, attributes=array.attributes | {Attr.FLAT}, dims=dims)
        self.flat[view] = array
        return view


def capture(body: Body, changing: set[Variable]) -> tuple[Body, Captures]:
    """Replace each component that all iterations share by a plain variable. `changing` is what the loop writes."""
    captures = Captures()
    plain: dict[Ref, Variable] = {}

    def is_steady(part: Part) -> bool:
        subscripts = part.indices
        ranked = len(subscripts) == len(part.variable.dims)
        used = variables(*subscripts)
        moves = any(variable.is_scratch or variable in changing or variable in captures.members for variable in used)
        return ranked and not moves and all(map(is_safe, subscripts))

    def detached(expr: Expr) -> Expr:
        if not isinstance(expr, Ref) or len(expr.parts) == 1 or (expr.root.is_scratch or expr.root.is_container):
            return expr
        cut = 0
        for place, part in enumerate(expr.parts[1:], 1):
            if not is_steady(expr.parts[place - 1]):
                break
            if (
                part.variable.is_indirect
                or part.variable.has(Attr.CODE_ADDRESS)
                or (cut == place - 1 and not expr.parts[cut].subscripts)
            ):
                cut = place
        if not cut:
            return expr
        member = expr.parts[cut].variable
        whole = Ref((*expr.parts[:cut], Part(member)))
        if whole not in plain:
            pointed = {Attr.POINTER} if any(variable.has(Attr.POINTER) for variable in whole.path) else set()
            attributes = member.attributes | pointed | (whole.root.attributes & {Attr.TARGET})
            name, storage = path_name(whole.path), whole.root.storage
            plain[whole] = replace(member, name=name, storage=storage, attributes=attributes, selector=whole)
            captures.members[plain[whole]] = whole
        return Ref((Part(plain[whole], expr.parts[cut].subscripts), *expr.parts[cut + 1 :]))

    return _settle_offsets(rewrite_all(body, detached), captures), captures


def with_outer_values(loop: Do) -> tuple[Do, dict[Variable, Variable]]:
    """Return an inner loop with the scratch of the enclosing iteration marked as shared, and that renaming."""
    fresh = declared(loop.body)
    around = (variable for variable in mentioned([loop]) if variable.is_scratch and variable not in fresh)
    outer = {variable: replace(variable, origin=Origin.OUTER) for variable in around}
    (twin,) = substitute((loop,), outer)
    assert isinstance(twin, Do)
    return twin, outer


def _is_offset(part: Part) -> bool:
    return len(part.subscripts) == 1 < len(part.variable.dims)


def _settle_offsets(body: Body, captures: Captures) -> Body:
    """Turn offsets into subscripts, or into a flat view that all uses of a shared array then go through."""
    found = (element for stmt in statements(body) for element in references(stmt))
    by_offset = (element.root for element in found if _is_offset(element.parts[0]))
    flattened = {array for array in by_offset if not (array.is_scratch or array.is_parameter)}

    def settled(expr: Expr) -> Expr:
        if not isinstance(expr, Ref) or not (expr.root in flattened or any(map(_is_offset, expr.parts))):
            return expr
        parts: list[Part] = []
        for part in expr.parts:
            array, subscripts = stored(Ref((*parts, Part(part.variable)))), part.indices
            if not parts and part.variable in flattened and subscripts:
                position = [minus(subscript, array.lower(n)) for n, subscript in enumerate(subscripts)]
                offset = subscripts[0] if _is_offset(part) else offset_of(position, array.extents)
                parts.append(Part(captures.flat_view(part.variable), (offset,)))
            elif _is_offset(part):
                parts.append(array.reference(position_of(subscripts[0], array.extents)).parts[-1])
            else:
                parts.append(part)
        return Ref(tuple(parts))

    return rewrite_all(body, settled)
