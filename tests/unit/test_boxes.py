"""Boxes of array elements, against sets of the elements themselves."""

import itertools

from fortlane.compiler.analysis.polynomial import Poly
from fortlane.compiler.analysis.symbolic.boxes import MAX_LISTED, at_most, common, covers, small_bounds
from unit.support import lift, seeded, variable

N = Poly.atom(lift(variable("n")))


def random_box(rng, rank, symbolic):
    def span():
        lower = rng.randint(0, 3)
        ends = [Poly.number(lower), Poly.number(rng.randint(lower - (rng.random() < 0.1), 3))]
        return tuple(end + N * rng.choice([0, 0, 1] if symbolic else [0]) for end in ends)

    return tuple(span() for _ in range(rank))


def random_region(rng, rank, symbolic):
    return frozenset(random_box(rng, rank, symbolic) for _ in range(rng.randint(1, 2 * rank + 1)))


def elements(region, n):
    def value(end):
        return sum(factor * n ** len(monomial) for monomial, factor in end.terms.items())

    ranges = ([range(value(lower), value(upper) + 1) for lower, upper in box] for box in region)
    return {place for box in ranges for place in itertools.product(*box)}


def test_with_constant_bounds_covering_is_inclusion():
    answers = []
    for seed, rng in seeded(500):
        region, box = random_region(rng, 1 + seed % 2, False), random_box(rng, 1 + seed % 2, False)
        answers.append(covers(region, box))
        assert answers[-1] == (elements([box], 0) <= elements(region, 0)), seed
    assert 0.2 < sum(answers) / len(answers) < 0.8


def test_with_symbolic_bounds_covering_holds_for_every_value():
    covered = 0
    for seed, rng in seeded(800):
        region, box = random_region(rng, 1 + seed % 2, True), random_box(rng, 1 + seed % 2, True)
        if covers(region, box):
            assert all(elements([box], n) <= elements(region, n) for n in range(-4, 6)), seed
            covered += any(end.atoms for span in box for end in span)
    assert covered > 20


def test_what_two_regions_have_in_common_lies_in_both():
    shared = 0
    for seed, rng in seeded(400):
        a, b = (random_region(rng, 1 + seed % 2, seed % 4 > 1) for _ in range(2))
        both = common(a, b)
        assert all(elements(both, n) <= elements(a, n) & elements(b, n) for n in range(-3, 5)), seed
        assert common(a, a | b) >= a <= common(a | b, a), seed
        shared += bool(elements(both, 2))
    assert shared > 100


def test_the_smaller_of_two_nested_regions_is_common_to_them():
    small, large = frozenset([((Poly.number(2), N),)]), frozenset([((Poly.number(1), N + 1),)])
    assert common(small, large) == common(large, small) == small


def test_an_order_is_certain_only_if_the_gap_is_a_constant():
    assert all(at_most(N, other) for other in (N, N + 1))
    assert not any(at_most(N, other) for other in (N - 1, N * 2, Poly.number(9)))


def test_only_a_small_box_with_constant_bounds_is_listed():
    one, two = Poly.number(1), Poly.number(2)
    assert small_bounds(((one, two), (two, two))) == [(1, 2), (2, 2)]
    assert small_bounds(((one, N),)) is small_bounds(((one, one + MAX_LISTED),)) is None
