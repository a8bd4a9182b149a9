"""Charge the samples of a run to the loops that were running."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import product, takewhile, zip_longest

from fortlane.cli.init.loops import Census, Region
from fortlane.cli.init.sampling import Frame, Stack

Chain = tuple[Region, ...]  # loops, each inside the one before or called from it
Weights = dict[Chain, float]
MOST_CHAINS = 50  # among which an estimate divides a sample
_SYMBOL = re.compile(r"(?:__([\w$]+?)(?:\.\w+)?_MOD_)?([\w$]+)(\..*)?")
_MPI = re.compile(r"P?MPI_[A-Z][a-z]")


class Profile:
    """The share of a run that each chain of loops holds. Without line tables, routines are split by estimate."""

    def __init__(self, stacks: Counter[Stack], census: Census) -> None:
        self._census = census
        self._known: dict[tuple[Region, Region | None], Weights] = {}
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
        self.chains: Weights = defaultdict(float)
        total = working.total()
        for calls, count in known.items():
            for chain, part in self._chains(calls).items():
                self.chains[chain] += part * count / total

    def _routine_of(self, frame: Frame) -> Region | None:
        """Return the routine of a frame. Its line decides, since one that is inlined may bear its caller's symbol."""
        named = self._named_by(frame.symbol, frame.file)
        in_file = self._in_file.get(os.path.basename(frame.file), ())
        around = [r for r in in_file if r.unit.header.at.line <= frame.line <= r.unit.end.at.line]
        around = [r for r in around if not named or r.unit.source is named.unit.source]
        return max(around, key=lambda routine: routine.unit.header.at.line, default=named)

    def _named_by(self, symbol: str, file: str) -> Region | None:
        if not (parts := _SYMBOL.fullmatch("MAIN__" if symbol == "main" else symbol)):  # which may have inlined it
            return None
        names = (parts[2], parts[2].removesuffix("_"), parts[2].removesuffix("__"))
        named = [routine for name in names for routine in self._named.get(name, ())]
        if parts[1]:
            hosts = ((routine, routine.unit.parent) for routine in named)
            named = [routine for routine, host in hosts if host and parts[1] in (host.name, *host.ancestors)]
        in_file = [routine for routine in named if _stem(routine.unit.header.at.file) == _stem(file)]
        is_c = file.endswith((".c", ".S", ".h")) or (parts[0] == parts[2] and not parts[0].endswith("_"))
        return next(iter(in_file or ([] if is_c else named)), None)

    def _chains(self, stack: tuple[tuple[Region, int], ...]) -> Weights:
        """Return the chains that a stack may be in, with their chances."""
        chances: Weights = {(): 1.0}
        for (routine, line), callee in zip_longest(stack, (routine for routine, _ in stack[1:])):
            if line:
                around = (r for r in routine.nested() if r.header and r.header.at.line <= line <= r.last_line)
                weights = {tuple(around): 1.0}
            else:
                weights = self._weights(routine, callee)
            if total := sum(weights.values()):
                pairs = product(chances.items(), weights.items())
                chances = _largest(
                    ((*outer, *inner), part * weight / total) for (outer, part), (inner, weight) in pairs
                )
        return chances

    def _weights(self, region: Region, callee: Region | None) -> Weights:
        """Return the chains in a region, weighted by their calls of `callee`, or without one by their own work."""
        if (region, callee) not in self._known:
            self._known[region, callee] = {}  # for recursion
            own: Chain = (region,) if region.header else ()
            trips = min(region.trips or 100, 100) if region.header else 1
            found = [(own, region.own_work if callee is None else float(callee in region.callees))]
            for inner in (*region.loops, *self._frameless(region, callee)):
                found += (((*own, *chain), weight) for chain, weight in self._weights(inner, callee).items())
            self._known[region, callee] = _largest((chain, trips * weight) for chain, weight in found)
        return self._known[region, callee]

    def _frameless(self, region: Region, callee: Region | None) -> list[Region]:
        """Return the routines that a region may be running without a frame, as they are inlined or end in a jump."""
        if callee is None:
            return [r for r in region.callees if r.unit.source is region.unit.source and r not in self._seen]
        routine = self._census.routines[region.unit]
        is_direct = any(callee in part.callees for part in (routine, *routine.nested()))
        return [] if is_direct else [r for r in region.callees if callee in self._census.reached(r)]


def _largest(weights: Iterable[tuple[Chain, float]]) -> Weights:
    """Return the total weight of each of the heaviest chains. The others go to the loop that holds them all."""
    totals: Weights = defaultdict(float)
    for chain, weight in weights:
        totals[chain] += weight
    ranked = sorted((chain for chain in totals if totals[chain]), key=totals.__getitem__, reverse=True)
    kept = {chain: totals[chain] for chain in ranked[:MOST_CHAINS]}
    if rest := ranked[MOST_CHAINS:]:
        shared = tuple(loops[0] for loops in takewhile(lambda loops: len({*loops}) == 1, zip(*rest, strict=False)))
        kept[shared] = kept.get(shared, 0) + sum(totals[chain] for chain in rest)
    return kept


def _stem(file: str) -> str:
    return os.path.basename(file).partition(".")[0]


def _line(routine: Region, frame: Frame) -> int:
    """Return the line of a frame, or 0 unless it is one of the routine's own text as fortlane numbers it."""
    first, last = routine.unit.header.at, routine.unit.end.at
    is_same = os.path.basename(first.file) == os.path.basename(frame.file) or frame.file.endswith("-pp.f90")
    return frame.line if is_same and first.line < frame.line <= last.line else 0
