"""The limit that control groups put on this process's processor time, as containers and batch systems do."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from fortlane.runtime.host.mounts import mounts

MEMBERSHIP = Path("/proc/self/cgroup")


@cache
def cpu_quota() -> float:
    """Return how many processors' worth of time the tightest quota allows, which is infinite if there is none."""
    return min(map(_quota_of, _groups()), default=math.inf)


def _groups() -> Iterator[Path]:
    """Yield the folders of this process's group and of those above it, in version 1 and in version 2."""
    lines = os.fsdecode(MEMBERSHIP.read_bytes()).splitlines() if MEMBERSHIP.exists() else []
    entries = (line.split(":", 2) for line in lines)
    groups = {controller: Path(path) for _, controllers, path in entries for controller in controllers.split(",")}
    for mount in mounts():
        has_cpu = mount.kind == "cgroup" and "cpu" in mount.options
        if group := groups.get("") if mount.kind == "cgroup2" else groups.get("cpu") if has_cpu else None:
            below = group.relative_to(mount.root) if group.is_relative_to(mount.root) else Path()
            yield from (mount.point / folder for folder in (below, *below.parents))


def _quota_of(group: Path) -> float:
    names = ["cpu.max"] if os.path.exists(group / "cpu.max") else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
    try:
        quota, period = (word for name in names for word in (group / name).read_text().split())
    except OSError:  # the group has no such controller
        return math.inf
    return int(quota) / int(period) if quota.isdecimal() else math.inf  # no limit is "max" or -1
