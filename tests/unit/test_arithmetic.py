"""Folding and polynomials give the values that Fortran's integer arithmetic gives."""

import itertools
import math

import pytest

from fortlane.compiler.analysis.polynomial import Poly, polynomial, tidy
from fortlane.compiler.ir import FALSE, INTEGER, LOGICAL, OFFSET, TRUE, Apply, Array, Attr, Const, Type
from fortlane.compiler.ir.fold import all_of, any_of, apply, fold, integer, minus, negation, plus, times, trips
from unit.interpreter import Invalid, Overflow, evaluate
from unit.support import add, at, invoke, lift, mul, op, seeded, sub, variable, wide

i, j, n = (variable(name) for name in "ijn")
flag = variable("flag", of=LOGICAL)


def expression(rng, leaves, names=("+", "-", "*", "+", "-", "*", "neg", "()", "/", "mod", "min"), depth=3):
    if not depth or rng.random() < 0.15:
        return lift(rng.choice([*leaves, *leaves, 0, 1, 1, -1, 2, 3, -7]))
    name = rng.choice(names)
    return op(name, *(expression(rng, leaves, names, depth - 1) for _ in range(1 if name in ("neg", "()") else 2)))


def valid_cases(expr, rng, largest=9):
    """Yield values of the variables for which an expression has a result, each with that result."""
    for _ in range(4):
        values = {name: rng.randint(-largest, largest) for name in (i, j, n)}
        try:
            yield values, evaluate(expr, values)
        except Invalid:
            continue


def value_of(poly, values):
    terms = poly.terms.items()
    return sum(factor * math.prod(evaluate(atom, values) for atom in monomial) for monomial, factor in terms)


