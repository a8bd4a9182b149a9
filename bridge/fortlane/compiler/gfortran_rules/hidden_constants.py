"""Operations whose operands the optimiser might find to be constants.

It would then round the result once, which the running code need not. For the same bits, neither side may do that.
"""

from __future__ import annotations

from collections.abc import Callable

from fortlane.compiler.gfortran_rules.powers import MAX_SPLIT, is_product, raised, value_of
from fortlane.compiler.ir import Apply, Assign, Body, Builtin, Expr, Internal, Ref
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.intrinsics import is_library_call
from fortlane.compiler.ir.walk import (
    expressions,
    expressions_in,
    find_all,
    is_constant,
    loads,
    rewrite_all,
    statements,
    subexpressions,
)
from fortlane.errors import Location


def may_fold_library_calls(body: Body) -> bool:
    """Return whether the optimiser might fold a call of the maths library in the original."""
    may_be_known = _may_be_known(body, _is_unknown_to_original)
    return any(is_library_call(call) and not is_constant(call) and may_be_known(call) for call in expressions_in(body))


def subtracts_from_zero(body: Body) -> bool:
    """Return whether the original may have `0.0 - i` or `0.0 - abs(x)`, which GCC 12 negates, giving -0.0."""
    operations = (expr for expr in expressions_in(body) if isinstance(expr, Apply) and expr.name == "-")
    differences = (expr for expr in operations if expr.type.base == "real" and not is_constant(expr))
    return any(is_constant(first := expressions(expr)[0]) and not value_of(first) for expr in differences)


def foldable_powers(body: Body) -> set[Location]:
    """Return the lines with an integer power that the original might work out. No flag stops the optimiser."""
    powers = [(stmt.at, expr) for stmt in statements(body) for expr in subexpressions(stmt) if is_product(expr)]
    may_be_known = _may_be_known(body if powers else (), _is_unknown_to_original)
    return {at for at, power in powers if may_be_known(power)}


def with_powers_multiplied(body: Body) -> Body:
    """Write out each integer power that the kernel might work out. The optimiser rounds a product as the code does."""
    if not any(map(is_product, expressions_in(body))):
        return body
    may_be_known = _may_be_known(body, lambda load: not (load.root.is_scratch or load.root.is_parameter))

    def multiplied(power: Expr) -> Expr:
        if not is_product(power) or not may_be_known(power):
            return power
        base, exponent = expressions(power)
        count = integer(exponent) or 0
        if abs(count) >= MAX_SPLIT or len(subexpressions(base)) > MAX_SPLIT:
            return Apply("**", (Internal(Builtin.HIDDEN, (base,), base.type), exponent), power.type)
        return raised(base, count)

    return rewrite_all(body, multiplied)


def _is_unknown_to_original(load: Ref) -> bool:
    """Return whether a load is surely data. A scalar or a local array may have been set to a constant earlier."""
    return bool(load.indices) and load.root.storage != "local" and not load.root.is_parameter


def _may_be_known(body: Body, is_data: Callable[[Ref], bool]) -> Callable[[Expr], bool]:
    """Return a test of whether an expression of this body may depend on no data."""
    assigned = find_all(body, Assign)
    from_data = {stmt.target.root for stmt in assigned if stmt.target.root.is_scratch}

    def may_be_known(expr: Expr) -> bool:
        return not any(load.root in from_data or is_data(load) for load in loads(expr))

    while doubtful := {stmt.target.root for stmt in assigned if may_be_known(stmt.value)} & from_data:
        from_data -= doubtful
    return may_be_known
