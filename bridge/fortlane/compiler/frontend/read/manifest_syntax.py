"""The `NAME(argument, ...)` directives of a manifest, after the C preprocessor has been over it."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fortlane.compiler.frontend.read.preprocessors import MARKER, marked_file
from fortlane.errors import Location, ManifestError
from fortlane.resources import INCLUDE

MAX_BYTES = 4 << 20
MAX_SECONDS = 20
_TOKEN = re.compile(r'\s*(?:"(?:[^"\\]|\\.)*"|\w+|\S)')
_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", re.MULTILINE)


@dataclass(frozen=True)
class DirectiveArgument:
    text: str
    at: Location


@dataclass(frozen=True)
class Directive:
    name: str
    arguments: tuple[DirectiveArgument, ...]
    at: Location


def read_directives(path: Path, compiler: Sequence[str]) -> tuple[list[Directive], tuple[Path, ...]]:
    """Return the directives of a manifest, and the files that they were read from."""
    files = {path: None}
    tokens = _tokens(_preprocess(path, compiler), files)
    directives = []
    for token, at in tokens:
        name = token.strip()
        if name == ";":
            continue
        if not name.isidentifier() or next(tokens, ("", at))[0].strip() != "(":
            remedy = "An entry reads NAME(arguments), and a comment /* text */."
            raise ManifestError(f"`{name}` does not start an entry.", at, remedy)
        directives.append(Directive(name, tuple(_arguments(tokens, name, at)), at))
    return directives, tuple(files)


def _preprocess(path: Path, compiler: Sequence[str]) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise ManifestError(f"{path} is larger than {MAX_BYTES >> 20} MiB.", remedy="Check that it is the manifest.")
    # Without -undef, a kernel named `linux` would become 1.
    command = [*compiler, "-E", "-x", "c", "-undef", "-nostdinc", "-w", "-DFORTLANE", f"-I{INCLUDE}", str(path)]
    try:
        done = subprocess.run(
            command, capture_output=True, timeout=MAX_SECONDS, check=False, env=os.environ | {"LC_ALL": "C"}
        )
    except subprocess.TimeoutExpired:
        cause = f"preprocessing {path} took more than {MAX_SECONDS} s."
        raise ManifestError(cause, remedy="Look for a macro or an #include that expands without end.") from None
    if done.returncode == 0:
        return os.fsdecode(done.stdout)
    message = os.fsdecode(done.stderr)
    if not (found := _DIAGNOSTIC.search(message)):
        raise ManifestError(f"the preprocessor could not read {path}:\n{message}")
    remedy = (
        "Put patterns in quotes: a bare src/*.f opens a comment." if "comment" in found[3] else "Correct this line."
    )
    raise ManifestError(f"{found[3]}.", Location(found[1], int(found[2])), remedy)


def _tokens(text: str, files: dict[Path, None]) -> Iterator[tuple[str, Location]]:
    """Yield each token with the blanks before it, and add to `files` each file that is entered."""
    file, number = "", 0
    for line in text.split("\n"):
        if marker := MARKER.match(line):
            file, number = marked_file(marker), int(marker[1])
            if os.path.isfile(file):
                files[Path(file)] = None
            continue
        if not line.startswith("#pragma"):
            at = Location(file, number, line)
            yield from ((token, at) for token in _TOKEN.findall(f" {line.rstrip()}"))
        number += 1


def _arguments(tokens: Iterator[tuple[str, Location]], name: str, start: Location) -> Iterator[DirectiveArgument]:
    depth, text, first = 0, "", start
    for token, at in tokens:
        mark = token.strip()
        if depth == 0 and mark in (",", ")"):
            if text or mark == ",":
                yield DirectiveArgument(text.strip(), first)
            if mark == ")":
                return
            text = ""
            continue
        depth += (mark == "(") - (mark == ")")
        first = first if text else at
        text += token
    remedy = "Add the missing `)`. Patterns go in quotes: a bare src/*.f opens a comment."
    raise ManifestError(f"`{name}(` is never closed.", start, remedy)
