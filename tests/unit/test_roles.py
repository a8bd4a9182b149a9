"""Private and accumulated variables, and the reads that follow a certain write, against brute force."""

from collections import Counter
from dataclasses import replace

import pytest

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.roles import Role, classify
from fortlane.compiler.fortran_text.dump import dump
from fortlane.compiler.ir import Label
from fortlane.errors import UnsafeKernelError
from unit.brute_force import check_roles, runs
from unit.random_loops import (
    a,
    accumulating_loop,
    i,
    j,
    k,
    m,
    n,
    out,
    scratch_loop,
    square,
    sums,
    table,
    total,
    work,
    x,
    y,
)
from unit.support import ENTRY, add, at, block, declare, do, leave, let, mul, op, repeat, seeded, stop, sub, when

POSITIVE, DONE = op(">", at(table, i), 0), Label("done")


def use(value):
    return let(at(out, i), value)


def fill(*subscripts):
    return let(at(work if len(subscripts) == 1 else square, *subscripts), i)


def test_no_read_of_a_private_variable_sees_another_iteration():
    counts = check_roles(scratch_loop, 400, 3)
    assert sum(counts[name, "private"] for name in ("x", "work", "square")) > 0.25 * counts["loops"], counts
    assert min(counts["work", "inherits"], counts["work", "always_set"], counts["x", "always_set"]) >= 5, counts


def test_accumulated_variables_can_be_merged_from_copies():
    counts = check_roles(accumulating_loop, 400, 2)
    assert sum(counts[name, "accumulated"] for name in ("total", "sums", "flag")) > 0.3 * counts["loops"], counts
    assert min(counts["sums", "sum"], counts["total", "min"], counts["sums", "max"], counts["flag", "or"]) >= 5, counts


def test_a_covered_read_sees_only_what_its_iteration_wrote():
    counts = Counter()
    for seed, rng in seeded(400):
        rng.random()  # so that these are other loops than those of the tests above
        loop = scratch_loop(rng)
        found = Accesses(loop.body, {x, work, square}, i).by_path
        reads = [access for accesses in found.values() for access in accesses if not access.is_write]
        covered = {(read.stmt, read.ref) for read in reads if read.is_covered}
        counts.update(reads=len(reads), covered=len(covered))
        for run in runs(loop, rng, 4) if covered else ():
            exposed = {(event.stmt, event.ref) for path in found for _, event in run.exposed_reads(path)}
            assert not covered & exposed, f"seed {seed}, with {run.values}\n{dump((loop,))}"
    assert 0.2 * counts["reads"] < counts["covered"] < 0.8 * counts["reads"], counts


def last_read_is_covered(body):
    found = Accesses(body, {x, work, square}, i).by_path.values()
    return [access for accesses in found for access in accesses if not access.is_write][-1].is_covered


