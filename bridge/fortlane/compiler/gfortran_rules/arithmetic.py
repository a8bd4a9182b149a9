"""Spell out the powers that gfortran does not leave to the maths library, with the operations that it would use."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.gfortran_rules.folding import rounds_once
from fortlane.compiler.gfortran_rules.powers import MAX_SPLIT, product, raised, value_of
from fortlane.compiler.ir import Apply, Attr, Body, Builtin, Const, Expr, Ref, Variable, is_builtin, ref
from fortlane.compiler.ir.fold import ONE, apply, chain, convert
from fortlane.compiler.ir.walk import expressions, is_constant, map_children, map_expressions, rewrite_all, transform

_MOST_HALVES = 16


def with_constants_named(body: Body) -> Body:
    """Make a named constant of each expression that gfortran folds to other bits than running code would give."""
    named: dict[Expr, Ref] = {}

    def visit(expr: Expr) -> Expr:
        if isinstance(expr, Ref) or expr.rank or not is_constant(expr) or not rounds_once(expr):
            return map_children(expr, visit)
        made = Variable("constant", expr.type, attributes=frozenset({Attr.PARAMETER}), initial=expr)
        return named.setdefault(expr, ref(made))

    return transform(body, lambda stmt: [map_expressions(stmt, visit)])


def with_powers_lowered(body: Body, fast: bool) -> Body:
    """Turn each power with a small constant exponent into products, and give any other real power one type."""
    return rewrite_all(
        body, lambda expr: _lowered(expr, fast) if isinstance(expr, Apply) and expr.name == "**" else expr
    )


def _lowered(power: Apply, fast: bool) -> Expr:
    of, (base, exponent) = power.type, expressions(power)
    if of.base == "complex" or of.kind > 8:
        return power
    base, value = convert(base, of), value_of(exponent)
    if exponent.type.base == "integer":
        is_small = value is not None and abs(value) < MAX_SPLIT and exponent.type.kind <= 4
        if value is not None and is_small and (of.base == "real" or value >= 0):
            return raised(base, int(value))
        return replace(power, args=(base, exponent if value is None else Const(int(value), exponent.type)))
    if value in (-1, 0, 1, 2):
        return raised(base, int(value or 0))
    halves = 2 * (value_of(expressions(exponent)[0]) or 0 if is_builtin(exponent, Builtin.HIDDEN) else value or 0)
    if not fast or halves % 1 or not 0 < abs(halves) <= _MOST_HALVES:
        return replace(power, args=(base, convert(exponent, of)))
    whole, half = divmod(abs(int(halves)), 2)
    made = chain("*", [*([product(base, whole)] if whole else []), *([apply("sqrt", base)] if half else [])])
    return made if halves > 0 else apply("/", convert(ONE, of), made)
