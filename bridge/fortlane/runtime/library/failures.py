"""Turn what the C glue recorded about a failed call into an exception."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from fortlane.abi.layouts import Status
from fortlane.digests import read_sealed
from fortlane.errors import FortranError, Location

STOPS = ".stops"  # the suffix of a table of the lines of a library's `stop` statements
_PLACE = re.compile(r"At line (\d+) of file (.*)\n")


class ArgumentMismatch(Exception):
    """A shim found that an argument does not fit its dummy. The kernel has not started."""

    def __init__(self, status: Status, argument: int, needed: tuple[int, ...]) -> None:
        self.status, self.argument, self.needed = status, argument, needed


def fortran_error(message: bytes, library: Path, offset: int) -> FortranError:
    """Return the error for the `message` of a statement that would have returned to `offset` in `library`."""
    text = os.fsdecode(message).rstrip()
    if place := _PLACE.match(text):
        return FortranError(text[place.end() :], quoted_line(place[2], int(place[1])))
    line = _line_at(library, offset)
    return FortranError(text, quoted_line(*line) if line else None)


@cache
def _line_at(library: Path, offset: int) -> tuple[str, int] | None:
    if table := read_sealed(library.with_suffix(STOPS)):  # a bundle's, made where the tools were
        place = table.get(str(offset))
        return (place[0], place[1]) if place else None
    return lines_before(library, [offset]).get(offset) if shutil.which("addr2line") else None


def lines_before(library: Path, offsets: Sequence[int]) -> dict[int, tuple[str, int]]:
    """Return the source lines of the calls that return to `offsets` in `library`."""
    addresses = "".join(f"{offset - 1:#x}\n" for offset in offsets).encode()
    done = subprocess.run(["addr2line", "-e", library], input=addresses, capture_output=True, check=False)
    places = (re.match(r"([^?].*):(\d+)", line) for line in os.fsdecode(done.stdout).split("\n"))
    return {offset: (place[1], int(place[2])) for offset, place in zip(offsets, places, strict=False) if place}


def quoted_line(file: str, line: int) -> Location:
    """Return this `line` of `file`, with no text if the file is not on this machine."""
    lines = Path(file).read_text("utf-8-sig", "replace").split("\n") if os.path.isfile(file) else []
    return Location(file, line, lines[line - 1] if 0 < line <= len(lines) else "")
