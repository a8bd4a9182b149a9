"""Whether a procedure seeds the compiler's random number generators before it draws from them."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache, cached_property

from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.frontend.read.directives import loop_ends
from fortlane.compiler.frontend.read.text import NAME, is_assignment
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.headers import entry_points
from fortlane.compiler.frontend.resolve.named_calls import CallIndex, NamedCalls

_GET = "random_seed(get=)"  # counts as a draw
# gfortran has two generators. Each has the statements that seed it, and the procedures that draw from it.
_GENERATORS = (
    (re.compile(r"call(random_seed\(put=|random_init\()"), {"random_number", _GET}),
    (re.compile(r"callsrand\("), {"rand", "irand", "ran"}),
)
_SEEDS = {"random_seed", "random_init", "srand"}
DRAWS = _SEEDS.union(*(draws for _, draws in _GENERATORS))
_BRANCHES = re.compile(
    r"(\w+:)?(if\(|select|dowhile|do\d|goto|return|cycle|exit)|.*[(,](err|end|eor)=\d|call.*[(,][*&]\d"
)
_READS_SEED = re.compile(r"callrandom_seed\((?!put=|size=|\)|[\w$%]+\)$)")
_DO = re.compile(r"(\w+:)?do")
_DEPTH = 3  # of the calls in which a seed is sought


class Seeding:
    """The answers for one program. Each procedure is searched once, however many chains of calls lead to it."""

    def __init__(self, index: CallIndex) -> None:
        self._index, self._before_seed = index, cache(self._search)

    def is_seeded(self, unit: Unit) -> bool:
        """Return whether the numbers that a procedure draws are sure to depend on no earlier call."""
        leads = [self._before_seed(unit, seed, _DEPTH) for seed, _ in _GENERATORS]
        if all(lead is None for lead in leads) or self._implied_calls_draw:
            return False
        whole = _unknown_callees([self._index.calls_of(unit)])
        for lead, (_, draws) in zip(leads, _GENERATORS, strict=True):
            if whole & draws if lead is None else _unknown_callees(lead) - _SEEDS:
                return False
        return True

    def draws_outside(self, unit: Unit, places: Collection[str]) -> bool:
        """Return whether a procedure may draw anywhere but in the loops that start at these places."""
        spans = [range(do.first, end.last + 1) for do, end in loop_ends(unit).items() if str(do.at) in places]
        outside = [line for line in unit.statements if not any(line.first in span for span in spans)]
        return not DRAWS.isdisjoint(_unknown_callees([NamedCalls(self._index, unit, outside)]))

    @cached_property
    def _implied_calls_draw(self) -> bool:
        units = (unit for units in self._index.implied() for unit in units)
        return not DRAWS.isdisjoint(_unknown_callees(list(map(self._index.calls_of, units))))

    def _search(self, unit: Unit, seed: re.Pattern[str], depth: int) -> list[NamedCalls] | None:
        """Return the calls that come before a procedure's `seed`, or None if it may not get to one."""
        if any(entry_points(unit)):
            return None
        loops = 0
        for place, line in enumerate(unit.statements):
            if _BRANCHES.match(line.key):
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
    reached = [calls for start in starts for calls in reachable(start, lambda caller: caller.callees)]
    names = {name for calls in reached for _, name in calls.unknown_callees}
    lines = (line for calls in reached for line in calls.statements) if "random_seed" in names else ()
    return names | {_GET for line in lines if _READS_SEED.search(line.key)}
