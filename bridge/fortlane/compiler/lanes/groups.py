"""Uniform groups. If a walk depends only on a few integers, such as a cell, the lanes that agree make it together.

The walk is then scalar, and its loads are broadcasts. It pays if the driver has sorted the iterations by that cell.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.locality import Gather
from fortlane.compiler.ir import (
    Assign,
    Block,
    Body,
    Builtin,
    Declare,
    Do,
    Exit,
    If,
    Internal,
    Label,
    Repeat,
    Stmt,
    Variable,
    held,
    ref,
)
from fortlane.compiler.ir.fold import all_of, apply
from fortlane.compiler.ir.walk import (
    bodies,
    escapes,
    loads,
    mentioned,
    reads,
    replaced,
    statements,
    substitute,
    target_of,
    written,
)
from fortlane.compiler.lanes.divergence import Divergence
from fortlane.compiler.lanes.target import LANE

_MOST_KEYS = 4
_LIGHTEST_WALK = 100  # cycles


@dataclass(frozen=True)
class Walk:
    """A loop that is uniform among the lanes that have the same keys. `first` is the first gather that it spares."""

    loop: Stmt
    keys: tuple[Variable, ...]
    first: Gather


def find_walks(body: Body, whole: Body | None = None) -> Iterator[Walk]:
    """Yield the outermost loops of an iteration that groups would make uniform."""
    for stmt in body:
        is_block_of_loop = isinstance(stmt, Block) and len(stmt.body) == 1 and isinstance(stmt.body[0], Do | Repeat)
        if not isinstance(stmt, Do | Repeat) and not is_block_of_loop:
            yield from (walk for inner in bodies(stmt) for walk in find_walks(inner, whole or body))
        elif cost([stmt]) >= _LIGHTEST_WALK and (walk := _walk(stmt, whole or body)):
            yield walk


def _walk(loop: Stmt, body: Body) -> Walk | None:
    facts, inside = Divergence(body), statements([loop])
    loops = [stmt for stmt in inside if isinstance(stmt, Do | Repeat)]
    ends = escapes(loops).union(*(escapes([inner]) for inner in loops))
    steering = [stmt for stmt in inside if isinstance(stmt, Do) or (isinstance(stmt, If) and _leaves(stmt, ends))]
    needed = set[Variable]().union(*map(reads, steering))
    while more := {v for stmt in inside if (t := target_of(stmt)) and t.root in needed for v in reads(stmt)} - needed:
        needed |= more
    needed &= facts.varying
    keys = tuple(variable for variable in mentioned([loop]) if variable in needed & facts.liveness.before[loop])
    if LANE in needed or not 0 < len(keys) <= _MOST_KEYS or any(key.dims or key.type.base != "integer" for key in keys):
        return None
    if set(keys) & written([loop]) & facts.liveness.after[loop] or escapes([loop]):
        return None
    # The same analysis, of the loop alone, in which every other varying value is still varying.
    others = [Assign(loop.at, ref(v), ref(LANE)) for v in facts.liveness.before[loop] & facts.varying - set(keys)]
    alone = Divergence((Declare(loop.at, tuple(facts.private)), *others, loop))
    if any(map(alone.is_uneven, loops)):
        return None
    found = ((stmt, load) for stmt in inside if isinstance(stmt, Assign) for load in loads(stmt.value))
    spared = (Gather(stmt, load) for stmt, load in found if facts.varies(*load.indices) and not alone.varies(load))
    first = next((gather for gather in spared if not gather.element.root.is_scratch), None)
    return Walk(loop, keys, first) if first else None


def _leaves(branch: If, labels: Collection[Label]) -> bool:
    return any(isinstance(stmt, Exit) and stmt.label in labels for body in bodies(branch) for stmt in body)


def with_groups(body: Body) -> Body:
    """Run each walk once for each different value of its keys, with the lanes that have it."""
    return replaced(body, {walk.loop: _grouped(walk) for walk in find_walks(body)})


def _grouped(walk: Walk) -> Body:
    at, done, start = walk.loop.at, Label("groups"), list[Stmt]()
    shared = {key: held(start, at, key.name, Internal(Builtin.FIRST_LANE, (ref(key),), key.type)) for key in walk.keys}
    agrees = all_of(apply("==", ref(key), value) for key, value in shared.items())
    loop = substitute((walk.loop,), {key: value.root for key, value in shared.items()})
    return (Block(at, done, (Repeat(at, (*start, If(at, agrees, (*loop, Exit(at, done))))),)),)
