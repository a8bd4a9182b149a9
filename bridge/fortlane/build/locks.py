"""Locks on folders, which keep two processes from building in one, or from removing one that is being built in."""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LOCK = "lock"


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Make `folder`, and hold its lock. Without `wait`, raise BlockingIOError if another holds it.

    Some parallel file systems have no locks. There each process goes ahead, which is safe for files that appear whole.
    """
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / LOCK, "ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise
            except OSError:
                pass
            try:
                if _is_still_at(file.fileno(), folder / LOCK):
                    yield
                    return
            finally:
                with suppress(OSError):
                    fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if a child was forked meanwhile


def _is_still_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:  # the last holder has removed the folder
        return False


def remove_if_idle(folder: Path) -> None:
    """Remove `folder`, unless a process holds its lock."""
    with suppress(OSError):
        with locked(folder, wait=False):
            shutil.rmtree(folder, ignore_errors=True)
        folder.rmdir()  # NFS keeps an open file under another name until it is closed
