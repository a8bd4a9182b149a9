"""The dependence test: it accepts the textbook cases, and never a loop in which enumeration finds a conflict."""

from collections import Counter

import pytest

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.dependence import Dependence
from fortlane.compiler.analysis.roles import classify
from fortlane.compiler.fortran_text.dump import dump
from fortlane.compiler.ir import FALSE, TRUE
from unit.brute_force import Run, check_roles, runs
from unit.interpreter import filled
from unit.random_loops import a, grid, i, j, m, n, out, p, s, subscripted_loop, t, table, y
from unit.support import ENTRY, add, affine, at, declare, do, let, mul, op, seeded, sub, variable


def guard_of(loop, array, bounds_are_given=True):
    accesses = Accesses(loop.body, {array}, loop.index).by_path[array,]
    return Dependence(loop, bounds_are_given).independence(accesses)[0]


def copy(target, source):
    return let(at(a, target), at(a, source))


def test_no_loop_that_is_accepted_has_a_conflict():
    counts = check_roles(subscripted_loop, 800, 5)
    assert counts["a", "per-iteration"] + counts["grid", "per-iteration"] > 0.3 * counts["loops"], counts
    assert counts["a", "guarded"] > 0.05 * counts["loops"], counts


def test_a_true_guard_rules_out_conflicts_and_many_runs_without_one_get_it():
    counts = Counter()
    for seed, rng in seeded(600):
        rng.random()  # so that these are other loops than those of the test above
        loop, is_outermost = subscripted_loop(rng), seed % 2 == 0
        found = Accesses(loop.body, {a, grid}, i).by_path
        ((path, accesses),) = found.items()
        guard, _ = Dependence(loop, is_outermost).independence(accesses)
        for run in runs(loop, rng, 3):
            is_accepted, conflicts = run.at_start(guard, is_outermost), run.conflicts(path)
            assert not (is_accepted and conflicts), f"seed {seed}: {conflicts} with {run.values}\n{dump((loop,))}"
            counts["conflict" if conflicts else "accepted" if is_accepted else "missed"] += len(run.trips) > 1
    assert counts["accepted"] > 0.4 * (counts["accepted"] + counts["missed"]), counts
    assert counts["conflict"] > 0.2 * counts.total(), counts


@pytest.mark.parametrize("step", [1, 2, -1, -3])
@pytest.mark.parametrize("slope", [1, 2, -1, -3])
def test_with_equal_constant_slopes_the_answer_is_exact(slope, step):
    for width in range(3):
        for shift in range(-7, 8):
            row = do(j, 0, width, copy(affine(slope, i, j), affine(slope, i, shift)))
            loop = do(i, 0, 9 * step, row, step=step)
            has_conflict = bool(Run(loop, {}, filled(0)).conflicts((a,)))
            assert guard_of(loop, a) == (FALSE if has_conflict else TRUE), (width, shift)


INDEPENDENT = {
    "own element": do(i, 1, n, copy(i, i)),
    "backwards": do(i, n, 1, copy(i, i), step=-1),
    "symbolic step": do(i, 1, n, copy(i, i), step=s),
    "symbolic offset": do(i, 1, n, copy(add(i, p), add(p, i))),
    "reversed": do(i, 1, n, copy(sub(n, i), sub(n, i))),
    "odd and even": do(i, 1, n, copy(mul(2, i), add(mul(2, i), 1))),
    "red and black": do(i, 1, n, copy(i, sub(i, 1)), copy(i, add(i, 1)), step=2),
    "rows of three": do(i, 1, n, do(j, 0, 2, copy(add(mul(3, i), j), mul(3, i)))),
    "element outside the range": do(i, 1, 8, copy(i, 9)),
    "through a temporary": do(i, 1, n, declare(t), let(t, mul(2, i)), copy(t, add(t, 1))),
    "columns": do(i, 1, n, do(j, 2, m, let(at(grid, j, i), at(grid, sub(j, 1), i)))),
    "gather within a column": do(i, 1, n, let(at(grid, at(table, i), i), at(grid, 1, i))),
    "two rows": do(i, 1, n, let(at(grid, 1, i), at(grid, 2, add(i, 1)))),
}
DEPENDENT = {
    "recurrence": do(i, 1, n, copy(i, sub(i, 1))),
    "read ahead": do(i, 1, n, copy(i, add(i, 1))),
    "one element": do(i, 1, n, copy(1, 2)),
    "element inside the range": do(i, 1, 8, copy(i, 8)),
    "scatter": do(i, 1, n, let(at(a, at(table, i)), 0)),
    "halved": do(i, 1, n, let(at(a, op("/", i, 2)), 0)),
    "squared": do(i, -2, n, let(at(a, mul(i, i)), 0)),
    "overlapping rows": do(i, 1, n, do(j, 0, 3, let(at(a, add(mul(3, i), j)), 0))),
    "offset that the loop changes": do(i, 1, n, let(at(a, add(i, p)), 0), let(p, at(table, i))),
    "offset in an array that the loop changes": do(i, 1, n, let(at(a, add(i, at(out, 1))), 0), let(at(out, i), 0)),
    "transpose": do(i, 1, n, do(j, 1, n, let(at(grid, i, j), at(grid, j, i)))),
}


