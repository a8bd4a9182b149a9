"""Visiting and rewriting reach every part of the IR, and leave the rest as it is."""

import dataclasses
import re

import pytest

from fortlane.compiler import ir
from fortlane.compiler.ir import INTEGER, OFFSET, Label, walk
from fortlane.compiler.ir.check import check_ir
from fortlane.compiler.ir.nodes import Node
from fortlane.compiler.ir.statements import ScalarStmt
from unit.interpreter import Machine, filled
from unit.random_programs import SCALARS, program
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
    op,
    repeat,
    seeded,
    temporary,
    variable,
    when,
)

i, j, n, x, y = (variable(name) for name in "ijnxy")
a = variable("a", 9)
# Their fields describe a declaration or a statement that is not modelled, and are not evaluated where the node stands.
DESCRIPTIVE = (ir.Variable, ir.Opaque)


def node_classes(base=Node):
    found = [kind for kind in base.__subclasses__() if kind.__module__.startswith(ir.__name__)]
    return found + [descendant for kind in found for descendant in node_classes(kind)]


@pytest.mark.parametrize("kind", [kind for kind in node_classes() if kind not in DESCRIPTIVE])
def test_a_node_lists_each_field_that_holds_expressions_or_statements(kind):
    def holding(*names):
        return {field.name for field in dataclasses.fields(kind) if set(re.findall(r"\w+", field.type)) & set(names)}

    assert set(kind.OPERANDS) == holding("Expr", "Ref", "Part", "Range", "Invoke", "ImpliedDo")
    assert set(getattr(kind, "BODIES", ())) == holding("Body", "Stmt")


def _implied(p, q, r, s):
    return ir.ImpliedDo((p,), i, q, r, s)


# Each takes as many expressions as the node has places for them.
NODES = {
    "Ref": lambda p, q, r, s: member(at(a, p), at(a, ir.Range(q, r, s))),
    "Apply": lambda p, q: ir.Apply("size", (p, None, q), INTEGER),
    "Internal": lambda p: ir.Internal(ir.Builtin.HIDDEN, (p,), INTEGER),
    "Invoke": lambda p: ir.Invoke(invoke().procedure, (None, ir.ProcedureName(invoke().procedure), p), INTEGER),
    "Array": lambda p, q, r, s, t: ir.Array((p, _implied(q, r, s, t)), INTEGER),
    "Structure": lambda p: ir.Structure((None, p), INTEGER),
    "Assign": lambda p, q: ir.Assign(AT, p, q),
    "Accumulate": lambda p, q: ir.Accumulate(AT, p, q),
    "If": lambda p: when(p, let(x, y)),
    "Do": lambda p, q, r: do(i, p, q, let(x, y), step=r),
    "Call": lambda p: ir.Call(AT, invoke(p)),
    "Output": lambda p, q, r, s, t, u, v: ir.Output(AT, p, q, (_implied(r, s, t, u),), v),
    "Stop": lambda p: ir.Stop(AT, p, False),
    "Require": lambda p: ir.Require(AT, p),
    "Defer": lambda p, q: ir.Defer(AT, 1, (p,), q),
    "Where": lambda p: ir.Where(AT, p, (let(x, y),)),
    "Associate": lambda p: ir.Associate(AT, ((x, p),), ()),
}


@pytest.mark.parametrize("name", NODES)
def test_every_operand_is_visited_in_order_and_can_be_rewritten(name):
    count = NODES[name].__code__.co_argcount
    old, new = ([lift(variable(f"v{place}")) for place in range(count)] for _ in range(2))
    node, renaming = NODES[name](*old), dict(zip(old, new, strict=True))

    def operands(node):
        return [element for element in walk.references(node) if element.root is not a]

    def rewritten(change):
        if isinstance(node, ir.Expr):
            return walk.rewrite(node, change)
        return walk.map_expressions(node, lambda expr: walk.rewrite(expr, change))

    changed = rewritten(lambda expr: renaming.get(expr, expr))
    assert (operands(node), operands(changed), type(changed)) == (old, new, type(node))
    assert rewritten(lambda expr: expr) is node


