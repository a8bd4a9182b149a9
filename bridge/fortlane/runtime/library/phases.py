"""The phases of `scatter="coloured"`: checked once, and laid out for phases.f90."""

from __future__ import annotations

import ctypes
import operator
from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import Any

from fortlane.abi.layouts import PhaseTable

Interval = tuple[int, int]
PhaseLists = Iterable[Iterable[range | Sequence[int]]]
FORM = "phases is a list of phases, each a list of `range` objects or (start, stop) pairs"


class Clash(ValueError):
    """Two ranges of one phase update the same element. Its arguments are their numbers, counted over all phases."""


def uncovered(covered: int, iterations: int) -> ValueError:
    return ValueError(
        f"the phases cover {covered:,} iterations, but the loop has {iterations:,}. Each must be in exactly one range."
    )


def _range(given: Any) -> Interval:
    if isinstance(given, range):
        if given.step != 1 and len(given) > 1:
            raise ValueError(f"phases has {given}, but a range of iterations has the step 1.")
        return given.start, given.start + len(given)
    try:
        start, stop = map(operator.index, given)
    except (TypeError, ValueError):
        raise TypeError(f"{FORM}, but {given!r} stands for a range.") from None
    if stop < start:
        raise ValueError(f"phases has the range ({start}, {stop}), which ends before it starts.")
    return start, stop


def _listed(given: Any) -> Iterable[Any]:
    if not isinstance(given, Iterable):
        raise TypeError(f"{FORM}, but {given!r} stands for a list.")
    return given


class Phases:
    """The phases `given`, as `lists` of ranges that hold each of `count` iterations once. Empty ones are dropped."""

    def __init__(self, given: PhaseLists) -> None:
        self.lists = [
            [interval for interval in map(_range, _listed(phase)) if interval[0] < interval[1]]
            for phase in _listed(given)
        ]
        self.count = 0
        for start, stop in sorted(chain(*self.lists)):
            if start != self.count:
                fault = "is in no range" if start > self.count else "is in two ranges" if start >= 0 else "is negative"
                raise ValueError(
                    f"phases must cover each iteration exactly once, counted from 0, "
                    f"but iteration {min(start, self.count)} {fault}."
                )
            self.count = stop
        if self.count >= 1 << 63:
            raise ValueError(f"the phases cover {self.count:,} iterations, which no loop has.")
        self._tables: dict[int, tuple[PhaseTable, object]] = {}

    def address(self, lanes: int) -> int:
        """Return the address of the PhaseTable for a loop whose trips are structures of this many `lanes`.

        A structure that lies in two ranges belongs to neither, and runs in a phase of its own at the end.
        """
        if lanes not in self._tables:
            trips = -(-self.count // lanes)

            def whole(start: int, stop: int) -> Interval:
                return -(-start // lanes), trips if stop == self.count else stop // lanes

            lists = [[whole(*interval) for interval in phase] for phase in self.lists]
            split = {start // lanes for start, _ in chain(*self.lists) if start % lanes}
            lists += [[(structure, structure + 1)] for structure in sorted(split)]
            ends, ranges = array("q", accumulate(map(len, lists), initial=0)), array("q", chain(*chain(*lists)))
            table = PhaseTable(
                trips=trips, phases=len(lists), ends=ends.buffer_info()[0], ranges=ranges.buffer_info()[0]
            )
            self._tables.setdefault(lanes, (table, (ends, ranges)))
        return ctypes.addressof(self._tables[lanes][0])

    def describe(self, clash: Clash) -> str:
        numbered = [(number, interval) for number, phase in enumerate(self.lists) for interval in phase]
        (phase, one), (_, other) = (numbered[number] for number in clash.args)
        return f"The colouring is false: the ranges {one} and {other} of phase {phase} update the same element."
