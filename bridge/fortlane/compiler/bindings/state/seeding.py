"""Whether a procedure seeds the compiler's random number generators before it draws from them."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.frontend.read.text import NAME, is_assignment
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.named_calls import CallIndex, NamedCalls

# gfortran has two generators. Each has the statements that seed it, and the procedures that draw from it.
_GENERATORS = (
    (re.compile(r"call(random_seed\(put=|random_init\()"), {"random_number"}),
    (re.compile(r"callsrand\("), {"rand", "irand", "ran"}),
)
_SEEDS = {"random_seed", "random_init", "srand"}
DRAWS = _SEEDS.union(*(draws for _, draws in _GENERATORS))
_BRANCHES = re.compile(r"(\w+:)?(if\(|select|dowhile|do\d|goto|return|entry|cycle|exit)")
_DO = re.compile(r"(\w+:)?do")
_DEPTH = 3  # of the calls in which a seed is sought


class Seeding:
    """The answers for one program. Each procedure is searched once, however many chains of calls lead to it."""

    def __init__(self, index: CallIndex) -> None:
        self._index, self._before_seed = index, cache(self._search)

    def is_seeded(self, unit: Unit) -> bool:
        """Return whether the numbers that a procedure draws are sure to depend on no earlier call."""
        leads = [self._before_seed(unit, seed, _DEPTH) for seed, _ in _GENERATORS]
        if all(lead is None for lead in leads):
            return False
        whole = _unknown_callees([self._index.calls_of(unit)])
        for lead, (_, draws) in zip(leads, _GENERATORS, strict=True):
            if whole & draws if lead is None else _unknown_callees(lead) - _SEEDS:
                return False
        return True

    def _search(self, unit: Unit, seed: re.Pattern[str], depth: int) -> list[NamedCalls] | None:
        """Return the calls that come before a procedure's `seed`, or None if it may not get to one."""
        loops = 0
        for place, line in enumerate(unit.statements):
            if _BRANCHES.match(line.key) or line.key.startswith("callrandom_seed(get="):
                return None
            if not is_assignment(line.key):
                loops += bool(_DO.match(line.key) and not line.key.startswith("double")) - line.key.startswith("enddo")
            if loops or not (called := re.match(rf"call({NAME})(.*)", line.key)):
                continue
            callees = self._index.units.get(called[1], []) if depth else []
            leads = [[]] if seed.match(line.key) else [self._before_seed(one, seed, depth - 1) for one in callees]
            if leads and None not in leads:
                own = NamedCalls(self._index, unit, [*unit.statements[:place], replace(line, key=called[2])])
                return [own, *(calls for lead in leads for calls in lead or ())]
        return None


def _unknown_callees(starts: Collection[NamedCalls]) -> set[str]:
    """Return the names of the intrinsic generators, pointers and routines without source that these may reach."""
    reached = (calls for start in starts for calls in reachable(start, lambda caller: caller.callees))
    return {name for calls in reached for _, name in calls.unknown_callees}
