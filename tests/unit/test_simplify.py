"""The simplifier, scalar replacement and the removal of dead code keep a program's results, and do their work."""

from collections import Counter

import pytest

from fortlane.compiler.analysis.liveness import Liveness, without_dead_code
from fortlane.compiler.fortran_text.dump import dump
from fortlane.compiler.ir import Assign, Block, Call, Do, If, Label
from fortlane.compiler.ir.check import check_ir
from fortlane.compiler.ir.statements import ScalarStmt
from fortlane.compiler.ir.walk import declared, mentioned, statements
from fortlane.compiler.scalarise.scalar_replacement import simplify_and_split, split_scratch
from fortlane.compiler.scalarise.simplify import MAX_COPIED_LOOPS, MAX_TRIPS, simplify
from unit.interpreter import Invalid, Machine, filled
from unit.random_programs import INDICES, SCALARS, n, out, part, program, record, work, x, y
from unit.support import (
    AT,
    add,
    at,
    block,
    declare,
    do,
    invoke,
    leave,
    let,
    lift,
    member,
    mul,
    op,
    seeded,
    temporary,
    when,
)

t, u, v = SCALARS
j = INDICES[0]


def stores(body):
    return [(stmt.target, stmt.value) for stmt in statements(body) if isinstance(stmt, Assign)]


def count(kind, body):
    return sum(isinstance(stmt, kind) for stmt in statements(body))


def outcome(machine, body):
    try:
        return machine.run(body).results()
    except Invalid as error:
        return error


def assert_same_results(seed, before, after, machine=Machine):
    """Compare two programs on a few inputs, and return on how many the first was valid."""
    valid = 0
    for fill in (filled((seed, trial)) for trial in range(3)):
        if not isinstance(wanted := outcome(Machine(fill=fill), before), Invalid):
            assert outcome(machine(fill=fill), after) == wanted, f"seed {seed}\n{dump(before)}\nbecame\n{dump(after)}"
            valid += 1
    return valid


@pytest.mark.parametrize(
    ("change", "programs", "loops_left"),
    [
        (without_dead_code, 120, 1),
        (lambda body: simplify(body, unroll=False), 60, 1),
        (simplify, 120, 0.7),
        (lambda body: simplify_and_split(body, ()), 40, 0.7),
    ],
    ids=["dead code", "propagation", "unrolling", "scalar replacement"],
)
def test_results_are_the_same_afterwards(change, programs, loops_left):
    counts = Counter()
    for seed, rng in seeded(programs):
        before = program(rng)
        after = change(before)
        check_ir(after, ScalarStmt)
        counts.update(programs=1, valid=assert_same_results(seed, before, after))
        counts.update(loops=count(Do, before), loops_left=count(Do, after))
        counts.update(shorter=count(Assign, after) < count(Assign, before))
    assert counts["valid"] > 2.7 * counts["programs"], counts
    assert counts["shorter"] > 0.7 * counts["programs"], counts
    assert counts["loops_left"] < loops_left * counts["loops"], counts


def test_a_variable_that_is_not_live_can_be_forgotten():
    class Forgetful(Machine):
        def execute(self, stmt):
            self.forget({cell[0][0] for cell in self.memory if cell[0][0].is_scratch} - liveness.before[stmt])
            if not liveness.is_dead(stmt):
                super().execute(stmt)

    valid = 0
    for seed, rng in seeded(60):
        body = program(rng)
        liveness = Liveness(body)
        valid += assert_same_results(seed, body, body, Forgetful)
    assert valid > 150


def test_an_overwritten_value_is_dead_and_so_is_all_that_only_feeds_it():
    body = (let(t, n), let(u, t), let(u, x), do(j, 1, n, let(v, add(v, u))), let(y, u))
    after = without_dead_code(body)
    assert stores(after) == stores((let(u, x), let(y, u)))
    assert not count(Do, after)


def test_a_value_that_the_next_trip_reads_is_live():
    body = (do(j, 1, n, let(x, t), let(t, u), let(u, v), let(v, j)),)
    assert stores(without_dead_code(body)) == stores(body)


def test_a_store_to_one_element_or_component_keeps_the_others_live():
    first, second = (member(record, variable) for variable in (x, y))
    body = (let(at(work, 0), n), let(at(work, 1), n), let(first, n), let(second, n), let(x, add(at(work, 0), first)))
    assert stores(without_dead_code(body)) == stores(body)


