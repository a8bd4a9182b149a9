"""What a build was made from, so that a later load can tell whether it still holds."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fortlane.digests import file_digest, fortlane_digest


def matches(folder: Path, pattern: str) -> list[Path]:
    """Return the files that `pattern` names, from `folder`. A file's own name wins over its reading as a pattern."""
    names = [pattern] if os.path.isfile(folder / pattern) else glob.glob(pattern, root_dir=folder, recursive=True)
    return sorted(Path(os.path.abspath(folder / name)) for name in names if os.path.isfile(folder / name))


@dataclass(frozen=True)
class Inputs:
    """The digests of fortlane and of a build's `files`, absent ones included, and what its `patterns` matched."""

    fortlane: str
    files: dict[str, str | None]
    patterns: dict[str, list[str]]

    @classmethod
    def observe(cls, files: Iterable[Path], patterns: dict[str, list[str]], since_ns: int) -> Inputs:
        """Return the inputs as they are now. A file that changed after `since_ns` may be misread, and never matches."""
        digests = {str(path): file_digest(path) for path in files}
        changed = [path for path, found in digests.items() if found and os.stat(path).st_ctime_ns > since_ns]
        return cls(fortlane_digest(), digests | dict.fromkeys(changed, "changed"), patterns)

    def hold(self, folder: Path) -> bool:
        return (
            self.fortlane == fortlane_digest()
            and all(file_digest(path) == expected for path, expected in self.files.items())
            and all(list(map(str, matches(folder, pattern))) == found for pattern, found in self.patterns.items())
        )
