"""The rules for idioms, against brute force and the reference interpreter."""

from collections import Counter
from itertools import product

from fortlane.compiler.analysis.dependence import FIRST
from fortlane.compiler.analysis.polynomial import Poly
from fortlane.compiler.analysis.symbolic.facts import NO_FACTS
from fortlane.compiler.fortran_text.dump import dump
from fortlane.compiler.ir.walk import statements
from fortlane.compiler.scalarise.copies import with_stores_forwarded
from fortlane.compiler.scalarise.forwarding import with_sums_joined
from fortlane.compiler.scalarise.outline.inductions import with_inner_inductions, with_outer_inductions
from unit import random_idioms
from unit.brute_force import check_roles
from unit.interpreter import Invalid, Machine, evaluate, filled
from unit.random_loops import inputs, m, n, p, x
from unit.support import do, lift, seeded


def _random_poly(rng):
    return sum((Poly.atom(lift(name)) * rng.choice([0, 0, 1, -1, 2]) for name in (m, n, p)), Poly()) + rng.randint(
        -2, 2
    )


def test_what_follows_from_facts_holds_wherever_they_do():
    proofs = 0
    points = [dict(zip((m, n, p), values, strict=True)) for values in product(range(-2, 3), repeat=3)]
    for seed, rng in seeded(150):
        facts, value = NO_FACTS.adding(_random_poly(rng) for _ in range(4)), _random_poly(rng)
        bounds = [
            (side, bound) for side in (-1, 1) for bound in facts.bounds(value, side, lambda atom: atom != lift(p))
        ]
        gaps = [((bound - value) * side).expression() for side, bound in bounds if bound != value]
        known = [fact.expression() for fact in facts.values]
        for point in (point for point in points if gaps and all(evaluate(fact, point) >= 0 for fact in known)):
            assert all(evaluate(gap, point) >= 0 for gap in gaps), seed
        proofs += bool(gaps)
    assert proofs > 40


def test_a_quotient_and_a_remainder_make_up_the_polynomial():
    for seed, rng in seeded(200):
        divisor, value = _random_poly(rng), _random_poly(rng) * _random_poly(rng)
        quotient, remainder = value.divided(divisor)
        assert quotient * divisor + remainder == value, seed


def test_a_stack_is_private_only_if_each_pop_follows_its_push():
    counts = check_roles(random_idioms.stack_loop, 200, 3)
    assert 0.3 * counts["loops"] < counts["pile", "private"] < 0.9 * counts["loops"], counts


def test_scratch_that_is_filled_in_pieces_is_private_only_if_they_join():
    counts = check_roles(random_idioms.recurrence_loop, 250, 4)
    assert counts["pile", "private"] > 0.2 * counts["loops"], counts
    assert min(counts["sized", "guarded"], counts["pile", "inherits"]) >= 3, counts


def test_a_scalar_under_switches_is_private_under_each_setting_that_its_guard_admits():
    counts = check_roles(random_idioms.switched_loop, 200, 5)
    assert min(counts["x", "inherits"], 3 * counts["x", "guarded"]) > 0.15 * counts["loops"], counts


def test_strips_blocks_and_rows_are_accepted_only_without_a_conflict():
    counts = check_roles(random_idioms.blocked_loop, 400, 5)
    assert counts["a", "per-iteration"] > 0.2 * counts["loops"], counts
    assert counts["grid", "per-iteration"] > 0.03 * counts["loops"], counts


def _compare(make_loop, change, count, ignored=()):
    """Run random loops before and after a change, which returns the new loop and the values that it starts from."""
    counts = Counter()
    for seed, rng in seeded(count):
        loop = make_loop(rng)
        changed, starts = change(loop)
        counts["changed"] += len(statements([changed])) != len(statements([loop]))
        for _ in range(3):
            values, fill = inputs(rng), filled(rng.getrandbits(16))
            try:
                wanted = Machine(values, fill).run([loop]).results()[1]
            except Invalid:
                continue
            start = Machine(values | {FIRST: evaluate(loop.first, values)}, fill)
            held = {variable: start.value(value) for variable, value in starts.items()}
            got = Machine(values | held, fill).run([changed]).results()[1]
            for results in (wanted, got):
                for variable in (*ignored, *starts):
                    results.pop(((variable,), ()), None)
            assert got == wanted, f"seed {seed}, with {values}\n{dump((loop,))}\n{dump((changed,))}"
    return counts["changed"] / count


def test_substituting_inductions_changes_no_result():
    def substituted(loop):
        loop, starts = with_outer_inductions(loop)
        return do(loop.index, *loop.bounds[:2], *with_inner_inductions(loop, lambda _: True), step=loop.step), starts

    assert _compare(random_idioms.counting_loop, substituted, 200) > 0.3


def test_forwarding_stores_changes_no_result():
    assert _compare(random_idioms.listing_loop, lambda loop: (with_stores_forwarded(loop), {}), 150) > 0.3


def test_joining_sums_changes_no_result():
    holders = (random_idioms.left, random_idioms.right, x)

    def joined(loop):
        return with_sums_joined(loop, lambda variable: variable not in holders), {}

    assert _compare(random_idioms.depositing_loop, joined, 200, holders) > 0.25
