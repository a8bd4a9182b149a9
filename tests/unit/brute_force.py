"""What each role promises, checked on the reads and writes that a loop really makes."""

import functools
import operator
from collections import Counter, defaultdict

from fortlane.compiler.analysis.dependence import FIRST, LAST, STEP
from fortlane.compiler.analysis.roles import classify
from fortlane.compiler.fortran_text.dump import dump
from fortlane.compiler.ir import Assign
from fortlane.errors import UnsafeKernelError
from unit.interpreter import Invalid, Machine, filled
from unit.random_loops import inputs
from unit.support import ENTRY, seeded

_COMBINED = {
    "sum": (operator.add, 0),
    "min": (min, 2**31 - 1),
    "max": (max, -(2**31)),
    "and": (operator.and_, True),
    "or": (operator.or_, False),
}


class Run:
    """One serial run of a loop. `iterations` holds the events of each."""

    def __init__(self, loop, values, fill):
        self.loop, self.values, self.fill = loop, values, fill
        self.machine = Machine(values, fill)
        self.trips = self.machine.trips(loop)
        self.iterations = [self.machine.iteration(loop, index) for index in self.trips]

    def at_start(self, expr, is_outermost=True):
        """Evaluate an expression as the loop starts. Only the outermost loop is given its bounds by the run time."""
        start = Machine(self.values, self.fill)
        stated = zip((FIRST, LAST, STEP), (self.loop.first, self.loop.last, self.loop.step), strict=True)
        given = {name: start.value(bound) for name, bound in stated if is_outermost}
        return Machine(self.values | given, self.fill).value(expr)

    def events(self, path):
        for number, events in enumerate(self.iterations):
            yield from ((number, event) for event in events if event.cell[0] == path)

    def writers(self, path):
        found = defaultdict(set)
        for number, event in self.events(path):
            found[event.cell].update([number] if event.is_write else [])
        return found

    def conflicts(self, path):
        """Return the cells that one iteration writes and another touches."""
        writers = self.writers(path)
        return {event.cell for number, event in self.events(path) if writers[event.cell] - {number}}

    def exposed_reads(self, path):
        """Yield each read of a cell that its own iteration has not written yet."""
        written = set()
        for number, event in self.events(path):
            if event.is_write:
                written.add((number, event.cell))
            elif (number, event.cell) not in written:
                yield number, event


def runs(loop, rng, count):
    """Yield runs of a loop on random inputs, but not those in which it breaks a rule of Fortran."""
    for _ in range(count):
        try:
            yield Run(loop, inputs(rng), filled(rng.getrandbits(16)))
        except Invalid:
            continue


def broken_promise(run, path, role):
    """Return the way in which a run contradicts a role, or None."""
    match role.kind:
        case "uniform":
            return "it is written" if any(run.writers(path).values()) else None
        case "per-iteration":
            return f"iterations meet in {cells}" if (cells := run.conflicts(path)) else None
        case "private":
            return _broken_privacy(run, path, role)
    return _broken_accumulation(run, path, role)


def _broken_privacy(run, path, role):
    writers = run.writers(path)
    for number, event in run.exposed_reads(path):
        if writers[event.cell] - {number}:
            return f"a read of {event.cell} may see the write of another iteration"
        if not role.inherits:
            return f"a read of {event.cell} sees the value from before the loop"
    if role.always_set and any(len(writers[cell]) < len(run.trips) for cell in run.machine.cells(path[0])):
        return "an iteration leaves an element unset"
    return None


def _broken_accumulation(run, path, role):
    """Run the iterations backwards, and also each on a copy of its own that starts at the operation's identity."""
    serial = {cell: run.machine.peek(cell) for cell, writers in run.writers(path).items() if writers}
    touching = (event.stmt for _, event in run.events(path) if event.cell in serial)
    if not all(isinstance(stmt, Assign) and stmt.target.path == path for stmt in touching):
        return "a statement that is no update touches it"
    backwards = Machine(run.values, run.fill)
    for index in reversed(run.trips):
        backwards.iteration(run.loop, index)
    if serial != {cell: backwards.peek(cell) for cell in serial}:
        return "the order of the iterations matters"
    if role.operation is None:
        return None
    combine, identity = _COMBINED[role.operation]
    copies = [Machine(run.values, run.fill) for _ in run.trips]
    for index, copy in zip(run.trips, copies, strict=True):
        copy.memory.update(dict.fromkeys(serial, identity))
        copy.iteration(run.loop, index)
    merged = {cell: functools.reduce(combine, (copy.peek(cell) for copy in copies), run.fill(cell)) for cell in serial}
    return None if merged == serial else f"copies merged by `{role.operation}` give {merged}, not {serial}"


def check_roles(make_loop, count, runs_of_each):
    """Hold the roles of random loops to brute force. Count the loops, and each role that was put to the test."""
    counts = Counter()
    for seed, rng in seeded(count):
        loop, is_outermost = make_loop(rng), seed % 4 > 0
        counts["loops"] += 1
        try:
            roles = classify(loop, ENTRY, is_outermost)
        except UnsafeKernelError:
            continue
        if roles.having("appended"):
            continue
        counts["accepted"] += 1
        tested = set()
        for run in runs(loop, rng, runs_of_each):
            if not all(run.at_start(guard, is_outermost) for guard in roles.guards.values()):
                continue
            counts["runs"] += 1
            for path, role in roles.of.items():
                fault = broken_promise(run, path, role)
                assert not fault, f"seed {seed}: {path} is {role}, but {fault}, with {run.values}\n{dump((loop,))}"
                marks = {"inherits": role.inherits, "always_set": role.always_set, "guarded": path in roles.guards}
                labels = [role.kind, role.operation, *(mark for mark in marks if marks[mark])]
                tested.update((path[0].name, label) for label in labels if label and len(run.trips) > 1)
        counts.update(tested)
    return counts
