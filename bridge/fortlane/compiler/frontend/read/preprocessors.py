"""gfortran's preprocessor and that of C, and the line markers that both write."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from fortlane.build.diagnostics import FULL_PREPROCESSOR, compiler_error
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.errors import BuildError
from fortlane.resources import INCLUDE

MARKER = re.compile(r'#\s*(\d+) "(.*)"([ \d]*)$')
OURS = ("-DFORTLANE", f"-I{INCLUDE}")
_LACKING = re.compile(r"macro parameter list|expected parameter name|variadic|__VA_ARGS__")


def marked_file(marker: re.Match[str]) -> str:
    return re.sub(r"\\(.)", r"\1", marker[2])


def decoded_lines(content: bytes) -> list[str]:
    return content.decode("utf-8-sig", "surrogateescape").replace("\r", "").removesuffix("\n").split("\n")


def preprocessed_lines(path: Path, dialect: Dialect, compiler: Sequence[str]) -> list[str]:
    """Return the lines of a Fortran file after the preprocessor that its dialect asks for, if any."""
    if dialect.cpp is not None:
        return _through_cpp(path, dialect.cpp, dialect.base, compiler)
    if not dialect.is_preprocessed(path):
        return decoded_lines(path.read_bytes())
    form = "-ffixed-form" if dialect.is_fixed(path) else "-ffree-form"
    command = [*compiler, *dialect.flags, "-cpp", form, *OURS, "-xf95-cpp-input"]
    return decoded_lines(preprocess(command, path, dialect.base, "FFLAGS"))


def preprocess(command: Sequence[str], path: Path, folder: Path, flags: str, has_markers: bool = True) -> bytes:
    """Return what the compiler's `command` makes of a file under -E. `flags` names the place of its options.

    The markers are what names the headers and the user's lines, so a -P in the command does not remove them.
    """
    words = [
        *(word for word in command if word != "-P" or not has_markers),
        "-E",
        "-fdiagnostics-plain-output",
        str(path),
    ]
    done = subprocess.run(words, capture_output=True, cwd=folder, env=os.environ | {"LC_ALL": "C"}, check=False)
    if not done.returncode:
        return done.stdout
    output = os.fsdecode(done.stderr).strip()
    if "cc1plus" in output and "cannot execute" in output:
        raise BuildError(f"{command[0]} has no C++ compiler for {path.name}.", remedy="Install its g++.")
    remedy = FULL_PREPROCESSOR if _LACKING.search(output) else f"Check the -D and -I options in {flags}."
    found = compiler_error(output, str(folder))
    cause = f": {found.cause}" if found.at else f":\n{output}"
    raise BuildError(f"the preprocessor rejected {path.name}{cause}", found.at, remedy)


def _through_cpp(path: Path, words: Sequence[str], folder: Path, compiler: Sequence[str]) -> list[str]:
    """Return the lines that the C preprocessor writes under `words`, with markers even if these say -P."""

    def lines(has_markers: bool) -> list[str]:
        return decoded_lines(preprocess([*compiler, "-xc", *words, *OURS], path, folder, "its cpp=", has_markers))

    marked = lines(has_markers=True)
    return list(_without_predefined(_rejoined(marked, lines(has_markers=False)) if "-P" in words else marked))


def _rejoined(marked: list[str], plain: list[str]) -> list[str]:
    """Return the `plain` lines that -P gives, each under the marker of the line on which it starts.

    To keep its markers true, the preprocessor breaks a line that a backslash or a call of a macro had joined.
    """
    lines, waiting, owed = [], (line for line in plain if line.strip()), 0
    for line in marked:
        size = 0 if MARKER.match(line) else len("".join(line.split()))
        lines.append(line if not size else "" if owed else next(waiting, ""))
        owed += len("".join(lines[-1].split())) - size if size else 0
    if owed:
        raise BuildError("the preprocessor wrote other text with -P than without.", remedy="Take -P out of cpp=.")
    return lines


def _without_predefined(lines: Sequence[str]) -> Iterator[str]:
    """Leave out the header that GCC reads before every file, since under -C its comments would come through."""
    is_inside = False
    for line in lines:
        if marker := MARKER.match(line):
            is_inside = marker[2].endswith("/stdc-predef.h")
        if not is_inside:
            yield line


def searched_places(read: Sequence[Path], folders: Sequence[Path]) -> Iterator[Path]:
    """Yield each place where `#include` may have looked for these files, since its markers do not say."""
    searched = dict.fromkeys([*folders, *(file.parent for file in read)])
    for file in read[1:]:
        for name in [file.relative_to(folder) for folder in file.parents if folder in searched]:
            yield from (folder / name for folder in searched)
