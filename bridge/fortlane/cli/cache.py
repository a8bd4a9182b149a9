"""`fortlane cache`: the size of the cache and of this machine's workspaces, and the removal of what has lain unused."""

from __future__ import annotations

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from fortlane.build.cache import cache_folder
from fortlane.build.locks import locked, remove_if_idle
from fortlane.build.workspaces import ENTRY, remove_orphans, workspace_root
from fortlane.digests import LENGTH

DAY = 86400
# FORTLANE_CACHE may name a folder that holds other things too.
_ENTRY_NAME = re.compile(rf"[0-9a-f]{{{LENGTH}}}")
_LIBRARY_NAME = re.compile(rf"\w+-{_ENTRY_NAME.pattern}(?=\.)")


def size(*folders: Path) -> int:
    """Return the bytes of the files below `folders`, which other processes may be changing."""
    total = 0
    for parent, _, names in (step for folder in folders for step in os.walk(folder)):
        for name in names:
            with suppress(OSError):
                total += os.lstat(Path(parent, name)).st_size
    return total


def entries() -> list[Path]:
    return [path for path in cache_folder().glob("*/") if _ENTRY_NAME.fullmatch(path.name) and not path.is_symlink()]


def show(prune_days: float | None) -> None:
    """Print the sizes, after removing what has not been used for `prune_days`, if that is given."""
    if prune_days is not None:
        before = size(*entries(), workspace_root())
        prune(time.time() - prune_days * DAY)
        print(f"Removed {_mebibytes(max(before - size(*entries(), workspace_root()), 0))}.")
    libraries = sum(1 for entry in entries() for _ in entry.glob("*.so"))
    print(f"{_mebibytes(size(*entries()))} in {libraries} built libraries: {cache_folder()}")
    folders = list(workspace_root().iterdir())
    print(f"{_mebibytes(size(*folders))} in {len(folders)} build folders on this machine: {workspace_root()}")


def prune(limit: float) -> None:
    """Remove the libraries and workspaces that were last used before the time `limit`, unless a build has them."""
    for entry in entries():
        with suppress(OSError):  # a build holds it, or it is another user's
            _prune_entry(entry, limit)
    for folder in workspace_root().iterdir():
        if _modified(folder / ENTRY) < limit:
            remove_if_idle(folder)
    remove_orphans()


def _prune_entry(entry: Path, limit: float) -> None:
    with locked(entry, wait=False):
        # A library's mark and its GPU code have names that start with its own.
        owned: dict[str, list[Path]] = {}
        for path in entry.iterdir():
            if name := _LIBRARY_NAME.match(path.name):
                owned.setdefault(name[0], []).append(path)
        for paths in owned.values():
            if max(map(_modified, paths)) < limit:
                for path in paths:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
        if not any(entry.glob("*.so")):
            shutil.rmtree(entry, ignore_errors=True)
    entry.rmdir()  # if it is empty: NFS keeps the open lock under another name until it is closed


def _modified(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except FileNotFoundError:
        return 0


def _mebibytes(count: int) -> str:
    return f"{count / 2**20:,.1f} MiB"
