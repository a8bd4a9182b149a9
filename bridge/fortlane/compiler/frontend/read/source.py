"""A source file as the compiler sees it: preprocessed, with its `include` lines replaced by their files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fortlane.build.diagnostics import FULL_PREPROCESSOR
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.preprocessors import (
    MARKER,
    decoded_lines,
    marked_file,
    preprocessed_lines,
    searched_places,
)
from fortlane.compiler.frontend.read.scan import Statement, scan
from fortlane.compiler.frontend.read.units import Unit, index
from fortlane.errors import BuildError, Location
from fortlane.resources import INCLUDE

MAX_INCLUDE_DEPTH = 32
_DIRECTIVE = re.compile(r"#\s*(if|define|include)")
_INCLUDE = re.compile(r"""\s*include\s*(['"])(.+?)\1\s*(!.*)?$""", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Source:
    """One file of Fortran. Its statements and units are found when they are first needed."""

    path: Path
    fixed: bool
    dialect: Dialect
    lines: tuple[Location, ...] = field(repr=False)
    dependencies: tuple[Path, ...]  # the file itself, what it includes, and what could take the place of that
    repeat: int = 0  # how often the manifest has listed the same file before, with other flags

    @cached_property
    def statements(self) -> list[Statement]:
        statements = scan(self.lines, self.fixed, self.dialect)
        for statement in statements if self.dialect.cpp is None and self.dialect.is_preprocessed(self.path) else ():
            if "##" in statement.key and not statement.key.startswith(("format(", "data")):
                raise BuildError("a macro has left `##` in this statement.", statement.at, FULL_PREPROCESSOR)
        return statements

    @property
    def has_unheeded_directives(self) -> bool:
        """Whether it has lines for a preprocessor, but has been through none."""
        return any(_DIRECTIVE.match(line.text) for line in self.lines)

    @property
    def has_unread_include(self) -> bool:
        """Whether it includes a file that only the compiler can find, if anything can."""
        return any(statement.key == "include''" for statement in self.statements)

    @cached_property
    def units(self) -> list[Unit]:
        return index(self)


def read_source(path: Path, dialect: Dialect, compiler: Sequence[str], repeat: int = 0) -> Source:
    fixed = dialect.is_fixed(path)
    files, marked = {path: None}, {str(path): None}
    folders = (path.parent, *dialect.include_folders, INCLUDE)
    width = dialect.fixed_width if fixed else None

    def lines_of(texts: list[str], name: str, depth: int) -> Iterator[Location]:
        number = 0
        for text in texts:
            number += 1
            if marker := MARKER.match(text):
                number, name = int(marker[1]) - 1, marked_file(marker)
                marked[name] = None
                continue
            line = Location(name, number, text)
            if not (include := _INCLUDE.match(text[:width])):
                yield line
                continue
            places = [folder / include[2] for folder in folders]
            found = next((place for place in places if place.is_file()), None)
            files.update(dict.fromkeys(places[: places.index(found) + 1] if found else places))
            if not found:
                yield line  # the compiler knows more folders than these, and reports a file that is in none
            elif depth == MAX_INCLUDE_DEPTH:
                raise BuildError(f"includes nest over {depth} deep.", line, "Does a file include itself?")
            else:
                yield from lines_of(decoded_lines(found.read_bytes()), str(found), depth + 1)

    lines = tuple(lines_of(preprocessed_lines(path, dialect, compiler), str(path), 0))
    headers = [dialect.base / name for name in marked if (dialect.base / name).is_file()]
    searched = (*folders, *Dialect(dialect.cpp or (), dialect.base).include_folders)
    files.update(dict.fromkeys([*headers, *searched_places(headers, searched)]))
    return Source(path, fixed, dialect, lines, tuple(files), repeat)


def source_from_text(name: str, text: str, dialect: Dialect) -> Source:
    """Return a source that holds generated free-form code."""
    lines = tuple(Location(name, number, line) for number, line in enumerate(text.splitlines(), 1))
    return Source(Path(name), False, dialect, lines, ())