def _array(loop):
    return next(iter(Accesses(loop.body, {a, grid}).by_path))[0]


@pytest.mark.parametrize("name", INDEPENDENT)
def test_a_textbook_independent_loop_needs_no_guard(name):
    loop = INDEPENDENT[name]
    roles = classify(loop, ENTRY)
    assert roles.of[_array(loop),].kind == "per-iteration"
    assert not roles.guards


@pytest.mark.parametrize("name", DEPENDENT)
def test_a_textbook_dependent_loop_fails_its_guard(name):
    loop = DEPENDENT[name]
    assert not Run(loop, {n: 6, p: 0}, filled(0)).at_start(guard_of(loop, _array(loop)))


@pytest.mark.parametrize(
    "loop",
    [
        do(i, 1, n, copy(mul(i, p), mul(i, p))),
        do(i, 1, n, copy(i, p)),
        do(i, n, 1, copy(i, p), step=-1),
        do(i, 1, n, copy(i, add(i, p))),
        do(i, 1, n, do(j, 1, m, let(at(a, add(mul(i, p), j)), 0))),
        do(i, 1, n, do(j, m, 1, let(at(a, sub(mul(i, p), j)), 0), step=-1)),
    ],
    ids=["stride", "pivot", "pivot backwards", "shift", "leading dimension", "leading dimension backwards"],
)
@pytest.mark.parametrize("bounds_are_given", [True, False])
def test_a_symbolic_guard_is_true_exactly_when_there_is_no_conflict(loop, bounds_are_given):
    guard = guard_of(loop, a, bounds_are_given)
    for value in range(-6, 7):
        run = Run(loop, {n: 4, m: 3, p: value}, filled(0))
        assert run.at_start(guard, bounds_are_given) == (not run.conflicts((a,))), value


def test_the_guard_of_an_inner_loop_uses_its_own_bound_even_if_the_body_changes_that():
    loop = do(i, 1, y, copy(i, p), let(y, i))
    guard = classify(loop, ENTRY, outermost=False).guards[a,]
    accepted = [pivot for pivot in range(7) if Run(loop, {y: 4, p: pivot}, filled(0)).at_start(guard, False)]
    assert accepted == [0, 5, 6]


def test_an_inner_stride_of_either_sign_is_safe():
    loop = do(i, 1, n, do(j, 0, 2, let(at(a, add(mul(3, i), mul(j, p))), 0)))
    guard = guard_of(loop, a)
    accepted = [value for value in range(-4, 5) if Run(loop, {n: 4, p: value}, filled(0)).at_start(guard)]
    assert accepted == [0, 1]


def test_a_guard_never_divides_by_what_may_be_zero():
    shifted = let(at(a, i), at(a, add(i, op("/", n, p))))
    assert guard_of(do(i, 1, n, shifted), a) == FALSE


@pytest.mark.parametrize("step", [1, -1])
def test_the_reach_into_an_array_of_unknown_size_is_its_greatest_subscript(step):
    dummy = variable("dummy", "*", storage="dummy")
    loop = do(i, *(1, n)[::step], do(j, 0, 2, let(at(dummy, add(mul(3, i), j)), 0)), step=step)
    start = Run(do(i, loop.first, loop.last, step=step), {n: 5}, filled(0))
    assert start.at_start(classify(loop, ENTRY).reaches[dummy]) == 17
