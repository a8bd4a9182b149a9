"""Facts about the processor that this process runs on."""

from __future__ import annotations

import math
import os
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fortlane.runtime.host.cgroups import cpu_quota
from fortlane.runtime.host.openmp import bound_cores

# What launchers call the number of ranks on this node: MPICH's and Intel's, Open MPI's, MVAPICH's, Cray's and Slurm's.
LOCAL_RANKS = (
    "MPI_LOCALNRANKS",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "PALS_LOCAL_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
)


class Processor(NamedTuple):
    architecture: str
    model: str
    features: tuple[str, ...]


@cache
def processor() -> Processor:
    fields = {}
    with open("/proc/cpuinfo") as file:
        for line in file:
            if not line.strip():
                break
            key, _, value = line.partition(":")
            fields[key.strip()] = value.strip()
    model = fields.get("model name") or fields.get("CPU part") or fields.get("cpu", "")
    return Processor(platform.machine(), model, tuple((fields.get("flags") or fields.get("Features", "")).split()))


def default_threads() -> int:
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(first) if first.isdecimal() and int(first) > 0 else _own_cores()


def _own_cores() -> int:
    """Return the cores that this process may use, but no more than its share of its launcher's cores and quota."""
    cores, quota = bound_cores() or len(os.sched_getaffinity(0)), cpu_quota()
    for name in LOCAL_RANKS:
        if counts := re.findall(r"(?:^|,)([1-9]\d*)", os.environ.get(name, "")):  # Slurm lists all nodes: 4(x2),3
            shared = math.ceil(min(max(_launcher_cores(name), cores), quota))
            return max(min(cores, shared // max(map(int, counts))), 1)
    return math.ceil(min(cores, quota))


@cache
def _launcher_cores(variable: str) -> int:
    """Return the cores of the launcher, which is the nearest ancestor that was not given `variable`."""
    process = os.getppid()
    with suppress(OSError):  # a launcher that runs as root does not show its environment
        while f"\0{variable}=".encode() in b"\0" + Path(f"/proc/{process}/environ").read_bytes():
            process = int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1])
    with suppress(OSError):
        return len(os.sched_getaffinity(process))
    return 0
