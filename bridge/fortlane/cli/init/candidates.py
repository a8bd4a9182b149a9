"""The files that a manifest could list, as a build's log or the command line gives them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from fortlane.build.inputs import matches
from fortlane.build.logs.reading import WHOLE_LOG
from fortlane.build.logs.steps import C_FAMILY, FORTRAN, Compilation, Product, Steps
from fortlane.errors import ManifestError, did_you_mean

MAX_FILES = 200_000  # that are looked at in a folder
_ASIDE = re.compile(r"(?i)(.*[_-])?(tests?|testing|examples?|bench(marks?)?|docs?|old|backup|bak|unused|obsolete)")
_FETCHED = {"_deps", "dependencies", "subprojects"}  # where CMake, fpm and meson put the code of others
_DIRECTIVE = re.compile(rb"^#\s*(if|include|define)", re.MULTILINE)
_INCLUDE = re.compile(rb"""^\s*#?\s*include\s*['"<]([^'">\n]+)""", re.MULTILINE | re.IGNORECASE)


@dataclass
class Candidates:
    """The files that are `wanted`, `optional` ones to take if they do no harm, and `spare` ones to take if needed."""

    root: Path  # of the user's own code
    wanted: list[Compilation]
    optional: list[Compilation] = field(default_factory=list)
    spare: list[Compilation] = field(default_factory=list)
    link: list[str] = field(default_factory=list)
    depends: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_logged: bool = False
    is_linked: bool = False  # whether the link line of a program or of a shared library is known

    @property
    def all(self) -> list[Compilation]:
        return list(dict.fromkeys([*self.wanted, *self.optional, *self.spare]))

    def is_foreign(self, path: Path) -> bool:
        """Return whether a file belongs to a library that the build brings along."""
        return not path.is_relative_to(self.root) or not _FETCHED.isdisjoint(path.relative_to(self.root).parts)

    def is_aside(self, path: Path) -> bool:
        """Return whether a file's name or folder marks it as a test, an example or an old version."""
        names = (*Path(os.path.relpath(path.parent, self.root)).parts, path.stem)
        return any(map(_ASIDE.fullmatch, names)) or path.stem.lower().startswith("test_")


def of_build(steps: Steps, folder: Path, program: str | None, command: Sequence[str]) -> Candidates:
    """Return the files of one program of a build: the named one, the one that `command` runs, or else the largest.

    One that has been built, or that is named like the folder, counts as larger.
    """
    every = [compilation.path for compilation in steps.compilations]
    is_inside = any(path.is_relative_to(folder) for path in every) and not _is_build_tree(folder)
    found = Candidates(folder if is_inside else _common(every), [], is_logged=True)
    if chosen := _program(steps, found, program, command):
        product = steps.programs[chosen]
        others = sorted(path.name for path in steps.programs if path != chosen)
        found.notes += [f"These are the files of {chosen.name}. --program takes another: {listing(others)}."] * bool(
            others
        )
    else:
        product = Product(members=[] if steps.libraries else list(steps.compilations), link=steps.named_libraries)
        for library in steps.libraries.values():
            product.add(library)
    found.is_linked = bool(chosen) or any(path.suffix != ".a" for path in steps.libraries)
    located = _locator(every)
    found.wanted = list(dict.fromkeys(map(located, product.whole)))
    for member in dict.fromkeys(map(located, product.members)):
        is_spare = found.is_foreign(member.path) and (member.is_fortran or member.is_built)
        (found.spare if is_spare else found.optional).append(member)
    _check_present(found.all, every)
    _check_made(product.link, found.root)
    found.spare += [other for other in steps.compilations if other.path.is_file() and not found.is_linked]
    found.link = list(product.link)
    found.depends = [*product.depends, *(name for file in (*found.wanted, *found.optional) for name in file.depends)]
    return found


def _locator(paths: Sequence[Path]) -> Callable[[Compilation], Compilation]:
    """Return a function that finds a source as VPATH does, which `make -B` ignores for a file that has a rule."""
    folders = {path.parent for path in paths if path.is_file()}

    def located(file: Compilation) -> Compilation:
        places = () if file.path.is_file() else (folder / file.path.name for folder in folders)
        found = [place for place in places if place.is_file() and place not in paths]
        return replace(file, path=found[0]) if len(found) == 1 else file

    return located


def _is_build_tree(folder: Path) -> bool:
    return any((folder / marker).exists() for marker in ("CMakeCache.txt", "meson-info")) and not any(
        (folder / script).exists() for script in ("CMakeLists.txt", "meson.build")
    )


def _common(paths: Iterable[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in paths]))


