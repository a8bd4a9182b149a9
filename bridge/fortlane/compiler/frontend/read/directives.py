"""The OpenMP constructs of a unit, the hints to the compiler, and the `do` loops that they govern."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.read.text import NAME, is_assignment
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.ir import Variable
from fortlane.errors import Location

DO = re.compile(r"((?:[\w$]+:)?)do(\d*),?(.*)", re.IGNORECASE | re.DOTALL)
_OPENMP = re.compile(r"\s*[!c*]\$omp([^!]*)", re.IGNORECASE)
_FOR_NEXT_LOOP = re.compile(r"\s*[!c*]gcc\$\s*(ivdep|unroll|(no)?vector)", re.IGNORECASE)
_ON_LOOP = re.compile(r"(target|teams|parallel|master|masked)*(do|simd|loop|taskloop|distribute)")
_LISTED = rf"/{NAME}/|{NAME}"
_ON_BLOCK = re.compile(
    r"parallel|target(?!update|enter|exit)|teams|sections|single|master|masked|workshare|task(?!wait|yield)"
)


@dataclass(frozen=True)
class Construct:
    """An OpenMP directive without blanks, and the lines from it to the end of what it governs."""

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
        return int(collapsed[1]) if collapsed else int(self.is_on_loop)

    @property
    def is_on_loop(self) -> bool:
        return bool(_ON_LOOP.match(self.text))

    @property
    def shares_iterations(self) -> bool:
        """Whether threads run the iterations of its loop in any order."""
        return self.is_on_loop and not self.text.startswith("simd")

    @property
    def is_simd(self) -> bool:
        return "simd" in self.text.partition("(")[0]

    @property
    def owns_its_threads(self) -> bool:
        """Whether it does not share out the work of threads that start elsewhere."""
        return self.text.startswith(("parallel", "simd", "target", "teams"))

    @property
    def reductions(self) -> dict[str, str]:
        """The operator of each reduction variable, by name."""
        clauses = re.findall(r"reduction\((?:\w+,)?([^():]*):([^()]*)", self.text)
        return {name: operator for operator, names in clauses for name in re.findall(NAME, names)}

    def may_privatise(self, name: str, block: str) -> bool:
        """Return whether a clause or the default may make a variable private. `block` is its COMMON block, if any."""
        is_default = not self._listed("default").isdisjoint(("private", "firstprivate"))
        return is_default or not self._listed("(?<!last)private").isdisjoint((name, f"/{block}/"))

    def keeps(self, name: str, block: str) -> bool:
        """Return whether a clause says that what the construct does to a variable lasts."""
        return not self._listed("(?:shared|lastprivate|reduction|linear)").isdisjoint((name, f"/{block}/"))

    def privatises(self, name: str, block: str) -> bool:
        """Return whether each thread has a copy of a variable that the construct names, other than for a reduction."""
        is_listed = not self._listed("private").isdisjoint((name, f"/{block}/"))
        return is_listed or (self.may_privatise(name, block) and not self.keeps(name, block))

    def copies_in(self, name: str) -> bool:
        """Return whether a private variable may start with its value from before the construct."""
        return name in self._listed("firstprivate") or "firstprivate" in self._listed("default")

    def _listed(self, clause: str) -> set[str]:
        lists = re.findall(rf"{clause}\((?:[^():]*:)?([^()]*)\)", self.text)
        return {name for text in lists for name in re.findall(_LISTED, text)}


@dataclass(frozen=True)
class Clauses:
    """What the directives say of a loop that the code's own build shares out among threads."""

    at: Location
    loops: frozenset[tuple[Location, str]]  # the loop and those collapsed with it, by place and index name
    is_threads_own: Callable[[Variable], bool]  # private in any way, or threadprivate
    is_undefined: Callable[[Variable], bool]  # a thread's copy has no value when the loop starts
    differs_by_thread: Callable[[Variable], bool]  # each thread may have set its copy by then
    is_reduced: Callable[[Variable], bool]
    is_synchronised: Callable[[Location], bool]  # threads may keep apart there by other means, as in a `critical`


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


def directive_lines(unit: Unit, loop: Statement, span: range) -> list[int]:
    """Return the lines of the directives within a span, and of the hints just before a loop in it."""
    lines, before = unit.source.lines, [unit.header, *unit.statements][unit.statements.index(loop)]
    hints = [n for n in (*range(before.last + 1, loop.first), *span) if _FOR_NEXT_LOOP.match(lines[n].text)]
    return hints + [n for n in span if _OPENMP.match(lines[n].text) and unit.source.dialect.has_openmp]


def has_threadprivate(source: Source) -> bool:
    lines = source.lines if source.dialect.enabled("openmp") else ()
    return any(re.search(r"\$omp\s*threadprivate", line.text, re.IGNORECASE) for line in lines)


def threadprivate_names(unit: Unit) -> set[str]:
    """Return the variables, and the COMMON blocks as `/name/`, of which a unit gives each thread a copy."""
    lists = (found.text.partition("(") for found in _directives(unit))
    return {name for word, _, names in lists if word == "threadprivate" for name in re.findall(_LISTED, names)}


def names_in_clauses(unit: Unit) -> set[str]:
    """Return the words of a unit's directives, among which are the variables that their clauses read."""
    return {name for found in _directives(unit) for name in re.findall(NAME, found.text)}


def synchronised_lines(source: Source) -> set[Location]:
    """Return the lines that only one thread at a time may run."""
    found, depth = set[Location](), 0
    for number, line in enumerate(source.lines):
        text = "".join(directive[1].lower().split()) if (directive := _OPENMP.match(line.text)) else ""
        depth += bool(re.match("critical|ordered", text)) - bool(re.match("end(critical|ordered)", text))
        found.update([line] if depth > 0 else ())
        if text.startswith("atomic"):
            following = [statement.at for statement in source.statements if statement.first > number]
            found.update(following[: 2 if "capture" in text else 1])
    return found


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
    found = _constructs(unit) if unit.source.dialect.has_openmp else ()
    is_full = unit.source.dialect.enabled("openmp")
    return [construct for construct in found if is_full or construct.is_simd]


def _constructs(unit: Unit) -> Iterator[Construct]:
    directives, ends, open_blocks = _directives(unit), loop_ends(unit), list[Construct]()
    for directive in directives:
        text, lines = directive.text, directive.lines
        closed = text.removeprefix("end") if text.startswith("end") else ""
        later = (statement for statement in unit.statements if statement in ends and statement.first > lines.start)
        if directive.is_on_loop and (loop := next(later, None)):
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
