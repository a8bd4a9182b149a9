"""The files that the SOURCES entries of a manifest list, each with its own flags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from fortlane.build.inputs import matches
from fortlane.build.suffixes import C_SUFFIXES, Language
from fortlane.errors import Location, ManifestError, similar_file

_HEADERS = (".hh", ".hpp", ".hxx")
_FOREIGN = (".cu", ".o", ".a", ".so", ".mod")


class Pattern(NamedTuple):
    """One string of a SOURCES entry, with the words of that entry's `flags=` and `cpp=`, if it has them."""

    text: str
    at: Location
    flags: tuple[str, ...] | None = None
    cpp: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Listed:
    """One compilation of a file. `repeat` counts the earlier ones of the same file."""

    path: Path
    flags: tuple[str, ...] = ()
    cpp: tuple[str, ...] | None = None
    at: Location | None = field(default=None, compare=False)
    repeat: int = 0

    @property
    def language(self) -> Language:
        """The language of its suffix. A `.c` file is C++ under `-x c++`, as it is for g++."""
        language = C_SUFFIXES.get(self.path.suffix, "fortran")
        return "cpp" if language == "c" and {"-xc++", "c++"} & set(self.flags) else language


def listed_sources(patterns: Sequence[Pattern], folder: Path) -> list[Listed]:
    """Return a file once for each set of options that it is listed with.

    A wildcard without options leaves out the files that are listed with some.
    """
    found = [(pattern, path) for pattern in patterns for path in _matched(pattern, folder)]
    special = {path for pattern, path in found if (pattern.flags, pattern.cpp) != (None, None)}
    wanted = (
        Listed(path, pattern.flags or (), pattern.cpp, pattern.at)
        for pattern, path in found
        if (pattern.flags, pattern.cpp) != (None, None) or path not in special or (folder / pattern.text).is_file()
    )
    counts, numbered = Counter[Path](), []
    for listed in dict.fromkeys(wanted):
        numbered.append(replace(listed, repeat=counts[listed.path]))
        counts[listed.path] += 1
    return numbered


def _matched(pattern: Pattern, folder: Path) -> list[Path]:
    text, at = pattern.text, pattern.at
    found = matches(folder, text)
    for path in found:
        if path.suffix in _FOREIGN + _HEADERS:
            remedy = "Compile it with -fPIC, and name the object or its library in LINK."
            remedy = "Leave headers out: the preprocessor finds them." if path.suffix in _HEADERS else remedy
            raise ManifestError(f"SOURCES takes Fortran, C and C++ files, which `{path.name}` is not.", at, remedy)
        if pattern.cpp is not None and path.suffix in C_SUFFIXES:
            raise ManifestError(f"`cpp=` is for Fortran, which `{path.name}` is not.", at, "Give it `flags=`.")
    if found:
        return found
    missing = folder / text
    if missing.is_dir():
        example = f"{text.rstrip('/')}/*.f90"
        raise ManifestError(f"`{text}` is a folder.", at, f'Name its files with a pattern, such as "{example}".')
    raise ManifestError(f"no file matches `{text}`.", at, similar_file(missing) or f"Paths are relative to {folder}.")
