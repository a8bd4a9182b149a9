"""The candidate files of a build that has been logged."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from fortlane.build.logs.reading import WHOLE_LOG
from fortlane.build.logs.steps import Compilation, Product, Steps
from fortlane.cli.init.candidates import Candidates, Tree, common_folder, listing
from fortlane.errors import ManifestError, did_you_mean


def of_build(steps: Steps, folder: Path, program: str | None, command: Sequence[str]) -> Candidates:
    """Return the files of one program of a build: the named one, the one that `command` runs, or else the largest.

    One that has been built, or that is named like the folder, counts as larger.
    """
    every = [compilation.path for compilation in steps.compilations]
    is_inside = any(path.is_relative_to(folder) for path in every) and not _is_build_tree(folder)
    found = Candidates(folder if is_inside else common_folder(every), [], is_logged=True)
    if steps.may_be_cut:
        found.notes.append(
            "The log seems to stop before its build did. If it is cut short, files or flags are missing."
        )
    if chosen := _program(steps, found, program, command):
        product = steps.programs[chosen]
        if others := sorted(path.name for path in steps.programs if path != chosen):
            found.notes.append(f"These are the files of {chosen.name}. --program takes another: {listing(others)}.")
    else:
        product = Product(members=[] if steps.libraries else list(steps.compilations), link=steps.named_libraries)
        for library in steps.libraries.values():
            product.add(library)
    found.is_linked = bool(chosen) or any(path.suffix != ".a" for path in steps.libraries)
    located = _locator(every)
    found.wanted = list(dict.fromkeys(map(located, product.whole)))
    found.linked = {file.path for file in found.wanted}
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
    folders, compiled = {path.parent for path in paths if path.is_file()}, set(paths)

    def located(file: Compilation) -> Compilation:
        places = () if file.path.is_file() else (folder / file.path.name for folder in folders)
        found = [place for place in places if place.is_file() and place not in compiled]
        return replace(file, path=found[0]) if len(found) == 1 else file

    return located


def _is_build_tree(folder: Path) -> bool:
    return any((folder / marker).exists() for marker in ("CMakeCache.txt", "meson-info")) and not any(
        (folder / script).exists() for script in ("CMakeLists.txt", "meson.build")
    )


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
    if absent := [file for file in files if not file.path.is_file()]:
        missing, objects = absent[0], [(file.object or file.path.with_suffix(".o")).name for file in absent]
        cause = f"the build compiles {missing.path}, which does not exist."
        remedy = (
            "If the build generates it, finish the build first. If its last step removes such files, "
            f"make only their objects: `{shlex.join(['make', *objects[:20]])}`."
        )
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