def listing(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _program(steps: Steps, found: Candidates, name: str | None, command: Sequence[str]) -> Path | None:
    programs = {path: made for path, made in steps.programs.items() if any(c.is_fortran for c in _all_of(made))}
    if name:
        if named := [path for path in programs if name in (path.name, path.stem) or path == Path(name).resolve()]:
            return named[0]
        names = [path.name for path in programs]
        remedy = did_you_mean(name, names) or (f"It links {listing(names)}." if names else "Name its source file.")
        raise ManifestError(f"the build links no program `{name}`.", remedy=remedy)
    if run := [path for word in command if (path := Path(os.path.realpath(word))) in programs]:
        return run[0]

    def rank(path: Path) -> tuple[bool, int]:
        files = {file.path for file in _all_of(programs[path]) if file.path.is_file()}
        is_aside = all(found.is_aside(file.path) for file in programs[path].whole)
        size = sum(file.stat().st_size for file in files if not found.is_foreign(file))
        is_namesake = path.name.partition(".")[0].lower() == found.root.name.lower()
        return not is_aside, size * (10 if path.is_file() else 1) * (2 if is_namesake else 1)

    return max(programs, key=rank, default=None)


def _all_of(product: Product) -> list[Compilation]:
    return [*product.whole, *product.members]


def _check_present(files: Sequence[Compilation], every: Sequence[Path]) -> None:
    if missing := next((file for file in files if not file.path.is_file()), None):
        cause = f"the build compiles {missing.path}, which does not exist."
        remedy = "If the build generates it, finish the build first, and keep its intermediate files."
        if not any(path.is_file() for path in every):
            cause = f"{cause[:-1]}, and nor do its other sources. So the log is from another folder."
            remedy = "Run init in the folder where the build ran. If the code has moved, configure and log it again."
        raise ManifestError(cause, missing.at and missing.at._replace(text=missing.at.text[-200:]), remedy)


def _check_made(link: Sequence[str], root: Path) -> None:
    """Raise if the link line takes an object whose command the log lacks, though it is the build's own."""
    for path in (Path(word) for word in link if word.endswith((".o", ".lo"))):
        stem = path.name.partition(".")[0]
        if not path.is_file() or any(file.stem == stem for file in Tree(root).sources):
            cause = f"the log lacks the command that makes {path.name}, so it is cut short or of a partial build."
            raise ManifestError(cause, remedy=WHOLE_LOG)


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
        return [file for file in self.files if file.suffix.lower() in (*FORTRAN, *C_FAMILY) and file.is_file()]


def of_sources(words: Sequence[str], flags: Sequence[str]) -> Candidates:
    """Return the files that some files, patterns and folders name. Those around the named files are spare."""
    named: list[Path] = []
    trees: list[Tree] = []
    for word in words:
        if os.path.isdir(word):
            trees.append(Tree(Path(os.path.abspath(word))))
            found = [file for file in trees[-1].sources if file.suffix.lower() in FORTRAN]
        else:
            named += (found := matches(Path.cwd(), word))
        if not found:
            raise ManifestError(f"no Fortran source matches `{word}`.", remedy="Name files, patterns or folders.")
    inside = [file for tree in trees for file in tree.sources]
    headers = [file for tree in trees for file in tree.files]
    files = with_guessed_flags([*named, *inside], flags, headers)
    return Candidates(
        _common([*named, *(tree.folder / "_" for tree in trees)]),
        files[: len(named)],
        [file for file in files[len(named) :] if file.is_fortran],
        [file for file in files[len(named) :] if not file.is_fortran],
    )


def surroundings(candidates: Candidates, main: Path, flags: Sequence[str]) -> Iterator[list[Compilation]]:
    """Yield the sources in wider and wider circles: the folder of a main program, and then the working folder."""
    folders = [main.parent, *[Path.cwd()] * main.is_relative_to(Path.cwd())]
    folders += [main.parent.parent] * (main.parent.name in ("app", "main", "driver", "drivers"))
    for tree in map(Tree, dict.fromkeys(folders)):
        candidates.root = _common([candidates.root / "_", tree.folder / "_"])
        yield with_guessed_flags(tree.sources, flags, tree.files)


def with_guessed_flags(paths: Sequence[Path], flags: Sequence[str], headers: Sequence[Path]) -> list[Compilation]:
    """Return files under `flags`, with the folders of what they include, and with -cpp where they need it."""
    texts = {path: path.read_bytes() for path in paths}
    by_name: dict[str, list[Path]] = {}
    for candidate in headers:
        by_name.setdefault(candidate.name, []).append(candidate)
    given = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    folders: dict[Path, None] = {}
    pending = [(path, path) for path in paths]
    seen = set(paths)
    while pending:
        source, file = pending.pop()
        for name in map(os.fsdecode, _INCLUDE.findall(texts.get(file) or file.read_bytes())):
            known = (place / name for place in (source.parent, *given, *folders))
            others = [path for path in by_name.get(os.path.basename(name), ()) if str(path).endswith(f"/{name}")]
            nearest = sorted(others, key=lambda path: -len(os.path.commonpath([path, source])))
            if not (header := next(filter(os.path.isfile, known), None)) and nearest:
                header = nearest[0]
                folders[Path(str(header).removesuffix(name))] = None
            pending += [(source, header)] if header and header not in seen and header.is_file() else []
            seen |= {header} if header else set()
    searched = [f"-I{folder}" for folder in folders]

    def guessed(path: Path) -> Compilation:
        if not (file := Compilation(path)).is_fortran:
            return replace(file, flags=(*(flag for flag in flags if flag.startswith(("-D", "-U", "-I"))), *searched))
        needs_cpp = path.suffix[1:2] == "f" and _DIRECTIVE.search(texts[path]) and not {"-cpp", "-nocpp"} & {*flags}
        return replace(file, flags=(*flags, *searched, *["-cpp"] * bool(needs_cpp)))

    return [guessed(path) for path in paths]
