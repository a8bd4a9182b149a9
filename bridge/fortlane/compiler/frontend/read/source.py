"""A source file as the compiler sees it: preprocessed, with its `include` lines replaced by their files."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.scan import Statement, scan
from fortlane.compiler.frontend.read.units import Unit, index
from fortlane.errors import BuildError, Location
from fortlane.resources import INCLUDE

MAX_INCLUDE_DEPTH = 32
_MARKER = re.compile(r'#\s*(\d+) "(.*)"[ \d]*$')
_INCLUDE = re.compile(r"""\s*include\s*(['"])(.+?)\1\s*(!.*)?$""", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Source:
    """One file of Fortran. Its statements and units are found when they are first needed."""

    path: Path
    fixed: bool
    dialect: Dialect
    lines: tuple[Location, ...] = field(repr=False)
    dependencies: tuple[Path, ...]  # the file itself, what it includes, and what could take the place of that

    @cached_property
    def statements(self) -> list[Statement]:
        return scan(self.lines, self.fixed, self.dialect)

    @property
    def has_unread_include(self) -> bool:
        """Whether it includes a file that only the compiler can find, if anything can."""
        return any(statement.key == "include''" for statement in self.statements)

    @cached_property
    def units(self) -> list[Unit]:
        return index(self)


def read_source(path: Path, dialect: Dialect, compiler: Sequence[str]) -> Source:
    fixed = dialect.is_fixed(path)
    content = _preprocess(path, dialect, compiler) if dialect.is_preprocessed(path) else path.read_bytes()
    files, preprocessed = {path: None}, {path: None}
    folders = (path.parent, *dialect.include_folders, INCLUDE)
    width = dialect.fixed_width if fixed else None

    def lines_of(content: bytes, name: str, depth: int) -> Iterator[Location]:
        number = 0
        for text in content.decode("utf-8-sig", "surrogateescape").replace("\r", "").removesuffix("\n").split("\n"):
            number += 1
            if marker := _MARKER.match(text):
                number, name = int(marker[1]) - 1, re.sub(r"\\(.)", r"\1", marker[2])
                if (dialect.base / name).is_file():
                    preprocessed[dialect.base / name] = None
                continue
            line = Location(name, number, text)
            include = _INCLUDE.match(text[:width])
            places = [folder / include[2] for folder in folders] if include else []
            found = next((place for place in places if place.is_file()), None)
            files.update(dict.fromkeys(places[: places.index(found) + 1] if found else places))
            if not found:
                yield line  # the compiler knows more folders than these, and reports a file that is in none
            elif depth == MAX_INCLUDE_DEPTH:
                raise BuildError(f"includes nest over {depth} deep.", line, "Does a file include itself?")
            else:
                yield from lines_of(found.read_bytes(), str(found), depth + 1)

    lines = tuple(lines_of(content, str(path), 0))
    files.update(dict.fromkeys(_searched_places(list(preprocessed), folders)))
    return Source(path, fixed, dialect, lines, tuple(files))


def _searched_places(read: Sequence[Path], folders: Sequence[Path]) -> Iterator[Path]:
    """Yield each place where `#include` may have looked for these files, since its markers do not say."""
    searched = dict.fromkeys([*folders, *(file.parent for file in read)])
    for file in read[1:]:
        for name in [file.relative_to(folder) for folder in searched if file.is_relative_to(folder)]:
            yield from (folder / name for folder in searched)


def source_from_text(name: str, text: str, dialect: Dialect) -> Source:
    """Return a source that holds generated free-form code."""
    lines = tuple(Location(name, number, line) for number, line in enumerate(text.splitlines(), 1))
    return Source(Path(name), False, dialect, lines, ())


def _preprocess(path: Path, dialect: Dialect, compiler: Sequence[str]) -> bytes:
    form = "-ffixed-form" if dialect.is_fixed(path) else "-ffree-form"
    command = [*compiler, *dialect.flags, "-E", "-cpp", form, "-DFORTLANE", f"-I{INCLUDE}", "-xf95-cpp-input"]
    done = subprocess.run([*command, path], capture_output=True, cwd=dialect.base, check=False)
    if done.returncode:
        raise BuildError(
            f"the preprocessor rejected {path.name}:\n{os.fsdecode(done.stderr).strip()}",
            remedy="Check the -D and -I options in FFLAGS. gfortran's preprocessor needs each `#` in the first column, "
            "and lacks `##` and variadic macros: if your build runs another one, list the files that it writes.",
        )
    return done.stdout