@pytest.mark.parametrize("kind", [1, 4, 8])
@pytest.mark.parametrize("name", ["+", "-", "*", "/", "mod", "modulo", "min", "max", "iand", "ior", "ieor", "<", "=="])
def test_constants_are_folded_unless_the_result_overflows_or_does_not_exist(name, kind):
    huge = 2 ** (8 * kind - 1) - 1
    for a, b in itertools.product([0, 1, -1, 2, -2, 3, 7, -7, huge, -huge, huge // 2 + 1], repeat=2):
        expr = op(name, Const(a, Type("integer", kind)), Const(b, Type("integer", kind)))
        try:
            result = evaluate(expr)
        except Invalid:
            result = None
        # The most negative integer has no literal.
        assert fold(expr) == (expr if result in (None, -huge - 1) else Const(result, expr.type)), (a, b)


@pytest.mark.parametrize(
    ("expr", "value"),
    [
        (op("/", -7, 2), -3),
        (op("mod", -7, 2), -1),
        (op("modulo", -7, 2), 1),
        (op("modulo", 7, -2), -1),
        (op("**", -2, 5), -32),
        (op("**", 2, 31), None),
        (op("**", wide(2), 31), 2**31),
        (op("**", 0, -1), None),
        (op("int", 128, of=Type("integer", 1)), None),
        (op("merge", 1, n, op("<", 1, 2)), 1),
        (op("merge", 1, invoke(), True), None),
        (add(n, 1), None),
    ],
)
def test_constant_expressions_follow_the_rules_of_fortran(expr, value):
    assert integer(expr) == value


def test_real_arithmetic_is_left_to_the_compiler():
    real = variable("x", of=lift(0.0).type)
    for expr in (add(0.1, 0.2), add(real, 0), mul(1, real), op("<", 0.1, 0.2)):
        assert fold(expr) == expr


def test_connectives_keep_their_truth_tables_and_their_calls():
    for name, left, right in itertools.product([".and.", ".or.", ".eqv.", ".neqv."], *[[True, False, flag]] * 2):
        for values in ({flag: True}, {flag: False}):
            assert evaluate(fold(op(name, left, right)), values) == evaluate(op(name, left, right), values)
    called = op(">", invoke(), 0)
    assert fold(op(".and.", False, called)) == op(".and.", False, called)
    assert fold(op(".and.", False, flag)) == FALSE
    assert (all_of([]), any_of([]), all_of([lift(flag), TRUE, lift(flag)])) == (TRUE, FALSE, lift(flag))
    assert negation(negation(lift(flag))) == lift(flag)


def test_an_element_of_a_named_constant_is_found_in_array_element_order():
    listed = Array(tuple(map(lift, range(10, 16))), INTEGER)
    shaped = Apply("reshape", (listed, Array((lift(2), lift(3)), INTEGER), None, None), INTEGER, 2)
    table = variable("table", (0, 1), 3, attributes=frozenset([Attr.PARAMETER]), initial=shaped)
    assert [integer(at(table, row, column)) for column in (1, 2, 3) for row in (0, 1)] == list(range(10, 16))
    assert integer(at(table, 2, 1)) is integer(at(table, 0, n)) is None


def test_folding_keeps_the_value_and_the_type():
    changed = 0
    for seed, rng in seeded(500):
        expr = expression(rng, [i, wide(j)])
        folded = fold(expr)
        changed += folded != expr
        assert folded.type == expr.type, seed
        assert all(evaluate(folded, values) == value for values, value in valid_cases(expr, rng)), seed
    assert changed > 250


def test_the_builders_of_sums_and_products_keep_the_value():
    for seed, rng in seeded(500):
        a, b = (expression(rng, [i], ("+", "-"), rng.randint(0, 2)) for _ in range(2))
        for build, name in ((plus, "+"), (minus, "-"), (times, "*")):
            cases = valid_cases(op(name, a, b), rng)
            assert all(evaluate(build(a, b), values) == value for values, value in cases), seed
    assert plus(plus(lift(i), lift(2)), lift(-5)) == sub(i, 3)


def test_a_mixed_operation_has_the_wider_type():
    single = variable("x", of=Type("real", 4))
    assert apply("+", lift(i), wide(j)).type == OFFSET
    assert apply("+", lift(single), wide(j)).type == single.type
    assert apply("max", lift(i), wide(j)).args == (wide(i), wide(j))


def test_the_trip_count_is_that_of_the_loop():
    for first, last, step in itertools.product(range(-4, 5), range(-4, 5), (1, 2, 3, -1, -2, -3)):
        wanted = len(range(first, last + (1 if step > 0 else -1), step))
        assert max(0, integer(trips(lift(first), lift(last), lift(step)))) == wanted
        assert max(0, evaluate(trips(lift(i), lift(j), lift(n)), {i: first, j: last, n: step})) == wanted


def test_a_polynomial_and_its_expression_have_the_value_of_the_original():
    tried = 0
    for seed, rng in seeded(500):
        expr = expression(rng, [i, j, n])
        poly = polynomial(expr)
        for values, value in valid_cases(expr, rng):
            assert value_of(poly, values) == evaluate(poly.expression(), values) == value, seed
            assert evaluate(tidy(expr), values) == value, seed
            assert poly.constant in (None, value), seed
            tried += 1
    assert tried > 1500


def test_equal_polynomials_have_one_form():
    for seed, rng in seeded(200):
        a, b, c = (polynomial(expression(rng, [i, j, n], depth=2)) for _ in range(3))
        left, right = (a + b) * c, c * b + a * c
        assert (left, hash(left)) == (right, hash(right)), seed
        assert (left - right).constant == 0, seed
    assert polynomial(mul(add(i, j), sub(i, j))) == polynomial(sub(mul(i, i), mul(j, j)))


def test_a_linear_polynomial_is_its_slope_times_the_atom_plus_the_rest():
    poly = polynomial(add(mul(add(n, 2), i), sub(j, 1)))
    assert poly.linear(lift(i)) == (polynomial(add(n, 2)), polynomial(sub(j, 1)))
    assert polynomial(lift(j)).linear(lift(i)) == (Poly(), polynomial(lift(j)))
    assert polynomial(mul(i, i)).linear(lift(i)) is None


@pytest.mark.parametrize(
    "expr", [op("/", mul(2, i), 2), op("int", wide(i), of=INTEGER), op("int", mul(i, 0.5), of=INTEGER)]
)
def test_a_quotient_or_a_narrowing_conversion_is_an_atom(expr):
    assert polynomial(expr) == Poly.atom(expr)


def test_tidy_gathers_like_terms():
    assert tidy(sub(add(add(i, n), 3), add(n, 1))) == add(i, 2)
    assert tidy(sub(mul(2, i), add(i, i))) == lift(0)


def test_tidy_does_not_narrow_arithmetic_that_needs_its_kind():
    needed = 0
    for seed, rng in seeded(300):
        expr = expression(rng, [wide(i), wide(j)], ("+", "-", "*"), depth=2)
        for values, value in valid_cases(expr, rng, largest=2_000_000_000):
            try:
                assert evaluate(tidy(expr), values) == value, seed
            except Overflow:
                assert tidy(expr).type == OFFSET, seed
            needed += abs(value) >= 2**31
    assert needed > 200