def test_statements_come_in_the_order_of_the_text_and_are_transformed_innermost_first():
    first, second, third = let(x, 1), let(x, 2), let(x, 3)
    branch = when(True, first, otherwise=[second])
    loop = do(i, 1, n, branch)
    body = (loop, third)
    assert walk.statements(body) == [loop, branch, first, second, third]
    order = []
    after = walk.transform(body, lambda stmt: order.append(type(stmt)) or [stmt] * (stmt is not second))
    assert order == [ir.Assign, ir.Assign, ir.If, ir.Do, ir.Assign]
    assert [stmt for stmt in walk.statements(after) if isinstance(stmt, ir.Assign)] == [first, third]


def test_an_expression_is_rewritten_innermost_first():
    order = []
    walk.rewrite(add(at(a, i), 1), lambda expr: order.append(expr) or expr)
    assert order == [lift(i), at(a, i), lift(1), add(at(a, i), 1)]


def test_a_store_reads_its_subscripts_and_an_inquiry_reads_no_elements():
    assert walk.reads(let(at(a, i), x)) == {i, x}
    assert walk.variables(ir.Apply("size", (member(at(a, i), a), lift(j)), OFFSET)) == {i, j}
    assert walk.reads(declare(temporary("t", (j, n)))) == {j, n}


def test_written_declared_and_mentioned_look_into_every_body():
    t = temporary("t")
    body = (do(i, 1, n, repeat(declare(t), let(at(a, j), x), ir.Call(AT, invoke(t, y)))),)
    assert walk.written(body) == {i, a, t}
    assert walk.declared(body) == {t}
    assert walk.mentioned(body) == [i, n, a, j, x, t, y]
    assert walk.passed_by_address(body) == {(t,), (y,)}


def test_a_constant_may_use_named_constants_and_its_own_implied_indices():
    named = variable("named", attributes=frozenset([ir.Attr.PARAMETER]))
    listed = ir.Array((_implied(*map(lift, (i, 1, named, 1))),), INTEGER)
    assert [walk.is_constant(expr) for expr in (listed, add(listed, i), invoke())] == [True, False, False]


def test_substitute_replaces_roots_indices_and_declarations_but_not_components():
    (declaration, loop) = walk.substitute((declare(i, x), do(i, 1, x, let(member(at(a, i), x), x))), {i: j, x: y})
    assert (declaration.variables, loop.index, loop.last) == ((j, y), j, lift(y))
    assert (loop.body[0].target, loop.body[0].value) == (member(at(a, j), x), lift(y))


def test_renamed_and_relabelled_programs_give_the_same_results():
    for seed, rng in seeded(40):
        body = program(rng)
        copy = walk.relabelled(walk.substitute(body, {SCALARS[0]: temporary("other")}))
        assert SCALARS[0] not in walk.mentioned(copy)
        assert Machine(fill=filled(seed)).run(copy).results() == Machine(fill=filled(seed)).run(body).results(), seed


def test_a_relabelled_copy_has_labels_of_its_own_and_still_leaves_the_outer_block():
    inner, outer = Label("inner"), Label("outer")
    body = (block(inner, when(True, leave(inner)), leave(outer)),)
    (copy,) = walk.relabelled(body)
    assert inner is not copy.label is copy.body[0].then[0].label
    assert copy.body[1].label is outer
    check_ir((*body, copy), ScalarStmt, [outer])


def test_escapes_gives_the_blocks_outside_that_a_body_may_leave():
    inner, outer = Label("same"), Label("same")
    around = block(inner, do(i, 1, n, when(op(">", x, 0), leave(inner), otherwise=[leave(outer)])))
    assert walk.escapes(around.body) == {inner, outer}
    assert walk.escapes([around]) == {outer}
    assert walk.escapes([block(outer, around)]) == set()


def test_replaced_goes_by_identity_and_keeps_the_statements_that_it_does_not_touch():
    old, twin, dropped, new = let(x, 1), let(x, 1), let(y, 1), (let(x, 2), let(x, 3))
    untouched = when(True, twin)
    loop, kept = walk.replaced((do(i, 1, n, old), dropped, untouched), {old: new, dropped: ()})
    assert loop.body == new
    assert kept is untouched
