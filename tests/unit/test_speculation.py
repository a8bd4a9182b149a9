"""An expression that may be evaluated early never traps, whatever the values."""

import itertools
from contextlib import suppress

import pytest

from fortlane.compiler.analysis.speculation import certain_loads, is_invariant, is_safe, within_bounds
from fortlane.compiler.ir import Attr
from unit.interpreter import Overflow, Trap, evaluate, filled
from unit.support import add, at, invoke, lift, member, op, seeded, structure, temporary, variable

i, j, n = (variable(name) for name in "ijn")
fixed, square, sized = variable("fixed", (0, 2)), variable("square", 2, (-1, 1)), variable("sized", n)
open_ended = variable("open_ended", "*", storage="dummy")
linked = variable("linked", attributes=frozenset([Attr.POINTER]))
records = variable("records", 2, of=structure(fixed, linked))


def expression(rng, depth):
    def inner():
        return expression(rng, depth - 1)

    if not depth or rng.random() < 0.3:
        return lift(rng.choice([i, j, -1, 0, 1, 1, 2, 2, 3]))
    if rng.random() < 0.5:
        return op(rng.choice(["+", "-", "min", "/", "mod", "modulo"]), inner(), inner())
    first, second = (expression(rng, rng.choice([0, 0, depth - 1])) for _ in range(2))
    elements = [at(array, first) for array in (fixed, fixed, fixed, sized, open_ended)]
    return rng.choice([*elements, at(square, first, second), member(at(records, first), at(fixed, second)), invoke()])


def traps(expr, values):
    try:
        with suppress(Overflow):
            evaluate(expr, values, filled(0))
    except Trap:
        return True
    return False


def test_a_safe_expression_neither_traps_nor_leaves_bounds():
    cases = [{i: a, j: b, n: 0} for a, b in itertools.product([0, -1, 9, -(2**31)], repeat=2)]
    safe = trapping = 0
    for seed, rng in seeded(1000):
        expr = expression(rng, 2)
        can_trap = any(traps(expr, values) for values in cases)
        assert not (is_safe(expr) and can_trap), seed
        safe, trapping = safe + is_safe(expr), trapping + can_trap
    assert min(safe, trapping) > 300


@pytest.mark.parametrize(
    "expr", [at(fixed, 0), at(square, 2, -1), member(at(records, 2), at(fixed, 2)), op("/", i, 2), op("/", 1.0, 0.0)]
)
def test_constant_elements_and_divisors_and_real_division_are_safe(expr):
    assert is_safe(expr)


@pytest.mark.parametrize(
    "expr", [member(at(records, 1), linked), at(variable("old", 1, storage="dummy"), 1), at(open_ended, 1)]
)
def test_what_a_pointer_or_an_array_of_unknown_size_holds_may_not_exist(expr):
    assert not is_safe(expr)


@pytest.mark.parametrize("element", [at(square, i, j), member(at(records, i), at(fixed, j))])
def test_the_test_of_bounds_is_true_exactly_for_elements_that_exist(element):
    for values in ({i: a, j: b} for a, b in itertools.product(range(-2, 5), repeat=2)):
        assert evaluate(within_bounds(element), values) == (not traps(element, values))


def test_an_invariant_is_safe_and_reads_neither_scratch_nor_what_the_loop_writes():
    candidates = [add(n, at(fixed, 1)), add(n, i), add(n, temporary("t")), op("/", 1, n)]
    assert [is_invariant(expr, {i}) for expr in candidates] == [True, False, False, False]


def test_an_operand_that_may_be_skipped_is_no_certain_load():
    guard, guarded = op(">", n, 0), op(">", at(sized, i), 0)
    assert certain_loads(guarded) == {at(sized, i), lift(i)}
    assert certain_loads(op(".and.", guard, guarded)) == certain_loads(op("merge", i, j, guard)) == {lift(n)}
