"""The structuring of `goto` into blocks and loops."""

from __future__ import annotations

from dataclasses import dataclass

from fortlane.compiler.ir import Block, Body, Exit, Label, Opaque, Repeat, Stmt
from fortlane.compiler.ir.walk import escapes, map_bodies, transform
from fortlane.errors import Location


@dataclass(frozen=True)
class Mark:
    """The place of a statement label. Until it is structured, a `goto` is an Exit with that label."""

    at: Location
    label: Label


def structure(items: list[Stmt | Mark]) -> Body:
    """Resolve the jumps to this list's labels. One that enters a loop from outside stays unresolved."""
    items = list(items)
    place = 0
    while place < len(items):
        mark = items[place]
        if isinstance(mark, Mark) and (end := _loop_end(items, place)) > place:
            again, done = Label(f"again_{mark.label.name}"), Label(f"loop_{mark.label.name}")
            inside = structure([_retargeted(item, mark.label, again) for item in items[place + 1 : end + 1]])
            trip = Block(mark.at, again, (*inside, Exit(mark.at, done)))
            items[place + 1 : end + 1] = [Block(mark.at, done, (Repeat(mark.at, (trip,)),))]
        place += 1
    body: list[Stmt] = []
    for item in items:
        if not isinstance(item, Mark):
            body.append(item)
        elif (start := next((i for i, stmt in enumerate(body) if item.label in escapes([stmt])), None)) is not None:
            body[start:] = [Block(body[start].at, item.label, tuple(body[start:]))]
    return tuple(body)


def _loop_end(items: list[Stmt | Mark], start: int) -> int:
    """Return the last statement that jumps back to the label at `start`, or to one inside the loop that this forms."""
    end = start
    pending: set[Label] = set()
    inside: set[Label] = set()
    for place in range(start, len(items)):
        item = items[place]
        if isinstance(item, Mark):
            (inside if place == start else pending).add(item.label)
        elif escapes([item]) & inside:
            end, inside, pending = place, inside | pending, set()
    return end


def _retargeted(item: Stmt | Mark, old: Label, new: Label) -> Stmt | Mark:
    if isinstance(item, Mark) or old not in escapes([item]):
        return item
    return transform((item,), lambda s: [Exit(s.at, new) if isinstance(s, Exit) and s.label is old else s])[0]


def without_stray_jumps(body: Body) -> Body:
    """Turn the jumps that could not be structured into opaque statements."""

    def check(inner: Body, open_labels: frozenset[Label]) -> Body:
        return tuple(one(stmt, open_labels) for stmt in inner)

    def one(stmt: Stmt, open_labels: frozenset[Label]) -> Stmt:
        if isinstance(stmt, Exit) and stmt.label not in open_labels:
            return Opaque(stmt.at, "a `goto` into the middle of a loop or block", may_jump=True)
        return map_bodies(
            stmt, lambda inner: check(inner, open_labels | {stmt.label} if isinstance(stmt, Block) else open_labels)
        )

    return check(body, frozenset())