COVERED = {
    "both branches": (when(POSITIVE, let(x, 1), otherwise=[let(x, 2)]), use(x)),
    "the same test twice": (when(POSITIVE, let(x, 1)), when(POSITIVE, use(x))),
    "the other branch leaves": (block(DONE, when(POSITIVE, let(x, 1), otherwise=[leave(DONE)]), use(x)),),
    "the other branch stops": (when(POSITIVE, let(x, 1), otherwise=[stop()]), use(x)),
    "a loop that certainly runs": (do(j, 1, 2, let(x, j)), use(x)),
    "a loop that only an exit ends": (block(DONE, repeat(let(x, 1), when(POSITIVE, leave(DONE)))), use(x)),
    "the same symbolic range": (do(j, 1, m, fill(j)), do(k, m, 2, use(at(work, k)), step=-1)),
    "any element of a full array": (do(j, 4, 1, fill(j), step=-1), use(at(work, at(table, i)))),
    "a reversed fill": (do(j, 1, 4, fill(sub(5, j))), use(at(work, m))),
    "element by element": (fill(1), fill(2), do(j, 1, 2, use(at(work, j)))),
    "pairs": (do(j, 1, 2, do(k, 0, 1, fill(sub(mul(2, j), k)))), use(at(work, m))),
    "two dimensions": (do(j, 1, 2, do(k, 1, 2, fill(k, j))), use(at(square, m, y))),
}
EXPOSED = {
    "one branch": (when(POSITIVE, let(x, 1)), use(x)),
    "the other outcome": (when(POSITIVE, let(x, 1)), when(POSITIVE, otherwise=[use(x)])),
    "a test whose operand has changed": (when(op(">", y, 0), let(x, 1)), let(y, m), when(op(">", y, 0), use(x))),
    "a test whose array has changed": (when(POSITIVE, let(x, 1)), let(at(table, m), 1), when(POSITIVE, use(x))),
    "a test that may not have been made": (when(op(">", m, 0), when(POSITIVE, let(x, 1))), when(POSITIVE, use(x))),
    "an exit before the write": (block(DONE, when(POSITIVE, leave(DONE)), let(x, 1)), use(x)),
    "a loop that may not run": (do(j, 1, m, let(x, j)), use(x)),
    "a fill that may end early": (block(DONE, do(j, 1, 4, fill(j), when(POSITIVE, leave(DONE)))), use(at(work, 4))),
    "a step of two": (do(j, 1, 4, fill(j), step=2), use(at(work, 2))),
    "a slope of two": (do(j, 1, 2, fill(mul(2, j))), use(at(work, 3))),
    "a diagonal": (do(j, 1, 2, fill(j, j)), use(at(square, 1, 2))),
    "one element too many": (do(j, 1, m, fill(j)), do(k, 1, m, use(at(work, add(k, 1))))),
    "a bound that has changed": (let(y, m), do(j, 1, y, fill(j)), let(y, n), do(k, 1, y, use(at(work, k)))),
    "a subscript that a loop changes": (let(y, 1), fill(y), do(j, 1, 2, use(at(work, y)), let(y, 2))),
    "a subscript that a loop has changed": (let(y, 1), fill(y), do(j, 1, m, let(y, 2)), use(at(work, y))),
    "a subscript that a branch has changed": (
        let(y, 1),
        fill(y),
        when(POSITIVE, otherwise=[let(y, 2)]),
        use(at(work, y)),
    ),
    "a new declaration": (let(x, 1), declare(x), use(x)),
}


@pytest.mark.parametrize("name", COVERED)
def test_a_read_after_a_certain_write_is_covered(name):
    assert last_read_is_covered(COVERED[name])


@pytest.mark.parametrize("name", EXPOSED)
def test_a_read_that_may_come_first_is_not_covered(name):
    assert not last_read_is_covered(EXPOSED[name])


@pytest.mark.parametrize(
    ("body", "variable", "role"),
    [
        ((use(x),), x, Role("uniform")),
        ((let(x, i), use(x)), x, Role("private", always_set=True)),
        ((when(POSITIVE, let(x, i), use(x)),), x, Role("private")),
        ((do(j, 1, 4, fill(j)), use(at(work, m))), work, Role("private", always_set=True)),
        ((fill(2), fill(3), do(j, 1, 4, use(at(work, j)))), work, Role("private", inherits=True)),
        ((let(total, add(total, i)),), total, Role("accumulated", "sum")),
        ((let(at(sums, m), op("max", at(sums, m), i)),), sums, Role("accumulated", "max")),
        (
            (let(at(sums, 1), add(at(sums, 1), i)), let(at(sums, 2), op("max", at(sums, 2), i))),
            sums,
            Role("accumulated"),
        ),
        ((let(at(a, i), add(at(a, i), 1)),), a, Role("per-iteration")),
    ],
)
def test_textbook_variables_get_their_roles(body, variable, role):
    assert classify(do(i, 1, n, *body), ENTRY).of[variable,] == role


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ((use(x), let(x, i)), "`x` is read before this iteration has written it"),
        ((let(total, add(total, i)), use(total)), "`total` is accumulated at loop.f90:7, and also read"),
        ((let(at(a, i), at(a, sub(i, 1))),), "may write an element of `a` that another reads"),
        ((let(at(a, at(table, i)), i),), "two iterations may write the same element of `a`"),
        ((let(i, 1),), "changes its own index"),
        ((when(POSITIVE, leave(DONE)),), "leaves the loop"),
    ],
)
def test_a_refusal_names_its_cause(body, cause):
    with pytest.raises(UnsafeKernelError, match=cause):
        classify(do(i, 1, n, *body), ENTRY)


def test_a_promise_stands_in_for_a_proof_and_is_recorded():
    loop = do(i, 1, n, when(POSITIVE, let(x, i)), let(at(a, at(table, i)), x))
    roles = classify(loop, replace(ENTRY, private=("x",), independent=("a",)))
    assert roles.of[x,] == Role("private", promised=True, inherits=True)
    assert roles.of[a,] == Role("per-iteration", promised=True)
