"""The directives of a migrated loop. They are dropped, so the loop and the region around it run as on one thread."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import NAME, is_assignment, names_in
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.errors import UnsafeKernelError

DO = re.compile(r"((?:[\w$]+:)?)do(\d*),?(.*)", re.IGNORECASE | re.DOTALL)
_THREAD_NUMBER = "omp_get_thread_num"
_OPENMP = re.compile(r"\s*[!c*]\$omp([^!]*)", re.IGNORECASE)
_FOR_NEXT_LOOP = re.compile(r"\s*[!c*]gcc\$\s*(ivdep|unroll|(no)?vector)", re.IGNORECASE)
_ON_LOOP = re.compile(r"(target|teams|parallel|master|masked)*(do|simd|loop|taskloop|distribute)")
_ON_BLOCK = re.compile(
    r"parallel|target(?!update|enter|exit)|teams|sections|single|master|masked|workshare|task(?!wait|yield)"
)
_OWNS_ITS_THREADS = ("parallel", "simd", "target", "teams")


@dataclass(frozen=True)
class Construct:
    """A directive without blanks, and the lines from it to the end of what it governs."""

    text: str
    lines: range

    def statements(self, unit: Unit) -> list[Statement]:
        return [statement for statement in unit.statements if statement.first in self.lines]

    @property
    def starts_threads(self) -> bool:
        """Whether it makes threads or tasks, each of which has its own index for every loop in it."""
        return self.text.startswith(("parallel", "target", "teams", "task"))

    @property
    def depth(self) -> int:
        """The number of nested loops that it shares out."""
        collapsed = re.search(r"collapse\((\d+)\)", self.text)
        return int(collapsed[1]) if collapsed else int(bool(_ON_LOOP.match(self.text)))


def loop_ends(unit: Unit) -> dict[Statement, Statement]:
    """Return the last statement of each `do` loop, by its first."""
    ends, open_loops = {}, list[tuple[Statement, int | None]]()
    for statement in unit.statements:
        is_other = is_assignment(statement.key) or statement.key.startswith("double")
        if header := None if is_other else DO.fullmatch(statement.key):
            open_loops.append((statement, int(header[2]) if header[2] else None))
        elif open_loops and statement.key.startswith("enddo") and not is_other:
            ends[open_loops.pop()[0]] = statement
        while open_loops and statement.label and open_loops[-1][1] == statement.label:
            ends[open_loops.pop()[0]] = statement
    return ends


def dropped_directives(loop: Statement, scope: Scope) -> tuple[list[int], list[Construct]]:
    """Return the lines of the directives that must go if this loop is migrated, and their constructs, or refuse it."""
    unit, source = scope.unit, scope.unit.source
    before = [unit.header, *unit.statements][unit.statements.index(loop)]
    every, span = constructs(unit), range(loop.first, loop_ends(unit)[loop].last + 1)
    if around := [construct for construct in every if loop.first in construct.lines]:
        outermost = min(around, key=lambda construct: construct.lines.start)
        span = outermost.lines
        if source.dialect.enabled("openmp"):
            _check_region(outermost, every, scope)
    hints = [n for n in (*range(before.last + 1, loop.first), *span) if _FOR_NEXT_LOOP.match(source.lines[n].text)]
    lines = [n for n in span if _OPENMP.match(source.lines[n].text)] if _has_openmp(unit) else []
    return hints + lines, [construct for construct in every if construct.lines.start in span]


def _has_openmp(unit: Unit) -> bool:
    return unit.source.dialect.enabled("openmp") or unit.source.dialect.enabled("openmp-simd")


def _directives(unit: Unit) -> list[Construct]:
    found: list[Construct] = []
    is_continued = False
    for number in range(unit.header.last, (unit.contains or unit.end).first):
        if line := _OPENMP.match(unit.source.lines[number].text):
            is_continued = line[1][:1] not in " 0\t" if unit.source.fixed else is_continued
            text = "".join(line[1][unit.source.fixed :].lower().split())
            start = found.pop() if is_continued and found else Construct("", range(number, number))
            found.append(Construct(start.text + text.strip("&"), range(start.lines.start, number + 1)))
            is_continued = text.endswith("&")
    return found


def constructs(unit: Unit) -> list[Construct]:
    """Return the OpenMP constructs of a unit that the compiler heeds."""
    found = _constructs(unit) if _has_openmp(unit) else ()
    is_full = unit.source.dialect.enabled("openmp")
    return [construct for construct in found if is_full or "simd" in construct.text.partition("(")[0]]


def _constructs(unit: Unit) -> Iterator[Construct]:
    directives, ends, open_blocks = _directives(unit), loop_ends(unit), list[Construct]()
    for directive in directives:
        text, lines = directive.text, directive.lines
        closed = text.removeprefix("end") if text.startswith("end") else ""
        if _ON_LOOP.match(text) and (loop := min((s for s in ends if s.first > lines.start), key=_line, default=None)):
            following = next((s for s in unit.statements if s.first > ends[loop].last), unit.contains or unit.end)
            closers = (other for other in directives if ends[loop].last < other.lines.start < following.first)
            closer = next(closers, None)
            is_closed = closer and closer.text.startswith("end") and _ON_LOOP.match(closer.text[3:])
            yield Construct(
                text, range(lines.start, closer.lines.stop if closer and is_closed else ends[loop].last + 1)
            )
        elif _ON_BLOCK.match(text):
            open_blocks.append(directive)
        elif _ON_BLOCK.match(closed) and not _ON_LOOP.match(closed) and open_blocks:
            opener = open_blocks.pop()
            yield Construct(opener.text, range(opener.lines.start, lines.stop))


def _line(statement: Statement) -> int:
    return statement.first


def _check_region(region: Construct, every: list[Construct], scope: Scope) -> None:
    """Refuse a region that would not do the same work on one thread."""
    unit, at = scope.unit, scope.unit.source.lines[region.lines.start]
    if not region.text.startswith(_OWNS_ITS_THREADS):
        cause = "this directive shares the work of a parallel region that starts in another routine."
        raise UnsafeKernelError(cause, at, "List the routine as a ROUTINE, or take -fopenmp out of FFLAGS.")
    within = [construct for construct in every if construct.lines.start in region.lines]
    inside = region.statements(unit)
    shared = [construct.lines for construct in within if _ON_LOOP.match(construct.text)]
    by_all = (statement for statement in inside if not any(statement.first in lines for lines in shared))
    if not all(_sets_scalar(statement, scope) for statement in by_all) and _asks_thread(inside, scope.program):
        cause = f"this region shares out its work by `{_THREAD_NUMBER}`, so one thread would do only a part of it."
        raise UnsafeKernelError(cause, at, "Share the loop with `!$omp do`, or list the routine as a ROUTINE.")


def _sets_scalar(statement: Statement, scope: Scope) -> bool:
    name = re.match(rf"({NAME})=", statement.key)
    declared = name and scope.specification.names.get(name[1])
    return bool(name) and is_assignment(statement.key) and not (declared and declared.dims)


def _asks_thread(inside: list[Statement], program: Program) -> bool:
    """Whether these statements, or a procedure that they name, may ask for the number of their thread."""
    units: dict[str, list[Unit]] = {}
    for unit in program.units():
        units.setdefault(unit.name, []).append(unit)
    pending = list(inside)
    for statement in pending:
        if f"{_THREAD_NUMBER}(" in statement.key:
            return True
        pending += (
            inner for name in names_in(statement.text) for unit in units.pop(name, ()) for inner in unit.statements
        )
    return False
