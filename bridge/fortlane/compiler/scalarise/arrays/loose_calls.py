"""Calls without an interface whose arguments are not those of the callee, and which work since all go by address."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.analysis.polynomial import tidy
from fortlane.compiler.frontend.resolve.references import tolerates_miscount
from fortlane.compiler.ir import Apply, Attr, Const, Expr, Invoke, Procedure, Ref, Require, Variable, ref
from fortlane.compiler.ir.fold import ONE, ZERO, apply, integer
from fortlane.compiler.ir.walk import designated
from fortlane.compiler.scalarise.arrays.strings import constant_length, substring
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Position, offset_of
from fortlane.compiler.scalarise.builder import Builder


def with_arguments_for(procedure: Procedure, invoke: Invoke, out: Builder) -> Invoke:
    """Return the call of a dummy procedure with one argument, or None, for each dummy of the one that it stands for."""
    dummies = procedure.signature.dummies
    if len(invoke.args) == len(dummies):
        return invoke
    if not tolerates_miscount(procedure, invoke.args):
        raise out.refuse(f"a call whose arguments do not match `{procedure.name}`")
    return replace(invoke, args=(*invoke.args, *[None] * len(dummies))[: len(dummies)])


def is_in_registers(result: Variable) -> bool:
    """Return whether a function's result takes no hidden argument, so that a `call` of it may ignore it."""
    is_number = result.type.base in ("integer", "real", "logical") and result.type.kind <= 8
    return is_number and not result.dims and not result.is_indirect


def as_array(out: Builder, scalar: Expr, dummy: Variable, extents: tuple[Expr, ...]) -> ArrayValue:
    """Return a scalar as an array of these extents.

    If it has neighbours that the original could reach, the loop runs as an op only if no other element is used.
    """
    cause = f"a scalar is passed for the array `{dummy.name}`, and the callee may use more than its first element."
    reason = cause, "Pass an array."
    array = ArrayValue(scalar.type, extents, lambda _: scalar, is_variable=isinstance(scalar, Ref))
    if not _has_neighbours(scalar):
        return replace(array, by_offset=lambda _: scalar)
    is_bounded = all(dim.upper for dim in dummy.dims) and integer(array.size) is None
    if is_bounded:
        out.emit(Require(out.at, apply("<=", array.size, ONE), reason))

    def by_offset(offset: Expr) -> Expr:
        if not is_bounded:
            out.emit(Require(out.at, apply("==", tidy(offset), ZERO), reason))
        return scalar

    def element(position: Position) -> Expr:
        return by_offset(offset_of(position, extents))

    return replace(array, element=element, by_offset=by_offset)


def _has_neighbours(scalar: Expr) -> bool:
    """Return whether a scalar may be part of something larger, such as an array, a structure or a COMMON block."""
    if (whole := designated(scalar)) is None:
        return False
    is_own = whole.root.storage in ("local", "result") and not whole.root.has(Attr.EQUIVALENCED, Attr.ASSOCIATE_NAME)
    return scalar != ref(whole.root) or not is_own or whole.root.is_indirect


def leading_part(out: Builder, string: Expr, length: int) -> Expr | None:
    """Return the start of a string that is passed for a shorter dummy, or None unless it is certain to be longer."""
    if (constant_length(string) or 0) <= length:
        return None
    if isinstance(string, Const) and str(string.value).isascii():
        return Const(str(string.value)[:length], replace(string.type, length=Const(length)))
    return substring(out, Apply("substring", (string, ONE, Const(length)), replace(string.type, length="*")))
