"""Replace a file in one step, so that a crash or a power cut leaves the old one or the new one."""

from __future__ import annotations

import fcntl
import glob
import os
import secrets
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SUFFIX = ".partial"
ABANDONED_SECONDS = 3600  # with no write, after which another machine's partial file is removed


@contextmanager
def replacing(name: str, guard: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Yield a new file beside `name`, which takes its place if the block ends well and `guard` does not raise."""
    if name.endswith(os.sep):
        raise IsADirectoryError(f"{name} names a folder. Give the path of a file.")
    path = Path(os.path.realpath(name))
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {path.parent} for {path.name}.")
    if path.exists() and not path.is_file():
        raise (IsADirectoryError if path.is_dir() else OSError)(f"{path} is not a plain file, so it is not replaced.")
    if path.exists() and not os.access(path, os.W_OK, effective_ids=True):
        raise PermissionError(f"{path} is read-only, so it is not replaced.")
    prefix = f".{path.name[:40]}."
    _remove_abandoned(path.parent, prefix)
    new = path.with_name(f"{prefix}{secrets.token_hex(4)}@{socket.gethostname()}@{os.getpid()}{SUFFIX}")
    try:
        new.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}: {path.name} needs a new file in {path.parent}") from None
    try:
        if path.exists():
            shutil.copymode(path, new)
        yield new
        _sync(new)
        with _opened(path.parent) as folder:
            if guard:
                with suppress(OSError):  # some parallel file systems have no locks
                    fcntl.flock(folder, fcntl.LOCK_EX)
                guard(path)
            new.replace(path)
        _sync(path.parent)
    finally:
        new.unlink(missing_ok=True)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Remove what killed writers have left, which would otherwise fill the disk."""
    for partial in folder.glob(f"{glob.escape(prefix)}*@*@*{SUFFIX}"):
        _, host, process = partial.name.removesuffix(SUFFIX).rsplit("@", 2)
        with suppress(OSError):
            is_dead = host == socket.gethostname() and not os.path.exists(f"/proc/{process}")
            if is_dead or time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                partial.unlink()