def test_an_empty_loop_stays_only_if_its_index_is_read_later():
    assert count(Do, without_dead_code((do(j, 1, n), let(x, j)))) == 1
    assert count(Do, without_dead_code((do(x, 1, n),))) == 1
    assert without_dead_code((do(j, 1, n),)) == ()


def test_an_empty_branch_and_a_block_that_nothing_leaves_are_dropped():
    after = without_dead_code((block(Label("done"), when(op(">", n, 0), let(t, 1)), let(x, 1)),))
    assert [type(stmt) for stmt in after] == [Assign]


def test_constants_and_copies_are_propagated_and_decide_branches():
    after = simplify((let(t, 2), let(u, n), when(op(">", t, 1), let(x, mul(u, t)), otherwise=[let(x, 0)])))
    assert stores(after) == stores([let(x, mul(n, 2))])
    assert not count(If, after)


def test_a_copy_is_forgotten_when_its_source_changes():
    body = (let(t, x), let(x, n), let(y, t))
    assert stores(simplify(body)) == stores(body)


@pytest.mark.parametrize(("size", "bound"), [(3, 3), (x, t)])
def test_the_bound_of_an_array_becomes_a_constant_but_never_a_variable_that_may_change(size, bound):
    array = temporary("automatic", t)
    after = simplify((let(t, size), declare(array), let(x, 1), let(at(array, n), 0), let(y, at(array, n))))
    (resized,) = declared(after)
    assert resized.dims[0].upper == lift(bound)
    assert resized in mentioned(after)


def test_a_call_may_change_the_scratch_that_it_is_given():
    after = simplify((let(t, 1), Call(AT, invoke(t)), let(x, t)))
    assert stores(after) == stores([let(t, 1), let(x, t)])


def test_a_short_loop_is_unrolled_and_its_index_ends_one_step_past_the_last():
    after = simplify((do(j, 3, 0, let(at(out, j), j), step=-2), let(x, j)))
    assert stores(after) == stores([let(at(out, 3), 3), let(at(out, 1), 1), let(x, -1)])


def test_a_loop_stays_if_it_is_long_or_is_to_be_kept():
    def loop(trips):
        return (do(j, 1, trips, let(x, add(x, j))),)

    assert count(Do, simplify(loop(MAX_TRIPS))) == 0
    assert count(Do, simplify(loop(MAX_TRIPS + 1))) == 1
    assert count(Do, simplify(loop(2), keep={j})) == 1
    assert count(Do, simplify(loop(2), unroll=False)) == 1


def test_short_loops_around_long_ones_stay_if_there_would_be_too_many_copies():
    def nests(number):
        return tuple(do(j, 1, 11, do(INDICES[1], 1, n, let(x, add(x, j)))) for _ in range(number))

    most, flat = MAX_COPIED_LOOPS // 10, do(j, 1, 2, let(y, add(y, j)))
    assert count(Do, simplify((*nests(most), flat))) == 11 * most
    assert count(Do, simplify((*nests(most + 1), flat))) == 2 * (most + 1)


def test_an_early_return_with_a_status_takes_the_jump_of_its_caller():
    routine, cycle = Label("routine"), Label("cycle")
    inlined = block(routine, let(t, 0), when(op(">", n, 0), let(t, 1), leave(routine)), let(x, n))
    after = simplify((block(cycle, inlined, when(op("/=", t, 0), leave(cycle)), let(y, n)),))
    assert (count(Block, after), count(If, after)) == (1, 1)
    assert t not in mentioned(after)


@pytest.mark.parametrize(
    ("subscript", "names"),
    [(1, ["work_0", "record_part_1"]), (n, ["work_0", "record_part"]), (9, ["work_0", "record_part"])],
)
def test_scratch_is_split_into_scalars_if_its_subscripts_are_constants_within_bounds(subscript, names):
    after = split_scratch((declare(work, record), let(at(work, 0), member(record, at(part, subscript)))))
    assert [variable.name for variable in after[0].variables] == names
    assert [variable for variable in mentioned(after) if variable is not n] == list(after[0].variables)


def test_an_array_that_a_procedure_gets_stays_whole():
    body = (declare(work), let(at(work, 1), 0), let(x, invoke(at(work, 0))))
    assert mentioned(split_scratch(body)) == [work, x]
