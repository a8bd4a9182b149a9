"""Which expressions may be evaluated where the original would not have evaluated them."""

from __future__ import annotations

from collections.abc import Collection

from fortlane.compiler.ir import LOGICAL, Apply, Attr, Const, Expr, Invoke, Ref, Variable, ref
from fortlane.compiler.ir.fold import all_of, apply, as_choice, constant_bounds, integer
from fortlane.compiler.ir.shapes import all_bounds, has_unknown_size
from fortlane.compiler.ir.walk import INQUIRIES, expressions, remembered, variables


@remembered
def is_safe(expr: Expr) -> bool:
    """Return whether an expression can neither leave an array's bounds nor divide an integer by zero."""
    if isinstance(expr, Ref):
        return is_in_bounds(expr)
    if isinstance(expr, Apply) and expr.name in INQUIRIES:
        return isinstance(asked := expr.args[0], Ref) and len(asked.parts) == 1
    return not isinstance(expr, Invoke) and not can_trap(expr) and all(map(is_safe, expressions(expr)))


def is_invariant(expr: Expr, changing: Collection[Variable]) -> bool:
    """Return whether it can be evaluated once, before a loop that writes these variables."""
    return is_safe(expr) and not any(used.is_scratch or used in changing for used in variables(expr))


@remembered
def certain_loads(expr: Expr) -> frozenset[Ref]:
    """Return the references that every evaluation makes. `.and.`, `.or.` and `merge` may skip operands."""
    operands = choice[:1] if (choice := as_choice(expr)) else expressions(expr)
    return frozenset([expr] if isinstance(expr, Ref) else []).union(*map(certain_loads, operands))


def is_present(element: Ref) -> list[Expr]:
    """Return the test that its variable is present, if that is optional."""
    return [Apply("present", (ref(element.root),), LOGICAL)] if element.root.has(Attr.OPTIONAL) else []


def within_bounds(element: Ref) -> Expr:
    """Return the test that an element exists. It cannot show where an array of unknown size ends."""
    open_ended = len(element.root.dims) - 1 if has_unknown_size(element.root) else None
    tests = is_present(element)
    for place, (at, (lower, upper)) in enumerate(zip(element.indices, all_bounds(element), strict=True)):
        tests += [apply(">=", at, lower), *([] if place == open_ended else [apply("<=", at, upper)])]
    return all_of(tests)


def can_trap(expr: Expr) -> bool:
    """Return whether an operation is an integer division that may be by zero, or may overflow."""
    if not isinstance(expr, Apply) or expr.type.base != "integer" or expr.name not in ("/", "mod", "modulo"):
        return False
    return not isinstance(divisor := expr.args[1], Const) or divisor.value in (0, -1)


def is_in_bounds(element: Ref) -> bool:
    """Return whether all subscripts of an element are constants within constant bounds."""
    for place, part in enumerate(element.parts):
        bounds = None if has_unknown_size(part.variable) else constant_bounds(part.variable)
        subscripts = [integer(subscript) for subscript in part.indices]
        if bounds is None or len(bounds) != len(subscripts) or (place and part.variable.is_indirect):
            return False
        pairs = zip(subscripts, bounds, strict=True)
        if not all(at is not None and lower <= at <= upper for at, (lower, upper) in pairs):
            return False
    return True
