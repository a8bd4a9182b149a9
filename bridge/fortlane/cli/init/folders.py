"""Shorten the flags of a manifest by the include folders in which no file finds anything."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from fortlane.build.logs.steps import Compilation
from fortlane.cli.init.symbols import Symbols

_NESTED = re.compile(rb"""include\s*['"<]([^'">\n]*/[^'">\n]*)""", re.IGNORECASE)


def without_unused_folders(files: Collection[Symbols]) -> list[Compilation]:
    """Return the files with only the folders that one of them needs, so that equal flags stay equal."""
    defined = {name.removeprefix("module ") for file in files for name in file.defined}
    used = {f"-I{folder}" for file in files for folder in _used_folders(file, file.modules_used - defined)}

    def kept(flags: Iterable[str], file: Compilation) -> tuple[str, ...]:
        is_used = used.__contains__ if file.is_fortran else lambda flag: Path(flag[2:]).is_dir()
        return tuple(flag for flag in flags if not flag.startswith("-I") or is_used(flag))

    compilations = (file.file for file in files)
    return [replace(file, flags=kept(file.flags, file), cpp=file.cpp and kept(file.cpp, file)) for file in compilations]


def _used_folders(file: Symbols, compiled: set[str]) -> set[Path]:
    if not file.source:
        return set()
    folders = [Path(flag[2:]) for flag in (*file.file.flags, *(file.file.cpp or ())) if flag.startswith("-I")]
    read = [path for path in file.source.dependencies[1:] if path.is_file()]
    # The compiler's own preprocessor looks beside the source by itself, unless a header elsewhere asks.
    is_alone = file.file.cpp is None and all(path.parent == file.path.parent for path in read)
    holders = {next((f for f in path.parents if f in folders), None) for path in read if not is_alone}
    # A header that is named with its folder may also lie under a nearer folder of the search path.
    named = (name for path in (file.path, *read) for name in _NESTED.findall(path.read_bytes()))
    holders |= {folder for name in named for folder in folders if (folder / os.fsdecode(name)).is_file()}
    return {f for f in folders if f in holders or any((f / f"{name}.mod").is_file() for name in compiled)}
