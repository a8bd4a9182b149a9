"""The loops of a program, with an estimate of the work of each. It reads statements as text, and lowers none."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from heapq import heappop, heappush
from itertools import count
from math import prod

from fortlane.compiler.frontend.read.directives import DO, loop_ends
from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import NAME, is_assignment
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.named_calls import CallIndex, NamedCalls
from fortlane.compiler.frontend.resolve.program import Program

# Guesses, as factors on the work. A nest mostly sweeps one set of data, however deep it is, so depth counts for little.
INNER_LOOP, REPEATED, UNUSED, OCCASIONAL, MARKED = 1.5, 20, 0.01, 0.1, 4
FULL_TRIPS = 1000
_INDEX = re.compile(rf"(?:concurrent\((?:.*?::)?)?({NAME})=(.*)")
_LITERAL = re.compile(r"(-?\d{1,9})[,:](-?\d{1,9})\)?")
_OPERATION = re.compile(r"[-+*/=]|\b(d?(?:a?sin|a?cos|a?tan2?|exp|a?log|log10|sqrt|tanh|erfc?))\(")
_OPENS = re.compile(rf"(?:{NAME}:)?(if\(.*\)then$|select(case|type)\()")
_BRANCHES = re.compile(r"else|case|(type|class)is\(")
_CLOSES = re.compile(r"end(if|select)")
_FILES = re.compile(r"(open|close)\(|.*(call|=|\()(h5\w+_f|nf(90)?_\w+|mpi_file_\w+)\(")
_OCCASIONAL = re.compile(r"output|diag|write|(?<![a-z])read|dump|print|init|setup|restart|(?<![a-z])io(?![a-z])")
_MARK = re.compile(r"\s*[!cC*]\$(omp|acc)\s.*\b(do|loop|simd)\b", re.IGNORECASE)


@dataclass(eq=False)
class Region:
    """A unit or one of its loops. `statements` leaves out those of the `loops` inside it.

    Each statement, loop and callee has the guessed chance that one pass through the region runs it.
    """

    unit: Unit
    header: Statement | None = None  # of a loop
    parent: Region | None = None
    statements: dict[Statement, float] = field(default_factory=dict)
    loops: dict[Region, float] = field(default_factory=dict)
    callees: dict[Region, float] = field(default_factory=dict)
    index: str = ""  # of a counted loop
    trips: int | None = None  # if its bounds are literals
    last_line: int = 0
    is_marked: bool = False  # by a directive for OpenMP or OpenACC

    def nested(self) -> Iterator[Region]:
        """Yield the loops inside it, each before its own inner ones."""
        for loop in self.loops:
            yield loop
            yield from loop.nested()

    def enclosing(self) -> list[Region]:
        """Return the loops around it and itself, the outermost first."""
        return [*self.parent.enclosing(), self] if self.parent else []

    @cached_property
    def own_work(self) -> float:
        assignments = ((s.key, chance) for s, chance in self.statements.items() if is_assignment(s.key))
        return sum(chance * (20 if name else 1) for key, chance in assignments for name in _OPERATION.findall(key))

    @cached_property
    def is_occasional(self) -> bool:
        """Whether its routine looks like one for set-up or output, by its name or its use of files."""
        is_named = _OCCASIONAL.search(f"{self.unit.name} {self.unit.source.path.stem.lower()}")
        return self.unit.kind != "program" and bool(is_named or any(_FILES.match(s.key) for s in self.unit.statements))


class Census:
    """The region of each procedure and main program."""

    def __init__(self, program: Program) -> None:
        units = [unit for unit in program.units() if not unit.is_module and unit.kind != "block data"]
        self.routines = {unit: _regions(unit) for unit in units}
        self.loops = [loop for routine in self.routines.values() for loop in routine.nested()]
        self.statements = sum(len(unit.statements) for unit in units)
        self.reached = cache(self._reached)
        self._work: dict[Region, float] = {}
        index = CallIndex(program)
        for region in (*self.routines.values(), *self.loops):
            for chance in sorted(set(region.statements.values())):
                actions = [s for s, own in region.statements.items() if own == chance and "::" not in s.key]
                called = (calls.unit for calls in NamedCalls(index, region.unit, actions).callees)
                region.callees |= {
                    self.routines[u]: chance for u in called if u in self.routines and u is not region.unit
                }

    def work(self, region: Region) -> float:
        """Return the operations in one pass through a region."""
        if region not in self._work:
            self._work[region] = 0  # for recursion
            loops = sum(INNER_LOOP * chance * self.work(loop) for loop, chance in region.loops.items())
            calls = (c * self.work(r) * (OCCASIONAL if r.is_occasional else 1) for r, c in region.callees.items())
            self._work[region] = region.own_work + loops + sum(calls)
        return self._work[region]

    def _reached(self, region: Region) -> frozenset[Region]:
        """Return the routines that a region may call, directly or not."""
        found, pending = set[Region](), [region]
        while pending:
            inside = [(outer := pending.pop()), *outer.nested()]
            new = {callee for part in inside for callee in part.callees} - found
            found |= new
            pending += new
        return frozenset(found)

    def size(self, loop: Region) -> int:
        """Return the statements of a loop and of all that it may call."""
        own = sum(len(part.statements) + 1 for part in (loop, *loop.nested()))
        return own + sum(len(routine.unit.statements) for routine in self.reached(loop))

    def ranked(self, main: Unit | None) -> list[Region]:
        """Return the counted loops, those with the most work in a run first."""
        frequencies = self._frequencies(self.routines[main]) if main else {}

        def score(loop: Region) -> float:
            length: float = min(loop.trips or FULL_TRIPS, FULL_TRIPS) * (MARKED if loop.is_marked else 1)
            length *= OCCASIONAL if self.routines[loop.unit].is_occasional else 1
            return frequencies.get(loop, UNUSED) * length * (1 + self.work(loop))

        return sorted((loop for loop in self.loops if loop.index), key=score, reverse=True)

    def _frequencies(self, main: Region) -> dict[Region, float]:
        """Return how often a run starts each region: the likeliest way there, and more if that is inside a loop."""
        best: dict[tuple[Region, bool], float] = {}
        pending = [(-1.0, 0, main, False)]
        order = count(1)
        while pending:
            negated, _, region, is_repeated = heappop(pending)
            if (region, is_repeated) not in best:
                best[region, is_repeated] = -negated
                for inner, chance in (*region.loops.items(), *region.callees.items()):
                    heappush(pending, (negated * chance, next(order), inner, is_repeated or bool(region.header)))
        found: dict[Region, float] = {}
        for (region, is_repeated), chance in best.items():
            found[region] = max(found.get(region, UNUSED), chance**0.5 * (REPEATED if is_repeated else 1))
        return found


def _chances(statements: list[Statement]) -> dict[Statement, float]:
    """Return the chance of reaching each statement, if all the branches of a construct are as likely."""
    around: dict[Statement, tuple[Statement, ...]] = {}
    branches, opened = Counter[Statement](), tuple[Statement, ...]()
    for statement in statements:
        key = "" if is_assignment(statement.key) else statement.key
        around[statement] = opened = opened[:-1] if _CLOSES.match(key) else opened
        opened += (statement,) * bool(_OPENS.match(key))
        branches.update(opened[-1:] if _BRANCHES.match(key) else ())
    return {
        statement: prod(1 / max(2, branches[start]) for start in starts[:20]) / (1 + statement.key.startswith("if("))
        for statement, starts in around.items()
    }


def _regions(unit: Unit) -> Region:
    ends, routine = loop_ends(unit), Region(unit)
    current, previous, reach = routine, unit.header, _chances(unit.statements)
    for statement in unit.statements:
        key, chance = statement.key, reach[statement] / (reach[current.header] if current.header else 1)
        if statement in ends and (header := DO.fullmatch(key)):
            counted = None if header[3].startswith("while(") else _INDEX.fullmatch(header[3])
            bounds = _LITERAL.fullmatch(counted[2]) if counted else None
            loop = Region(unit, statement, current, index=counted[1] if counted else "")
            loop.trips = max(int(bounds[2]) - int(bounds[1]) + 1, 1) if bounds else None
            loop.last_line = ends[statement].at.line
            loop.is_marked = any(_MARK.match(line.text) for line in unit.source.lines[previous.last : statement.first])
            current.loops[loop], current = chance, loop
        else:
            current.statements[statement] = chance
        while current.parent and current.header and ends[current.header] is statement:
            current = current.parent
        previous = statement
    return routine
