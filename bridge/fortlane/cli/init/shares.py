"""Charge the samples of a run to the loops that were running."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import zip_longest

from fortlane.cli.init.loops import Census, Region
from fortlane.cli.init.sampling import Frame, Stack

Chain = tuple[Region, ...]  # loops, each inside the one before or called from it
_SYMBOL = re.compile(r"(?:__([\w$]+?)(?:\.\w+)?_MOD_)?([\w$]+)(\..*)?")
_MPI = re.compile(r"P?MPI_[A-Z][a-z]")


class Profile:
    """The share of a run that each chain of loops holds. Without line tables, routines are split by estimate."""

    def __init__(self, stacks: Counter[Stack], census: Census) -> None:
        self._census = census
        self._named: dict[str, list[Region]] = defaultdict(list)
        self._in_file: dict[str, list[Region]] = defaultdict(list)
        for unit, routine in census.routines.items():
            self._named["MAIN" if unit.kind == "program" else unit.name].append(routine)
            self._in_file[os.path.basename(unit.header.at.file)].append(routine)
        routine_of = cache(self._routine_of)
        known = Counter[tuple[tuple[Region, int], ...]]()
        # Ranks spin while they wait, above all where they share cores, which says nothing about the loops.
        working = Counter({s: count for s, count in stacks.items() if not any(_MPI.match(f.symbol) for f in s)})
        self.in_mpi = 1 - working.total() / stacks.total() if stacks else 0
        for stack, count in working.items():
            frames = ((routine_of(frame), frame) for frame in stack)
            known[tuple((routine, _line(routine, frame)) for routine, frame in frames if routine)] += count
        self._seen = {routine for stack in known for routine, _ in stack}
        self.samples = sum(count for stack, count in known.items() if stack)
        self.has_lines = any(line for stack in known for _, line in stack)
        self.chains: dict[Chain, float] = defaultdict(float)
        total = working.total()
        for calls, count in known.items():
            for chain, part in self._chains(calls):
                self.chains[chain] += part * count / total

    def _routine_of(self, frame: Frame) -> Region | None:
        """Return the routine of a frame. Its line decides, since one that is inlined may bear its caller's symbol."""
        named = self._named_by(frame.symbol, frame.file)
        in_file = self._in_file.get(os.path.basename(frame.file), ())
        around = [r for r in in_file if r.unit.header.at.line <= frame.line <= r.unit.end.at.line]
        around = [r for r in around if not named or r.unit.source is named.unit.source]
        return max(around, key=lambda routine: routine.unit.header.at.line, default=named)

    def _named_by(self, symbol: str, file: str) -> Region | None:
        if not (parts := _SYMBOL.fullmatch(symbol)):
            return None
        names = (parts[2], parts[2].removesuffix("_"), parts[2].removesuffix("__"))
        named = [routine for name in names for routine in self._named.get(name, ())]
        if parts[1]:
            hosts = ((routine, routine.unit.parent) for routine in named)
            named = [routine for routine, host in hosts if host and parts[1] in (host.name, *host.ancestors)]
        in_file = [routine for routine in named if _stem(routine.unit.header.at.file) == _stem(file)]
        is_c = file.endswith((".c", ".S", ".h")) or (symbol == parts[2] and not symbol.endswith("_"))
        return next(iter(in_file or ([] if is_c else named)), None)

    def _chains(self, stack: tuple[tuple[Region, int], ...]) -> Iterator[tuple[Chain, float]]:
        chain: list[Region] = []
        for (routine, line), callee in zip_longest(stack, (routine for routine, _ in stack[1:])):
            if line:
                chain += (
                    loop for loop in routine.nested() if loop.header and loop.header.at.line <= line <= loop.last_line
                )
            elif callee is None:
                parts = list(self._inside(routine, 1.0, set()))
                total = sum(weight for _, weight in parts)
                yield from (((*chain, *inner), weight / total) for inner, weight in parts if weight)
                return
            else:
                callers = [loop for loop in routine.nested() if callee in loop.callees]
                callers = callers or [loop for loop in routine.loops if callee in self._census.reached(loop)]
                chain += max(callers, key=self._census.work).enclosing() if callers else ()
        yield tuple(chain), 1.0

    def _inside(self, region: Region, trips: float, met: set[Region]) -> Iterator[tuple[Chain, float]]:
        """Yield the chains in a region with their work, going into the routines that may have been inlined there."""
        own: Chain = (region,) if region.header else ()
        yield own, trips * region.own_work
        source = region.unit.source
        inlined = [r for r in region.callees if r.unit.source is source and r not in self._seen and r not in met]
        met.update(inlined)
        for inner in (*region.loops, *inlined):
            times = min(inner.trips or 100, 100) if inner.header else 1
            yield from (((*own, *chain), weight) for chain, weight in self._inside(inner, trips * times, met))


def _stem(file: str) -> str:
    return os.path.basename(file).partition(".")[0]


def _line(routine: Region, frame: Frame) -> int:
    """Return the line of a frame, or 0 unless it is one of the routine's own text as fortlane numbers it."""
    first, last = routine.unit.header.at, routine.unit.end.at
    is_same = os.path.basename(first.file) == os.path.basename(frame.file) or frame.file.endswith("-pp.f90")
    return frame.line if is_same and first.line < frame.line <= last.line else 0
