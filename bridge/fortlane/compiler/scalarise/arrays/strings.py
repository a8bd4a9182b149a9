"""Strings that stand for a dummy or an associate name. The IR has no variable whose length is not a constant."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.ir import INTEGER, Apply, Const, Expr, Ref
from fortlane.compiler.ir.fold import ONE, integer, length_of, minus, plus
from fortlane.compiler.ir.walk import expressions, is_constant, map_children
from fortlane.compiler.scalarise.builder import Builder


def constant_length(string: Expr) -> int | None:
    """Return the length of a string expression, if that is a constant."""
    match string:
        case Apply("//"):
            left, right = map(constant_length, expressions(string))
            return None if left is None or right is None else left + right
        case Apply("adjustl" | "adjustr" | "()" | "merge", (first, *_)) if first:
            return constant_length(first)
        case Apply("substring", (whole, first, last)) if whole:
            start, end = integer(first or ONE), integer(last) if last else constant_length(whole)
            return None if start is None or end is None else max(end - start + 1, 0)
    return length_of(string.type)


def copy_of(out: Builder, string: Expr) -> Ref | None:
    """Return a new variable that holds a string, or None if its length is not a constant."""
    length = constant_length(string)
    if length is None:
        return None
    out.assign(copy := out.temporary("text", replace(string.type, length=Const(length))), string)
    return copy


def frozen_string(out: Builder, string: Expr) -> Expr:
    """Return an expression with the value that a string has now, whatever later statements write."""
    if is_constant(string):
        return string
    if string.type.base != "character":
        return out.freeze(string)
    if isinstance(string, Ref):
        copy = None if string.root.intent == "in" else copy_of(out, string)
        if not copy:
            out.unwritten.append((out.at, string))
        return copy or map_children(string, out.freeze)
    return map_children(string, lambda operand: frozen_string(out, operand))


def substring(out: Builder, call: Apply) -> Expr:
    """Return a substring in a form that Fortran allows. A dummy may stand for any expression."""
    string, first, last = call.args
    match string:
        case Ref() | Const():
            return call
        case Apply("substring", (whole, start, end)):
            before = minus(start or ONE, ONE)
            return replace(call, args=(whole, plus(before, first or ONE), plus(before, last) if last else end))
        case Apply("trim" | "()" as name, (inner,)) if inner:
            end = last or (Apply("len_trim", (inner,), INTEGER) if name == "trim" else None)
            return substring(out, replace(call, args=(inner, first, end)))
    if string and (copy := copy_of(out, string)):
        return replace(call, args=(copy, first, last))
    raise out.refuse("a substring of an expression whose length is not a constant")
