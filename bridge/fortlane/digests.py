"""Short names for contents, by which the cache and bundles tell whether something has changed."""

from __future__ import annotations

import hashlib
from pathlib import Path

LENGTH = 20  # hexadecimal digits


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:LENGTH]


def file_digest(path: str | Path) -> str | None:
    """None for a file that is not there."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:LENGTH]
    except OSError:
        return None
