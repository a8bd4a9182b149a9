"""What a build was made from, so that a later load can tell whether it still holds."""

from __future__ import annotations

import glob
import os
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fortlane.digests import file_digest, fortlane_digest

SECOND = 10**9
MAX_SKEW = 86400 * SECOND  # between this machine's clock and a file server's
TICK = SECOND // 50  # the clock that stamps files may lag by this much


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
        changed = _changed([path for path, found in digests.items() if found], since_ns)
        return cls(fortlane_digest(), digests | dict.fromkeys(changed, "changed"), patterns)

    def hold(self, folder: Path) -> bool:
        return (
            self.fortlane == fortlane_digest()
            and all(file_digest(path) == expected for path, expected in self.files.items())
            and all(list(map(str, matches(folder, pattern))) == found for pattern, found in self.patterns.items())
        )


def _changed(paths: Iterable[str], since_ns: int) -> list[str]:
    """Return the files that have changed since a time on this machine's clock, which a file server does not share."""
    recent: dict[int, dict[str, int]] = {}
    for path in paths:
        if (status := os.stat(path)).st_ctime_ns > since_ns - MAX_SKEW:
            recent.setdefault(status.st_dev, {})[path] = status.st_ctime_ns
    changed = []
    for stamps in recent.values():
        limit = since_ns + _clock_ahead({Path(path).resolve().parent for path in stamps})
        changed += [path for path, stamp in stamps.items() if stamp > limit]
    return changed


def _clock_ahead(folders: Iterable[Path]) -> int:
    """Return the least by which the clock of the folders' file system is ahead, or 0 if no file can be made there."""
    for folder in folders:
        before = time.time_ns()
        with suppress(OSError), tempfile.TemporaryFile(dir=folder, prefix=".fortlane-") as file:
            stamp, after = os.fstat(file.fileno()).st_ctime_ns, time.time_ns()
            if stamp % SECOND == 0:  # it keeps whole seconds only
                return stamp - after - SECOND
            return 0 if before - TICK <= stamp <= after else stamp - after
    return 0
