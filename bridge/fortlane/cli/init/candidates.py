"""The files that a manifest could list, whether a build's log or the command line gives them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fortlane.build.logs.arguments import FORTRAN
from fortlane.build.logs.steps import Compilation
from fortlane.build.suffixes import C_SUFFIXES
from fortlane.errors import ManifestError

MAX_FILES = 200_000  # that are looked at in a folder
_ASIDE = re.compile(r"(?i)(.*[_-])?(tests?|testing|examples?|bench(marks?)?|docs?|old|backup|bak|unused|obsolete)")
_FETCHED = {"_deps", "dependencies", "subprojects"}  # where CMake, fpm and meson put the code of others


@dataclass
class Candidates:
    """The files that are `wanted`, `optional` ones to take if they do no harm, and `spare` ones to take if needed."""

    root: Path  # of the user's own code
    wanted: list[Compilation]
    optional: list[Compilation] = field(default_factory=list)
    spare: list[Compilation] = field(default_factory=list)
    linked: set[Path] = field(default_factory=set)  # the files that a program takes as objects, not from a library
    link: list[str] = field(default_factory=list)
    depends: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rival_headers: dict[Path, list[Path]] = field(default_factory=dict)  # other files that an include could mean
    program: str | None = None  # the main program to take, among plain sources
    flags: tuple[str, ...] = ()  # that the user has given for plain sources
    is_logged: bool = False
    is_linked: bool = False  # whether the link line of a program or of a shared library is known

    @property
    def all(self) -> list[Compilation]:
        return list(dict.fromkeys([*self.wanted, *self.optional, *self.spare]))

    def is_foreign(self, path: Path) -> bool:
        """Return whether a file belongs to a library that the build brings along."""
        is_outside = not path.is_relative_to(self.root) and path not in self.linked
        return is_outside or not _FETCHED.isdisjoint(Path(os.path.relpath(path, self.root)).parts)

    def is_aside(self, path: Path) -> bool:
        """Return whether a file's name or folder marks it as a test, an example or an old version."""
        names = (*Path(os.path.relpath(path.parent, self.root)).parts, path.stem)
        return any(map(_ASIDE.fullmatch, names)) or path.stem.lower().startswith("test_")


@dataclass
class Tree:
    """The files under a folder, apart from hidden ones, Python environments, and what build tools have written."""

    folder: Path

    @cached_property
    def files(self) -> list[Path]:
        found: list[Path] = []
        for place, folders, names in os.walk(self.folder):
            is_generated = "pyvenv.cfg" in names or "fortlane.mk" in names
            kept = (name for name in folders if name not in ("CMakeFiles", "meson-private") and name[0] != ".")
            folders[:] = [] if is_generated else sorted(kept)
            found += [Path(place, name) for name in sorted(names) if name[0] != "." and not is_generated]
            if len(found) > MAX_FILES:
                remedy = "Name the folders that hold the sources."
                raise ManifestError(f"{self.folder} holds over {MAX_FILES:,} files.", remedy=remedy)
        return found

    @property
    def sources(self) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in (*FORTRAN, *C_SUFFIXES) and file.is_file()]


def common_folder(paths: Iterable[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in paths]))


def listing(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
