"""The folders in which meson and ninja work. They are on a local disk, since both tools trust time stamps."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fortlane.build.locks import locked, remove_if_idle
from fortlane.build.toolchain import python
from fortlane.digests import digest
from fortlane.errors import BuildError
from fortlane.runtime.host.mounts import is_on_network

ENTRY = "entry"  # a link to the folder of the cache that a workspace builds for, made anew by each build


def workspace_root() -> Path:
    """Return the folder of this user's workspaces on this machine, which nobody else can read or write."""
    choices = [tempfile.gettempdir(), "/tmp", "/dev/shm"]
    local = (folder for folder in choices if os.access(folder, os.W_OK) and not is_on_network(folder))
    root = Path(next(local, choices[0])).resolve() / f"fortlane-{os.geteuid()}"
    root.mkdir(mode=0o700, exist_ok=True)
    found = root.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        cause = f"{root} is not a private folder of this user, so others could change what is built in it."
        raise BuildError(cause, remedy="Remove it, or set TMPDIR to another folder on a local disk.")
    return root


def workspace_of(entry: Path) -> Path:
    return workspace_root() / digest(str(entry.resolve()), python())  # meson remembers the Python that set it up


@contextmanager
def workspace(entry: Path) -> Iterator[Path]:
    """Lock and yield the workspace of the cache's folder `entry`. It is kept, so that the next build is incremental."""
    with locked(folder := workspace_of(entry)):
        (folder / ENTRY).unlink(missing_ok=True)
        (folder / ENTRY).symlink_to(entry.resolve())
        yield folder


def remove_orphans() -> None:
    """Remove the workspaces whose folders in the cache are gone. So deleting a cache gives clean builds."""
    for folder in workspace_root().iterdir():
        if (folder / ENTRY).is_symlink() and not os.path.exists(folder / ENTRY):
            remove_if_idle(folder)
