"""The one report of a manifest that is refused: every obstacle of every op, and the lines that would remove them."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Do, Procedure
from fortlane.compiler.ir.walk import find_all
from fortlane.compiler.obstacles import Obstacles, noting
from fortlane.compiler.ops.loop_op import routine_loops
from fortlane.errors import (
    Error,
    InlinedLocation,
    LimitError,
    Location,
    ManifestError,
    UnsafeKernelError,
    UnsupportedError,
)

Plan = Callable[[Entry], object]  # plans one op by itself, or raises


@dataclass
class _LoopReport:
    """The obstacles of one loop. Those in `lasting` remain under all the promises that the others propose."""

    line: int  # where it starts; 0 for the loop over a container
    obstacles: list[UnsafeKernelError] = field(default_factory=list)
    lasting: list[UnsafeKernelError] = field(default_factory=list)
    safe_depth: int = 0  # how many loops of a nest have no such obstacle, if the innermost has
    doubts_entry: bool = False  # whether the entry is wrong for this loop alone, as a promise for another loop is


def refusals(entries: Sequence[Entry], program: Program, plan: Plan) -> dict[Entry, Error]:
    """Return an error for each op that is refused, which lists all its obstacles."""
    found = ((entry, _refusal(entry, program, plan)) for entry in entries if entry.is_op)
    return {entry: error for entry, error in found if error}


def _refusal(entry: Entry, program: Program, plan: Plan) -> Error | None:
    loops = [_survey(single, plan) for single in _single_loops(entry, program)]
    obstacles = _distinct(error for loop in loops for error in loop.obstacles)
    errors = list(map(_told_once, obstacles))
    try:
        if any(loop.doubts_entry for loop in loops) and not any(loop.lasting for loop in loops):
            plan(_with_promises(entry, (error for loop in loops for error in loop.obstacles)))
    except ManifestError as error:
        return Error.of_all([*errors, error])
    return Error.of_all(errors, _summary(entry, loops, len(errors))) if errors else None


def _single_loops(entry: Entry, program: Program) -> list[Entry]:
    """Return an entry for each loop of an op."""
    try:
        kernel = program.kernel_of(entry)
        loops = (
            routine_loops(entry, kernel, program) if entry.kind == "LOOP_OP" and isinstance(kernel, Procedure) else []
        )
    except (UnsupportedError, ManifestError):
        return [entry]
    singles = {}
    for loop in (found.loop for found in loops):
        inside = {inner.index.name for inner in find_all(loop.body, Do)}
        over = (entry.over[0], *(name for name in entry.over[1:] if name in inside))
        singles[loop.at.line] = replace(entry, lines=(loop.at.line,), over=over)
    return list(singles.values()) or [entry]


def _survey(entry: Entry, plan: Plan) -> _LoopReport:
    """Return the obstacles of one loop. Each promise that they propose is then assumed, to find those behind it."""
    report = _LoopReport(entry.lines[0] if entry.lines else 0)
    while True:
        found = _noted(entry, plan, report)
        assumed = _with_promises(entry, found)
        if assumed == entry:
            report.lasting = found
            report.obstacles += found
            depths = range(len(entry.over) - 1, 0, -1) if found else ()
            shorter = (depth for depth in depths if not _noted(replace(entry, over=entry.over[:depth]), plan, report))
            report.safe_depth = next(shorter, 0)
            return report
        report.obstacles += [error for error in found if _with_promises(entry, [error]) != entry]
        entry = assumed


def _noted(entry: Entry, plan: Plan, report: _LoopReport) -> list[UnsafeKernelError]:
    obstacles = Obstacles()
    try:
        with noting(obstacles):
            plan(entry)
    except UnsafeKernelError as error:
        obstacles.found += error.obstacles
    except ManifestError:
        report.doubts_entry = True
    except Exception:
        if not obstacles.found:  # or else a pass has tripped over a gap
            raise
    found = [error for error in obstacles.found if obstacles.unsure.isdisjoint(error.variable.split("%")[:1])]
    generators = set(_with_promises(entry, found).random)
    return [error for error in found if not _is_within(error, generators)]


def _is_within(error: UnsafeKernelError, generators: set[str]) -> bool:
    """Return whether an obstacle lies in a generator that is to be replaced, and is not what asks for that."""
    callers = {name for name, _ in error.at.calls} if isinstance(error.at, InlinedLocation) else set()
    asked = error.promise[1] if error.promise and error.promise[0] == "random" else ()
    return not callers.isdisjoint(generators.difference(asked))


def _with_promises(entry: Entry, obstacles: Iterable[UnsafeKernelError]) -> Entry:
    for error in obstacles:
        if error.promise:
            entry = entry.promising(*error.promise)
    return entry


def _distinct(obstacles: Iterable[UnsafeKernelError]) -> list[list[UnsafeKernelError]]:
    """Return the obstacles in groups, each of one cause at several lines, or of the members of one structure."""
    groups: dict[object, dict[object, UnsafeKernelError]] = defaultdict(dict)
    for error in obstacles:
        name = error.variable
        cause = error.cause.replace(f"`{name}`", f"`{name.partition('%')[0]}`") if "%" in name else error.cause
        groups[cause, error.remedy].setdefault((name, None if isinstance(error, LimitError) else error.at), error)
    return [list(group.values()) for group in groups.values()]


def _told_once(group: list[UnsafeKernelError]) -> Error:
    """Return the first obstacle of a group, followed by its other places."""
    first, *others = group
    names: dict[Location | None, list[str]] = defaultdict(list)
    for error in others:
        names[error.at] += [f"`{error.variable}`"] * (error.cause != first.cause)
    told = copy.copy(first)
    places: dict[tuple[str, str], list[str]] = defaultdict(list)
    for at, members in names.items():
        chain = f" {at.chain}" if isinstance(at, InlinedLocation) and at.calls else ""
        places[" for " * bool(members) + ", ".join(members), chain].append(str(at))
    for (subject, chain), lines in places.items():
        told.sequel += f"\nThe same holds{subject} at {', '.join(lines)}.{chain}"
    return told


def _summary(entry: Entry, loops: list[_LoopReport], count: int) -> str:
    return "\n".join(_summary_lines(entry, loops, count))


def _summary_lines(entry: Entry, loops: list[_LoopReport], count: int) -> Iterator[str]:
    """Yield the number of an op's obstacles, and the entry with which all or some of its loops would load."""
    lasting = len(_distinct(error for loop in loops for error in loop.lasting))
    passing = [loop for loop in loops if not loop.lasting]
    promised = _with_promises(entry, (error for loop in loops for error in loop.obstacles))
    counted = f"{entry.spelling} has {count} obstacle{'s' * (count > 1)}."
    if not lasting:
        yield f"{counted} If the promises are true, it loads as"
        yield f"    {promised.text}"
    elif promised != entry:
        yield f"{counted} If the promises are true, this line leaves {lasting} of them:"
        yield f"    {promised.text}"
    else:
        yield counted
    if depth := min((loop.safe_depth for loop in loops if loop.lasting), default=0):
        yield f"What is left concerns only the inner loop over `{entry.over[depth]}`, so it loads as"
        yield f"    {replace(promised, over=entry.over[:depth]).text}"
    elif lasting and passing:
        kept = _with_promises(entry, (error for loop in passing for error in loop.obstacles))
        yield f"Its other loops load{', if the promises are true,' * (kept != entry)} as"
        yield f"    {replace(kept, lines=tuple(loop.line for loop in passing)).text}"
