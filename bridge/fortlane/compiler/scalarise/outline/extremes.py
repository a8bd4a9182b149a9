"""The branches that keep an extreme and the values that go with it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from fortlane.compiler.analysis.liveness import LocalLiveness, without_dead_code
from fortlane.compiler.ir import Assign, Block, Body, Declare, Do, Exit, If, Stmt, Variable, ref, scratch
from fortlane.compiler.ir.fold import negation
from fortlane.compiler.ir.walk import (
    declared,
    escapes,
    find_all,
    loads,
    mentioned,
    reads,
    replaced,
    statements,
    substitute,
    transform,
    written,
)

MAX_NESTED = 12  # statements


def with_jumps_nested(loop: Do) -> Do:
    """Make a branch of the few statements that `if (x <= top) cycle` skips, if they set `top`."""

    def nested(block: Stmt) -> Body:
        for place, stmt in enumerate(block.body) if isinstance(block, Block) else ():
            assert isinstance(block, Block)
            match stmt:
                case If(then=(Exit() as jump,), otherwise=()) if jump.label is block.label:
                    rest = block.body[place + 1 :]
                    stored = (store.target for store in rest if isinstance(store, Assign))
                    is_tested = any(target in loads(stmt.test) and not target.root.is_scratch for target in stored)
                    if is_tested and len(statements(rest)) <= MAX_NESTED:
                        return (replace(block, body=(*block.body[:place], If(stmt.at, negation(stmt.test), rest))),)
        return (block,)

    return replace(loop, body=transform(loop.body, nested))


def with_own_temporaries(loop: Do, is_kept: Callable[[Variable], bool]) -> Do:
    """Give such a branch its own copies of the scalars that live only within it, so that it can run apart."""
    local, changes = LocalLiveness(loop, is_kept), dict[Stmt, Body]()
    for branch in find_all(loop.body, If):
        changed = written([branch]) - declared([branch])
        if escapes([branch]) or all(variable.is_scratch for variable in changed & reads(branch)):
            continue
        scalars = (variable for variable in mentioned([branch]) if variable in changed and not variable.dims)
        own = {
            scalar: scratch(
                scalar.name, scalar.type, at=scalar.at, marks=scalar.attributes if scalar.is_scratch else ()
            )
            for scalar in scalars
            if local.follows(ref(scalar)) and local.lives_within(ref(scalar), branch)
        }
        if own:
            then, otherwise = (
                (Declare(branch.at, tuple(own.values())), *substitute(body, own)) if body else ()
                for body in (branch.then, branch.otherwise)
            )
            changes[branch] = (replace(branch, then=then, otherwise=otherwise),)
    return replace(loop, body=without_dead_code(replaced(loop.body, changes))) if changes else loop
