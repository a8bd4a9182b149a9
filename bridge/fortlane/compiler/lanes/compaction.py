"""Work lists. Where many lanes are off, those that are on swap places with them, and the phases stop short.

The swaps are undone afterwards, so only the costly code in between sees them.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.liveness import Liveness
from fortlane.compiler.gfortran_rules.complex_arithmetic import whole_path
from fortlane.compiler.ir import (
    Assign,
    Block,
    Body,
    Do,
    Foreign,
    If,
    Lanes,
    Masked,
    Pack,
    Packed,
    Path,
    Ref,
    Repeat,
    Stmt,
    Variable,
    held,
    ref,
)
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import bodies, escapes, map_bodies, mentioned, statements, substitute, transform
from fortlane.compiler.lanes.foreign import is_holdable
from fortlane.compiler.lanes.library_calls import is_library_statement
from fortlane.compiler.lanes.masks import tested_flag
from fortlane.compiler.lanes.target import LANE

MOST_MOVED = 96  # values of one lane
SWAP_COST = 8  # of one value, in the cycles that analysis/cost.py would count for a vector's work


class Compaction:
    """Finds the regions between phases that gain. `unordered` holds what lanes may write in any order."""

    def __init__(self, body: Body, varying: set[Variable], unordered: Collection[Path]) -> None:
        self.varying, self.unordered, self.liveness = varying, unordered, Liveness(body)

    def of(self, body: Body, lane: Variable = LANE, around: Mapping[Ref, int] | None = None) -> Body:
        """Return the body with its regions packed. `lane` says which iteration each lane holds.

        `around` gives the work of the enclosing region of each flag. One with nearly as much would add nothing.
        """
        result: list[Stmt] = []
        for stmt in body:
            if isinstance(stmt, Lanes | Masked | Foreign) or not stmt.BODIES:
                result += [stmt] if lane is LANE else substitute((stmt,), {LANE: lane})
            else:
                result += self._region(stmt, lane, around or {})
        return tuple(result)

    def _region(self, stmt: Stmt, lane: Variable, around: Mapping[Ref, int]) -> Body:
        """Pack a branch that runs if any lane is on, or a loop that runs while one is, if that may pay."""
        at, plain = stmt.at, partial(self.of, lane=lane, around=around)
        match stmt:
            case If(test=test, then=work, otherwise=()) if flag := tested_flag(test):
                live = self.liveness.before[stmt]
            case Block(body=(Do(body=(If(test=test), *_) as work) | Repeat(body=(If(test=test), *_) as work),)) if (
                flag := tested_flag(test)
            ) and bodies(work[0])[1]:
                live = self.liveness.before[work[0]]
            case _:
                return (map_bodies(stmt, plain),)
        used = [variable for variable in mentioned(work) if variable in self.varying and variable is not LANE]
        restored = [variable for variable in dict.fromkeys([flag.root, *used]) if variable in self.liveness.after[stmt]]
        moved = list(dict.fromkeys([flag.root, *(variable for variable in used if variable in live), *restored]))
        gain, size = _gain(work), sum(constant_size(variable) or MOST_MOVED for variable in moved)
        price = SWAP_COST * (size + len(restored)) // (1 if isinstance(stmt, If) else 6)
        if (
            gain <= price
            or size >= MOST_MOVED
            or not self._may_move(stmt, moved)
            or 5 * gain > 4 * around.get(flag, 2 * gain)
        ):
            return (map_bodies(stmt, plain),)
        start: list[Stmt] = []
        if LANE in mentioned(work):
            lane = held(start, at, "origin", ref(lane)).root
            self.varying.add(lane)
            moved.append(lane)
            start[1:] = [Lanes(at, (start[1],))]
        inner = self.of(work, lane, {**around, flag: gain})
        pack = Pack(at, max(2, min(gain // max(price, 1), 16)))
        if isinstance(stmt, If):
            return (replace(stmt, then=(*start, Packed(at, (pack, *inner), tuple(moved), tuple(restored)))),)
        loop = map_bodies(stmt.body[0], lambda _: (inner[0], pack, *inner[1:]))
        return *start, Packed(at, (replace(stmt, body=(loop,)),), tuple(moved), tuple(restored))

    def _may_move(self, stmt: Stmt, moved: list[Variable]) -> bool:
        inside = statements([stmt])
        stored = (inner.target for inner in inside if isinstance(inner, Assign) and not inner.target.root.is_scratch)
        is_plain = all(is_holdable(variable.type) and not variable.dims for variable in moved)
        return is_plain and not escapes([stmt]) and all(whole_path(target) in self.unordered for target in stored)


def _gain(body: Body) -> int:
    """Return the work that is saved for each vector that need not run. The library's routines skip lanes anyway."""
    return cost(transform(body, lambda stmt: [] if is_library_statement(stmt) or isinstance(stmt, Foreign) else [stmt]))
