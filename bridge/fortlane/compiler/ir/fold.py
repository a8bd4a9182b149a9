"""Building expressions, with integer and logical constants folded. Real arithmetic is left to the compiler."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from fortlane.compiler.ir.attributes import Attr
from fortlane.compiler.ir.entities import INTEGER, LOGICAL, Type, Variable
from fortlane.compiler.ir.expressions import FALSE, TRUE, Apply, Array, Const, Expr, ImpliedDo, Ref, Structure
from fortlane.compiler.ir.intrinsics import BIT_CAST, COMPARISONS, CONNECTIVES
from fortlane.compiler.ir.walk import has_calls, remembered, rewrite

ZERO, ONE = Const(0), Const(1)
_BASES = ("integer", "real", "complex")


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_FOLDS: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": _quotient, "neg": operator.neg,
    "**": lambda a, b: a**b if 0 <= b < 64 else None,
    "==": operator.eq, "/=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    ".and.": operator.and_, ".or.": operator.or_, ".eqv.": operator.eq, ".neqv.": operator.ne, ".not.": operator.not_,
    "()": lambda a: a, "int": lambda a: a, "logical": lambda a: a, "abs": abs, "min": min, "max": max,
    "mod": lambda a, b: a - b * _quotient(a, b), "modulo": operator.mod,
    "iand": operator.and_, "ior": operator.or_, "ieor": operator.xor,
}  # fmt: skip


def common_type(*types: Type) -> Type:
    """Return the type in which Fortran does arithmetic on operands of these types."""
    base = max((of.base for of in types), key=lambda name: _BASES.index(name) if name in _BASES else 0)
    return Type(base, max(of.kind for of in types if base == "integer" or of.base != "integer"))


def fold_node(expr: Expr) -> Expr:
    """Fold one node, whose operands are folded already."""
    if isinstance(expr, Ref):
        return (_component(expr) if expr.root.type.derived else _constant(expr)) or expr
    if not isinstance(expr, Apply) or expr.rank:
        return expr
    args = [arg for arg in expr.args if arg is not None]
    known = [arg.value if isinstance(arg, Const) and arg.type.base in ("integer", "logical") else None for arg in args]
    if expr.name in ("==", "/=") and all(isinstance(arg, Const) and arg.type.base == "character" for arg in args):
        texts = {str(arg.value).rstrip(" ") for arg in args if isinstance(arg, Const)}
        return Const((len(texts) == 1) == (expr.name == "=="), expr.type)
    if expr.name == "merge" and known[2] is not None and not has_calls(expr):
        return args[0] if known[2] else args[1]
    if expr.name in _FOLDS and None not in known and expr.type.base in ("integer", "logical"):
        if expr.name in ("/", "mod", "modulo") and known[1] == 0:
            return expr
        value = _FOLDS[expr.name](*known)
        return Const(value, expr.type) if value is not None and expr.type.holds(value) else expr
    return _identity(expr, args, known)


def _identity(expr: Apply, args: list[Expr], known: list[Any]) -> Expr:
    """Simplify an operation with a neutral or absorbing operand, such as `i + 0` or `.false. .and. a`."""
    if len(args) != 2 or expr.type.base not in ("integer", "logical"):
        return expr
    neutral = {"+": 0, "-": 0, "*": 1, "/": 1, ".and.": True, ".or.": False}.get(expr.name)
    for side in (1,) if expr.name in ("-", "/") else (1, 0):
        if neutral is not None and known[side] is not None:
            if known[side] == neutral and args[1 - side].type == expr.type:
                return args[1 - side]
            if expr.type.base == "logical" and known[side] != neutral and not has_calls(args[1 - side]):
                return Const(known[side], expr.type)
    return expr


def _constant(expr: Ref) -> Const | None:
    """Return the value of an integer or logical named constant, or of one of its elements."""
    named = expr.root
    if not named.is_parameter or named.initial is None or expr.rank or named.type.base not in ("integer", "logical"):
        return None
    whole = _folded_once(named.initial)
    value = _element(whole, expr) if whole.rank else whole
    return Const(value.value, named.type) if isinstance(value, Const) and value.type.base == named.type.base else None


@remembered
def _folded_once(initial: Expr) -> Expr:
    return fold(initial)


def _component(expr: Ref) -> Expr | None:
    """Return the value of a scalar number within a named constant of a derived type."""
    value = expr.root.initial if expr.root.is_parameter and not expr.rank and not expr.indices else None
    for component in expr.path[1:]:
        while isinstance(value, Ref) and len(value.parts) == 1 and not value.indices:
            value = value.root.initial
        if not isinstance(value, Structure) or not value.type.derived or value.inherited or component.has(Attr.PARENT):
            return None
        value = value.values[value.type.derived.components.index(component)] or component.initial
    is_number = expr.type.base in (*_BASES, "logical")
    return fold(convert(value, expr.type)) if value and is_number else None


def _element(whole: Expr, element: Ref) -> Expr | None:
    match whole:
        case Apply("reshape", (Array() as listed, _, *rest)) if not any(rest):
            whole = listed
    bounds, subscripts = constant_bounds(element.root), [integer(subscript) for subscript in element.indices]
    if not isinstance(whole, Array) or not bounds or len(element.parts) > 1 or len(subscripts) != len(bounds):
        return None
    place = 0
    for subscript, (lower, upper) in zip(subscripts[::-1], bounds[::-1], strict=True):
        if subscript is None or not lower <= subscript <= upper:
            return None
        place = place * (upper - lower + 1) + subscript - lower
    item = whole.items[place] if _is_flat(whole) and place < len(whole.items) else None
    return item if isinstance(item, Const) else None


@remembered
def _is_flat(array: Array) -> bool:
    return not any(isinstance(item, ImpliedDo) or item.rank for item in array.items)


def fold(expr: Expr) -> Expr:
    return rewrite(expr, fold_node)


def integer(expr: Expr | None) -> int | None:
    """Return the value of a constant integer expression, or None for any other."""
    value = expr if expr is None or isinstance(expr, Const) else fold(expr)
    return int(value.value) if isinstance(value, Const) and value.type.base == "integer" else None


def length_of(of: Type) -> int | None:
    """Return the length of a character type, if that is a constant."""
    return None if isinstance(of.length, str) else integer(of.length)


def apply(name: str, *args: Expr) -> Expr:
    """Build and fold an operator, or an elemental intrinsic whose type follows from its arguments."""
    if name in COMPARISONS:
        result = LOGICAL
    elif name in ("merge", "neg", "()", ".not."):
        result = args[0].type
    elif name in CONNECTIVES:
        result = Type("logical", max(arg.type.kind for arg in args))
    else:
        result = common_type(*(arg.type for arg in args))
    if name in ("min", "max", "mod", "modulo"):
        args = tuple(convert(arg, result) for arg in args)
    return fold_node(Apply(name, args, result, max(arg.rank for arg in args)))


def convert(expr: Expr, to: Type) -> Expr:
    """Return the value that assignment to a variable of the type `to` would store."""
    name = {"integer": "int", "real": "real", "complex": "cmplx", "logical": "logical"}.get(to.base)
    if name is None or expr.type == to:
        return expr
    return fold_node(Apply(name, (expr, None) if name == "cmplx" else (expr,), to, expr.rank))


def with_part(whole: Expr, name: str, value: Expr) -> Expr:
    """Return a complex value with a new part. `name` is the intrinsic that gives that part."""
    of = Type("real", whole.type.kind)
    parts = (
        convert(value, of) if part == name else Apply(part, (whole,), of, whole.rank) for part in ("real", "aimag")
    )
    return Apply("cmplx", tuple(parts), whole.type, whole.rank)


def zero_of(of: Type) -> Expr:
    return Const("0.0", of) if of.base == "real" else convert(ZERO, of)


def reinterpreted(number: Expr, to: Type) -> Expr:
    """Return the integer or real that has the bits of another of its size."""
    return number if number.type == to else Apply(BIT_CAST, (number,), to, number.rank)


def from_bits(pattern: int, of: Type) -> Expr:
    """Return the constant integer or real that has the lowest bits of this pattern."""
    whole, half = Type("integer", of.kind), 2 ** (8 * of.kind - 1)
    value = (pattern + half) % (2 * half) - half
    # No literal stands for the least integer.
    signed = Const(value, whole) if whole.holds(value) else Apply("-", (Const(1 - half, whole), Const(1, whole)), whole)
    return reinterpreted(signed, of)


def plus(a: Expr, b: Expr) -> Expr:
    """Return the sum of two integers, with its constant terms gathered into one."""
    if isinstance(a, Const) and not isinstance(b, Const):
        a, b = b, a
    shift = integer(b) if isinstance(b, Const) else None
    if shift is None:
        return apply("+", a, b)
    match a:
        case Apply("+" | "-" as sign, (rest, Const(int(earlier)))) if rest and rest.type == a.type:
            a, shift = rest, shift + (earlier if sign == "+" else -earlier)
    kind = a.type if a.type.holds(shift) and a.type.kind >= INTEGER.kind else b.type
    return apply("+" if shift >= 0 else "-", a, Const(abs(shift), kind))


def minus(a: Expr, b: Expr) -> Expr:
    if isinstance(b, Const):
        return plus(a, Const(-int(b.value), b.type))
    return ZERO if a == b else apply("-", a, b)


def times(a: Expr, b: Expr) -> Expr:
    return ZERO if 0 in (integer(a), integer(b)) else apply("*", a, b)


def trips(first: Expr, last: Expr, step: Expr = ONE) -> Expr:
    """Return the trip count of a loop. It is zero or negative if the loop does not run."""
    return apply("/", plus(minus(last, first), step), step)


def negation(test: Expr) -> Expr:
    if isinstance(test, Apply) and test.name == ".not." and test.args[0]:
        return test.args[0]
    return apply(".not.", test)


def as_choice(expr: Expr) -> tuple[Expr, Expr, Expr] | None:
    """Return an operation that may skip an operand as a test, its value if that is true, and its value otherwise."""
    match expr:
        case Apply("merge", (chosen, other, test)) if chosen and other and test:
            return test, chosen, other
        case Apply(".and." | ".or." as name, (test, rest)) if test and rest:
            return (test, rest, FALSE) if name == ".and." else (test, TRUE, rest)
    return None


def chain(name: str, terms: Iterable[Expr]) -> Expr:
    """Join the terms by one operator, grouping from the left."""
    return reduce(lambda a, b: apply(name, a, b), terms)


def all_of(tests: Iterable[Expr]) -> Expr:
    return chain(".and.", [TRUE, *dict.fromkeys(tests)])


def any_of(tests: Iterable[Expr]) -> Expr:
    return chain(".or.", [FALSE, *dict.fromkeys(tests)])


def constant_bounds(variable: Variable) -> list[tuple[int, int]] | None:
    """Return the lower and upper bound of each dimension, or None unless all are constants."""
    bounds = [(integer(dim.lower), integer(dim.upper)) for dim in variable.dims]
    known = [(lower, upper) for lower, upper in bounds if lower is not None and upper is not None]
    return known if len(known) == len(bounds) else None
