"""Which statements are recognised as a sum, an extreme or a flag."""

import pytest

from fortlane.compiler.analysis.accumulation import accumulation, with_comparisons_merged, with_terms
from fortlane.compiler.ir import LOGICAL, OFFSET
from unit.interpreter import Machine, evaluate, filled
from unit.support import REAL, add, at, let, lift, mul, op, seeded, sub, variable, when, wide

i, j, s, w = (variable(name) for name in "ijsw")
a, flag, real = variable("a", (-20, 20)), variable("flag", of=LOGICAL), variable("real", of=REAL)


@pytest.mark.parametrize(
    ("stmt", "operation", "terms"),
    [
        (let(s, add(w, s)), "sum", [(1, w)]),
        (let(s, sub(i, op("()", sub(w, s)))), "sum", [(1, i), (-1, w)]),
        (let(s, add(add(s, w), w)), "sum", [(1, w), (1, w)]),
        (let(s, sub(s, add(i, j))), "sum", [(-1, add(i, j))]),
        (let(real, add(real, i)), "sum", [(1, i)]),
        (let(at(a, add(i, 1)), add(at(a, add(1, i)), w)), "sum", [(1, w)]),
        (let(at(a, 1), add(at(a, 1), at(a, 2))), "sum", [(1, at(a, 2))]),
        (let(s, op("max", w, op("max", s, i))), "max", [(1, w), (1, i)]),
        (let(s, op("merge", w, s, op("<", w, s))), "min", [(1, w)]),
        (let(s, op("merge", w, s, op("<=", s, w))), "max", [(1, w)]),
        (let(flag, op(".or.", op(">", w, 0), flag)), "or", [(1, op(">", w, 0))]),
        (let(flag, op(".and.", flag, False)), "and", [(1, False)]),
    ],
)
def test_an_update_is_recognised_with_its_terms(stmt, operation, terms):
    found = accumulation(stmt)
    assert (found.operation, found.terms) == (operation, tuple((sign, lift(term)) for sign, term in terms))


NEAR_MISSES = {
    "no old value": let(s, add(i, w)),
    "subtracted": let(s, sub(w, s)),
    "twice": let(s, add(s, s)),
    "scaled": let(s, add(mul(2, s), w)),
    "product": let(s, mul(s, w)),
    "two operations": let(s, op("max", add(s, 1), w)),
    "another element": let(at(a, i), add(at(a, j), w)),
    "a term that may be the target": let(at(a, i), add(at(a, i), at(a, j))),
    "a subscript that may be the target": let(at(a, at(a, i)), add(at(a, at(a, i)), 1)),
    "truncated at each step": let(s, add(s, real)),
    "an extreme of another kind": let(s, op("max", s, wide(w))),
    "a test of something else": let(s, op("merge", w, s, op(">", i, s))),
    "a test of equality": let(s, op("merge", w, s, op("/=", w, s))),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_not_recognised(name):
    assert accumulation(NEAR_MISSES[name]) is None


def test_a_recognised_update_equals_its_operation_on_the_old_value_and_the_terms():
    def value(rng, depth):
        if not depth or rng.random() < 0.3:
            return lift(rng.choice([s, s, i, j, w, 2]))
        return op(rng.choice(["+", "+", "-", "-", "min", "max", "*"]), value(rng, depth - 1), value(rng, depth - 1))

    recognised = 0
    for seed, rng in seeded(2500):
        stmt = let(s, value(rng, 3))
        if found := accumulation(stmt):
            recognised += 1
            values = {name: rng.randint(-9, 9) for name in (i, j, w)}  # without `s`, which no term may read
            terms = [evaluate(term, values) for term in found.signed_terms(s.type)]
            combine = {"sum": sum, "min": min, "max": max}[found.operation]
            assert all(evaluate(stmt.value, values | {s: old}) == combine([old, *terms]) for old in (-99, 0, 99)), seed
    assert recognised > 100


def test_terms_are_negated_in_the_type_of_the_sum():
    total = variable("total", of=OFFSET)
    assert accumulation(let(total, sub(total, w))).signed_terms(OFFSET) == [op("neg", wide(w))]


def test_terms_and_subscripts_are_replaced_and_the_order_of_additions_is_kept():
    stmt = let(at(a, i), sub(add(w, at(a, i)), j))
    changed = with_terms(stmt, lambda term: mul(2, term), lambda _: lift(s))
    assert (changed.target, changed.value) == (at(a, s), sub(add(mul(2, w), at(a, s)), mul(2, j)))


@pytest.mark.parametrize("relation", ["<", "<=", ">", ">="])
@pytest.mark.parametrize("operands", [(w, s), (s, w)])
def test_a_comparison_and_a_store_become_an_extreme(relation, operands):
    branch = when(op(relation, *operands), let(s, w))
    (merged,) = with_comparisons_merged((branch,))
    extreme = {"min": min, "max": max}[accumulation(merged).operation]
    for old in (1, 2, 3):
        results = [Machine({s: old, w: 2}, filled(0)).run([stmt]).value(lift(s)) for stmt in (branch, merged)]
        assert results == [extreme(old, 2)] * 2


def test_a_branch_that_does_more_stays_a_branch():
    test = op(">", w, s)
    body = (when(test, let(s, w), let(j, i)), when(test, let(s, w), otherwise=[let(j, i)]), when(test, let(s, i)))
    assert [stmt.test for stmt in with_comparisons_merged(body)] == [test] * 3
