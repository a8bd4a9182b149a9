"""The checker of the IR, and the pipeline that runs it after each pass."""

from dataclasses import replace

import pytest

from fortlane.compiler import ir, pipeline
from fortlane.compiler.ir import INTEGER, LOGICAL, Accumulate, Label
from fortlane.compiler.ir.check import MalformedIR, check_ir
from fortlane.compiler.ir.statements import ScalarStmt
from fortlane.compiler.ir.walk import statements, transform
from fortlane.compiler.pipeline import OPTIONAL, SCALAR_PASSES, STAGES, Pass, Pipeline
from fortlane.compiler.scalarise.outline.kernel import Parallel
from unit.random_programs import program
from unit.support import (
    AT,
    ENTRY,
    REAL,
    add,
    at,
    block,
    do,
    leave,
    let,
    lift,
    op,
    repeat,
    seeded,
    structure,
    variable,
    when,
)

i, n, top, total = (variable(name) for name in ("i", "n", "top", "total"))
a, x, flag = variable("a", 9), variable("x", of=REAL), variable("flag", of=LOGICAL)
record = variable("record", of=structure(n))
DONE, TWICE = Label("done"), let(n, 1)
NAMES = [step.name for step in SCALAR_PASSES]

MALFORMED = {
    "another level": ((ir.Where(AT, lift(flag), ()),), "does not belong to this level"),
    "a statement twice": ((TWICE, when(flag, TWICE)), "stands in two places"),
    "a label twice": ((block(DONE), block(DONE)), "stands in two places"),
    "an exit without a block": ((leave(DONE),), "outside the block"),
    "an exit after its block": ((block(DONE), leave(DONE)), "outside the block"),
    "a logical in a number": ((let(n, flag),), "stores logical in integer"),
    "a whole structure": ((let(record, record),), "stores derived in derived"),
    "a constant as target": ((let(variable("c", attributes=frozenset([ir.Attr.PARAMETER])), 1),), "to a constant"),
    "a number as test": ((when(n),), "not logical"),
    "a number as precondition": ((ir.Require(AT, lift(n)),), "not logical"),
    "a real bound": ((do(i, 1, x),), "a bound differs"),
    "a whole array": ((let(a, 0),), "array syntax"),
    "a section": ((let(n, at(a, ir.Range())),), "array syntax"),
    "a real subscript": ((let(at(a, x), 0),), "subscript of `a` is not an integer"),
    "an unknown function": ((let(n, op("triple", n)),), "no table lists `triple`"),
    "one operand too few": ((let(n, op("+", n)),), "wrong operands"),
    "one operand too many": ((let(n, op("neg", n, n)),), "wrong operands"),
    "mixed operands": ((let(n, op("+", n, flag, of=INTEGER)),), "wrong operands"),
    "a comparison that gives a number": ((let(n, op("<", n, n, of=INTEGER)),), "wrong type"),
    "a sum that gives a logical": ((let(flag, op("+", n, n, of=LOGICAL)),), "wrong type"),
    "deep within an expression": ((let(n, add(1, at(a, op("triple", n)))),), "no table lists"),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_malformed_ir_is_rejected_at_any_depth(name):
    body, fault = MALFORMED[name]
    for nested in (body, (do(i, 1, n, when(flag, otherwise=[repeat(*body)])),)):
        with pytest.raises(MalformedIR, match=f"at loop.f90:7: .*{fault}"):
            check_ir(nested, ScalarStmt)


def test_good_ir_passes_until_a_fault_is_added():
    for _, rng in seeded(50):
        body = (*program(rng), let(x, n), leave(DONE))
        check_ir(body, ScalarStmt, open_labels=[DONE])
        with pytest.raises(MalformedIR, match="outside the block"):
            check_ir(body, ScalarStmt)


def outline(*body, **settings):
    """Run the scalar passes, which need no target."""
    return Pipeline(None, **settings).outline(Parallel(ENTRY, do(i, 1, n, *body), (), lambda _: True, ()))


def plant(monkeypatch, faulty, after):
    place = NAMES.index(after) + 1
    monkeypatch.setattr(pipeline, "SCALAR_PASSES", (*SCALAR_PASSES[:place], Pass(faulty), *SCALAR_PASSES[place:]))


def test_the_observer_sees_every_scalar_stage_in_order_with_the_code_after_it():
    seen = []
    kernel = outline(let(total, add(total, at(a, i))), observe=lambda *stage: seen.append(stage))
    stages = [stage for stage, _ in seen]
    assert stages == ["inline", *NAMES] == list(STAGES[: len(seen)])
    marked = [stage for stage, body in seen if any(isinstance(stmt, Accumulate) for stmt in statements(body))]
    assert marked == stages[stages.index("mark_accumulations") :]
    assert seen[-1][1] == (kernel.loop,)


def test_a_skipped_pass_does_not_run():
    def largest():
        return when(op(">", at(a, i), top), let(top, at(a, i)))

    assert outline(largest()).roles.of[top,].operation == "max"
    assert outline(largest(), skipped=["merge_comparisons"]).roles.appends.updated == {top}


@pytest.mark.parametrize("name", [name for name in NAMES if name in OPTIONAL])
def test_a_plain_loop_needs_no_optional_pass(name):
    seen = []
    kernel = outline(let(total, add(total, i)), skipped=[name], observe=lambda stage, _: seen.append(stage))
    assert seen[1:] == [other for other in NAMES if other != name]
    assert list(kernel.scatters) == [(total,)]


@pytest.mark.parametrize("after", [NAMES[0], NAMES[-1]])
def test_the_pass_that_breaks_the_ir_is_named_and_its_output_can_be_seen(monkeypatch, after):
    def add_stray_exit(kernel):
        return kernel.with_body((*kernel.loop.body, leave(DONE)))

    plant(monkeypatch, add_stray_exit, after)
    seen = []
    with pytest.raises(MalformedIR, match="outside the block") as caught:
        outline(let(at(a, i), 0), observe=lambda stage, _: seen.append(stage))
    assert "The pass `add_stray_exit` made it" in caught.value.__notes__[0]
    assert seen[-2:] == [after, "add_stray_exit"]


def test_malformed_input_is_put_down_to_inlining():
    with pytest.raises(MalformedIR) as caught:
        outline(let(a, 0))
    assert "The pass `inline` made it" in caught.value.__notes__[0]


def test_a_pass_that_makes_a_plain_store_of_a_shared_sum_is_named(monkeypatch):
    def plain(stmt):
        return [let(stmt.target, stmt.value) if isinstance(stmt, Accumulate) else stmt]

    def lose_marks(kernel):
        return replace(kernel, loop=transform((kernel.loop,), plain)[0])

    plant(monkeypatch, lose_marks, "mark_accumulations")
    with pytest.raises(MalformedIR, match="`lose_marks` has made a plain Assign"):
        outline(let(total, add(total, i)))
