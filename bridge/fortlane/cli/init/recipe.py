"""The part of a manifest that says what to compile, as a `Manifest` to read and as text."""

from __future__ import annotations

import glob
import os
import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from fortlane.build.inputs import matches
from fortlane.build.logs.steps import Compilation
from fortlane.compiler.frontend.read.listed_sources import Listed
from fortlane.compiler.frontend.read.manifest import Manifest
from fortlane.errors import Location, ManifestError

WIDTH = 120
_COMMON_FLAGS = {"fortran": "FFLAGS", "c": "CFLAGS", "cpp": "CXXFLAGS"}


def comment(text: str) -> str:
    """Return a comment that holds any text, and that nothing in the text can end."""
    plain = re.sub(r"\*(?=/)|(?<=/)\*|\?(?=\?)|\\(?=\s|$)", "_", "".join(c if c.isprintable() else " " for c in text))
    return "/* " + "\n   ".join(textwrap.wrap(plain, WIDTH - 6, break_long_words=False, break_on_hyphens=False)) + " */"


def quoted(text: str) -> str:
    if "\n" in text or "\r" in text:
        raise ManifestError(f"a manifest cannot hold the line break in {text!r}.", remedy="Take it out.")
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))


@dataclass(frozen=True)
class Recipe:
    """The files and libraries of the manifest at `path`. Paths under `root` are written as relative ones."""

    path: Path
    root: Path
    files: Sequence[Compilation]
    depends: Sequence[str] = ()
    link: Sequence[str] = ()

    @cached_property
    def common(self) -> dict[str, list[str]]:
        """The flags that all files of each language have."""
        lists: dict[str, list[tuple[str, ...]]] = {language: [] for language in _COMMON_FLAGS}
        for file in self.files:
            lists[Listed(file.path).language].append(file.flags)
        return {language: _shared(list(dict.fromkeys(flags))) for language, flags in lists.items()}

    @cached_property
    def listed(self) -> dict[Compilation, Listed]:
        counts, listed = Counter[Path](), {}
        for file in self.files:
            own = (flag for flag in file.flags if flag not in self.common[Listed(file.path).language])
            listed[file] = Listed(file.path, _split(own), file.cpp and _split(file.cpp), file.at, counts[file.path])
            counts[file.path] += 1
        return listed

    def manifest(self) -> Manifest:
        """Return a manifest of the Fortran files, with no entries."""
        sources = tuple(listed for file, listed in self.listed.items() if file.is_fortran)
        depends = dict.fromkeys(self.depends, Location(str(self.path), 1))
        return Manifest(self.path, (), (), sources, _split(self.common["fortran"]), depends, (), (), ())

    def lines(self) -> Iterator[str]:
        groups: dict[tuple[tuple[str, ...], tuple[str, ...] | None], list[Path]] = {}
        for listed in self.listed.values():
            groups.setdefault((listed.flags, listed.cpp), []).append(listed.path)
        repeated = {listed.path for listed in self.listed.values() if listed.repeat}
        for (flags, cpp), paths in sorted(groups.items(), key=lambda group: -len(group[1])):
            options = [f"flags={quoted(self._joined(flags))}"] * bool(flags or repeated.intersection(paths))
            options += [f"cpp={quoted(self._joined(cpp))}"] if cpp is not None else []
            yield _entry("SOURCES", [*map(quoted, self._patterns(paths)), *options])
        for language, name in _COMMON_FLAGS.items():
            yield from self._words(name, _split(self.common[language]))
        yield from [_entry("DEPENDS", map(quoted, self.depends))] * bool(self.depends)
        yield from self._words("LINK", self.link)

    def _words(self, name: str, words: Sequence[str]) -> Iterator[str]:
        lines: list[str] = []
        for word in (self._joined([word]) for word in words):
            lines[-1:] = (
                [f"{lines[-1]} {word}"] if lines and len(lines[-1] + word) < WIDTH - 14 else [*lines[-1:], word]
            )
        yield from [_entry(name, map(quoted, lines))] * bool(lines)

    def _joined(self, words: Sequence[str]) -> str:
        return shlex.join(map(self._relative, words))

    def _relative(self, word: str) -> str:
        option, path = (word[:2], word[2:]) if word.startswith(("-I", "-L")) else ("", word)
        is_own = os.path.isabs(path) and any(Path(path).is_relative_to(top) for top in self._tops)
        return option + os.path.relpath(path, self.path.parent) if is_own else word

    @cached_property
    def _tops(self) -> list[Path]:
        sources = Path(os.path.commonpath([file.path.parent for file in self.files]))
        tops = [self.path.parent, self.root, sources]
        if sources.is_relative_to(project := self.path.parent.parent) and not sources.is_relative_to(self.path.parent):
            tops.append(project)  # the manifest lies in a build folder beside the sources
        return [top for top in tops if top != top.parent]

    def _patterns(self, paths: Sequence[Path]) -> list[str]:
        """Return the names of some files, with a wildcard for several that are all of their kind in a folder."""
        kinds: dict[tuple[Path, str], set[Path]] = {}
        for path in paths:
            kinds.setdefault((path.parent, path.suffix), set()).add(path)
        names = []
        for (folder, suffix), files in sorted(kinds.items()):
            pattern = os.path.normpath(f"{glob.escape(os.path.relpath(folder, self.path.parent))}/*{suffix}")
            is_whole = len(files) > 3 and set(matches(self.path.parent, pattern)) == files
            names += [pattern] if is_whole else sorted(os.path.relpath(file, self.path.parent) for file in files)
        return names


def _split(flags: Iterable[str]) -> tuple[str, ...]:
    return tuple(word for flag in flags for word in (flag.split(" ", 1) if flag.startswith("-include ") else [flag]))


def _shared(lists: Sequence[Sequence[str]]) -> list[str]:
    """Return the flags that all lists have. Folders are searched in order, so only those that all start with count."""
    folders = [[flag for flag in flags if flag.startswith("-I")] for flags in lists]
    leading = [first for first, *others in takewhile(lambda column: len({*column}) == 1, zip(*folders, strict=False))]
    everywhere = (flag for flags in lists[:1] for flag in flags if all(flag in other for other in lists))
    return [flag for flag in everywhere if not flag.startswith("-I") or flag in leading]


def _entry(name: str, arguments: Iterable[str]) -> str:
    lines: list[str] = []
    for argument in arguments:
        fits = lines and len(name + lines[-1] + argument) < WIDTH - 4
        lines[-1:] = [f"{lines[-1]}, {argument}"] if fits else [*lines[-1:], argument]
    return f"{name}(" + f",\n{' ' * (len(name) + 1)}".join(lines) + ")"
