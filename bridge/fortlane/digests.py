"""Short names for contents, by which the cache and bundles tell whether something has changed or is damaged."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from fortlane.resources import FORTRAN, INCLUDE, PACKAGE

LENGTH = 20  # hexadecimal digits
SEAL = "seal"  # the file in which a folder records the digests of its other files, and the key of a record's own


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:LENGTH]


def file_digest(path: str | Path) -> str | None:
    """Return None for a file that is not there."""
    found = hashlib.sha256()
    try:
        descriptor = os.open(path, os.O_RDONLY)  # each load reads hundreds of files, and file objects are slower
        try:
            while block := os.read(descriptor, 1 << 16):
                found.update(block)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return found.hexdigest()[:LENGTH]


def _folder_digest(folder: str | Path, *skipped: str) -> str:
    """Return the digest of the names and contents of all below a folder, except what has one of the skipped names."""

    def parts() -> Iterator[tuple[str, str | None]]:
        for entry in os.scandir(folder):
            if entry.name not in skipped:
                yield entry.name, _folder_digest(entry.path, *skipped) if entry.is_dir() else file_digest(entry.path)

    return digest(sorted(parts()))


@cache
def fortlane_digest() -> str:
    """Return the digest of all of fortlane but its applications. It is the same for a checkout and for its wheel.

    It guards bundles and the cache. Whole folders go in, so it covers the table in abi/layouts.py, and no other file
    that a built library must agree with can be forgotten.
    """
    folders = (PACKAGE, FORTRAN / "runtime", FORTRAN / "containers")
    return digest(
        [_folder_digest(folder, "__pycache__", "share") for folder in folders], file_digest(INCLUDE / "fortlane.h")
    )


def seal(folder: Path) -> None:
    """Record the files below a folder, for `is_sealed`."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != SEAL)
    (folder / SEAL).write_text(sealed_json({f"./{path.relative_to(folder)}": file_digest(path) for path in files}))


def is_sealed(folder: Path) -> bool:
    """Return whether each file that a folder held at `seal` is still the same."""
    files = read_sealed(folder / SEAL)
    return files is not None and all(file_digest(folder / name) == expected for name, expected in files.items())


def sealed_json(record: Mapping[str, object]) -> str:
    """Return a record as JSON that carries its own digest."""
    return json.dumps({**record, SEAL: digest(json.dumps(record))}, indent=1)


def read_sealed(path: Path) -> dict[str, Any] | None:
    """Return the record in a file of `sealed_json`, or None if the file is missing or damaged."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return record if isinstance(record, dict) and record.pop(SEAL, None) == digest(json.dumps(record)) else None
