"""A file of C or C++, preprocessed so that its copy needs no headers and changes whenever one of them does."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fortlane.build.flags import Flags
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.listed_sources import Listed
from fortlane.compiler.frontend.read.preprocessors import MARKER, OURS, marked_file, preprocess, searched_places

# The library has a main program of its own, and so has a program that is linked with it.
_WEAK_MAIN = b"#pragma weak main\n"


@dataclass(frozen=True)
class CSource:
    """`own_text` is the part of `content` that comes from no system header."""

    listed: Listed
    flags: tuple[str, ...]
    content: bytes = field(repr=False)
    own_text: str = field(repr=False)
    dependencies: tuple[Path, ...]


def read_c_source(listed: Listed, own: tuple[str, ...], flags: Flags, base: Path, compiler: Sequence[str]) -> CSource:
    """Preprocess a file under its `own` flags, as changed for the build, since macros follow those too."""
    language, entry = ("-xc++", "CXXFLAGS") if listed.language == "cpp" else ("-xc", "CFLAGS")
    command = [*compiler, *flags.of("c", own), "-fno-working-directory", *OURS, language]
    content = preprocess(command, listed.path, base, entry)
    files, own_files, own_lines, is_own = dict[Path, None](), {listed.path: None}, [], True
    for line in os.fsdecode(content).split("\n"):
        if marker := MARKER.match(line):
            name, is_own = marked_file(marker), "3" not in marker[3]
            if not name.startswith("<") and "1" in marker[3]:
                (own_files if is_own else files)[base / name] = None
        elif is_own:
            own_lines.append(line)
    places = searched_places(list(own_files), Dialect(own, base).include_folders)
    read = tuple(dict.fromkeys([*own_files, *files, *places]))
    return CSource(listed, own, _WEAK_MAIN + content, "\n".join(own_lines), read)
