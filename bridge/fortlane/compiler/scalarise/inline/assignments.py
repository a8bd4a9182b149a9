"""Lower one assignment statement, with the calls in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fortlane.compiler.analysis.speculation import can_trap, certain_loads, is_safe
from fortlane.compiler.ir import (
    FALSE,
    LOGICAL,
    TRUE,
    Apply,
    Assign,
    Attr,
    Dim,
    Expr,
    Invoke,
    Procedure,
    Range,
    Ref,
    Variable,
    ref,
)
from fortlane.compiler.ir.intrinsics import ARITHMETIC, is_elemental
from fortlane.compiler.ir.shapes import is_flat
from fortlane.compiler.ir.walk import expressions, has_calls, map_expressions, rewrite, subexpressions
from fortlane.compiler.scalarise.arrays.allocation import has_storage, target_for
from fortlane.compiler.scalarise.arrays.stores import require_allocated, store
from fortlane.compiler.scalarise.arrays.values import ArrayValue
from fortlane.compiler.scalarise.inline.call_order import Evaluation, check_order, check_unchanging, evaluated
from fortlane.compiler.scalarise.inline.expressions import Values
from fortlane.compiler.scalarise.inline.overlaps import (
    check_masked,
    check_masked_scalar,
    check_overlaps,
    check_result_disjoint,
)
from fortlane.errors import UnsafeKernelError


def assign(stmt: Assign, values: Values) -> None:
    """Emit an assignment, or refuse one whose result depends on the order in which gfortran works."""
    out = values.out
    _check_copies(stmt)
    own = values.allocatable(stmt.target)
    is_new = own is not None and not has_storage(out, own)  # so nothing can overlap it
    if not is_new:
        check_overlaps(stmt, values)
    shared = _shared_subscripts(stmt, values)
    names = {operand.source: Variable("subscript", operand.source.type) for operand in shared}
    if shared:
        values = values.within({names[operand.source]: operand.value for operand in shared})
        renamed = map_expressions(stmt, lambda whole: rewrite(whole, lambda e: ref(names[e]) if e in names else e))
        assert isinstance(renamed, Assign)
        stmt = renamed
    source = evaluated(out, stmt.value, values.value)
    if not is_new:
        check_result_disjoint(stmt, source.effects, values)
    value = values.steady(source.value) if stmt.target.rank else source.value
    if own:
        store(out, target_for(out, own, value, is_read=_is_operand(stmt.target, stmt.value)), value, pinned=stmt.pinned)
        return
    target = evaluated(out, stmt.target, values.value)
    check_order(out, [*shared, replace(source, value=value), target], "=")
    if stmt.target.path[-1].has(Attr.ALLOCATABLE) and not stmt.target.parts[-1].subscripts:
        if stmt.target.type.polymorphic or stmt.target.type.length == ":":
            name = stmt.target.path[-1].name
            raise out.refuse(f"an assignment that may give the allocatable `{name}` another type or length")
        if isinstance(target.value, Ref) and stmt.target not in certain_loads(stmt.value):
            require_allocated(out, target.value)
    store(out, target.value, value, pinned=stmt.pinned)


def _is_operand(whole: Ref, value: Expr) -> bool:
    """Return whether a value is arithmetic on a variable, or on a part of it."""
    if isinstance(value, Apply) and value.name in (*ARITHMETIC, "neg", "()"):
        return any(_is_operand(whole, operand) for operand in expressions(value))
    return isinstance(value, Ref) and value.path == whole.path


def assign_masked(stmt: Assign, values: Values, mask: ArrayValue, tests: Sequence[ArrayValue]) -> None:
    """Emit an assignment in a `where`. `tests` are the masks as they were written, if they call functions."""
    out = values.out

    def emit() -> None:
        check_overlaps(stmt, values)
        source = evaluated(out, stmt.value, values.value)
        check_unchanging(out, source, "this `where`")
        if has_calls(stmt) or tests:
            check_masked(stmt, [source.value, *tests], values)
        if not isinstance(source.value, ArrayValue):
            check_masked_scalar(stmt, source.value, source.effects, values)
        value = values.steady(source.value)
        store(out, values.value(stmt.target), value, mask, stmt.pinned)

    # Scalar operands are evaluated once, ahead of the elements. The mask may be all that keeps them from failing.
    scalars = (expr for expr in subexpressions(stmt.value) if not expr.rank)
    if not any(map(can_trap, scalars)) and (stmt.value.rank or is_safe(stmt.value)):
        return emit()
    is_any = out.temporary("any", LOGICAL)
    out.assign(is_any, FALSE)
    out.for_each(mask.extents, lambda position: out.when(mask.element(position), lambda: out.assign(is_any, TRUE)))
    return out.when(is_any, emit)


def _shared_subscripts(stmt: Assign, values: Values) -> list[Evaluation]:
    """Evaluate once each call that is a subscript on both sides, so that `rho(f(x))` is seen to be one element."""
    out, shared = values.out, []
    for subscript in dict.fromkeys(expressions(stmt.target)):
        if subscript.rank or not any(map(_is_call, subexpressions(subscript))):
            continue
        if subscript in subexpressions(stmt.value):
            with out.collecting():
                operand = evaluated(out, subscript, lambda expr: out.freeze(values.scalar(expr)))
            if not operand.changed:
                out.emitted += operand.effects
                shared.append(operand)
    return shared


def _is_call(expr: Expr) -> bool:
    return isinstance(expr, Invoke) or (isinstance(expr, Apply) and not is_elemental(expr.name))


def _check_copies(stmt: Assign) -> None:
    """Refuse a function that gets a packed copy of a section of the target, since the copy undoes the assignment."""
    for call in subexpressions(stmt.value):
        if not isinstance(call, Invoke):
            continue
        for dummy, actual in zip(_dummies(call), call.args, strict=False):
            is_packed = dummy.intent != "in" and is_flat(dummy)
            if is_packed and isinstance(actual, Ref) and actual.path == stmt.target.path and _has_gaps(actual):
                cause = (
                    f"gfortran passes a copy of this section of `{actual.path[-1].name}`, and stores the copy back "
                    "after the assignment, which undoes it."
                )
                raise UnsafeKernelError(cause, stmt.at, f"Declare `{dummy.name}` at {dummy.at} `intent(in)`.")


def _dummies(call: Invoke) -> Sequence[Variable]:
    """Return the dummies of a call as its caller sees them. Without an interface, any may be an explicit array."""
    called = call.procedure
    if isinstance(called, Procedure):
        return called.signature.dummies if called.resolve_body else ()
    if called.type.interface:
        return called.type.interface.signature.dummies
    return [replace(called, dims=(Dim(assumed_size=True),))] * len(call.args)


def _has_gaps(section: Ref) -> bool:
    *before, last = section.parts
    ranges = [subscript for subscript in last.subscripts if isinstance(subscript, Range)]
    are_whole = not any(triplet.lower or triplet.upper for triplet in ranges[:-1])
    leading = list(last.subscripts[: len(ranges)]) == ranges and are_whole
    return any(part.rank for part in before) or not leading or any(triplet.step for triplet in ranges)
