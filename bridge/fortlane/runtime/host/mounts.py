"""The file systems that this process sees."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

TABLE = Path("/proc/self/mountinfo")
_NETWORK = re.compile(
    r"nfs.*|lustre|gpfs|beegfs|panfs|wekafs|ceph|dvs|cifs|smb.*|afs|9p|virtiofs|fuse\.(?!.*overlay).*"
)


class Mount(NamedTuple):
    """The folder `root` of a file system of some `kind`, which shows at `point`."""

    root: Path
    point: Path
    kind: str
    options: list[str]


def mounts() -> list[Mount]:
    def path(field: bytes) -> Path:
        return Path(os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field)))

    found = []
    for line in TABLE.read_bytes().splitlines():
        place, _, system = (part.split(b" ") for part in line.partition(b" - "))
        found.append(Mount(path(place[3]), path(place[4]), os.fsdecode(system[0]), os.fsdecode(system[2]).split(",")))
    return found


def is_on_network(folder: str | Path) -> bool:
    """Return whether a folder is on a file server, which has a clock of its own and serves other machines too."""
    path = Path(folder).resolve()
    above = [mount for mount in mounts() if path.is_relative_to(mount.point)]
    nearest = max(reversed(above), key=lambda mount: len(mount.point.parts), default=None)
    return nearest is not None and bool(_NETWORK.fullmatch(nearest.kind))
