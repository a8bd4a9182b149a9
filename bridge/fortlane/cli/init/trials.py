"""Try one loop as an op, within a limit on the processor's time."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fortlane.build.processors import machine_for
from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Do, Procedure
from fortlane.compiler.ir.fold import integer, trips
from fortlane.compiler.ir.walk import find_all, references, statements, variables
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.ops import plan_ops
from fortlane.compiler.pipeline import Pipeline
from fortlane.errors import Error
from fortlane.progress import stage

FEWEST_TRIPS = 8
_COMPILED = 0.05  # the least part of its work that a useful op compiles
_SHORTEST = 0.2  # seconds, with less than which no trial starts


class OutOfTime(BaseException):
    """A trial has used its time. No handler of the passes catches this."""


class TooShort(Exception):
    """A loop's bounds are constants that give it too few iterations to share."""


class Trials:
    """The trials of one program, which together take at most `seconds`, unless one is granted more."""

    def __init__(self, program: Program, seconds: float) -> None:
        self._program, self._seconds = program, seconds
        self._target = Target(FEWEST_TRIPS, machine_for("native"), without_lanes="only its safety matters")

    def run(self, entry: Entry, work: float, granted: float = 0) -> Entry:
        """Return the entry with the deepest nest that is safe. Raise the Error that refuses it, OutOfTime or TooShort.

        `work` is an estimate of the operations in one trip.
        """
        limit, started, program = max(granted, 0.3 * self._seconds), time.process_time(), self._program
        if limit < _SHORTEST:
            raise OutOfTime
        stage(f"checking the loop at {entry.at}")
        try:
            with _limited(limit):
                return self._deepest(entry, work)
        except OutOfTime:  # its scopes may be half resolved
            self._program = Program(program.sources, program.dialect, program.compiler)
            raise
        finally:
            self._seconds -= 0 if granted else time.process_time() - started

    def _deepest(self, entry: Entry, work: float) -> Entry:
        kernel = self._program.kernel_of(entry)
        loops = find_all(kernel.body or (), Do) if isinstance(kernel, Procedure) else ()
        loop = next((do for do in loops if do.at == entry.at and (do.index.name,) == entry.over), None)
        if loop and _is_short(loop):
            raise TooShort
        over = _nest(loop) if loop else entry.over
        while True:
            try:
                (op,) = plan_ops([replace(entry, over=over)], self._program, {}, Copies(), Pipeline(self._target))
            except Error:
                if not (over := over[:-1]):
                    raise
            else:
                kernels = [module.kernel for module, _ in op.loops]
                if all(kernel.exits and cost(kernel.loop.body) < _COMPILED * work for kernel in kernels):
                    raise Error("nearly all of its work lies behind side exits, which `check` lists.")
                return replace(entry, over=over)


@contextmanager
def _limited(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise OutOfTime

    earlier = signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


def _nest(loop: Do) -> tuple[str, ...]:
    """Return the indices down to the one along the arrays' first dimension, where lanes load whole registers."""
    arrays = (reference for stmt in statements(loop.body) for reference in references(stmt) if reference.indices)
    inner = [stmt for stmt in loop.body if isinstance(stmt, Do)]
    if len(inner) != 1 or len(loop.body) != 1 or any(loop.index in variables(array.indices[0]) for array in arrays):
        return (loop.index.name,)
    return loop.index.name, *(() if _is_short(inner[0]) else _nest(inner[0]))


def _is_short(loop: Do) -> bool:
    count = integer(trips(loop.first, loop.last, loop.step))
    return count is not None and count < FEWEST_TRIPS
