"""The candidate files among plain sources, with the flags that their text shows them to need."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fortlane.build.inputs import matches
from fortlane.build.logs.arguments import FORTRAN
from fortlane.build.logs.steps import Compilation
from fortlane.cli.init.candidates import Candidates, Tree, common_folder
from fortlane.errors import ManifestError

_DIRECTIVE = re.compile(rb"^#\s*(if|include|define)", re.MULTILINE)
_INCLUDE = re.compile(rb"""^[ \t]*#?[ \t]*include\s*['"<]([^'">\n]+)""", re.MULTILINE | re.IGNORECASE)
_BUILD_SCRIPTS = ("Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "meson.build", "fpm.toml")


def of_sources(words: Sequence[str], flags: Sequence[str], program: str | None) -> Candidates:
    """Return the files that some files, patterns and folders name. Those in the folders are optional."""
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
    files, rivals = _guessed([*named, *inside], flags, [file for tree in trees for file in tree.files])
    root = common_folder([*named, *(tree.folder / "_" for tree in trees)])
    candidates = Candidates(root, files[: len(named)], rival_headers=rivals, program=program, flags=tuple(flags))
    for file in files[len(named) :]:
        (candidates.optional if file.is_fortran else candidates.spare).append(file)
    scripts = [name for folder in (root, Path.cwd()) for name in _BUILD_SCRIPTS if (folder / name).is_file()]
    if scripts and not flags:
        candidates.notes.append(
            f"{scripts[0]} has not been read. If it sets kinds or macros, give its flags with --fflags, or use --from."
        )
    return candidates


def widened(candidates: Candidates, main: Path) -> Iterator[Candidates]:
    """Yield candidates for the closure of a main program: with the files of its own folder, and then of wider ones."""
    found = replace(candidates, optional=[], spare=[*candidates.optional, *candidates.spare])
    folders = [main.parent, *[Path.cwd()] * main.is_relative_to(Path.cwd())]
    folders += [main.parent.parent] * (main.parent.name in ("app", "main", "driver", "drivers"))
    for tree in map(Tree, dict.fromkeys(folders)):
        paths = list(dict.fromkeys([*(file.path for file in found.all), *tree.sources]))
        # The folders that have been guessed so far keep their precedence.
        known = dict.fromkeys(flag for file in found.all for flag in file.flags if flag.startswith("-I"))
        files, rivals = _guessed(paths, [*found.flags, *(f for f in known if f not in found.flags)], tree.files)
        count = len(set(found.wanted))
        root, rivals = common_folder([found.root / "_", tree.folder / "_"]), found.rival_headers | rivals
        yield (found := replace(found, root=root, wanted=files[:count], spare=files[count:], rival_headers=rivals))


def _guessed(
    paths: Sequence[Path], flags: Sequence[str], headers: Sequence[Path]
) -> tuple[list[Compilation], dict[Path, list[Path]]]:
    """Return files under `flags`, with include folders and -cpp where they need them, and the headers' rivals."""
    folders, rivals = _include_folders(paths, [Path(flag[2:]) for flag in flags if flag.startswith("-I")], headers)
    searched = [f"-I{folder}" for folder in folders]

    def guessed(path: Path) -> Compilation:
        if not Compilation(path).is_fortran:
            return Compilation(path, (*(flag for flag in flags if flag.startswith(("-D", "-U", "-I"))), *searched))
        is_open = path.suffix[1:2] == "f" and not {"-cpp", "-nocpp"} & {*flags}
        return Compilation(
            path, (*flags, *searched, *["-cpp"] * bool(is_open and _DIRECTIVE.search(path.read_bytes())))
        )

    return [guessed(path) for path in paths], rivals


def _include_folders(
    sources: Sequence[Path], given: Sequence[Path], headers: Sequence[Path]
) -> tuple[list[Path], dict[Path, list[Path]]]:
    """Return the further folders that some sources include from, and for a header there the others of its name."""
    by_name: dict[str, list[Path]] = {}
    for path in headers:
        by_name.setdefault(path.name, []).append(path)
    folders: list[Path] = []
    rivals: dict[Path, list[Path]] = {}
    pending, seen = [(path, path) for path in sources], set(sources)
    for source, file in pending:  # it grows
        for name in map(os.fsdecode, _INCLUDE.findall(file.read_bytes())):
            header = next(filter(os.path.isfile, (place / name for place in (source.parent, *given, *folders))), None)
            named = (
                [] if header else [p for p in by_name.get(os.path.basename(name), ()) if str(p).endswith(f"/{name}")]
            )
            if named := list(filter(os.path.isfile, named)):
                header = max(named, key=lambda path: len(os.path.commonpath([path, source])))
                folders.append(Path(str(header).removesuffix(name)))
                if others := [path for path in named if path.read_bytes() != header.read_bytes()]:
                    rivals[header] = others
            if header and header not in seen:
                seen.add(header)
                pending.append((source, header))
    return folders, rivals
